"""The functions of formulas that say that values are levels, and how to code them."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .operators import as_text


class Marked(NamedTuple):
    """Values that the formula says are categorical, with how to code them."""

    data: Any
    contrast: Any = None
    levels: Any = None
    labels: Any = None
    #: Whether a gap is a level of its own.
    gap_level: bool | None = None
    #: Only its place in the formula makes it a factor, as after a bar.
    implied: bool | None = None


class Baseline(NamedTuple):
    """The contrast of ``relevel``, in which a small whole number is a position from 1."""

    ref: Any


def _marked(data: Any, **given: Any) -> Marked:
    inner = data if isinstance(data, Marked) else Marked(data)
    given = {name: value for name, value in given.items() if value is not None}
    if inner.labels is not None and given.keys() & {"levels", "labels"}:
        raise ValueError("give levels and labels in one call of factor")
    return inner._replace(**given)


def _contrasted(data: Any, contrast: Any = None, levels: Any = None) -> Marked:
    return _marked(data, contrast=contrast, levels=levels)


def _factor(x: Any, levels: Any = None, labels: Any = None, ordered: bool = False) -> Marked:
    if ordered:
        from patsy import Poly

        x = _marked(x, contrast=Poly)
    return _marked(x, levels=levels, labels=labels)


def unmarked(value: Any) -> Any:
    """Return the values inside a plain ``factor(x)``, for code that compares or crosses them."""
    if not isinstance(value, Marked):
        return value
    if any(option is not None for option in value[1:]):
        raise ValueError("a factor with levels or contrasts of its own must be the outermost call")
    return value.data


def interaction(*columns: Any, drop: bool = True, sep: str = ".") -> pd.Categorical:
    """One level for each combination that occurs, the first column changing fastest."""
    frame = pd.DataFrame({i: pd.Series(unmarked(column)) for i, column in enumerate(columns)})
    groupby = frame.groupby(list(frame)[::-1], observed=True)
    keys = groupby.size().index.to_frame().iloc[:, ::-1].itertuples(index=False)
    codes = groupby.ngroup().to_numpy(dtype=np.intp, na_value=-1)
    return pd.Categorical.from_codes(codes, [sep.join(map(as_text, key)) for key in keys])


#: Functions that mark their first argument as categorical.
MARKERS: dict[str, Any] = {
    "C": _contrasted,
    "factor": _factor,
    "as_factor": lambda x: _marked(x),
    "_as_levels": lambda x: x if isinstance(x, Marked) else Marked(x, implied=True),
    "droplevels": lambda x: _marked(x),
    "ordered": lambda x, levels=None, labels=None: _factor(x, levels, labels, ordered=True),
    "relevel": lambda x, ref: _marked(x, contrast=Baseline(ref)),
    "addNA": lambda x: _marked(x, gap_level=True),
}
