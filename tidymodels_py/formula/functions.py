"""The functions of formulas that work on each row alone."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from .marks import MARKERS, Marked, interaction, unmarked
from .operators import as_logical, as_number, as_text, ifelse
from .survival import surv

MOST_SEQUENCE = 1_000_000


def _log(x: Any, base: float | None = None) -> Any:
    return np.log(as_number(x)) / (1 if base is None else np.log(base))


def _on_numbers(function: Callable[..., Any]) -> Callable[..., Any]:
    def on_numbers(x: Any) -> Any:
        return function(as_number(x))

    on_numbers.__qualname__ = function.__name__  # for the message about wrong arguments
    return on_numbers


def _extreme(strict: np.ufunc, lenient: np.ufunc) -> Callable[..., Any]:
    def extreme(*values: Any, na_rm: bool = False) -> Any:
        return functools.reduce(lenient if na_rm else strict, map(as_number, values))

    return extreme


def _as_numeric(x: Any) -> pd.Series:
    """As in R, a level counts as its position. That must not depend on the rows at hand."""
    if isinstance(x, Marked):
        if x.levels is None:
            raise ValueError("the positions of levels need factor(x, levels=c(...))")
        x = pd.Series(x.data).astype(pd.CategoricalDtype(x.levels, ordered=True))
    x = pd.Series(as_number(x))
    if not isinstance(x.dtype, pd.CategoricalDtype):
        return pd.to_numeric(x).astype(float)
    if not x.dtype.ordered:
        raise ValueError(
            "only ordered levels have positions; for their values write as.numeric(as.character(x))"
        )
    return x.cat.codes.where(x.notna()).astype(float) + 1


def _as_character(x: Any) -> pd.Series:
    codes, distinct = pd.factorize(pd.Series(x))
    return pd.Series(np.array([*map(as_text, distinct), None], dtype=object)[codes])


def _combine(*values: Any) -> list[Any]:
    lists = (value if pd.api.types.is_list_like(value) else [value] for value in values)
    return [item for items in lists for item in items]


def _sequence(from_: Any, to: Any, by: Any = None, length_out: Any = None) -> list[Any]:
    if np.ndim(from_) or np.ndim(to):
        raise ValueError("in a call, a:b is a range of numbers; cross columns by interaction(a, b)")
    by = (1 if to >= from_ else -1) if by is None else by
    count = np.floor((to - from_) / by + 1e-10) + 1 if length_out is None else length_out
    if not 1 <= count <= MOST_SEQUENCE:
        raise ValueError(f"a sequence may have from 1 to {MOST_SEQUENCE:,} values")
    if length_out is None:
        return (from_ + by * np.arange(int(count))).tolist()
    return np.linspace(from_, to, int(count)).tolist()


def _range(*ends: Any) -> range:
    """Python's ``range``. In R it would summarise a column."""
    values = range(*ends)
    if len(values) > MOST_SEQUENCE:
        raise ValueError(f"a range may have {MOST_SEQUENCE:,} values")
    return values


def _bind(*columns: Any, **named: Any) -> Any:
    parts = (*columns, *named.values())
    return np.column_stack([np.asarray(as_number(part), dtype=float) for part in parts])


def pick_columns(matrix: Any, which: Any) -> Any:
    """R's ``[, j]``: positions count from 1, and negative ones are left out."""
    matrix, which = np.column_stack([matrix]), np.ravel(which)
    every = np.arange(1, matrix.shape[1] + 1)
    if np.isin(-which, every).all():
        which = np.setdiff1d(every, -which)
    if not np.isin(which, every).all():
        raise ValueError(f"[, j] counts the columns from 1 to {len(every)}")
    picked = matrix[:, which.astype(int) - 1]
    return picked[:, 0] if len(which) == 1 else picked


def _special(name: str) -> Callable[..., Any]:
    def special(x: Any) -> Any:
        import scipy.special

        return getattr(scipy.special, name)(as_number(x))

    return special


def _paste(*parts: Any, sep: str = " ") -> pd.Series:
    """Join text row by row. A gap stays a gap, where R would write "NA"."""
    texts = [_as_character(unmarked(p)) if np.ndim(unmarked(p)) else as_text(p) for p in parts]
    return functools.reduce(lambda left, right: left + sep + right, texts)


_SAME_AS_NUMPY = "exp expm1 log1p log2 log10 sqrt abs sign floor trunc sin cos tan tanh"
_INVERTED = ("sin", "cos", "tan", "sinh", "tanh")

FUNCTIONS: dict[str, Any] = {
    **MARKERS,
    **{name: _on_numbers(getattr(np, name)) for name in _SAME_AS_NUMPY.split()},
    **{f"a{name}": _on_numbers(getattr(np, f"arc{name}")) for name in _INVERTED},
    "I": lambda x: x,
    "offset": lambda x: pd.Series(as_number(x)).astype(float),
    "cbind": _bind,
    "Surv": surv,
    "c": _combine,
    "log": _log,
    "ceiling": _on_numbers(np.ceil),
    "round": lambda x, digits=0: np.round(x, digits),
    "qlogis": lambda p: _log(p) - np.log1p(-as_number(p)),
    "plogis": lambda x: 1 / (1 + np.exp(-as_number(x))),
    "qnorm": _special("ndtri"),
    "pnorm": _special("ndtr"),
    "lgamma": _special("gammaln"),
    "paste": _paste,
    "paste0": functools.partial(_paste, sep=""),
    "substr": lambda x, start, stop: _as_character(x).str[max(start - 1, 0) : stop],
    "pmin": _extreme(np.minimum, np.fmin),
    "pmax": _extreme(np.maximum, np.fmax),
    "ifelse": ifelse,
    "interaction": interaction,
    "seq": _sequence,
    "as_character": _as_character,
    "as_logical": as_logical,
    "as_Date": pd.to_datetime,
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
    "NULL": None,
    "TRUE": True,
    "FALSE": False,
    **{kind.__name__: kind for kind in (float, int, str, bool, list, len)},
    "range": _range,
}
CONTRASTS = ("Treatment", "Sum", "Helmert", "Diff", "Poly", "ContrastMatrix")
R_SPELLINGS = {name.replace("_", "."): name for name in FUNCTIONS if name[:3] in ("as_", "is_")}
R_SPELLINGS |= {"contr.sum": "Sum", "contr.helmert": "Helmert"}
R_SPELLINGS |= {"contr.poly": "Poly", "contr.treatment": "Treatment"}
R_SPELLINGS |= {"helmert": "Helmert", "treatment": "Treatment"}

#: Functions and methods that are about missing values, so rows with gaps must reach them.
SEE_GAPS = frozenset(
    [
        "is_na",
        "isna",
        "isnull",
        "notna",
        "notnull",
        "isnan",
        "isfinite",
        "fillna",
        "nan_to_num",
        "addNA",
    ]
)
_IN_ORDER = """shift diff pct_change rolling expanding ewm cumsum cumprod cummax cummin ffill bfill
    interpolate roll"""
#: Those that read a row's neighbours, so leaving a row out first would change their answer.
IN_ORDER = frozenset(_IN_ORDER.split())
#: Methods and NumPy functions that give a gap for a gap, or skip it in a summary.
KEEP_GAPS = frozenset(
    f"{_SAME_AS_NUMPY} log clip round minimum maximum mean median std var min max sum".split()
)
_ROW_METHODS = """where clip select round nan_to_num isin astype abs between map replace mask
    eq ne lt le gt ge add sub mul div pow to_numpy values to_numeric to_datetime Categorical
    str dt around digitize column_stack"""
ROW_METHODS = SEE_GAPS | frozenset(_ROW_METHODS.split())


def is_numpy_row_function(name: str) -> bool:
    """Return whether ``np.<name>`` works element by element."""
    function = vars(np).get(name)
    return isinstance(function, np.ufunc) and function.signature is None
