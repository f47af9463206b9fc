"""Survival curves, with their bands and the numbers at risk."""

from typing import Any

import numpy as np
import pandas as pd

from ..argument_types import Drawn, Where
from ..arrays import Floats, Ints
from ..captions import Split, key_columns, split
from ..data.table import is_frame, numbers
from ..display.ratios import interval_ends
from ..errors import ArgumentError, public
from ..survival.curves import survival_curves
from .canvas import (
    AS_TYPED,
    COLORS,
    MOST_LINES,
    Canvas,
    canvas,
    describe,
    line_style,
    pyplot,
    swatch,
)
from .inputs import checked, named, status_note

#: With more curves than this, the bands would hide each other, and are left out unless asked for.
MOST_BANDS = 4
#: A curve with more steps is drawn through the ends of this many stretches of time.
MOST_STEPS = 4_000
MOST_CURVES = 2_000
# The room, in points, for the axis' labels, and for a line of the table below them.
_AXIS_POINTS, _LINE_POINTS = 40, 13
_MOST_TICKS = 7
_FAINT = {"color": COLORS[5], "linewidth": 0.6}


@public
def plot_survival(
    data: object,
    formula: Any = None,
    *,
    panel: Any = None,
    conf_int: bool | None = None,
    at_risk: bool = True,
    censor_marks: bool = True,
    ax: Where = None,
    **options: Any,
) -> Drawn:
    """Draw survival curves as steps, with their bands and a table of the numbers at risk.

    Parameters
    ----------
    data, formula
        Data and a formula, or a Cox model and new rows, as in `survival_curves`; or its table.
    panel : str or list of str, optional
        The columns of that table that divide the curves into panels.
    conf_int : bool, optional
        Whether to draw the bands; by default, for up to 4 curves in a panel.
    at_risk : bool
        Write how many rows are at risk below each tick. Curves that a model predicts from the same
        rows share a line.
    censor_marks : bool
        Mark the times at which rows are censored, on curves that have rows of their own.
    ax : Axes, or a list with one for each panel, optional
    **options
        Those of `survival_curves`, such as ``by`` and ``conf_level``.

    Returns
    -------
    Axes, or a Figure if there are several panels

    Examples
    --------
    >>> import pandas as pd
    >>> import tidymodels_py as tm
    >>> trial = pd.DataFrame({"weeks": [3, 5, 6, 8, 9, 12], "arm": list("aababb")})
    >>> tm.plot_survival(trial, "Surv(weeks) ~ arm").get_ylabel()
    'Survival probability'
    """
    pyplot()  # before the work, in case it is missing
    table, note = _read(data, formula, options)
    panels, series, curves = _curves(table, named(table, "panel", panel))
    many = series.size > MOST_LINES
    lines = [[] if many else _risk_lines(table, own, series) for own in curves]
    below = max(map(len, lines)) if at_risk else 0
    height = 3.4 + (_LINE_POINTS * (below + 1.5) / 72 if below else 0)
    size = 5.6 if panels.size == 1 else 4.6, height
    made = canvas(ax, panels.names(titled=True), size, margin=0.5, sharex=True, sharey=True)
    time = numbers(table, "time")
    start, end = min(time.min(), 0), time.max()
    steps = not table.attrs.get("at_chosen_times")
    for i, (one, each) in enumerate(zip(made.axes, curves, strict=True)):
        bands = len(each) <= MOST_BANDS if conf_int is None else conf_int
        marks = censor_marks and steps and len(lines[i]) == len(each)
        for rows in each:
            style = _FAINT if many else line_style(series.codes[rows[0]])
            _draw(one, table.iloc[rows], start, style, bands, marks, steps)
        _label_axes(one, start, end, first=i % made.columns == 0)
        if not steps:  # the numbers at risk are known only there
            chosen = np.unique(time)
            one.set_xticks(chosen[:: -(-len(chosen) // _MOST_TICKS)])
        if below:
            _write_at_risk(one, lines[i], start, end)
    made.note(note, _explain(made, series))
    return made.result


def _read(data: object, formula: Any, options: dict[str, Any]) -> tuple[pd.DataFrame, str]:
    """Return the rows of the curves that have an estimate, and a note on the fits' statuses."""
    ready = is_frame(data) and formula is None and not options
    given = data if ready else survival_curves(data, formula, **options)
    table = checked(given, ["time", "n_risk", "n_censor", "estimate"], "survival_curves")
    return table[table["estimate"].notna()], status_note(table if ready else data)


def _curves(table: pd.DataFrame, by: list[Any]) -> tuple[Split, Split, list[list[Ints]]]:
    """Return the rows divided into panels and into colours, and those of each panel's curves."""
    keys = [name for name in key_columns(table, ["time"]) if name not in by]
    panels, series = split(table, by), split(table, keys)
    order = np.lexsort((series.codes, panels.codes))
    # Equal rows of newdata follow each other, and only their time starts again.
    begins = np.diff(numbers(table, "time")[order], prepend=np.inf) <= 0
    for own in (panels, series):
        begins[1:] |= np.diff(own.codes[order]) != 0
    if (count := begins.sum()) > MOST_CURVES:
        raise ArgumentError(
            f"This plot would have {count:,} curves; the most is {MOST_CURVES:,}. Pass fewer rows "
            "of the table of survival_curves(), in their order."
        )
    curves: list[list[Ints]] = [[] for _ in range(panels.size)]
    for rows in np.split(order, np.flatnonzero(begins)[1:]):
        curves[panels.codes[rows[0]]].append(rows)
    return panels, series, curves


def _label_axes(ax: Any, start: float, end: float, first: bool) -> None:
    margin = 0.04 * (end - start or 1)
    ax.set(xlim=(start - margin, end + margin), ylim=(-0.02, 1.02))
    ax.tick_params(labelbottom=True)
    ax.locator_params(axis="x", nbins=6)
    describe(ax, "Time", "Survival probability" if first else None)


def _explain(made: Canvas, series: Split) -> str:
    """Add the legend of the curves; if they are too many, return a note instead."""
    if series.size > MOST_LINES:
        return f"Each of {series.size:,} curves; panel= divides them."
    if series.size > 1:
        handles = [swatch(**line_style(i)) for i in range(series.size)]
        made.legend(handles, series.names(), series.title)
    return ""


def _draw(
    ax: Any,
    curve: pd.DataFrame,
    start: float,
    style: dict[str, Any],
    band: bool,
    marks: bool,
    steps: bool,
) -> None:
    """Draw one curve, from 1: in `steps`, or as lines between its points."""
    time, censored = numbers(curve, "time"), numbers(curve, "n_censor") > 0
    if len(time) > MOST_STEPS:
        stretch = np.floor((time - time[0]) / np.ptp(time) * MOST_STEPS)
        kept = np.diff(stretch, append=np.inf) > 0
        curve, time, marks = curve[kept], time[kept], False
    x, estimate = np.append(start, time), numbers(curve, "estimate")
    shape = {"drawstyle": "steps-post"} if steps else {"marker": ".", "markevery": slice(1, None)}
    ax.plot(x, np.append(1, estimate), gid="curve", **shape, **style)
    if band and (ends := interval_ends(curve)) is not None:
        ends = np.column_stack([[1, 1], ends])
        if steps:  # each is spelled out, so that the band reaches the time at which the limits end
            x, ends = x.repeat(2)[1:], ends.repeat(2, axis=1)[:, :-1]
        ax.fill_between(x, *ends, gid="band", color=style["color"], alpha=0.16, linewidth=0)
    if marks:
        tick = {"marker": "|", "markersize": 5, "linestyle": "", "color": style["color"]}
        ax.plot(time[censored], estimate[censored], gid="censored", **tick)


#: A line of the table at risk: its name and colour, and the times with the numbers at risk.
Line = tuple[str, str, Floats]


def _risk_lines(table: pd.DataFrame, curves: list[Ints], series: Split) -> list[Line]:
    """Return a line for each of a panel's curves; one for all that rest on the same rows."""
    counts = np.stack([numbers(table, "time"), numbers(table, "n_risk")])
    alike: dict[bytes, list[Ints]] = {}
    for own in curves:
        alike.setdefault(counts[:, own].tobytes(), []).append(own)
    lines = []
    for same in alike.values():
        codes = [series.codes[own[0]] for own in same]
        keys = series.keys.iloc[codes]
        shared = Split(series.codes, keys.loc[:, keys.nunique(dropna=False) == 1])
        color = line_style(codes[0])["color"] if len(same) == 1 else "black"
        # A bare number would pass for one more count.
        name = shared.name(0, titled=not any(map(str.isalpha, shared.name(0))))
        lines.append((name, color, counts[:, same[0]]))
    return lines


def _write_at_risk(ax: Any, lines: list[Line], start: float, end: float) -> None:
    """Write the numbers at risk below the ticks: those at the first time from each on."""
    ticks = [tick for tick in ax.get_xticks() if start <= tick <= end]
    ax.set_xticks(ticks)

    def write(text: str, x: float, line: float, coordinates: Any, **style: Any) -> None:
        offset = style.pop("shift", 0), -_AXIS_POINTS - _LINE_POINTS * line
        place = {"xycoords": coordinates, "xytext": offset, "textcoords": "offset points"}
        ax.annotate(text, (x, 0), va="top", fontsize="small", **place, **style, **AS_TYPED)

    write("Number at risk", 0, 0, "axes fraction", fontweight="bold")
    for line, (name, color, (time, count)) in enumerate(lines, 1):
        short = name if len(name) <= 24 else f"{name[:23]}…"
        write(short, 0, line, "axes fraction", shift=-14, ha="right", color=color)
        style = {"ha": "center", "color": color, "gid": "at_risk"}
        at_risk = np.append(count, 0)[np.searchsorted(time, ticks)]
        for tick, number in zip(ticks, at_risk, strict=True):
            write(f"{number:,.0f}", tick, line, ax.get_xaxis_transform(), **style)
