"""The normal equations of several factors' effects, solved without going back to the rows.

The factor with the most levels is eliminated exactly, because its own block is diagonal. What is
left is ``own - table' diag(1 / totals) table``, where `table` holds the weight that each of its
levels shares with each level of the other factors. That matrix is singular, since effects can
trade a constant, but every right side that comes from rows has a solution.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...arrays import Array, Bools, Floats, Ints

# Well-connected factors need fewer steps than this. After them, a direct solution is considered.
_FIRST_STEPS = 30
_MOST_STEPS = 20_000
# The most products that forming the matrix may take, and the most that factorising it may.
_MOST_TO_FORM = 5e7
_MOST_TO_FACTORISE = 2e10
# This share of each level's weight makes the matrix regular; refinement takes its effect out again.
_RIDGE = 1e-12
_REFINEMENTS = 20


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
    fit, fits
        The fit that each of the other levels belongs to, and the number of fits.
    """

    table: Any
    own: Any
    totals: Floats
    fit: Ints
    fits: int

    def solve(self, right: Floats, allowed: Floats) -> tuple[Floats, Bools]:
        """Return the effects, and whether each fit's `_error` is within (fits, columns) limits."""
        effects = np.zeros_like(right)
        solved = self._conjugate_gradients(self._times, effects, right, allowed, _FIRST_STEPS)
        if solved.all():
            return effects, solved
        # Few rows link the levels, as with workers who seldom change firms.
        times = self._times if self._matrix is None else self._matrix.dot
        if self._factorisation is not None:
            for _ in range(_REFINEMENTS):
                effects += self._factorisation.solve(right - times(effects))
                solved = self._within(right - times(effects), allowed)
                if solved.all():
                    break
            return effects, solved
        return effects, self._conjugate_gradients(times, effects, right, allowed, _MOST_STEPS)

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

    def _within(self, residual: Floats, allowed: Floats) -> Bools:
        return np.asarray((self._error(residual) <= allowed).all(axis=1))

    def _spread(self, values: Floats) -> Floats:
        return values if self.fits == 1 else values[self.fit]

    @cached_property
    def _preconditioner(self) -> Floats:
        """The inverse of the diagonal; 0 for a level that the eliminated factor stands for."""
        squares = type(self.table)(
            (self.table.data**2, self.table.indices, self.table.indptr), self.table.shape
        )
        diagonal = self._weights - (squares.T @ (1 / self.totals))[:, None]
        return 1 / np.where(diagonal > _RIDGE * self._weights, diagonal, np.inf)

    def _conjugate_gradients(
        self,
        times: Callable[[Floats], Floats],
        effects: Floats,
        right: Floats,
        allowed: Floats,
        steps: int,
    ) -> Bools:
        """Improve the effects in place. Each column of each fit takes steps of its own.

        SciPy's solver takes one right side, and would tie the accuracy of a fit to its batch.
        """
        residual = right - times(effects) if effects.any() else right.copy()
        direction, before = np.zeros_like(right), np.ones_like(allowed)
        for _ in range(steps):
            if not (going := self._error(residual) > allowed).any():
                break
            scaled = residual * self._preconditioner
            size = self._membership @ (residual * scaled)
            direction *= self._spread(np.where(going & (before > 0), size / before, 0))
            direction += scaled
            change, before = times(direction), size
            curvature = self._membership @ (direction * change)
            length = self._spread(np.where(going & (curvature > 0), size / curvature, 0))
            effects += length * direction
            residual -= length * change
        return self._within(residual, allowed)

    @cached_property
    def _matrix(self) -> Any:
        """The matrix itself, or None if it would be too dense."""
        from scipy import sparse

        partners = np.diff(self.table.indptr).astype(float)
        if partners @ partners > _MOST_TO_FORM + self.table.nnz:
            return None
        return (self.own - self.table.T @ (sparse.diags(1 / self.totals) @ self.table)).tocsr()

    @cached_property
    def _factorisation(self) -> Any:
        """Its sparse LU factors, or None if they might take too long.

        That is the case for levels that are linked all across, which suit conjugate gradients.
        """
        from scipy import sparse
        from scipy.sparse.linalg import splu

        if self._matrix is None:
            return None
        regular = (self._matrix + sparse.diags(_RIDGE * self._weights[:, 0])).tocsr()
        if not np.isfinite(regular.data).all() or _banded_work(regular) > _MOST_TO_FACTORISE:
            return None
        return splu(
            regular.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}
        )


def _banded_work(matrix: Any) -> float:
    """Return the products that a banded factorisation takes. SuperLU's order seldom needs more."""
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    place: Array = np.argsort(reverse_cuthill_mckee(matrix, symmetric_mode=True))
    widths = place - np.minimum.reduceat(place[matrix.indices], matrix.indptr[:-1]).astype(float)
    return float(widths @ widths)
