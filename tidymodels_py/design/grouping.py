"""Turn ``by=`` or a pandas groupby into group codes and a table of keys."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.typing import DataFrameGroupBy

from ..arrays import Ints
from ..errors import ArgumentError, DataError, DataWarning, NotFoundError, listing, suggestion, warn
from ..groups import Groups
from .table import Table, as_frame, snapshot


@dataclass(eq=False)
class Grouped:
    """A table with each row's group, and one row of `keys` for each group.

    `keys` has no columns when the data are not grouped. `routable` says whether the keys are
    plain columns or index levels, so that a new row's group can be looked up.
    """

    table: Table
    groups: Groups
    keys: pd.DataFrame
    routable: bool = True
    #: Columns that ``.`` in a formula leaves out.
    not_in_dot: tuple[str, ...] = ()
    #: Whether the frame is still the user's own, and so may have changed since the fit.
    borrowed: bool = False

    @property
    def has_keys(self) -> bool:
        """Whether the data are grouped."""
        return self.keys.shape[1] > 0

    def describe(self, group: int) -> str:
        """Name a group for a message."""
        return ", ".join(f"{name}={listing([key.iloc[group]])}" for name, key in self.keys.items())

    @classmethod
    def whole(cls, table: Table, borrowed: bool = False) -> "Grouped":
        """Return a table that is not grouped."""
        return cls(table, Groups.single(table.rows), _NO_KEYS, borrowed=borrowed)

    def route(self, frame: pd.DataFrame) -> Groups:
        """Find the group of each new row from its key columns."""
        if not self.has_keys:
            return Groups.single(len(frame))
        if not self.routable and not set(self.keys.columns) <= set(frame.columns):
            raise ArgumentError(
                f"newdata needs the group keys {listing(self.keys.columns)} as columns. "
                "Group by named columns to predict from a batch."
            )
        count = len(self.keys)
        both = []
        for name, known in self.keys.items():
            new = _key_values(frame, name, "newdata")
            if new.dtype != known.dtype:
                known, new = known.astype(object), new.astype(object)
            both.append(pd.concat([known, new], ignore_index=True))
        codes, size = _combined_codes(both, sort=False)
        group_of = np.full(size, -1)
        group_of[codes[:count]] = np.arange(count)
        groups = Groups(group_of[codes[count:]], count)
        # Where rows with a missing key had no fit, such a new row has no prediction.
        stray = ~groups.member & ~np.any([key.isna().to_numpy()[count:] for key in both], axis=0)
        if stray.any():
            key = [key.iloc[count + stray.argmax()] for key in both]
            raise NotFoundError(
                f"newdata has {listing(self.keys.columns)} = {listing(key)}, "
                "but no model was fitted to that group."
            )
        return groups


_NO_KEYS = pd.DataFrame(index=pd.RangeIndex(1))


def _key_values(frame: pd.DataFrame, name: Any, argument: str) -> pd.Series:
    if pd.api.types.is_hashable(name) and name in frame.columns:
        return Table(frame).series(str(name))
    if name is not None and name in list(frame.index.names):
        return pd.Series(frame.index.get_level_values(name))
    raise NotFoundError(
        f"There is no column {name!r} to group {argument} by. {suggestion(name, frame.columns)}"
    )


def _combined_codes(keys: list[pd.Series], sort: bool) -> tuple[Ints, int]:
    """Number the combinations that occur. A missing key sorts last."""
    combined, count = np.empty(0, dtype=np.intp), 0
    for position, key in enumerate(keys):
        try:
            codes, distinct = pd.factorize(key, sort=sort)
        except TypeError as error:
            raise DataError(f"Cannot group by {key.name!r}: {error}.") from error
        size = len(distinct)
        if codes.min(initial=0) < 0:
            codes, size = np.where(codes < 0, size, codes), size + 1
        if position:
            codes, distinct = pd.factorize(combined * size + codes, sort=sort)
            size = len(distinct)
        combined, count = codes, size
    return combined, count


def _by_columns(frame: pd.DataFrame, by: Any) -> Grouped:
    names = list(by) if isinstance(by, list | tuple) else [by]
    if not all(map(pd.api.types.is_hashable, names)):
        raise ArgumentError("by must name columns. To group by anything else, pass a groupby.")
    columns = {name: _key_values(frame, name, "data") for name in names}
    codes, count = _combined_codes(list(columns.values()), sort=True)
    example = np.empty(count, dtype=np.intp)
    example[codes] = np.arange(len(codes))
    keys = pd.DataFrame({name: key.array.take(example) for name, key in columns.items()})
    return Grouped(Table(frame), Groups(codes, count), keys, not_in_dot=tuple(map(str, names)))


def _by_groupby(data: Any) -> Grouped:
    frame, keys, level = data.obj, data.keys, data.level
    # A lone Grouper sorts the frame; in a list it does not, and the rows keep their order.
    if isinstance(keys, pd.Grouper):
        if (indexer := getattr(keys, "_indexer", None)) is not None:
            frame = frame.take(np.argsort(indexer))
        keys = [keys]
    if keys is not data.keys or not (data.observed and data.as_index):
        # Only so do size() and ngroup() list the groups in one order.
        options = {"level": level, "sort": data.sort, "dropna": data.dropna}
        regrouped = frame.groupby(keys, observed=True, **options)
    else:
        regrouped = data
    sizes = regrouped.size()
    index = sizes.index[sizes.to_numpy() > 0]
    numbers = regrouped.ngroup().to_numpy(dtype=np.intp, na_value=-1)
    occupied = np.bincount(numbers + 1)[1:] > 0
    codes = numbers if occupied.all() else np.append(np.cumsum(occupied) - 1, -1)[numbers]
    groups = Groups(codes, len(index))
    if not groups.complete:
        warn(
            DataWarning,
            f"{(~groups.member).sum()} rows have a missing key and are in no group. "
            "Keep them with groupby(..., dropna=False) or by=.",
        )
    names: list[Any] = []
    for position, name in enumerate(index.names):
        fallback = "group" if index.nlevels == 1 else f"group_{position}"
        names.append(fallback if name is None or name in names else name)
    table = pd.DataFrame({name: index.get_level_values(i) for i, name in enumerate(names)})
    listed = keys if isinstance(keys, list) else [keys]
    routable = level is not None or all(isinstance(key, str | int) for key in listed)
    skipped = [name for name in names if routable or name in frame.columns]
    if (selection := getattr(data, "_selection", None)) is not None:
        skipped += [name for name in frame.columns if name not in selection]
    return Grouped(Table(frame), groups, table, routable, tuple(map(str, skipped)))


def group(data: Any, by: Any = None, copy: bool = False) -> Grouped:
    """Read the `data` and `by` arguments. With `copy`, later edits of the frame do no harm."""
    if isinstance(data, Grouped):
        return data
    if isinstance(data, DataFrameGroupBy):
        if by is not None:
            raise ArgumentError("data is already grouped; pass either a groupby or by=, not both.")
        grouped = _by_groupby(data)
    elif by is None or (isinstance(by, list | tuple) and not by):
        grouped = Grouped.whole(Table(as_frame(data)))
    else:
        grouped = _by_columns(as_frame(data), by)
    if copy:
        grouped.table = Table(snapshot(grouped.table.frame))
    return grouped
