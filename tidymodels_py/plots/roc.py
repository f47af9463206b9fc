"""ROC curves."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats, Ints
from ..captions import Split, key_columns, split
from ..design.table import is_frame
from ..errors import ArgumentError, public
from ..evaluation import choose_threshold
from .callouts import call_out
from .canvas import (
    BACKED,
    BLUE,
    COLORS,
    DASHES,
    GREY,
    MOST_LINES,
    ORANGE,
    Canvas,
    canvas,
    describe,
    legend,
    line_count,
    swatch,
)
from .classes import Classified
from .inputs import checked, numbers, status_note

_COLUMNS = ["threshold", "sensitivity", "specificity"]
_STEPS = 2_000
#: A legend of more lines than this would cover the curves.
_MOST_INSIDE = 6


@public
def plot_roc(model: Any, *, threshold: Any = None, ax: Any = None) -> Any:
    """Draw ROC curves, with the area under each.

    An outcome of several levels has a curve for each level against the rest. Over 16 curves are
    drawn as their median, a band for the middle 90%, and the best and the worst.

    Parameters
    ----------
    model : statsmodels result, Fit, Batch, cross-validation or DataFrame
        A classifier is scored on the rows it was fitted to, and a cross-validation on its held-out
        rows. A table is what `roc_curve` returns.
    threshold : float, "youden" or DataFrame, optional
        The point to mark: a score, Youden's best, or what `choose_threshold` returns.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import tidymodels_py as tm
    >>> model = tm.fit(tm.datasets.titanic(), "Survived ~ Sex + Age", family="binomial")
    >>> tm.plot_roc(model, threshold="youden").get_legend().get_texts()[0].get_text()
    'AUC 0.772'
    """
    table = model
    if not is_frame(model):
        table = Classified.read(model, "plot_roc").roc()
    table = checked(table, _COLUMNS, "roc_curve")
    chosen = _chosen(table, threshold)
    made = canvas(ax, [""], (4.6, 4.4))
    draw_roc(made, table, chosen)
    made.note(status_note(model))
    return made.result


def _chosen(table: pd.DataFrame, threshold: Any) -> pd.DataFrame | None:
    """Return the rows to mark."""
    if threshold is None:
        return None
    if isinstance(threshold, pd.Series):
        threshold = threshold.to_frame().T
    if is_frame(threshold):
        return checked(threshold, _COLUMNS, "choose_threshold")
    if isinstance(threshold, str) and threshold == "youden":
        return choose_threshold(table)
    if not isinstance(threshold, Real) or np.isnan(float(threshold)):
        raise ArgumentError(
            "threshold must be a number, 'youden' or what choose_threshold() returns; "
            f"got {threshold!r}."
        )
    cuts, curves = numbers(table, "threshold"), split(table, key_columns(table, _COLUMNS))
    reached = np.flatnonzero(cuts >= threshold)
    lowest = pd.Series(cuts[reached], reached).groupby(curves.codes[reached]).idxmin()
    return table.iloc[lowest.to_numpy(dtype=int)].assign(threshold=float(threshold))


def _points(table: pd.DataFrame, curves: Split) -> tuple[Ints, Floats, Floats]:
    """Return every curve's points in order, from (0, 0) to (1, 1)."""
    x, y = 1 - numbers(table, "specificity"), numbers(table, "sensitivity")
    known = np.isfinite(x + y)
    drawn = np.flatnonzero(np.bincount(curves.codes[known]))
    corners = np.repeat([0.0, 1.0], len(drawn))
    curve = np.concatenate([curves.codes[known], drawn, drawn])
    x, y = np.append(x[known], corners), np.append(y[known], corners)
    order = np.argsort(3 * curve + x + y, kind="stable")  # both rise along a curve
    return curve[order], x[order], y[order]


def draw_roc(
    made: Canvas, table: pd.DataFrame, chosen: pd.DataFrame | None = None, most: int = MOST_LINES
) -> None:
    """Draw a table of `roc_curve`; more than `most` curves are summarised."""
    ax, curves = made.result, split(table, key_columns(table, _COLUMNS))
    curve, x, y = _points(table, curves)
    strips = np.diff(x) * (y[1:] + y[:-1]) / 2 * (np.diff(curve) == 0)
    drawn = np.flatnonzero(np.bincount(curve))
    area = np.bincount(curve[1:], strips)
    handles, names = [], []

    def line(i: int, name: str, **style: Any) -> None:
        rows = np.arange(*np.searchsorted(curve, [i, i + 1]))
        # Points closer together than a pixel add nothing.
        moved = np.diff(np.floor((x[rows] + y[rows]) * _STEPS), prepend=-1) != 0
        rows = rows[moved | np.roll(moved, -1)]
        handles.extend(ax.plot(x[rows], y[rows], gid="curve", **style))
        names.append(f"{name}: " * bool(name) + f"AUC {area[i]:.3f}")

    ax.plot([0, 1], [0, 1], color=GREY, linewidth=0.8, linestyle=":", gid="reference")
    if len(drawn) <= most:
        for place, i in enumerate(drawn.tolist()):
            dashes, hue = divmod(i if curves.size <= most else place, len(COLORS))
            line(i, curves.name(i), color=COLORS[hue], linestyle=DASHES[dashes])
        title = "Level, against the rest" if curves.title == "level" else curves.title
    else:
        along = np.linspace(1e-6, 1, 101)
        heights = np.interp(2 * drawn[:, None] + along - 1e-9, 2 * curve + x, y)
        low, middle, high = np.quantile(heights, [0.05, 0.5, 0.95], axis=0)
        handles += [*ax.plot(np.append(0, along), np.append(0, middle), color=BLUE, gid="median")]
        handles += [
            ax.fill_between(along, low, high, color=BLUE, alpha=0.2, linewidth=0, gid="band")
        ]
        names += [f"Median: AUC {np.median(area[drawn]):.3f}", "Middle 90%"]
        ends = drawn[[area[drawn].argmax(), area[drawn].argmin()]]
        for i, word, color in zip(ends, ("Best", "Worst"), (COLORS[2], ORANGE), strict=True):
            line(i, f"{word} ({curves.name(i, True)})", color=color, linewidth=1)
        title = f"{len(drawn):,} curves"
    if lacking := curves.size - len(drawn):
        title += f"; {lacking:,} of one class not drawn"
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect="equal")
    describe(ax, "False positive rate (1 - specificity)", "True positive rate (sensitivity)")
    if chosen is not None and len(chosen) > MOST_LINES:
        rates = 1 - numbers(chosen, "specificity"), numbers(chosen, "sensitivity")
        ax.plot(*rates, "o", color="#BBBBBB", markersize=2, zorder=0, gid="threshold")
        handles.append(swatch(color="#BBBBBB", marker="o", markersize=4, linestyle=""))
        names.append("Each curve's threshold")
    elif chosen is not None:
        _mark(ax, chosen)
    if made.own and sum(line_count(name, 32) for name in names) > _MOST_INSIDE:
        made.legend(handles, names, title)
    else:
        legend(ax, handles, names, title, loc="lower right", **BACKED)


def _mark(ax: Any, chosen: pd.DataFrame) -> None:
    cut, y, specificity = (numbers(chosen, name) for name in _COLUMNS)
    known = np.isfinite(y + specificity)
    cut, x, y = cut[known], 1 - specificity[known], y[known]
    ax.plot(x, y, "o", color="black", mfc="white", ms=7, gid="threshold")
    if len(cut) == 1:
        text = f"Threshold {cut[0]:.3g}\nSensitivity {y[0]:.3f}\nSpecificity {1 - x[0]:.3f}"
        right, below = x[0] < 0.7, y[0] > 0.2
        ax.annotate(
            text,
            (x[0], y[0]),
            (10 if right else 6, -10 if below else 10),
            textcoords="offset points",
            ha="left" if right else "right",
            va="top" if below else "bottom",
            fontsize="small",
            bbox={"facecolor": "white", "alpha": 0.85, "linewidth": 0, "pad": 1},
        )
    else:
        call_out(ax, x, y, [f"{value:.3g}" for value in cut])
