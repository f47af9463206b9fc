"""Repeat a statsmodels fit on other columns that span the same model.

statsmodels inverts the information as it is. With a redundant column that gives noise, and with
nearly redundant ones, such as the powers of a calendar year, a sandwich keeps few of its digits.
"""

import copy
import warnings
from typing import Any

import numpy as np

from ...arrays import Bools, Floats
from ...design.design import Design
from ...errors import FitError

# A sandwich's relative error can reach the cube of the columns' condition, times 1e-16.
_WORST_CONDITION = 3e3

#: The arguments of each model class that it keeps under their own names.
_ARGUMENTS = {
    "WLS": ("weights",),
    "GLS": ("sigma",),
    "GLM": ("family", "freq_weights", "var_weights"),
    "OrderedModel": ("distr",),
    "NegativeBinomial": ("loglike_method",),
    "RLM": ("M",),
    "GEE": ("groups", "family", "dep_data", "update_dep", "weights"),
    "MixedLM": ("groups", "exog_re", "exog_vc", "use_sqrt"),
}


def offsets_of(model: Any) -> list[Floats]:
    """Return any offset, and any exposure, whose logarithm statsmodels has taken."""
    given = (getattr(model, name, None) for name in ("offset", "exposure"))
    return [np.broadcast_to(values, len(model.exog)) for values in given if values is not None]


def orthonormal(x: Floats) -> Floats:
    """Return the triangle that makes independent columns orthogonal, with mean squares of 1."""
    return np.linalg.inv(np.linalg.qr(x, mode="r")) * np.sqrt(len(x))


def better_basis(design: Design, kept: Bools) -> Floats | None:
    """Return sound combinations of the `kept` columns, or None if the design's own are sound."""
    triangle = orthonormal(design.rows.dense(design.sample.groups.order)[:, kept])
    basis = np.eye(len(kept))[:, kept]
    if kept.any() and np.linalg.cond(triangle) > _WORST_CONDITION:
        return basis @ triangle
    return None if kept.all() else basis


def covariance_options(result: Any) -> dict[str, Any]:
    """Return the options of ``fit`` that give a result's kind of covariance."""
    notes = ("description", "adjust_df", "use_t")
    given = {k: v for k, v in result.cov_kwds.items() if k not in notes and v is not None}
    return {"cov_type": result.cov_type, "cov_kwds": given}


def repeated(
    result: Any,
    x: Floats,
    options: dict[str, Any],
    held: Floats | None = None,
    **replaced: Any,
) -> Any:
    """Fit a result's model to the columns `x`, with `held` added to its offset.

    `options` go to ``fit``, and `replaced` are arguments of the model that are not its own.
    """
    model, name = result.model, type(result.model).__name__
    # A family keeps state, so the user's own is not handed on.
    arguments = {key: copy.copy(getattr(model, key)) for key in _ARGUMENTS.get(name, ())}
    if offsets := offsets_of(model) + ([] if held is None else [held]):
        arguments["offset"] = sum(offsets)
    if name == "GLM":
        arguments["var_weights"] = model.var_weights * model.n_trials
    arguments = {"endog": model.endog, "exog": x, **arguments, **replaced}
    with warnings.catch_warnings(action="ignore"):  # the fit gets a status instead
        try:
            return type(model)(**arguments).fit(**options)
        except (np.linalg.LinAlgError, ValueError) as error:
            raise FitError(
                f"The {name} has redundant columns, or nearly so, and statsmodels cannot fit it "
                f"without them: {error}"
            ) from error
