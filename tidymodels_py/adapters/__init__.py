"""Other libraries' objects. An adapter is loaded when its library's object is first seen."""

import functools
import importlib
from typing import Any

import numpy as np

from ..data.grouping import Grouped
from ..errors import UnsupportedModelError
from ..fitting.fitted import BatchFits
from ..fitting.result_index import ResultIndex, unwrapped
from .base import Adapter, Coefficients, Columns
from .needs import NEEDS, check_suits

__all__ = ["Adapter", "Coefficients", "Columns", "adapted", "as_model", "register_adapter"]

#: For each library, the module whose ``adapt(value)`` returns an `Adapter`, or else None.
LIBRARIES = {
    "lifelines": ".lifelines",
    "linearmodels": ".linearmodels",
    "lmfit": ".lmfit",
    "pandas": ".statsmodels.hypotheses",  # anova_lm returns a plain frame
    "pyfixest": ".pyfixest",
    "scipy": ".scipy",
    "sklearn": ".sklearn",
    "statsmodels": ".statsmodels.registry",
}


@functools.singledispatch
def adapter_of(value: Any) -> Adapter | None:
    """Return the adapter of an object, if it has one. Nothing is computed yet."""
    if isinstance(value, Adapter):
        return value
    for library in dict.fromkeys(kind.__module__.partition(".")[0] for kind in type(value).__mro__):
        if library in LIBRARIES:
            module = importlib.import_module(LIBRARIES[library], __name__)
            if (adapter := module.adapt(value)) is not None:
                return adapter
    return None


#: ``@register_adapter(SomeResult)`` above a subclass of `Adapter` adds a type; see `Adapter`.
register_adapter = adapter_of.register


def _unknown(value: Any, verb: str) -> UnsupportedModelError:
    name = type(value).__name__
    if name == "DataFrame":
        return UnsupportedModelError(
            f"{verb}() does not support DataFrame: it takes a model, such as fit(data, formula). "
            "The tables of pool(), contrasts() and the like are tidy already."
        )
    message = f"{verb}() does not support {name}. docs/models.md lists the types that it does."
    if verb in ("tidy", "glance", "augment"):
        message += f" To add one:\n\n    @{verb}.register\n    def _(model: {name}, **options): ..."
    return UnsupportedModelError(message)


def _checked(model: BatchFits, verb: str) -> BatchFits:
    if verb in NEEDS:
        for model_type in {fitted.fits.model_type for fitted in model.by_formula}:
            check_suits(model_type, verb)
    return model


@np.errstate(all="ignore")
def adapted(value: Any, verb: str, any_type: bool = False) -> BatchFits | Adapter:
    """Return the fits of a model that has its rows, and else its adapter.

    `verb` is the name of the public function that asks, which must have a meaning for the type,
    unless this use of it suits `any_type`.
    """
    asking = "" if any_type else verb
    if isinstance(value := unwrapped(value), ResultIndex):
        value = value.for_function(verb)
    if isinstance(value, BatchFits):
        return _checked(value, asking)
    if (adapter := adapter_of(value)) is None:
        raise _unknown(value, verb)
    if not adapter.is_fitted:
        raise adapter.refusal(verb, "it is not fitted yet; call its .fit() first")
    if (fitted := adapter.fits()) is None:
        return adapter
    model = _checked(BatchFits([fitted], Grouped.whole(fitted.design.table, borrowed=True)), asking)
    model.report()
    return model


def as_model(value: Any, verb: str, any_type: bool = False) -> BatchFits:
    """Return the fits of any model, for a function that needs their rows."""
    model = adapted(value, verb, any_type)
    if isinstance(model, Adapter):
        raise model.refusal(verb, "it has no rows that this package can use; see docs/models.md")
    return model
