"""The variance between studies by restricted maximum likelihood, for many pools at once.

Study i has the estimate y and the sampling variance v, and weighs w = 1 / (v + tau squared).
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, dot
from ..design.blocks import Span, plan
from ..groups import Groups

# The likelihood can have two peaks, so the search starts from the best value on a grid. Its
# values differ by this factor, unless that would make more than so many.
_GRID_FACTOR, _LONGEST_GRID = 3, 60
_MOST_STEPS = 100
# A step of this share of a study's total variance changes no digit that is shown.
_TOLERANCE = 1e-11
# Newton's step leaves the square of its own size, so it may be this large.
_LAST_STEP = 1e-6


class RandomEffects(NamedTuple):
    """Each pool's mean with its variance, and its heterogeneity. An empty pool is NaN."""

    mean: Floats
    variance: Floats
    tau_squared: Floats
    i_squared: Floats
    cochran_q: Floats


class _Studies:
    """The studies of some pools of similar size, as (pools, studies). Padding has no weight."""

    def __init__(self, span: Span, y: Floats, v: Floats) -> None:
        # Sums run fastest if the longer axis is the one that is contiguous.
        layout = np.asfortranarray if span.shape[0] > span.shape[1] else np.asarray
        y, v = layout(span.take(y)), layout(span.take(v))
        self.real = None if span.real is None else layout(span.real)
        self.sizes = np.full(len(y), y.shape[1]) if self.real is None else self.real.sum(axis=1)
        # In units of each pool's least variance, no power of a weight overflows.
        self.unit = v.min(axis=1)
        self.v = v / self.unit[:, None]
        # Fresh memory for each step would cost as much as the arithmetic.
        self.w, self.work = np.empty_like(self.v), np.empty_like(self.v)
        self.centre = self.weighted(0 * self.unit, y)[2]
        self.y = y - self.centre[:, None]
        self.y /= np.sqrt(self.unit)[:, None]

    def sum(self, values: Floats) -> Floats:
        return values.sum(axis=1) if self.real is None else dot(values, self.real)

    def weighted(self, tau_squared: Floats, y: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the weights, which the next call overwrites, their totals, and the means."""
        w = np.add(self.v, tau_squared[:, None], out=self.w)
        np.divide(1 if self.real is None else self.real, w, out=w)
        total = w.sum(axis=1)
        return w, total, dot(w, y) / total

    def criterion(self, tau_squared: Floats) -> tuple[Floats, Floats]:
        """Return the rising and the falling part of -2 times the restricted log-likelihood."""
        w, total, mean = self.weighted(tau_squared, self.y)
        squares = dot(np.multiply(w, self.y, out=self.work), self.y) - total * mean**2
        if self.real is not None:
            w += 1 - self.real
        return np.log(total) - np.log(w, out=w).sum(axis=1), squares

    def slopes(self, tau_squared: Floats) -> tuple[Floats, Floats]:
        """Return the first and second derivatives of the `criterion`."""
        w, total, mean = self.weighted(tau_squared, self.y)
        mean_w, cubes = dot(w, w) / total, dot(np.square(w, out=self.work), w)
        trace_of_square = mean_w * total - 2 * cubes / total + mean_w**2
        pull = np.subtract(self.y, mean[:, None], out=self.work)
        pull *= w
        w *= pull
        form = dot(w, pull) - w.sum(axis=1) ** 2 / total
        return total - mean_w - dot(pull, pull), 2 * form - trace_of_square


def _bracket(studies: _Studies) -> tuple[Floats, Floats, Floats]:
    """Return the best value that a grid shows, between its two neighbours."""
    # The likelihood can rise only where tau^4 is below spread * (tau^2 + the mean variance).
    spread = studies.sum(np.square(studies.y, out=studies.work)) / np.maximum(studies.sizes - 1, 1)
    usual = studies.sum(studies.v) / studies.sizes
    most, least = spread + np.sqrt(spread) * np.sqrt(usual) + 1, 0.02
    count = int(min(np.log(most.max() / least) / np.log(_GRID_FACTOR) + 2, _LONGEST_GRID))
    grid = np.vstack([0 * most, least * (most / least) ** np.linspace(0, 1, count)[:, None]])
    found = np.full(grid.shape, np.inf)
    lowest, squares = studies.criterion(grid[0])
    found[0] = lowest + squares
    for i in range(count, 0, -1):
        rising, squares = studies.criterion(grid[i])
        found[i] = rising + squares
        if (lowest + squares > found.min(axis=0)).all():  # no smaller value can be the best
            break
    # Two peaks may be nearly as high, so each is judged by a parabola through its neighbours.
    left, right = found[1:-2] - found[2:-1], found[3:] - found[2:-1]
    peak = (left > 0) & (right > 0) & np.isfinite(left)
    shift = np.zeros(grid.shape)
    np.divide(left - right, 2 * (left + right), out=shift[2:-1], where=peak)
    found[2:-1] -= np.where(peak, shift[2:-1] * (left - right) / 4, 0)
    best, pool = found.argmin(axis=0), np.arange(len(most))
    low, start, high = (grid[np.clip(best + i, 0, count), pool] for i in (-1, 0, 1))
    return low, start * (grid[2] / grid[1]) ** shift[best, pool], high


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
        settled |= np.abs(step) <= np.where(inside, _LAST_STEP, _TOLERANCE) * (value + 1)
        if settled.all():
            break
    return value


def _fitted(studies: _Studies) -> RandomEffects:
    tau_squared, y = _tau_squared(studies), studies.y
    _, total, mean = studies.weighted(tau_squared, y)
    w, fixed_total, fixed_mean = studies.weighted(0 * tau_squared, y)
    # Higgins and Thompson's typical sampling variance.
    typical = (studies.sizes - 1) / (fixed_total - dot(w, w) / fixed_total)
    residual = np.subtract(y, fixed_mean[:, None], out=studies.work)
    return RandomEffects(
        mean=studies.centre + mean * np.sqrt(studies.unit),
        variance=studies.unit / total,
        tau_squared=studies.unit * tau_squared,
        i_squared=np.where(tau_squared > 0, tau_squared / (tau_squared + typical), 0),
        cochran_q=dot(w, np.square(residual, out=residual)),
    )


def random_effects(pools: Groups, y: Floats, v: Floats) -> RandomEffects:
    """Fit each pool's rows. One study alone has no heterogeneity."""
    found = np.full((5, pools.count), np.nan)
    for block in plan(pools, row_cells=12):
        (span,) = replace(block, span_rows=len(y)).spans()
        found[:, block.ids] = _fitted(_Studies(span, y, v))
    return RandomEffects(*found)
