"""Reduce each fit's rows to a triangle R with R'R = X'WX, and find aliased columns as R does."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..arrays import TINY, Bools, Floats, Ints, diagonal, dot, row_products, transposed
from ..design.blocks import Block, Span
from ..design.matrix import Column
from .small_matrices import cholesky, upper_inverse

# Cross-products lose about log10 of this many digits. Past it, Householder's QR takes over.
MOST_INFLATION = 1e4
# Columns that Gram-Schmidt takes at a time, so that most of its work is in matrix products.
_PANEL = 64


class Shifted(NamedTuple):
    """A span's (columns, fits, rows) values less each fit's first row, and its weights.

    The shift keeps a large mean from costing digits, and turns padding into zeros. Column 0
    stays all ones.
    """

    values: Floats
    weights: Floats | None
    #: Whether `weights` says more than which rows are padding.
    weighted: bool


def loader(
    block: Block, columns: list[Column], weights: Floats | None, centre: Floats | None = None
) -> tuple[Callable[[Span], Shifted], Floats]:
    """Return a function that reads a span, and the (fits, columns) shift that it applies.

    The shift is the first row, or for weighted rows any (columns, fits, 1) `centre`.
    """
    shift = block.first_rows().gather(columns) if centre is None else centre.copy()
    shift[0] = 0

    def load(span: Span) -> Shifted:
        values = span.gather(columns)
        values[1:] -= shift[1:]
        return Shifted(values, span.weights(weights), weights is not None)

    return load, shift[..., 0].T


class Triangle(NamedTuple):
    """For each fit: R, Q'y for each outcome, the squares left, and R's inverse if `regular`."""

    r: Floats
    qty: Floats
    rss: Floats
    inverse: Floats
    regular: Bools


def _cross_products(data: Shifted, width: int) -> tuple[Floats, Floats]:
    values = data.values
    left = values * data.weights if data.weighted and data.weights is not None else values
    cross = row_products(left[:width].swapaxes(0, 1), values.swapaxes(0, 1))
    if data.weights is not None:
        cross[:, 0, 0] = data.weights.sum(axis=-1)
    return cross, dot(left[width:], values[width:]).T


def _householder(a: Floats, width: int) -> tuple[Floats, Floats]:
    """From (fits, rows, columns), return [R Q'y] and the residual sums of squares."""
    if a.shape[1] <= width:
        a = np.pad(a, ((0, 0), (0, width + 1 - a.shape[1]), (0, 0)))
    if a.shape[2] <= width + 1:
        r = np.asarray(np.linalg.qr(a, mode="r"))
        return r[:, :width], (r[:, width:, width:] ** 2).sum(axis=1)
    q, r = np.linalg.qr(a[..., :width])
    qty = transposed(q) @ a[..., width:]
    return np.concatenate([r, qty], axis=2), ((a[..., width:] - q @ qty) ** 2).sum(axis=1)


def _factorised(cross: Floats, squares: Floats, sizes: Ints) -> Triangle:
    """Return Cholesky's triangle. It is `regular` only where that keeps enough digits."""
    width = cross.shape[1]
    gram = cross[..., :width]
    constant = diagonal(gram) == 0
    diagonal(gram)[constant] = 1
    # Known to be singular, and one such matrix would send the whole block the slow way round.
    short = sizes < width
    gram[short] = np.eye(width)
    lower, safe = cholesky(gram)
    safe &= ~short
    r = transposed(lower)
    inverse = upper_inverse(r)
    qty = transposed(inverse) @ cross[..., width:]
    rss = squares - (qty * qty).sum(axis=1)
    safe &= (dot(inverse, inverse) * diagonal(gram) < MOST_INFLATION).all(axis=1)
    safe &= (rss * MOST_INFLATION >= squares).all(axis=1)
    diagonal(r)[constant] = 0
    return Triangle(r, qty, rss, inverse, safe)


def _unshifted(triangle: Triangle, shift: Floats) -> Triangle:
    """Undo the shift, in place: it only ever moved multiples of the column of ones."""
    r, qty, _, inverse, _ = triangle
    width, root_weight = r.shape[-1], r[:, 0, :1].copy()
    r[:, 0] += root_weight * shift[:, :width]
    qty[:, 0] += root_weight * shift[:, width:]
    inverse[:, 0] -= (shift[:, None, :width] @ inverse)[:, 0]
    return triangle


def from_cross_products(block: Block, cross: Floats, squares: Floats, shift: Floats) -> Triangle:
    """Factorise without the rows. A fit that is not `regular` needs `compress`."""
    return _unshifted(_factorised(cross, squares, block.groups.sizes[block.ids]), shift)


def compress(
    block: Block, spans: list[Span], load: Callable[[Span], Shifted], shift: Floats, width: int
) -> Triangle:
    """Factorise the first `width` columns of each fit; the rest are outcomes."""
    only = load(spans[0]) if len(spans) == 1 else None  # many spans are read again, not held
    parts = block.map(lambda span: _cross_products(only or load(span), width), spans)
    cross, squares = (np.add.reduce(x) if len(x) > 1 else x[0] for x in zip(*parts, strict=True))
    r, qty, rss, inverse, safe = triangle = _factorised(
        cross, squares, block.groups.sizes[block.ids]
    )
    if not safe.all():
        hard = np.flatnonzero(~safe)

        def factor(span: Span) -> tuple[Floats, Floats]:
            data = only or load(span)
            root = 1 if data.weights is None else np.sqrt(data.weights[hard])
            return _householder((data.values[:, hard] * root).transpose(1, 2, 0), width)

        tops, lefts = zip(*block.map(factor, spans), strict=True)
        top, left = tops[0], sum(lefts)
        if len(tops) > 1:
            top, more = _householder(np.concatenate(tops, axis=1), width)
            left = left + more
        top = top * np.where(diagonal(top[..., :width]) < 0, -1, 1)[..., None]
        r[hard], qty[hard], rss[hard] = top[..., :width], top[..., width:], left
        safe[hard] = (diagonal(r[hard]) ** 2 > TINY).all(axis=1) & np.isfinite(top).all(axis=(1, 2))
        inverse[hard] = upper_inverse(np.where(safe[hard, None, None], r[hard], np.eye(width)))
    return _unshifted(triangle, shift)


class Basis(NamedTuple):
    """An orthonormal basis of some columns, for each fit and task.

    `q` is (fits, tasks, width, columns), in the triangle's coordinates. `inverse` takes
    coordinates in the basis to coefficients. Both are zero for a column that is not `kept`.
    """

    q: Floats
    inverse: Floats
    kept: Bools


def orthonormalise(r: Floats, picks: Ints, active: Bools, tolerance: float) -> Basis:
    """Gram-Schmidt, twice, from left to right. A column with too little left is aliased."""
    q = transposed(r)[:, picks] * active[..., None]
    width = q.shape[-2]
    least = tolerance * np.sqrt(dot(q, q))
    upper = np.zeros((*q.shape[:-1], width))
    kept = np.zeros(q.shape[:-1], dtype=bool)

    def remove(columns: slice, earlier: slice) -> None:
        for _ in range(2 if earlier.stop > earlier.start else 0):
            along = q[..., columns, :] @ transposed(q[..., earlier, :])
            q[..., columns, :] -= along @ q[..., earlier, :]
            upper[..., earlier, columns] += transposed(along)

    for j in range(width):
        first = j - j % _PANEL
        if j == first:  # a panel at a time against all that came before, in matrix products
            remove(slice(j, j + _PANEL), slice(0, j))
        remove(slice(j, j + 1), slice(first, j))
        column = q[..., j : j + 1, :]
        length = np.sqrt(dot(column, column))[..., 0]
        kept[..., j] = length > least[..., j]
        upper[..., j, j] = length = np.where(kept[..., j], length, 1)
        column[...] = np.where(kept[..., j, None, None], column / length[..., None, None], 0)
    upper = np.where(kept[..., None, :], upper, np.eye(width))
    return Basis(q, upper_inverse(upper) * kept[..., None, :], kept)


def basis(
    triangle: Triangle, picks: Ints, active: Bools, tolerance: float, everything: bool
) -> Basis:
    """Return each task's basis. `everything` says that each task is all the columns, in order."""
    r = triangle.r
    if not everything:
        return orthonormalise(r, picks, active, tolerance)
    clear = diagonal(r) ** 2 > tolerance**2 * dot(transposed(r), transposed(r))
    easy = triangle.regular & clear.all(axis=1) & active.all(axis=(1, 2))
    shape = (*active.shape, r.shape[-1])
    q = np.broadcast_to(np.eye(shape[-1]), shape)
    inverse, kept = np.broadcast_to(triangle.inverse[:, None], shape), active
    if (hard := ~easy).any():
        q, inverse, kept = q.copy(), inverse.copy(), kept.copy()
        q[hard], inverse[hard], kept[hard] = orthonormalise(r[hard], picks, kept[hard], tolerance)
    return Basis(q, inverse, kept)
