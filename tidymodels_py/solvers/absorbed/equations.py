"""The normal equations of several factors' effects, solved without going back to the rows.

The factor with the most levels is eliminated exactly, because its own block is diagonal. What is
left is ``own - table' diag(1 / totals) table``, where `table` holds the weight that each of its
levels shares with each level of the other factors. That matrix is singular, since effects can
trade a constant, but every right side that comes from rows has a solution.
"""

import copy
import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ...arrays import Bools, Floats, Ints, sparse_view
from .laplacians import approximate_inverse

# Well-connected factors need fewer steps than this. The others repay a better preconditioner.
_FIRST_STEPS = 20
_MOST_STEPS = 3_000
# The most products that forming one factor's part of the matrix may take.
_MOST_TO_FORM = 5e7
# With less than this share of its weight left, the eliminated factor stands for a level.
_NOTHING_LEFT = 1e-12
# A product with this many entries of the table is worth a thread.
_PIECE_ENTRIES = 500_000
_MOST_PIECES = 8


class _Piece(NamedTuple):
    """The rows of the table that belong to some levels of the eliminated factor."""

    levels: slice
    table: Any
    transposed: Any
    totals: Floats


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
    map
        Calls a function on each of some items, perhaps in threads.
    """

    table: Any
    own: Any
    totals: Floats
    sizes: list[int]
    fit: Ints
    fits: int
    map: Callable[..., list[Floats]]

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

    @cached_property
    def _pieces(self) -> list[_Piece]:
        table, count = self.table, min(1 + self.table.nnz // _PIECE_ENTRIES, _MOST_PIECES)
        pieces = []
        for first, last in itertools.pairwise(np.linspace(0, table.shape[0], count + 1, dtype=int)):
            ends, shape = table.indptr[first : last + 1], (last - first, table.shape[1])
            entries, levels = slice(ends[0], ends[-1]), slice(first, last)
            arrays = table.data[entries], table.indices[entries], ends - ends[0]
            both = sparse_view(shape, *arrays), sparse_view(shape[::-1], *arrays, by_column=True)
            pieces.append(_Piece(levels, *both, self.totals[levels, None]))
        return pieces

    def _sum(self, function: Callable[[_Piece], Floats]) -> Floats:
        return functools.reduce(np.add, self.map(function, self._pieces))

    def shared_with(self, values: Floats) -> Floats:
        """Add values of the eliminated factor's levels up, by their weights in each other level."""
        return self._sum(lambda own: own.transposed @ values[own.levels])

    def means_of(self, effects: Floats) -> Floats:
        """Return the mean of the other factors' effects in each level of the eliminated one."""
        return np.vstack(self.map(lambda own: own.table @ effects / own.totals, self._pieces))

    def _times(self, effects: Floats) -> Floats:
        shared = self._sum(lambda own: own.transposed @ (own.table @ effects / own.totals))
        return self.own @ effects - shared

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
        def shared(own: _Piece) -> Floats:
            squares = copy.copy(own.transposed)
            squares.data = squares.data**2
            return squares @ (1 / own.totals)

        return self._weights - self._sum(shared)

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
