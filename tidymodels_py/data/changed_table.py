"""A table with some columns replaced or added, without a copy of the others."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from ..tables.columns import Labels
from .table import Table
from .values import Coded, Values, factorized


class ChangedTable(Table):
    """Another table's rows, with `changed` in place of, or after, its columns."""

    source: Table

    def __init__(self, source: Table, changed: Mapping[str, Values]) -> None:
        self.source, self.changed = source, changed
        self.fixed, self.rows = source.fixed, source.rows
        self.names = source.names | {name: name for name in changed if name not in source.names}
        self._read = {}

    @property
    def frame(self) -> pd.DataFrame:
        frame = self.source.frame.copy(deep=False)
        for name in self.changed:
            frame[self.names[name]] = self.series(name).array
        return frame

    def series(self, name: str) -> pd.Series:
        values = self.changed.get(name)
        if values is None:
            return self.source.series(name)
        dtype = self.source.series(name).dtype if name in self.source.names else None
        if not isinstance(values, Coded):
            numbers = pd.Series(values.arrays[0], copy=False)
            if dtype is None or dtype.kind not in "mM":
                return numbers
            days = pd.to_timedelta(numbers, unit="D")
            return (
                days if dtype.kind == "m" else pd.Timestamp(0, tz=getattr(dtype, "tz", None)) + days
            )
        if values.origin == "category":
            ordered = bool(getattr(dtype, "ordered", False))
            return pd.Series(pd.Categorical.from_codes(values.codes, values.levels, ordered))
        return pd.Series(Labels(values.codes, values.levels).expand())

    def _convert(self, name: str, as_levels: bool) -> Values:
        values = self.changed.get(name)
        if values is None:
            return self.source.values(name, as_levels)
        if not as_levels:
            return values
        if isinstance(values, Coded):
            return replace(values, origin="category")
        return factorized(self.series(name), name)
