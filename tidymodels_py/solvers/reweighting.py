"""Weights under which an ill-conditioned fit's columns are made orthonormal a second time.

The first basis weighs rows by their prior weights. It fails when the fit weighs them quite
otherwise: when one arm has counts of 1e12, or a far row is fitted so well that it tells nothing.
Under the fit's own working weights, every direction has about the same information.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats
from ..design.blocks import Span
from ..design.matrix import Column
from .problems import Problem

# Weights that change the squared lengths of the columns by more than this need a new basis.
_CHANGED = 0.1


def _middle(ordered: Floats, counted: Bools) -> Floats:
    """Return the lower median of the `counted` among values that rise along the last axis."""
    rank = np.cumsum(counted, axis=-1, dtype=np.int32)
    place = (2 * rank >= rank[..., -1:]).argmax(axis=-1, keepdims=True)
    return np.take_along_axis(ordered, place, axis=-1)


def _centre_and_spread(values: Floats) -> tuple[Floats, Floats]:
    """Return the medians of the distinct values and deviations, so a repeated code counts once."""
    ordered = np.sort(values, axis=-1)
    centre = _middle(ordered, np.diff(ordered, prepend=-np.inf) > 0)
    deviations = np.sort(np.abs(ordered - centre), axis=-1)
    spread = _middle(deviations, np.diff(deviations, prepend=0) > 0)
    return centre, np.where(spread > 0, spread, 1)


class Reweighting(NamedTuple):
    """The columns to use and their centres and spreads, and for each span two (fits, rows) arrays.

    A row's `reach` is how many typical spreads its furthest value lies out, and at least 1.
    """

    columns: Bools
    centre: Floats
    spread: Floats
    reach: list[Floats]
    weights: list[Floats]

    @classmethod
    def measure(cls, spans: list[Span], columns: list[Column], used: Bools) -> "Reweighting":
        """Find the centres and the rows' reach. `at` then gives the weights."""
        ends = np.cumsum([span.shape[1] for span in spans])
        centres, spreads, reach = [], [], np.ones((spans[0].shape[0], ends[-1]))
        for column in columns:
            values = np.concatenate([span.gather([column])[0] for span in spans], axis=-1)
            centre, spread = _centre_and_spread(values)
            np.maximum(reach, np.abs(values - centre) / spread, out=reach)
            centres.append(centre)
            spreads.append(spread)
        by_span = np.split(reach, ends[:-1], axis=1)
        return cls(used, np.array(centres), np.array(spreads), by_span, [])

    def at(self, problem: Problem, coef: Floats, floor: Floats) -> "Reweighting":
        """Weigh the rows as a fit does. The `floor` keeps the rows that it predicts perfectly."""
        weights = []
        for chunk, reach in zip(problem.chunks, self.reach, strict=True):
            real = 1 if chunk.weight is None else chunk.weight[:, 0, 0] > 0
            least = floor * real / reach**2 if problem.model_type.can_separate else 0
            weights.append(problem.working_weights(chunk, coef) + least)
        return self._replace(weights=weights)

    def differs(self, other: "Reweighting", problem: Problem) -> Bools:
        """Return the fits whose columns would be far from orthonormal under other weights."""
        both = zip(problem.chunks, self.weights, other.weights, strict=True)
        parts = [np.einsum("fcr,fcr,fr->f", c.z, c.z, np.abs(new - old)) for c, old, new in both]
        return np.sum(parts, axis=0) > _CHANGED
