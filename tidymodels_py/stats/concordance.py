"""Harrell's concordance: how often, of two rows, the one with the higher risk fails first."""

import numpy as np

from ..arrays import Floats, Ints
from .risk_sets import RiskSets

# A matrix product can give equal rows risks that differ by this share.
_ROUNDING = 1e-14


def _weight_below(ranks: Ints, weight: Floats, low: Ints, high: Ints, rank: Ints) -> Floats:
    """Return for each query the weight of ``ranks[low:high]`` below its `rank`; half, if equal.

    The rows are split by one bit of their ranks after another, the highest first, and each query
    follows the rows that agree with its own rank so far. That takes n log n steps in all.
    """
    result = np.zeros(len(rank))
    zeros, total = np.zeros(len(ranks) + 1, dtype=np.intp), np.zeros(len(ranks) + 1)
    for bit in reversed(range(int(ranks.max()).bit_length())):
        is_zero, above = ranks & (1 << bit) == 0, rank & (1 << bit) > 0
        np.cumsum(is_zero, out=zeros[1:])
        np.cumsum(weight * is_zero, out=total[1:])
        result += (total[high] - total[low]) * above
        low, high = (
            np.where(above, zeros[-1] + end - before, before)
            for end, before in ((low, zeros[low]), (high, zeros[high]))
        )
        order = np.concatenate([np.flatnonzero(is_zero), np.flatnonzero(~is_zero)])
        ranks, weight = ranks[order], weight[order]
    np.cumsum(weight, out=total[1:])
    return result + (total[high] - total[low]) / 2


def concordance(sets: RiskSets, risk: Floats) -> Floats:
    """Return each fit's concordance, as R's ``survival::concordance`` does; NaN without a pair.

    An event is paired with each row of its stratum that outlasted it or was censored at its time.
    A pair counts with the product of its weights, and by half if the risks are equal.
    """
    order = np.argsort(risk, axis=1)
    ordered = np.take_along_axis(risk, order, axis=1)
    ranks: Ints = np.zeros(risk.shape, dtype=np.intp)
    apart = np.diff(ordered, axis=1) > _ROUNDING * np.abs(ordered[:, 1:])
    np.put_along_axis(ranks, order[:, 1:], apart.cumsum(axis=1), axis=1)
    # Each fit's greatest weight is 1, so that a running total loses no digits to another fit.
    ranks, weight = ranks.ravel(), (sets.weight / sets.weight.max(axis=1, keepdims=True)).ravel()
    events = np.flatnonzero(sets.event)
    low, first = sets.stratum[0].ravel()[events], sets.ties[0].ravel()[events]

    def pairs(rows: Ints | slice, high: Ints) -> Floats:
        total = np.append(0, weight[rows].cumsum())
        right = _weight_below(ranks[rows], weight[rows], low, high, ranks[events])
        return np.stack([right, total[high] - total[low]])

    counted = pairs(slice(None), first)
    if sets.reach is not None:  # take out the rows that were yet to enter
        by_end = np.argsort(sets.ends.ravel(), kind="stable")
        entered = np.searchsorted(sets.ends.ravel()[by_end], first, side="right")
        counted = (counted - pairs(by_end, entered)) * (entered < first)
    right, every = (
        np.bincount(events // risk.shape[1], own * weight[events], len(risk)) for own in counted
    )
    return right / np.where(every > 0, every, np.nan)
