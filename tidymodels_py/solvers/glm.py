"""The likelihood of a generalised linear model. Newton's method on it is IRLS."""

from dataclasses import replace

import numpy as np

from ..arrays import Floats, dot
from ..design.blocks import Span
from ..links import Mean
from .likelihood import Beginning, LikelihoodSolver, Setup
from .newton import Scale, Solution, maximise, newton_step
from .problems import Chunk, Problem, State
from .starts import discriminant


class GlmProblem(Problem):
    """One linear predictor. Standard errors use the expected information, as in R's ``glm``."""

    @property
    def quadratic(self) -> bool:
        return self.family.link == self.family.canonical_link

    @property
    def can_separate(self) -> bool:
        return bool(np.isfinite(self.family.bounds()).any())

    def row_terms(
        self, chunk: Chunk, eta: Floats, expected: bool = False
    ) -> tuple[Floats, Floats, Floats]:
        family = self.family
        mean = family.link.inverse(eta)
        score, information = family.residual(chunk.y, mean), mean.slope
        if not self.quadratic:
            ratio = mean.slope / family.variance(mean)
            score, information = score * ratio, information * ratio
            if not expected:
                # Steps on the expected information can crawl or oscillate in small samples. The
                # floor keeps them uphill where the likelihood is not concave.
                curve = score * (family.link.bend(eta) - ratio * family.variance_slope(mean))
                information = np.fmax(information - curve, 0.01 * information)
        deviance = chunk.total(family.loss(chunk.y, mean))
        return deviance, chunk.weighted(score), chunk.weighted(information)

    def final_information(self, coef: Floats, last: Floats) -> Floats:
        if self.quadratic:
            return last
        state = self.collect(lambda c: self.row_terms(c, self.eta(c, coef), expected=True))
        return state.information

    def gains(self, chunk: Chunk, move: Floats) -> Floats:
        low, high = self.family.bounds()
        at_low, at_high = chunk.y <= low, chunk.y >= high
        toward = move * (1.0 * at_high - at_low)
        return toward - np.abs(move) * ~(at_low | at_high)

    def average(self, weight: Floats) -> Floats:
        """Return the outcome's weighted mean; that of a constant outcome is exact."""
        first = self.chunks[0].y[..., :1]
        return first[..., 0, 0] + self.total(lambda chunk: chunk.total(chunk.y - first)) / weight

    def deviance_at(self, average: Floats) -> Floats:
        """Return the deviance, up to the same constant, of one mean for all rows."""
        ends = self.family.ends
        value = (np.maximum(average, 1e-200) if ends else average)[..., None, None]
        mean = Mean(value, value, np.maximum(1 - value, 1e-200) if 1 in ends else None)
        return self.total(lambda chunk: chunk.total(self.family.loss(chunk.y, mean)))

    def least_deviance(self) -> Floats:
        """Return the constant that the states' deviances include."""

        def least(chunk: Chunk) -> Floats:
            loss = self.family.least_loss(chunk.y)
            return np.zeros(chunk.y.shape[:2]) if loss is None else chunk.total(loss)

        return self.total(least)

    def pearson(self, coef: Floats) -> Floats:
        """Return the sum of squared Pearson residuals."""

        def squares(chunk: Chunk) -> Floats:
            mean = self.family.link.inverse(self.eta(chunk, coef))
            residual = self.family.residual(chunk.y, mean)
            return chunk.total(residual * residual / self.family.variance(mean))

        return self.total(squares)

    def first_state(self, level: Floats) -> State:
        """Return a state whose Newton step from zero is R's first iterate.

        That regresses on a guess of each row's mean. Where the link has no value for the guess,
        the linear predictor `level` stands in.
        """

        def terms(chunk: Chunk) -> tuple[Floats, Floats, Floats]:
            weight = np.ones(1) if chunk.weight is None else chunk.weight
            eta = self.family.link(self.family.start(chunk.y, weight))
            eta = np.where(np.isfinite(eta), eta, level[..., None, None])
            deviance, score, information = self.row_terms(chunk, eta, expected=True)
            fitted = eta if chunk.offset is None else eta - chunk.offset
            return deviance, score + information * fitted, information

        return self.collect(terms)


class GlmSolver(LikelihoodSolver):
    """Iteratively reweighted least squares."""

    problem_type = GlmProblem
    tolerance = 1e-11  # R's glm is more patient than its lm

    def outcome(self, span: Span) -> Floats:
        bundle = self.bundle
        y = np.stack([span.take(outcome.values) for outcome in bundle.outcomes], axis=1)
        return (y if y.shape[1] == 1 else y[:, bundle.outcome_of])[:, :, None]

    def pearson(self, problem: Problem, solution: Solution) -> Floats:
        if isinstance(problem, GlmProblem) and problem.family.estimates_scale:
            return problem.pearson(solution.coef)
        return super().pearson(problem, solution)

    def begin(self, setup: Setup) -> Beginning:
        problem, intercepts = setup.problem, self.bundle.intercepts
        assert isinstance(problem, GlmProblem)
        family, least = problem.family, problem.least_deviance()
        average = problem.average(setup.weight)
        level = family.link(average)
        level = np.where(np.isfinite(level), level, family.link(family.start(average, setup.nobs)))
        level = np.nan_to_num(level, posinf=0, neginf=0)
        offsets = self.bundle.sample.offset is not None
        constant = level
        if offsets:
            constant = level - problem.total(lambda c: c.total(c.offset)) / setup.weight  # type: ignore[arg-type]
        fallback = constant[..., None] * setup.ones
        null = problem.deviance_at(average) - least
        if offsets and intercepts.any():
            null = self._null_with_offset(setup, level, constant, least)
        if not intercepts.all():
            at_zero = problem.evaluate(0 * fallback).deviance - least
            # Out of the link's range, padding would turn R's infinity into NaN.
            at_zero[~np.isfinite(at_zero)] = np.nan if family.has_scale else np.inf
            null = np.where(intercepts, null, at_zero)
        null = np.where(null < 1e-150, 0, null)
        if self.start is not None:
            return Beginning(fallback, fallback, least, null)
        if problem.quadratic and problem.can_separate and intercepts.all() and not offsets:
            start = self._from_moments(setup, average)
            start = np.where(np.isfinite(start).all(axis=-1, keepdims=True), start, fallback)
            return Beginning(start, fallback, least, null)
        return Beginning(newton_step(problem.first_state(level)), fallback, least, null)

    def _from_moments(self, setup: Setup, average: Floats) -> Floats:
        """Guess a logit or Poisson fit from the columns' outcome-weighted means."""
        sums, root = setup.problem.outcome_sums(), setup.ones[..., :1]
        if setup.problem.family.name == "binomial":
            return discriminant(np.concatenate([setup.ones[..., None, :] - sums, sums], axis=-2))
        # With normal columns, the log-linear slopes are exactly the shift in their means.
        slopes = sums[..., 0, 1:] / average[..., None]
        level = np.log(average) - dot(slopes, slopes) / (2 * setup.weight)
        return np.concatenate([level[..., None] * root, slopes], axis=-1)

    def _null_with_offset(
        self, setup: Setup, level: Floats, constant: Floats, least: Floats
    ) -> Floats:
        """Fit the intercept alone: with an offset it has no closed form."""
        root = np.sqrt(setup.weight)[..., None]
        chunks = [
            c._replace(z=np.ones_like(c.z[:, :1]) / root[:, :1]) for c in setup.problem.chunks
        ]
        problem = replace(setup.problem, chunks=chunks, span=None)
        assert isinstance(problem, GlmProblem)
        start = newton_step(problem.first_state(level))
        scale = Scale.of(least, setup.weight / setup.nobs, setup.nobs, setup.weight)
        fallback = constant[..., None] * root
        return maximise(problem, start, scale, fallback).deviance
