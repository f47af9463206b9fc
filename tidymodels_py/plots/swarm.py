"""A row of points for thousands of groups."""

from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Array, Floats
from .canvas import swatch
from .marks import cloud

_GOLDEN = 0.6180339887498949


def swarm(ax: Any, value: Floats, height: Array, depth: float, color: str, marker: str) -> None:
    """Draw many values at each height, spread evenly over `depth`, with a bar at their median."""
    cloud(ax, value, height + depth * (np.arange(len(value)) * _GOLDEN % 1 - 0.5), color, marker)
    middle = pd.Series(value).groupby(height).median()
    heights = middle.index.to_numpy()
    bars = middle.to_numpy(), heights - depth * 0.65, heights + depth * 0.65
    ax.vlines(*bars, color="black", linewidth=2, zorder=3, gid="median")


def median_swatch() -> Any:
    """Return the legend's mark for the bars of `swarm`."""
    return swatch(color="black", marker="|", linestyle="", markersize=10, markeredgewidth=2)
