"""The forest plot."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..argument_types import ColumnNames, Drawn, Where
from ..arrays import Ints
from ..captions import MODEL_KEYS, Split, checked_labels, coefficient_keys, split, value_text
from ..display.models import UNDETERMINED, interval_options
from ..display.numbers import decimals_for, estimate_text
from ..display.terms import Choice
from ..errors import ArgumentError, DataError, check_fraction, listing, public
from ..pooling.meta_analysis import MetaAnalysis
from ..tables.columns import GLOSSARY
from ..verbs.ratios import rows_with
from .canvas import COLORS, Canvas, wrapped
from .coefficient_rows import is_subgroups, read_rows
from .forest import Beside, Forest, Lines
from .inputs import counted, named, repeats
from .lines import Upright, draw_lines
from .marks import FEW_ROWS, MOST_NAMED_ROWS
from .scales import Estimates
from .summaries import POOLED, STUDY, meta_columns, meta_table, subgroup_columns, subgroup_lines

#: More estimates than this cannot have their numbers beside them.
MOST_NUMBERS = 600
#: A smaller limit of a ratio gets an exponent, and not more decimals for all.
_SMALLEST_RATIO = 1e-3


@public
def plot_coefficients(
    model: object,
    *,
    exponentiate: bool = False,
    terms: str | Sequence[str] | None = None,
    drop: str | Sequence[str] | None = None,
    intercept: bool = False,
    screen: bool | None = None,
    labels: Mapping[str, str] | None = None,
    heading: str | None = None,
    numbers: bool = False,
    color: ColumnNames = None,
    conf_level: float = 0.95,
    conf_method: str | None = None,
    ax: Where = None,
) -> Drawn:
    """Draw a forest plot: each coefficient with its confidence interval.

    Each outcome level has a panel, and each of up to 8 fits a colour. With more fits, each term
    has a panel and each fit a row; over 40 are ranked by estimate, and the two extremes named.
    Rolling windows are lines over time, unless `numbers` is set or `color` names their order.
    Under separation an infinite estimate is an arrow, and an undetermined one a dotted line.

    Parameters
    ----------
    model : model, Batch, bootstrap, meta-analysis, DataFrame, or a list or dict of them
        What `regression_table` takes. A table is that of `tidy`, `pool`, `contrasts`,
        `average_effects` or `subgroups`. Without ``conf_low`` and ``conf_high`` it gets two
        standard errors on each side, as the axis says.
    exponentiate : bool
        Draw ratios, such as odds ratios, on a log axis. A table of ratios is recognised, and not
        exponentiated again.
    terms, drop, screen, labels
        As in `regression_table`: what to draw and to leave out, by variable; whether a batch is
        drawn as one model; and the names to show.
    intercept : bool
        Draw the intercept, or an ordinal model's thresholds, too.
    heading : str, optional
        What to call the estimates, such as ``"Prevalence ratio"``.
    numbers : bool
        Write each estimate and its interval beside it. Subgroups also get their sizes and tests
        of interaction, and a meta-analysis its weights.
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
    read = read_rows(
        meta_table(model, conf_level) if isinstance(model, MetaAnalysis) else model,
        "plot_coefficients",
        interval_options(conf_level, conf_method),
        exponentiate=exponentiate,
        choice=Choice.read(terms, drop),
        intercept=intercept,
        labels=labels,
        screen=False if isinstance(model, MetaAnalysis) else screen,
    )
    table, colors = read.table, named(read.table, "color", color)
    keys, others = _fit_columns(table, colors)
    all_fits = split(table, keys + others)
    values = Estimates.read(table, all_fits.codes, read.ratios)
    rows, lacking = _with_estimates(table, values, read.chosen)
    table, values = table.iloc[rows], values.take(rows)
    if repeats(Split(all_fits.codes[rows], all_fits.keys), split(table, ["y_level", "term"])):
        raise DataError(
            "The table has several rows for one term of one fit. Name the columns that tell "
            "them apart with color=."
        )
    what = read.what if heading is None else str(heading)
    title = f"{what} ({read.interval})" if read.interval else what
    order = [name for name in read.order if name not in colors and table[name].nunique() > 1]
    if order and not numbers:
        scale = Upright(title, True, read.ratios)
        made, marks = _over_time(table, values, order[0], keys, others, scale, ax)
    else:
        beside = [_numbers(table, values, what, read.interval)] if numbers else []
        made, cut = _drawn(table, values, keys, others, beside, checked_labels(labels), ax)
        made.describe(title, None)
        marks = list(_mark_notes(values, bool(cut), ranked=cut is not None))
        marks += ["Orange: the pooled estimate."] if POOLED in table and cut is not None else []
    made.note(
        f"No estimate of {listing(lacking, 4)}." if lacking else "",
        *read.notes,
        *_fit_notes(table, values, all_fits.codes[rows], all_fits.size),
        *marks,
    )
    return made.result


def _over_time(
    table: pd.DataFrame,
    values: Estimates,
    order: Any,
    keys: list[Any],
    others: list[Any],
    scale: Upright,
    ax: Any,
) -> tuple[Canvas, list[str]]:
    """Draw a panel for each term and a line for each series of windows; return the notes too."""
    doubtful = values.unsettled | values.undetermined | (values.direction != 0)
    table, cut = table.assign(estimate=table["estimate"].mask(doubtful)), False
    if values.ends is not None and (ends := values.trimmed().ends) is not None:
        cut = bool((np.abs(ends - values.ends) > 0)[:, ~doubtful].any())
        ends = np.where(doubtful, np.nan, np.log(ends) if values.ratios else ends)
        table = table.assign(conf_low=ends[0], conf_high=ends[1])
    # An axis places levels as they first appear, and one series may start later than another.
    times = table[order]
    if times.dtype.kind in "OU" and not isinstance(times.dtype, pd.PeriodDtype):
        table[order] = times.astype("category")
    keys, others = ([name for name in own if name != order] for own in (keys, others))
    forest, lines = _forest(table, values, [*others, "y_level", "term"], []), split(table, keys)
    made, _ = draw_lines(
        table, order, lines, forest.panels, forest.titles, scale, ax, one_scale=False
    )
    notes = ["The widest intervals are cut short."] if cut else []
    if lost := int(doubtful.sum()):
        notes.append(f"Not drawn: {counted(lost, 'estimate')} with separation or no convergence.")
    return made, notes


def _drawn(
    table: pd.DataFrame,
    values: Estimates,
    keys: list[Any],
    others: list[Any],
    beside: list[Beside],
    labels: dict[Any, str],
    ax: Any,
) -> tuple[Canvas, bool | None]:
    """Draw the layout that suits the rows. If they are ranked, say whether an interval is cut."""
    if is_subgroups(table):
        return _of_subgroups(table, values, beside, labels, ax), None
    if POOLED in table:
        by = [key for key in coefficient_keys(table) if key != STUDY]
        beside = beside + meta_columns(table) if beside else []
        return _by_fit(table, values, split(table, [STUDY]), by, beside, ax)
    if (fits := split(table, keys)).size <= len(COLORS):
        return _by_term(table, values, fits, others, beside, ax), None
    return _by_fit(table, values, fits, others, beside, ax)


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
    if (moved := rows_with(table, "fit_status", ["baseline_changed"])).any():
        count = len(np.unique(fit[moved]))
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


def _fit_columns(table: pd.DataFrame, colors: list[Any]) -> tuple[list[Any], list[Any]]:
    """Return the columns that get colours, and any others that it takes to tell the fits apart."""

    def enough(columns: list[Any]) -> bool:
        return not repeats(split(table, [*columns, "y_level", "term"]))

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


def _numbers(table: pd.DataFrame, values: Estimates, what: str, interval: str) -> Beside:
    """Write the estimates and their intervals as a regression table does."""
    if len(table) > MOST_NUMBERS:
        raise ArgumentError(
            f"numbers=True writes up to {MOST_NUMBERS} estimates, and there are {len(table):,}. "
            "Choose some terms or fits, or use regression_table()."
        )
    errors = table.get("std_error", pd.Series(np.nan, table.index)).to_numpy()
    references = rows_with(table, "reference_row", [True])
    ends = np.full((2, len(table)), np.nan) if values.ends is None else values.ends
    small = ends[0][ends[0] > _SMALLEST_RATIO] if values.ratios else []
    decimals, texts = decimals_for([*errors, *small], least=2), []
    for i, own in enumerate(zip(values.value, *ends, strict=True)):
        estimate, low, high = (estimate_text(v, decimals, errors[i], values.ratios) for v in own)
        if references[i]:
            texts.append("ref.")
        elif np.isnan(own[0]):
            texts.append("undetermined" if values.undetermined[i] else "")
        else:
            texts.append(estimate if np.isnan(own[1:]).all() else f"{estimate} [{low}, {high}]")
    lines = [wrapped(what, 24), wrapped(f"[{interval}]", 24) if interval else ""]
    return Beside("\n".join(lines).strip(), texts)


def _forest(table: pd.DataFrame, values: Estimates, by: list[Any], beside: list[Beside]) -> Forest:
    """Divide the rows into panels. A single one is headed by its outcome level and its term."""
    panels = split(table, by)
    titles = panels.names(True)
    if panels.size == 1:
        said = [name for name in ("y_level", "term") if name in by and name in table]
        titles = [", ".join(value_text(table[name].iloc[0]) for name in said)]
    pooled = table.get(POOLED, pd.Series(False, table.index)).to_numpy(dtype=bool)
    return Forest(values, panels, titles, pooled, beside)


def _by_term(
    table: pd.DataFrame,
    values: Estimates,
    fits: Split,
    by: list[Any],
    beside: list[Beside],
    ax: Any,
) -> Canvas:
    """Draw a line for each term and a colour for each fit."""
    lines = Lines(split(table, ["term"]).codes, [str(name) for name in table["term"].unique()])
    _check_room(beside, lines)
    return _forest(table, values, [*by, "y_level"], beside).in_lines(lines, fits, ax, True)


def _by_fit(
    table: pd.DataFrame,
    values: Estimates,
    fits: Split,
    by: list[Any],
    beside: list[Beside],
    ax: Any,
) -> tuple[Canvas, bool | None]:
    """Draw a panel for each term and a line for each fit. If they are ranked, say if any is cut."""
    forest = _forest(table, values, [*by, "y_level", "term"], beside)
    if fits.size > FEW_ROWS and not beside:
        return forest.ranked(fits, ax)
    lines = Lines(fits.codes, fits.names(), np.unique(fits.codes[forest.pooled]).tolist())
    _check_room(beside, lines)
    made = forest.in_lines(lines, split(table, []), ax, one_scale=False)
    made.describe(None, None if forest.pooled.any() else fits.title)
    return made, None


def _of_subgroups(
    table: pd.DataFrame, values: Estimates, beside: list[Beside], labels: dict[Any, str], ax: Any
) -> Canvas:
    """Draw a line for each level, under its column's name, and a panel for each term."""
    keys = [key for key in coefficient_keys(table) if key not in ("subgroup", "level")]
    lines, series, by = subgroup_lines(table, labels), split(table, keys), ["y_level", "term"]
    if series.size > len(COLORS):
        series, by = split(table, []), keys + by
    if beside:
        counts, tests = subgroup_columns(table, lines, split(table, [*keys, *by]).codes)
        beside = counts + beside + tests
    _check_room(beside, lines)
    return _forest(table, values, by, beside).in_lines(lines, series, ax, one_scale=True)


def _check_room(beside: list[Beside], lines: Lines) -> None:
    if beside and len(lines.names) > MOST_NAMED_ROWS:
        raise ArgumentError(
            f"numbers=True needs a named line for each estimate; the most is {MOST_NAMED_ROWS}, "
            f"and there are {len(lines.names):,}. Choose some terms or fits."
        )
