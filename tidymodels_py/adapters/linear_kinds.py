"""Readers for linear models with another loss or covariance: GLS and RLM."""

from typing import Any

import numpy as np

from ..arrays import Floats
from ..design.table import Table
from ..families import LEAST_SQUARES
from .adapted import Adapted, criteria
from .covariances import robust_df
from .designs import ModelRows
from .outcomes import read_design
from .readings import Reading, flag_unsettled
from .repeats import covariance_options, repeated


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


class Generalised(Adapted):
    """GLS, as nlme's ``gls`` with a fixed structure. The likelihood is the full one, not REML."""

    @classmethod
    def read(cls, result: Any) -> "Generalised":
        design, positions, _ = read_design(ModelRows(result.model), LEAST_SQUARES)
        reading = Reading.of(result, design, positions, LEAST_SQUARES, _repeat_gls)
        reading.report()
        reading.part.fits.df_test = robust_df(result, reading.part.fits)
        return cls.of(result, reading.part, reading.result)

    def summary(self) -> dict[str, Any]:
        fits, result = self.fits, self.result
        return {
            "sigma": np.sqrt(result.scale),
            **criteria(result.llf, fits.rank[0] + 1, fits.nobs[0]),
            "df_residual": fits.df_residual,
            "nobs": fits.nobs,
        }


class Robust(Adapted):
    """RLM, as MASS's ``rlm``. It has no likelihood."""

    @classmethod
    def read(cls, result: Any) -> "Robust":
        design, positions, _ = read_design(ModelRows(result.model), LEAST_SQUARES)
        reading = Reading.of(result, design, positions, LEAST_SQUARES, _repeat_rlm)
        reading.report(_huber_covariance)
        own, model = reading.result, reading.result.model
        step = model.pinv_wexog @ model.M.psi(_residuals(own) / own.scale) * own.scale
        flag_unsettled(reading.part.fits, step=reading.basis @ step)
        return cls.of(result, reading.part, own)

    def summary(self) -> dict[str, Any]:
        fits = self.fits
        return {"sigma": self.result.scale, "df_residual": fits.df_residual, "nobs": fits.nobs}

    def row_values(self, columns: dict[str, Any], new: Table | None) -> dict[str, Any]:
        if new is None:
            weights = self.result.model.M.weights(_residuals(self.result) / self.result.scale)
            columns[".robust_weight"] = self.on_all_rows(weights)
        return columns
