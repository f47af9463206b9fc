"""The functions of formulas that work on each row alone."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .operators import as_number, ifelse


class Marked(NamedTuple):
    """Values that the formula says are categorical, with how to code them."""

    data: Any
    contrast: Any = None
    levels: Any = None
    labels: Any = None


class Baseline(NamedTuple):
    """The contrast of ``relevel``, in which a small whole number is a position from 1."""

    ref: Any


def _mark(data: Any, contrast: Any = None, levels: Any = None) -> Marked:
    inner = data if isinstance(data, Marked) else Marked(data)
    given = {"contrast": contrast, "levels": levels}
    return inner._replace(**{name: value for name, value in given.items() if value is not None})


def _factor(x: Any, levels: Any = None, labels: Any = None) -> Marked:
    # Without levels, a label would follow whichever values the rows at hand happen to have.
    if labels is not None and (levels is None or len(set(labels)) != len(levels)):
        raise ValueError("labels needs levels too, with one distinct label for each")
    marked = _mark(x, levels=levels)
    return marked if labels is None else marked._replace(labels=labels)


def _cut(x: Any, breaks: Any = None, labels: Any = None, **options: Any) -> Any:
    return pd.cut(x, options.pop("bins", breaks), labels=labels, **options)


def _log(x: Any, base: float | None = None) -> Any:
    return np.log(as_number(x)) / (1 if base is None else np.log(base))


def _on_numbers(function: Callable[..., Any]) -> Callable[..., Any]:
    def on_numbers(x: Any) -> Any:
        return function(as_number(x))

    on_numbers.__qualname__ = function.__name__  # for the message about wrong arguments
    return on_numbers


def _in_turn(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *values: functools.reduce(function, map(as_number, values))


def _as_numeric(x: Any) -> pd.Series:
    return pd.Series(as_number(x)).astype(float)


def _combine(*values: Any) -> list[Any]:
    return list(values)


def _bind(*columns: Any) -> Any:
    return np.column_stack([np.asarray(as_number(column), dtype=float) for column in columns])


_SAME_AS_NUMPY = "exp expm1 log1p log2 log10 sqrt abs sign floor trunc sin cos tan tanh"

#: Functions that mark their first argument as categorical.
MARKERS: dict[str, Any] = {
    "C": _mark,
    "factor": _factor,
    "as_factor": _mark,
    "relevel": lambda x, ref: _mark(x, Baseline(ref)),
}
FUNCTIONS: dict[str, Any] = {
    **MARKERS,
    **{name: _on_numbers(getattr(np, name)) for name in _SAME_AS_NUMPY.split()},
    "I": lambda x: x,
    "offset": _as_numeric,
    "cbind": _bind,
    "c": _combine,
    "log": _log,
    "ceiling": _on_numbers(np.ceil),
    "round": lambda x, digits=0: np.round(x, digits),
    "pmin": _in_turn(np.minimum),
    "pmax": _in_turn(np.maximum),
    "ifelse": ifelse,
    "cut": _cut,
    "is_na": pd.isna,
    "as_numeric": _as_numeric,
    "as_integer": lambda x: np.trunc(_as_numeric(x)),
}
CONSTANTS: dict[str, Any] = {
    "np": np,
    "numpy": np,
    "pd": pd,
    "pi": np.pi,
    "Inf": np.inf,
    "NA": np.nan,
    "TRUE": True,
    "FALSE": False,
    **{kind.__name__: kind for kind in (float, int, str, bool, list, range, len)},
}
CONTRASTS = ("Treatment", "Sum", "Helmert", "Diff", "Poly", "ContrastMatrix")
R_SPELLINGS = {name: name.replace(".", "_") for name in ("as.factor", "as.numeric", "as.integer")}
R_SPELLINGS |= {"is.na": "is_na", "contr.sum": "Sum", "contr.helmert": "Helmert"}
R_SPELLINGS |= {"contr.poly": "Poly", "contr.treatment": "Treatment"}

#: Functions and methods that are about missing values, so rows with gaps must reach them.
SEE_GAPS = frozenset(
    ["is_na", "isna", "isnull", "notna", "notnull", "isnan", "isfinite", "fillna", "nan_to_num"]
)
_IN_ORDER = """shift diff pct_change rolling expanding ewm cumsum cumprod cummax cummin ffill bfill
    interpolate roll"""
#: Those that read a row's neighbours, so leaving a row out first would change their answer.
IN_ORDER = frozenset(_IN_ORDER.split())
_ROW_METHODS = """where clip select round nan_to_num isin astype abs between map replace mask
    eq ne lt le gt ge add sub mul div pow to_numpy values to_numeric to_datetime Categorical
    str dt around digitize column_stack"""
ROW_METHODS = SEE_GAPS | frozenset(_ROW_METHODS.split())


def is_numpy_row_function(name: str) -> bool:
    """Return whether ``np.<name>`` works element by element."""
    function = vars(np).get(name)
    return isinstance(function, np.ufunc) and function.signature is None
