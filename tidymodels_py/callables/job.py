"""Run one callable on one group, and turn whatever happens into a status."""

import functools
import inspect
import pickle
import threading
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from ..errors import (
    ArgumentError,
    ArgumentTypeError,
    DataError,
    FitWarning,
    Notes,
    UnsupportedModelError,
    held_warnings,
)
from ..fit_arrays import STATUS_NAMES, Status
from ..verbs.by_name import VERBS
from .namespace import in_namespace, innermost, with_functions
from .outcomes import CodedOutcome, refused_levels, statsmodels_model

#: The errors that point to the code rather than to a group's data.
_SLIPS = (TypeError, NameError, AttributeError, ImportError, KeyError, SyntaxError)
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
    #: Whether it failed with one of `_SLIPS`.
    slip: bool = False
    seconds: float = 0.0

    def flag(self, status: Status, message: str) -> None:
        """Raise the status and add to the message, graver first."""
        if self.status != Status.FAILED:
            parts = (message, self.message) if status > self.status else (self.message, message)
            self.status, self.message = max(self.status, status), " ".join(parts).strip()


def failure(error: BaseException) -> Report:
    """Return the report of a fit that raised."""
    said = " ".join(str(error).split())[:500]
    slip = isinstance(error, _SLIPS) or isinstance(error.__cause__, _SLIPS)
    return Report(Status.FAILED, f"{type(error).__name__}: {said}", slip=slip)


@functools.cache
def _quiet(fit: Any) -> dict[str, bool]:
    """Return the option that keeps statsmodels' optimisers from printing, if `fit` has it."""
    ours = getattr(fit, "__module__", "").startswith("statsmodels.")
    return {"disp": False} if ours and "disp" in inspect.signature(fit).parameters else {}


def _finished(made: Any) -> Any:
    registered = any(
        verb.dispatch(type(made)) is not verb.dispatch(object) for verb in VERBS.values()
    )
    if registered or not callable(getattr(type(made), "fit", None)):
        return made
    return made.fit(**_quiet(type(made).fit))


def _read_status(report: Report, table: pd.DataFrame) -> pd.DataFrame:
    """Move a table's status columns to the report."""
    if "fit_status" in table and len(table) and table["fit_status"].iloc[0] in STATUS_NAMES:
        report.status = Status(STATUS_NAMES.index(table["fit_status"].iloc[0]))
        report.message = str(table["fit_message"].iloc[0]) if "fit_message" in table else ""
    stale = [name for name in ("fit_status", "fit_message") if name in table]
    return table.drop(columns=stale) if stale else table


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


def examine(make: Callable[[], Any], verb: str | None, options: dict[str, Any]) -> Report:
    """Make a result and apply a verb, or with no verb keep it. Only a wrong call raises."""
    report, made = Report(), False
    with _recording, warnings.catch_warnings(record=True) as caught, held_warnings() as notes:
        warnings.simplefilter("always")
        try:
            result = make()
            made = True
            if verb is None:
                report.result = result
            else:
                report.table = _tabulate(result, verb, options)
            if verb == "glance":
                report.table = _read_status(report, report.table)
            elif verb is None or FitWarning in notes:  # any status but ok comes with a warning
                with suppress(UnsupportedModelError):  # a type may have a tidy method alone
                    _read_status(report, _tabulate(result, "glance", {}))
        except Exception as error:
            if made and isinstance(
                error, UnsupportedModelError | ArgumentError | ArgumentTypeError
            ):
                raise
            return failure(error)
    # The batch warns of the statuses itself.
    kept = {kind: [m for m in said if "(fit_status: " not in m] for kind, said in notes.items()}
    report.notes = {kind: said for kind, said in kept.items() if said}
    for each in caught:
        kind, said = each.category, " ".join(str(each.message).split())
        if kind.__name__ in _UNCONVERGED and not _says_converged(result):
            if report.status < Status.NOT_CONVERGED:
                report.flag(Status.NOT_CONVERGED, said)
        elif report.status == Status.OK and not issubclass(kind, DeprecationWarning):
            report.warned.append(f"{kind.__name__}: {said}")
    return report


def _says_converged(result: Any) -> bool:
    """A model that warns and then succeeds with another optimiser says so on its result."""
    return getattr(result, "converged", None) is True


@dataclass
class Job:
    """A callable with all that it needs in any process."""

    model: Callable[..., Any]
    verb: str | None
    options: dict[str, Any]
    #: What the formulas mention of the callable's globals.
    names: dict[str, Any]
    #: Categorical columns that lose the levels a group lacks, as they do in R.
    factors: list[Any]
    #: By formula, the columns whose gaps drop a row. patsy would read ``NaN > 3`` as false.
    needed: dict[str, list[Any]] = field(default_factory=dict)
    #: By formula, its outcome as codes, and the formulas for which the model has needed that.
    coded: dict[str, CodedOutcome] = field(default_factory=dict)
    wants_codes: set[str] = field(default_factory=set)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        # A lambda arrives with only the globals that its code names; its formulas may name more.
        for name, value in self.names.items():
            innermost(self.model).__globals__.setdefault(name, value)

    def fit(self, formula: str, rows: pd.DataFrame) -> Any:
        """Return the finished result for one group's rows, which the callable may edit."""
        if formula in self.needed:
            rows = rows.dropna(subset=self.needed[formula]).copy()
            if rows.empty:
                raise DataError("There are no complete rows.")
        for name in self.factors:
            rows[name] = rows[name].cat.remove_unused_categories()
        if (coded := self.coded.get(formula)) is None:
            return _finished(self._call(formula, rows))
        if formula not in self.wants_codes:
            try:
                made = self._call(formula, rows.copy())
            except ValueError as error:
                if not refused_levels(error):
                    raise
            else:
                if not coded.was_split(made):
                    return _finished(made)
            self.wants_codes.add(formula)
        made = self._call(coded.formula, rows)
        coded.name(made)
        return _finished(made)

    def _call(self, formula: str, rows: pd.DataFrame) -> Any:
        return in_namespace(with_functions(self.model, formula), self.names, formula, rows)

    def run(self, formula: str, rows: pd.DataFrame) -> Report:
        """Fit one group and apply the verb."""
        start = time.perf_counter()
        report = examine(lambda: self.fit(formula, rows), self.verb, self.options)
        report.seconds = time.perf_counter() - start
        return report


def pickled(result: Any) -> bytes:
    """Return a result's pickle."""
    import cloudpickle

    if (model := statsmodels_model(result)) is not None and type(model).__name__ == "OrderedModel":
        # It keeps a spare reference to patsy's design, which cannot be pickled.
        for name in vars(model).keys() & {"design_info", "model_spec"}:
            setattr(model, name, None)
    return cloudpickle.dumps(result)


def result_of(report: Report, names: dict[str, Any]) -> Any:
    """Return a report's result, which is unpickled on first use."""
    if report.result is None and report.pickled is not None:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the design is rebuilt, and its warnings were given
            report.result = in_namespace(pickle.loads, names, report.pickled)
    return report.result
