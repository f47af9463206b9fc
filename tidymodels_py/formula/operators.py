"""R's arithmetic and logic, in which a missing value stays missing."""

import datetime
import functools
import operator
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd


def _is_number_or_gap(value: Any) -> bool:
    return isinstance(value, Real | Decimal) or pd.isna(value) is True


def as_number(value: Any) -> Any:
    """Read a value as R's arithmetic does: booleans are 0 and 1, dates are days since 1970."""
    if isinstance(value, datetime.date | np.datetime64 | datetime.timedelta | np.timedelta64):
        return as_number(pd.Series([value]).astype(object)).iloc[0]
    if isinstance(value, int | float | list | tuple | np.bool_):
        return np.float64(value)  # type: ignore[arg-type]
    if isinstance(value, np.ndarray) and value.dtype.kind in "biu":
        return value.astype(float)
    if not isinstance(value, pd.Series) or value.dtype == np.float64:
        return value
    kind = value.dtype.kind
    held = pd.api.types.infer_dtype(value, skipna=True) if kind == "O" else ""
    if kind == "M" or held in ("date", "datetime", "datetime64"):
        moments = pd.DatetimeIndex(pd.to_datetime(value, utc=True)).tz_localize(None).to_numpy()
        days = (moments - np.datetime64(0, "D")) / np.timedelta64(1, "D")
        return pd.Series(days, value.index)
    if kind == "m" or held in ("timedelta", "timedelta64"):
        return pd.Series(pd.TimedeltaIndex(value).to_numpy() / np.timedelta64(1, "D"), value.index)
    numbers = ("integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty")
    mixed = held in ("mixed", "mixed-integer") and all(map(_is_number_or_gap, value))
    if kind in "biuf" or held in numbers or mixed:
        return pd.Series(value.to_numpy(dtype=float, na_value=np.nan), value.index)
    return value


def _truth(value: Any) -> Any:
    """Return 1 for true, 0 for false and NaN for missing."""
    return np.abs(np.sign(np.asarray(as_number(value), dtype=float)))


def _logical(truth: Any, missing: Any) -> Any:
    if not np.ndim(truth):
        return np.nan if missing else bool(truth)
    truth = pd.Series(truth, copy=False)
    return truth.astype("boolean").mask(np.asarray(missing)) if np.any(missing) else truth


def _join(decisive: int, *values: Any) -> Any:
    """Return "or" if 1 is decisive and "and" if 0 is. One decisive value outweighs a gap."""
    truths = list(map(_truth, values))
    decided = functools.reduce(np.logical_or, [truth == decisive for truth in truths])
    return _logical(decided == bool(decisive), np.isnan(sum(truths)) & ~decided)


def _negate(value: Any) -> Any:
    truth = _truth(value)
    return _logical(truth == 0, np.isnan(truth))


def _compare(how: str, left: Any, right: Any) -> Any:
    if how in ("In", "NotIn"):
        found = pd.Series(left).isin(right if pd.api.types.is_list_like(right) else [right])
        return found if how == "In" else ~found
    kinds = {getattr(getattr(side, "dtype", None), "kind", "") for side in (left, right)}
    if "f" in kinds and kinds & {"m", "M"}:  # a summary of dates is in days
        left, right = as_number(left), as_number(right)
    missing = np.logical_or(*(np.asarray(pd.isna(side)) for side in (left, right)))
    return _logical(_COMPARISONS[how](left, right), missing)


def ifelse(test: Any, yes: Any, no: Any) -> Any:
    """Choose row by row. Where the test is missing, so is the result."""
    truth = _truth(test)
    # NumPy would turn NaN beside text into the word "nan".
    yes, no = (None if pd.isna(side) is True else side for side in (yes, no))
    chosen = np.where(truth == 1, yes, no)
    if np.isnan(truth).any():
        chosen = np.where(np.isnan(truth), None, chosen)  # type: ignore[call-overload]
    return pd.Series(chosen) if chosen.ndim == 1 else chosen


_COMPARISONS = {"Eq": operator.eq, "NotEq": operator.ne, "Lt": operator.lt, "LtE": operator.le}
_COMPARISONS |= {"Gt": operator.gt, "GtE": operator.ge}

#: What the rewritten operators call.
OPERATORS: dict[str, Any] = {
    "_number": as_number,
    "_and": functools.partial(_join, 0),
    "_or": functools.partial(_join, 1),
    "_not": _negate,
    "_compare": _compare,
}
