"""Readers for statsmodels' linear, generalised linear and multinomial results."""

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from .. import families, links
from ..errors import DataError, DataWarning, warn
from ..families import FAMILIES, LEAST_SQUARES, MULTINOMIAL, Family
from ..model import Model
from .designs import ModelRows
from .edits import glm_as_fitted
from .families import read_family
from .outcomes import class_design, read_design
from .reconcile import estimates_of, reconciled, reconciled_part, single_model
from .specs import level_named

_DISCRETE = {
    "Logit": FAMILIES["binomial"],
    "Probit": families.Binomial(links.Probit()),
    "Poisson": FAMILIES["poisson"],
}


def _read(result: Any, rows: ModelRows, family: Family, weights: Any = None) -> Model:
    design, positions, y_level = read_design(rows, family, weights)
    # Probit, and a GLM fitted by Newton's method, use the observed information.
    observed = family.link != family.canonical_link and hasattr(result, "mle_retvals")
    part = reconciled_part(result, design, family, estimates_of(result, positions), observed)
    part.y_level = y_level
    part.check_counts()
    return single_model(Model, result, part)


def read_linear(result: Any) -> Model:
    """Read an OLS or WLS result."""
    return _read(result, ModelRows(result.model), LEAST_SQUARES, result.model.weights)


def read_discrete(result: Any) -> Model:
    """Read a Logit, Probit or Poisson result."""
    return _read(result, ModelRows(result.model), _DISCRETE[type(result.model).__name__])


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


def read_glm(result: Any) -> Model:
    """Read a GLM result. ``scale="X2"`` or ``"dev"`` makes a count family a quasi one."""
    rows, model = ModelRows(result.model), result.model
    family = read_family(model.family)
    scale_type = None
    if family.has_scale or result.scale != 1:
        if isinstance(scale_type := _scale_type(result), Real):
            family = replace(family, dispersion=float(result.scale))
        family = replace(family, quasi=not family.has_scale)
    read = _read(result, rows, family, model.var_weights)
    if str(scale_type).lower() == "dev":
        read.parts[0].fits.pearson = read.parts[0].fits.deviance
    return read


def read_multinomial(result: Any) -> Model:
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
    return reconciled(result, design, MULTINOMIAL, estimates_of(result, positions))
