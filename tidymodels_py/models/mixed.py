"""The linear mixed model, as lme4's ``lmer`` with lmerTest's degrees of freedom."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..arrays import Floats, Ints, dot
from ..data.table import Table
from ..design.design import Design
from ..design.matrix import Rows
from ..errors import ArgumentError, FormulaError
from ..fit_arrays import FitArrays, Status
from ..formula.parser import Formula
from ..formula.parts import Part
from ..solvers.bundles import Bundle
from ..solvers.random_effects.rows import term_slices
from ..solvers.random_effects.solver import MixedSolver, blank_extras
from ..stats.fitted import NewRows, RowOptions, linear_predictors
from ..stats.summaries import likelihood
from .base import ModelType
from .linear import LINEAR
from .random_effects import PredictedEffects, variance_rows


@dataclass(frozen=True)
class Mixed(ModelType):
    """``y = X beta + Z b + e``, with normal effects b for the levels of grouping factors.

    The variances maximise the restricted likelihood if `reml`, and else the likelihood.
    `FitArrays.deviance` is -2 times that, and `FitArrays.root` includes the residual scale.
    """

    reml: bool = True

    formula_parts = Part.RANDOM
    options = ("reml",)
    other_effects = ("ran_pars", "ran_vals")
    can_profile = False
    has_independent_residuals = False
    has_scores = False
    has_scale = True
    takes_several_outcomes = True
    weight_means = "precision"

    def __post_init__(self) -> None:
        if not isinstance(self.reml, bool | np.bool_):
            raise ArgumentError(f"reml must be True or False; got {self.reml!r}.")

    def __str__(self) -> str:
        return f"linear mixed model ({'REML' if self.reml else 'ML'})"

    @classmethod
    def for_formula(cls, parts: Part, asked: ModelType | None) -> Self:
        if asked is None or asked.likelihood_key == LINEAR.likelihood_key:
            return cls()
        raise FormulaError(
            f"Random terms such as (1 | g) are for linear models, not for a {asked}. Instead, drop "
            "the term and pass cluster='g' for clustered errors; absorb the levels, as in "
            "'y ~ x | g'; or pass a statsmodels GEE to tidy(). R's lme4::glmer fits such a model."
        )

    def check_formula(self, formula: Formula, has_offset: bool) -> None:
        if not formula.right.random:
            raise FormulaError(
                f"A mixed model needs a random term such as (1 | g), which {formula.text!r} lacks."
            )

    def solver(self, bundle: Bundle, start: Floats | None) -> Any:
        return MixedSolver(bundle, self.reml)

    def finish(self, fits: FitArrays, design: Design) -> None:
        size = fits.coef.shape[1]
        fits.extra = blank_extras(design.parts.random, fits.status.shape, size) | fits.extra
        fits.extra["cov_slopes"] = fits.extra["cov_slopes"][..., :size, :size]
        fits.df_coef = self.combination_df(fits, fits.root)
        unknown, terms = np.isnan(fits.extra["random_root"][..., 0]), design.parts.random
        for term, own in zip(terms, term_slices(terms), strict=True):
            redundant = (unknown[:, own] & (term.slots >= 0)).sum(axis=1) > 0
            said = f"A random slope over {term.grouping.label} is redundant or constant."
            fits.flag(redundant, Status.ALIASED, said)

    def combination_df(self, fits: FitArrays, factors: Floats) -> Floats:
        """Return Satterthwaite's degrees of freedom: 2 over the variance of log(std_error ** 2).

        The residual scale gives that 2 / df, and each of the other variances adds its share.
        """
        squares = dot(factors, factors)[:, None]
        changes = dot(factors[:, None] @ fits.extra["cov_slopes"], factors[:, None])
        changes /= np.where(squares > 0, squares, 1)
        return 1 / (1 / fits.extra["scale_df"][:, None] + (changes**2).sum(axis=1))

    @property
    def for_comparison(self) -> Self:
        # REML is the likelihood of what the fixed terms leave, so other terms mean other data.
        return replace(self, reml=False)

    def as_special_case(self, fits: FitArrays) -> FitArrays:
        if fits.model_type != LINEAR or fits.is_robust:
            return fits
        only_residual = {"variance_count": np.ones(len(fits))}
        deviance = -2 * LINEAR.log_lik(fits)
        return replace(fits, model_type=self, deviance=deviance, extra=only_residual)

    def parameter_count(self, fits: FitArrays) -> Floats:
        return fits.rank + fits.extra["variance_count"]

    def anova_df(self, fits: FitArrays, outcome: Any) -> Floats:
        return fits.nobs - self.parameter_count(fits)

    def glance(self, fits: FitArrays) -> dict[str, Any]:
        return {
            "nobs": fits.nobs,
            "sigma": fits.extra["sigma"],
            **likelihood(fits),
            "reml_crit" if self.reml else "deviance": fits.deviance,
            "df_residual": fits.nobs - self.parameter_count(fits),
        }

    def effect_rows(
        self, effect: str, fits: FitArrays, design: Design, level: float | None, n_jobs: int | None
    ) -> tuple[Ints, dict[str, Any]]:
        if effect == "ran_pars":
            return variance_rows(fits, design.parts.random)
        return PredictedEffects(fits, design, n_jobs).rows(level)

    def with_level_effects(
        self, fits: FitArrays, design: Design, rows: Rows, table: Table, n_jobs: int | None
    ) -> Rows:
        # Rows that name no cluster at all are predicted for an average one.
        if not any(name in table.names for t in design.parts.random for name in t.grouping.columns):
            return rows
        terms = design.encode_parts(table, rows.groups, Part.RANDOM).random
        random = PredictedEffects(fits, design, n_jobs).at(terms, rows.groups)
        placed = np.logical_and.reduce(
            [rows.groups.member, *(t.grouping.codes >= 0 for t in terms)]
        )
        why = "A random slope has a gap in this row, or a level that the fit has not seen."
        rows.reasons[why] = placed & np.isnan(random)
        return replace(rows, offset=random if rows.offset is None else rows.offset + random)

    def augment(
        self, fits: FitArrays, design: Design, rows: Rows, options: RowOptions, new: NewRows | None
    ) -> dict[str, Any]:
        refuse_errors_of_rows(options)
        if new is None:
            effects = PredictedEffects(fits, design, options.n_jobs)
            fixed = effects.fixed
            fitted = fixed + effects.at(design.parts.random, rows.groups)
            return {".fitted": fitted, ".resid": design.outcome.values - fitted, ".fixed": fixed}
        in_clusters = self.with_level_effects(fits, design, rows, new.table, options.n_jobs)
        fixed, fitted = (
            linear_predictors(own, fits, n_jobs=options.n_jobs)[0][:, 0]
            for own in (rows, in_clusters)
        )
        outcome = design.encoder.outcome(new.table, rows.groups)
        residuals = {} if outcome is None else {".resid": outcome - fitted}
        return {".fitted": fitted, **residuals, ".fixed": fixed}


def refuse_errors_of_rows(options: RowOptions) -> None:
    """Raise if `augment` is asked for the uncertainty of a mixed model's fitted values."""
    if options.se_fit or options.has_interval:
        raise ArgumentError(
            "se_fit and interval are not defined for a mixed model's fitted values; "
            "predictions() gives them for the fixed part."
        )
