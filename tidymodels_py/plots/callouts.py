"""Name a few points of a panel."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..arrays import Floats, Ints
from .canvas import AS_TYPED

#: In points: the height of a line of text, and the width of a letter.
_LINE, _LETTER = 10, 5.0


def largest(values: Floats, count: int) -> Ints:
    """Return the positions of the largest finite values, the largest first."""
    rows = np.flatnonzero(np.isfinite(values))
    if len(rows) > count:
        rows = rows[np.argpartition(-values[rows], count)[:count]]
    return rows[np.argsort(-values[rows], kind="stable")]


def call_out(ax: Any, x: Floats, y: Floats, names: Sequence[str]) -> None:
    """Name points, each where its name stays in the panel and covers the least."""
    ax.autoscale_view()
    # The layout is settled only when the figure is drawn, so this size is a little too small.
    size = ax.bbox.size * 72 / ax.figure.dpi

    def placed(points: Any) -> Floats:
        return (ax.transScale + ax.transLimits).transform(np.asarray(points, dtype=float)) * size

    own = placed(np.column_stack([x, y]))
    others = placed(np.concatenate([np.empty((0, 2))] + [c.get_offsets() for c in ax.collections]))
    taken: list[tuple[float, float, float]] = []
    for i, name in enumerate(names):
        inward, options = 1 if own[i, 0] < size[0] / 2 else -1, []
        for lines, side in itertools.product(range(-5, 6), (inward, -inward)):
            start, up = own[i, 0] + side * (9 if lines else 5), own[i, 1] + lines * _LINE
            left, right = sorted([start, start + side * _LETTER * len(name)])
            level = others[np.abs(others[:, 1] - up) < 0.6 * _LINE, 0]
            covered = ((left - 2 < level) & (level < right + 2)).sum()
            clashes = sum(
                left < b + 4 and a < right + 4 and abs(up - c) < _LINE for a, b, c in taken
            )
            outside = left < 0 or right > size[0] or not 3 < up < size[1] - 3
            cost = 100 * clashes + 50 * outside + 3 * min(covered, 3) + abs(lines)
            options.append((cost, side != inward, lines, side, (left, right, up)))
        *_, lines, side, box = min(options)
        taken.append(box)
        leader = {"arrowstyle": "-", "linewidth": 0.5, "shrinkA": 0, "relpos": (side < 0, 0.5)}
        ax.annotate(
            name,
            (x[i], y[i]),
            (side * (9 if lines else 5), lines * _LINE),
            textcoords="offset points",
            ha="left" if side > 0 else "right",
            va="center",
            fontsize=8,
            arrowprops=leader if lines else None,
            bbox={"facecolor": "white", "alpha": 0.6, "linewidth": 0, "pad": 0.5},
            **AS_TYPED,
        ).set_in_layout(False)
