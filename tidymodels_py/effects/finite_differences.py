"""Slopes of any function of a column, from its values at three close points."""

import numpy as np

from ..arrays import Floats
from ..groups import Groups

#: Steps on either side of a value, and their weights in a slope that is exact up to degree 6.
_WIDE = {1: 3 / 4, 2: -3 / 20, 3: 1 / 60}


def _extremes(values: Floats, groups: Groups) -> tuple[Floats, Floats]:
    """Return the least and greatest value of each row's group, without the gaps."""
    low, high = groups.extremes(values)
    return groups.spread(low), groups.spread(high)


class Stencil:
    """Three rising `points` around each value of `x`, which stay inside the `fitted` range.

    A spline or a logarithm may not exist beyond that range. The step is small beside both the
    value, for a logarithm, and the spread, for a date.
    """

    def __init__(self, x: Floats, fitted: Floats, groups: Groups) -> None:
        known = groups.keeping(~np.isnan(fitted))
        low, high = _extremes(fitted, groups)
        self.groups, size = groups, np.abs(x)
        spread = known.mean(np.abs(fitted - groups.spread(known.mean(fitted))))
        nonzero = known.keeping(fitted != 0)
        usual = np.exp(nonzero.mean(np.log(np.abs(fitted))))
        spread = np.where(spread > 1e-13 * usual, spread, np.nan_to_num(usual, nan=1))
        usual, self.spread = groups.spread(np.fmin(usual, spread)), groups.spread(spread)
        step = 1e-5 * np.where(x == 0, 1e-2 * usual, size.clip(1e-5 * usual, self.spread))
        step = np.maximum(step, 1e-14 * size)
        #: -1, 0 or 1: where `x` is among the points.
        self.side = ((x + step > high) & (x <= high)) * 1 - ((x - step < low) & (x >= low))
        self.x, self.step = x, step
        self.points = [x + step * (offset - self.side) for offset in (-1, 0, 1)]

    def slope(self, first: Floats, middle: Floats, last: Floats) -> Floats:
        """Return the slope at `x`. At a jump it is the slope beside it; NaN if it is infinite."""
        a, b, c = self.points
        left, right = (middle - first) / (b - a), (last - middle) / (c - b)
        slope = (left + right) / 2 + self.side * (right - left)
        gap, larger = np.abs(right - left), np.maximum(np.abs(left), np.abs(right))
        if not (bent := gap > 0.1 * larger).any():
            return slope
        low = _extremes(np.fmin(first, last), self.groups)[0]
        high = _extremes(np.fmax(first, last), self.groups)[1]
        # A turning point or a kink bends too, but by no more than the column's range explains.
        rough = bent & (gap * self.spread > 100 * (high - low))
        smaller = np.where(np.abs(left) < np.abs(right), left, right)
        return np.where(rough, np.where(np.abs(smaller) < 0.05 * larger, smaller, np.nan), slope)

    def wide_points(self) -> list[Floats]:
        """Return six points a spread apart if most `x` lie far from 0, as years do; else none.

        The powers of such values are so large that close points differ mostly by rounding.
        """
        if not (self.groups.mean(np.abs(self.x) > 20 * self.spread) > 0.5).any():
            return []
        return [self.x + side * steps * self._stride for steps in _WIDE for side in (1, -1)]

    @property
    def _stride(self) -> Floats:
        return np.exp2(np.floor(np.log2(self.spread)))

    def sharpened(self, slope: Floats, middle: Floats, wide: Floats) -> Floats:
        """Take the slope from the values at `wide_points` where it differs only by rounding."""
        exact = np.array(list(_WIDE.values())) @ (wide[::2] - wide[1::2]) / self._stride
        rounding = 4e-15 * np.abs(middle) / self.step
        return np.where(np.abs(exact - slope) <= rounding, exact, slope)
