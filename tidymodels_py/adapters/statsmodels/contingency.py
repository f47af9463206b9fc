"""Contingency tables, and agreement between raters."""

import numpy as np

from ...stats.distributions import critical_value
from ..base import Adapter, Columns, TestResult


class Association(Adapter):
    """Table and SquareTable: Pearson's test, without a correction for continuity."""

    def tidy(self, conf_int: bool, conf_level: float) -> Columns:
        return self.glance()

    def glance(self) -> Columns:
        test = self.source.test_nominal_association()
        values = {"statistic": test.statistic, "p_value": test.pvalue, "parameter": test.df}
        return values | {"method": "Pearson's chi-squared test"}


class TwoByTwo(Association):
    """Table2x2: the first row against the second, with tests and limits on the log scale."""

    reports_ratios = True

    def tidy(self, conf_int: bool, conf_level: float) -> Columns:
        table, alpha = self.source, 1 - conf_level
        ratios = np.array([table.oddsratio, table.riskratio])
        errors = np.array([table.log_oddsratio_se, table.log_riskratio_se])
        low, high = np.transpose([table.oddsratio_confint(alpha), table.riskratio_confint(alpha)])
        return {
            "term": ["odds_ratio", "risk_ratio"],
            "estimate": ratios,
            "std_error": errors,
            "statistic": np.log(ratios) / errors,
            "p_value": [table.oddsratio_pvalue(), table.riskratio_pvalue()],
            "conf_low": low,
            "conf_high": high,
        }


class Stratified(Adapter):
    """StratifiedTable: the common odds ratio, as R's ``mantelhaen.test(correct = FALSE)``."""

    reports_ratios = True

    def tidy(self, conf_int: bool, conf_level: float) -> Columns:
        tables, test = self.source, self.source.test_null_odds()
        low, high = tables.oddsratio_pooled_confint(1 - conf_level)
        return {
            "term": "odds_ratio",
            "estimate": tables.oddsratio_pooled,
            "std_error": tables.logodds_pooled_se,
            "statistic": test.statistic,
            "p_value": test.pvalue,
            "parameter": 1,
            "conf_low": low,
            "conf_high": high,
            "method": "Mantel-Haenszel test",
        }

    def glance(self) -> Columns:
        test, strata = self.source.test_equal_odds(), self.source.table.shape[2]
        values = {"statistic": test.statistic, "p_value": test.pvalue, "parameter": strata - 1}
        return values | {"method": "Breslow-Day test of equal odds ratios"}


class Kappa(TestResult):
    """The result of ``cohens_kappa``. The test uses the error under no agreement."""

    def tidy(self, conf_int: bool, conf_level: float) -> Columns:
        result = self.source
        margin = critical_value(conf_level) * result.std_kappa
        return {
            "estimate": result.kappa,
            "std_error": result.std_kappa,
            "statistic": result.z_value,
            "p_value": result.pvalue_two_sided,
            "conf_low": result.kappa - margin,
            "conf_high": result.kappa + margin,
            "method": f"{result.kind} kappa",
        }
