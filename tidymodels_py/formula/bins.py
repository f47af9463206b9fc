"""Cut numbers into intervals. Breaks that come from the data are kept for new rows."""

import functools
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats, Ints
from .learned import floats
from .scope import Scope

MOST_BINS = 10_000
_NEEDS_BREAKS = "it needs two or more breaks, all different"


def _binned(x: Floats, edges: Floats, levels: Any, right: bool, closed: bool) -> Any:
    """With `closed`, the outermost edge on the open side belongs to its interval too."""
    codes = np.searchsorted(edges, x, side="left" if right else "right") - 1
    if closed:
        codes[x == edges[0 if right else -1]] = 0 if right else len(edges) - 2
    codes[(codes > len(edges) - 2) | np.isnan(x)] = -1
    if levels is None:
        return np.where(codes < 0, np.nan, codes)
    if len(levels) != len(edges) - 1:
        raise ValueError("it needs one distinct label for each interval")
    return pd.Categorical.from_codes(codes, levels, ordered=True)


def _check_count(bins: Any) -> None:
    if not np.ndim(bins) and bins not in range(1, MOST_BINS + 1):
        raise ValueError(f"it needs the breaks, or a number of intervals up to {MOST_BINS:,}")


def _even_edges(scope: Scope, x: Floats, count: int) -> Floats:
    """Return each group's (groups, count + 1) breaks, which reach just beyond its values."""
    low, high = scope.groups.keeping(np.isfinite(x)).extremes(x)
    margin = np.where(high > low, high - low, np.where(low == 0, 1, np.abs(low))) / 1000
    edges = low[:, None] + np.arange(count + 1) * ((high - low) / count)[:, None]
    edges[:, 0], edges[:, -1] = low - margin, high + margin
    unusable = ~(np.diff(edges).min(axis=1) > 0)
    scope.fail(unusable, _NEEDS_BREAKS)
    return np.where(unusable[:, None], np.nan, edges)


def _rounded(edges: Floats) -> Floats:
    """Round each group's breaks as pandas labels them: to three digits, or more if they tie."""
    zeros = np.where((np.abs(edges) < 1) & (edges != 0), np.ceil(-np.log10(np.abs(edges))) - 1, 0)
    shown, tied = edges.copy(), np.ones(len(edges), dtype=bool)
    for digits in range(3, 20):
        unit = 10.0 ** (digits + zeros[tied])
        shown[tied] = np.rint(edges[tied] * unit) / unit
        if not (tied := (np.diff(shown) == 0).any(axis=1)).any():
            break
    return shown


def _evenly_cut(x: Floats, edges: Floats, group: Ints, labels: Any, right: bool) -> Any:
    """Cut each row at its group's breaks. Without labels, groups have levels of their own."""
    codes = np.full(len(x), -1)
    for edge in edges.T:
        codes += x > edge[group] if right else x >= edge[group]
    count = edges.shape[1] - 1
    codes[codes == count] = -1
    if labels is False:
        return np.where(codes < 0, np.nan, codes + 1)
    if labels is not None:
        levels = pd.cut([0], count, labels=labels).categories
        return pd.Categorical.from_codes(codes, levels, ordered=True)
    shown = _rounded(edges)
    level, sides = pd.factorize((shown[:, :-1] + 1j * shown[:, 1:]).ravel(), sort=True)
    levels = pd.IntervalIndex.from_arrays(sides.real, sides.imag, "right" if right else "left")
    codes = np.where(codes < 0, -1, level[group * count + codes])
    return pd.Categorical.from_codes(codes, levels, ordered=True)


def cut(
    scope: Scope | None,
    x: Any,
    breaks: Any = None,
    labels: Any = None,
    include_lowest: bool = False,
    right: bool = True,
) -> Any:
    """R's ``cut``. It has no scope when the formula lists the breaks."""
    x = floats(x)
    _check_count(breaks)
    if scope is not None and not np.ndim(breaks):
        each = scope.remember(lambda: _even_edges(scope, x, int(breaks)))
        return _evenly_cut(x, each, scope.groups.codes, labels, right)

    def learn() -> Floats:
        return np.sort(floats(pd.Series(breaks)))

    edges = learn() if scope is None else scope.remember(learn)
    if len(edges) < 2 or not (np.diff(edges) > 0).all():
        raise ValueError(_NEEDS_BREAKS)
    if labels is False:
        return _binned(x, edges, None, right, include_lowest) + 1
    levels = pd.cut(edges, edges, right=right, labels=labels).categories
    return _binned(x, edges, levels, right, include_lowest)


def _from_pandas(name: str, scope: Scope, x: Any, *args: Any, **options: Any) -> Any:
    x = floats(x)
    given = dict(zip(["bins", "right"] if name == "cut" else ["q"], args, strict=False)) | options
    _check_count(given.get("bins", given.get("q")))

    def learn() -> tuple[Floats, Any]:
        binned, edges = getattr(pd, name)(x, *args, **options, retbins=True)
        return np.asarray(edges, dtype=float), getattr(binned, "categories", None)

    right = given.get("right", True)
    closed = name == "qcut" or (right and given.get("include_lowest", False))
    edges, levels = scope.remember(learn)
    return _binned(x, edges, levels, right, closed)


#: What the calls become: ``cut``, ``pd.cut`` and ``pd.qcut``.
BINS: dict[str, Any] = {
    "cut": cut,
    **{f"_{name}": functools.partial(_from_pandas, name) for name in ("cut", "qcut")},
}
