"""Named rows of points, for one series, a few, or thousands."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats, Ints
from .canvas import swatch
from .marks import cloud

_GOLDEN = 0.6180339887498949


def swarm(ax: Any, value: Floats, height: Floats, depth: float, color: str, marker: str) -> None:
    """Draw many values at each height, spread evenly over `depth`, with a bar at their median."""
    cloud(ax, value, height + depth * (np.arange(len(value)) * _GOLDEN % 1 - 0.5), color, marker)
    middle = pd.Series(value).groupby(height).median()
    heights = middle.index.to_numpy()
    bars = middle.to_numpy(), heights - depth * 0.65, heights + depth * 0.65
    ax.vlines(*bars, color="black", linewidth=2, zorder=3, gid="median")


def median_swatch() -> Any:
    """Return the legend's mark for the bars of `swarm`."""
    return swatch(color="black", marker="|", linestyle="", markersize=10, markeredgewidth=2)


def ranked_rows(codes: Ints, score: Floats, names: Sequence[str]) -> tuple[Ints, list[str]]:
    """Renumber rows by their median score, the lowest first; return their names in that order."""
    middle = pd.Series(score).groupby(codes).median().to_numpy()
    order = np.argsort(middle, kind="stable")
    return np.argsort(order)[codes], [names[i] for i in order]
