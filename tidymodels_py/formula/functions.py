"""The functions of formulas that work on each row alone."""

import datetime
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd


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
    if kind in "biuf" or held in numbers:
        return pd.Series(value.to_numpy(dtype=float, na_value=np.nan), value.index)
    return value


def _as_truth(value: Any) -> Any:
    return as_number(value) != 0


class Marked(NamedTuple):
    """Values that the formula says are categorical, with how to code them."""

    data: Any
    contrast: Any = None
    levels: Any = None


def _mark(data: Any, contrast: Any = None, levels: Any = None) -> Marked:
    if isinstance(data, Marked):
        data, contrast, levels = data.data, contrast or data.contrast, levels or data.levels
    return Marked(data, contrast, levels)


def _relevel(data: Any, ref: Any) -> Marked:
    from patsy import Treatment

    return _mark(data, Treatment(ref))


def _log(x: Any, base: float | None = None) -> Any:
    return np.log(as_number(x)) / (1 if base is None else np.log(base))


def _on_numbers(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *values: function(*map(as_number, values))


def _combine(*values: Any) -> list[Any]:
    return list(values)


def _bind(*columns: Any) -> Any:
    return np.column_stack([np.asarray(as_number(column), dtype=float) for column in columns])


def _is_in(values: Any, choices: Any) -> Any:
    return pd.Series(values).isin(choices if pd.api.types.is_list_like(choices) else [choices])


_SAME_AS_NUMPY = "exp expm1 log1p log2 log10 sqrt abs sign floor sin cos tan tanh"

#: Functions that mark their first argument as categorical.
MARKERS: dict[str, Any] = {
    "C": _mark,
    "factor": lambda x, levels=None: _mark(x, levels=levels),
    "as_factor": _mark,
    "relevel": _relevel,
}
FUNCTIONS: dict[str, Any] = {
    **MARKERS,
    **{name: _on_numbers(getattr(np, name)) for name in _SAME_AS_NUMPY.split()},
    "I": lambda x: x,
    "offset": as_number,
    "cbind": _bind,
    "c": _combine,
    "log": _log,
    "ceiling": np.ceil,
    "round": lambda x, digits=0: np.round(x, digits),
    "pmin": _on_numbers(np.minimum),
    "pmax": _on_numbers(np.maximum),
    "ifelse": np.where,
    "is_na": pd.isna,
    "as_numeric": lambda x: pd.Series(as_number(x)).astype(float),
}
CONSTANTS: dict[str, Any] = {
    "np": np,
    "numpy": np,
    "pd": pd,
    "pi": np.pi,
    "Inf": np.inf,
    "TRUE": True,
    "FALSE": False,
    **{kind.__name__: kind for kind in (float, int, str, bool, list, range, len)},
}
#: What the rewritten operators call.
OPERATORS: dict[str, Any] = {
    "_number": as_number,
    "_and": lambda *values: functools.reduce(np.logical_and, map(_as_truth, values)),
    "_or": lambda *values: functools.reduce(np.logical_or, map(_as_truth, values)),
    "_not": lambda value: np.logical_not(_as_truth(value)),
    "_in": _is_in,
}
CONTRASTS = ("Treatment", "Sum", "Helmert", "Diff", "Poly", "ContrastMatrix")
R_SPELLINGS = {"as.factor": "as_factor", "as.numeric": "as_numeric", "is.na": "is_na"}

#: Functions and methods that are about missing values, so rows with gaps must reach them.
SEE_GAPS = frozenset(
    ["is_na", "isna", "isnull", "notna", "notnull", "isnan", "isfinite", "fillna", "nan_to_num"]
)
_ROW_METHODS = """where clip select round nan_to_num isin astype abs between map replace mask
    eq ne lt le gt ge add sub mul div pow to_numpy values to_numeric to_datetime Categorical
    str dt"""
ROW_METHODS = SEE_GAPS | frozenset(_ROW_METHODS.split())


def is_numpy_row_function(name: str) -> bool:
    """Return whether ``np.<name>`` works element by element."""
    function = vars(np).get(name)
    return isinstance(function, np.ufunc) and function.signature is None
