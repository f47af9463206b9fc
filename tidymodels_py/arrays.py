"""Array type names, and the few array operations that several layers share."""

from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.signedinteger[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Objects: TypeAlias = NDArray[np.object_]
#: For code that takes several dtypes, and for results whose dtype NumPy's stubs do not know.
Array: TypeAlias = NDArray[Any]

#: From this many rows on, a product takes long enough that how it is called matters.
MANY_ROWS = 2_000
#: Keeps a divisor or a pivot above 0, and leaves room for its reciprocal to be multiplied.
TINY = 1e-290
# A ridge this small is rounding, but lets a singular correlation matrix be factorised.
_RIDGE = 1e-13
# However long it takes, `matmul` keeps the interpreter lock for a result of up to this size.
_SMALL_PRODUCT = 500
# From this many values on, making a sparse matrix takes less time than it saves.
_MANY_TO_ADD = 50_000


def transposed(matrices: Floats) -> Floats:
    """Transpose each matrix of a stack."""
    return matrices.swapaxes(-1, -2)


def diagonal(matrices: Floats) -> Floats:
    """Return a writable view of the diagonal of each matrix of a stack."""
    return np.einsum("...ii->...i", matrices)


def dot(a: Array, b: Array) -> Floats:
    """Sum ``a * b`` over the last axis."""
    return np.einsum("...i,...i->...", a, b)


def square_root(matrices: Floats) -> Floats:
    """Return F with ``F @ F.T`` each covariance matrix, which may be singular or badly scaled."""
    scale = np.sqrt(diagonal(matrices))[..., None]
    divisor = np.where(scale > 0, scale, np.inf)
    correlation = np.nan_to_num(matrices / divisor / transposed(divisor))
    try:
        root = np.linalg.cholesky(correlation + _RIDGE * np.eye(correlation.shape[-1]))
    except np.linalg.LinAlgError:
        values, vectors = np.linalg.eigh(correlation)
        root = vectors * np.sqrt(np.maximum(values, 0))[..., None, :]
    # Dropping a negative eigenvalue must not change the variances.
    lengths = np.sqrt(dot(root, root))[..., None]
    return scale * root / np.where(lengths > 0, lengths, 1)


def row_products(a: Floats, b: Floats) -> Floats:
    """From (fits, m, rows) and (fits, n, rows), sum the products over rows, as (fits, m, n)."""
    if a.shape[-1] < MANY_ROWS or not 0 < len(a) * a.shape[1] * b.shape[1] <= _SMALL_PRODUCT:
        return a @ transposed(b)
    return np.stack([np.dot(x, y.T) for x, y in zip(a, b, strict=True)])


def sparse_view(shape: tuple[int, int], *arrays: Array, by_column: bool = False) -> Any:
    """Return a compressed matrix on its data, indices and pointers. SciPy would copy slices."""
    from scipy import sparse

    matrix = (sparse.csc_array if by_column else sparse.csr_array)(shape)
    matrix.data, matrix.indices, matrix.indptr = arrays
    return matrix


def sums_by(codes: Ints, values: Floats, count: int) -> Floats:
    """Add values up by their codes, which must lie from 0 to below `count`; nothing checks that."""
    if not _MANY_TO_ADD <= len(codes) < 2**31:
        return np.bincount(codes, values, count).astype(float, copy=False)
    # A sparse row adds up its repeated entries. Unlike bincount, it lets other threads run.
    ends = np.array([0, len(codes)], dtype=np.promote_types(codes.dtype, np.int32))
    return sparse_view((1, count), values, codes, ends).toarray()[0]


def distinct_rows(table: Ints | Bools) -> tuple[Array, Ints]:
    """Return the distinct rows of an integer table, and which of them each row is."""
    which = np.zeros(len(table), dtype=np.intp)
    if not len(table):
        return table, which
    for column in table.T.astype(np.int64):
        which = pd.factorize(which * (int(np.ptp(column)) + 1) + (column - column.min()))[0]
    example = np.empty(which.max() + 1, dtype=np.intp)
    example[which] = np.arange(len(table))
    return table[example], which
