"""`compare_models`: information criteria of several formulas on the same rows."""

from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from ..api import FIT_OPTIONS, built_in_model
from ..argument_types import Data, Formulas
from ..data.grouping import group
from ..design.design import Design
from ..errors import (
    ArgumentError,
    DataError,
    FitWarning,
    UnsupportedModelError,
    check_choice,
    check_options,
    public,
    warn,
)
from ..fit_arrays import FitArrays
from ..fitting.estimator import Estimator
from ..fitting.fitted import (
    BatchFits,
    FormulaFits,
    has_unlike_restrictions,
    outcomes_on_different_rows,
)
from ..fitting.specifications import Specifications, read_formulas
from ..fitting.templates import filled_in
from ..tables.columns import giving_way
from ..verbs.glance import glance
from .likelihoods import for_comparison
from .nesting import check_same_risk_sets


def check_fit_options(function: str, options: dict[str, Any]) -> None:
    """Raise unless the options are those of `fit`, for a built-in model."""
    check_options(function, options, FIT_OPTIONS)
    if callable(options.get("model")):
        raise UnsupportedModelError(
            f"{function}() needs a built-in model: it cannot tell which rows a callable uses, or "
            "what its likelihood is. batch_fit() fits a callable to each formula."
        )


def warn_if_robust(fits: FitArrays) -> None:
    """Say that a criterion takes no account of a covariance that the user asked for."""
    if fits.is_robust:
        warn(
            FitWarning,
            f"AIC and BIC come from the likelihood, so the {fits.cov_type} covariance plays no "
            "part in them. anova() and drop1() test with it.",
        )


def _measure(estimator: Estimator) -> str:
    """Say what a model's likelihood is a product of. Only those of one kind compare."""
    if estimator.model_type.splits_levels:
        return "probabilities of one level against the rest"
    if not (estimator.model_type.has_scale or estimator.model_type.auxiliary_terms):
        return "probabilities"
    # The other densities count a weight as so many rows.
    precisions = estimator.weights is not None and estimator.model_type.weight_means == "precision"
    return "densities with precision weights" if precisions else "densities"


def _check_comparable(estimators: list[Estimator]) -> None:
    """Raise if the options that a frame of formulas gives make its likelihoods unlike."""
    first = estimators[0]
    for other in dict.fromkeys(estimators):
        if not other.model_type.can_refit:
            raise UnsupportedModelError(f"A {other.model_type} has no likelihood to compare.")
        for option in ("subset", "weights"):
            if getattr(other, option) != getattr(first, option):
                raise ArgumentError(
                    f"The formulas differ in {option}, so their likelihoods cannot be compared. "
                    f"Compare those of one {option} at a time."
                )
        if _measure(other) != _measure(first):
            raise ArgumentError(
                f"A {first.model_type} gives {_measure(first)} and a {other.model_type} "
                f"{_measure(other)}, so their likelihoods cannot be compared."
            )


def _same_outcome(first: Design, second: Design) -> bool:
    """Return whether two designs on one table have the same outcome values and trials."""
    both = first.sample.groups.member & second.sample.groups.member
    pairs = (
        (first.outcome.values, second.outcome.values),
        (first.sample.weights, second.sample.weights),
    )
    return all(
        a is b or np.all((1 if a is None else a[both]) == (1 if b is None else b[both]))
        for a, b in pairs
    )


def _check_outcomes(by_formula: list[FormulaFits]) -> None:
    """Raise unless all formulas have one outcome. In one-vs-rest, each has a fit a level."""
    first, *others = (
        [fitted.design for fitted in own]
        for _, own in groupby(by_formula, lambda p: p.formula_index)
    )
    for own in others:
        if len(own) != len(first) or not all(map(_same_outcome, first, own)):
            raise ArgumentError(
                f"The formulas have different outcomes, {first[0].outcome.label} and "
                f"{own[0].outcome.label}, so their likelihoods cannot be compared. batch_fit() "
                "lists them side by side."
            )
        both = np.flatnonzero(first[0].sample.weighted.member & own[0].sample.weighted.member)
        check_same_risk_sets(first[0], own[0], (both, both))


def _check_restricted(by_formula: list[FormulaFits]) -> None:
    """Raise if likelihoods that hold only for their own fixed terms are set against others."""
    if has_unlike_restrictions(by_formula):
        raise ArgumentError(
            "REML likelihoods compare only mixed models with the same fixed terms. Leave reml "
            "out, and all are fitted by maximum likelihood."
        )


def _counting_alike(model: BatchFits, table: pd.DataFrame) -> pd.DataFrame:
    """Count the scale in all criteria, if some do: with absorbed effects they do not, as in R."""
    kinds = [(own.fits.model_type, own.fits) for own in model.by_formula]
    uncounted = np.column_stack(
        [kind.has_scale & (kind.parameter_count(fits) == fits.total_rank) for kind, fits in kinds]
    )
    extra = (uncounted & ~uncounted.all(axis=1, keepdims=True)).ravel()
    if extra.any():
        table["aic"] += 2 * extra
        table["bic"] += np.log(table["nobs"].astype(float)) * extra
    return table


@public
def compare_models(data: Data, formulas: Formulas, **options: Any) -> pd.DataFrame:
    """Fit formulas on the rows that are complete for all of them, and compare them by AIC.

    Parameters
    ----------
    data, formulas
        As in `fit`. The formulas need the same outcome, and need not be nested. A frame of them
        may vary the model, family, link and offset.
    **options
        Those of `fit`, for a built-in model. Mixed models are fitted by maximum likelihood, unless
        ``reml=True`` is given for formulas with the same fixed terms.

    Returns
    -------
    DataFrame
        The table of `glance`, in the order given, with ``delta_aic`` and ``aic_weight``. These
        compare the formulas within each group and each level of a one-vs-rest model. A fit
        without a finite AIC gets NaN, and the others share the weight.

    Examples
    --------
    >>> import tidymodels_py as tm
    >>> formulas = ["Survived ~ Sex", "Survived ~ Sex + Age"]
    >>> table = tm.compare_models(tm.datasets.titanic(), formulas, family="binomial")
    >>> table[["formula", "nobs", "delta_aic", "aic_weight"]].round(2)
                    formula  nobs  delta_aic  aic_weight
    0        Survived ~ Sex   714       0.00        0.65
    1  Survived ~ Sex + Age   714       1.26        0.35
    """
    formulas = filled_in(formulas, options, data)
    check_fit_options("compare_models", options)
    errors = options.pop("errors", "record")
    check_choice("errors", errors, ["record", "raise"])
    labels, grouped = read_formulas(formulas), group(data, options.pop("by", None))
    models = Specifications.read(labels, grouped, **options)
    _check_comparable(models.estimators)
    if not options.get("reml"):
        changed = {own: for_comparison(own) for own in models.estimators}
        models.estimators = [changed[own] for own in models.estimators]
    model = built_in_model(grouped, models, errors, several=True, common_rows=True)
    if outcomes_on_different_rows(model.by_formula):
        raise DataError(
            "The formulas are fitted on different rows, since absorbed effects drop the rows that "
            "they fit exactly. Keep the rows for which augment() of every fit has a .fitted value."
        )
    by_formula, table = model.by_formula, _counting_alike(model, glance(model))
    _check_outcomes(by_formula)
    _check_restricted(by_formula)
    for fitted in by_formula:
        warn_if_robust(fitted.fits)
    # Rows go by group, then formula, then level.
    levels = sum(fitted.formula_index == 0 for fitted in by_formula)
    aic = (
        table["aic"].to_numpy().reshape(model.data.groups.count, len(by_formula) // levels, levels)
    )
    aic = np.where(np.isfinite(aic), aic, np.nan)
    if np.isnan(aic).all() and not model.by_formula[0].fits.failed.all():
        warn(
            FitWarning,
            f"This {by_formula[0].fits.model_type} has no finite AIC, so delta_aic and aic_weight "
            "are NaN. anova() compares nested models without one.",
        )
    delta = aic - np.fmin.reduce(aic, axis=1, keepdims=True)
    support = np.exp(-delta / 2)
    added = {"delta_aic": delta, "aic_weight": support / np.nansum(support, axis=1, keepdims=True)}
    table = giving_way(table, added, "_group")
    for name, values in added.items():
        table.insert(table.shape[1] - 2, name, values.ravel())
    return table
