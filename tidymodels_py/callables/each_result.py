"""Ask of a callable model's fits, one result at a time, what is asked of a built-in model."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..adapters import as_model
from ..arrays import Ints
from ..errors import DataError, FitWarning, NotFoundError, warn
from ..fit_arrays import Status
from ..fitting.fitted import BatchFits
from .job import result_of
from .results import Called
from .tables import stacked


def _tables(
    model: Called, verb: str, ask: Callable[[BatchFits, int], pd.DataFrame]
) -> tuple[Called, list[pd.DataFrame | None]]:
    """Return each fit's answer, and the fits with the reason where one has none."""
    reports, refusals = [replace(report) for report in model.reports], []
    tables: list[pd.DataFrame | None] = [None] * len(reports)
    for position, report in enumerate(reports):
        if report.status != Status.FAILED:
            try:
                result = as_model(result_of(report, model.names), verb)
                tables[position] = ask(result, position // len(model.formulas))
            except (DataError, NotFoundError) as error:  # such as a level that its group lacks
                refusals.append(error)
                report.flag(Status.OK, str(error))
    if refusals and all(table is None or not len(table) for table in tables):
        raise refusals[0]
    if refusals:
        warn(FitWarning, f"{len(refusals):,} fits give NaN; see fit_message. {refusals[0]}")
    return model.with_reports(reports), tables


def answered(model: Any, verb: str, ask: Callable[[BatchFits], pd.DataFrame]) -> pd.DataFrame:
    """Return what `ask` makes of any model that the public function `verb` takes."""
    if not isinstance(model, Called):
        return ask(as_model(model, verb))
    return stacked(*_tables(model, verb, lambda result, _: ask(result)), "tidy")


def answered_by_row(
    model: Called,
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
        part = np.repeat(np.arange(len(tables)) % width, sizes)
        if len(stray):
            part = np.append(part, np.tile(np.arange(width), len(stray)))
            row = np.append(row, stray.repeat(width))
            extra = plain.take(stray).merge(model.labels, "cross", suffixes=("_data", ""))
            table = pd.concat([table, extra.assign(fit_message="The row is in no group.")])
        order = np.lexsort((row, part))
        table, row = table.take(order), row[order]
    return table.set_axis(frame.index.take(row))
