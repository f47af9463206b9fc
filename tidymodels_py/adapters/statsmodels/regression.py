"""statsmodels' linear, generalised linear and multinomial results."""

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from ...errors import DataError, DataWarning, warn
from ...fitting.fitted import FormulaFits
from ...models import families, links
from ...models.families import FAMILIES
from ...models.family_names import read_family
from ...models.glm import Glm
from ...models.linear import LINEAR
from ...models.multinomial import Multinomial
from .covariances import DevianceScale
from .designs import ModelRows
from .edits import glm_as_fitted
from .outcomes import class_design, read_design
from .reconcile import checked_fit, estimates_of
from .specs import level_named

_DISCRETE = {
    "Logit": FAMILIES["binomial"],
    "Probit": families.Binomial(links.Probit()),
    "Poisson": FAMILIES["poisson"],
}


def _read(result: Any, rows: ModelRows, model_type: Glm, weights: Any = None) -> FormulaFits:
    design, positions, y_level = read_design(rows, model_type, weights)
    # Probit, and a GLM fitted by Newton's method, use the observed information.
    observed = not model_type.has_exact_curvature and hasattr(result, "mle_retvals")
    fitted = checked_fit(result, design, model_type, estimates_of(result, positions), observed)
    fitted.y_level = y_level
    model_type.check_fits(fitted.fits, fitted.design)
    return fitted


def read_linear(result: Any) -> FormulaFits:
    """Read an OLS or WLS result."""
    return _read(result, ModelRows(result.model), LINEAR, result.model.weights)


def read_discrete(result: Any) -> FormulaFits:
    """Read a Logit, Probit or Poisson result."""
    return _read(result, ModelRows(result.model), Glm(_DISCRETE[type(result.model).__name__]))


def _scale_type(result: Any) -> Any:
    """Return the ``scale=`` of a GLM's fit. Its model remembers only that of the latest."""
    model = result.model
    if getattr(model, "scale", None) == result.scale or not np.isfinite(result.scale):
        return model.scaletype
    for scale_type in ("x2", "dev"):
        scale = glm_as_fitted(model, scale_type).estimate_scale(result.mu)
        if np.isclose(scale, result.scale, rtol=1e-8, atol=0):
            return scale_type
    return float(result.scale)


def read_glm(result: Any) -> FormulaFits:
    """Read a GLM result. ``scale="X2"`` or ``"dev"`` makes a count family a quasi one."""
    rows, model = ModelRows(result.model), result.model
    family = read_family(model.family)
    scale_type = None
    if family.has_scale or result.scale != 1:
        if isinstance(scale_type := _scale_type(result), Real):
            family = replace(family, dispersion=float(result.scale))
        family = replace(family, quasi=not family.has_scale)
    read = _read(result, rows, Glm(family), model.var_weights)
    if str(scale_type).lower() == "dev":
        DevianceScale().apply(read.design, read.fits)
        read.estimator = replace(
            read.estimator, covariance=read.estimator.covariance or DevianceScale()
        )
    return read


def read_multinomial(result: Any) -> FormulaFits:
    """Read an MNLogit result."""
    rows, model = ModelRows(result.model), result.model
    label, indicators = rows.outcome_name, np.asarray(model.wendog)
    if not (indicators.sum(axis=1) == 1).all():
        raise DataError(
            f"The outcome {label} has missing values, which statsmodels kept as rows, so its "
            "estimates are wrong. Drop those rows, or use fit(..., model='mnlogit')."
        )
    levels = [level_named(str(model._ynames_map[j])) for j in range(indicators.shape[1])]
    if rows.coded_levels:
        levels = [rows.coded_levels[code] for code in levels]
    elif not all(isinstance(level, int) for level in levels):
        levels = [str(model._ynames_map[j]) for j in range(len(levels))]
    if len(levels) > 2 and levels == list(range(-1, len(levels) - 1)):
        warn(DataWarning, f"The baseline of {label} is -1, which is pandas' code for missing.")
    design, positions = class_design(rows, indicators.argmax(axis=1), levels)
    return checked_fit(result, design, Multinomial(), estimates_of(result, positions))
