"""The likelihood of a baseline-category logit model."""

import numpy as np

from ..arrays import Bools, Floats
from ..design.blocks import Span
from ..families import MULTINOMIAL
from .likelihood import Beginning, LikelihoodSolver, Setup
from .problems import Chunk, Problem
from .starts import discriminant


class MultinomialProblem(Problem):
    """`y` holds one indicator a class. A fit with fewer classes leaves the last ones out."""

    def lacking(self) -> Bools | None:
        """Return the (fits, 1, classes, 1) classes that each fit lacks, or None."""
        assert self.classes is not None
        if (self.classes > self.predictors).all():
            return None
        return (np.arange(self.predictors + 1) >= self.classes[:, None])[:, None, :, None]

    def row_terms(self, chunk: Chunk, eta: Floats) -> tuple[Floats, Floats, Floats]:
        if (lacking := self.lacking()) is not None:
            eta = np.where(lacking[:, :, 1:], -np.inf, eta)
        every = MULTINOMIAL.probabilities(eta)
        observed = (every * chunk.y).sum(axis=2, keepdims=True)
        p, size = every[:, :, 1:], self.predictors
        weighted = chunk.weighted(p)
        information = np.empty((*p.shape[:2], size * (size + 1) // 2, p.shape[3]))
        start = 0
        for i in range(size):
            row = information[:, :, start : start + size - i]
            np.negative(p[:, :, i:], out=row)
            row[:, :, 0] += 1
            row *= weighted[:, :, i : i + 1]
            start += size - i
        score = chunk.weighted(chunk.y[:, :, 1:] - p)
        return -2 * chunk.total(np.log(observed)), score, information

    def gains(self, chunk: Chunk, move: Floats) -> Floats:
        every = np.concatenate([np.zeros_like(move[:, :, :1]), move], axis=2)
        gains = (every * chunk.y).sum(axis=2, keepdims=True) - every
        lacking = self.lacking()
        return gains if lacking is None else gains * ~lacking

    def class_weights(self) -> Floats:
        """Return the (fits, 1, classes) total weight of each class."""
        return self.total(lambda chunk: chunk.weighted(chunk.y).sum(axis=-1))


class MultinomialSolver(LikelihoodSolver):
    """Newton's method for baseline-category logits."""

    problem_type = MultinomialProblem

    def outcome(self, span: Span) -> Floats:
        codes = span.take(self.bundle.outcomes[0].values)[:, None, None]
        return (codes == np.arange(self.bundle.predictors + 1)[:, None]).astype(float)

    def begin(self, setup: Setup) -> Beginning:
        problem = setup.problem
        assert isinstance(problem, MultinomialProblem) and problem.classes is not None
        weights = problem.class_weights()
        log_shares = np.log(
            np.where(weights > 0, weights, weights[..., :1]) / setup.weight[..., None]
        )
        log_odds = (log_shares[..., 1:] - log_shares[..., :1]) * (weights[..., 1:] > 0)
        start = (log_odds[..., None] * setup.ones[..., None, :]).reshape(*setup.ones.shape[:2], -1)
        even = 2 * setup.weight * np.log(problem.classes[:, None])
        null = np.where(self.bundle.intercepts, -2 * (weights * log_shares).sum(axis=-1), even)
        guess = start
        if self.start is None and self.bundle.intercepts.all():
            guess = discriminant(problem.outcome_sums())
        return Beginning(guess, start, np.zeros_like(null), null)
