"""Ask of a callable model's fits, one result at a time, what is asked of a built-in model."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..adapters import adapted, as_model
from ..arrays import Ints
from ..errors import DataError, FitError, FitWarning, NotFoundError, warn
from ..fit_arrays import Status
from ..fitting.fitted import BatchFits
from ..fitting.result_index import ResultIndex, unwrapped
from ..tables.columns import giving_way
from ..verbs.ratios import with_records
from ..verbs.vcov import vcov
from .job import result_of
from .results import CallableFits
from .tables import stacked

#: `as_model`, or `adapted` for a function that can do without the rows.
Read = Callable[[Any, str], Any]


def _tables(
    model: CallableFits, verb: str, ask: Callable[[Any, int], pd.DataFrame], read: Read = as_model
) -> tuple[CallableFits, list[pd.DataFrame | None]]:
    """Return each fit's answer, and the fits with the reason where one has none."""
    ResultIndex.for_function(model, verb)
    reports, refusals = [replace(report) for report in model.reports], []
    tables: list[pd.DataFrame | None] = [None] * len(reports)
    for position, report in enumerate(reports):
        if report.status != Status.FAILED:
            try:
                result = read(result_of(report, model.names), verb)
                tables[position] = ask(result, position // len(model.formulas))
            except (DataError, NotFoundError) as error:  # such as a level that its group lacks
                refusals.append(error)
                report.flag(Status.OK, str(error))
    if refusals and all(table is None or not len(table) for table in tables):
        raise refusals[0]
    if refusals:
        warn(FitWarning, f"{len(refusals):,} fits give NaN; see fit_message. {refusals[0]}")
    return model.with_reports(reports), tables


def answered(
    model: object, verb: str, ask: Callable[[Any], pd.DataFrame], read: Read = as_model
) -> pd.DataFrame:
    """Return what `ask` makes of any model that the public function `verb` takes."""
    fits = unwrapped(model)
    if not (isinstance(fits, CallableFits) and fits.is_batch):
        return ask(read(model, verb))
    fits, tables = _tables(fits, verb, lambda result, _: ask(result), read)
    return with_records(stacked(fits, tables, "tidy"), tables)


@vcov.register
def _(model: CallableFits) -> pd.DataFrame:
    if not model.is_batch:
        return vcov(adapted(model, "vcov"))
    found = [i for i in model.positions if model.reports[i].status != Status.FAILED]
    if not found:
        raise FitError("No fit of the batch succeeded, so there is no covariance.")
    group, formula = np.divmod(found, len(model.formulas))
    matrices = [vcov(result_of(model.reports[i], model.names)) for i in found]
    sizes, table = [len(own) for own in matrices], pd.concat(matrices)
    keys = model.front(formula.repeat(sizes), group.repeat(sizes))
    terms = table.index.to_frame(index=False).rename(columns={0: "term"})
    keys = giving_way(keys, terms.columns, "_group")
    return table.set_axis(pd.MultiIndex.from_frame(pd.concat([keys, terms], axis=1)))


def answered_by_row(
    model: CallableFits,
    verb: str,
    frame: pd.DataFrame,
    group: Ints | None,
    ask: Callable[[BatchFits, pd.DataFrame], pd.DataFrame],
    hidden: list[Any],
) -> pd.DataFrame:
    """Ask about each row in its `group`, or else in all. The `hidden` columns are a batch's keys.

    `ask` keeps the index of its rows. A row that no fit answers is kept, with NaN.
    """
    plain, width = frame.reset_index(drop=True), len(model.formulas)
    members = plain.groupby(group).indices if group is not None else {}

    def rows(own: int) -> pd.DataFrame:
        return plain if group is None else plain.take(members.get(own, []))

    model, found = _tables(model, verb, lambda result, own: ask(result, rows(own)))
    tables = [rows(i // width) if table is None else table for i, table in enumerate(found)]
    table = stacked(model, [own.drop(columns=hidden) for own in tables], "tidy")
    sizes = np.array([len(own) for own in tables])
    table = table[np.repeat(sizes > 0, np.maximum(sizes, 1))]
    row = np.concatenate([own.index.to_numpy(np.intp) for own in tables])
    if group is not None and model.labels is not None:
        stray = np.flatnonzero(group < 0)
        formula = np.repeat(np.arange(len(tables)) % width, sizes)
        if len(stray):
            formula = np.append(formula, np.tile(np.arange(width), len(stray)))
            row = np.append(row, stray.repeat(width))
            extra = plain.take(stray).merge(model.labels, "cross", suffixes=("_data", ""))
            table = pd.concat([table, extra.assign(fit_message="The row is in no group.")])
        order = np.lexsort((row, formula))
        table, row = table.take(order), row[order]
    return table.set_axis(frame.index.take(row))
