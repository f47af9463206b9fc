"""Standard errors and intervals from replicates, which lie along the first axis."""

import numpy as np

from ..arrays import Bools, Floats
from ..errors import FitWarning, warn


def _quantiles(ordered: Floats, count: Floats, share: Floats | float) -> Floats:
    """Interpolate among the first `count` sorted values. Beside an infinite one, it is that."""
    position = np.nan_to_num(share * np.maximum(count - 1, 0))
    low, high = (
        np.take_along_axis(ordered, rounded(position).astype(np.intp)[None], axis=0)[0]
        for rounded in (np.floor, np.ceil)
    )
    between = low + (high - low) * (position % 1)
    return np.where(np.isnan(share), np.nan, np.where(np.isfinite(between), between, low + high))


def _bca_shares(
    draws: Floats, estimate: Floats, count: Floats, acceleration: Floats, tail: float
) -> list[Floats]:
    """Return the shares of replicates below each limit (Efron, 1987)."""
    from scipy.special import ndtr, ndtri

    # A discrete statistic often equals its estimate, up to the solvers' precision.
    near = np.abs(draws - estimate) <= 1e-10 * np.abs(estimate)
    bias = ndtri((((draws < estimate) & ~near).sum(axis=0) + near.sum(axis=0) / 2) / count)
    shifted = (bias + ndtri(share) for share in (tail, 1 - tail))
    return [ndtr(bias + z / np.maximum(1 - acceleration * z, 0)) for z in shifted]


def summarise(
    draws: Floats, estimate: Floats, conf_level: float, acceleration: Floats | None = None
) -> dict[str, Floats]:
    """Return the columns of percentile intervals, or with an `acceleration` of BCa intervals.

    NaN is a value that a replicate could not give. It is left out and counted, and a value that
    most replicates could not give has no interval. An infinite value counts in the interval.
    """
    times, expected, tail = len(draws), ~np.isnan(estimate), (1 - conf_level) / 2
    finite = np.isfinite(draws)
    count, size = times - np.isnan(draws).sum(axis=0), finite.sum(axis=0)
    centred = np.where(finite, draws - np.sum(draws, axis=0, where=finite) / size, 0)
    spread = np.sqrt(np.einsum("i...,i...->...", centred, centred) / (size - 1))
    shares: list[Floats] = [np.array(tail), np.array(1 - tail)]
    if acceleration is not None:
        shares = _bca_shares(draws, estimate, count, acceleration, tail)
    ordered = np.sort(draws, axis=0)
    low, high = (_quantiles(ordered, count, share) for share in shares)
    given = expected & (2 * count >= times) & (count > 1)
    _report(times, expected, given, count, size)
    if (given & ~(np.minimum(shares[0], 1 - shares[1]) * (count + 1) >= 1 - 1e-9)).any():
        warn(FitWarning, "Some limits lie beyond the most extreme replicate; raise times.")
    return {
        "std_error": np.where(given & (2 * size >= times) & (size > 1), spread, np.nan),
        "conf_low": np.where(given, low, np.nan),
        "conf_high": np.where(given, high, np.nan),
        "n_replicates": count * expected,
        "n_infinite": (count - size) * expected,
    }


def _report(times: int, expected: Bools, given: Bools, count: Floats, finite: Floats) -> None:
    if (short := expected & (count < times)).any():
        none = int((expected & ~given).sum())
        warn(
            FitWarning,
            f"{short.sum():,} of {expected.sum():,} values could not be estimated in up to "
            f"{times - count[short].min():,} of {times:,} replicates, which their intervals leave "
            "out; see n_replicates and glance()."
            + f" {none:,} lack most replicates and have no interval."
            * bool(none),
        )
    if (endless := expected & (finite < count)).any():
        warn(
            FitWarning,
            f"Separation makes {endless.sum():,} values infinite in up to "
            f"{(count - finite)[endless].max():,} of {times:,} replicates. Those count in the "
            "intervals but not in std_error, which is therefore too small; see n_infinite.",
        )
