"""Read a table of estimates: its numbers, its statuses, and the columns that name its rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Bools, Ints
from ..data.table import check_unique_columns, numbers
from ..errors import DataError
from ..fit_arrays import STATUS_NAMES
from ..groups import Groups
from ..tables.roles import REPLICATE, WINDOW, roles_of
from ..verbs.ratios import rows_with

#: The columns that say what was estimated, wherever they stand.
ESTIMANDS = ("effect", "y_level", "term", "contrast", "hypothesis", "coef_type", "component")
#: A survival curve's counts. They stand before its estimate, but do not name it.
CURVE_COUNTS = ("n_risk", "n_event", "n_censor")
_RESAMPLED = {
    WINDOW: "rolling windows, which share their rows. Fit separate periods with by= instead",
    REPLICATE: "bootstrap replicates, which share their rows. Use tidy() of the bootstrap instead",
}


def check_estimates(table: pd.DataFrame, function: str) -> None:
    """Raise unless a table has rows, each with an estimate and a standard error."""
    for name in ("estimate", "std_error"):
        if name not in table:
            raise DataError(
                f"{function}() needs the columns 'estimate' and 'std_error', as tidy() gives "
                f"them; the table lacks {name!r}."
            )
    check_unique_columns(table)
    if table.empty:
        raise DataError(f"The table has no rows, so {function}() has nothing to pool.")
    if (numbers(table, "std_error") < 0).any():
        raise DataError("std_error has negative values; it must hold standard errors.")


def is_survival_curve(table: pd.DataFrame) -> bool:
    """Return whether a table holds survival curves; a group's key may be ``n_risk`` too."""
    return "time" in table and "n_risk" in table and "term" not in table


def check_not_resampled(table: pd.DataFrame, over: Any, keys: list[Any]) -> None:
    """Raise if rows that agree in `keys` are several windows or replicates, as `over` tells."""
    what = _RESAMPLED.get(roles_of(table).get(over, ""))
    if what and alike(table, [*keys, over]).count > alike(table, keys).count:
        raise DataError(f"Cannot pool over {over!r}: it tells apart {what}.")


def label_columns(table: pd.DataFrame) -> list[Any]:
    """Return the columns that name a row: all before the numbers, and the `ESTIMANDS`."""
    start = min(table.columns.get_loc(name) for name in ("estimate", "std_error"))
    names = [name for i, name in enumerate(table.columns) if i < start or name in ESTIMANDS]
    counts = CURVE_COUNTS if is_survival_curve(table) else ()
    return [name for name in names if name not in counts]


def statuses(table: pd.DataFrame) -> Ints:
    """Return each row's `Status`; ``ok`` if the table does not say."""
    if "fit_status" not in table:
        return np.zeros(len(table), dtype=np.intp)
    codes, names = pd.factorize(table["fit_status"])
    known = [STATUS_NAMES.index(name) if name in STATUS_NAMES else 0 for name in names]
    return np.array([*known, 0])[codes]


def without_errors(table: pd.DataFrame) -> Bools:
    """Return the rows that are not meant to have an error: baselines and variance components."""
    return rows_with(table, "reference_row", [True]) | rows_with(table, "effect", ["ran_pars"])


def alike(table: pd.DataFrame, columns: Sequence[Any]) -> Groups:
    """Group the rows that agree in some columns, in order of first appearance."""
    codes, count = np.zeros(len(table), dtype=np.intp), 1
    for name in columns:
        own, distinct = pd.factorize(table[name], use_na_sentinel=False)
        if count > 1 and len(distinct) > 1:
            own, distinct = pd.factorize(codes * len(distinct) + own)
        if len(distinct) > 1:
            codes, count = own, len(distinct)
    return Groups(codes, count) if count > 1 else Groups.single(len(table))


def first_rows(groups: Groups) -> Ints:
    """Return the first row of each group that `alike` made."""
    if groups.count == 1:
        return np.zeros(1, dtype=np.intp)
    return np.searchsorted(np.maximum.accumulate(groups.codes), np.arange(groups.count))
