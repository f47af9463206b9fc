"""Reduce the rows of mixed models to cross products, after which no row is read again.

The grouping factor with the most effects is the *main* one, and its levels are the clusters. Their
effects are independent, so they are eliminated one small block at a time. The effects of any
other factors are in a `Crossing`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...arrays import Array, Floats, Ints, diagonal, row_products
from .crossings import Crossing, Factor, crossing

# Within a cluster, a column with less than this share of its length left is rounding.
_ROUNDING = 1e-12
# With less than this share of its squares left, a column is made orthogonal a second time.
_SECOND_PASS = 1e-8


@dataclass(eq=False)
class Products:
    """With Z = U R in each of J clusters, for q random columns and orthonormal U.

    Attributes
    ----------
    main
        The main factor's columns among the Q.
    r, between
        R as (q, q, fits, J), and U'[X y] as (fits, columns, q, J).
    within
        The (fits, columns, columns) products of what U leaves of [X y]. Keeping them apart means
        that a large variance between clusters costs no digits.
    """

    main: Ints
    r: Floats
    between: Floats
    within: Floats
    crossing: Crossing | None

    def take(self, ids: Ints) -> "Products":
        """Return the products of some fits."""
        if len(ids) == len(self.within):
            return self
        others = None if self.crossing is None else self.crossing.take(ids)
        own = self.r.take(ids, axis=2), self.between[ids], self.within[ids]
        return Products(self.main, *own, others)


def orthonormalise(
    z: Floats, inner: Callable[[Floats, Floats], Array], cell: Any, tolerance: float
) -> Floats:
    """Overwrite Z with U, and return R (q, q, cells) with Z = U R in each cell, by Gram-Schmidt.

    `inner` gives each cell's product of two columns, and the index `cell` takes it back to the
    rows. Where less than `tolerance` of a column's length is its own, it gets a zero in U.
    """
    whole = np.array([inner(column, column) for column in z])
    r = np.zeros((len(z), *whole.shape))
    for j, column in enumerate(z):
        left = whole[j]
        for _ in range(2 if j else 0):
            for i in range(j):
                along = inner(z[i], column)
                column -= along[cell] * z[i]
                r[i, j] += along
            left = inner(column, column)
            if (left >= _SECOND_PASS * whole[j])[left > 0].all():
                break
        own = left > tolerance**2 * whole[j]
        r[j, j] = np.sqrt(left * own)
        column *= (own / np.where(own, r[j, j], 1))[cell]
    return r


def _sparse_rows(values: Floats, places: Ints, count: int) -> Any:
    """Return the sparse (rows, count) matrix with (k, rows) values at (k, rows) places."""
    from scipy import sparse

    starts = np.arange(0, values.size + 1, len(values))
    return sparse.csr_array((values.T.ravel(), places.T.ravel(), starts), (len(starts) - 1, count))


def products(columns: Floats, z: Floats, factors: Sequence[Factor]) -> Products:
    """Reduce [X y] as (fits, rows, columns) and Z as (Q, fits, rows), both weighted already.

    The main factor comes first. Padding is zero, and so is a column of X that a fit lacks.
    """
    fits, rows, width = columns.shape
    main, *others = factors
    q, count = len(main.columns), main.count
    fit, column = np.arange(fits)[:, None], np.arange(q)[:, None, None]
    cells = (main.codes + count * fit).ravel()
    u = z[main.columns].reshape(q, -1)
    r = orthonormalise(u, lambda a, b: np.bincount(cells, a * b, fits * count), cells, _ROUNDING)
    places = (main.codes + count * (q * fit + column)).reshape(q, -1)
    basis = _sparse_rows(u, places, fits * q * count)
    between = basis.T @ columns.reshape(-1, width)
    left = (basis @ between).reshape(columns.shape)
    np.subtract(columns, left, out=left)
    within = row_products(left.swapaxes(1, 2), left.swapaxes(1, 2))
    between = np.moveaxis(between.reshape(fits, q, count, width), -1, 1).copy()
    diagonal(within)[(diagonal(within) == 0) & ~between.any(axis=(2, 3))] = 1
    crossed = crossing(main, u.reshape(q, fits, rows), others, z, left) if others else None
    return Products(main.columns, r.reshape(q, q, fits, count), between, within, crossed)
