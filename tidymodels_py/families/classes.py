"""Outcomes with several levels: multinomial and ordinal."""

from typing import ClassVar

import numpy as np

from ..arrays import Floats, Ints, transposed
from ..links import Logit, Mean
from .base import Family


def _triangles(factor: Floats) -> Floats:
    """Return R with ``|R @ x|`` the length of ``x @ factor``, and no more rows than x has."""
    return np.asarray(np.linalg.qr(transposed(np.nan_to_num(factor)), mode="r"))


def _squares(values: Floats) -> Floats:
    return np.einsum("...kr,...kr->...r", values, values)


class Classes(Family):
    """An outcome with several levels, and one linear predictor fewer."""

    has_scale = False
    has_classes = True
    #: The linear predictor that gives a level the probability 0, for a fit that lacks it.
    absent: ClassVar[float]

    def constant(self, y: Floats, weight: Floats, trials: Floats | None) -> Floats:
        return np.zeros_like(y)

    def probabilities(self, eta: Floats) -> Floats:
        """Turn linear predictors (..., levels - 1, rows) into probabilities (..., levels, rows)."""
        raise NotImplementedError

    def slopes(self, eta: Floats) -> Floats:
        """Return the (..., levels, levels - 1, rows) derivatives of the probabilities."""
        raise NotImplementedError

    def logit_errors(self, eta: Floats, x: Floats, factor: Floats) -> tuple[Floats, Floats]:
        """Return the (fits, levels, rows) logits of the probabilities, and their standard errors.

        `x` is (fits, columns, rows), and `factor` the (fits, levels - 1, columns, K) factor of the
        covariance. No array holds a number for each pair of levels.
        """
        raise NotImplementedError

    def scores(self, eta: Floats, y: Ints) -> Floats:
        """Return the (levels - 1, rows) derivatives of the log-probability of each row's level."""
        raise NotImplementedError


class Multinomial(Classes):
    """Baseline-category logits: one linear predictor for each level but the first."""

    name = "multinomial"
    kind = "multinomial"
    absent = -np.inf

    def __str__(self) -> str:
        return "multinomial logit model"

    def probabilities(self, eta: Floats) -> Floats:
        top = eta.max(axis=-2, keepdims=True, initial=0)
        odds = np.empty((*eta.shape[:-2], eta.shape[-2] + 1, eta.shape[-1]))
        np.negative(top, out=odds[..., :1, :])
        np.subtract(eta, top, out=odds[..., 1:, :])
        np.exp(odds, out=odds)
        odds *= 1 / odds.sum(axis=-2, keepdims=True)
        return odds

    def slopes(self, eta: Floats) -> Floats:
        p = self.probabilities(eta)
        own = np.eye(p.shape[-2], eta.shape[-2], -1)[..., None]
        return p[..., None, :] * (own - p[..., None, 1:, :])

    def scores(self, eta: Floats, y: Ints) -> Floats:
        return (y == np.arange(1, len(eta) + 1)[:, None]) - self.probabilities(eta)[1:]

    def logit_errors(self, eta: Floats, x: Floats, factor: Floats) -> tuple[Floats, Floats]:
        # A level's logit is its predictor less the mean of the others', weighted by their odds.
        (fits, size, width, _), rows = factor.shape, x.shape[-1]
        p, flat = self.probabilities(eta), factor.reshape(fits, size * width, -1)

        def combined(weights: Floats) -> Floats:
            return transposed(flat) @ (weights[:, 1:, None] * x[:, None]).reshape(fits, -1, rows)

        mean = combined(p)
        shared = np.einsum("fmcr,fcr->fmr", (flat @ mean).reshape(fits, size, width, rows), x)
        own = _squares(_triangles(factor) @ x[:, None]) - 2 * shared
        variance = np.pad(own, ((0, 0), (1, 0), (0, 0))) + _squares(mean)[:, None]
        # For a level that is nearly certain, that sum would cancel; the others keep its digits.
        top = p > 0.5
        others = p * ~top
        rest = np.where(top, others.sum(axis=1, keepdims=True), 1 - p)
        variance /= rest * rest
        if top.any():
            direct = combined(top - others / np.maximum(others.sum(axis=1, keepdims=True), 1e-300))
            variance = np.where(top, _squares(direct)[:, None], variance)
        return np.log(p / rest), np.sqrt(np.abs(variance))


class Ordinal(Classes):
    """Cumulative links: ``link(P(y <= level)) = threshold - x'b``, as in R's ``polr``."""

    name = "ordinal"
    kind = "ordinal"
    absent = np.inf
    offset_sign = -1

    def __str__(self) -> str:
        return f"ordinal model, {self.link} link"

    def between(self, below: Mean) -> Floats:
        """Return the levels' probabilities from the cumulative ones, using the smaller tail."""
        low, high = below.value, below.rest
        middle = np.where(low[..., :-1, :] < 0.5, np.diff(low, axis=-2), -np.diff(high, axis=-2))
        return np.concatenate([low[..., :1, :], middle, high[..., -1:, :]], axis=-2)

    def probabilities(self, eta: Floats) -> Floats:
        return self.between(self.link.inverse(eta))

    def slopes(self, eta: Floats) -> Floats:
        size = eta.shape[-2]
        sides = np.eye(size + 1, size) - np.eye(size + 1, size, -1)
        return sides[..., None] * self.link.inverse(eta).slope[..., None, :, :]

    def scores(self, eta: Floats, y: Ints) -> Floats:
        below, cut = self.link.inverse(eta), np.arange(len(eta))[:, None]
        observed = self.between(below)[y, np.arange(len(y))]
        return (1.0 * (y == cut) - (y == cut + 1)) * below.slope / observed

    def logit_errors(self, eta: Floats, x: Floats, factor: Floats) -> tuple[Floats, Floats]:
        # A level's probability depends on the thresholds on its two sides only.
        def sides(values: Floats) -> tuple[Floats, Floats]:
            padded = np.pad(values, [(0, 0), (1, 1)] + [(0, 0)] * (values.ndim - 2))
            return padded[:, :-1], padded[:, 1:]

        below, width = self.link.inverse(eta), x.shape[1]
        p, rest = self.between(below), sides(below.value)[0] + sides(below.rest)[1]
        lower, upper = (slope / np.maximum(p * rest, 1e-300) for slope in sides(below.slope))
        both = _triangles(np.concatenate(sides(factor), axis=2))
        moves = upper[:, :, None] * (both[..., width:] @ x[:, None])
        moves -= lower[:, :, None] * (both[..., :width] @ x[:, None])
        return np.log(p / rest), np.sqrt(_squares(moves))


MULTINOMIAL = Multinomial(Logit())
ORDINAL = Ordinal(Logit())
