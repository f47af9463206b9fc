"""Read a statsmodels model's outcome, weights and offsets, which complete its design."""

from typing import Any

import numpy as np

from ...arrays import Floats, Ints
from ...data.values import Coded, Numbers, Values
from ...design.design import Design, Outcome
from ...design.factors import LocalLevels
from ...design.fitted_rows import choose_sample
from ...design.outcomes import Response
from ...errors import DataError, FitWarning, warn
from ...models.base import ModelType
from .designs import ModelRows, on_all_rows
from .repeats import offsets_of
from .specs import level_named


def _varying(rows: ModelRows, values: Any) -> Floats | None:
    """Return weights on all rows, or None if every one is 1."""
    if values is None or (np.asarray(values) == 1).all():
        return None
    return rows.full(np.broadcast_to(values, len(rows.model.exog)))


def read_design(
    rows: ModelRows, model_type: ModelType, weights: Any = None, implied_intercept: bool = False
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
    reply = model_type.read_outcome(y, None, fixed=False)
    reply.trials = _varying(rows, getattr(model, "n_trials", None))
    y_level = None
    if reply.trials is not None:
        reply.levels = ()
    elif model_type.predicts_probability and rows.coded_levels:
        reply.levels = tuple(rows.coded_levels)
    elif model_type.predicts_probability and rows.outcome_levels:
        y_level, others = first_level(rows.outcome_levels), rows.outcome_levels[1:]
        reply.levels = (level_named(others[0]) if len(others) == 1 else f"not {y_level}", y_level)

    counts, each = _varying(rows, getattr(model, "freq_weights", None)), _varying(rows, weights)
    if counts is not None:
        each = counts if each is None else each * counts
    # OLS ignores an offset.
    offsets = [] if model_type.has_quadratic_deviance else list(map(rows.full, offsets_of(model)))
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
    label = rows.outcome_name
    offsets = list(map(rows.full, offsets_of(rows.model))) if implied_intercept else []
    coded = Coded(label, on_all_rows(rows.groups, codes, -1), levels)
    added: list[Values] = [Numbers("offset", [offset]) for offset in offsets]
    sample = choose_sample(rows.groups, Response(coded), None, added, [])
    local = LocalLevels.learn(coded, sample.groups, fixed=False)
    outcome = Outcome(label, local.recode(coded, sample.groups), local.levels, local)
    return rows.design(sample, outcome, offsets, implied_intercept)


def first_level(names: list[str]) -> Any:
    """Name the level that a binomial GLM models when its outcome was text or boolean."""
    first = level_named(names[0])
    warn(
        FitWarning,
        f"statsmodels modelled the outcome's first level, {first!r}, where R models the other, so "
        "the signs are opposite to R's. y_level names it; fit() follows R.",
    )
    return first
