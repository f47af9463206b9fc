"""ROC curves."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..argument_types import Drawn, Where
from ..captions import Split, key_columns, model_keys, split
from ..data.table import is_frame, numbers
from ..display.models import full_fit, read_once
from ..errors import ArgumentError, public
from ..evaluation import choose_threshold
from .callouts import call_out
from .canvas import (
    BACKED,
    BLUE,
    COLORS,
    GREY,
    MOST_LINES,
    ORANGE,
    Canvas,
    canvas,
    describe,
    legend,
    line_count,
    line_style,
    swatch,
)
from .classes import Classified
from .inputs import checked, listed, stacked, status_note
from .roc_curves import RocCurves

_COLUMNS = ["threshold", "sensitivity", "specificity"]
#: A legend of more lines than this would cover the curves.
_MOST_INSIDE = 6


@public
def plot_roc(
    model: object, *, threshold: float | pd.DataFrame | None = None, ax: Where = None
) -> Drawn:
    """Draw ROC curves, with the area under each.

    An outcome of several levels has a curve for each level against the rest. Over 16 curves, and
    the repeats of a cross-validation, are drawn as a median with a band for the middle 90%, one
    for each formula and level.

    Parameters
    ----------
    model : statsmodels result, Fit, Batch, cross-validation, list, dict or DataFrame
        A classifier is scored on the rows it was fitted to, and a cross-validation on its held-out
        rows. A list or dict holds models to compare. A table is what `roc_curve` returns.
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
        models = [full_fit(read_once(one, "plot_roc")) for one in listed(model)]
        tables = [Classified.read(one, "plot_roc").roc() for one in models]
        table, model = stacked(model, tables, "threshold"), models
    table = checked(table, _COLUMNS, "roc_curve")
    chosen = _chosen(table, threshold)
    made = canvas(ax, [""], (4.6, 4.4))
    draw_roc(made, table, chosen)
    made.note(note := status_note(model))
    if made.own and not note and not made.widened:
        _fix_margins(made.result)
    return made.result


def _fix_margins(ax: Any) -> None:
    """Leave room for the usual labels and a title; matplotlib's layout would draw it all twice."""
    label, tick = ax.xaxis.label.get_size(), ax.xaxis.get_major_ticks(1)[0].label1.get_size()
    width, height = 72 * ax.figure.get_size_inches()
    ax.figure.set_layout_engine(None)
    ax.figure.subplots_adjust(
        left=(1.3 * label + 1.7 * tick + 18) / width,
        bottom=(1.3 * label + 1.2 * tick + 18) / height,
        right=1 - tick / width,
        top=1 - (1.5 * ax.title.get_size() + 6) / height,
    )


def _chosen(table: pd.DataFrame, threshold: Any) -> pd.DataFrame | None:
    """Return the points of the curves that `threshold` asks to mark."""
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


def _draw_curves(ax: Any, table: pd.DataFrame, most: int) -> tuple[list[tuple[Any, str]], str]:
    """Draw each curve, or else medians. Return the legend's entries and its title."""
    curves = split(table, key_columns(table, _COLUMNS))
    roc = RocCurves(table, curves)
    drawn, entries = roc.drawn, []
    kinds = _kinds(curves, model_keys(table), len(drawn) > most)
    if kinds is None:
        for place, i in enumerate(drawn.tolist()):
            style = line_style(i if curves.size <= most else place)
            entries.append(roc.line(ax, i, curves.name(i), **style))
        title = "Level, against the rest" if list(curves.keys) == ["y_level"] else curves.title
    elif kinds.size > 1:
        for i in np.unique(kinds.codes[drawn]):
            entries.append(roc.median(ax, drawn[kinds.codes[drawn] == i], kinds.name(i), COLORS[i]))
        title = f"Median, middle 90% of {len(drawn):,} curves"
    else:
        band = swatch(color=BLUE, alpha=0.2, linewidth=7, solid_capstyle="butt")
        entries = [roc.median(ax, drawn, "Median", BLUE), (band, "Middle 90%")]
        ends = drawn[[roc.area[drawn].argmax(), roc.area[drawn].argmin()]]
        for i, word, color in zip(ends, ("Best", "Worst"), (COLORS[2], ORANGE), strict=True):
            entries.append(roc.line(ax, i, f"{word} ({curves.name(i, True)})", c=color, lw=1))
        title = f"{len(drawn):,} curves"
    lacking = curves.size - len(drawn)
    return entries, f"{title}; {lacking:,} of one class not drawn" if lacking else title


def draw_roc(
    made: Canvas, table: pd.DataFrame, chosen: pd.DataFrame | None = None, most: int = MOST_LINES
) -> None:
    """Draw a table of `roc_curve`; repeats, and more than `most` curves, are summarised."""
    ax = made.result
    ax.plot([0, 1], [0, 1], color=GREY, linewidth=0.8, linestyle=":", gid="reference")
    entries, title = _draw_curves(ax, table, most)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect="equal")
    describe(ax, "False positive rate (1 - specificity)", "True positive rate (sensitivity)")
    if chosen is not None and len(chosen) > MOST_LINES:
        rates = 1 - numbers(chosen, "specificity"), numbers(chosen, "sensitivity")
        ax.plot(*rates, "o", color="#BBBBBB", markersize=2, zorder=0, gid="threshold")
        mark = swatch(color="#BBBBBB", marker="o", markersize=4, linestyle="")
        entries.append((mark, "Each curve's threshold"))
    elif chosen is not None:
        _mark(ax, chosen)
    handles, names = zip(*entries, strict=True)
    if made.own and sum(line_count(name, 32) for name in names) > _MOST_INSIDE:
        made.legend(handles, names, title)
    else:
        legend(ax, handles, names, title, loc="lower right", **BACKED)


def _kinds(curves: Split, models: list[Any], many: bool) -> Split | None:
    """Divide the curves into those that share a median; None if each is to be drawn."""
    keys = curves.keys
    choices = [[name for name in keys if name != "repeat"]] if "repeat" in keys else []
    if many:
        choices += [[*models, "y_level"], models, []]
    return next((by for c in choices if (by := split(keys, c)).size <= len(COLORS)), None)


def _mark(ax: Any, chosen: pd.DataFrame) -> None:
    cut, y, specificity = (numbers(chosen, name) for name in _COLUMNS)
    known = np.isfinite(y + specificity)
    cut, x, y = cut[known], 1 - specificity[known], y[known]
    ax.plot(x, y, "o", color="black", mfc="white", ms=7, gid="threshold")
    if len(cut) == 1:
        text = f"Threshold {cut[0]:.3g}\nSensitivity {y[0]:.3f}\nSpecificity {1 - x[0]:.3f}"
        # Near either end of the curve there is no room beside it, but under the diagonal there is.
        beside = x[0] < 0.55 and y[0] > 0.3
        ax.annotate(
            text,
            (x[0], y[0]),
            (10, -10) if beside else (0.6, 0.4),
            textcoords="offset points" if beside else "axes fraction",
            va="top",
            arrowprops=None if beside else {"arrowstyle": "-", "linewidth": 0.5, "shrinkB": 4},
            fontsize="small",
            bbox={"facecolor": "white", "alpha": 0.85, "linewidth": 0, "pad": 1},
        )
    else:
        call_out(ax, x, y, [f"{value:.3g}" for value in cut])
