"""Factorise, invert and solve stacks of matrices.

A LAPACK call for each of many small matrices is mostly overhead, and threads queue for it. So
those are worked on together, a row at a time, with the stack as the last axis.
"""

import math

import numpy as np

from ..arrays import TINY, Array, Bools, Floats, diagonal

# For each column, the eigenvalues of a correlation matrix are known to about this much.
_ROUNDING = 1e-14
# A share of the diagonal that lets a singular matrix be solved.
LARGER_RIDGE = 1e-9
# LAPACK is quicker for a wider matrix than this, or for fewer matrices than this to a column.
_WIDEST, _FEWEST = 9, 30


def _are_many(matrices: Floats) -> bool:
    size = matrices.shape[-1]
    return 0 < size <= _WIDEST and math.prod(matrices.shape[:-2]) >= _FEWEST * size


def _stack_last(matrices: Floats) -> Floats:
    return matrices.reshape(-1, *matrices.shape[-2:]).transpose(1, 2, 0).copy()


def _stack_first(entries: Floats, shape: tuple[int, ...]) -> Floats:
    return np.ascontiguousarray(entries.transpose(2, 0, 1)).reshape(shape)


def _ridged_cholesky(gram: Floats) -> tuple[Array, Bools]:
    finite = np.asarray(np.isfinite(gram).all(axis=(-1, -2)) & (diagonal(gram) > TINY).all(-1))
    gram = np.where(finite[..., None, None], gram, np.eye(gram.shape[-1]))
    scale = diagonal(gram) ** -0.5
    least = np.linalg.eigvalsh(gram * scale[..., None] * scale[..., None, :])[..., 0]
    ridge = np.maximum(_ROUNDING * gram.shape[-1] - least, 0) * 2
    diagonal(gram)[...] *= 1 + ridge[..., None]
    return np.linalg.cholesky(gram), finite & (ridge == 0)


def cholesky(gram: Floats) -> tuple[Array, Bools]:
    """Return lower factors, and which are exact. A singular matrix gets a small ridge."""
    if not _are_many(gram):
        try:
            return np.linalg.cholesky(gram), np.ones(gram.shape[:-2], dtype=bool)
        except np.linalg.LinAlgError:
            return _ridged_cholesky(gram)
    a = _stack_last(gram)
    with np.errstate(all="ignore"):
        for j in range(len(a)):
            a[j:, j] -= np.einsum("ikb,kb->ib", a[j:, :j], a[j, :j])
            a[j:, j] /= np.sqrt(a[j, j])
            a[j, j + 1 :] = 0
    # A pivot that is not positive makes all later ones NaN.
    lower, exact = _stack_first(a, gram.shape), (a[-1, -1] > 0).reshape(gram.shape[:-2])
    if (singular := ~exact).any():
        lower[singular], exact[singular] = _ridged_cholesky(gram[singular])
    return lower, exact


def upper_inverse(r: Floats) -> Array:
    """Invert upper triangular matrices with non-zero diagonals."""
    size = r.shape[-1]
    if r.size < 8 * size**3:
        return np.linalg.inv(r)
    a = _stack_last(r)
    x = np.zeros_like(a)
    for i in reversed(range(size)):
        x[i, i] = 1 / a[i, i]
        x[i, i + 1 :] = np.einsum("kb,kjb->jb", a[i, i + 1 :], x[i + 1 :, i + 1 :]) * -x[i, i]
    return _stack_first(x, r.shape)


def _solve_each(matrix: Floats, right: Floats) -> Array:
    try:
        return np.linalg.solve(matrix, right)
    except np.linalg.LinAlgError:  # one exactly singular fit must not stop the others
        matrix = matrix * (1 + LARGER_RIDGE * np.eye(matrix.shape[-1]))
        sound = np.isfinite(matrix).all(axis=(-1, -2), keepdims=True)
        return np.linalg.solve(np.where(sound, matrix, np.eye(matrix.shape[-1])), right)


def solve_symmetric(matrix: Floats, right: Floats) -> Array:
    """Solve for (..., K, columns) right sides. A singular matrix gets a small ridge."""
    if not _are_many(matrix) or right.shape[:-2] != matrix.shape[:-2]:
        return _solve_each(matrix, right)
    size, a = matrix.shape[-1], _stack_last(np.concatenate([matrix, right], axis=-1))
    with np.errstate(all="ignore"):
        for j in range(size):  # Gauss-Jordan elimination, which leaves the pivots on the diagonal
            row = a[j, j + 1 :] / a[j, j]
            a[:, j + 1 :] -= a[:, j, None] * row
            a[j, j + 1 :] = row
    found = _stack_first(a[:, size:], right.shape)
    # Only a positive definite matrix can do without exchanging rows.
    if (hard := ~(np.einsum("iib->ib", a[:, :size]) > 0).all(axis=0)).any():
        hard = hard.reshape(matrix.shape[:-2])
        found[hard] = _solve_each(matrix[hard], right[hard])
    return found
