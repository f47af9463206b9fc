"""R's ``Surv``, for follow-up that may end before the event and may start late."""

import ast
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..errors import FormulaError, listing
from .operators import as_number

DATES = ("date", "datetime", "datetime64", "period")


def _numbers(values: Any, remedy: str) -> Floats:
    try:
        return np.asarray(as_number(values), dtype=float)
    except (TypeError, ValueError):
        raise FormulaError(remedy) from None


def _events(status: Any, from_one: bool) -> Floats:
    """Return 1 for an event and 0 for censoring, from either of R's codes or from booleans."""
    remedy = "Say which status is the event, as in Surv(time, status == 'dead')"
    codes = _numbers(status, f"the status must be 0/1, 1/2 or boolean. {remedy}")
    censored = 1 if from_one or (codes == 2).any() else 0
    if not ((codes == censored) | (codes == censored + 1) | np.isnan(codes)).all():
        # The 2 may be in a row that was left out.
        found = np.union1d(codes[~np.isnan(codes)], [2] if from_one else [])
        shown = listing([f"{code:g}" for code in found[:7]]).replace("'", "")
        raise FormulaError(f"the status must be 0/1, 1/2 or boolean, but has {shown}. {remedy}")
    return codes - censored


def surv(
    time: Any,
    time2: Any = None,
    event: Any = None,
    type: str | None = None,
    *,
    _from_one: bool = False,
) -> Floats:
    """Return the columns (stop, event), or (start, stop, event).

    As in R, a row that does not stop after it starts is missing.
    """
    if event is None:
        time2, event = None, time2
    if type not in (None, "right" if time2 is None else "counting"):
        raise FormulaError(
            "only Surv(time, event) and Surv(start, stop, event) are supported, "
            f"not type={type!r} with these arguments"
        )
    if time2 is None and isinstance(time, pd.Series) and pd.api.types.infer_dtype(time) in DATES:
        raise FormulaError(
            "a date does not say when follow-up began. Write Surv(end - start, event), or "
            "Surv(start, end, event) to compare rows in calendar time"
        )
    remedy = "times must be numbers, dates or durations"
    times = [_numbers(own, remedy) for own in (time, time2) if own is not None]
    if time2 is not None:
        times[0] = np.where(times[0] < times[1], times[0], np.nan)
    return np.column_stack(
        np.broadcast_arrays(*times, 1.0 if event is None else _events(event, _from_one))
    )


def status_source(source: str) -> str | None:
    """Return the code of the status in the code of a call of ``Surv``, if it has one."""
    call = ast.parse(source, mode="eval").body
    if not isinstance(call, ast.Call) or any(isinstance(own, ast.Starred) for own in call.args):
        return None
    given = dict(zip(("time", "time2", "event"), call.args, strict=False))
    given |= {str(keyword.arg): keyword.value for keyword in call.keywords}
    status = given.get("event", given.get("time2"))
    return None if status is None else ast.unparse(status)


def coded_from_one(source: str) -> str:
    """Return the code of a call of ``Surv`` in which 1 is censoring even if no row has a 2."""
    call = ast.parse(source, mode="eval").body
    assert isinstance(call, ast.Call)
    call.keywords.append(ast.keyword("_from_one", ast.Constant(True)))
    return ast.unparse(call)
