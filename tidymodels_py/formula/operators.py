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


def _in_days(value: pd.Series, held: str) -> pd.Series | None:
    """Return dates, times or durations in days, or None. `held` is the kind of any objects."""
    kind = value.dtype.kind
    if held == "period":
        value, kind = pd.Series(pd.PeriodIndex(value).start_time, value.index), "M"
    if held == "time":
        value, kind = pd.to_timedelta(value.map(str, na_action="ignore")), "m"
    if kind == "M" or held in ("date", "datetime", "datetime64"):
        moments = pd.DatetimeIndex(pd.to_datetime(value, utc=True)).tz_localize(None).to_numpy()
        return pd.Series((moments - np.datetime64(0, "D")) / np.timedelta64(1, "D"), value.index)
    if kind == "m" or held in ("timedelta", "timedelta64"):
        return pd.Series(pd.TimedeltaIndex(value).to_numpy() / np.timedelta64(1, "D"), value.index)
    return None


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
    if (days := _in_days(value, held)) is not None:
        return days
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


def as_logical(value: Any) -> Any:
    """Return whether numbers are other than 0."""
    return _negate(_negate(value))


def _negate(value: Any) -> Any:
    truth = _truth(value)
    return _logical(truth == 0, np.isnan(truth))


def as_text(value: Any) -> str:
    """Spell a value as R does, with 4.0 as "4"."""
    if isinstance(value, bool | np.bool_):
        return str(value).upper()
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def _spelled_like(column: Any, value: Any) -> Any:
    """Return a constant as a column would hold it: as in R, 4 equals "4"."""
    if not isinstance(column, pd.Series) or not isinstance(value, str | Real):
        return value
    held = pd.api.types.infer_dtype(getattr(column.dtype, "categories", column), skipna=True)
    if held == "string":
        return value if pd.isna(value) else as_text(value)
    if isinstance(value, str) and held in ("integer", "floating", "boolean"):
        number = pd.to_numeric(value, errors="coerce")
        return {"TRUE": True, "FALSE": False}.get(value, value) if pd.isna(number) else number
    return value


def _is_in(left: Any, right: Any) -> pd.Series:
    """R's ``%in%``, which is never missing."""
    left = pd.Series(left)
    if not isinstance(right, pd.Series):
        listed = right if pd.api.types.is_list_like(right) else [right]
        example = left.dropna().iloc[:1]
        right = [_spelled_like(example, value) for value in listed]
    return left.isin(right).astype(bool).mask(left.isna(), bool(np.any(pd.isna(right))))


def _without_na(side: Any) -> Any:
    """``pd.NA`` among objects cannot be compared, but None can."""
    is_objects = isinstance(side, pd.Series) and side.dtype == object
    return side.where(side.notna(), None) if is_objects else side


def _compare(how: str, left: Any, right: Any) -> Any:
    if how in ("In", "NotIn"):
        return _is_in(left, right) ^ (how == "NotIn")
    if how in ("Eq", "NotEq"):
        left, right = _spelled_like(right, left), _spelled_like(left, right)
    kinds = {getattr(getattr(side, "dtype", None), "kind", "") for side in (left, right)}
    if "f" in kinds and kinds & {"m", "M"}:  # a summary of dates is in days
        left, right = as_number(left), as_number(right)
    missing = np.logical_or(*(np.asarray(pd.isna(side)) for side in (left, right)))
    left, right = map(_without_na, (left, right))
    return _logical(_COMPARISONS[how](left, right), missing)


def ifelse(test: Any, yes: Any, no: Any) -> Any:
    """Choose row by row. Where the test is missing, so is the result."""
    truth = _truth(test)
    # NumPy would turn NaN beside text into the word "nan".
    yes, no = (None if pd.isna(side) is True else side for side in (yes, no))
    yes, no = (np.array(side, object) if isinstance(side, str) else side for side in (yes, no))
    chosen = np.where(truth == 1, yes, no)
    if np.isnan(truth).any():
        chosen = np.where(np.isnan(truth), None, chosen)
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
