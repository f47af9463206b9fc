"""Cut numbers into intervals. Breaks that come from the data are kept for new rows."""

import functools
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats
from .learned import floats
from .scope import Scope

MOST_BINS = 10_000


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


def _even_edges(x: Floats, count: int) -> Floats:
    low, high = x[np.isfinite(x)].min(), x[np.isfinite(x)].max()
    margin = ((high - low) or abs(low) or 1) / 1000
    return np.r_[low - margin, np.linspace(low, high, count + 1)[1:-1], high + margin]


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

    def learn() -> Floats:
        counted = scope is not None and not np.ndim(breaks)
        return _even_edges(x, int(breaks)) if counted else np.sort(floats(pd.Series(breaks)))

    edges = learn() if scope is None else scope.remember(learn)
    if len(edges) < 2 or not (np.diff(edges) > 0).all():
        raise ValueError("it needs two or more breaks, all different")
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
