"""The marks that several plots draw: clouds of points, named rows and trends."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..arrays import Array, Bools, Floats, Ints
from .canvas import AS_TYPED, BLUE, COLORS, MARKERS, ORANGE, line_count, text_inches, wrapped

#: A cloud of more points than this is thinned to one for each cell of a grid.
MOST_POINTS = 5_000
CELLS = 150
MOST_NAMED_ROWS = 150
#: Up to this many rows are drawn roomily, with full-sized marks.
FEW_ROWS = 40
#: The letters in a line of a level's name.
NAME_WIDTH = 22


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


def tint(color: str, depth: float) -> tuple[float, ...]:
    """Mix a colour with white, by a `depth` down to -1, or with black, up to 1."""
    from matplotlib.colors import to_rgb

    base = np.array(to_rgb(color))
    return tuple(base + (1 - base) * max(-depth, 0) - base * max(depth, 0))


def cloud(
    ax: Any,
    x: Floats,
    y: Floats,
    color: str = BLUE,
    marker: str = "o",
    gid: str = "points",
    log_x: bool = False,
) -> None:
    """Draw the finite points; where they are thinned, a darker one stands for more."""
    finite = np.isfinite(x) & np.isfinite(y)
    if not finite.all():
        x, y = x[finite], y[finite]
    style = {"marker": marker, "linewidths": 0, "gid": gid, "zorder": 2}
    if len(x) <= MOST_POINTS:
        ax.scatter(x, y, s=22 if len(x) < 300 else 9, color=color, alpha=0.7, **style)
        return
    kept, counts = thinned(np.log(x) if log_x else x, y)
    order = np.argsort(counts, kind="stable")
    kept, depth = kept[order], np.log(counts[order]) / np.log(max(counts.max(), 50))
    # From a tint of the colour, through the colour, to a shade of it, in a few steps.
    steps = np.rint(depth * 6) / 6
    for step in np.unique(steps):
        own = kept[steps == step]
        ax.scatter(x[own], y[own], s=9, color=tint(color, step - 0.45), rasterized=True, **style)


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
    ax.plot(
        x, weight @ y - slope * centre[:, 0], color=ORANGE, linewidth=1.4, zorder=3, gid="trend"
    )


def name_rows(ax: Any, names: Sequence[str], most: int = MOST_NAMED_ROWS, width: int = 40) -> None:
    """Name the rows 0, 1, ... from the top down; of very many, only some."""
    count = len(names)
    rows = range(0, count, math.ceil(count / most))
    ax.set_yticks(rows, [wrapped(names[row], width) for row in rows], **AS_TYPED)
    ax.set_ylim(count - 0.5 + count // 100, -0.5 - count // 100)
    ax.tick_params(axis="y", length=0, pad=6)


def guide_rows(ax: Any, count: int) -> None:
    """Shade every other row, to lead the eye from a name to its marks."""
    from matplotlib.collections import PolyCollection

    tops = np.arange(0, count if 1 < count <= MOST_NAMED_ROWS else 0, 2) - 0.5
    stripes = [[(0, top), (1, top), (1, top + 1), (0, top + 1)] for top in tops]
    style: dict[str, Any] = {"color": "#888888", "alpha": 0.08, "linewidth": 0, "zorder": 0}
    stripe = PolyCollection(stripes, transform=ax.get_yaxis_transform(), **style)
    ax.add_collection(stripe, autolim=False)


def name_columns(ax: Any, names: Sequence[str], most: int = 16) -> None:
    """Name the positions 0, 1, ... along the bottom; of very many, only some."""
    shown = range(0, len(names), math.ceil(len(names) / most))
    slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if _crowded(names) else {}
    width = NAME_WIDTH if len(shown) <= 8 else 2 * NAME_WIDTH
    ax.set_xticks(shown, [wrapped(names[i], width) for i in shown], **slant, **AS_TYPED)
    ax.set_xlim(-0.5, len(names) - 0.5)


def _crowded(names: Sequence[str]) -> bool:
    return (max(map(len, names), default=0) + 1) * len(names) > 36


def columns_height(names: Sequence[str]) -> float:
    """Return the further inches that the names of `name_columns` need, if they are slanted."""
    width = NAME_WIDTH if len(names) <= 8 else 2 * NAME_WIDTH
    return 0.8 * text_inches(names, width) if _crowded(names) else 0


def rows_height(names: Sequence[str], series: int = 1) -> float:
    """Return the inches that some named rows need."""
    lines = max(map(line_count, names[:MOST_NAMED_ROWS]))
    each = 0.17 * lines + (0.1 if len(names) <= FEW_ROWS else 0)
    if series > 1:
        each = max(each, 0.1 + 0.1 * series)
    return 0.7 + each * min(len(names), MOST_NAMED_ROWS)


def dodged(row: Array, series: Ints, count: int) -> Array:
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
    color, small = COLORS[series], len(value) > FEW_ROWS
    if ends is not None:
        # One line broken by NaN is far quicker to make and to draw than a line for each interval.
        x, y = np.vstack([ends, np.full(len(value), np.nan)]).T.ravel(), np.repeat(height, 3)
        line = {
            "color": tint(color, -0.6 if small else 0),
            "linewidth": 1.4,
            "solid_capstyle": "butt",
        }
        ax.plot(x, y, gid="intervals", rasterized=len(value) > MOST_POINTS, **line)
    style: dict[str, Any] = {"color": color, "marker": MARKERS[series], "ls": ""}
    size = 2.5 if small else 5.5
    hollow = np.zeros(len(value), dtype=bool) if hollow is None else hollow
    # Without an outline, a mark takes half as long to draw.
    ax.plot(value[~hollow], height[~hollow], ms=size + 1, mew=0, gid="points", **style)
    if hollow.any():
        style.update(ms=size, mfc="white", clip_on=False)
        ax.plot(value[hollow], height[hollow], gid="unsettled", **style)
