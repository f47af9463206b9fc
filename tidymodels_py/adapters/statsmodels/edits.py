"""Tell whether a model's arrays were edited after the fit; statsmodels keeps them, not copies.

Each type of result holds some figure or copy from the time of the fit, which is made again here.
"""

import copy
from typing import Any

import numpy as np

from ...arrays import Floats
from .repeats import offsets_of

EDITED = "The model's arrays were edited after the fit, and statsmodels keeps no copy of them"


def _differs(now: Any, then: Any) -> bool:
    return bool(np.isfinite(then) and not np.isclose(now, then, rtol=1e-8, atol=0))


def _linear(result: Any) -> bool:
    """The residuals must be orthogonal to the columns, whose pseudo-inverse the model has kept."""
    model, size = result.model, np.linalg.norm
    x, y, inverse = model.whiten(model.exog), model.whiten(model.endog), model.pinv_wexog
    rounding = 1e-13 * size(x) * size(inverse) * size(np.abs(x) @ np.abs(result.params) + np.abs(y))
    return bool(
        (np.abs(inverse @ (y - x @ result.params)) > rounding * size(inverse, axis=1)).any()
    )


def log_lik_of(result: Any) -> float:
    """Return the log-likelihood of a result's estimates, on the model's arrays as they are now."""
    model = copy.copy(result.model)
    model._transparams = False  # or an unpickled NegativeBinomial takes alpha for its logarithm
    return model.loglike(result.params)


def _optimum_differs(result: Any, log_lik: float) -> bool:
    """The search kept its last value. After a failed step, that may be another point's."""
    search = result.mle_retvals
    return search.get("warnflag") != 2 and _differs(
        -log_lik / len(result.model.exog), search["fopt"]
    )


def _likelihood(result: Any) -> bool:
    return _optimum_differs(result, log_lik_of(result))


def glm_as_fitted(model: Any, scale_type: Any) -> Any:
    """Return a copy of a GLM without the traces that later fits leave in it and in its family."""
    model = copy.copy(model)
    model.family, model.scaletype = copy.copy(model.family), scale_type
    model.family.n = model.n_trials
    return model


def glm_deviance(model: Any, params: Floats) -> float:
    """Return a GLM's deviance at some estimates."""
    model = glm_as_fitted(model, "dev")
    mean = model.predict(params)
    return model.family.deviance(model.endog, mean, model.var_weights, model.freq_weights)


def _glm(result: Any) -> bool:
    if hasattr(result, "mle_retvals"):
        return _optimum_differs(result, glm_as_fitted(result.model, 1.0).loglike(result.params))
    if "deviance" not in result.fit_history:
        return False
    model, last = glm_as_fitted(result.model, "x2"), result.fit_history["params"][-1]
    deviance, scale = glm_deviance(model, last), float(result.scale)
    # The scale may be fixed, or come from either kind of residual.
    return (
        _differs(deviance, result.fit_history["deviance"][-1] * scale)
        and _differs(model.estimate_scale(model.predict(last)), scale)
        and _differs(deviance / model.df_resid, scale)
    )


def _robust(result: Any) -> bool:
    """The scaled residuals were stored at the fit, because the covariance needed them."""
    scaled = (result.model.endog - result.model.exog @ result.params) / result.scale
    return result.scale > 0 and not np.allclose(scaled, result.sresid, equal_nan=True)


def _quantile(result: Any) -> bool:
    residuals = result.model.endog - result.model.exog @ result.params
    losses = np.maximum(np.abs(residuals), 1e-6) * np.where(residuals < 0, result.q, 1 - result.q)
    return not np.isclose(np.mean(losses**2), result.history["mse"][-1], rtol=1e-8, atol=1e-12)


def _copies_differ(result: Any) -> bool:
    """Compare the arrays of a GEE or a MixedLM with the model's copies of each group's rows."""
    model = result.model
    rows = getattr(model, "row_indices", None) or model.group_indices
    names = ("endog", "exog", "exog_re", "weights")
    arrays = {name: getattr(model, name, None) for name in names}
    if offsets := offsets_of(model):
        arrays["offset"] = sum(offsets)
    return _any_differs([rows[label] for label in model.group_labels], arrays, model, "_li")


def _hazards(result: Any) -> bool:
    model = result.model
    arrays = {name: getattr(model, name) for name in ("exog", "status", "entry", "offset")}
    return _any_differs(model.surv.stratum_rows, arrays | {"time": model.endog}, model.surv, "_s")


def _any_differs(rows: list[Any], arrays: dict[str, Any], owner: Any, suffix: str) -> bool:
    """`owner` has copies of each array's sets of `rows`, under the array's name and a suffix."""
    order = np.concatenate(rows)
    return any(
        not np.array_equal(np.asarray(whole)[order], np.concatenate(copies), equal_nan=True)
        for name, whole in arrays.items()
        if whole is not None and (copies := getattr(owner, name + suffix, None)) is not None
    )


_CHECKS = {
    "OLS": _linear,
    "WLS": _linear,
    "GLS": _linear,
    "GLM": _glm,
    "RLM": _robust,
    "QuantReg": _quantile,
    "GEE": _copies_differ,
    "MixedLM": _copies_differ,
    "PHReg": _hazards,
}


def was_edited(result: Any) -> bool:
    """Return whether the model's arrays are no longer those that gave this result."""
    return _CHECKS.get(type(result.model).__name__, _likelihood)(result)
