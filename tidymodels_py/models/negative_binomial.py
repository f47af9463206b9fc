"""Negative binomial regression with theta estimated in each fit, as ``glm.nb`` in R's MASS.

The variance is ``mean + alpha * mean ** 2``, where alpha is 1 / theta. A first search finds alpha
and the coefficients together. The fit is then a GLM with that alpha, and as in R its standard
errors, profile limits and tests of terms hold alpha there.
"""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..design.design import Design
from ..design.matrix import Rows
from ..errors import ArgumentError, DataWarning, warn
from ..fit_arrays import FitArrays
from ..groups import Groups
from ..solvers.bundles import Bundle
from ..stats.fitted import NewRows, RowOptions
from ..stats.summaries import summaries
from . import families
from .family_names import is_negative_binomial, read_link
from .glm import Glm
from .links import Log
from .negative_binomial_solver import KnownAlpha, KnownAlphaSolver, NegativeBinomialSolver

# As in R, a count this close to a whole number is one.
_WHOLE = 1e-7


@dataclass(frozen=True)
class _UnknownAlpha(families.NegativeBinomial):
    """The family before a fit. Whatever needs alpha is NaN."""

    alpha: Any = field(default=np.nan, compare=False)

    def __post_init__(self) -> None:
        pass

    def __str__(self) -> str:
        return f"negative binomial model, {self.link} link"


@dataclass(frozen=True)
class NegativeBinomial(Glm):
    """Counts whose variance exceeds their mean. Without overdispersion theta is infinite."""

    family: families.Family = _UnknownAlpha(Log())

    glance_columns = f"{Glm.glance_columns} theta"
    tests_by_constraint = True

    def __post_init__(self) -> None:
        super().__post_init__()
        vars(self).update(is_concave=False)  # it is so only for a known alpha

    @classmethod
    def from_options(cls, name: str, family: Any, link: Any) -> Self:
        if family is not None and not is_negative_binomial(family):
            raise ArgumentError(f"model={name!r} takes no other family; leave one of them out.")
        return cls() if link is None else cls(_UnknownAlpha(read_link(link)))

    def check_fits(self, fits: FitArrays, design: Design) -> None:
        y = design.outcome.values
        if (np.abs(y - np.rint(y)) > _WHOLE)[design.sample.weighted.member].any():
            warn(
                DataWarning,
                f"The outcome {design.outcome.label} does not give whole counts, so the negative "
                "binomial likelihood and AIC do not apply. Consider family='quasipoisson'.",
            )

    def row_constant(self, y: Floats, weight: Floats, trials: Floats | None) -> None:
        return None  # it depends on alpha, so the solver adds it

    def solver(self, bundle: Bundle, start: Floats | None) -> NegativeBinomialSolver:
        return NegativeBinomialSolver(bundle)

    def solver_of(self, design: Design, fits: FitArrays) -> KnownAlphaSolver:
        alpha = np.nan_to_num(fits.extra["alpha"])[:, None]
        return KnownAlphaSolver(Bundle(self, design.sample).add(design), None, alpha)

    def finish(self, fits: FitArrays, design: Design) -> None:
        fits.extra.setdefault("alpha", np.full(len(fits), np.nan))

    def for_rows(self, fits: FitArrays, groups: Groups) -> Glm:
        return KnownAlpha.of(self.link, groups.spread(fits.extra["alpha"]))

    def parameter_count(self, fits: FitArrays) -> Floats:
        return fits.rank + 1

    def as_special_case(self, fits: FitArrays) -> FitArrays:
        if fits.model_type.likelihood_key != families.Poisson(self.link):
            return fits
        return replace(fits, model_type=_NoAlpha(self.family))

    def gain_over(self, smaller: FitArrays, larger: FitArrays) -> Floats:
        """Deviances at different thetas do not compare, so this takes the likelihoods."""
        return 2 * (self.log_lik(larger) - self.log_lik(smaller))

    def glance(self, fits: FitArrays) -> dict[str, Any]:
        values = summaries(fits) | {"alpha": fits.extra["alpha"], "theta": 1 / fits.extra["alpha"]}
        return {name: values[name] for name in self.glance_columns.split()}

    def augment(
        self, fits: FitArrays, design: Design, rows: Rows, options: RowOptions, new: NewRows | None
    ) -> dict[str, Any]:
        return self.for_rows(fits, rows.groups).augment(fits, design, rows, options, new)

    def statsmodels_model(
        self, fits: FitArrays, design: Design, y: pd.Series, x: pd.DataFrame
    ) -> Any:
        alpha = float(fits.extra["alpha"][0])
        glm = KnownAlpha.of(self.link, alpha) if alpha else Glm(families.Poisson(self.link))
        return glm.statsmodels_model(fits, design, y, x)


@dataclass(frozen=True)
class _NoAlpha(NegativeBinomial):
    """A Poisson model, as the negative binomial whose alpha is held at 0."""

    def parameter_count(self, fits: FitArrays) -> Floats:
        return fits.rank
