"""Evaluate one variable of a formula on a table."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Bools, Ints
from ..data.table import Table
from ..data.values import Coded, Numbers, Values, factorized, plain_levels, read
from ..errors import DataError, FormulaError, TidyModelsError, listing
from ..formula.expressions import Expression
from ..formula.marks import Marked
from ..formula.operators import as_text
from ..formula.scope import Scope
from ..formula.survival import coded_from_one, status_source
from ..groups import Groups


@dataclass(eq=False)
class Memory:
    """What a variable learned: one state for all groups (key 0), or one for each group."""

    states: dict[int, dict[int, Any]] = field(default_factory=dict)
    #: Why it could not be computed in some groups.
    failures: dict[int, str] = field(default_factory=dict)


def any_gaps(values: Iterable[Values]) -> Bools | None:
    """Return the rows that any of the values lack, or None if there are none."""
    masks = [value.gaps for value in values if value.gaps is not None]
    return np.logical_or.reduce(masks) if masks else None


def as_coded(values: Values) -> Coded:
    """Return a grouping variable's levels. It comes as numbers if no row could be computed."""
    if isinstance(values, Coded):
        return values
    return factorized(pd.Series(values.arrays[0]), values.label)


def sources(expression: Expression, table: Table) -> list[Values]:
    """Return the columns that must be present for a row to have this variable."""
    return [table.values(expression.columns[i]) for i in expression.program.needs]


def _as_trained(series: pd.Series, name: str, trained: Table | None, strict: bool) -> pd.Series:
    """Give new rows the order of levels that the training column had."""
    dtype = None if trained is None else trained.series(name).dtype
    if not isinstance(dtype, pd.CategoricalDtype) or not dtype.ordered:
        return series
    codes = dtype.categories.get_indexer(series.astype(object))
    if strict and (unseen := (codes < 0) & series.notna().to_numpy()).any():
        raise DataError(
            f"{name} has the level {listing(series[unseen][:1])} in the new data, but the model "
            f"was fitted on {listing(dtype.categories)} only."
        )
    return pd.Series(pd.Categorical.from_codes(codes, dtype=dtype))


def _argument(table: Table, name: str) -> pd.Series:
    """Return a column as formula code sees it: numbers as float64, the rest as they are."""
    values, series = table.values(name), table.series(name)
    dated = (
        series.dtype.kind in "mM"
        or isinstance(series.dtype, pd.PeriodDtype)
        or (series.dtype == object and pd.api.types.infer_dtype(series).startswith("date"))
    )
    if isinstance(values, Numbers):
        array = pd.to_datetime(series).array if dated and series.dtype == object else series.array
        return pd.Series(array if dated else values.arrays[0], copy=False)
    if values.origin == "bool" and values.gaps is None:
        return pd.Series(values.codes == 1)
    return pd.Series(series.array, copy=False)


def _run(expression: Expression, columns: list[Any], scope: Scope | None = None) -> Any:
    try:
        return expression.program.run(columns, expression.own, scope)
    except Exception as error:
        cause = error if isinstance(error, TidyModelsError) else f"{type(error).__name__}: {error}"
        raise FormulaError(f"Cannot compute {expression.label}: {cause}.") from error


def _run_by_group(
    expression: Expression, columns: list[pd.Series], groups: Groups, memory: Memory, learning: bool
) -> tuple[Any, Ints]:
    """Return the joined results of each group, and the positions of their rows."""
    parts, positions = [], []
    for group in np.flatnonzero(groups.sizes).tolist():
        if not learning and group not in memory.states:
            continue
        rows, state = groups.rows(group), memory.states.get(group, {})
        own = [pd.Series(column.array.take(rows), copy=False) for column in columns]
        try:
            part = _run(expression, own, Scope(Groups.single(len(rows)), state, learning))
            _check_length(expression, part.data if isinstance(part, Marked) else part, len(rows))
        except FormulaError as error:
            if not learning:
                raise
            memory.failures[group] = str(error)
            continue
        memory.states[group] = state
        parts.append(part)
        positions.append(rows)
    if not parts:
        if learning and memory.failures:  # it works nowhere, so the formula is at fault
            raise FormulaError(next(iter(memory.failures.values())))
        return np.empty(0), np.empty(0, dtype=np.intp)
    return _stacked(parts), np.concatenate(positions)


def _stacked(results: list[Any]) -> Any:
    """Put the results of several groups one below the other."""
    data = [own.data if isinstance(own, Marked) else own for own in results]
    if np.ndim(data[0]) == 2:
        joined = np.concatenate(data)
    else:
        joined = pd.concat([pd.Series(own) for own in data], ignore_index=True)
    return results[0]._replace(data=joined) if isinstance(results[0], Marked) else joined


def _check_length(expression: Expression, result: Any, rows: int) -> None:
    shape: tuple[int, ...] = getattr(result, "shape", ())
    if len(shape) not in (1, 2) or shape[0] != rows or 0 in shape[1:]:
        raise FormulaError(f"{expression.label} must give one value for each row, but does not.")


def _listed(values: Any, what: str) -> list[Any]:
    if not pd.api.types.is_list_like(values) or not all(map(pd.api.types.is_hashable, values)):
        raise FormulaError(f"The {what} must be a list of single values; got {values!r}.")
    return plain_levels(values)


def _on_listed_levels(coded: Coded, given: Any, strict: bool) -> Coded:
    """As in R, "4" lists the level 4, and 4 lists "4"."""
    own = {as_text(level): level for level in coded.levels} | {v: v for v in coded.levels}
    levels = [
        own.get(level, own.get(as_text(level), level))
        for level in _listed(given, f"levels of {coded.label}")
    ]
    if len(set(levels)) < len(levels):
        raise FormulaError(f"The levels of {coded.label} must be distinct.")
    if strict and (unlisted := sorted(set(coded.used()).difference(levels), key=str)):
        raise DataError(f"{coded.label} has {listing(unlisted)}, which its levels do not list.")
    return coded.on_levels(levels)


def _with_options(coded: Coded, mark: Marked, label: str, strict: bool) -> Coded:
    """Apply the levels, labels and contrast of ``C`` or ``factor``."""
    origin = "text" if mark.implied and coded.origin == "text" else "category"
    coded = replace(coded, label=label, origin=origin, contrast=mark.contrast)
    gaps = coded.codes < 0  # before an unlisted level becomes one
    if mark.levels is not None:
        coded = replace(_on_listed_levels(coded, mark.levels, strict), ordered=True)
    if mark.labels is not None:
        labels = _listed(mark.labels, f"labels of {label}")
        # Without levels, a label would follow whichever values the rows at hand happen to have.
        if mark.levels is None or len(labels) != len(coded.levels):
            raise FormulaError(f"{label} needs levels=, and one label for each of them.")
        coded = replace(coded, levels=labels).on_levels(list(dict.fromkeys(labels)))
    if mark.gap_level:
        codes = np.where(gaps, len(coded.levels), coded.codes)
        coded = replace(coded, codes=codes, levels=[*coded.levels, "<NA>"])
    return coded


def _as_values(expression: Expression, result: Any, rows: int, strict: bool) -> Values:
    label, data = expression.label, result.data if isinstance(result, Marked) else result
    _check_length(expression, data, rows)
    if np.ndim(data) == 1:
        series = pd.Series(data, copy=False)
        if isinstance(result, Marked):
            return _with_options(factorized(series, label), result, label, strict)
        return read(series, label)
    if isinstance(result, Marked) or np.asarray(data).dtype.kind not in "biuf":
        raise FormulaError(f"{label} gives several columns, so they must be numbers.")
    return Numbers(label, list(np.ascontiguousarray(np.asarray(data, dtype=float).T)), matrix=True)


def _marked_column(expression: Expression, table: Table, trained: Table, strict: bool) -> Coded:
    """Evaluate a call such as ``factor(x)``, which only says how to code one column."""
    mark, name = _run(expression, [None]), expression.columns[0]
    if mark.labels is not None and mark.levels is None:
        mark = mark._replace(levels=trained.coded(name).levels)
    return _with_options(table.coded(name), mark, expression.label, strict)


def _rows_to_compute(expression: Expression, table: Table, groups: Groups | None) -> Ints | None:
    """Return the rows that have the columns and, if it learns, a group. None is all rows."""
    unwanted = any_gaps(sources(expression, table))
    if expression.program.learns and groups is not None and not groups.complete:
        unwanted = ~groups.member if unwanted is None else unwanted | ~groups.member
    return None if unwanted is None else np.flatnonzero(~unwanted)


def _with_status_coding(outcome: Expression, table: Table) -> Expression:
    """Settle on the whole data whether a status is coded 1/2, since some rows may have no 2."""
    if not outcome.calls("Surv"):
        return outcome
    source = str(outcome.source)
    status = replace(outcome, source=status_source(source))
    if status.source is None or status.learns:
        return outcome
    while table.source is not None and all(name in table.source.names for name in status.columns):
        table = table.source
    codes = _run(status, [_argument(table, name) for name in status.columns])
    has_two = not isinstance(codes, Marked) and pd.Series(np.ravel(codes)).isin([2, "2"]).any()
    return replace(outcome, source=coded_from_one(source)) if has_two else outcome


def evaluate(
    expression: Expression,
    table: Table,
    groups: Groups | None = None,
    memory: Memory | None = None,
    learning: bool = False,
    trained: Table | None = None,
    strict: bool = True,
) -> Values:
    """Compute a variable. A row that lacks one of its columns is missing in the result.

    A variable that learns from the data needs `groups` and a `memory`, which is filled when
    `learning` and read otherwise. For new rows, `trained` is the table of the fit, and a
    level that it lacks is a gap unless `strict`.
    """
    if expression.source is None:
        return table.values(expression.columns[0])
    expression = _with_status_coding(expression, table)
    program = expression.program
    if program.marks_column:
        return _marked_column(expression, table, trained or table, strict)
    rows = _rows_to_compute(expression, table, groups)
    columns = [
        _as_trained(_argument(table, name), name, trained, strict) for name in expression.columns
    ]
    if rows is not None:
        columns = [pd.Series(column.array.take(rows), copy=False) for column in columns]
    if not program.learns:
        result = _run(expression, columns)
    else:
        assert groups is not None and memory is not None
        own = groups if rows is None else Groups(groups.codes[rows], groups.count)
        if program.per_group:
            result, order = _run_by_group(expression, columns, own, memory, learning)
            rows = order if rows is None else rows[order]
        else:
            scope = Scope(own, memory.states.setdefault(0, {}), learning)
            result = _run(expression, columns, scope)
            for group, reason in scope.failures.items():
                memory.failures[group] = f"Cannot compute {expression.label}: {reason}."
    if rows is None:
        return _as_values(expression, result, table.rows, strict)
    source = np.full(table.rows, -1)
    source[rows] = np.arange(len(rows))
    return _as_values(expression, result, len(rows), strict).take(source)
