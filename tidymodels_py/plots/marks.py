"""The marks that several plots draw: clouds of points, named rows and trends."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..arrays import Bools, Floats, Ints
from .canvas import AS_TYPED, BLUE, COLORS, MARKERS, ORANGE, wrapped

#: A cloud of more points than this is thinned to one for each cell of a grid.
MOST_POINTS = 5_000
CELLS = 150
MOST_NAMED_ROWS = 60


def _cells(values: Floats) -> Ints:
    low, high = values.min(), values.max()
    return ((values - low) * ((CELLS - 1) / (high - low) if high > low else 0)).astype(np.intp)


def thinned(x: Floats, y: Floats) -> tuple[Ints, Ints]:
    """Return one point for each occupied cell of a fine grid, and how many each stands for.

    A cell is smaller than a marker, so a point that stands apart is always drawn.
    """
    cell = _cells(x) * CELLS + _cells(y)
    counts = np.bincount(cell)
    chosen = np.zeros(len(counts), dtype=np.intp)
    chosen[cell] = np.arange(len(cell))
    ends = np.array([x.argmin(), x.argmax(), y.argmin(), y.argmax()])
    kept = np.union1d(chosen[counts > 0], ends)
    return kept, counts[cell[kept]]


def cloud(
    ax: Any, x: Floats, y: Floats, color: str = BLUE, marker: str = "o", gid: str = "points"
) -> None:
    """Draw the finite points; where they are thinned, a darker one stands for more."""
    from matplotlib.colors import to_rgb

    finite = np.isfinite(x) & np.isfinite(y)
    if not finite.all():
        x, y = x[finite], y[finite]
    style = {"marker": marker, "linewidths": 0, "gid": gid, "zorder": 2}
    if len(x) <= MOST_POINTS:
        ax.scatter(x, y, s=22 if len(x) < 300 else 9, color=color, alpha=0.7, **style)
        return
    kept, counts = thinned(x, y)
    order = np.argsort(counts, kind="stable")
    kept, depth = kept[order], np.log(counts[order]) / np.log(max(counts.max(), 50))
    # From a tint of the colour, through the colour, to a shade of it, in a few steps.
    steps = np.rint(depth * 6) / 6
    base = np.array(to_rgb(color))
    for step in np.unique(steps):
        shade = base + (1 - base) * max(0.3 - step, 0) - base * max(step - 0.3, 0)
        own = kept[steps == step]
        ax.scatter(x[own], y[own], s=9, color=tuple(shade), rasterized=True, **style)


def clouds(ax: Any, x: Floats, y: Floats, series: Ints | None) -> None:
    """Draw points in the colour of their series, if they have one."""
    if series is None:
        cloud(ax, x, y)
        return
    for i in range(series.max(initial=0) + 1):
        cloud(ax, x[series == i], y[series == i], COLORS[i], MARKERS[i])


def trend(ax: Any, x: Floats, y: Floats) -> None:
    """Draw a local linear smooth over two thirds of the points, computed from up to 200 bins."""
    finite = np.isfinite(x) & np.isfinite(y)
    x, y = x[finite], y[finite]
    if len(x) < 8 or np.ptp(x) <= 1e-12 * np.abs(x).max():
        return
    edges = np.unique(np.quantile(x[:: len(x) // 20_000 + 1], np.linspace(0, 1, 201)[1:-1]))
    which = np.searchsorted(edges, x)
    n = np.bincount(which)
    x, y = (np.bincount(which, values)[n > 0] / n[n > 0] for values in (x, y))
    gap = x - x[:, None]
    reach = np.quantile(np.abs(gap), 2 / 3, axis=1, keepdims=True)
    weight = n[n > 0] * np.clip(1 - np.abs(gap / reach) ** 3, 0, 1) ** 3
    weight /= weight.sum(axis=1, keepdims=True)
    centre = (weight * gap).sum(axis=1, keepdims=True)
    spread = (weight * (gap - centre) ** 2).sum(axis=1)
    slope = np.where(spread > 1e-12 * reach[:, 0] ** 2, (weight * (gap - centre)) @ y / spread, 0)
    ax.plot(x, weight @ y - slope * centre[:, 0], color=ORANGE, linewidth=1.4, gid="trend")


def name_rows(ax: Any, count: int, name: Callable[[int], str]) -> None:
    """Name the rows 0, 1, ... from the top down; of very many, only some."""
    rows = range(0, count, math.ceil(count / MOST_NAMED_ROWS))
    ax.set_yticks(rows, [wrapped(name(row)) for row in rows], **AS_TYPED)
    ax.set_ylim(count - 0.5 + count // 100, -0.5 - count // 100)
    ax.tick_params(axis="y", length=0)


def name_columns(ax: Any, names: Sequence[str], most: int = 16) -> None:
    """Name the positions 0, 1, ... along the bottom; of very many, only some."""
    shown = range(0, len(names), math.ceil(len(names) / most))
    crowded = (max(map(len, names)) + 1) * len(shown) > 36
    slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    ax.set_xticks(shown, [wrapped(names[i]) for i in shown], **slant, **AS_TYPED)
    ax.set_xlim(-0.5, len(names) - 0.5)


def rows_height(names: Sequence[str], series: int = 1) -> float:
    """Return the inches that some named rows need."""
    lines = max(wrapped(name).count("\n") + 1 for name in names[:MOST_NAMED_ROWS])
    each = max(0.1 + 0.17 * lines, 0.1 + 0.1 * series)
    return 0.7 + each * min(len(names), MOST_NAMED_ROWS)


def dodged(row: Ints, series: Ints, count: int) -> Floats:
    """Return the heights at which the series of each row sit side by side."""
    return row + (series - (count - 1) / 2) * min(0.25, 0.75 / count)


def intervals(
    ax: Any,
    height: Floats,
    value: Floats,
    ends: Floats | None,
    series: int = 0,
    hollow: Bools | None = None,
) -> None:
    """Draw one series of points, each with the interval in its column of the (2, n) `ends`."""
    from matplotlib.collections import LineCollection

    color, small = COLORS[series], len(value) > MOST_NAMED_ROWS
    if ends is not None:
        segments = np.stack([ends.T, np.column_stack([height, height])], axis=2)
        lines = LineCollection(list(segments), colors=color, linewidths=1.4, gid="intervals")
        lines.set(alpha=0.3 if small else 1, rasterized=small)
        ax.add_collection(lines, autolim=False)
        known = segments.reshape(-1, 2)
        ax.update_datalim(known[np.isfinite(known).all(axis=1)])
    style = {"color": color, "marker": MARKERS[series], "ms": 2.5 if small else 5.5, "ls": ""}
    hollow = np.zeros(len(value), dtype=bool) if hollow is None else hollow
    ax.plot(value[~hollow], height[~hollow], gid="points", **style)
    if hollow.any():
        ax.plot(value[hollow], height[hollow], mfc="white", clip_on=False, gid="unsettled", **style)
