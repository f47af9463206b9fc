"""Read statsmodels results into the record that the solvers fill. Nothing else reads them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..errors import DataError, DataWarning, UnsupportedModelError, warn
from ..model import Model
from . import counts, gee, hazards, linear_kinds, mixed, ordinal, quantile, regression
from .edits import EDITED
from .reconcile import Unchecked

#: The functions that need only coefficients and their covariance,
_TABLES = ("tidy", "glance", "augment", "vif", "regression_table", "autoplot", "plot_coefficients")
#: those that also need the link,
_MEANS = (
    *_TABLES,
    *("predictions", "average_predictions", "average_effects"),
    *("plot_predictions", "plot_roc", "plot_confusion"),
)
#: and those that also need residuals that are independent and average zero.
_RESIDUALS = (*_MEANS, "binned_residuals", "plot_binned_residuals")


class Reader(NamedTuple):
    """A model class's results classes and reader, and its functions if not all have a meaning."""

    results: tuple[str, ...]
    read: Callable[[Any], Model]
    functions: tuple[str, ...] | None = None


#: Classes match exactly, because a subclass may have other mathematics than its parent.
READERS = {
    "OLS": Reader(("OLSResults", "RegressionResults"), regression.read_linear),
    "WLS": Reader(("OLSResults", "RegressionResults"), regression.read_linear),
    "GLM": Reader(("GLMResults",), regression.read_glm),
    "Logit": Reader(("LogitResults",), regression.read_discrete),
    "Probit": Reader(("ProbitResults",), regression.read_discrete),
    "Poisson": Reader(("PoissonResults",), regression.read_discrete),
    "MNLogit": Reader(("MultinomialResults",), regression.read_multinomial),
    "OrderedModel": Reader(("OrderedResults",), ordinal.read_ordered),
    "NegativeBinomial": Reader(
        ("NegativeBinomialResults", "CountResults"), counts.Overdispersed.read, _RESIDUALS
    ),
    "GLS": Reader(("RegressionResults",), linear_kinds.Generalised.read, _MEANS),
    "RLM": Reader(("RLMResults",), linear_kinds.Robust.read, _MEANS),
    "QuantReg": Reader(("QuantRegResults",), quantile.Quantile.read, _MEANS),
    "GEE": Reader(("GEEResults",), gee.Estimating.read, _MEANS),
    "MixedLM": Reader(("MixedLMResults",), mixed.Mixed.read, _MEANS),
    "PHReg": Reader(("PHRegResults",), hazards.Hazards.read, _TABLES),
}


def _statsmodels_name(value: Any) -> str | None:
    kind = type(value)
    return kind.__name__ if kind.__module__.startswith("statsmodels.") else None


def _is_altered(result: Any) -> bool:
    """Return whether a fit was penalised or constrained. Each model records that its own way."""
    own, model = vars(result), result.model
    free = own.get("freepat")
    return (
        any(own.get(name) is not None for name in ("regularized", "constraints", "cov_pen"))
        or any(getattr(model, name, None) is not None for name in ("constraint", "fe_pen"))
        or ("fe_params" in own and "reml" not in own)  # all that shows of a MixedLM's lasso
        or ("cov_robust" in own and "converged" not in own)  # and of a GEE's
        or (free is not None and not np.all(free.fe_params))
    )


def _check_meaning(name: str, verb: str) -> None:
    functions = READERS[name].functions
    if functions is not None and verb not in functions:
        raise UnsupportedModelError(
            f"{verb}() does not support {name}: it rests on the refits, deviance or residuals of a "
            f"linear or generalised linear model. For {name} there are {', '.join(functions)}."
        )


def _read(name: str, result: Any, verb: str) -> Model:
    model = READERS[name].read(result)
    if isinstance(model.parts[0], Unchecked):
        if verb != "tidy":
            raise DataError(f"{EDITED}, but {verb}() needs the rows. Fit the model again.")
        warn(
            DataWarning, f"{EDITED}. Its own estimates are shown unchecked, and any stored errors."
        )
    return model


def as_model(value: Any, verb: str) -> Model:
    """Return what `fit` made as it is, and a statsmodels result as the same kind of object.

    `verb` is the name of the public function that asks, which must have a meaning for the type.
    """
    if isinstance(value, Model):
        if name := _statsmodels_name(getattr(value.source, "model", None)):
            _check_meaning(name, verb)
        return value
    what = type(value).__name__
    if _statsmodels_name(value):
        result = getattr(value, "_results", value)
        if hasattr(result, "model"):
            name, what = _statsmodels_name(result.model), f"{type(result.model).__name__} ({what})"
            if _is_altered(result) or what.count("(Regularized") + what.count("(L1"):
                what = f"a regularised or constrained {what}"
            elif name in READERS and _statsmodels_name(result) in READERS[name].results:
                _check_meaning(name, verb)
                return _read(name, result, verb)
        elif hasattr(result, "fit"):
            what = f"{what}, which is not fitted yet: call its .fit() first"
    how = ""
    if verb in ("tidy", "glance", "augment"):
        how = (
            f" To add a type:\n\n    @{verb}.register\n    def _(model: {type(value).__name__}, "
            "**options) -> pd.DataFrame: ..."
        )
    supported = [n for n, reader in READERS.items() if verb in (reader.functions or [verb])]
    raise UnsupportedModelError(
        f"{verb}() does not support {what}. It supports what fit() returns, and the results of "
        f"statsmodels' {', '.join(supported)}.{how}"
    )
