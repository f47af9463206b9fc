"""Generalised linear models, as R's ``glm``. Newton's method on them is IRLS."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ..arrays import Bools, Floats, dot
from ..data.table import as_numbers
from ..data.values import Values
from ..design.design import Design
from ..design.matrix import Rows
from ..design.outcomes import Response, binomial_outcome, numeric_outcome
from ..errors import DataWarning, warn
from ..fit_arrays import FitArrays
from ..solvers.likelihood import Beginning, Setup
from ..solvers.newton import Scale, maximise, newton_step
from ..solvers.problems import Chunk, Problem, State
from ..stats.fitted import GLM_RESIDUALS, NewRows, RowOptions, fitted_columns, linear_predictors
from ..stats.influence import influence, leverage
from .discriminant import discriminant
from .families import Binomial, Family, Gaussian, Poisson
from .family_names import read_family, read_link, statsmodels_family
from .likelihood import LikelihoodModel
from .links import IDENTITY, Mean

# As in R's binomial family, successes further than this from a whole number are fractions.
_WHOLE_SUCCESSES = 1e-3
# The observed information of a row counts as at least this share of the expected.
_LEAST_CURVATURE = 0.01
# Keeps a mean off the end of its range. The deviance that this leaves is below `_NO_DEVIANCE`.
_LEAST_MEAN = 1e-200
_NO_DEVIANCE = 1e-150


@dataclass(frozen=True)
class Glm(LikelihoodModel):
    """One linear predictor. Standard errors use the expected information, as in R."""

    family: Family

    default_family = "gaussian"
    glance_columns = (
        "null_deviance df_null log_lik aic bic deviance df_residual nobs pseudo_r_squared"
    )
    plotted_residuals = "pearson"
    has_leverage = True
    profiles_by_default = True
    aliasing_tolerance = 1e-11  # R's glm is more patient than its lm

    def __post_init__(self) -> None:
        family, link = self.family, str(self.family.link)
        canonical, binomial = family.link == family.canonical_link, isinstance(family, Binomial)
        gaussian = isinstance(family, Gaussian)
        weights = "trials" if binomial and not family.quasi else "exposure"
        logistic = binomial and canonical and not family.quasi and not self.splits_levels
        vars(self).update(
            link=family.link,
            ratio_name={"logit": "Odds ratio", "log": family.log_ratio}.get(link, ""),
            predicts_probability=binomial,
            has_prediction_interval=gaussian and family.link == IDENTITY,
            has_likelihood=not family.quasi,
            has_scale=family.has_scale,
            estimates_scale=family.estimates_scale,
            dispersion=family.dispersion or 1.0,
            is_concave=canonical or link in family.concave_links,
            weight_means="precision" if gaussian else weights,
            has_exact_curvature=canonical,
            separation_remedy="model='firth' gives finite estimates." if logistic else "",
            can_separate=bool(np.isfinite(family.bounds()).any()),
        )

    def __str__(self) -> str:
        return str(self.family)

    @classmethod
    def from_options(cls, name: str, family: Any, link: Any) -> Self:
        found = read_family(cls.default_family if family is None else family)
        return cls(found if link is None else replace(found, link=read_link(link)))

    # Reading the data

    def read_outcome(self, values: Values, reference: Any, fixed: bool) -> Response:
        read = binomial_outcome if self.predicts_probability else numeric_outcome
        result = read(values, reference, fixed)
        if result.trials is not None or isinstance(self.family, Gaussian):
            return result
        y = as_numbers(result.values).arrays[0]
        if (invalid := ~(self.allows(y) | np.isnan(y))).any():
            result.invalid = invalid
            result.rule = f"{self.family.outcome_range} for the {self.family.name} family"
            if self.predicts_probability:
                result.rule += " (write factor(y) for two levels, or cbind(yes, no) for counts)"
        return result

    def allows(self, y: Floats) -> Bools:
        return self.family.allows(y)

    def check_fits(self, fits: FitArrays, design: Design) -> None:
        """Warn, as R does, if a family of counts is given fractions."""
        sample, name, fractions = design.sample, self.family.name, False
        if isinstance(self.family, Poisson):
            fractions = bool(np.isneginf(fits.constant).any())
        elif self.weight_means == "trials" and not design.outcome.levels:
            trials = sample.weights if sample.trials is None else sample.trials
            successes = design.outcome.values * (1 if trials is None else trials)
            distance = np.abs(successes - np.rint(successes))[sample.groups.member]
            fractions = bool((distance > _WHOLE_SUCCESSES).any())
        if fractions:
            warn(
                DataWarning,
                f"The outcome {design.outcome.label} does not give whole counts, so the {name} "
                f"likelihood and AIC do not apply. Consider family='quasi{name}'.",
            )

    # The likelihood

    def row_terms(
        self, y: Floats, eta: Floats, expected: bool = False
    ) -> tuple[Floats, Floats, Floats]:
        family, mean = self.family, self.link.inverse(eta)
        score, information = family.residual(y, mean), mean.slope
        if not self.has_exact_curvature:
            ratio = mean.slope / family.variance(mean)
            score, information = score * ratio, information * ratio
            if not expected:
                # Steps on the expected information can crawl or oscillate in small samples. The
                # floor keeps them uphill where the likelihood is not concave.
                curve = score * (self.link.bend(eta) - ratio * family.variance_slope(mean))
                information = np.fmax(information - curve, _LEAST_CURVATURE * information)
        return family.deviance(y, mean), score, information

    def gains(self, y: Floats, move: Floats) -> Floats:
        low, high = self.family.bounds()
        at_low, at_high = y <= low, y >= high
        return move * (1.0 * at_high - at_low) - np.abs(move) * ~(at_low | at_high)

    @property
    def can_share_covariates(self) -> bool:  # type: ignore[override]
        # A subclass has mathematics of its own.
        return type(self) is Glm and self.has_exact_curvature and self.can_separate

    def edges(self) -> list[float]:
        return self.family.edges()

    def row_constant(self, y: Floats, weight: Floats, trials: Floats | None) -> Floats | None:
        return None if self.family.quasi else self.family.constant(y, weight, trials)

    def scores(self, y: Floats, eta: Floats) -> Floats:
        mean = self.link.inverse(eta)
        return self.family.residual(y, mean) * (mean.slope / self.family.variance(mean))

    def working_weights(self, eta: Floats) -> Floats:
        mean = self.link.inverse(eta)
        return mean.slope * (mean.slope / self.family.variance(mean))

    def final_information(self, problem: Problem, coef: Floats, last: Floats) -> Floats:
        if self.has_exact_curvature:
            return last
        state = problem.collect(lambda c: self.row_terms(c.y, problem.eta(c, coef), expected=True))
        return state.information

    def pearson(self, problem: Problem, coef: Floats) -> Floats:
        def squares(chunk: Chunk) -> Floats:
            mean = self.link.inverse(problem.eta(chunk, coef))
            residual = self.family.residual(chunk.y, mean)
            return chunk.total(residual * residual / self.family.variance(mean))

        return problem.total(squares) if self.estimates_scale else super().pearson(problem, coef)

    # Starting values and the null model

    def begin(self, setup: Setup) -> Beginning:
        problem, family = setup.problem, self.family
        first = problem.chunks[0].y[..., :1]  # so that the mean of a constant outcome is exact
        average = first[..., 0, 0] + problem.total(lambda c: c.total(c.y - first)) / setup.weight
        level = self.link(average)
        level = np.where(np.isfinite(level), level, self.link(family.start(average, setup.nobs)))
        level = np.nan_to_num(level, posinf=0, neginf=0)
        constant = (level - setup.mean_offset())[..., None]
        fallback = constant * setup.ones

        null = self._deviance_at(problem, average)
        if setup.has_offset and setup.intercepts.any():
            null = self._null_with_offset(setup, level, constant)
        if not setup.intercepts.all():
            at_zero = problem.evaluate(0 * fallback).deviance
            # Out of the link's range, padding would turn R's infinity into NaN.
            at_zero[~np.isfinite(at_zero)] = np.nan if self.has_scale else np.inf
            null = np.where(setup.intercepts, null, at_zero)
        null = np.where(null < _NO_DEVIANCE, 0, null)

        plain = setup.intercepts.all() and not setup.has_offset
        if setup.has_start:
            start = fallback
        elif plain and self.has_exact_curvature and self.can_separate:
            start = self._from_moments(setup, average)
            start = np.where(np.isfinite(start).all(axis=-1, keepdims=True), start, fallback)
        else:
            start = newton_step(self._first_state(problem, level))
        return Beginning(start, fallback, null)

    def _deviance_at(self, problem: Problem, average: Floats) -> Floats:
        """Return the deviance of one mean for all rows."""
        ends = self.family.ends
        value = (np.maximum(average, _LEAST_MEAN) if ends else average)[..., None, None]
        mean = Mean(value, value, np.maximum(1 - value, _LEAST_MEAN) if 1 in ends else None)
        return problem.total(lambda chunk: chunk.total(self.family.deviance(chunk.y, mean)))

    def _first_state(self, problem: Problem, level: Floats) -> State:
        """Return a state whose Newton step from zero is R's first iterate.

        That regresses on a guess of each row's mean. Where the link has no value for the guess,
        the linear predictor `level` stands in.
        """

        def terms(chunk: Chunk) -> tuple[Floats, Floats, Floats]:
            weight = np.ones(1) if chunk.weight is None else chunk.weight
            eta = self.link(self.family.start(chunk.y, weight))
            eta = np.where(np.isfinite(eta), eta, level[..., None, None])
            deviance, score, information = self.row_terms(chunk.y, eta, expected=True)
            fitted = eta if chunk.offset is None else eta - chunk.offset
            return deviance, score + information * fitted, information

        return problem.collect(terms)

    def _from_moments(self, setup: Setup, average: Floats) -> Floats:
        """Guess a logit or Poisson fit from the columns' outcome-weighted means."""
        sums, root = setup.problem.outcome_sums(), setup.ones[..., :1]
        if self.predicts_probability:
            return discriminant(np.concatenate([setup.ones[..., None, :] - sums, sums], axis=-2))
        # With normal columns, the log-linear slopes are exactly the shift in their means.
        slopes = sums[..., 0, 1:] / average[..., None]
        level = np.log(average) - dot(slopes, slopes) / (2 * setup.weight)
        return np.concatenate([level[..., None] * root, slopes], axis=-1)

    def _null_with_offset(self, setup: Setup, level: Floats, constant: Floats) -> Floats:
        """Fit the intercept alone: with an offset it has no closed form."""
        root, chunks = np.sqrt(setup.weight)[..., None], setup.problem.chunks
        chunks = [c._replace(z=np.ones_like(c.z[:, :1]) / root[:, :1]) for c in chunks]
        problem = replace(setup.problem, chunks=chunks, span=None)
        scale = Scale.of(setup.weight / setup.nobs, setup.nobs, setup.weight)
        start = newton_step(self._first_state(problem, level))
        return maximise(problem, start, scale, constant * root).deviance

    # Summaries and rows

    @property
    def likelihood_key(self) -> Hashable:
        return self.family

    @property
    def is_symmetric(self) -> bool:
        return self.predicts_probability and str(self.link) in ("logit", "probit", "cauchit")

    @property
    def has_own_scale(self) -> bool:
        return True

    def log_lik(self, fits: FitArrays) -> Floats:
        if self.family.quasi:
            return np.full(fits.deviance.shape, np.nan)
        # An exact fit leaves only rounding in the deviance, which the logarithm would magnify.
        deviance = np.where(self.has_scale & (fits.df_residual == 0), 0.0, fits.deviance)
        return self.family.log_lik(deviance, fits.constant, fits.nobs, fits.weight)

    def sample_size(self, fits: FitArrays) -> Floats:
        return fits.nobs + fits.unweighted  # R's BIC counts a GLM's rows of weight zero

    def residuals(self, kind: str, y: Floats, mean: Mean, weight: Floats | float) -> Floats:
        """Return one of R's residual types."""
        raw = self.family.residual(y, mean)
        if kind == "response":
            return raw
        if kind == "working":
            return raw / mean.slope
        if kind == "pearson" or isinstance(self.family, Gaussian):
            return raw * np.sqrt(weight / self.family.variance(mean))
        return np.copysign(np.sqrt(weight * np.maximum(self.family.deviance(y, mean), 0)), raw)

    def augment(
        self, fits: FitArrays, design: Design, rows: Rows, options: RowOptions, new: NewRows | None
    ) -> dict[str, Any]:
        if new is not None:
            return super().augment(fits, design, rows, options, new)
        eta, spread = linear_predictors(rows, fits, fits.root, options.n_jobs)
        eta, columns = fitted_columns(fits, design, rows, options, None, eta)
        y, mean = design.outcome.values, self.link.inverse(eta)
        kind = options.residuals_among(GLM_RESIDUALS)
        weight = 1.0 if design.sample.weights is None else design.sample.weights
        shown = kind if self.has_own_scale else "response"
        found = {k: self.residuals(k, y, mean, weight) for k in {"pearson", "deviance", shown}}
        columns[".resid"] = found[shown]
        hat = leverage(weight * self.working_weights(eta), spread)
        columns |= influence(fits, rows.groups, hat, found["deviance"], found["pearson"], kind)
        return columns | self._predicted(design.outcome, mean.value)

    def statsmodels_model(
        self, fits: FitArrays, design: Design, y: pd.Series, x: pd.DataFrame
    ) -> Any:
        import statsmodels.api as sm

        sample, endog = design.sample, y
        offset, weights, trials = (
            None if values is None else values[sample.weighted.order]
            for values in (sample.offset, sample.weights, sample.trials)
        )
        if trials is not None and weights is not None:
            endog = pd.DataFrame({"successes": y * trials, "failures": (1 - y) * trials})
            weights = weights / trials
        with warnings.catch_warnings():  # of links that can leave the range, which ours did not
            warnings.simplefilter("ignore", sm.tools.sm_exceptions.DomainWarning)
            model = sm.GLM(endog, x, statsmodels_family(self.family), offset, var_weights=weights)
        start = fits.coef[~np.isnan(fits.coef)]
        return model, {"start_params": start, "scale": "X2" if self.family.quasi else None}
