"""Every combination of some columns' values."""

import math
from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np
import pandas as pd

from ..errors import ArgumentError, ArgumentTypeError, TooLargeError, public

MOST_GRID_ROWS = 50_000_000


def _grid_column(name: Any, values: Any) -> pd.Series:
    if isinstance(values, Mapping) or getattr(values, "ndim", 1) > 1:
        raise ArgumentTypeError(
            f"The values of {name} must be one value or a list of them; "
            f"got {type(values).__name__}."
        )
    if isinstance(values, np.ndarray):
        values = values.ravel()
    elif isinstance(values, Set):
        values = sorted(values, key=lambda value: (isinstance(value, str), value))
    elif isinstance(values, str | bytes) or not isinstance(values, Iterable):
        values = [values]
    elif not hasattr(values, "dtype") or not type(values).__module__.startswith("pandas"):
        values = list(values)
    if not len(values):
        raise ArgumentError(f"There are no values for {name}; give at least one.")
    return pd.Series(values)


def _repeated(column: pd.Series, run: int, rows: int) -> Any:
    plain = isinstance(column.dtype, np.dtype)
    values = column.to_numpy() if plain else np.arange(len(column))
    values = np.tile(values.repeat(run), rows // run // len(column))
    return values if plain else column.array.take(values)


def combinations(values: Mapping[Any, Any]) -> pd.DataFrame:
    """Return every combination of the columns' values, the first changing fastest."""
    columns = {name: _grid_column(name, own) for name, own in values.items()}
    rows = math.prod(map(len, columns.values()))
    if rows > MOST_GRID_ROWS:
        raise TooLargeError(
            f"A grid may have {MOST_GRID_ROWS:,} rows, but this has {rows:,}. "
            "Pass each column's distinct values, such as column.unique(), not all its rows."
        )
    result, run = {}, 1
    for name, column in columns.items():
        result[name] = _repeated(column, run, rows)
        run *= len(column)
    return pd.DataFrame(result, index=pd.RangeIndex(rows), copy=False)


@public
def grid(**values: Any) -> pd.DataFrame:
    """Return every combination of some values, as R's ``expand.grid`` does.

    Parameters
    ----------
    **values
        For each column, one value or several. Pass other names as ``grid(**{"a b": [1, 2]})``.

    Returns
    -------
    DataFrame
        The first column changes fastest.

    Examples
    --------
    >>> import tidymodels_py as tm
    >>> tm.grid(age=[20, 60], sex=["f", "m"], fare=10)
       age sex  fare
    0   20   f    10
    1   60   f    10
    2   20   m    10
    3   60   m    10
    """
    return combinations(values)
