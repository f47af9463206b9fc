"""Call a user's model on one group's rows, and finish what it returns."""

import copy
import functools
import inspect
import pickle
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import cloudpickle
import pandas as pd

from ..adapters import adapter_of
from ..adapters.statsmodels.designs import name_outcome
from ..data.table import Table
from ..data.values import Coded
from ..errors import ArgumentError, ArgumentTypeError, DataError, FormulaError, listing
from ..formula.tokens import names_in
from ..verbs.by_name import VERBS
from .formula import CallableFormula
from .job import Report, examine, statsmodels_model
from .variables import complete_rows, variables_of


def _innermost(function: Any) -> Any:
    return _innermost(function.func) if isinstance(function, functools.partial) else function


def _takes(function: Any, *args: Any) -> bool:
    try:
        inspect.signature(function).bind(*args)
    except TypeError:
        return False
    return True


def _finished(made: Any) -> Any:
    """Fit a model that is not fitted yet."""
    adapter, fit = adapter_of(made), getattr(type(made), "fit", None)
    if adapter and adapter.is_fitted_in_place:  # the function may use one object for all groups
        return copy.deepcopy(made)
    registered = any(v.dispatch(type(made)) is not v.dispatch(object) for v in VERBS.values())
    if registered or (adapter and adapter.is_fitted) or not callable(fit) or not _takes(made.fit):
        return made
    prints = statsmodels_model(made) is not None and "disp" in inspect.signature(fit).parameters
    return made.fit(disp=False) if prints else made.fit()


def _name_levels(model: Any, outcome: Coded) -> None:
    """Tell a statsmodels model what its outcome's codes stand for, unless they pass for amounts."""
    kind = type(getattr(model, "family", model)).__name__
    binary = outcome.origin == "bool" or kind in ("Logit", "Probit", "Binomial")
    if kind == "OrderedModel":
        model.labels = pd.Index(outcome.levels)[model.labels.astype(int)]
    elif kind == "MNLogit" or (binary and len(outcome.levels) == 2):
        name_outcome(model, outcome.label, outcome.levels)
    else:
        raise DataError(
            f"{type(model).__name__} cannot model {outcome.label}, which has the levels "
            f"{listing(outcome.levels)}. Make it numbers, or use a model of classes."
        )


@dataclass(eq=False)
class CallableModel:
    """A function ``(formula, data)``, with all that it needs in any process."""

    function: Callable[..., Any]
    #: The function's globals that the formulas mention, for a library that reads their text.
    names: dict[str, Any]

    @classmethod
    def read(cls, model: Any, formulas: Sequence[str], columns: Collection[str]) -> "CallableModel":
        """Check the `model` of `fit`."""
        function = getattr(model, "from_formula", model) if isinstance(model, type) else model
        own: Mapping[str, Any] = getattr(_innermost(function), "__globals__", {})
        words = {name.partition(".")[0] for name, _ in names_in("\n".join(formulas))}
        made = cls(function, {name: own[name] for name in (words & own.keys()).difference(columns)})
        if made.is_statsmodels:
            made.names = {}
        if not (_takes(function, "formula", "data") or made.takes_offset):
            raise ArgumentTypeError(f"model must take (formula, data), but {made.name} does not.")
        if made.name == "PHReg" and "status" not in getattr(function, "keywords", {}):
            raise ArgumentError(
                "PHReg without a status would take every row for an event. Use "
                "model=lambda f, d: smf.phreg(f, d, status='your column')."
            )
        return made

    @property
    def _owner(self) -> Any:
        """The class of a class method, such as ``smf.ols``; else the function."""
        inner = _innermost(self.function)
        return inner.__self__ if isinstance(getattr(inner, "__self__", None), type) else inner

    @property
    def name(self) -> str:
        return getattr(self._owner, "__name__", type(self._owner).__name__)

    @property
    def is_statsmodels(self) -> bool:
        """Whether it is statsmodels' own, and so changes neither the formula nor the rows."""
        return isinstance(self._owner, type) and self._owner.__module__.startswith("statsmodels.")

    @property
    def takes_offset(self) -> bool:
        named = self._owner if self.is_statsmodels else self.function
        return "offset" in inspect.signature(named).parameters

    def check(self, formula: CallableFormula) -> None:
        """Raise if no group could be fitted with a formula."""
        if formula.doubt is not None and self.is_statsmodels:
            raise formula.doubt
        offsets = formula.parsed.right.offsets if formula.parsed else ()
        given = "offset" in getattr(self.function, "keywords", {})
        if offsets and (given or not self.takes_offset or any(v.learns for v in offsets)):
            raise FormulaError(
                f"{self.name} cannot take {offsets[0].label}. It needs a free argument named "
                "offset, as in lambda formula, data, offset: ..., and an offset computed by row."
            )

    def _arguments(self, formula: CallableFormula, rows: pd.DataFrame) -> tuple[Any, dict]:
        """Return the rows that the function gets, and its offset if the formula has one."""
        parsed = formula.parsed
        if parsed is None:
            return rows, {}
        # Its own columns, such as groups=, must lose the same rows. An array has to keep them all.
        arrays = any(
            map(pd.api.types.is_list_like, getattr(self.function, "keywords", {}).values())
        )
        lags = any(variable.program.in_order for variable in variables_of(parsed))
        if self.is_statsmodels and not (arrays or lags):
            complete = complete_rows(parsed, Table(rows))
            rows = rows if complete.all() else rows[complete]
        # Other readers than ours give a level that the group lacks a column of zeros.
        for name in {
            v.columns[0] for v in parsed.right.variables if v.source in (None, "C ( _0 )")
        }:
            if name in rows and isinstance(rows[name].dtype, pd.CategoricalDtype):
                rows = rows.assign(**{name: rows[name].cat.remove_unused_categories()})
        offset = formula.offset(Table(rows))
        return rows, {} if offset is None else {"offset": pd.Series(offset, rows.index)}

    def _fit(self, formula: CallableFormula, rows: pd.DataFrame) -> Any:
        rows, offset = self._arguments(formula, rows)
        made = self.function(formula, rows, **offset)
        model = statsmodels_model(made)
        if formula.readings:
            outcome = formula.readings[-1].outcome
            if model is not None and isinstance(outcome, Coded):
                _name_levels(model, outcome)
        else:
            formula.check_text(rows, model)
        return _finished(made)

    def run(
        self, formula: CallableFormula, rows: pd.DataFrame, verb: str | None, options: dict
    ) -> Report:
        """Fit one group, and apply the verb if there is one."""
        formula = formula.for_one_call()
        given = rows.copy() if verb == "augment" else None  # the function may edit its own
        report = examine(lambda: self._fit(formula, rows), verb, options, given)
        if formula.readings:
            report.rows = formula.readings[-1].rows
        formula.readings.clear()
        return report

    def __getstate__(self) -> bytes:
        return cloudpickle.dumps(vars(self))

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(pickle.loads(state))
        # A lambda arrives with only the globals that its code names; its formulas may name more.
        for name, value in self.names.items():
            _innermost(self.function).__globals__.setdefault(name, value)
