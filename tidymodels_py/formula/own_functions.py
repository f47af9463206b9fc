"""Call a function of the user's, and check that it gives each row a value of its own."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..errors import FormulaError
from .scope import NEEDS_OTHER_ROWS, Scope, other_rows_error

#: Arguments with a value for each row, by position or keyword.
Columns = dict[int | str, Any]


class _Trained(NamedTuple):
    """What a function was given in the fit, and what it returned."""

    columns: Columns
    value: Any


def _taken(values: Any, rows: Any) -> Any:
    """Return a copy of some rows, numbered from 0."""
    if isinstance(values, pd.Series | pd.DataFrame):
        return values.take(rows).reset_index(drop=True)
    return values[rows]


def _joined(first: Any, second: Any) -> Any:
    if isinstance(first, pd.Series | pd.DataFrame):
        return pd.concat([first, second], ignore_index=True)
    return np.concatenate([first, second])


def _same(first: Any, second: Any) -> bool:
    first, second = np.asarray(first), np.asarray(second)
    if first.shape != second.shape:
        return False
    if first.dtype.kind == second.dtype.kind == "f":
        rounding = 1e-9 * np.abs(first[np.isfinite(first)]).max(initial=0)
        return np.allclose(first, second, rtol=1e-6, atol=rounding, equal_nan=True)
    present = ~pd.isna(first)
    return bool((present != pd.isna(second)).all() and (first[present] == second[present]).all())


def call_own(
    scope: Scope,
    function: Callable[..., Any],
    of_rows: tuple[Any, ...],
    /,
    *args: Any,
    **named: Any,
) -> Any:
    """Call a function on one group. `of_rows` names the arguments that are made from columns.

    A summary is remembered. A value for each row is computed for new rows too, unless adding them
    to the training rows shows that rows affect each other.
    """
    given: Columns = {**dict(enumerate(args)), **named}  # type: ignore[dict-item]
    every = np.arange(len(scope.groups.codes))

    def on(columns: Columns) -> Any:
        # Copies, because the function may write to its arguments.
        own: dict[Any, Any] = given | {key: column.copy() for key, column in columns.items()}
        value = function(*[own.pop(position) for position in range(len(args))], **own)
        by_row = isinstance(value, list) and any(len(value) == len(c) for c in columns.values())
        return pd.Series(value) if by_row else value

    if scope.learning:
        columns = {
            k: given[k] for k in of_rows if getattr(given[k], "shape", ())[:1] == every.shape
        }
        value = scope.unknown(lambda: on(columns))
        if scope.memory[scope.key] == NEEDS_OTHER_ROWS:
            # Incomplete rows are gone by now, so a lag would reach across them.
            turned = np.roll(every, 1)
            again = on({key: _taken(column, turned) for key, column in columns.items()})
            if not _same(again, _taken(value, turned)):
                raise FormulaError(
                    "it depends on the order of the rows, or on chance. Make it a column first"
                )
            scope.memory[scope.key] = _Trained(columns, value)
        return value
    trained = scope.memory[scope.key]
    if not isinstance(trained, _Trained):
        return trained[0]
    value = on({key: given[key] for key in trained.columns})
    together = on({key: _joined(old, given[key]) for key, old in trained.columns.items()})
    if not _same(together, _joined(trained.value, value)):
        raise other_rows_error()
    return value
