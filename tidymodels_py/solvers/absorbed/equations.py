"""The normal equations of several factors' effects, solved without going back to the rows.

The factor with the most levels is eliminated exactly, because its own block is diagonal. What is
left is ``own - table' diag(1 / totals) table``, where `table` holds the weight that each of its
levels shares with each level of the other factors. That matrix is singular, since effects can
trade a constant, but every right side that comes from rows has a solution.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...arrays import Bools, Floats, Ints
from .laplacians import approximate_inverse

# Well-connected factors need fewer steps than this. The others repay a better preconditioner.
_FIRST_STEPS = 20
_MOST_STEPS = 3_000
# The most products that forming one factor's part of the matrix may take.
_MOST_TO_FORM = 5e7
# With less than this share of its weight left, the eliminated factor stands for a level.
_NOTHING_LEFT = 1e-12


@dataclass(eq=False)
class Equations:
    """The equations of all fits of a block at once. Right sides are (levels, columns).

    Attributes
    ----------
    table, own
        Sparse: the weights that the eliminated factor shares with the others, and they with
        each other.
    totals
        The weight of each level of the eliminated factor.
    sizes
        The number of levels of each of the other factors.
    fit, fits
        The fit that each of the other levels belongs to, and the number of fits.
    """

    table: Any
    own: Any
    totals: Floats
    sizes: list[int]
    fit: Ints
    fits: int

    def solve(self, right: Floats, allowed: Floats) -> tuple[Floats, Bools]:
        """Return the effects, and whether each fit's `_error` is within (fits, columns) limits."""
        effects = np.zeros_like(right)
        diagonal = self._inverse_diagonal().__mul__
        solved = self._descend(self._times, diagonal, effects, right, allowed, _FIRST_STEPS)
        if solved.all():
            return effects, solved
        # Few rows link the levels, as with workers who seldom change firms.
        links, is_whole = self._links()
        times = links.dot if is_whole else self._times
        inverse = approximate_inverse(links, self._weights[:, 0])
        return effects, self._descend(times, inverse, effects, right, allowed, _MOST_STEPS)

    def _times(self, effects: Floats) -> Floats:
        return self.own @ effects - self.table.T @ (self.table @ effects / self.totals[:, None])

    @cached_property
    def _weights(self) -> Floats:
        return self.own.diagonal()[:, None]

    @cached_property
    def _membership(self) -> Any:
        from scipy import sparse

        size = len(self.fit)
        return sparse.csr_array((np.ones(size), (self.fit, np.arange(size))), (self.fits, size))

    def _error(self, residual: Floats) -> Floats:
        """Return the sum of squares that taking out each level's mean would still explain."""
        return self._membership @ (residual * residual / self._weights)

    def _spread(self, values: Floats) -> Floats:
        return values if self.fits == 1 else values[self.fit]

    def _diagonal(self) -> Floats:
        squares = type(self.table)(
            (self.table.data**2, self.table.indices, self.table.indptr), self.table.shape
        )
        return self._weights - (squares.T @ (1 / self.totals))[:, None]

    def _inverse_diagonal(self) -> Floats:
        diagonal = self._diagonal()
        return 1 / np.where(diagonal > _NOTHING_LEFT * self._weights, diagonal, np.inf)

    def _links(self) -> tuple[Any, bool]:
        """Return each factor's own block of the matrix, and whether that is all of it.

        A block that would be too dense is left at its diagonal.
        """
        from scipy import sparse

        blocks, formed, inverse = [], 0, sparse.diags(1 / self.totals)
        for start, stop in itertools.pairwise(np.cumsum([0, *self.sizes])):
            table = self.table[:, start:stop]
            partners = np.diff(table.indptr).astype(float)
            if partners @ partners > _MOST_TO_FORM + 4 * table.nnz:
                blocks.append(sparse.diags(self._diagonal()[start:stop, 0]))
            else:
                blocks.append(self.own[start:stop, start:stop] - table.T @ (inverse @ table))
                formed += 1
        return sparse.block_diag(blocks, "csr"), formed == len(blocks) == 1

    def _descend(
        self,
        times: Callable[[Floats], Floats],
        inverse: Callable[[Floats], Floats],
        effects: Floats,
        right: Floats,
        allowed: Floats,
        steps: int,
    ) -> Bools:
        """Improve the effects in place by conjugate gradients, with steps for each column and fit.

        SciPy's solver takes one right side, and would tie the accuracy of a fit to its batch.
        """
        residual = right - times(effects) if effects.any() else right.copy()
        direction, before = np.zeros_like(right), np.ones_like(allowed)
        for _ in range(steps):
            if not (going := self._error(residual) > allowed).any():
                break
            scaled = inverse(residual)
            size = self._membership @ (residual * scaled)
            direction *= self._spread(np.where(going & (before > 0), size / before, 0))
            direction += scaled
            change, before = times(direction), size
            curvature = self._membership @ (direction * change)
            length = self._spread(np.where(going & (curvature > 0), size / curvature, 0))
            effects += length * direction
            residual -= length * change
        return np.asarray((self._error(residual) <= allowed).all(axis=1))
