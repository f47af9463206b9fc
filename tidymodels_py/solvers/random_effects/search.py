"""Find the variances of greatest likelihood, by Newton's method for all fits at once.

The search moves a root L of the covariance, which no bound constrains. A variance of zero or a
perfect correlation is then a stationary point like any other, and is reached as quickly.
"""

from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from ...arrays import Bools, Floats, Ints, diagonal, dot, transposed
from .likelihood import Likelihood, Point

_MOST_STEPS, _MOST_HALVINGS = 60, 20
# Newton's method squares the error, so a step this short, or of so little gain, is the last.
_LAST_STEP, _LAST_GAIN = 2e-5, 1e-12
# No step multiplies a standard deviation by more than e to this power.
_LONGEST_STEP = 1.5
# How far to go along a direction in which the deviance bends down, however level it is.
_ESCAPE = 0.25
# A curvature below this is none: the data say nothing about that direction.
_FLAT = 1e-4
# The rounding in a deviance, for each row: the least, what each unit of variance can add, and the
# most that is allowed for. Its square root is the step in the differences that give the Hessian.
_ROUNDING, _ROUNDING_BY_VARIANCE, _MOST_ROUNDING = 1e-12, 1e-15, 1e-7
# With a standard deviation this many times the residual one, the residuals are only rounding.
_ENDLESS = 1e10
# A standard deviation below this, in errors of a cluster's own estimate, is tried at zero.
_NEARLY_ZERO = 1e-2
# A peak whose coordinates are all known to this standard error, and are this many errors away from
# zero, is taken to be the only one.
_SHARP, _CLEAR = 0.3, 3.0
# The standard deviations from which any other fit is searched again.
_OTHER_STARTS = (0.0, 3.0, 50.0)
# Such a search is not begun from this far above the known peak's deviance.
_HOPELESS = 100.0
# It is given up once no covariance is further than this from the known peak's.
_NEAR = 0.2


class _Chart(NamedTuple):
    """Coordinates around one root, in which the deviance is nearly a quadratic.

    Each term's covariance is turned to its principal `axes`, the longest first, so that a zero
    comes last and leaves the others well defined. A length's coordinate is its arcsinh: like a
    logarithm, but passing through zero. The others fill the triangles below the diagonal.
    """

    axes: Floats
    lengths: Floats
    row: Ints
    column: Ints

    @classmethod
    def around(cls, root: Floats, terms: list[slice]) -> tuple["_Chart", Floats]:
        """Return the chart, and the rotation that takes `root` to the chart's own."""
        axes, back, lengths = np.zeros(root.shape), np.zeros(root.shape), np.abs(diagonal(root))
        diagonal(axes)[...], diagonal(back)[...] = 1, np.copysign(1, diagonal(root))
        free = np.zeros(root.shape[1:], dtype=bool)
        for term in terms:
            free[term, term] = True
            if term.stop - term.start > 1:
                block = slice(None), term, term
                axes[block], lengths[:, term], back[block] = np.linalg.svd(root[block])
        return cls(axes, lengths, *np.nonzero(np.tril(free))), transposed(back)

    def take(self, ids: Ints) -> "_Chart":
        return self._replace(axes=self.axes[ids], lengths=self.lengths[ids])

    @property
    def rounding(self) -> Floats:
        """The rounding that each row adds to a deviance near here."""
        return np.clip(
            _ROUNDING_BY_VARIANCE * self.lengths.max(axis=1) ** 2, _ROUNDING, _MOST_ROUNDING
        )

    def _angles(self, step: Floats) -> Floats:
        return np.arcsinh(self.lengths)[:, self.row] + step * (self.row == self.column)

    def root(self, step: Floats) -> Floats:
        """Return the roots at some (fits, coordinates)."""
        angles, lower = self._angles(step), np.zeros(self.axes.shape)
        entries = np.where(self.row == self.column, np.sinh(angles), np.cosh(angles) * step)
        lower[:, self.row, self.column] = entries
        return self.axes @ lower

    def gradient(self, step: Floats, point: Point) -> Floats:
        """Return the gradient in the coordinates."""
        turned = transposed(self.axes) @ point.gradient
        return turned[:, self.row, self.column] * np.cosh(self._angles(step))


@dataclass
class Peak:
    """Where each fit's search ended.

    Attributes
    ----------
    rank
        (fits, Q): whether each principal axis of a term has any variance.
    cov_slopes
        (fits, parameters, p, p): how the coefficients' covariance changes along uncorrelated
        combinations of the variance parameters, each scaled to a curvature of 1.
    is_flat, is_clear
        Whether some variances can change at no cost; whether the peak is surely the only one.
    """

    root: Floats
    rank: Bools
    deviance: Floats
    coef: Floats
    cov_root: Floats
    scale: Floats
    cov_slopes: Floats
    converged: Bools
    is_flat: Bools
    is_clear: Bools

    def take(self, ids: Ints) -> "Peak":
        """Return the peaks of some fits."""
        return Peak(*(getattr(self, field.name)[ids] for field in fields(self)))

    def put(self, ids: Ints, other: "Peak", which: Bools) -> None:
        """Write in some fits of a search of the fits `ids`."""
        for field in fields(self):
            getattr(self, field.name)[ids[which]] = getattr(other, field.name)[which]


def _covariance(point: Point) -> Floats:
    return point.cov_root @ transposed(point.cov_root)


def _derivatives(
    likelihood: Likelihood, chart: _Chart, point: Point
) -> tuple[Floats, Floats, Floats]:
    """Return the gradient and Hessian of the deviance, and the slopes of the covariance."""
    size = np.sqrt(chart.rounding)[:, None]
    nudges = np.eye(len(chart.row))[:, None] * size
    gradient, covariance = chart.gradient(0 * nudges[0], point), _covariance(point)
    bends, slopes = [], []
    for nudge, near in zip(nudges, likelihood.at_each(list(map(chart.root, nudges))), strict=True):
        bends.append(chart.gradient(nudge, near) - gradient)
        slopes.append(_covariance(near) - covariance)
    hessian, cov_slopes = np.stack(bends, axis=1) / size[..., None], np.stack(slopes, axis=1)
    return gradient, (hessian + transposed(hessian)) / 2, cov_slopes / size[..., None, None]


def _newton_step(
    gradient: Floats, bends: Floats, directions: Floats, rounding: Floats
) -> tuple[Floats, Bools]:
    """Return a step downhill, given the Hessian's eigenvectors, and whether it is the last."""
    slope = (gradient[:, None] @ directions)[:, 0]
    along = np.abs(slope) / np.maximum(np.abs(bends), _FLAT)
    along = np.where(bends < -_FLAT, np.maximum(along, _ESCAPE), along)
    short = along.max(axis=1) < np.maximum(_LAST_STEP, np.sqrt(rounding))
    last = short | (dot(along, np.abs(slope)) < _LAST_GAIN)
    step = (directions @ np.copysign(np.minimum(along, _LONGEST_STEP), -slope)[..., None])[..., 0]
    return step, last & (bends[:, 0] >= -_FLAT)


def _descend(
    likelihood: Likelihood, chart: _Chart, step: Floats, point: Point
) -> tuple[Floats, Bools]:
    """Halve each step until the deviance does not rise. Return the roots, and which moved.

    `point` is updated to the new roots.
    """
    root, ids = chart.root(0 * step), np.arange(len(step))
    ceiling = point.deviance + chart.rounding * likelihood.df
    for halvings in range(_MOST_HALVINGS):
        tried = chart.take(ids).root(step[ids] / 2**halvings)
        found = likelihood.take(ids).at(tried)
        lower = found.deviance <= ceiling[ids]
        for target, values in zip((root, *point), (tried, *found), strict=True):
            target[ids[lower]] = values[lower]
        if not len(ids := ids[~lower]):
            break
    return root, ~np.isin(np.arange(len(step)), ids)


def _is_near(root: Floats, other: Floats) -> Bools:
    """Return whether two covariances are close, beside the variance of a cluster's own estimate."""
    first, second = root @ transposed(root), other @ transposed(other)
    spread = np.sqrt(1 + diagonal(second))
    return (np.abs(first - second) / spread[:, None] / spread[..., None]).max(axis=(1, 2)) < _NEAR


def _climb(
    likelihood: Likelihood, root: Floats, terms: list[slice], known: Peak | None = None
) -> Peak:
    """Search from one start. A search that is bound for a `known` peak stops short."""
    point, ids, peak = likelihood.at(root), np.arange(len(root)), None
    for steps in range(1, _MOST_STEPS + 1):
        chart, rotation = _Chart.around(root, terms)
        point = point._replace(gradient=point.gradient @ rotation)
        gradient, hessian, slopes = _derivatives(likelihood, chart, point)
        sound = np.isfinite(hessian).all(axis=(1, 2)) & np.isfinite(point.deviance)
        bends, directions = np.linalg.eigh(np.where(sound[:, None, None], hessian, 0))
        step, last = _newton_step(
            np.where(sound[:, None], gradient, 0), bends, directions, chart.rounding
        )
        root, moved = _descend(likelihood, chart, step, point)

        # The coordinates' covariance is twice the inverse of the deviance's Hessian.
        spread = directions / np.sqrt(np.where(bends > _FLAT, bends, np.inf))[:, None]
        errors = np.sqrt(2 * dot(spread, spread))
        distance = np.arcsinh(chart.lengths)[:, chart.column]
        is_flat = bends[:, 0] <= _FLAT
        here = Peak(
            root,
            np.ones(chart.lengths.shape, dtype=bool),
            point.deviance,
            point.coef,
            point.cov_root,
            point.scale,
            np.einsum("fkd,fkab->fdab", spread, slopes),
            last & sound & (chart.lengths < _ENDLESS).all(axis=1),
            is_flat,
            ~is_flat & (errors < np.minimum(_SHARP, distance / _CLEAR)).all(axis=1),
        )
        going = ~last & moved & (steps < _MOST_STEPS)
        if known is not None:
            bound = _is_near(root, known.root[ids]) & (point.deviance >= known.deviance[ids])
            going &= ~(bound & known.converged[ids])
        peak = peak or here
        peak.put(ids, here, ~going)
        if not len(kept := np.flatnonzero(going)):
            break
        likelihood, root, ids = likelihood.take(kept), root[kept], ids[kept]
        point = Point(*(values[kept] for values in point))
    assert peak is not None
    return peak


def _settle_on_boundary(likelihood: Likelihood, peak: Peak, terms: list[slice]) -> None:
    """Make exactly zero the variances that do no better than that."""
    chart, _ = _Chart.around(peak.root, terms)
    for limit in (_NEARLY_ZERO, _NEARLY_ZERO**2):  # of two small variances, one may be real
        rank = chart.lengths >= limit
        if not len(ids := np.flatnonzero(~rank.all(axis=1) & peak.rank.all(axis=1))):
            return
        root = (chart.axes * (chart.lengths * rank)[:, None])[ids]
        point = likelihood.take(ids).at(root)
        good = point.deviance <= (peak.deviance + chart.rounding * likelihood.df)[ids]
        peak.root[ids[good]], peak.rank[ids[good]] = root[good], rank[ids[good]]
        for name in ("deviance", "coef", "cov_root", "scale"):
            getattr(peak, name)[ids[good]] = getattr(point, name)[good]


def highest_peak(likelihood: Likelihood, start: Floats, terms: list[slice]) -> Peak:
    """Maximise each likelihood from (fits, Q) standard deviations, and from others if in doubt.

    `terms` are the blocks of the root. Z must be scaled so that a typical cluster has Z'Z = I.
    """
    identity = np.eye(start.shape[1])
    peak = _climb(likelihood, start[:, None] * identity, terms)
    doubted, beaten = ~(peak.is_clear & peak.converged), np.zeros(len(start), dtype=bool)
    for length in _OTHER_STARTS if doubted.any() else ():
        root, ids = length * identity * ~likelihood.idle[:, None], np.flatnonzero(doubted)
        rise = likelihood.take(ids).at(root[ids]).deviance - peak.deviance[ids]
        if not len(ids := ids[~((rise > _HOPELESS) & peak.converged[ids])]):
            continue
        known = peak.take(ids)
        other = _climb(likelihood.take(ids), root[ids], terms, known)
        gain = known.deviance - other.deviance
        margin = 100 * _Chart.around(known.root, terms)[0].rounding * likelihood.df[ids]
        peak.put(ids, other, other.converged & ~(gain < np.where(known.converged, margin, -margin)))
        # A search that runs off towards an exact fit has no estimates to offer, but is a warning.
        beaten[ids] |= ~other.converged & (gain > margin)
    peak.converged &= ~beaten
    _settle_on_boundary(likelihood, peak, terms)
    return peak
