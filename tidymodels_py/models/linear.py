"""The linear model, as R's ``lm``: the Gaussian GLM, solved in one step."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..design.design import Design
from ..fit_arrays import FitArrays
from ..solvers.bundles import Bundle
from ..solvers.least_squares import LeastSquaresSolver
from ..stats.coefficients import dispersion
from ..stats.summaries import overall_test, summaries
from .base import ModelType
from .families import FAMILIES, Family
from .glm import Glm


@dataclass(frozen=True)
class Linear(Glm):
    """Least squares."""

    family: Family = FAMILIES["gaussian"]

    glance_columns = (
        "r_squared adj_r_squared sigma statistic p_value df log_lik aic bic deviance "
        "df_residual nobs"
    )
    plotted_residuals = "normal"
    has_quadratic_deviance = True
    profiles_by_default = False
    clustered_type = "HC1"
    takes_several_outcomes = True

    def __str__(self) -> str:
        return "linear model"

    @classmethod
    def from_options(cls, name: str, family: Any, link: Any) -> Self:
        ModelType.from_options(name, family, link)  # which refuses both
        return cls()

    def solver(self, bundle: Bundle, start: Floats | None) -> Any:
        return LeastSquaresSolver(bundle)

    @property
    def is_least_squares(self) -> bool:  # type: ignore[override]
        return type(self) is Linear  # a subclass has mathematics of its own

    @property
    def can_share_covariates(self) -> bool:  # type: ignore[override]
        return self.is_least_squares

    @property
    def has_own_scale(self) -> bool:
        return False

    def sample_size(self, fits: FitArrays) -> Floats:
        return fits.nobs

    def glance(self, fits: FitArrays) -> dict[str, Any]:
        values = summaries(fits) | overall_test(fits)
        df = np.where(values["df"] > 0, values["df"], np.nan)
        explained = np.maximum(values["pseudo_r_squared"], 0)
        adjusted = 1 - dispersion(fits) * values["df_null"] / fits.null_deviance
        values.update(
            r_squared=explained,
            adj_r_squared=np.where(np.isnan(df), explained, adjusted),
            sigma=np.sqrt(np.where(fits.df_residual > 0, fits.deviance / fits.df_residual, np.nan)),
            statistic=values["statistic"] / df,
            df=df,
        )
        return {name: values[name] for name in self.glance_columns.split()}

    def statsmodels_model(
        self, fits: FitArrays, design: Design, y: pd.Series, x: pd.DataFrame
    ) -> Any:
        import statsmodels.api as sm

        sample, rows = design.sample, design.sample.weighted.order
        y = y if sample.offset is None else y - sample.offset[rows]
        if sample.weights is None:
            return sm.OLS(y, x, hasconst=design.intercept), {}
        return sm.WLS(y, x, sample.weights[rows], hasconst=design.intercept), {}


LINEAR = Linear()
