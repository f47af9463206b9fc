"""Read statsmodels results into the record that the solvers fill. Nothing else reads them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..data.grouping import Grouped
from ..errors import DataError, DataWarning, UnsupportedModelError, warn
from ..fitting.fitted import BatchFits, FormulaFits
from .statsmodels import (
    cox,
    gee,
    gls_and_rlm,
    mixed,
    negative_binomial,
    ordinal,
    quantile,
    regression,
)
from .statsmodels.edits import EDITED
from .statsmodels.reconcile import Unchecked

#: What a function needs of a type of model, beyond coefficients and their covariance.
NEEDS = {
    **dict.fromkeys(["anova", "drop1", "sensitivity", "iia_test"], "can_refit"),
    **dict.fromkeys(["predictions", "average_predictions", "average_effects"], "predicts_mean"),
    **dict.fromkeys(["plot_predictions", "plot_roc", "plot_confusion"], "predicts_mean"),
    **dict.fromkeys(["binned_residuals", "plot_binned_residuals"], "has_independent_residuals"),
}
_LACKING = {
    "can_refit": "it cannot be fitted again on other terms or rows",
    "predicts_mean": "it does not predict the outcome's mean",
    "has_independent_residuals": "its residuals are not independent with a mean of zero",
}


class Reader(NamedTuple):
    """A model class's results classes, and their reader."""

    results: tuple[str, ...]
    read: Callable[[Any], FormulaFits]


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
        ("NegativeBinomialResults", "CountResults"), negative_binomial.Overdispersed.read
    ),
    "GLS": Reader(("RegressionResults",), gls_and_rlm.Generalised.read),
    "RLM": Reader(("RLMResults",), gls_and_rlm.Robust.read),
    "QuantReg": Reader(("QuantRegResults",), quantile.Quantile.read),
    "GEE": Reader(("GEEResults",), gee.Estimating.read),
    "MixedLM": Reader(("MixedLMResults",), mixed.Mixed.read),
    "PHReg": Reader(("PHRegResults",), cox.Hazards.read),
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


def _checked(model: BatchFits, verb: str) -> BatchFits:
    for model_type in {part.fits.model_type for part in model.by_formula} if verb in NEEDS else ():
        if not getattr(model_type, NEEDS[verb]):
            raise UnsupportedModelError(
                f"{verb}() does not support {model_type}: {_LACKING[NEEDS[verb]]}."
            )
    return model


def _read(name: str, result: Any, verb: str) -> BatchFits:
    part = READERS[name].read(result)
    model = _checked(BatchFits([part], Grouped.whole(part.design.table, borrowed=True)), verb)
    model.report()
    if isinstance(model.by_formula[0], Unchecked):
        if verb != "tidy":
            raise DataError(f"{EDITED}, but {verb}() needs the rows. Fit the model again.")
        warn(
            DataWarning, f"{EDITED}. Its own estimates are shown unchecked, and any stored errors."
        )
    return model


@np.errstate(all="ignore")
def as_model(value: Any, verb: str) -> BatchFits:
    """Return what `fit` made as it is, and a statsmodels result as the same kind of object.

    `verb` is the name of the public function that asks, which must have a meaning for the type.
    """
    if isinstance(value, BatchFits):
        return _checked(value, verb)
    what = type(value).__name__
    if _statsmodels_name(value):
        result = getattr(value, "_results", value)
        if hasattr(result, "model"):
            name, what = _statsmodels_name(result.model), f"{type(result.model).__name__} ({what})"
            if _is_altered(result) or what.count("(Regularized") + what.count("(L1"):
                what = f"a regularised or constrained {what}"
            elif name in READERS and _statsmodels_name(result) in READERS[name].results:
                return _read(name, result, verb)
        elif hasattr(result, "fit"):
            what = f"{what}, which is not fitted yet: call its .fit() first"
    how = ""
    if verb in ("tidy", "glance", "augment"):
        how = (
            f" To add a type:\n\n    @{verb}.register\n    def _(model: {type(value).__name__}, "
            "**options) -> pd.DataFrame: ..."
        )
    raise UnsupportedModelError(
        f"{verb}() does not support {what}. It supports what fit() returns, and the results of "
        f"statsmodels' {', '.join(READERS)}.{how}"
    )
