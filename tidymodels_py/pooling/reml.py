"""The variance between studies by restricted maximum likelihood, for many pools at once.

Study i has the estimate y and the sampling variance v, and weighs w = 1 / (v + tau squared).
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from ..groups import Groups

# The likelihood can have two peaks, so the search starts from the best value on a grid. Its
# values differ by this factor, unless that would make more than so many.
_GRID_FACTOR, _LONGEST_GRID = 3, 60
_MOST_STEPS = 100
# A step of this share of a study's total variance changes no digit that is shown.
_TOLERANCE = 1e-11


class RandomEffects(NamedTuple):
    """Each pool's mean with its variance, and its heterogeneity. An empty pool is NaN."""

    mean: Floats
    variance: Floats
    tau_squared: Floats
    i_squared: Floats
    cochran_q: Floats


class _Studies:
    """The studies of the pools that have any, pool after pool."""

    def __init__(self, pools: Groups, y: Floats, v: Floats) -> None:
        self.sizes, self.starts = pools.sizes[pools.sizes > 0], pools.starts[pools.sizes > 0]
        y, v = y[pools.order], v[pools.order]
        # In units of each pool's least variance, no power of a weight overflows.
        self.unit = np.minimum.reduceat(v, self.starts)
        self.v = v / self.each(self.unit)
        self.centre = self.sum(y / self.v) / self.sum(1 / self.v)
        self.y = (y - self.each(self.centre)) / self.each(np.sqrt(self.unit))

    def sum(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.starts)

    def each(self, values: Floats) -> Floats:
        return values if len(values) == 1 else np.repeat(values, self.sizes)

    def weighted(self, tau_squared: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Return the weights, their totals, the means, and the distances from them."""
        w = 1 / (self.v + self.each(tau_squared))
        total = self.sum(w)
        mean = self.sum(w * self.y) / total
        return w, total, mean, self.y - self.each(mean)

    def criterion(self, tau_squared: Floats) -> Floats:
        """Return -2 times the restricted log-likelihood, but for a constant."""
        w = 1 / (self.v + self.each(tau_squared))
        total, pull = self.sum(w), w * self.y
        return self.sum(pull * self.y - np.log(w)) - self.sum(pull) ** 2 / total + np.log(total)

    def slopes(self, tau_squared: Floats) -> tuple[Floats, Floats]:
        """Return the first and second derivatives of the `criterion`."""
        w, total, _, residual = self.weighted(tau_squared)
        pull, w2 = w * residual, w * w
        mean_w = self.sum(w2) / total
        trace_of_square = mean_w * total - 2 * self.sum(w2 * w) / total + mean_w**2
        form = self.sum(w * pull**2) - self.sum(w * pull) ** 2 / total
        return total - mean_w - self.sum(pull**2), 2 * form - trace_of_square


def _bracket(studies: _Studies) -> tuple[Floats, Floats, Floats]:
    """Return the best value on a grid, between its two neighbours."""
    # Beyond the estimates' sum of squares, the likelihood only falls.
    most, least = studies.sum(studies.y**2) + 1, 0.02
    count = int(min(np.log(most.max() / least) / np.log(_GRID_FACTOR) + 2, _LONGEST_GRID))
    grid = least * (most / least) ** np.linspace(0, 1, count)[:, None]
    grid = np.vstack([0 * most, grid])
    best = np.argmin([studies.criterion(values) for values in grid], axis=0)
    low, start, high = (grid[np.clip(best + i, 0, count), np.arange(len(most))] for i in (-1, 0, 1))
    return low, start, high


def _tau_squared(studies: _Studies) -> Floats:
    """Take Newton's steps, and halve the bracket where one would leave it."""
    low, value, high = _bracket(studies)
    settled = studies.sizes < 2
    value = np.where(settled, 0, value)
    for _ in range(_MOST_STEPS):
        slope, curvature = studies.slopes(value)
        low, high = np.where(slope < 0, value, low), np.where(slope < 0, high, value)
        newton = value - slope / curvature
        inside = (curvature > 0) & (newton >= low) & (newton <= high)
        step = np.where(inside, newton, (low + high) / 2) - value
        value = np.where(settled, value, value + step)
        settled |= np.abs(step) <= _TOLERANCE * (value + 1)
        if settled.all():
            break
    return value


def random_effects(pools: Groups, y: Floats, v: Floats) -> RandomEffects:
    """Fit each pool's rows. One study alone has no heterogeneity."""
    found = np.full((5, pools.count), np.nan)
    if pools.sizes.any():
        studies = _Studies(pools, y, v)
        tau_squared = _tau_squared(studies)
        _, total, mean, _ = studies.weighted(tau_squared)
        w, fixed_total, _, residual = studies.weighted(0 * tau_squared)
        # Higgins and Thompson's typical sampling variance.
        typical = (studies.sizes - 1) / (fixed_total - studies.sum(w * w) / fixed_total)
        found[:, pools.sizes > 0] = RandomEffects(
            mean=studies.centre + mean * np.sqrt(studies.unit),
            variance=studies.unit / total,
            tau_squared=studies.unit * tau_squared,
            i_squared=np.where(tau_squared > 0, tau_squared / (tau_squared + typical), 0),
            cochran_q=studies.sum(w * residual**2),
        )
    return RandomEffects(*found)
