"""Rolling and expanding windows: runs of each group's rows, once those are put in order."""

import datetime
import re
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ..arrays import Ints
from ..errors import ArgumentError, DataError, DataWarning, check_count, listing, warn
from ..groups import Groups
from ..tables.roles import WINDOW, with_roles
from .grouping import Grouped
from .order import order_values
from .samples import Samples
from .table import Table

# Rows stacked at a time. Each thread holds a run, and longer runs are no faster.
_RUN_ROWS = 80_000
#: A number of rows, a span of time, or None for all the rows so far.
Length: TypeAlias = int | pd.Timedelta | pd.DateOffset | None


def _read_span(span: Any) -> pd.Timedelta | None:
    # pandas would read "60" as nanoseconds, and its own "3MS", three months, as milliseconds.
    if isinstance(span, str) and not re.fullmatch(r"[\d.]+ ?(?!MS)[A-Za-z]+", span):
        return None
    try:
        return pd.Timedelta(span)
    except (ValueError, OverflowError):
        return None


def _goes_back(span: pd.Timedelta | pd.DateOffset) -> bool:
    some_day = pd.Timestamp("2000-01-01")
    try:
        return bool(some_day - span < some_day)
    except (ValueError, OverflowError):  # beyond the calendar
        return False


def read_length(window: Any) -> Length:
    """Read the option `window`."""
    if isinstance(window, str) and window == "expanding":
        return None
    # To NumPy, a timedelta is a kind of integer.
    is_span = isinstance(window, str | datetime.timedelta | np.timedelta64)
    if isinstance(window, Integral) and not is_span:
        check_count("window", window)
        return int(window)
    span = _read_span(window) if is_span else window
    if isinstance(span, pd.Timedelta | pd.DateOffset) and _goes_back(span):
        return span
    raise ArgumentError(
        "window must be a number of rows, 'expanding', or a span of time such as '365D' or "
        f"pd.DateOffset(months=12); got {window!r}."
    )


def _earlier(times: Any, span: Any) -> Any:
    """Subtract a span. One on the calendar may end in an hour that the clocks skip or repeat."""
    zone = getattr(times, "tz", None)
    if zone is None or isinstance(span, pd.Timedelta | pd.offsets.Tick):
        return times - span
    on_the_clock, first = times.tz_localize(None) - span, np.ones(len(times), dtype=bool)
    return on_the_clock.tz_localize(zone, ambiguous=first, nonexistent="shift_backward")


def _ranks_of_beginnings(distinct: pd.Index, span: Any, order: str) -> Ints:
    """For each of the sorted times t, return the rank of the first that is after ``t - span``."""
    if isinstance(distinct, pd.CategoricalIndex):
        distinct = distinct.astype(distinct.categories.dtype)
    if isinstance(distinct, pd.PeriodIndex):
        distinct = distinct.to_timestamp()
    elif pd.api.types.infer_dtype(distinct) in ("string", "date", "datetime"):
        distinct = pd.to_datetime(distinct, format="ISO8601", errors="coerce")
    if distinct.dtype.kind not in "mM" or not distinct.is_monotonic_increasing:
        raise DataError(
            f"A window of time needs dates or times, which {order} does not hold. Convert it with "
            "pd.to_datetime, or give window a number of rows."
        )
    times = (
        pd.DatetimeIndex(distinct) if distinct.dtype.kind == "M" else pd.TimedeltaIndex(distinct)
    )
    try:
        before = _earlier(times, span)
    except (TypeError, ValueError, OverflowError) as error:
        raise DataError(f"Cannot take the window {span} from {order}: {error}.") from error
    return times.as_unit(before.unit).searchsorted(before, side="right")


def _check_distinct(data: Grouped, order: str, values: pd.Series, tied: Ints) -> None:
    """Raise if there are `tied` rows: which of them a window of rows holds would be arbitrary."""
    if len(tied):
        where = f" where {data.describe(data.groups.codes[tied[0]])}" if data.has_keys else ""
        raise DataError(
            f"A window of rows needs a different {order} in each row, but "
            f"{listing(values.iloc[tied[:1]])} is repeated{where}. Name each series in by=, or use "
            "a window of time such as '365D'."
        )


def ranges(start: Ints, stop: Ints) -> tuple[Ints, Ints]:
    """Return all the numbers from each `start` up to its `stop`, and which range each is in."""
    sizes = stop - start
    which = np.repeat(np.arange(len(sizes)), sizes)
    return np.arange(len(which)) + (stop - np.cumsum(sizes))[which], which


@dataclass(eq=False)
class Windows:
    """Window w is the rows ``rows[start[w]:stop[w]]``. They come by group, and then in order.

    Attributes
    ----------
    rows
        The positions of the data's rows, sorted by group and then by the column `order`.
    last
        Where the rows begin that have the window's last value of `order`. It ends at those.
    keys
        Each window's group keys, and then that last value.
    """

    data: Grouped
    order: str
    rows: Ints
    start: Ints
    last: Ints
    stop: Ints
    keys: pd.DataFrame

    @classmethod
    def of(cls, data: Grouped, window: Any, order: Any, min_rows: Any) -> "Windows":
        """Read the options of `fit`, and find the windows."""
        length = read_length(window)
        if order is None:
            raise ArgumentError("window needs order, the column that puts the rows in order.")
        values, order = order_values(data.table, order), str(order)
        if order in map(str, data.keys) and data.routable:
            raise ArgumentError(f"{order} is the order, so it cannot be a key of the groups too.")
        if not data.groups.sizes.any():
            raise DataError("There are no rows, and so no windows.")
        if min_rows is None:
            min_rows = length if isinstance(length, int) else 1
        check_count("min_rows", min_rows)

        rank, distinct = pd.factorize(values, sort=True)
        place = data.groups.codes * len(distinct) + rank
        rows = np.argsort(place, kind="stable")[(place < 0).sum() :]
        place = place[rows]
        is_new = np.diff(place, prepend=-1) > 0
        last = np.flatnonzero(is_new)
        stop = np.append(last, len(rows))[1:]
        group, rank = np.divmod(place[last], len(distinct))
        start = data.groups.starts[group]
        if isinstance(length, int):
            if min_rows > length:
                raise ArgumentError(f"min_rows may be {length:,} at most, as window is.")
            _check_distinct(data, order, values, rows[~is_new])
            start = np.maximum(start, stop - min(length, len(rows)))
        elif length is not None:
            first = _ranks_of_beginnings(distinct, length, order)[rank]
            start = np.searchsorted(place, group * len(distinct) + first)

        enough = stop - start >= min_rows
        _report_short_groups(data, group[enough], min_rows)
        keys = data.keys.take(group[enough]).reset_index(drop=True)
        name = data.table.names[order]
        keys = keys.rename(columns={name: f"{name}_group"})
        keys[name] = values.array.take(rows[last[enough]])
        keys = with_roles(keys, {name: WINDOW})
        data = replace(data, not_in_dot=(*data.not_in_dot, order))
        return cls(data, order, rows, start[enough], last[enough], stop[enough], keys)

    def __len__(self) -> int:
        return len(self.start)

    @property
    def group(self) -> Ints:
        """The group of each window."""
        return self.data.groups.codes[self.rows[self.last]]

    def take(self, ids: Ints) -> "Windows":
        """Return some of the windows, given in rising order."""
        start, last, stop = self.start[ids], self.last[ids], self.stop[ids]
        keys = self.keys.take(ids).reset_index(drop=True)
        return replace(self, start=start, last=last, stop=stop, keys=keys)

    def chunks(self, ids: Ints) -> list[Ints]:
        """Cut some windows into runs to stack at a time, with about equally many rows."""
        if not len(ids):
            return []
        total = np.cumsum(self.stop[ids] - self.start[ids])
        run = (total - 1) // -(-total[-1] // -(-total[-1] // _RUN_ROWS))
        return np.split(ids, np.flatnonzero(np.diff(run)) + 1)

    def samples(self) -> Samples:
        """List the rows of each window."""
        places, window = ranges(self.start, self.stop)
        groups = Groups.of_sizes(window, self.stop - self.start)
        return Samples(self.data, self.rows[places], groups, self.keys)

    def ending_at_rows(self) -> Groups:
        """Put each row of the data in the window that ends at it, if there is one."""
        places, window = ranges(self.last, self.stop)
        codes = np.full(self.data.table.rows, -1)
        codes[self.rows[places]] = window
        return Groups(codes, len(self))

    def route(self, new: Table) -> Groups:
        """Put each new row in the latest window of its group that does not end after it."""
        ends, times = self.keys.iloc[:, -1], order_values(new, self.order)
        try:
            both = pd.concat([ends, times], ignore_index=True)
            if isinstance(ends.dtype, pd.CategoricalDtype):
                both = order_values(Table(both.astype(ends.dtype).to_frame(self.order)), self.order)
            rank, distinct = pd.factorize(both, sort=True)
            distinct.max()  # which fails on values that do not compare
        except TypeError as error:
            raise DataError(
                f"{self.order} is {times.dtype} in newdata, but {ends.dtype} in the fitted data."
            ) from error
        group, own = self.group, self.data.route(new.frame).codes
        place = np.append(group, own) * len(distinct) + rank
        latest = np.searchsorted(place[: len(self)], place[len(self) :], side="right") - 1
        return Groups(np.where(group[latest] == own, latest, -1), len(self))


def _report_short_groups(data: Grouped, group: Ints, min_rows: int) -> None:
    """Say which groups have no window, given the group of each window."""
    if not len(group):
        raise DataError(f"No window has {min_rows:,} rows. Shorten window, or lower min_rows.")
    short = np.flatnonzero(np.bincount(group, minlength=data.groups.count) == 0)
    if len(short):
        warn(
            DataWarning,
            f"{len(short):,} groups have no window of {min_rows:,} rows, and so no fit. The first "
            f"is {data.describe(short[0])}. A lower min_rows would keep them.",
        )
