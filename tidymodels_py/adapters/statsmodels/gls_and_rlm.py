"""Linear models with another loss or covariance: GLS and RLM."""

from typing import Any

import numpy as np

from ...arrays import Floats
from ...data.table import Table
from ...fit_arrays import FitArrays
from ...stats.summaries import criteria
from .covariances import robust_df
from .designs import on_all_rows
from .repeats import repeated
from .result_type import ResultType


def _scaled_residuals(result: Any) -> Floats:
    return (result.model.endog - result.model.exog @ result.params) / result.scale


class Generalised(ResultType):
    """GLS, as nlme's ``gls`` with a fixed structure. The likelihood is the full one, not REML."""

    def estimate(self) -> None:
        super().estimate()
        self.fits.df_test = robust_df(self.source, self.fits)

    def glance(self, fits: FitArrays) -> dict[str, Any]:
        result = self.result
        return {
            "sigma": np.sqrt(result.scale),
            **criteria(result.llf, fits.rank[0] + 1, fits.nobs[0]),
            "df_residual": fits.df_residual,
            "nobs": fits.nobs,
        }


class Robust(ResultType):
    """RLM, as MASS's ``rlm``. It has no likelihood."""

    def repeat(self, x: Floats, held: Floats | None) -> Any:
        options = {name: self.source.fit_options[name] for name in ("cov", "scale_est", "conv")}
        return repeated(self.source, x, options)

    def covariance(self, result: Any) -> Floats:
        """Huber's correction takes the sample variance, as in R."""
        cov = np.asarray(result.bcov_scaled)
        if result.fit_options["cov"].upper() != "H1":
            return cov
        slopes = np.asarray(result.model.M.psi_deriv(_scaled_residuals(result)), dtype=float)
        share = (1 - result.df_resid / len(slopes)) / slopes.mean() ** 2
        return cov * ((1 + share * slopes.var(ddof=1)) / (1 + share * slopes.var())) ** 2

    def estimate(self) -> None:
        super().estimate()
        model, scaled = self.result.model, _scaled_residuals(self.result)
        step = model.pinv_wexog @ model.M.psi(scaled) * self.result.scale
        self.check_converged(step=self.basis @ step)

    def glance(self, fits: FitArrays) -> dict[str, Any]:
        return {"sigma": self.result.scale, "df_residual": fits.df_residual, "nobs": fits.nobs}

    def row_values(self, columns: dict[str, Any], new: Table | None) -> dict[str, Any]:
        if new is None:
            weights = self.result.model.M.weights(_scaled_residuals(self.result))
            columns[".robust_weight"] = on_all_rows(self.design.sample.groups, weights)
        return columns
