"""The likelihood of a generalised linear model. Newton's method on it is IRLS."""

import numpy as np

from ..arrays import Floats
from ..links import Mean
from .problems import Chunk, Problem, State


class GlmProblem(Problem):
    """One linear predictor, with the expected information, as in R's ``glm``."""

    @property
    def quadratic(self) -> bool:
        return self.family.link == self.family.canonical_link

    @property
    def can_separate(self) -> bool:
        return bool(np.isfinite(self.family.bounds()).any())

    def row_terms(self, chunk: Chunk, eta: Floats) -> tuple[Floats, Floats, Floats]:
        family = self.family
        mean = family.link.inverse(eta)
        score, information = family.residual(chunk.y, mean), mean.slope
        if not self.quadratic:
            ratio = mean.slope / family.variance(mean)
            score, information = score * ratio, information * ratio
        deviance = chunk.total(family.loss(chunk.y, mean))
        return deviance, chunk.weighted(score), chunk.weighted(information)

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
        low, high = self.family.bounds()
        value = np.maximum(average, low + 1e-200)[..., None, None]
        mean = Mean(value, value, np.maximum(high - value, 1e-200) if high == 1 else None)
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
            deviance, score, information = self.row_terms(chunk, eta)
            fitted = eta if chunk.offset is None else eta - chunk.offset
            return deviance, score + information * fitted, information

        return self.collect(terms)
