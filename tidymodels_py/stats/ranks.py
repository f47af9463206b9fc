"""Put each group's rows in the order of a value."""

import numpy as np

from ..arrays import Array, Ints
from ..groups import Groups


def _by_two_sorts(codes: Ints, count: int, values: Array) -> Ints:
    order = np.argsort(values)
    return order if count == 1 else order[Groups(codes[order], count).order]


def rising(groups: Groups, values: Array) -> tuple[Ints, Array]:
    """Return the member rows by group and then by value, and their values. Ties have no set order.

    One sort of (group, rounded value, position) packed in an integer is several times faster than
    argsort. Only the rows whose values rounded alike are sorted again.
    """
    if not groups.complete:
        rows = np.flatnonzero(groups.member)
        order, ranked = rising(Groups.of_sizes(groups.codes[rows], groups.sizes), values[rows])
        return rows[order], ranked
    shift = len(values).bit_length()
    bits = min(62 - shift - groups.count.bit_length(), 52)
    low, high = (float(values.min()), float(values.max())) if len(values) else (0, 0)
    if not 1e-290 < high - low < np.inf:
        order = _by_two_sorts(groups.codes, groups.count, values)
        return order, values[order]
    rounded = np.subtract(values, low, dtype=float)
    rounded *= 2.0**bits / (high - low)
    packed = rounded.astype(np.int64)
    order = rounded.view(np.int64)  # fresh memory would cost as much as the arithmetic
    packed |= np.left_shift(groups.codes, bits + 1, out=order, dtype=np.int64)
    packed <<= shift
    packed |= np.arange(len(values))
    packed.sort()
    np.bitwise_and(packed, (1 << shift) - 1, out=order)
    packed >>= shift
    ranked, alike = values.take(order), packed[1:] == packed[:-1]
    if (alike & (ranked[1:] < ranked[:-1])).any():
        close = np.flatnonzero(np.append(alike, False) | np.append(False, alike))
        again = close[_by_two_sorts(groups.codes[order[close]], groups.count, ranked[close])]
        order[close], ranked[close] = order[again], ranked[again]
    return order, ranked
