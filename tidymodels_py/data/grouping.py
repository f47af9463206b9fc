"""Turn ``by=`` or a pandas groupby into group codes and a table of keys."""

from copy import copy as shallow_copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.typing import DataFrameGroupBy

from ..arrays import Ints
from ..errors import (
    ArgumentError,
    DataError,
    DataWarning,
    FitWarning,
    NotFoundError,
    listing,
    suggestion,
    warn,
)
from ..groups import Groups
from .labels import warn_of_twins
from .table import GroupTable, Table, as_frame, decoded, index_levels, snapshot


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
    #: Keys that have a column's name but not its values, such as the month of a date.
    computed: tuple[Any, ...] = ()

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

    def of_groups(self, groups: Ints) -> "Grouped":
        """Return some groups, numbered in the order given, with their rows in the table's order."""
        if len(groups) == 1:  # iterating over a batch must not pass over all rows each time
            rows = self.groups.rows(groups[0])
            own = Groups.single(len(rows))
        else:
            number = np.full(self.groups.count + 1, -1)
            number[groups] = np.arange(len(groups))
            rows = np.flatnonzero(number[self.groups.codes] >= 0)
            own = Groups(number[self.groups.codes[rows]], len(groups))
        keys = self.keys.take(groups).reset_index(drop=True)
        return replace(self, table=GroupTable(self.table, rows), groups=own, keys=keys)

    def route(self, frame: pd.DataFrame, strict: bool = False) -> Groups:
        """Find the group of each new row. A new key is in none, or if `strict` an error."""
        if not self.has_keys:
            return Groups.single(len(frame))
        sources = [f"{name}_group" if name in self.computed else name for name in self.keys]
        if not self.routable and not set(sources) <= {*frame.columns, *frame.index.names}:
            raise ArgumentError(
                f"newdata needs the group keys as the columns {listing(sources)}. "
                "Group by named columns to predict from a batch."
            )
        count = len(self.keys)
        both = []
        for name, (_, known) in zip(sources, self.keys.items(), strict=True):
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
            shown = f"{listing(self.keys.columns)} = {listing(key)}"
            if strict:
                raise NotFoundError(f"The data have no group with {shown}.")
            warn(
                FitWarning,
                f"{stray.sum():,} of the new rows are in no group that was fitted, and get NaN. "
                f"The first has {shown}.",
            )
        return groups


_NO_KEYS = pd.DataFrame(index=pd.RangeIndex(1))


def _key_values(frame: pd.DataFrame, name: Any, argument: str) -> pd.Series:
    if pd.api.types.is_hashable(name) and name in frame.columns:
        return Table(frame).series(str(name))
    if name is not None and name in list(frame.index.names):
        return decoded(pd.Series(frame.index.get_level_values(name)))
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


def _by_counting(frame: pd.DataFrame, names: list[Any]) -> Grouped | None:
    """Group by one column of close integers or categories, which need no hashing or sorting."""
    if len(names) != 1 or not isinstance(names[0], str) or names[0] not in frame.columns:
        return None
    table = Table(frame)
    key = table.series(names[0])
    categorical = isinstance(frame[names[0]].dtype, pd.CategoricalDtype)
    integer = isinstance(key.dtype, np.dtype) and key.dtype.kind == "i"
    if not len(key) or not (integer or (categorical and not key.hasnans)):
        return None
    values = key.array.codes if categorical else key.to_numpy()
    least = int(values.min())
    if int(values.max()) - least > 2 * len(values):
        return None
    codes = np.subtract(values, least, dtype=np.intp)
    sizes = np.bincount(codes)
    present = np.flatnonzero(sizes)
    if len(present) < len(sizes):
        codes = (np.cumsum(sizes > 0) - 1)[codes]
    distinct = (present + least).astype(values.dtype)
    if categorical:
        distinct = pd.Categorical.from_codes(distinct, dtype=key.dtype)
    keys = pd.DataFrame({names[0]: distinct})
    return Grouped(table, Groups.of_sizes(codes, sizes[present]), keys, not_in_dot=tuple(names))


def by_columns(frame: pd.DataFrame, by: Any) -> Grouped:
    """Group by the columns or index levels that `by` names."""
    names = list(by) if isinstance(by, list | tuple) else [by]
    if any(
        not pd.api.types.is_hashable(n) or callable(n) or isinstance(n, pd.Grouper) for n in names
    ):
        raise ArgumentError("by must name columns. To group by anything else, pass a groupby.")
    if counted := _by_counting(frame, names):
        return counted
    columns = {name: _key_values(frame, name, "data") for name in names}
    codes, count = _combined_codes(list(columns.values()), sort=True)
    example = np.empty(count, dtype=np.intp)
    example[codes] = np.arange(len(codes))
    keys = pd.DataFrame({name: key.array.take(example) for name, key in columns.items()})
    return Grouped(Table(frame), Groups(codes, count), keys, not_in_dot=tuple(map(str, names)))


def _only_names(key: Any) -> bool:
    """Return whether a key is a Grouper that only names a column."""
    return isinstance(key, pd.Grouper) and key.freq is None and key.key is not None


def _regrouped(data: Any) -> Any:
    """Return the same groups in a groupby whose size() and ngroup() list them in one order."""
    keys, options = data.keys, {"level": data.level, "sort": data.sort, "dropna": data.dropna}
    if isinstance(keys, pd.Grouper) and keys.freq is None:  # alone, its own options hold
        level = (keys.level or 0) if keys.key is None else None
        keys, options = keys.key, {"level": level, "sort": keys.sort, "dropna": keys.dropna}
    elif isinstance(keys, pd.Grouper):
        keys = [shallow_copy(keys)]
    elif isinstance(keys, list) and any(map(_only_names, keys)):
        # In a list, pandas pairs such a Grouper's sorted keys with the unsorted rows.
        keys = [key.key if _only_names(key) else key for key in keys]
    elif data.observed and data.as_index:
        return data
    return data.obj.groupby(keys, observed=True, **options)


def _original_order(data: Any, codes: Ints) -> Ints | None:
    """A lone Grouper sorts the frame. Return the positions that undo it, if they can be known.

    pandas has no public record of the first order.
    """
    grouper, index = data.keys, data.obj.index
    if not isinstance(grouper, pd.Grouper) or not grouper.sort:
        return None
    if grouper.freq is not None:
        sorter = data._grouper.indexer
        return None if sorter is None or len(sorter) != len(index) else np.argsort(sorter)
    # This one keeps only its latest sort. Once it has sorted another frame, the index is surer.
    sorters = [grouper._indexer_deprecated]
    if grouper._indexer is not None or index.is_monotonic_increasing:
        sorters.insert(0, np.argsort(index.factorize(sort=True)[0], kind="stable").argsort())
    for sorter in sorters:
        # The sort is stable, so the rows of a group are still in their order.
        fits = sorter is not None and len(sorter) == len(index)
        if fits and (np.diff(sorter) > 0)[np.diff(codes) == 0].all():
            return np.argsort(sorter)
    return None


def _is_column(frame: pd.DataFrame, name: Any, key: pd.Series, groups: Groups) -> bool:
    """Return whether a key's values are those of the column or index level with its name."""
    own = _key_values(frame, name, "data").array[groups.member]
    return bool(own.equals(key.array.take(groups.codes[groups.member])))


def _codes_and_keys(data: Any) -> tuple[Ints, pd.Index]:
    """Return each row's group, and the keys of the groups that have rows, in pandas' order."""
    regrouped = _regrouped(data)
    sizes = regrouped.size()
    index = sizes.index[sizes.to_numpy() > 0]
    numbers = regrouped.ngroup().to_numpy(dtype=np.intp, na_value=-1)
    occupied = np.bincount(numbers + 1)[1:] > 0
    codes = numbers if occupied.all() else np.append(np.cumsum(occupied) - 1, -1)[numbers]
    if data.sort or data.observed or index.nlevels == 1:
        return codes, index
    # Unobserved combinations can change the order in which pandas lists the observed ones.
    place = np.zeros(len(index) + 1, dtype=np.intp)
    place[codes] = data.ngroup().to_numpy(dtype=np.intp, na_value=-1)
    listed_as = np.argsort(place[:-1])
    return np.append(np.argsort(listed_as), -1)[codes], index[listed_as]


def _key_table(index: pd.Index) -> pd.DataFrame:
    """Return the levels of an index as columns, each with a name of its own."""
    columns: dict[Any, pd.Index] = {}
    for position, name in enumerate(index.names):
        if name is None or name in columns:
            name = "group" if index.nlevels == 1 else f"group_{position}"
        columns[name] = index.get_level_values(position)
    return pd.DataFrame(columns)


def _with_keys(
    frame: pd.DataFrame, groups: Groups, keys: pd.DataFrame, given: list[Any]
) -> Grouped:
    """Note which keys are the frame's own columns, given what was passed to ``groupby``."""
    by_name = len(given) == keys.shape[1] and all(isinstance(key, str | int) for key in given)
    known = [name for name in keys if name in [*frame.columns, *frame.index.names]]
    computed = tuple(n for n in known if not (by_name or _is_column(frame, n, keys[n], groups)))
    routable = len(known) == keys.shape[1] and not computed
    return Grouped(Table(frame), groups, keys, routable, tuple(map(str, known)), computed=computed)


def _by_groupby(data: Any) -> Grouped:
    frame, given = data.obj, data.keys if isinstance(data.keys, list) else [data.keys]
    selection = getattr(data, "_selection", None)
    if data.sort and selection is None and (counted := _by_counting(frame, given)):
        return counted
    codes, index = _codes_and_keys(data)
    if (order := _original_order(data, codes)) is not None:
        frame, codes = frame.take(order), codes[order]
    groups = Groups(codes, len(index))
    if not groups.complete:
        warn(
            DataWarning,
            f"{(~groups.member).sum()} rows have a missing key and are in no group. "
            "Keep them with groupby(..., dropna=False) or by=.",
        )
    grouped = _with_keys(frame, groups, _key_table(index), given)
    if selection is not None:
        grouped.not_in_dot += tuple(str(name) for name in frame.columns if name not in selection)
    return grouped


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
        grouped = by_columns(as_frame(data), by)
    grouped.not_in_dot += tuple(index_levels(grouped.table.frame))
    for name, key in grouped.keys.items():
        if pd.api.types.infer_dtype(key) == "string":
            warn_of_twins(str(name), key.dropna().unique().tolist())
    if copy:
        grouped.table = Table(snapshot(grouped.table.frame))
    return grouped
