"""The forest plot."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..argument_types import ColumnNames, Drawn, Where
from ..arrays import Array, Floats, Ints
from ..captions import (
    MODEL_KEYS,
    UNDETERMINED,
    Split,
    check_known,
    checked_labels,
    coefficient_keys,
    full_fit,
    has_components,
    has_designs,
    interval_options,
    random_rows,
    ratio_name,
    read_once,
    split,
    value_text,
    versus,
    with_status,
    with_undetermined,
)
from ..data.table import is_frame
from ..errors import ArgumentError, DataError, check_fraction, listing, public
from ..tables.columns import GLOSSARY
from ..verbs.tidy import tidy
from .callouts import call_out
from .canvas import COLORS, Canvas, canvas, rule, text_inches
from .inputs import checked, counted, listed, named, repeats, shares, stacked
from .marks import FEW_ROWS, dodged, guide_rows, intervals, name_rows, rows_height
from .scales import Estimates, ratio_ticks


@public
def plot_coefficients(
    model: object,
    *,
    exponentiate: bool = False,
    terms: Sequence[str] | None = None,
    intercept: bool = False,
    labels: Mapping[str, str] | None = None,
    color: ColumnNames = None,
    conf_level: float = 0.95,
    conf_method: str | None = None,
    ax: Where = None,
) -> Drawn:
    """Draw a forest plot: each coefficient with its confidence interval.

    Each outcome level has a panel, and each of up to 8 fits a colour. With more fits, each term
    has a panel and each fit a row; over 40 are ranked by estimate, and the two extremes named.
    Under separation an infinite estimate is an arrow, and an undetermined one a dotted line.

    Parameters
    ----------
    model : statsmodels result, Fit, Batch, bootstrap, list, dict or DataFrame
        A list or dict holds models to compare. A table is what `tidy` returns. Without
        ``conf_low`` and ``conf_high`` it gets two standard errors on each side, as the axis says.
    exponentiate : bool
        Draw ratios, such as odds ratios, on a log axis. A table that `tidy` exponentiated is
        recognised, and not exponentiated again.
    terms : list of str, optional
        The terms to draw, in order.
    intercept : bool
        Draw the intercept, or an ordinal model's thresholds, too.
    labels : dict, optional
        Names to show in place of terms.
    color : str or list of str, optional
        The columns that get colours; by default the group keys and the formula. Those of them
        that are left out get panels.
    conf_level, conf_method
        As in `tidy`. A table keeps its own intervals.
    ax : Axes or list of Axes, optional
        Where to draw, one for each panel.

    Returns
    -------
    Axes or Figure
        The Figure if there are several panels.

    Examples
    --------
    >>> import tidymodels_py as tm
    >>> model = tm.fit(tm.datasets.titanic(), "Survived ~ Sex + Age", family="binomial")
    >>> tm.plot_coefficients(model, exponentiate=True).get_xlabel()
    'Odds ratio (95% interval)'
    """
    check_fraction("conf_level", conf_level)
    table, level, models = model, None, [model]
    if not is_frame(model):
        models = [read_once(one, "plot_coefficients") for one in listed(model)]
        options = interval_options(conf_level, conf_method)
        table = stacked(model, [_table(one, options) for one in models], "effect", "term")
        level = conf_level
    table = checked(table, ["estimate", "term"], "tidy")
    if has_components(table):  # each equation gets a panel, as each outcome level does
        table = table.assign(y_level=table.get("y_level", table["component"]))
    keys, others = _fit_columns(table, named(table, "color", color))
    all_fits = split(table, keys + others)
    values = Estimates.read(table, all_fits.codes, exponentiate, level)
    labels = checked_labels(labels)
    check_known("labels", labels, table["term"].dropna().unique())
    rows, lacking = _with_estimates(table, values, _chosen(table, terms, intercept))
    table, values = table.iloc[rows], values.take(rows)
    table = table.assign(term=_term_names(table, labels))
    fits, term, panels = split(table, keys), split(table, ["term"]), [*others, "y_level"]
    if repeats(fits, term, split(table, panels)):
        raise DataError(
            "The table has several rows for one term of one fit. Name the columns that tell "
            "them apart with color=."
        )
    if fits.size <= len(COLORS):
        made, cut = _by_term(table, values, fits, term, panels, ax), False
    else:
        made, cut = _by_fit(table, values, fits, panels, ax)
    what = ratio_name(models) if values.ratios else "Estimate"
    made.describe(f"{what} ({values.interval})" if values.interval else what, None)
    made.note(
        f"No estimate of {listing(lacking, 4)}." if lacking else "",
        *_fit_notes(table, values, all_fits.codes[rows], all_fits.size),
        *_mark_notes(values, cut, ranked=fits.size > FEW_ROWS),
    )
    return made.result


def _with_estimates(table: pd.DataFrame, values: Estimates, rows: Ints) -> tuple[Ints, list[Any]]:
    """Return the rows of the terms that some fit has something to show for, and the other terms."""
    term = table["term"].iloc[rows]
    kept = term.isin(term[(~np.isnan(values.value) | values.undetermined)[rows]]).to_numpy()
    if not kept.any():
        raise DataError("There is nothing to plot: none of these terms has an estimate.")
    return rows[kept], list(term[~kept].unique())


def _fit_notes(table: pd.DataFrame, values: Estimates, fit: Ints, fits: int) -> Iterator[str]:
    """Count, of all `fits`, those without marks and those with another baseline."""
    if lost := fits - len(np.unique(fit[~np.isnan(values.value) | values.undetermined])):
        yield f"No estimate to show for {lost:,} of {counted(fits, 'fit')}."
    if "fit_status" in table and (moved := table["fit_status"].isin(["baseline_changed"])).any():
        count = len(np.unique(fit[moved.to_numpy()]))
        yield f"The baseline level differs in {counted(count, 'fit')}."


def _mark_notes(values: Estimates, cut: bool, ranked: bool) -> Iterator[str]:
    """Explain the marks that are not a point with its whole interval."""
    if values.direction.any():
        limits = "0 or infinity" if values.ratios else "infinity"
        yield f"Arrow: under separation, the estimate runs to {limits}."
    if count := int(values.undetermined.sum()):
        how = f"Not ranked: {counted(count, 'estimate')}" if ranked else "Dotted: an estimate"
        yield f"{how} that separation leaves undetermined."
    if values.unsettled.any():
        yield "Hollow: the fit has separation or did not converge, and may be off scale."
    if cut:
        yield "An interval that reaches the edge goes on beyond it."
    elif values.ends is not None:
        ends = values.ends[:, ~values.unsettled & ~values.undetermined & (values.direction == 0)]
        if np.isinf(np.log(ends) if values.ratios else ends).any():
            yield "An interval that reaches the edge has no limit on that side."


def _table(model: Any, options: Mapping[str, Any]) -> pd.DataFrame:
    """Return a model's `tidy`, with its status and with what its levels are compared with."""
    table = with_status(with_undetermined(tidy(model, **options), model), model := full_fit(model))
    if "y_level" in table and (against := _common_baseline(model)):
        table["y_level"] = table["y_level"].astype(str) + against
    return table


def _common_baseline(model: Any) -> str:
    """Say what the outcome levels are compared with, if that is the same in every fit."""
    if not has_designs(model):
        return ""
    found = {
        versus(model, i, g)
        for i in range(len(model.by_formula))
        for g in range(model.data.groups.count)
    }
    found.discard("")
    return found.pop() if len(found) == 1 else ""


def _fit_columns(table: pd.DataFrame, colors: list[Any]) -> tuple[list[Any], list[Any]]:
    """Return the columns that get colours, and any others that it takes to tell the fits apart."""

    def enough(columns: list[Any]) -> bool:
        return not repeats(split(table, [*columns, "y_level", "term", "contrast"]))

    if colors and enough(colors):
        return colors, []
    keys = coefficient_keys(table)
    if not enough([*colors, *keys]):  # the user may have added labels to stacked tables
        added = [n for n in table if n not in (*GLOSSARY, UNDETERMINED) or n in MODEL_KEYS]
        keys += [name for name in added if table[name].dtype.kind != "f"]
    if not colors:
        return keys, []
    # A key that follows from the colours, as a formula does from its name, needs no panels.
    count = split(table, colors).size
    return colors, [name for name in keys if split(table, [*colors, name]).size > count]


def _chosen(table: pd.DataFrame, terms: Sequence[str] | None, intercept: bool) -> Ints:
    """Return the positions of the rows to draw."""
    term = table["term"]
    if (random := random_rows(table)) is not None:
        term = term.mask(random)
    if terms is not None:
        wanted = pd.Index([terms] if isinstance(terms, str) else list(terms)).unique()
        check_known("terms", wanted, term.dropna().unique())
        if wanted.empty:
            raise ArgumentError("terms is empty; name at least one, or leave it out.")
        place = wanted.get_indexer(term)
        return np.argsort(place, kind="stable")[(place < 0).sum() :]
    known, constant = term.notna().to_numpy(), term.isin(["Intercept", "const"]).to_numpy()
    if "coef_type" in table:
        constant = constant | table["coef_type"].isin(["scale"]).to_numpy()
    slopes = known & ~constant
    return np.flatnonzero(slopes if slopes.any() and not intercept else known)


def _term_names(table: pd.DataFrame, labels: Mapping[str, str]) -> pd.Series:
    names = table["term"].astype(object)
    if labels:
        names = names.map(lambda name: labels.get(name, name))
    if "contrast" in table:
        names = names + (": " + table["contrast"].astype(object)).fillna("").to_numpy()
    return names


def _by_term(
    table: pd.DataFrame, values: Estimates, fits: Split, term: Split, by: list[Any], ax: Any
) -> Canvas:
    """Draw a row for each term and a colour for each fit."""
    names = [str(name) for name in table["term"].unique()]
    panels = split(table, by)
    titles = panels.names(True)
    if panels.size == 1 and "y_level" in table:
        titles = [value_text(table["y_level"].iloc[0])]
    size = (3.0, rows_height(names, fits.size))
    made = canvas(ax, titles, size, margin=text_inches(names), sharex=True, sharey=True)
    height = dodged(term.codes, fits.codes, fits.size)
    span = values.span()
    for panel, rows in zip(made.axes, shares(panels), strict=True):
        _scale(panel, values, span)
        for i in range(fits.size):
            own = rows[fits.codes[rows] == i]
            _draw(panel, height[own], values.take(own), span, i)
        name_rows(panel, names)
        guide_rows(panel, len(names))
    made.color_legend(fits)
    return made


def _by_fit(
    table: pd.DataFrame, values: Estimates, fits: Split, by: list[Any], ax: Any
) -> tuple[Canvas, bool]:
    """Draw a panel for each term and a row for each fit; say if a finite interval was cut."""
    panels, ranked = split(table, [*by, "term"]), fits.size > FEW_ROWS
    titles = panels.names(True) if panels.size > 1 else [str(table["term"].iloc[0])]
    names = [] if ranked else fits.names()
    size = (3.2, 2.8 if ranked else rows_height(names))
    remedy = "Choose some terms with terms=."
    made = canvas(ax, titles, size, margin=text_inches(names), sharey=not ranked, remedy=remedy)
    cut = False
    for panel, rows in zip(made.axes, shares(panels), strict=True):
        own = values.take(rows)
        span = whole = own.span()
        if ranked:
            span = own.trimmed().span()
            cut |= bool(span[0] > whole[0] or span[1] < whole[1])
        _scale(panel, values, span)
        if ranked:
            _draw_ranked(panel, own, fits.codes[rows], fits, span)
        else:
            _draw(panel, fits.codes[rows], own, span)
            name_rows(panel, names)
            guide_rows(panel, len(names))
    made.describe(None, "Rank of the fit" if ranked else fits.title)
    return made, cut


def _draw_ranked(ax: Any, values: Estimates, fit: Ints, fits: Split, span: Floats) -> None:
    order = np.argsort(values.value)[: (~np.isnan(values.value)).sum()]
    values, fit, rank = values.take(order), fit[order], np.arange(1.0, len(order) + 1)
    _draw(ax, rank, values, span)
    ax.locator_params(axis="y", integer=True)
    ax.update_datalim([(span[0], -0.05 * len(rank)), (span[0], 1.05 * len(rank))], updatex=False)
    ax.yaxis.set_major_formatter(lambda at, _: f"{at:,.0f}" if 0 <= at <= len(order) else "")
    if len(settled := np.flatnonzero(~values.unsettled & (values.direction == 0))):
        ends = np.unique(settled[[0, -1]])
        call_out(ax, values.value[ends], rank[ends], [fits.name(i, True) for i in fit[ends]])


def _scale(ax: Any, values: Estimates, span: Floats) -> None:
    if values.ratios:
        ratio_ticks(ax, span)
    else:
        ax.locator_params(axis="x", nbins=5)
    ax.set_xlim(*span)
    rule(ax, x=float(values.ratios))


def _draw(ax: Any, height: Array, values: Estimates, span: Floats, series: int = 0) -> None:
    """Draw estimates; what lies beyond the axis is drawn at its edge, and infinity as an arrow."""
    at, direction = np.clip(values.value, *span), values.direction
    ends = None if values.ends is None else np.clip(values.ends, *span)
    if ends is not None:
        ends[:, values.undetermined] = np.nan
    intervals(ax, height, np.where(direction == 0, at, np.nan), ends, series, values.unsettled)
    color, size = COLORS[series], 4 if len(at) > FEW_ROWS else 8
    # matplotlib's markers 4 and 5 are arrowheads, to the left and the right, placed by their tips.
    for side, marker in ((-1, 4), (1, 5)):
        if (own := direction == side).any():
            style = {"marker": marker, "ms": size, "ls": "", "clip_on": False}
            ax.plot(at[own], height[own], color=color, gid="infinite", **style)
    if values.undetermined.any():
        ax.hlines(height[values.undetermined], *span, color, ":", linewidth=1.2, gid="undetermined")
