"""Decide whether the likelihoods of some fits can be compared."""

from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats, Ints
from ..design.design import Design
from ..display.models import each_fit
from ..errors import DataError, listing
from ..fitting.fitted import BatchFits
from ..formula.tokens import outcome_text
from ..groups import Groups

#: The columns of `glance` and `compare_models` that come from the likelihood.
LIKELIHOODS = ("aic", "bic", "log_lik", "deviance", "reml_crit", "delta_aic", "aic_weight")


def _checksum(groups: Groups, values: Any) -> Floats:
    """Return a number for each group that depends on its values, and not on their order."""
    values = np.asarray(values)
    if values.dtype.kind == "f":
        values = values.astype(np.float32) + 0  # neither rounding nor the sign of 0 counts
    # Floats add up 28 bits exactly.
    return groups.sum(pd.util.hash_array(values) >> np.uint64(36))


def _rows(model: BatchFits, groups: Groups) -> Floats:
    """Return the checksum of the rows' index; NaN where it does not say which rows they are."""
    index = model.data.table.frame.index
    if model.is_batch and not index.is_unique:
        return _checksum(groups, np.arange(len(index)))
    if not index.is_unique or (groups.complete and index.equals(pd.RangeIndex(len(index)))):
        return np.full(groups.count, np.nan)
    return _checksum(groups, index)


def _outcome(design: Design, gaussian: bool) -> Floats:
    """Return the checksum of the outcome, with the weights that multiply its likelihood."""
    groups, values, weights = design.sample.weighted, design.outcome.values, design.sample.weights
    if design.outcome.levels or np.isin(values[groups.member], (0, 1)).all():
        # Which class is the baseline makes no difference, so only their sizes count.
        classes = groups.divided(np.where(groups.member, values, 0).astype(np.intp))[0]
        values = classes.spread(classes.sizes)
    if weights is None or gaussian:
        weights = np.ones(len(values))
    parts = [values, weights]
    if (time := design.outcome.time) is not None:  # a likelihood within strata is of fewer pairs
        parts += [pd.Series(time).groupby(design.strata.codes).rank().to_numpy()]
    return np.sum([_checksum(groups, own.astype(float)) for own in parts], axis=0)


def _fixed_effects(design: Design) -> Floats:
    """Return the checksum of the design's columns, in any order."""
    x = design.rows.dense(np.arange(design.table.rows))
    return np.sum([_checksum(design.sample.weighted, column) for column in x.T], axis=0)


def _checksums(model: BatchFits | None, reml: bool) -> Floats:
    """Return the rows, outcome and fixed effects of each fit, in the order of `glance`."""
    if model is None:
        return np.full((1, 3), np.nan)
    found = np.full((model.data.groups.count, len(model.by_formula), 3), np.nan)
    known = {}  # thousands of formulas may share their rows and outcome
    for position, fitted in enumerate(model.by_formula):
        design, gaussian = fitted.design, fitted.fits.model_type.weight_means == "precision"
        key = design.sample, id(design.outcome.values), design.parts.strata, gaussian
        if key not in known and design.sample.weighted.sizes.any():
            known[key] = np.c_[_rows(model, design.sample.weighted), _outcome(design, gaussian)]
        found[:, position, :2] = known.get(key, np.nan)
        if reml:
            found[:, position, 2] = _fixed_effects(design)
    return found.reshape(-1, 3)


def _evidence(table: pd.DataFrame, models: list[Any]) -> pd.DataFrame:
    """Return what must be the same in fits that are compared. A gap means that it is not known."""
    evidence = table.reindex(columns=["nobs", "nevent", "reml_crit"]).reset_index(drop=True)
    reml = evidence.pop("reml_crit").notna()
    fits = [fit for model in models for fit in each_fit(model)]
    sums = np.concatenate([np.empty((0, 3)), *(_checksums(fit, reml.any()) for fit in fits)])
    if len(sums) == len(table):
        evidence[["rows", "outcome", "fixed"]] = sums
    else:  # a table shows only the formula
        evidence["fixed"] = ["".join(str(text).split()) for text in table["formula"]]
    return evidence.assign(
        reml=reml, fixed=evidence["fixed"].where(reml), nevent=evidence["nevent"].fillna(-1)
    )


def check_comparable(table: pd.DataFrame, models: list[Any], group: Ints, what: str) -> None:
    """Raise unless the likelihoods in each `group` are of the same data. -1 is in no group.

    `table` is `glance` of the `models`, or was given without them.
    """
    outcomes = {"".join(outcome_text(text).split()) for text in table["formula"].unique()} - {""}
    if len(outcomes) > 1:
        raise DataError(
            f"The formulas have the outcomes {listing(sorted(outcomes))}, so their {what} cannot "
            "be compared. Plot one outcome at a time."
        )
    distinct = _evidence(table, models)[group >= 0].groupby(group[group >= 0]).nunique().max()
    same_rows = "compare_models() fits them all to the same rows."
    by_ml = "Fit them all by maximum likelihood, with reml=False."
    for name, fault, remedy in (
        ("nobs", "were fitted to different numbers of rows", same_rows),
        ("rows", "were fitted to different rows, as their index shows", same_rows),
        ("nevent", "count different events", "Plot one outcome at a time."),
        (
            "outcome",
            "differ in the outcome's values or weights, or in their strata",
            "Fit them to the same data.",
        ),
        ("reml", "were not all fitted by REML", by_ml),
        ("fixed", "were fitted by REML with different fixed effects", by_ml),
    ):
        if distinct.get(name, 1) > 1:
            raise DataError(f"The formulas {fault}, so their {what} cannot be compared. {remedy}")
