"""The three verbs for windows, where the estimates alone do not give their tables."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..arrays import Ints
from ..data.table import Table, as_frame, index_levels
from ..data.windows import ranges
from ..errors import ArgumentError, check_options, public
from ..fitting.fitted import BatchFits
from ..groups import Groups
from ..progress import progress_bar
from ..stats.fitted import NewRows, RowOptions
from ..tables.columns import joined_columns, taken
from ..verbs.alignment import check_same_rows
from ..verbs.augment import augment, check_one_frame, row_table
from ..verbs.dispatch import options_of
from ..verbs.glance import glance
from ..verbs.new_rows import Reasons, new_weights, predictable, warn_of_lost_rows
from ..verbs.ratios import with_records
from ..verbs.tidy import reads_rows, tidy, tidy_in_parts
from .fits import WindowFits

_NO_WINDOW = "No window with enough rows has ended by this row."


def _runs(model: WindowFits, ids: Ints) -> Iterator[tuple[Ints, BatchFits]]:
    """Yield some windows with their rows, a run at a time."""
    with progress_bar(len(ids), model.progress, "window") as advance:
        for run in model.windows.chunks(ids):
            yield run, model.with_rows(run)
            advance(len(run))


def _joined(model: WindowFits, verb: Callable[[BatchFits], pd.DataFrame]) -> pd.DataFrame:
    """Return a table that reads the rows of every window."""
    tables = [verb(fits) for _, fits in _runs(model, np.arange(len(model.windows)))]
    return with_records(pd.concat(tables, ignore_index=True), tables[:1])


@tidy.register
@public
def _tidy(model: WindowFits, **options: Any) -> pd.DataFrame:
    if not reads_rows(model, options):
        return tidy.dispatch(object)(model, **options)
    return tidy_in_parts(model, _joined, options)


@glance.register
@public
def _glance(model: WindowFits, **options: Any) -> pd.DataFrame:
    if any(fitted.fits.model_type.glance_reads_rows for fitted in model.by_formula):
        return _joined(model, lambda fits: glance(fits, **options))
    return glance.dispatch(object)(model, **options)


class _Added(NamedTuple):
    """The columns that `augment` adds to some rows, for one formula."""

    formula: int
    rows: Ints
    columns: dict[str, Any]


def _picked(columns: dict[str, Any], rows: Ints) -> dict[str, Any]:
    return {name: taken(column, rows) for name, column in columns.items()}


def _at_last_rows(model: WindowFits, options: RowOptions) -> Iterator[_Added]:
    """Yield what each window's fit says of the rows at which it ends."""
    windows, needs_rows = model.windows, np.zeros(len(model.windows), dtype=bool)
    for own in model.found:
        if not own.from_sums:
            needs_rows[own.windows] = True
            continue
        whole, ending = model.models[own.formula].design, windows.take(own.windows).ending_at_rows()
        design = whole.on_rows(ending.keeping(whole.sample.groups.member))
        columns = own.fits.model_type.augment(own.fits, design, design.rows, options, None)
        yield _Added(own.formula, ending.order, _picked(columns, ending.order))
    for run, fits in _runs(model, np.flatnonzero(needs_rows)):
        last, stop, ends = windows.last[run], windows.stop[run], fits.data.groups.sizes.cumsum()
        rows, stacked_rows = ranges(last, stop)[0], ranges(ends - (stop - last), ends)[0]
        for formula, one in enumerate(fits.by_formula):
            design = one.design
            columns = one.fits.model_type.augment(one.fits, design, design.rows, options, None)
            yield _Added(formula, windows.rows[rows], _picked(columns, stacked_rows))


def _at_new_rows(
    model: WindowFits, frame: pd.DataFrame, groups: Groups, options: RowOptions
) -> tuple[list[_Added], list[Reasons]]:
    """Predict each new row from the window that `groups` gives, and say why any has no value."""
    found, reasons = [], [Reasons() for _ in model.models]
    # The first window is always there, to name the columns.
    for run, fits in _runs(model, np.union1d(0, np.flatnonzero(groups.sizes))):
        places, window = ranges(groups.starts[run], groups.starts[run] + groups.sizes[run])
        rows = groups.order[places]
        table = Table(frame.take(rows))
        for formula, one in enumerate(fits.by_formula):
            encoded = predictable(one, table, Groups(window, len(run)), strict=False)
            weight = new_weights(one, table) if options.interval == "prediction" else 1.0
            new = NewRows(table, weight)
            columns = one.fits.model_type.augment(one.fits, one.design, encoded, options, new)
            found.append(_Added(formula, rows, columns))
            for why, lost in encoded.reasons.items():
                reasons[formula].setdefault(why, np.zeros(len(frame), dtype=bool))[rows] = lost
    return found, reasons


def _spread(added: list[_Added], count: int) -> dict[str, Any]:
    """Join one formula's columns into those of all `count` rows; NaN for a row that none has."""
    added = [*added, _Added(0, np.full(1, count), {})]
    rows = np.concatenate([own.rows for own in added])
    place = np.full(count + 1, len(rows) - 1)
    place[rows] = np.arange(len(rows))
    columns = joined_columns([own.columns for own in added], [len(own.rows) for own in added])
    return {name: taken(column, place[:-1]) for name, column in columns.items()}


def _fitted_frame(model: WindowFits, data: Any) -> pd.DataFrame:
    """Return the frame that was fitted, or `data` if it holds the same rows."""
    if data is None:
        return model.data.table.frame
    frame = as_frame(data)
    if len(frame) != model.data.table.rows:
        raise ArgumentError("data must be the frame that was fitted; for others, use newdata=.")
    check_same_rows(model, frame, factors=True)
    return frame


@augment.register
@public
def _augment(model: WindowFits, data: Any = None, *, newdata: Any = None, **given: Any) -> Any:
    check_options("augment", given, options_of(augment))
    check_one_frame(data, newdata)
    options, reasons = RowOptions(**given, n_jobs=model.n_jobs), list[Reasons]()
    if newdata is None:
        frame, groups = _fitted_frame(model, data), model.data.groups
        found = list(_at_last_rows(model, options))
    else:
        frame = as_frame(newdata, "newdata")
        groups = model.windows.route(Table(frame))
        found, reasons = _at_new_rows(model, frame, groups, options)
        warn_of_lost_rows([*reasons, {_NO_WINDOW: ~groups.member}])
    added = [
        _spread([own for own in found if own.formula == formula], len(frame))
        for formula in range(len(model.models))
    ]
    table = row_table(model, frame, groups, added, reasons)
    # A row without a window has its keys all the same, also where they are levels of the index.
    for name in table.columns.intersection(model.data.keys.columns) if model.data.routable else ():
        if name in index_levels(frame).values():
            table[name] = table.index.get_level_values(name)
    if model.is_selection and newdata is None:
        return table[table["fit_status"].notna().to_numpy()]
    table["fit_message"] = table["fit_message"].where(table["fit_status"].notna(), _NO_WINDOW)
    return table
