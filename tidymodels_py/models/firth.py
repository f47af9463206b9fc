"""Firth's (1993) logistic regression, with the tests and limits of R's logistf.

It maximises the log-likelihood plus half the log of the information's determinant. The penalty
removes the leading bias of the estimates, and keeps them finite under separation.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..design.design import Design
from ..design.matrix import Column
from ..errors import ArgumentError, UnsupportedModelError
from ..fit_arrays import FitArrays, Status
from ..solvers.bundles import Bundle
from ..stats.fitted import linear_predictors
from ..stats.summaries import overall_test, summaries
from .families import FAMILIES, Family
from .firth_solver import FirthSolver, log_determinant
from .glm import Glm


@dataclass(frozen=True)
class Firth(Glm):
    """The deviance, log-likelihood and AIC are the ordinary ones, at the penalised estimates.

    The penalty depends on the predictors' units, so it cannot rank models with different terms.
    """

    family: Family = FAMILIES["binomial"]
    #: Whether a search uses the exact curvature. It does not change the answer.
    exact: bool = True

    glance_columns = (
        "statistic p_value df log_lik penalized_log_lik aic bic deviance df_residual nobs"
    )
    tests_by_constraint = True
    is_penalised = True

    def __post_init__(self) -> None:
        super().__post_init__()
        vars(self).update(can_separate=False, is_concave=False, has_exact_curvature=self.exact)

    def __str__(self) -> str:
        return "Firth logistic regression"

    @classmethod
    def from_options(cls, name: str, family: Any, link: Any) -> Self:
        asked = Glm.from_options(name, "binomial" if family is None else family, link)
        if asked.family != cls().family:
            raise ArgumentError(f"model={name!r} is a logistic regression, not a {asked}.")
        return cls()

    @property
    def likelihood_key(self) -> Hashable:
        return self

    def solver(self, bundle: Bundle, start: Floats | None) -> FirthSolver:
        return FirthSolver(bundle, start)

    def finish(self, fits: FitArrays, design: Design) -> None:
        size = fits.coef.shape[1]
        fits.cov_root = fits.extra.pop("cov_root", fits.root)[:, :size, :size]
        fits.message[fits.status == Status.NOT_CONVERGED] = (
            "The fit did not converge. Look for extreme values among the predictors."
        )

    def score_rows(
        self, design: Design, fits: FitArrays, n_jobs: int | None
    ) -> tuple[list[Column], Floats]:
        """Give each row its share of the penalty's score too, so that the scores add up to 0."""
        eta, spread = linear_predictors(design.rows, fits, fits.root, n_jobs)
        mean = self.link.inverse(eta[:, 0])
        residual = design.outcome.values - mean.value + mean.slope * spread * (0.5 - mean.value)
        weights = design.sample.weights
        return design.columns, (residual if weights is None else residual * weights)[None]

    def gain_over(self, smaller: FitArrays, larger: FitArrays) -> Floats:
        """Each fit has its own penalty, so neither deviance need be the lower."""
        return np.full(len(larger), np.nan)

    def glance(self, fits: FitArrays) -> dict[str, Any]:
        values = summaries(fits) | overall_test(fits)
        values["penalized_log_lik"] = values["log_lik"] - log_determinant(fits.root) / 2
        return {name: values[name] for name in self.glance_columns.split()}

    def statsmodels_model(
        self, fits: FitArrays, design: Design, y: pd.Series, x: pd.DataFrame
    ) -> Any:
        raise UnsupportedModelError(f"statsmodels has no counterpart of this {self}.")
