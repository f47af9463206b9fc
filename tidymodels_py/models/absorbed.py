"""Least squares and GLMs with absorbed effects, ``y ~ x | firm + year``, as R's fixest."""

import functools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats, Ints
from ..data.table import Table
from ..design.design import Design
from ..design.matrix import Column, Rows, column_of
from ..design.parts import Grouping
from ..design.uninformative_rows import without_uninformative_rows
from ..errors import ArgumentError, FormulaError, UnsupportedModelError
from ..fit_arrays import FitArrays
from ..formula.parser import Formula
from ..formula.parts import Part
from ..solvers.absorbed.irls import reweighted_least_squares
from ..solvers.absorbed.regression import least_squares
from ..solvers.absorbed.solver import AbsorbedSolver
from ..solvers.bundles import Bundle
from ..stats.coefficients import covariance_root
from ..stats.fitted import GLM_RESIDUALS, NewRows, RowOptions, linear_predictors
from ..stats.summaries import summaries
from .absorbed_effects import AbsorbedEffects, nested_rank
from .base import ModelType
from .families import FAMILIES, Family
from .glm import Glm
from .linear import Linear

_UNFITTED_LEVEL = (
    "The fit has no effect for this row's level of {}: the level is new, or its rows were dropped."
)
_NOT_ESTIMABLE = (
    "The fit cannot estimate this row: no fitted rows link its levels, or it departs from the "
    "effects that stood for an aliased term."
)


class Absorbing(Glm):
    """What the models with absorbed effects share. The effects stand for the intercept."""

    formula_parts = Part.ABSORBED
    other_effects = ("absorbed",)
    clustered_type = "HC1"
    drops_unclustered_rows = True
    profiles_by_default = False
    can_profile = False
    absorbs_intercept = True
    # A row's linear predictor is more than its columns times the coefficients.
    has_row_terms = False
    # These need the covariance of the effects, which is never formed.
    has_leverage = False
    predicts_mean = False
    has_independent_residuals = False

    def __post_init__(self) -> None:
        super().__post_init__()
        vars(self).update(has_prediction_interval=False)

    def check_formula(self, formula: Formula, has_offset: bool) -> None:
        if Part.ABSORBED not in formula.parts:
            raise FormulaError(
                f"{formula.text[:200]!r} has no effects to absorb; write them after a bar, as in "
                "'y ~ x | firm + year'."
            )

    def designs(self, design: Design) -> list[Design]:
        if not design.parts.absorbed:
            return [design]
        return [without_uninformative_rows(design.without_intercept(), self.family.bounds())]

    def finish(self, fits: FitArrays, design: Design) -> None:
        rank = fits.extra.pop("absorbed_rank", fits.nobs)
        # Counting levels can give more effects than there are rows left.
        fits.absorbed_rank = np.minimum(rank, fits.nobs - fits.rank)
        dropped = design.memo.get("dropped", np.zeros((2, len(fits))))
        fits.extra.update(n_singletons=dropped[0], n_perfect_fits=dropped[1])

    def parameter_count(self, fits: FitArrays) -> Floats:
        return fits.total_rank  # fixest does not count a scale

    def sample_size(self, fits: FitArrays) -> Floats:
        return fits.nobs

    # Covariances

    def score_columns(self, effects: AbsorbedEffects) -> list[Floats]:
        """Return the columns of the regression that gives the coefficients."""
        return effects.within(effects.design.columns)

    def score_rows(
        self, design: Design, fits: FitArrays, n_jobs: int | None
    ) -> tuple[list[Column], Floats]:
        effects, sample = AbsorbedEffects(design, fits, n_jobs), design.sample
        eta = effects.linear_predictor(design.rows, [cells.rows.codes for cells in effects.cells])
        scores = self.scores(design.outcome.values, eta[None])
        if sample.weights is not None:
            scores *= sample.weights
        return list(map(column_of, self.score_columns(effects))), scores

    def cluster_correction(
        self, fits: FitArrays, design: Design, clusters: list[Grouping]
    ) -> Floats:
        """Count no effects that lie within clusters: G / (G - 1) allows for those already."""
        return (fits.nobs - 1) / (fits.df_residual + nested_rank(design, clusters))

    # Rows

    def effect_rows(
        self, effect: str, fits: FitArrays, design: Design, level: float | None, n_jobs: int | None
    ) -> tuple[Ints, dict[str, Any]]:
        return AbsorbedEffects(design, fits, n_jobs).table_rows()

    def with_level_effects(
        self, fits: FitArrays, design: Design, rows: Rows, table: Table, n_jobs: int | None
    ) -> Rows:
        if not design.parts.absorbed:
            return rows
        effects, asked = AbsorbedEffects(design, fits, n_jobs), fits.fitted(rows.groups).member
        factors = design.encode_parts(table, rows.groups, Part.ABSORBED).absorbed
        cells = effects.cells_of(rows.groups, factors)
        reasons = {
            _UNFITTED_LEVEL.format(factor.label): asked & (own < 0) & (factor.codes >= 0)
            for factor, own in zip(factors, cells, strict=True)
        }
        reasons[_NOT_ESTIMABLE] = ~effects.estimable(rows, cells, AbsorbedLinear())
        offset = np.where(
            reasons[_NOT_ESTIMABLE], np.nan, 0 if rows.offset is None else rows.offset
        )
        return replace(rows, offset=effects.added_to(offset, cells), reasons=rows.reasons | reasons)

    def augment(
        self, fits: FitArrays, design: Design, rows: Rows, options: RowOptions, new: NewRows | None
    ) -> dict[str, Any]:
        if options.se_fit or options.has_interval:
            raise ArgumentError(
                "se_fit and interval need the errors of the absorbed effects, which are not "
                "computed. Write the factors as terms, as in 'y ~ x + factor(firm)'."
            )
        if new is None:
            effects = AbsorbedEffects(design, fits, options.n_jobs)
            eta = effects.linear_predictor(
                rows, effects.cells_of(rows.groups, design.parts.absorbed)
            )
        else:
            own = self.with_level_effects(fits, design, rows, new.table, options.n_jobs)
            rows.reasons.update(own.reasons)  # which the caller reports
            eta = linear_predictors(own, fits, n_jobs=options.n_jobs)[0][:, 0]
        mean = self.link.inverse(eta)
        columns = {".fitted": mean.value if options.type_predict == "response" else eta}
        if new is None:
            kind = options.residuals_among(GLM_RESIDUALS) if self.has_own_scale else "response"
            weight = 1.0 if design.sample.weights is None else design.sample.weights
            columns[".resid"] = self.residuals(kind, design.outcome.values, mean, weight)
        elif not self.has_own_scale:
            observed = design.encoder.outcome(new.table, rows.groups)
            columns |= {} if observed is None else {".resid": observed - mean.value}
        return columns | self._predicted(design.outcome, mean.value)

    def statsmodels_model(
        self, fits: FitArrays, design: Design, y: pd.Series, x: pd.DataFrame
    ) -> Any:
        raise UnsupportedModelError(f"statsmodels has no counterpart of this {self}.")


@dataclass(frozen=True)
class AbsorbedLinear(Absorbing, Linear):
    """fixest's ``feols``. Its null model has the effects alone."""

    family: Family = FAMILIES["gaussian"]

    glance_columns = (
        "r_squared adj_r_squared within_r_squared sigma statistic p_value df log_lik aic bic "
        "deviance df_residual nobs n_singletons"
    )

    def __str__(self) -> str:
        return "linear model with absorbed effects"

    @classmethod
    def for_formula(cls, parts: Part, asked: ModelType | None) -> ModelType | None:
        if type(asked) is Glm:
            return AbsorbedGlm(asked.family)
        if asked is None or type(asked) is Linear:
            return cls()
        kind = "one-vs-rest model" if asked.splits_levels else asked
        raise FormulaError(
            f"A {kind} cannot take absorbed effects. Write the factors as terms, as in "
            "'y ~ x + factor(firm)'."
        )

    def solver(self, bundle: Bundle, start: Floats | None) -> Any:
        return AbsorbedSolver(bundle, least_squares)

    def finish(self, fits: FitArrays, design: Design) -> None:
        super().finish(fits, design)
        fits.extra.setdefault("total_squares", fits.deviance)

    def scores(self, y: Floats, eta: Floats) -> Floats:
        return y - eta

    def glance(self, fits: FitArrays) -> dict[str, Any]:
        values = Linear().glance(fits) | fits.extra | r_squared(fits, fits.deviance)
        return {name: values[name] for name in self.glance_columns.split()}


def r_squared(fits: FitArrays, left: Floats) -> dict[str, Floats]:
    """Return the shares of the variance that are explained, given the squares that are `left`."""
    total, within = (
        np.where(s > 0, s, np.nan) for s in (fits.extra["total_squares"], fits.null_deviance)
    )
    has_constant = fits.total_rank - fits.rank + fits.null_rank > 0
    df = np.where(fits.df_residual > 0, fits.df_residual, np.nan)
    return {
        "r_squared": 1 - left / total,
        "adj_r_squared": 1 - left / total * (fits.nobs - has_constant) / df,
        "within_r_squared": np.maximum(1 - left / within, 0),
    }


@dataclass(frozen=True)
class AbsorbedGlm(Absorbing):
    """fixest's ``feglm``. Its null model has an intercept alone, as a GLM's has."""

    def __str__(self) -> str:
        return f"{self.family}, with absorbed effects"

    def solver(self, bundle: Bundle, start: Floats | None) -> Any:
        return AbsorbedSolver(bundle, functools.partial(reweighted_least_squares, self))

    def finish(self, fits: FitArrays, design: Design) -> None:
        super().finish(fits, design)
        # fixest enlarges even the classical covariance by (n - 1) / (n - K).
        factor = (fits.nobs - 1) / np.where(fits.df_residual > 0, fits.df_residual, np.nan)
        fits.cov_root = covariance_root(fits) * np.sqrt(factor)[:, None, None]

    def glance(self, fits: FitArrays) -> dict[str, Any]:
        null = np.where(fits.null_deviance > 0, fits.null_deviance, np.nan)
        own = {"df_null": fits.nobs - 1, "pseudo_r_squared": 1 - fits.deviance / null}
        values = summaries(fits) | own | fits.extra
        names = [*self.glance_columns.split(), "n_singletons", "n_perfect_fits"]
        return {name: values[name] for name in names}
