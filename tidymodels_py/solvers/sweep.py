"""Every group's cross products from one pass over the rows, in the table's order.

Where the rows of a group are scattered, collecting them costs more than a narrow fit does. Adding
each row's products to its group's totals needs neither sorting nor collecting.
"""

import functools
import operator
from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from ..design.matrix import Column, gather
from ..groups import Groups
from ..parallel import thread_map

# Rows read at a time, so that their columns stay in the cache.
_TILE = 65_536
# With more products than this to a row, it is quicker to collect the rows and multiply matrices.
_MOST_PRODUCTS = 45
# Smaller groups, on average, have totals that take more time and memory than their rows.
_LEAST_ROWS = 20


class Swept(NamedTuple):
    """Sums of columns less a `shift`: `cross` is (width, columns, G), the others (columns, G)."""

    cross: Floats
    squares: Floats
    shift: Floats


def is_worth_sweeping(groups: Groups, columns: int) -> bool:
    """Return whether a sweep is quicker than collecting each group's rows."""
    rows = len(groups.codes)
    if rows < 2 * _TILE or columns * (columns + 1) // 2 > _MOST_PRODUCTS:
        return False
    some = groups.codes[:_TILE]
    scattered = np.mean(some[1:] != some[:-1]) > 0.5
    return bool(scattered) and 2 * groups.sizes.sum() > rows > _LEAST_ROWS * groups.count


def sweep(groups: Groups, columns: list[Column], width: int, n_jobs: int | None) -> Swept:
    """Multiply the first `width` columns by all, and each of the rest by itself.

    The first column is the ones. The others are shifted by a row of their group, so that a large
    mean costs no digits.
    """
    from scipy.sparse import csc_array

    rows, count = len(groups.codes), groups.count + 1  # the last is for the rows in no group
    codes = groups.codes if groups.complete else np.where(groups.member, groups.codes, count - 1)
    example = np.zeros(count, dtype=np.intp)
    example[codes] = np.arange(rows)
    shift = gather(columns, example, (count,))
    shift[0] = 0
    pairs = [(i, j) for i in range(1, width) for j in range(i, len(columns))]
    pairs += [(0, j) for j in range(1, len(columns))] + [(j, j) for j in range(width, len(columns))]
    tiles = 2 * -(-rows // (2 * max(_TILE, 8 * count)))  # an even number suits two cores
    edges = np.linspace(0, rows, tiles + 1).astype(int)

    def totals(tile: int) -> Floats:
        cut = slice(edges[tile], edges[tile + 1])
        own = codes[cut]
        values = gather(columns, cut, own.shape)
        for column, origin in zip(values[1:], shift[1:], strict=True):
            column -= origin.take(own, mode="wrap")
        # A matrix of groups by rows that holds one column: times another, it adds their products.
        by_group = csc_array((values[0], own, np.arange(len(own) + 1)), shape=(count, len(own)))
        sums = np.empty((len(pairs), count))
        for target, (i, j) in zip(sums, pairs, strict=True):
            by_group.data = values[i]
            target[:] = by_group @ values[j]
        return sums

    sums = functools.reduce(operator.iadd, thread_map(totals, range(tiles), n_jobs))
    full = np.empty((len(columns), len(columns), count))
    for own, (i, j) in zip(sums, pairs, strict=True):
        full[i, j] = full[j, i] = own
    full[0, 0, :-1] = groups.sizes
    return Swept(full[:width], np.einsum("iig->ig", full)[width:], shift)
