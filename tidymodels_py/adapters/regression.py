"""Readers for statsmodels' linear, generalised linear and multinomial results."""

import copy
import re
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from .. import families, links
from ..arrays import Floats, Ints
from ..design.design import Design, Outcome
from ..design.factors import LocalLevels
from ..design.outcomes import Response, response
from ..design.samples import choose_sample
from ..design.values import Coded, Numbers, Values
from ..errors import DataError, DataWarning, FitWarning, warn
from ..families import FAMILIES, LEAST_SQUARES, MULTINOMIAL, Family
from ..model import Model
from .designs import ModelRows
from .families import read_family
from .reconcile import estimates_of, reconciled, reconciled_part, single_model

_DISCRETE = {
    "Logit": FAMILIES["binomial"],
    "Probit": families.Binomial(links.Probit()),
    "Poisson": FAMILIES["poisson"],
}


def level_named(text: str) -> Any:
    """Return the level that statsmodels turned into this text."""
    if text in ("True", "False"):
        return text == "True"
    return int(float(text)) if re.fullmatch(r"-?(0|[1-9]\d{0,14})(\.0)?", text) else text


def _varying(rows: ModelRows, values: Any) -> Floats | None:
    """Return weights on all rows, or None if every one is 1."""
    if values is None or (np.asarray(values) == 1).all():
        return None
    return rows.full(np.broadcast_to(values, len(rows.model.exog)))


def _offsets(rows: ModelRows) -> list[Floats]:
    """Return the offset and the exposure, whose logarithm statsmodels has taken, on all rows."""
    given = (getattr(rows.model, name, None) for name in ("offset", "exposure"))
    return [rows.full(np.broadcast_to(v, len(rows.model.exog))) for v in given if v is not None]


def read_design(
    rows: ModelRows, family: Family, weights: Any = None, implied_intercept: bool = False
) -> tuple[Design, Ints, Any]:
    """Return a numeric outcome's design, its columns' positions, and any level that it models."""
    model, label = rows.model, rows.outcome_name
    if np.ndim(model.endog) != 1:
        raise DataError(f"The outcome {label} has several columns; fit one model for each.")
    y = Numbers(label, [rows.full(model.endog)])
    if np.isnan(model.endog).any():
        raise DataError(
            f"The outcome {label} has missing values, so statsmodels' estimates are NaN. "
            "Fit it with missing='drop'."
        )
    reply = response(y, family, None, fixed=False)
    reply.trials = _varying(rows, getattr(model, "n_trials", None))
    y_level = None
    if reply.trials is not None:
        reply.levels = ()
    elif family.name == "binomial" and rows.outcome_levels:
        y_level = _first_level(rows.outcome_levels, reply)

    counts, each = _varying(rows, getattr(model, "freq_weights", None)), _varying(rows, weights)
    if counts is not None:
        each = counts if each is None else each * counts
    offsets = [] if family.kind == "linear" else _offsets(rows)  # statsmodels' OLS ignores one
    prior = None if each is None else Numbers("of the model", [each])
    sample = choose_sample(
        rows.groups, reply, prior, [Numbers("offset", [o]) for o in offsets], [y]
    )
    sample.counts = counts
    outcome = Outcome(label, y.arrays[0], reply.levels)
    return *rows.design(sample, outcome, offsets, implied_intercept), y_level


def class_design(
    rows: ModelRows, codes: Ints, levels: list[Any], implied_intercept: bool = False
) -> tuple[Design, Ints]:
    """Return the design of an outcome of classes, and its columns' positions."""
    label, offsets = rows.outcome_name, _offsets(rows) if implied_intercept else []
    coded = Coded(label, np.nan_to_num(rows.full(codes), nan=-1).astype(np.intp), levels)
    added: list[Values] = [Numbers("offset", [offset]) for offset in offsets]
    sample = choose_sample(rows.groups, Response(coded), None, added, [])
    local = LocalLevels.learn(coded, sample.groups, fixed=False)
    outcome = Outcome(label, local.recode(coded, sample.groups), local.levels, local)
    return rows.design(sample, outcome, offsets, implied_intercept)


def _read(result: Any, rows: ModelRows, family: Family, weights: Any = None) -> Model:
    design, positions, y_level = read_design(rows, family, weights)
    # Probit, and a GLM fitted by Newton's method, use the observed information.
    observed = family.link != family.canonical_link and hasattr(result, "mle_retvals")
    part = reconciled_part(result, design, family, estimates_of(result, positions), observed)
    part.y_level = y_level
    return single_model(Model, result, part)


def _first_level(names: list[str], reply: Response) -> Any:
    """Name the level that a binomial GLM models when its outcome was text or boolean."""
    first, *others = map(level_named, names)
    reply.levels = (others[0] if len(others) == 1 else f"not {first}", first)
    warn(
        FitWarning,
        f"statsmodels modelled the outcome's first level, {first!r}, where R models the other, so "
        "the signs are opposite to R's. y_level names it; fit() follows R.",
    )
    return first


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
    model = copy.copy(model)
    for model.scaletype in ("x2", "dev"):
        if np.isclose(model.estimate_scale(result.mu), result.scale, rtol=1e-8, atol=0):
            return model.scaletype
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
    if not all(isinstance(level, int) for level in levels):
        levels = [str(model._ynames_map[j]) for j in range(len(levels))]
    if len(levels) > 2 and levels == list(range(-1, len(levels) - 1)):
        warn(DataWarning, f"The baseline of {label} is -1, which is pandas' code for missing.")
    design, positions = class_design(rows, indicators.argmax(axis=1), levels)
    return reconciled(result, design, MULTINOMIAL, estimates_of(result, positions))
