"""The cumulative link model, such as proportional odds, as ``MASS::polr`` in R."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from ..arrays import TINY, Bools, Floats, Ints, distinct_rows
from ..coefficient_layout import CoefficientLayout
from ..data.values import Coded, Values
from ..design.design import Design, Outcome
from ..design.outcomes import Response
from ..errors import ArgumentError, DataError, DataWarning, FormulaError, listing, warn
from ..fit_arrays import FitArrays
from ..formula.parser import Formula
from ..solvers.likelihood import Beginning, Setup
from ..solvers.problems import pairs
from .base import CoefficientNames, ModelType
from .classes import Classes, class_shares, deviance_of_shares, modelled_levels, squares, triangles
from .family_names import read_link
from .links import LOG_CONCAVE, Link, Logit, Mean


def _sides(y: Floats) -> Floats:
    """Return 1 for the threshold above each row's level, -1 for the one below, else 0."""
    return y[..., :-1, :] - y[..., 1:, :]


def _between(below: Mean) -> Floats:
    """Return the levels' probabilities from the cumulative ones, using the smaller tail."""
    low, high = below.value, below.rest
    middle = np.where(low[..., :-1, :] < 0.5, np.diff(low, axis=-2), -np.diff(high, axis=-2))
    return np.concatenate([low[..., :1, :], middle, high[..., -1:, :]], axis=-2)


def _is_alphabetical(levels: list[Any]) -> bool:
    """Return whether levels may owe their order to ``astype("category")`` or ``factor(x)``."""
    return len(levels) > 2 and all(isinstance(v, str) for v in levels) and levels == sorted(levels)


@dataclass(frozen=True)
class Ordinal(Classes):
    """``link(P(y <= level)) = threshold - x'b``, with the observed information."""

    link: Link = field(default_factory=Logit)

    absent = np.inf
    glance_columns = (
        "edf log_lik aic bic deviance df_residual nobs null_deviance pseudo_r_squared statistic "
        "df p_value"
    )

    def __post_init__(self) -> None:
        ratio_name = "Odds ratio" if self.link == Logit() else ""
        vars(self).update(ratio_name=ratio_name, is_concave=str(self.link) in LOG_CONCAVE)

    def __str__(self) -> str:
        return f"ordinal model, {self.link} link"

    @classmethod
    def from_options(cls, name: str, family: Any, link: Any) -> Self:
        ModelType.from_options(name, family, None)  # which refuses a family
        found = read_link("logit" if link is None else link)
        if found.limits != (0, 1):
            raise ArgumentError(f"An ordinal model needs a link such as 'probit'; got {link!r}.")
        return cls(found)

    # Reading the data

    def check_formula(self, formula: Formula, has_offset: bool) -> None:
        if not formula.right.intercept:
            raise FormulaError(
                f"The thresholds are the intercept, so {formula.text!r} must keep it."
            )

    def read_outcome(self, values: Values, reference: Any, fixed: bool) -> Response:
        if isinstance(values, Coded) and values.origin == "text":
            raise DataError(
                f"The outcome {values.label} is text, so the order of {listing(values.levels)} is "
                "unknown. Make it a pd.Categorical with the levels from lowest to highest."
            )
        if reference is not None:
            raise ArgumentError("An ordinal model has no reference: its levels have an order.")
        if isinstance(values, Coded) and not values.ordered and _is_alphabetical(values.levels):
            warn(
                DataWarning,
                f"The levels of {values.label} are in alphabetical order, {listing(values.levels)}"
                ", and are taken as lowest to highest. Give their order with pd.Categorical(..., "
                "categories, ordered=True), or a Polars Enum.",
            )
        return super().read_outcome(values, reference, fixed)

    # The coefficients: slopes, which all predictors share, and then thresholds

    def layout(self, width: int, equations: int) -> CoefficientLayout:
        column = np.append(np.arange(1, width), np.zeros(equations, dtype=np.intp))
        loading = np.hstack([-np.ones((equations, width - 1)), np.eye(equations)])
        return CoefficientLayout(width, equations, column, loading, column == 0, -np.ones((1, 1)))

    def coefficient_names(self, design: Design, layout: CoefficientLayout) -> CoefficientNames:
        local, above = design.outcome.local, modelled_levels(design.outcome, layout.equations)
        assert local is not None
        sides = np.stack([local.table[:, : layout.equations], above], axis=-1)
        distinct, which = distinct_rows(sides.reshape(-1, 2))
        names = [f"{local.levels[a]}|{local.levels[b]}" if b >= 0 else "" for a, b in distinct]
        cuts = np.where(above < 0, -1, which.reshape(above.shape) + len(design.names))
        both = (design.slots[:, 1:], cuts)
        count = max(map(len, both))
        term = np.hstack([np.broadcast_to(own, (count, own.shape[1])) for own in both])
        return CoefficientNames(design.names + names, term)

    def slots_on_levels(self, layout: CoefficientLayout, left: Bools) -> Ints:
        slopes, equation = layout.width - 1, left.cumsum(axis=1)[:, 1:] - 2
        # A threshold needs the levels on both its sides.
        cuts = np.where(left[:, :-1] & left[:, 1:], slopes + equation, -1)
        return np.hstack([np.tile(np.arange(slopes), (len(left), 1)), cuts])

    # The likelihood

    def _observed(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        """Return the probability of each row's level, and the derivatives of its logarithm."""
        below = self.link.inverse(eta)
        observed = (_between(below) * y).sum(axis=-2, keepdims=True)
        return observed, _sides(y) * below.slope / observed

    def row_terms(self, y: Floats, eta: Floats) -> tuple[Floats, Floats, Floats]:
        observed, score = self._observed(y, eta)
        rows, columns, position = pairs(eta.shape[2])
        information = score[:, :, rows] * score[:, :, columns]
        information[:, :, np.diagonal(position)] -= score * self.link.bend(eta)
        return -2 * np.log(observed), score, information

    def scores(self, y: Floats, eta: Floats) -> Floats:
        return self._observed(self.coded(y, len(eta)), eta)[1]

    def gains(self, y: Floats, move: Floats) -> Floats:
        return _sides(y) * move

    def begin(self, setup: Setup) -> Beginning:
        shares = class_shares(setup)
        cuts = self.link(np.cumsum(shares, axis=-1)[..., :-1]) + setup.mean_offset()[..., None]
        start = setup.constant_predictors(np.where(shares[..., 1:] > 0, cuts, 0))
        null = deviance_of_shares(setup, shares)
        if setup.has_offset:
            null = setup.null_fit(start).deviance
        return Beginning(start, start, null)

    # Summaries and predictions

    def anova_df(self, fits: FitArrays, outcome: Outcome | None = None) -> Floats:
        return fits.weight - fits.rank

    def glance(self, fits: FitArrays) -> dict[str, Any]:
        # R's polr reads weights as frequencies.
        return super().glance(fits) | {"nobs": fits.weight, "df_residual": self.anova_df(fits)}

    def describe_outcome(self, outcome: Outcome) -> str:
        return f"levels {listing(outcome.levels)}"

    def mean(self, eta: Floats) -> Floats:
        return _between(self.link.inverse(eta))

    def mean_slopes(self, eta: Floats) -> Floats:
        size = eta.shape[-2]
        sides = np.eye(size + 1, size) - np.eye(size + 1, size, -1)
        return sides[..., None] * self.link.inverse(eta).slope[..., None, :, :]

    def link_errors(self, eta: Floats, x: Floats, factor: Floats) -> tuple[Floats, Floats]:
        # A level's probability depends on the thresholds on its two sides only.
        def sides(values: Floats) -> tuple[Floats, Floats]:
            padded = np.pad(values, [(0, 0), (1, 1)] + [(0, 0)] * (values.ndim - 2))
            return padded[:, :-1], padded[:, 1:]

        below, width = self.link.inverse(eta), x.shape[1]
        p, rest = _between(below), sides(below.value)[0] + sides(below.rest)[1]
        lower, upper = (slope / np.maximum(p * rest, TINY) for slope in sides(below.slope))
        both = triangles(np.concatenate(sides(factor), axis=2))
        moves = upper[:, :, None] * (both[..., width:] @ x[:, None])
        moves -= lower[:, :, None] * (both[..., :width] @ x[:, None])
        return np.log(p / rest), np.sqrt(squares(moves))
