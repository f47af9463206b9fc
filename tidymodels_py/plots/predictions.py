"""Predictions as lines with bands."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..argument_types import ColumnNames, Drawn, MaybeFrame, Where
from ..arrays import Floats, Ints
from ..captions import ANY_RATIO, Split, key_columns, split, value_text
from ..data.table import as_frame, as_list, is_frame, numbers
from ..display.models import fits_of, full_fit, has_designs, read_once
from ..display.ratios import as_logarithms, holds_ratios, interval_ends
from ..display.sources import Source, ratio_name
from ..effects.predictions import predictions
from ..errors import ArgumentError, DataError, check_fraction, public
from .canvas import COLORS, MARKERS, MOST_LINES, Canvas, canvas, line_style, rule, swatch
from .classes import has_classes, is_binomial
from .coefficient_rows import common_baseline
from .curves import along_contrasts, curve
from .inputs import checked, named, repeats, shares, status_note
from .marks import MOST_POINTS, cloud, dodged, thinned
from .scales import Axis, ratio_ticks

MOST_MARKED = 12
#: A limit so many times the largest prediction is as good as infinite, as under separation.
_VAST = 1e6


@public
def plot_predictions(
    model: object,
    newdata: MaybeFrame = None,
    *,
    x: Hashable = None,
    color: ColumnNames = None,
    panel: ColumnNames = None,
    reference: float | None = None,
    exponentiate: bool = False,
    conf_level: float = 0.95,
    ax: Where = None,
) -> Drawn:
    """Draw predictions against one variable, as lines with confidence bands.

    Each outcome level has a panel, and each value of the other variables a colour. Against a
    categorical variable the predictions are points with intervals. Over 8 lines have no
    bands, and over 16 share one colour, around their median.

    Parameters
    ----------
    model : statsmodels result, Fit, Batch, bootstrap or DataFrame
        A table is what `predictions`, `average_predictions` or `marginal_means` returns; or
        `contrasts` of a number with one of its values, which may have been through `pool`.
    newdata : DataFrame, optional
        For a model, the rows to predict, as from `grid`. Without it, `x` runs over its range,
        a number in `color` or `panel` takes its quartiles, and the other predictors are held
        as in `marginal_means`.
    x : str, optional
        The column along the axis; by default the one with the most distinct values.
    color : str or list of str, optional
        The columns that tell the lines apart; by default all others that vary.
    panel : str or list of str, optional
        Columns that get panels, beside ``y_level``. Given `color`, all others that vary do.
    reference : float, optional
        Draw a dose-response curve: the contrast of each value of `x` with this one, on the scale
        of the link. A Cox model, or one with absorbed effects, has only such curves.
    exponentiate : bool
        Draw those contrasts as ratios, on a log axis.
    conf_level : float
        The level of a model's bands. A table keeps its own.
    ax : Axes or list of Axes, optional
        Where to draw, one for each panel.

    Returns
    -------
    Axes or Figure
        The Figure if there are several panels: for the levels of an outcome of classes, or for
        the values of `panel`.

    Examples
    --------
    >>> import tidymodels_py as tm
    >>> model = tm.fit(tm.datasets.titanic(), "Survived ~ Sex * Age", family="binomial")
    >>> ax = tm.plot_predictions(model, tm.grid(Age=range(1, 80), Sex=["female", "male"]))
    >>> ax.get_xlabel(), ax.get_legend().get_title().get_text()
    ('Age', 'Sex')
    >>> ax = tm.plot_predictions(model, x="Age", color="Sex", reference=30, exponentiate=True)
    >>> ax.get_ylabel()
    'Odds ratio against Age = 30'
    """
    check_fraction("conf_level", conf_level)
    _check_arguments(model, newdata, x, reference)
    table, held = model, ""
    if not is_frame(model):
        model = read_once(model, "plot_predictions" if reference is None else "contrasts")
        if newdata is None:
            table, held = curve(model, x, as_list(color) + as_list(panel), reference, conf_level)
        else:
            table = predictions(model, newdata, conf_level=conf_level)
        model = full_fit(model)
    table, x, scale = _on_scale(checked(table, ["estimate"], "predictions"), model, x, exponentiate)
    x, lines, panels = _roles(table, _unused(model, newdata), x, color, panel)
    axis, titles = Axis.read(table[x]), _titles(panels, model, scale)
    size = axis.panel_size(3.1, 3.2 if panels.size == 1 else 2.5)
    remedy, overlay = "Vary fewer columns, or name them in color=.", not axis.names
    made = canvas(ax, titles, size, sharex=True, sharey=True, remedy=remedy, overlay=overlay)
    marked = bool(axis.names) or split(table, [x]).size <= MOST_MARKED
    styles = [_style(i, marked, not axis.names) for i in range(min(lines.size, MOST_LINES))]
    estimate = numbers(table, "estimate")
    ends, edges = _within_reach(estimate, interval_ends(table))
    estimate, ends = scale.shown(estimate), None if ends is None else scale.shown(ends)
    _draw(made, estimate, ends, axis, lines, panels, styles)
    for one in made.axes:
        scale.apply(one, estimate if ends is None else np.append(ends, estimate), edges)
    made.describe(str(x), scale.name)
    _legend(made, lines, styles)
    cut = "An interval that reaches the edge goes on far beyond it." if edges else ""
    made.note(status_note(table if "fit_status" in table else model), held, cut)
    return made.result


class _Scale(NamedTuple):
    """The upright axis: of predictions, or of contrasts, which may be shown as ratios."""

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


def _on_scale(
    table: pd.DataFrame, model: Any, x: Any, exponentiate: bool
) -> tuple[pd.DataFrame, Any, _Scale]:
    """Return the table to draw, the column along the axis if it is known, and the scale."""
    if not _is_contrast(table):
        if exponentiate:
            raise ArgumentError("exponentiate needs a reference value to compare the others with.")
        return table, x, _Scale("Probability" if "y_level" in table else _prediction_name(model))
    ratios = bool(exponentiate) or holds_ratios(table)
    what = _contrast_name(Source("", [model]), ratios)
    table, x, reference = along_contrasts(as_logarithms(table), x)
    return table, x, _Scale(f"{what} against {x} = {value_text(reference)}", True, ratios)


def _titles(panels: Split, model: Any, scale: _Scale) -> list[str]:
    if "y_level" in panels.keys:
        about = f"{_outcome(model) or 'Outcome'} = "
        after = common_baseline(model) if scale.contrasts else ""
        panels.keys["y_level"] = [about + value_text(own) + after for own in panels.keys["y_level"]]
    return panels.names(True)


def _check_arguments(model: Any, newdata: Any, x: Any, reference: Any) -> None:
    is_table, has_rows = is_frame(model), newdata is not None
    if (is_table and has_rows) or not (is_table or has_rows or x is not None):
        raise ArgumentError(
            "Pass a model with x= or with newdata, such as grid(x=[1, 2, 3]), or a table of "
            "predictions() alone. Columns are named with x= and color=."
        )
    if reference is not None and (is_table or has_rows):
        raise ArgumentError("reference needs a model and x=, and no table or newdata.")


def _is_contrast(table: pd.DataFrame) -> bool:
    """Return whether a table is that of `contrasts`, and not of a predictor with that name."""
    if key_columns(table, ["estimate"])[-1:] != ["contrast"] or "term" in table:
        return False
    return bool(table["contrast"].dropna().astype(str).str.contains(" [-/] ").all())


def _contrast_name(source: Source, ratios: bool) -> str:
    name = ratio_name([source])
    if ratios:
        return "Ratio" if name == ANY_RATIO else name
    types = {fitted.fits.model_type for fitted in fits_of(source.models[0])}
    is_link = name != ANY_RATIO and not all(own.has_quadratic_deviance for own in types)
    return f"Log {name.lower()}" if is_link else "Difference"


def _roles(
    table: pd.DataFrame, unused: set[Any], x: Any, color: Any, panel: Any
) -> tuple[Any, Split, Split]:
    """Return the column along the axis, and the rows divided into lines and into panels."""
    keys = [name for name in key_columns(table, ["estimate"]) if name not in {"y_level", *unused}]
    x = _along(table, keys) if x is None else named(table, "x", [x])[0]
    colors, by = named(table, "color", color), named(table, "panel", panel)
    others = [name for name in keys if name not in (x, *colors, *by)]
    if "y_level" not in (x, *colors):
        by = [*by, "y_level"]
    lines, panels = split(table, colors or others), split(table, by)
    if colors and repeats(lines, panels, split(table, [x])):
        panels = split(table, others + by)
    return x, lines, panels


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
    """Draw each panel's predictions, with bands or, against levels, with intervals."""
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


def _along(table: pd.DataFrame, keys: list[Any]) -> Any:
    """Return the predictor with the most values, preferring numbers; a batch's keys come last."""
    fit_keys = keys.index("formula") + 1 if "formula" in keys else 0
    for choices in (keys[fit_keys:], [*keys[:fit_keys], *table.columns.intersection(["y_level"])]):
        sizes = {name: (table[name].nunique(), table[name].dtype.kind in "iuf") for name in choices}
        if sizes and max(sizes.values())[0] > 1:
            return max(sizes, key=sizes.__getitem__)
    if not keys:
        raise DataError("The table has no predictor before 'estimate'; name a column with x=.")
    return keys[-1]


def _unused(model: Any, newdata: Any) -> set[Any]:
    """Return the columns of `newdata` that no fit reads, and so tell no lines apart."""
    if newdata is None or not has_designs(model):
        return set()
    if any(fitted.design.sample.offset is not None for fitted in model.by_formula):
        return set()
    read = {name for fitted in model.by_formula for name in fitted.design.encoder.predictors}
    return set(as_frame(newdata, "newdata")) - read - set(model.data.keys) if read else set()


def _outcome(model: Any) -> str:
    """Name the outcome, if it is known and every fit has the same."""
    by_formula = model.by_formula if has_designs(model) else []
    labels = {fitted.design.outcome.label for fitted in by_formula}
    return labels.pop() if len(labels) == 1 else ""


def _prediction_name(model: Any) -> str:
    if not (outcome := _outcome(model)):
        return "Prediction"
    if has_classes(model):
        events = {value_text(fitted.design.outcome.levels[-1]) for fitted in model.by_formula}
        return f"Probability of {outcome} = {events.pop()}" if len(events) == 1 else "Probability"
    return "Probability of success" if is_binomial(model) else f"Predicted {outcome}"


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
