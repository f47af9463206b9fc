"""The corners and areas of a table's ROC curves, and the lines that stand for them."""

from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Bools, Floats, Ints
from ..captions import Split
from ..data.table import numbers
from ..errors import DataError

#: Points that are closer together than one of so many steps fall on one pixel.
_STEPS = 2_000


def _points(table: pd.DataFrame, curves: Split) -> tuple[Ints, Floats, Floats]:
    """Return the corners of every curve in order, from (0, 0) to (1, 1)."""
    x, y = numbers(table, "specificity"), numbers(table, "sensitivity")
    kept, curve = np.isfinite(x) & np.isfinite(y), curves.codes
    # A point between two others on an upright or level stretch adds nothing.
    needed = curve[1:] != curve[:-1]
    needed = needed[1:] | needed[:-1]
    kept[1:-1] &= needed | ~(_on_stretch(x, y) | _on_stretch(y, x))
    rows = np.flatnonzero(kept)
    if not len(rows):
        raise DataError("There is nothing to plot: a ROC curve needs rows of both classes.")
    drawn = np.flatnonzero(np.bincount(curve := curve[rows]))
    corners = np.repeat([0.0, 1.0], len(drawn))
    curve = np.concatenate([curve, drawn, drawn])
    x, y = np.append(1 - x[rows], corners), np.append(y[rows], corners)
    order = np.argsort(3 * curve + x + y, kind="stable")  # both rise along a curve
    return curve[order], x[order], y[order]


def _on_stretch(fixed: Floats, moving: Floats) -> Bools:
    """Return which inner points have their neighbours' `fixed`, and lie between them."""
    level, up, down = fixed[1:] == fixed[:-1], moving[1:] > moving[:-1], moving[1:] < moving[:-1]
    return level[1:] & level[:-1] & ((up[1:] & up[:-1]) | (down[1:] & down[:-1]))


class RocCurves:
    """Some `curves` of a table. Those that are `drawn` have rows of both classes, and an `area`."""

    def __init__(self, table: pd.DataFrame, curves: Split) -> None:
        self.curve, self.x, self.y = curve, x, y = _points(table, curves)
        starts = np.append(0, np.flatnonzero(curve[1:] != curve[:-1]) + 1)
        strips = np.diff(x) * (y[1:] + y[:-1])
        strips[starts[1:] - 1] = 0  # from the end of one curve to the start of the next
        self.drawn, self.area = curve[starts], np.zeros(curves.size)
        self.area[self.drawn] = np.add.reduceat(strips, starts) / 2

    def line(self, ax: Any, i: int, name: str, **style: Any) -> tuple[Any, str]:
        """Draw one curve, and return its entry in the legend."""
        own = slice(*np.searchsorted(self.curve, [i, i + 1]))
        x, y = self.x[own], self.y[own]
        moved = np.diff(np.floor((x + y) * _STEPS), prepend=-1) != 0
        kept = moved | np.roll(moved, -1)
        return ax.plot(x[kept], y[kept], gid="curve", **style)[0], _with_area(name, self.area[i])

    def median(self, ax: Any, own: Ints, name: str, color: str) -> tuple[Any, str]:
        """Draw the median and the middle 90% of some curves, and return their entry."""
        along = np.linspace(1e-6, 1, 201)
        heights = np.interp(2 * own[:, None] + along - 1e-9, 2 * self.curve + self.x, self.y)
        low, middle, high = np.quantile(heights, [0.05, 0.5, 0.95], axis=0)
        ax.fill_between(along, low, high, color=color, alpha=0.2, linewidth=0, gid="band")
        (line,) = ax.plot(np.append(0, along), np.append(0, middle), c=color, gid="median")
        return line, _with_area(name, np.median(self.area[own]))


def _with_area(name: str, area: float) -> str:
    # A long name is wrapped, but not between the word and its number.
    return f"{name}: AUC\N{NO-BREAK SPACE}{area:.3f}" if name else f"AUC {area:.3f}"
