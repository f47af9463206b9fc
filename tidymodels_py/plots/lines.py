"""Draw estimates along an axis, as lines with bands."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..arrays import Floats, Ints
from ..captions import Split, split
from ..data.table import numbers
from ..display.ratios import interval_ends
from .canvas import COLORS, MARKERS, MOST_LINES, Canvas, canvas, line_style, rule, swatch
from .inputs import shares
from .marks import MOST_POINTS, cloud, dodged, thinned
from .scales import Axis, ratio_ticks

MOST_MARKED = 12
#: A limit so many times the largest prediction is as good as infinite, as under separation.
_VAST = 1e6


class Upright(NamedTuple):
    """The upright axis: of predictions, or of contrasts and coefficients, perhaps as ratios."""

    name: str
    contrasts: bool = False
    ratios: bool = False

    def shown(self, values: Any) -> Any:
        return np.exp(values) if self.ratios else values

    def apply(self, ax: Any, values: Floats, edges: dict[str, float]) -> None:
        """Give ratios a log axis, mark the line of no difference, and cut at any `edges`."""
        if self.ratios:
            known = np.append(values[np.isfinite(values) & (values > 0)], 1)
            ratio_ticks(ax, np.array([known.min(), known.max()]), upright=True)
        if self.contrasts:
            rule(ax, y=float(self.ratios))
        if edges:
            ax.set_ylim(**{side: self.shown(edge) for side, edge in edges.items()})


def draw_lines(
    table: pd.DataFrame,
    x: Any,
    lines: Split,
    panels: Split,
    titles: list[str],
    scale: Upright,
    ax: Any,
    one_scale: bool = True,
) -> tuple[Canvas, str]:
    """Draw a table against its column `x`. Return also a note, if any interval is cut."""
    axis = Axis.read(table[x])
    size = axis.panel_size(3.1, 3.2 if panels.size == 1 else 2.5)
    remedy, overlay = "Vary fewer columns, or name them in color=.", not axis.names
    made = canvas(ax, titles, size, sharex=True, sharey=one_scale, remedy=remedy, overlay=overlay)
    marked = bool(axis.names) or split(table, [x]).size <= MOST_MARKED
    styles = [_style(i, marked, not axis.names) for i in range(min(lines.size, MOST_LINES))]
    estimate = numbers(table, "estimate")
    ends, edges = _within_reach(estimate, interval_ends(table))
    estimate, ends = scale.shown(estimate), None if ends is None else scale.shown(ends)
    _draw(made, estimate, ends, axis, lines, panels, styles)
    values = estimate[None] if ends is None else np.vstack([ends, estimate])
    for one, rows in zip(made.axes, shares(panels), strict=True):
        scale.apply(one, (values if one_scale else values[:, rows]).ravel(), edges)
    made.describe(str(x), scale.name)
    _legend(made, lines, styles)
    return made, "An interval that reaches the edge goes on far beyond it." if edges else ""


def _within_reach(estimate: Floats, ends: Floats | None) -> tuple[Floats | None, dict[str, float]]:
    """Cut limits that would flatten all the rest; return them, and the edges that cut any."""
    known = estimate[np.isfinite(estimate)]
    if ends is None or not (vast := np.abs(ends) > _VAST * np.abs(known).max(initial=1)).any():
        return ends, {}
    shown = np.concatenate([known, ends[np.isfinite(ends) & ~vast], [0]])
    room = 0.3 * max(np.ptp(shown), 1e-3)
    low, high = shown.min() - room, shown.max() + room
    edges = {"bottom": low} if (ends < low).any() else {}
    if (ends > high).any():
        edges["top"] = high
    return np.clip(ends, low, high), edges


def _draw(
    made: Canvas,
    estimate: Floats,
    ends: Floats | None,
    axis: Axis,
    lines: Split,
    panels: Split,
    styles: list[Any],
) -> None:
    """Draw each panel's estimates, with bands or, against levels, with intervals."""
    known = ~np.isnan(estimate + axis.position)
    for ax, rows in zip(made.axes, shares(panels), strict=True):
        rows = rows[known[rows]]
        rows = rows[np.lexsort((axis.position[rows], lines.codes[rows]))]
        if lines.size > MOST_LINES:
            _draw_many(ax, axis.position[rows], estimate[rows], lines.codes[rows])
        else:
            for i, style in enumerate(styles):
                own = rows[lines.codes[rows] == i]
                at = axis.position[own]
                at = dodged(at, np.array(i), lines.size) if axis.names else at
                ax.plot(at, estimate[own], gid="line", **style)
                if ends is not None and (axis.names or len(own) == 1):
                    ax.vlines(at, *ends[:, own], color=style["color"], gid="intervals")
                elif ends is not None and lines.size <= len(COLORS):
                    band = {"color": style["color"], "alpha": 0.18, "linewidth": 0}
                    ax.fill_between(at, *ends[:, own], gid="band", **band)
        axis.apply(ax)


def _legend(made: Canvas, lines: Split, styles: list[Any]) -> None:
    if lines.size > MOST_LINES:
        key = {f"Each of {lines.size:,}": swatch(color=COLORS[5])}
        if any(line.get_gid() == "median" for ax in made.axes for line in ax.lines):
            key["Median"] = swatch(color="black")
        made.legend(list(key.values()), list(key), lines.title)
    elif lines.size > 1:
        made.legend([swatch(**style) for style in styles], lines.names(), lines.title)


def _style(series: int, marked: bool, joined: bool) -> dict[str, Any]:
    style = line_style(series)
    return style | {
        "marker": MARKERS[series % len(MARKERS)] if marked else "",
        "markersize": 4 if joined else 6,
        "markerfacecolor": style["color"] if series < len(COLORS) else "white",
        "linestyle": style["linestyle"] if joined else "",
    }


def _draw_many(ax: Any, x: Floats, y: Floats, line: Ints) -> None:
    """Draw lines, whose points are in order, and their median. Those hidden by others are not."""
    from matplotlib.collections import LineCollection

    if not len(x):
        return
    kept = np.isin(line, line[thinned(x, y)[0]]) if len(x) > MOST_POINTS else slice(None)
    points, starts = np.column_stack([x, y])[kept], np.flatnonzero(np.diff(line[kept])) + 1
    style: dict[str, Any] = {"colors": COLORS[5], "linewidths": 0.6, "alpha": 0.7, "gid": "lines"}
    ax.add_collection(LineCollection(np.split(points, starts), **style))
    alone = np.bincount(line)[line] == 1
    cloud(ax, x[alone], y[alone], COLORS[5])
    # A median of other lines at each x would zigzag, so it needs most of them.
    heights = pd.Series(y).groupby(x)
    middle = heights.median()[2 * heights.size() > np.count_nonzero(np.bincount(line))]
    if len(middle) > 1:
        ax.plot(middle.index.to_numpy(), middle.to_numpy(), color="black", gid="median")
