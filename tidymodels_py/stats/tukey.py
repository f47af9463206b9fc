"""The studentized range, for many tests at once. SciPy's takes milliseconds for each value.

With W the range of k standard normal values and S the root of a chi-squared over its degrees of
freedom, P(W / S > q) is the average of P(W > q S) over S. Both integrals are smooth and die away on
both sides, where the trapezoid rule is at its best.
"""

import functools
from collections.abc import Callable

import numpy as np

from ..arrays import Floats
from .distributions import critical_value, two_sided_p

# Beyond this range, the tail is below the smallest float.
_WIDEST = 56
# With fewer degrees of freedom, S is so spread out that it takes a finer grid.
_FEW_DF = 20
_BLOCK = 2000
# Where more tests share their degrees of freedom than this has points, it is interpolated.
_GRID = np.expm1(np.linspace(0, 3.5, 120))


@functools.lru_cache(maxsize=64)
def _log_tail_of_range(means: int) -> Callable[[Floats], Floats]:
    """Return log P(W > w) as a function of w."""
    from scipy.interpolate import CubicSpline
    from scipy.special import log_ndtr, logsumexp

    width = np.append(np.arange(0, 12, 0.02), np.arange(12, _WIDEST + 1, 0.25))[:, None]
    step = 0.1
    largest = width / 2 + np.arange(-9, 9, step)
    below = log_ndtr(largest)
    # The chance that not all of the others are within `width` of the largest.
    escapes = -np.expm1((means - 1) * np.log1p(-np.exp(log_ndtr(largest - width) - below)))
    density = (means - 1) * below - largest**2 / 2 + np.log(means * step / np.sqrt(2 * np.pi))
    return CubicSpline(width[:, 0], logsumexp(density + np.log(escapes + 1e-320), axis=1))


def _tail(q: Floats, means: int, df: Floats) -> Floats:
    from scipy.special import gammaln

    nodes = 800 if df[0] < _FEW_DF else 100
    q, df = q[:, None], df[:, None]
    # Most of the integral lies where a small S and a large W meet halfway.
    middle, spread = -np.log1p(q**2 / 2 / df) / 2, (2 * df) ** -0.5
    low, high = middle - 8 * spread - 25 / df, np.minimum(middle + 1.5, 0) + 8 * spread
    log_s = low + (high - low) * np.linspace(0, 1, nodes)
    constant = np.log(2) + df / 2 * (np.log(df / 2) - 1) - gammaln(df / 2)
    density = constant + df * (log_s - np.expm1(2 * log_s) / 2)
    tail = _log_tail_of_range(means)(np.minimum(q * np.exp(log_s), _WIDEST))
    return np.exp(density + tail).sum(axis=1) * (high - low)[:, 0] / (nodes - 1)


def _interpolated_tail(q: Floats, means: int, df: float) -> Floats:
    from scipy.interpolate import make_interp_spline

    known = np.log(_tail(_GRID, means, np.full(len(_GRID), df)))
    return np.exp(make_interp_spline(np.log1p(_GRID), known, k=7)(np.log1p(q)))


@np.errstate(all="ignore")
def tukey_p(statistic: Floats, means: Floats, df: Floats) -> Floats:
    """Return the p-values of t statistics for pairs among so many `means`. All have one shape."""
    p, q = two_sided_p(statistic, df), np.abs(statistic) * np.sqrt(2)
    wanted = (means > 2) & (p > 0)
    for count in np.unique(means[wanted]).astype(int).tolist():
        own = wanted & (means == count)
        normal = own & (df > 1e7)
        p[normal] = np.exp(_log_tail_of_range(count)(np.minimum(q[normal], _WIDEST)))
        own &= ~normal
        near = own & (q < _GRID[-1])
        distinct, tests = np.unique(df[near], return_counts=True)
        for shared in distinct[tests > len(_GRID)]:
            some = near & (df == shared)
            p[some], own[some] = _interpolated_tail(q[some], count, shared), False
        for some in (df < _FEW_DF, df >= _FEW_DF):
            rows = np.flatnonzero(own & some)
            for start in range(0, len(rows), _BLOCK):
                block = rows[start : start + _BLOCK]
                p.flat[block] = _tail(q.flat[block], count, df.flat[block])
    return np.minimum(p, 1)


@np.errstate(all="ignore")
def tukey_critical(level: float, means: Floats, df: Floats) -> Floats:
    """Return the multipliers that make the intervals of all pairs hold together."""
    shape = df.shape
    distinct, which = np.unique(means + 1j * np.nan_to_num(df, posinf=1e8), return_inverse=True)
    means, df = distinct.real, np.where(distinct.imag > 0, distinct.imag, np.nan)
    pairs = np.maximum(means * (means - 1) / 2, 1)

    def excess(log_t: Floats) -> Floats:
        return np.log(tukey_p(np.exp(log_t), means, df) / (1 - level))

    # Secant steps, from the multiplier of a single interval and from Bonferroni's.
    before, now = (np.log(critical_value(1 - (1 - level) / n, df)) for n in (1, pairs))
    was = excess(before)
    for _ in range(20):
        gap = excess(now)
        step = np.where(np.abs(gap) > 1e-10, gap * (now - before) / (gap - was), 0)
        if not step.any():
            break
        before, was, now = now, gap, now - step
    return np.exp(now)[which].reshape(shape)
