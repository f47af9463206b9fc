"""Turn whatever happens in one fit into a report, which can cross between processes."""

import inspect
import pickle
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from ..adapters import Adapter, adapter_of
from ..adapters.statsmodels.pickling import drop_spare_designs
from ..data.table import library_of
from ..errors import (
    ArgumentError,
    ArgumentTypeError,
    FitWarning,
    FormulaError,
    Notes,
    UnsupportedModelError,
    held_warnings,
)
from ..fit_arrays import STATUS_NAMES, Status
from ..verbs.by_name import VERBS

#: The errors that point to the code rather than to a group's data.
_SLIPS = (TypeError, NameError, AttributeError, ImportError, KeyError, SyntaxError, FormulaError)
_WRONG_CALLS = (UnsupportedModelError, ArgumentError, ArgumentTypeError)
#: What pickling raises for an object that it cannot take, such as a lock or a patsy design.
UNPICKLABLE = (TypeError, pickle.PicklingError, NotImplementedError)
_UNCONVERGED = ("ConvergenceWarning", "IterationLimitWarning")
# Python's record of warnings is one for the whole process, so threads have to take turns.
_recording = threading.RLock()


@dataclass
class Report:
    """What came of one fit: a verb's table or the result itself, and how it went."""

    status: Status = Status.OK
    message: str = ""
    table: pd.DataFrame | None = None
    result: Any = None
    #: The result, when it has crossed or must cross to another process.
    pickled: bytes | None = None
    #: Our own warnings, and the model's.
    notes: Notes = field(default_factory=dict)
    warned: list[str] = field(default_factory=list)
    #: The kind of error that it failed with, if that is one of `_SLIPS`.
    slip: type | None = None
    #: A number that tells the rows that were fitted from other rows, if patsy has shown them.
    rows: int | None = None

    def flag(self, status: Status, message: str) -> None:
        """Raise the status and add to the message, graver first."""
        if self.status != Status.FAILED:
            parts = (message, self.message) if status > self.status else (self.message, message)
            self.status, self.message = max(self.status, status), " ".join(parts).strip()


def failure(error: BaseException) -> Report:
    """Return the report of a fit that raised."""
    said = " ".join(str(error).split())[:500]
    causes = (cause for cause in (error, error.__cause__) if isinstance(cause, _SLIPS))
    slip = next(map(type, causes), None)
    return Report(Status.FAILED, f"{type(error).__name__}: {said}", slip=slip)


def statsmodels_model(made: Any) -> Any:
    """Return the statsmodels model that a callable made or fitted, or None."""
    model = getattr(made, "model", made) if library_of(made) == "statsmodels" else None
    return model if hasattr(model, "endog_names") else None


def _read_status(report: Report, table: pd.DataFrame) -> pd.DataFrame:
    """Move a table's status columns to the report."""
    if "fit_status" in table and len(table) and table["fit_status"].iloc[0] in STATUS_NAMES:
        report.status = Status(STATUS_NAMES.index(table["fit_status"].iloc[0]))
        report.message = str(table["fit_message"].iloc[0]) if "fit_message" in table else ""
    stale = [name for name in ("fit_status", "fit_message") if name in table]
    return table.drop(columns=stale) if stale else table


def _needs_rows(result: Any) -> bool:
    """Return whether a result's `augment` is its adapter's own, which works on the rows given."""
    adapter, method = adapter_of(result), VERBS["augment"].dispatch
    is_own = adapter is not None and type(adapter).augment is not Adapter.augment
    return is_own and method(type(result)) is method(object)


def _tabulate(result: Any, verb: str, options: dict[str, Any]) -> pd.DataFrame:
    method = VERBS[verb].dispatch(type(result))
    try:
        inspect.signature(method).bind(result, **options)
    except TypeError as error:
        kind = type(result).__name__
        raise ArgumentTypeError(
            f"The {verb} method of {kind} cannot take this call: {error}."
        ) from None
    table = method(result, **options)
    if not isinstance(table, pd.DataFrame):
        raise ArgumentTypeError(
            f"The {verb} method of {type(result).__name__} must return a pandas DataFrame; "
            f"got {type(table).__name__}."
        )
    return table


def _read_warnings(report: Report, caught: list[warnings.WarningMessage], result: Any) -> None:
    """Turn the model's own warnings into a status, or keep them to be passed on."""
    for each in caught:
        kind, said = each.category, " ".join(str(each.message).split())
        # A model that warns and then succeeds with another optimiser says so on its result.
        if kind.__name__ in _UNCONVERGED and getattr(result, "converged", None) is not True:
            if report.status < Status.NOT_CONVERGED:
                report.flag(Status.NOT_CONVERGED, said)
        elif report.status == Status.OK and not issubclass(kind, DeprecationWarning):
            report.warned.append(f"{kind.__name__}: {said}")


def examine(
    make: Callable[[], Any], verb: str | None, options: dict[str, Any], rows: pd.DataFrame | None
) -> Report:
    """Make a result and apply a verb, or with no verb keep it. Only a wrong call raises.

    `rows` are those that the callable got, if `augment` is to show them.
    """
    report, made, of_status = Report(), False, Notes()
    with _recording, warnings.catch_warnings(record=True) as caught, held_warnings() as notes:
        warnings.simplefilter("always")
        try:
            result = make()
            made = True
            if verb == "augment" and rows is not None and _needs_rows(result):
                options = options | {"data": rows}
            if verb is None:
                report.result = result
            else:
                report.table = _tabulate(result, verb, options)
            if verb == "glance":
                report.table, of_status = _read_status(report, report.table), notes
            elif verb is None or FitWarning in notes:  # any status but ok comes with a warning
                # A type may have a tidy method alone.
                with held_warnings() as of_status, suppress(UnsupportedModelError):
                    _read_status(report, _tabulate(result, "glance", {}))
        except Exception as error:
            if made and isinstance(error, _WRONG_CALLS):
                raise
            return failure(error)
    # The batch warns of the statuses itself.
    repeated = of_status.get(FitWarning, []) if report.status != Status.OK else []
    for kind, messages in (of_status | notes).items():
        report.notes[kind] = [message for message in messages if message not in repeated]
    _read_warnings(report, caught, result)
    return report


def pickled(result: Any) -> bytes:
    """Return a result's pickle."""
    import cloudpickle

    if library_of(result) == "statsmodels":
        drop_spare_designs(result)
    return cloudpickle.dumps(result)


def result_of(report: Report, names: dict[str, Any]) -> Any:
    """Return a report's result, which is unpickled on first use."""
    if report.result is None and report.pickled is not None:
        with warnings.catch_warnings(action="ignore"):  # those of the design were given
            # statsmodels reads a formula's text again, with the names of the code that loads it.
            scope = {**names, "_load": pickle.loads, "_pickled": report.pickled}
            report.result = eval("_load(_pickled)", scope)
    return report.result
