"""Meta-analyses, mediation analyses, MANOVA and principal components."""

import numpy as np
import pandas as pd

from ...errors import check_choice
from ..base import Adapter, Coefficients, Columns
from .specs import clean_name


class MetaAnalysis(Adapter):
    """The result of ``combine_effects``: the fixed-effect and the random-effects estimate."""

    def coefficients(self) -> Coefficients:
        result = self.source
        fixed = result.mean_effect_fe, result.sd_eff_w_fe
        # statsmodels goes on with a negative variance between studies, where metafor takes 0.
        random = (result.mean_effect_re, result.sd_eff_w_re) if result.tau2 > 0 else fixed
        estimates, errors = zip(fixed, random, strict=True)
        df = result.df_resid if result.use_t else np.inf
        return Coefficients(["fixed effect", "random effects"], estimates, std_errors=errors, df=df)

    def glance(self) -> Columns:
        result = self.source
        return {
            "tau_squared": max(result.tau2, 0),
            "i_squared": max(result.i2, 0),
            "cochran_q": result.q,
            "p_value": result.test_homogeneity().pvalue,
            "nobs": result.k,
        }


class Mediation(Adapter):
    """The effects of a mediation analysis, with the quantiles of its draws as intervals."""

    def coefficients(self) -> Coefficients:
        table = self.source.summary()
        own = Coefficients(table.index, table["Estimate"], p_values=table["P-value"])
        own.interval = lambda level: self.source.summary(1 - level).iloc[:, 1:3]
        return own


class Components(Adapter):
    """PCA: the loadings of components that are numbered from 1, or their shares of the variance."""

    def tidy(self, conf_int: bool, conf_level: float, *, matrix: str = "rotation") -> Columns:
        check_choice("matrix", matrix, ["rotation", "eigenvalues"])
        loadings = pd.DataFrame(self.source.loadings)
        pc = np.arange(loadings.shape[1]) + 1
        if matrix == "eigenvalues":
            cumulative = np.asarray(self.source.rsquare)
            return {"pc": pc, "percent": np.diff(cumulative), "cumulative": cumulative[1:]}
        names = loadings.index.astype(str).repeat(len(pc))
        return {"column": names, "pc": np.tile(pc, len(loadings)), "value": np.ravel(loadings)}


class Manova(Adapter):
    """A MANOVA, or the result of ``mv_test``: four tests of each term."""

    def tidy(self, conf_int: bool, conf_level: float) -> Columns:
        tests = self.source.mv_test() if str(self) == "MANOVA" else self.source
        table = tests.summary_frame.astype(float)
        return {
            "term": [clean_name(term) for term, _ in table.index],
            "method": [method for _, method in table.index],
            "estimate": table["Value"],
            "statistic": table["F Value"],
            "df": table["Num DF"],
            "df_residual": table["Den DF"],
            "p_value": table["Pr > F"],
        }
