"""lifelines' survival regressions, distributions, curves and tests."""

from typing import Any

import numpy as np
import pandas as pd

from ..stats.distributions import critical_value
from .base import Adapter, Coefficients, Columns, TestResult, Unfitted
from .library_calls import is_a, predicted


class Fitter(Adapter):
    """Any of lifelines' fitted models."""

    is_fitted_in_place = True
    predicts_outcome = False  # a censored time is not the time that is predicted

    def counts(self) -> Columns:
        """Count rows and events, whatever their weights, as R does."""
        events = self.source.event_observed
        return {"nobs": len(events), "nevent": np.count_nonzero(events)}


class Distribution(Fitter):
    """A distribution of survival times. Each parameter is tested against its ``null_value``."""

    def coefficients(self) -> Coefficients:
        table = self.source.summary
        own = {"statistics": table["z"], "p_values": table["p"]}
        return Coefficients(table.index, table["coef"], std_errors=table["se(coef)"], **own)

    def tidy(self, conf_int: bool, conf_level: float) -> Columns:
        columns = self.coefficients().columns(conf_level if conf_int else None)
        return columns | {"null_value": self.source.summary["cmp to"]}

    def glance(self) -> Columns:
        fit = self.source
        criteria = {"log_lik": fit.log_likelihood_, "aic": fit.AIC_, "bic": fit.BIC_}
        return {"median": fit.median_survival_time_, **criteria, **self.counts()}


class Regression(Fitter):
    """A parametric regression. Each parameter of the distribution is a ``component``."""

    def __init__(self, source: Any) -> None:
        super().__init__(source)
        if is_a(source, "ParametericAFTRegressionFitter"):
            self.ratio_name = "Time ratio"

    def coefficients(self) -> Coefficients:
        estimates, errors = self.source.params_, self.source.standard_errors_
        index = estimates.index
        component = index.get_level_values(0) if index.nlevels > 1 else None
        terms = index.get_level_values(-1)
        matrix = np.asarray(self.source.variance_matrix_)
        # That matrix stays the classical one when the errors are robust.
        covariance = matrix if np.allclose(np.diag(matrix), errors**2, rtol=1e-8, atol=0) else None
        return Coefficients(terms, estimates, covariance, errors, component=component)

    def facts(self) -> dict[str, str]:
        fit = self.source
        errors = "robust" if getattr(fit, "robust", False) else "classical"
        if cluster := getattr(fit, "cluster_col", None):
            errors = f"clustered by {cluster}"
        kind = str(self).removesuffix("Fitter") + (", penalised" if np.any(fit.penalizer) else "")
        outcome = getattr(fit, "duration_col", None) or getattr(fit, "stop_col", "")
        return {"Outcome": str(outcome), "Model": kind, "Standard errors": errors}

    def glance(self) -> Columns:
        fit = self.source
        columns = {"log_lik": fit.log_likelihood_, "aic": fit.AIC_}
        if hasattr(fit, "durations") and hasattr(fit, "concordance_index_"):
            columns["concordance"] = fit.concordance_index_
        return columns | self.counts()

    def augment(self, data: pd.DataFrame, new: bool) -> Columns:
        return predicted(self, lambda rows: {".fitted": self._medians(rows)}, data)

    def _medians(self, rows: pd.DataFrame) -> Any:
        return np.ravel(self.source.predict_median(rows))


class Cox(Regression):
    """Proportional hazards, by partial likelihood. Predictors are centred at their means."""

    ratio_name = "Hazard ratio"

    def glance(self) -> Columns:
        fit, test = self.source, self.source.log_likelihood_ratio_test()
        columns = {"statistic_log": test.test_statistic, "p_value_log": test.p_value}
        if not is_a(fit, "CoxTimeVaryingFitter"):
            columns["concordance"] = fit.concordance_index_
        return columns | {"log_lik": fit.log_likelihood_, "aic": fit.AIC_partial_} | self.counts()

    def augment(self, data: pd.DataFrame, new: bool, *, type_predict: str = "link") -> Columns:
        fit = self.source
        predict = fit.predict_partial_hazard
        if type_predict == "link":
            predict = fit.predict_log_partial_hazard
        return predicted(self, lambda rows: {".fitted": predict(rows)}, data)


class Curve(Fitter):
    """Kaplan-Meier's survival curve, or Nelson-Aalen's cumulative hazard."""

    def _check_censoring(self, verb: str) -> None:
        from lifelines.utils import CensoringType

        if not CensoringType.is_right_censoring(self.source):
            raise self.refusal(verb, "its times are not censored on the right")

    def tidy(self, conf_int: bool, conf_level: float) -> Columns:
        self._check_censoring("tidy")
        fit, is_survival = self.source, is_a(self.source, "KaplanMeierFitter")
        curve = (fit.survival_function_ if is_survival else fit.cumulative_hazard_).iloc[:, 0]
        estimate, limits = curve.to_numpy(), fit.confidence_interval_.to_numpy().T
        # Its limits are symmetric in the log of the cumulative hazard, so any level follows.
        stretch = critical_value(conf_level) / critical_value(1 - fit.alpha)
        hazard, ends = (-np.log(estimate), -np.log(limits)) if is_survival else (estimate, limits)
        ends = hazard * (ends / hazard) ** stretch
        ends = np.exp(-ends) if is_survival else ends
        low, high = np.sort(np.where(np.isnan(ends), limits, ends), axis=0)
        columns = {"estimate": estimate, "conf_low": low, "conf_high": high}
        events, times = fit.event_table, curve.index.to_numpy()
        if not np.array_equal(events.index, times):  # a timeline of the user's
            return {"time": times, **columns}
        # Whoever enters late is at risk only after that time.
        late = events["entrance"].where(np.arange(len(events)) > 0, 0)
        counts = {
            "n_risk": events["at_risk"] - late,
            "n_event": events["observed"],
            "n_censor": events["censored"],
        }
        shown = events["removed"].to_numpy() > 0
        return {n: np.asarray(v)[shown] for n, v in ({"time": times} | counts | columns).items()}

    def glance(self) -> Columns:
        self._check_censoring("glance")
        if is_a(self.source, "KaplanMeierFitter"):
            return {"median": self.source.median_survival_time_, **self.counts()}
        return self.counts()


class Test(TestResult):
    """A log-rank test, one for each pair of groups, or one of each term's proportional hazards."""

    def tidy(self, conf_int: bool, conf_level: float) -> Columns:
        result, columns = self.source, {}
        statistic = np.atleast_1d(result.test_statistic)
        if result.name is not None:
            names = [own if isinstance(own, tuple) else (own,) for own in result.name]
            if result.test_name == "proportional_hazard_test":
                columns["term"] = [own[0] for own in names]
                if len(names[0]) > 1:
                    columns["test"] = [own[1] for own in names]
            else:
                columns["contrast"] = [" - ".join(map(str, own[::-1])) for own in names]
        df = np.full(len(statistic), getattr(result, "degrees_of_freedom", np.nan))
        return columns | {"statistic": statistic, "df": df, "p_value": np.ravel(result.p_value)}


def adapt(value: Any) -> Adapter | None:
    """Return the adapter of one of lifelines' objects, if it has one."""
    if is_a(value, "StatisticalResult"):
        return Test(value)
    if not is_a(value, "BaseFitter"):
        return None
    if not hasattr(value, "event_observed"):
        return Unfitted(value)
    if is_a(value, "KaplanMeierFitter", "NelsonAalenFitter"):
        return Curve(value)
    if is_a(value, "ParametricUnivariateFitter"):
        return Distribution(value)
    if not hasattr(value, "params_"):
        return Fitter(value)  # fitted, with nothing that the verbs can show
    is_cox = is_a(value, "CoxPHFitter", "CoxTimeVaryingFitter")
    return Cox(value) if is_cox and value.params_.index.nlevels == 1 else Regression(value)
