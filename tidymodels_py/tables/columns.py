"""The glossary of output columns, and the one place where tables are built from it."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..arrays import Ints
from ..errors import ArgumentTypeError
from .glossary import bootstrap, core, effects, inference, libraries, models, resampling
from .glossary.entry import Entry
from .roles import roles_of, with_roles

AREAS = {
    "tidy, glance, augment and batches": core.COLUMNS,
    "Inference and diagnostics": inference.COLUMNS,
    "Predictions and effects": effects.COLUMNS,
    "Evaluation, cross-validation and matching": resampling.COLUMNS,
    "The bootstrap": bootstrap.COLUMNS,
    "Further models and tests": models.COLUMNS,
    "Other libraries": libraries.COLUMNS,
}
GLOSSARY: dict[str, Entry] = {name: e for area in AREAS.values() for name, e in area.items()}

# object on pandas 2, str on pandas 3.
_TEXT = pd.Series([""]).dtype


class Labels(NamedTuple):
    """A column that repeats a few values: positions in `values`, and -1 for missing."""

    codes: Ints
    values: Sequence[Any]

    def expand(self) -> Any:
        """Return the column as an array."""
        if all(isinstance(value, str) for value in self.values):
            if np.dtype(object) != _TEXT:
                return pd.array(list(self.values), dtype=_TEXT).take(self.codes, allow_fill=True)
            return np.array([*self.values, np.nan], dtype=object)[self.codes]
        values = pd.Series(list(self.values))
        source = values.to_numpy() if isinstance(values.dtype, np.dtype) else values.array
        return pd.api.extensions.take(source, self.codes, allow_fill=True)


def concatenated(columns: Sequence[Any]) -> Any:
    """Join pieces of one column, each an array or each `Labels`."""
    if len(columns) == 1:
        return columns[0]
    if not any(isinstance(column, Labels) for column in columns):
        if all(isinstance(column, np.ndarray) for column in columns):
            return np.concatenate(columns)
        return pd.concat([pd.Series(column) for column in columns], ignore_index=True).array
    codes: list[Ints] = []
    values: list[Any] = []
    for column in columns:
        if not isinstance(column, Labels):  # the NaN filler of a piece without this column
            column = Labels(np.full(len(column), -1), [])
        codes.append(np.where(column.codes < 0, -1, column.codes + len(values)))
        values += list(column.values)
    return Labels(np.concatenate(codes), values)


def taken(column: Any, rows: Ints) -> Any:
    """Pick rows of an array or of `Labels`."""
    return Labels(column.codes[rows], column.values) if isinstance(column, Labels) else column[rows]


def entry(name: str) -> Entry:
    """Look a column up; ``.pred_A`` is found as ``.pred_<level>``."""
    return GLOSSARY.get(name) or GLOSSARY[name.partition("_")[0] + "_<level>"]


def typed(name: str, column: Any) -> Any:
    """Give a result column the dtype that the glossary names."""
    dtype = entry(name).dtype
    if isinstance(column, Labels):
        return column.expand()
    if dtype == "count":
        column = np.asarray(column)
        whole = column.dtype.kind == "f" and (column == np.rint(column)).all()
        return column.astype(np.int64) if whole and np.isfinite(column).all() else column
    if dtype == "text":
        return pd.array(column, dtype=_TEXT) if np.dtype(object) != _TEXT else np.array(column, "O")
    return column if dtype == "value" else np.asarray(column, dtype=dtype)


def free_name(name: Any, suffix: str, used: Any) -> Any:
    """Add a suffix to a name until it is not among those used."""
    while name in used:
        name = f"{name}{suffix}"
    return name


def make_table(columns: Mapping[str, Any], front: pd.DataFrame | None = None) -> pd.DataFrame:
    """Build a result from glossary columns, after the key columns in `front`.

    A key named like a result column comes back as ``<name>_group``. The result owns its arrays.
    """
    data: dict[Any, Any] = {}
    roles = {}
    if front is not None:
        given = roles_of(front)
        for name, key in front.items():
            used = {*columns, *data, *front.columns} if name in columns or name in data else ()
            shown = free_name(name, "_group", used)
            data[shown] = key.reset_index(drop=True)
            if name in given:
                roles[shown] = given[name]
    for name, column in columns.items():
        column = typed(name, column)
        data[name] = column.copy() if isinstance(column, np.ndarray) else column
    return with_roles(pd.DataFrame(data, copy=False), roles)


def broom_names(table: pd.DataFrame) -> pd.DataFrame:
    """Rename a result's columns as R's broom spells them. Other columns keep their names.

    Parameters
    ----------
    table : DataFrame
        Any table that this package returns.

    Returns
    -------
    DataFrame

    Examples
    --------
    >>> import tidymodels_py as tm
    >>> list(tm.broom_names(tm.fit(tm.datasets.mtcars(), "mpg ~ wt").tidy()))
    ['term', 'estimate', 'std.error', 'statistic', 'p.value']
    """
    if not isinstance(table, pd.DataFrame):
        raise ArgumentTypeError(f"table must be a DataFrame; got {type(table).__name__}.")
    ours = [name for name in table.columns if name in GLOSSARY and not name.startswith(".pred")]
    return table.rename(columns={n: GLOSSARY[n].r_name or n.replace("_", ".") for n in ours})


def joined_columns(tables: Sequence[Mapping[str, Any]], sizes: Sequence[int]) -> dict[str, Any]:
    """Stack the columns of tables with `sizes` rows. A table that lacks a column gets NaN."""
    pairs = list(zip(tables, sizes, strict=True))
    return {
        name: concatenated([own[name] if name in own else np.full(n, np.nan) for own, n in pairs])
        for name in dict.fromkeys(name for table in tables for name in table)
    }


def giving_way(
    frame: pd.DataFrame, ours: Collection[Any], suffix: str, others: Iterable[Any] = ()
) -> pd.DataFrame:
    """Add a suffix to the user's columns that are named like `ours`, avoiding `others` too."""
    if not (clashes := [name for name in frame.columns if name in ours]):
        return frame
    used = {*ours, *others, *frame.columns}
    return frame.rename(columns={name: free_name(name, suffix, used) for name in clashes})
