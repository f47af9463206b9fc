"""Readers for linear models with another loss or covariance: GLS and RLM."""

from typing import Any

import numpy as np

from ..arrays import Floats
from ..design.table import Table
from ..families import LEAST_SQUARES
from .adapted import Adapted, check_settled, criteria, reported_part
from .designs import ModelRows
from .outcomes import read_design


def _residuals(result: Any) -> Floats:
    return result.model.endog - result.model.exog @ result.params


class Generalised(Adapted):
    """GLS, as nlme's ``gls`` with a fixed structure. The likelihood is the full one, not REML."""

    @classmethod
    def read(cls, result: Any) -> "Generalised":
        design, positions, _ = read_design(ModelRows(result.model), LEAST_SQUARES)
        df = getattr(result, "df_resid_inference", None) or result.df_resid
        return cls.of(result, reported_part(result, design, positions, df=df))

    def summary(self) -> dict[str, Any]:
        fits, result = self.fits, self.source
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
        model = result.model
        design, positions, _ = read_design(ModelRows(model), LEAST_SQUARES)
        cov = np.asarray(result.bcov_scaled)
        scaled = _residuals(result) / result.scale
        slopes = np.asarray(model.M.psi_deriv(scaled), dtype=float)
        if result.fit_options["cov"].upper() == "H1":
            # Huber's correction, with the sample variance as in R.
            share = (1 - result.df_resid / len(slopes)) / slopes.mean() ** 2
            cov = cov * ((1 + share * slopes.var(ddof=1)) / (1 + share * slopes.var())) ** 2
        part = reported_part(result, design, positions, cov=cov)
        check_settled(part, step=model.pinv_wexog @ model.M.psi(scaled) * result.scale)
        return cls.of(result, part)

    def summary(self) -> dict[str, Any]:
        fits = self.fits
        return {"sigma": self.source.scale, "df_residual": fits.df_residual, "nobs": fits.nobs}

    def row_values(self, columns: dict[str, Any], new: Table | None) -> dict[str, Any]:
        if new is None:
            weights = self.source.model.M.weights(_residuals(self.source) / self.source.scale)
            columns[".robust_weight"] = self.on_all_rows(weights)
        return columns
