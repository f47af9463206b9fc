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

#: What a function needs of a type of model, beyond coefficients and their covariance.
NEEDS = {
    **dict.fromkeys(["anova", "sensitivity", "iia_test", "select_terms"], "can_refit"),
    **dict.fromkeys(["predictions", "average_predictions", "average_effects"], "predicts_mean"),
    "subgroups": "can_refit",
    "marginal_means": "predicts_mean",
    **dict.fromkeys(["plot_predictions", "plot_roc", "plot_confusion"], "predicts_mean"),
    **dict.fromkeys(["binned_residuals", "plot_binned_residuals"], "has_independent_residuals"),
    **dict.fromkeys(["ph_test", "survival_curves"], "has_baseline_hazard"),
}
_LACKING = {
    "can_refit": "it cannot be fitted again on other terms or rows",
    "has_baseline_hazard": "it is no Cox model",
    "predicts_mean": "it does not predict the outcome's mean",
    "has_independent_residuals": "its residuals are not independent with a mean of zero",
}
_OF_MEANS = ("predicts_mean", "has_independent_residuals")
_WITHOUT_EFFECTS = (
    "it needs the errors of the absorbed effects, which are not computed. Write the factors as "
    "terms, as in 'y ~ x + factor(firm)', or use augment() for predictions without errors"
)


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
            if not getattr(model_type, NEEDS[verb]):
                reason = _LACKING[NEEDS[verb]]
                if model_type.has_baseline_hazard and NEEDS[verb] == "predicts_mean":
                    reason += "; survival_curves() gives survival, and augment() relative risks"
                elif "absorbed" in model_type.other_effects and NEEDS[verb] in _OF_MEANS:
                    reason = _WITHOUT_EFFECTS
                if verb == "anova":
                    reason += ". With type=2 or type=3, its terms get Wald tests"
                if verb == "plot_predictions":
                    reason += ". Give x= and reference= for a curve against one value"
                raise UnsupportedModelError(f"{verb}() does not support {model_type}: {reason}.")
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
