"""Readers for linear models with another loss or covariance: GLS and RLM."""

from typing import Any

import numpy as np

from ...arrays import Floats
from ...data.table import Table
from ...fit_arrays import FitArrays
from ...fitting.fitted import FormulaFits
from ...models.linear import LINEAR
from ...stats.summaries import criteria
from .adapted import ResultType
from .covariances import robust_df
from .designs import ModelRows
from .outcomes import read_design
from .repeats import covariance_options, repeated
from .result_type import Reading, flag_unsettled


def _residuals(result: Any) -> Floats:
    return result.model.endog - result.model.exog @ result.params


def _repeat_gls(result: Any, x: Floats, held: Floats | None) -> Any:
    return repeated(result, x, covariance_options(result))


def _repeat_rlm(result: Any, x: Floats, held: Floats | None) -> Any:
    return repeated(result, x, {k: result.fit_options[k] for k in ("cov", "scale_est", "conv")})


def _huber_covariance(result: Any) -> Floats:
    """Return an RLM's covariance, with the sample variance in Huber's correction, as in R."""
    cov = np.asarray(result.bcov_scaled)
    if result.fit_options["cov"].upper() != "H1":
        return cov
    slopes = np.asarray(result.model.M.psi_deriv(_residuals(result) / result.scale), dtype=float)
    share = (1 - result.df_resid / len(slopes)) / slopes.mean() ** 2
    return cov * ((1 + share * slopes.var(ddof=1)) / (1 + share * slopes.var())) ** 2


class Generalised(ResultType):
    """GLS, as nlme's ``gls`` with a fixed structure. The likelihood is the full one, not REML."""

    @classmethod
    def read(cls, result: Any) -> FormulaFits:
        design, positions, _ = read_design(ModelRows(result.model), LINEAR)
        reading = Reading.of(result, design, positions, LINEAR, _repeat_gls)
        reading.report()
        reading.part.fits.df_test = robust_df(result, reading.part.fits)
        cls.take_over(result, reading.result, reading.part)
        return reading.part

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

    @classmethod
    def read(cls, result: Any) -> FormulaFits:
        design, positions, _ = read_design(ModelRows(result.model), LINEAR)
        reading = Reading.of(result, design, positions, LINEAR, _repeat_rlm)
        reading.report(_huber_covariance)
        own, model = reading.result, reading.result.model
        step = model.pinv_wexog @ model.M.psi(_residuals(own) / own.scale) * own.scale
        flag_unsettled(reading.part.fits, step=reading.basis @ step)
        cls.take_over(result, own, reading.part)
        return reading.part

    def glance(self, fits: FitArrays) -> dict[str, Any]:
        return {"sigma": self.result.scale, "df_residual": fits.df_residual, "nobs": fits.nobs}

    def row_values(self, columns: dict[str, Any], new: Table | None) -> dict[str, Any]:
        if new is None:
            weights = self.result.model.M.weights(_residuals(self.result) / self.result.scale)
            columns[".robust_weight"] = self.on_all_rows(weights)
        return columns
