"""Fit a run of folds as one batch, and predict and score the rows that each held out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..arrays import Array, Bools, Floats, Ints, Objects
from ..data.grouping import Grouped
from ..data.samples import Samples
from ..data.values import Coded
from ..design.design import Design
from ..errors import (
    ArgumentError,
    DataError,
    FitError,
    FormulaError,
    NotFoundError,
    held_warnings,
    listing,
)
from ..fit_arrays import FitArrays, Status
from ..fitting.estimator import Estimator
from ..fitting.fitted import FormulaFits
from ..fitting.specifications import Specifications
from ..groups import Groups
from ..verbs.new_rows import predictable
from .folds import Folds
from .outcomes import ClassTarget, Target

UNSCORED = "Some held-out rows cannot be predicted, and are unscored."


class Scored(NamedTuple):
    """One target's results: a prediction for each held-out row, and columns for each fit."""

    predicted: Floats
    columns: dict[str, Floats]


class Refitted(NamedTuple):
    """The repeat and position of each held-out row and of each fit, and each target's results."""

    rows: tuple[Ints, Ints]
    fits: tuple[Ints, Ints]
    scored: list[Scored]


def _flag(fits: FitArrays, group: Ints, example: Ints, texts: Sequence[str]) -> None:
    """Give the fits of some rows the text of one of those rows each."""
    messages: Objects = np.full(len(fits), "", dtype=object)
    messages[group] = np.array(texts, dtype=object)[example]
    fits.flag(messages != "", Status.ALIASED, messages)


def _explain_unscored(design: Design, fits: FitArrays, at: Ints, group: Ints) -> None:
    """Say why the rows `at` some places in the design's table have no prediction."""
    training = design.sample.groups.keeping_groups(np.bincount(group, minlength=len(fits)) > 0)
    explained = np.zeros(len(at), dtype=bool)
    for name in (name for name, as_levels in design.encoder.predictors.items() if as_levels):
        values = design.table.values(name)
        coded = values if isinstance(values, Coded) else design.table.coded(name)
        size, own = len(coded.levels) + 1, coded.codes[at]
        seen = pd.unique((training.codes * size + coded.codes)[training.member])
        unseen = (own >= 0) & ~np.isin(group * size + own, seen)
        distinct, example = np.unique(own[unseen], return_inverse=True)
        texts = [
            f"No training row has {name}={listing([coded.levels[i]])}, so such rows are unscored."
            for i in distinct
        ]
        _flag(fits, group[unseen], example, texts)
        explained |= unseen
    rest = group[~explained]
    _flag(fits, rest, rest * 0, [UNSCORED])


@dataclass(eq=False)
class Refitter:
    """Runs splits. Split s holds out fold ``s % K`` of repeat ``s // K`` in every group."""

    data: Grouped
    models: Specifications
    targets: Sequence[Target]
    folds: Folds
    complete: Bools

    @property
    def estimator(self) -> Estimator:
        """The first model's options, for those that all share."""
        return self.models.estimators[0]

    @property
    def in_python(self) -> bool:
        """Whether each fit runs Python code of its own, which threads cannot share."""
        return self.estimator.preprocess is not None

    def __call__(self, splits: range) -> Refitted:
        # What is worth a warning was given for the whole data; these would count stacked rows.
        with held_warnings():
            return self._run(splits)

    def _fit(self, training: Grouped) -> tuple[dict[object, FormulaFits], str]:
        """Return the formulas by their targets' keys, and why any is lacking."""
        # Models of different kinds are designed apart, and must be told each other's gaps.
        several = len(set(self.models.estimators)) > 1
        usable = np.resize(self.complete, training.table.rows) if several else None
        try:
            designs = self.models.designs(training, True, usable)
        except (ArgumentError, DataError, FitError, FormulaError, NotFoundError) as error:
            # The whole data gave a design, so the fault lies with these folds.
            return {}, str(error)
        by_formula = [fitted for estimator, own in designs.items() for fitted in estimator.fit(own)]
        return {
            (p.formula_index, p.y_level): p for p in by_formula
        }, "No training row has this level."

    def _run(self, splits: range) -> Refitted:
        data, count, size = self.data, len(splits), self.data.table.rows
        repeat, fold = np.divmod(np.array(splits), self.folds.counts.max())
        group = np.tile(np.arange(data.groups.count), count)
        position = self.folds.position(group, np.repeat(fold, data.groups.count))
        exists, (kept, out) = position >= 0, self.folds.sides(repeat, fold)
        # Held-out rows stay in the table, in no group, so the outcome keeps its whole-data coding.
        training = data
        if count > 1:
            sample, every = np.divmod(np.arange(count * size), size)
            training = Samples.of_each_group(data, every, sample, count).stacked()
        kept = kept.ravel() if exists.all() else kept.ravel() & exists[training.groups.codes]
        by_formula, reason = self._fit(replace(training, groups=training.groups.keeping(kept)))

        at = np.flatnonzero(out & self.complete)
        split, rows = np.divmod(at, size)
        held = Samples.of_each_group(data, rows, split, count).stacked()
        found = [
            self._predict(t, by_formula.get(t.key), reason, held, rows, at) for t in self.targets
        ]
        # Formulas are compared on the same rows, but one that failed does not stop the others.
        shared = np.ones(len(rows), dtype=bool)
        for target, (predicted, _, columns) in zip(self.targets, found, strict=True):
            _fail_faulty_groups(target, held.groups, predicted, columns)
            failed = columns["fit_status"] == Status.FAILED
            shared &= ~np.isnan(predicted[:, 0]) | failed[held.groups.codes]
        scored = []
        for target, (predicted, truth, columns) in zip(self.targets, found, strict=True):
            predicted[~shared] = np.nan
            usable = ~np.isnan(predicted[:, 0])
            groups = held.groups if usable.all() else held.groups.keeping(usable)
            weight = np.ones(len(rows)) if target.weight is None else target.weight[rows]
            counts = {"n": groups.sizes, "n_unscored": held.groups.sizes - groups.sizes}
            columns = target.score(groups, truth, weight, predicted) | counts | columns
            scored.append(Scored(predicted, {name: v[exists] for name, v in columns.items()}))
        fits = np.repeat(repeat, data.groups.count)[exists], position[exists]
        return Refitted((repeat[split], rows), fits, scored)

    def _predict(
        self,
        target: Target,
        formula: FormulaFits | None,
        reason: str,
        held: Grouped,
        rows: Ints,
        at: Ints,
    ) -> tuple[Floats, Array, dict[str, Array]]:
        """Return the predictions and truth of the held-out rows, and each fit's status."""
        groups, truth = held.groups, target.held_truth(formula, held, rows)
        status = np.full(groups.count, Status.FAILED, dtype=np.int8)
        message: Objects = np.full(groups.count, reason, dtype=object)
        predicted = np.full((len(rows), target.width), np.nan)
        if formula is not None:
            fits = formula.fits
            if len(rows) and not fits.failed.all():
                encoded = predictable(formula, held.table, groups, strict=False)
                n_jobs = self.estimator.n_jobs
                encoded = fits.model_type.with_level_effects(
                    fits, formula.design, encoded, held.table, n_jobs
                )
                predicted = target.predict(formula, encoded, n_jobs)
                predicted[np.isnan(truth)] = np.nan
                _explain(target, formula, groups, np.isnan(predicted[:, 0]), truth, at)
            status, message = fits.status, fits.message
        return predicted, truth, {"fit_status": status, "fit_message": message}


def _fail_faulty_groups(
    target: Target, groups: Groups, predicted: Floats, columns: dict[str, Floats]
) -> None:
    """Fail every fold of a faulty group; else the one that holds out the fault would stand."""
    if target.failure is not None:
        failure = np.resize(target.failure, groups.count)
        columns["fit_status"] = np.where(failure == "", columns["fit_status"], Status.FAILED)
        columns["fit_message"] = np.where(failure == "", columns["fit_message"], failure)
        predicted[(failure != "")[groups.codes]] = np.nan


def _explain(
    target: Target, formula: FormulaFits, groups: Groups, lacking: Bools, truth: Array, at: Ints
) -> None:
    """Flag the fits whose held-out rows have a level or a class that their training rows lack."""
    if (lost := lacking & ~formula.fits.failed[groups.codes]).any():
        _explain_unscored(formula.design, formula.fits, at[lost], groups.codes[lost])
    if isinstance(target, ClassTarget):
        new = target.untrained(formula, groups, truth) & ~lacking
        texts = [
            f"No training row has the class {listing([level])}, so such rows count as errors."
            for level in target.levels
        ]
        _flag(formula.fits, groups.codes[new], truth[new], texts)
