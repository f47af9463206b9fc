"""A frame whose columns are read once, by position, into arrays."""

import importlib.util
import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.typing import DataFrameGroupBy

from ..arrays import Bools, Floats, Ints
from ..errors import (
    ArgumentError,
    ArgumentTypeError,
    DataError,
    MissingExtraError,
    NotFoundError,
    listing,
    suggestion,
)
from ..formula.expressions import missing_column
from .labels import check_labels
from .text import reader_of, unmixed, unreadable
from .values import Coded, Numbers, Values, factorized, read

_COPY_ON_WRITE = int(pd.__version__.split(".")[0]) >= 3
#: For a call in the order of R and statsmodels.
DATA_FIRST = " The data comes before the formula, as in fit(data, 'y ~ x')."


def library_of(data: Any) -> str:
    """Name the package that a value's class comes from, without importing any."""
    return type(data).__module__.partition(".")[0]


def is_frame(data: Any) -> bool:
    """Return whether `as_frame` can read a value."""
    kinds = {"polars": ("DataFrame", "LazyFrame"), "pyarrow": ("Table", "RecordBatch")}
    return isinstance(data, pd.DataFrame) or type(data).__name__ in kinds.get(library_of(data), ())


def as_frame(data: Any, argument: str = "data") -> pd.DataFrame:
    """Return a pandas, Polars or PyArrow table as a pandas DataFrame."""
    if isinstance(data, pd.DataFrame):
        return data
    library, kind = library_of(data), type(data).__name__
    if is_frame(data):
        return _from_polars(data) if library == "polars" else _from_arrow(data)
    remedy = ""
    if "GroupBy" in kind and argument == "data":
        remedy = " Pass the whole frame, and name the keys in by=."
    elif isinstance(data, str) and "~" in data:
        remedy = DATA_FIRST
    elif library == "dask":
        remedy = " Only batch_fit() takes a Dask frame, as its data; call .compute() first."
    raise ArgumentTypeError(
        f"{argument} must be a DataFrame (pandas or Polars) or a PyArrow table; got {kind}.{remedy}"
    )


def _signed(kind: Any) -> Any:
    """Give a dictionary type signed codes. Polars' are not, and only recent PyArrow reads those."""
    import pyarrow as pa

    if not pa.types.is_dictionary(kind):
        return kind
    return pa.dictionary(pa.int32(), kind.value_type, kind.ordered)


def _from_arrow(table: Any) -> pd.DataFrame:
    import pyarrow as pa

    fields = [field.with_type(_signed(field.type)) for field in table.schema]
    table = pa.table(table).cast(pa.schema(fields, table.schema.metadata))
    frame = table.to_pandas(date_as_object=False)
    for name, column in zip(table.column_names, table.columns, strict=True):
        # A null turns integers into floats, which would merge identifiers beyond 2**53.
        if column.null_count and pa.types.is_integer(column.type):
            exact = pd.Series(pd.arrays.ArrowExtensionArray(column))
            wide = column.null_count < len(column) and max(exact.max(), -exact.min()) > 2**53
            if wide and name in frame.columns:
                frame[name] = exact.array
    return frame


def _from_polars(data: Any) -> pd.DataFrame:
    import polars as pl

    if not importlib.util.find_spec("pyarrow"):
        raise MissingExtraError("Polars needs PyArrow to hand its data over: pip install pyarrow")
    data = data.lazy().collect()
    # Arrow has neither Python objects nor 128-bit integers.
    foreign = [
        n for n, dtype in data.schema.items() if dtype == pl.Object or "Int128" in str(dtype)
    ]
    frame = _from_arrow(data.drop(foreign).to_arrow())
    for position, (name, dtype) in enumerate(data.schema.items()):
        if name in foreign:
            frame.insert(position, name, pd.Series(data[name].to_list(), dtype=object))
        elif dtype == pl.Categorical:
            # Unlike an Enum's, these levels come in the order that the process first met them.
            used = frame[name].cat.remove_unused_categories()
            frame[name] = used.cat.reorder_categories(sorted(used.cat.categories))
    return frame


def decoded(series: pd.Series) -> pd.Series:
    """Return an Arrow dictionary as a categorical if it is ordered, and else as its values.

    A sparse column is made dense, since its fill value may be of another type than its values.
    """
    if isinstance(series.dtype, pd.SparseDtype):
        return series.sparse.to_dense()
    if not isinstance(series.dtype, pd.ArrowDtype):
        return series
    import pyarrow as pa

    kind = series.dtype.pyarrow_dtype
    if not pa.types.is_dictionary(kind):
        return series
    if not kind.ordered:
        return series.astype(pd.ArrowDtype(kind.value_type))
    return pd.Series(
        pa.array(series.array).cast(_signed(kind)).to_pandas().array, series.index, name=series.name
    )


def index_levels(frame: pd.DataFrame) -> dict[str, Any]:
    """Return the index levels that serve as columns: those with a name that nothing else has."""
    names = list(frame.index.names)
    named = {str(name): name for name in names if name is not None and names.count(name) == 1}
    return {text: name for text, name in named.items() if text not in map(str, frame.columns)}


def column_names(data: Any) -> Collection[str]:
    """Return the names that formulas can use, without reading a lazy frame."""
    data = data.obj if isinstance(data, DataFrameGroupBy) else data
    if library_of(data) == "dask":
        return dict.fromkeys(map(str, data.columns))
    if library_of(data) == "pandas" or not is_frame(data):
        return Table(as_frame(data)).names
    return dict.fromkeys(
        data.collect_schema() if library_of(data) == "polars" else data.column_names
    )


def snapshot(frame: pd.DataFrame) -> pd.DataFrame:
    """Return a copy that later edits of the frame do not reach."""
    return frame.copy(deep=not _COPY_ON_WRITE)


class Table:
    """A frame's columns and named index levels. One not named by text goes by ``str(name)``."""

    #: The table that its rows come from, if they are a sample of another or a changed copy.
    source: "Table | None" = None
    #: Whether it is a share of a larger table, so that a level counts even if no row here has it.
    fixed = False

    def __init__(self, frame: pd.DataFrame) -> None:
        self._frame = frame
        self.rows = len(frame)
        self.names = {str(name): name for name in frame.columns.tolist()} | index_levels(frame)
        self._read: dict[tuple[str, bool], Any] = {}

    @property
    def frame(self) -> pd.DataFrame:
        """The rows as a DataFrame, with the user's index."""
        return self._frame

    @cached_property
    def _repeated(self) -> set[str]:
        return {name for name, n in Counter(map(str, self._frame.columns)).items() if n > 1}

    def series(self, name: str) -> pd.Series:
        """Return one column, before it is read as numbers or levels."""
        if name not in self.names:
            raise missing_column(name, self.names)
        if name in self._repeated:
            raise DataError(f"More than one column is named {name!r}; rename or drop the others.")
        frame, own = self._frame, self.names[name]
        if own in frame.index.names and name in index_levels(frame):
            return unmixed(decoded(pd.Series(frame.index.get_level_values(own), frame.index)))
        return unmixed(decoded(frame[own]))

    def _convert(self, name: str, as_levels: bool) -> Values:
        series = self.series(name)
        if not as_levels:
            return read(series, name)
        return factorized(series, name, "text" if series.dtype.kind in "OU" else "category")

    def values(self, name: str, as_levels: bool = False) -> Values:
        """Return one column as numbers or levels, whichever it holds."""
        if (name, as_levels) not in self._read:
            self._read[name, as_levels] = self._convert(name, as_levels)
        return self._read[name, as_levels]

    def read_columns(self) -> list[tuple[tuple[str, bool], Values]]:
        """Return what `values` has read so far, each after its arguments."""
        return list(self._read.items())

    def coded(self, name: str) -> Coded:
        """Return one column as levels, whatever it holds."""
        values = self.values(name, as_levels=True)
        assert isinstance(values, Coded)
        return values

    def labels(self, argument: str, name: Any, rows: Bools | None = None) -> Coded:
        """Return the column that an argument names, which tells some rows' units apart."""
        coded = self.coded(named_column(self, argument, name))
        check_labels(coded, rows)
        return coded

    def numbers(self, name: str) -> Numbers:
        """Return one column as numbers, or raise."""
        return as_numbers(self.values(name))

    def take(self, rows: Ints) -> "TakenTable":
        """Return a table of some rows, repeats allowed. It keeps this table's levels."""
        return TakenTable(self, rows)


class TakenTable(Table):
    """Rows of another table, gathered one column at a time from what that has already read."""

    source: Table

    def __init__(self, source: Table, rows: Ints) -> None:
        self.source, self.positions = source, rows
        self.fixed, self.rows, self.names = True, len(rows), source.names
        self._read = {}

    @property
    def frame(self) -> pd.DataFrame:
        return self.source.frame.take(self.positions)

    def series(self, name: str) -> pd.Series:
        return pd.Series(self.source.series(name).array.take(self.positions), copy=False)

    def _convert(self, name: str, as_levels: bool) -> Values:
        return self.source.values(name, as_levels).take(self.positions)


class GroupTable(TakenTable):
    """The rows of some groups. It pickles without the rest of the table."""

    def __reduce__(self) -> tuple[Any, ...]:
        # The levels that were read are those of the whole table, and must stay so.
        read = self.source.read_columns()
        coded = {key: own.take(self.positions) for key, own in read if isinstance(own, Coded)}
        return Table, (self.frame,), {"fixed": True, "_read": coded}


def as_numbers(values: Values) -> Numbers:
    """Return values as numbers, with booleans as 0 and 1, or raise."""
    if isinstance(values, Numbers):
        return values
    if values.origin == "bool" or not values.levels:
        return Numbers(values.label, [np.where(values.codes < 0, np.nan, values.codes)])
    example = unreadable([v for v in values.levels if isinstance(v, str)] or values.levels)
    raise DataError(
        f"{values.label} must hold numbers, but is text or categorical; it holds "
        f"{example!r}. Convert it with {reader_of(example)}."
    )


def named_column(table: Table, argument: str, name: Any) -> str:
    """Return the column that an argument names, or raise."""
    if not isinstance(name, str | int):
        raise ArgumentError(
            f"{argument} must be a column's name; got {type(name).__name__}. "
            "Add the values to the frame, so that they stay with their rows."
        )
    name = str(name)
    if name in table.names:
        return name
    # R computes weights = 1 / se^2. The nearest column, se, would be a harmful hint.
    words = re.split(r"[-+*/^:()]", name)
    if len(words) > 1 and any(word.strip() in table.names for word in words):
        raise NotFoundError(
            f"{argument} must be a column's name, and {name!r} is none. It is not computed, so "
            "add its values to the frame first, with assign()."
        )
    raise missing_column(name, table.names)


def check_columns(table: pd.DataFrame, argument: str, names: Sequence[Any]) -> None:
    """Raise unless an argument names columns of the table."""
    for name in names:
        if not pd.api.types.is_hashable(name) or name not in table.columns:
            raise NotFoundError(
                f"{argument} names {name!r}, which is no column of the table. "
                f"{suggestion(name, table.columns)}"
            )


def numbers(table: pd.DataFrame, column: Any) -> Floats:
    """Return a column of a table of results as floats."""
    try:
        return table[column].to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise DataError(
            f"The column {column!r} must hold numbers: {error}. Convert it with pd.to_numeric."
        ) from error


def check_unique_columns(table: pd.DataFrame) -> None:
    """Raise if two columns of a table of results have one name."""
    if not table.columns.is_unique:
        repeated = table.columns[table.columns.duplicated()]
        raise DataError(f"The table has several columns named {listing(repeated)}; rename them.")


def as_list(names: Any) -> list[Any]:
    """Return the columns of an argument that takes none, one or several."""
    return [] if names is None else list(names) if isinstance(names, list | tuple) else [names]
