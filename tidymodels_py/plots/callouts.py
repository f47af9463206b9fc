"""Name a few points of a panel."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from .canvas import AS_TYPED

#: In points: the height of a line of text, and the width of a letter.
_LINE, _LETTER = 10, 5.0
_MOST_LETTERS = 32


class _Place(NamedTuple):
    cost: float
    lines: int
    side: int
    #: What the name and its leader cover, each as left, right, bottom and top.
    boxes: list[list[float]]


def largest(values: Floats, count: int) -> Ints:
    """Return the positions of the largest finite values, the largest first."""
    rows = np.flatnonzero(np.isfinite(values))
    if len(rows) > count:
        rows = rows[np.argpartition(-values[rows], count)[:count]]
    return rows[np.argsort(-values[rows], kind="stable")]


def _overlaps(box: Sequence[float], boxes: Floats) -> int:
    left, right, bottom, top = boxes.T
    return int(((left < box[1]) & (box[0] < right) & (bottom < box[3]) & (box[2] < top)).sum())


def _place(point: Floats, width: float, size: Floats, marks: Floats, taken: Floats) -> _Place:
    """Return the best place for a name `width` points wide, among the marks and other names."""
    (at, height), options = point, []
    inward = 1 if at < size[0] / 2 else -1
    for lines, side in itertools.product(range(-5, 6), (inward, -inward)):
        start, up = at + side * (9 if lines else 5), height + lines * _LINE
        left, right = sorted([start, start + side * width])
        name = [left - 2, right + 2, up - 0.49 * _LINE, up + 0.49 * _LINE]
        leader = [*sorted([at, start]), *sorted([height, up])]
        outside = left < 0 or right > size[0] or not 4 < up < size[1] - 4
        cost = 50.0 * outside + 20 * _overlaps(name, taken) + 8 * _overlaps(leader, taken)
        cost += 3 * min(_overlaps(name, marks), 3) + abs(lines) + 0.5 * (side != inward)
        options.append(_Place(cost, lines, side, [name, leader]))
    return min(options)


def call_out(ax: Any, x: Floats, y: Floats, names: Sequence[str]) -> None:
    """Name points, each where its name stays in the panel and covers the least."""
    ax.set_ymargin(0.1)
    ax.autoscale_view()
    # The layout is settled only when the figure is drawn, so this size is a little too small.
    size = ax.bbox.size * 72 / ax.figure.dpi
    drawn = [marks.get_offsets() for marks in ax.collections]
    drawn += [line.get_xydata() for line in ax.lines if line.get_gid() != "reference"]
    points = np.concatenate([np.column_stack([x, y]), *drawn], dtype=float)
    points = (ax.transScale + ax.transLimits).transform(np.asarray(points)) * size
    own = points[: len(names)]
    near = (np.abs(points[:, 1:] - own[:, 1]) < 6 * _LINE).any(axis=1)
    marks = points[near][:, [0, 0, 1, 1]] + [-1, 1, -1, 1]
    names = [
        n if len(n) <= _MOST_LETTERS else f"{n[: _MOST_LETTERS - 11]}…{n[-10:]}" for n in names
    ]
    places, taken = {}, np.empty((0, 4))
    # From the middle outwards, so that no name lies across the way to a point further in.
    for i in np.argsort(np.abs(own[:, 0] - size[0] / 2), kind="stable"):
        places[i] = _place(own[i], _LETTER * len(names[i]), size, marks, taken)
        taken = np.vstack([taken, places[i].boxes])
    for i, (_, lines, side, _) in sorted(places.items()):
        leader = {"arrowstyle": "-", "linewidth": 0.5, "shrinkA": 0, "relpos": (side < 0, 0.5)}
        leader["patchA"] = None  # it starts at the name's edge, so it needs no slow clipping
        ax.annotate(
            names[i],
            (x[i], y[i]),
            (side * (9 if lines else 5), lines * _LINE),
            textcoords="offset points",
            ha="left" if side > 0 else "right",
            va="center",
            fontsize=8,
            arrowprops=leader if lines else None,
            bbox={"facecolor": "white", "alpha": 0.75, "linewidth": 0, "pad": 0.5},
            **AS_TYPED,
        ).set_in_layout(False)
