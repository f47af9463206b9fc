"""What a cross-validated model predicts, and how its predictions are scored and shown."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..arrays import Array, Bools, Floats, Ints
from ..data.grouping import Grouped
from ..design.design import Design, Outcome, Sample
from ..design.matrix import Rows
from ..design.parts import Parts
from ..errors import ArgumentError, FormulaError
from ..evaluation import scores
from ..evaluation.inputs import event_position
from ..fitting.estimator import Estimator
from ..fitting.fitted import FormulaFits
from ..groups import Groups
from ..stats.concordance import concordance
from ..stats.fitted import class_probabilities, linear_predictors
from ..stats.risk_sets import FollowUp
from ..tables.columns import Labels, free_name


@dataclass(eq=False)
class Target:
    """A numeric outcome. A prediction is one column: the linear predictor.

    Attributes
    ----------
    key
        The formula's position and the level of one-vs-rest, which find this target's fits.
    truth, weight
        Those of each row of the data. `truth` is None if each fold has to learn the outcome.
    failure
        For each group, why its data cannot be fitted at all, or "".
    """

    estimator: Estimator
    key: tuple[int, Any]
    label: str
    truth: Array | None
    weight: Floats | None
    failure: Any
    levels: Sequence[Any] = ()
    event: int | None = None

    @property
    def width(self) -> int:
        """The number of columns in a prediction."""
        return 1

    def _mean(self, predicted: Floats) -> Floats:
        return self.estimator.model_type.link.inverse(predicted[:, 0]).value

    def held_truth(self, fitted: FormulaFits | None, held: Grouped, positions: Ints) -> Floats:
        """Return the outcome of held-out rows, which stand at these positions in the data."""
        if self.truth is not None:
            return self.truth[positions]
        if fitted is None:
            return np.full(len(positions), np.nan)
        truth = fitted.design.encoder.outcome(held.table, held.groups)
        if truth is None:
            raise _learned_outcome(self.label)
        return truth

    def predict(self, fitted: FormulaFits, rows: Rows, n_jobs: int | None) -> Floats:
        """Return the (rows, width) predictions; NaN where there is none."""
        eta = linear_predictors(rows, fitted.fits, n_jobs=n_jobs)[0][:, :1]
        eta[np.isnan(self._mean(eta))] = np.nan
        return eta

    def score(self, groups: Groups, truth: Array, weight: Floats, predicted: Floats) -> Any:
        """Return each group's metrics."""
        return scores.regression(groups, truth, self._mean(predicted), weight)

    def columns(self, predicted: Floats) -> dict[str, Any]:
        """Return the columns of augment, for the predictions of one repeat."""
        columns = {".fitted": predicted[:, 0]}
        if not self.estimator.model_type.has_own_scale and self.truth is not None:
            columns[".resid"] = self.truth - predicted[:, 0]
        return {**columns, ".pred": self._mean(predicted)}


class BinaryTarget(Target):
    """A binomial outcome. Each row counts as its successes and its failures."""

    def score(self, groups: Groups, truth: Array, weight: Floats, predicted: Floats) -> Any:
        # A log or identity link can pass 0 or 1 on new rows.
        p = np.clip(self._mean(predicted), 0, 1)
        successes, failures = weight * truth, weight * (1 - truth)
        sides = (successes, failures, p > 0.5) if self.event else (failures, successes, p <= 0.5)
        # These three metrics are the same for either event.
        return scores.binary_rates(groups, *sides) | scores.binary_scores(
            groups, successes, failures, p
        )

    def columns(self, predicted: Floats) -> dict[str, Any]:
        columns = super().columns(predicted)
        if self.levels:
            p = columns[".pred"]
            columns[".pred_class"] = Labels(np.where(np.isnan(p), -1, p > 0.5), self.levels)
        return columns


class ClassTarget(Target):
    """An outcome of classes. A prediction is the probability of each."""

    @property
    def width(self) -> int:
        return len(self.levels)

    def _places(self, fitted: FormulaFits) -> Ints:
        """Return where the levels of some fits stand here; the spare place is for the rest."""
        place = {level: i for i, level in enumerate(self.levels)}
        return np.array([*(place.get(level, -1) for level in fitted.fits.levels), -1])

    def untrained(self, fitted: FormulaFits, groups: Groups, truth: Ints) -> Bools:
        """Return the held-out rows whose class no training row of their fold has."""
        local = fitted.design.outcome.local
        assert local is not None
        known = np.zeros((len(local.table), self.width + 1), dtype=bool)
        np.put_along_axis(known, self._places(fitted)[local.table], True, axis=1)
        return ~known[groups.codes * (len(known) > 1), truth]

    def predict(self, fitted: FormulaFits, rows: Rows, n_jobs: int | None) -> Floats:
        own = class_probabilities(rows, fitted.fits, fitted.design.outcome, n_jobs)
        result = np.zeros((len(own), self.width + 1))
        result[:, self._places(fitted)[:-1]] = own
        result[np.isnan(own).any(axis=1) | ~rows.groups.member] = np.nan
        return result[:, :-1]

    def score(self, groups: Groups, truth: Ints, weight: Floats, predicted: Floats) -> Any:
        return scores.classes(
            groups, truth, weight, predicted.argmax(axis=1), predicted, self.width, self.event
        )

    def columns(self, predicted: Floats) -> dict[str, Any]:
        best = np.where(np.isnan(predicted[:, 0]), -1, predicted.argmax(axis=1))
        columns: dict[str, Any] = {".pred_class": Labels(best, self.levels)}
        for level, p in zip(self.levels, predicted.T, strict=True):
            columns[free_name(f".pred_{level}", "_level", columns)] = p
        return columns


@dataclass(eq=False)
class SurvivalTarget(Target):
    """Times to an event. The truth of a row is its position in the `design` of all the data."""

    design: Design = field(kw_only=True)

    def predict(self, fitted: FormulaFits, rows: Rows, n_jobs: int | None) -> Floats:
        # Each fold's risks are relative to its mean training row, so that folds can be pooled.
        trained = linear_predictors(fitted.design.rows, fitted.fits, n_jobs=n_jobs)[0][:, 0]
        centre = rows.groups.spread(fitted.design.sample.groups.mean(trained))
        return super().predict(fitted, rows, n_jobs) - centre[:, None]

    def score(self, groups: Groups, truth: Array, weight: Floats, predicted: Floats) -> Any:
        outcome, strata = self.design.outcome, self.design.parts.strata
        times = (None if own is None else own[truth] for own in (outcome.time, outcome.entry))
        held = replace(
            self.design,
            sample=Sample(groups, weight),
            outcome=Outcome(outcome.label, outcome.values[truth], (), None, *times),
            parts=Parts(strata=strata and replace(strata, codes=strata.codes[truth])),
        )
        follow_up, found = FollowUp(held), np.full(groups.count, np.nan)
        for block in follow_up.blocks():
            sets = follow_up.read(block)
            found[block.ids] = concordance(sets, predicted[sets.rows, 0])
        return {"concordance": found}


def _learned_outcome(label: str) -> FormulaError:
    return FormulaError(
        f"The classes of {label} depend on the other rows, so each fold would have its own. "
        "Make the outcome a column first."
    )


def _is_learned(design: Design, estimator: Estimator) -> bool:
    """Return whether each fold has to learn the outcome, which then must be plain numbers."""
    learns = getattr(design.encoder, "inner", design.encoder).outcome_variable.learns  # type: ignore[union-attr]
    if learns and (
        design.outcome.local
        or estimator.model_type.splits_levels
        or estimator.reference is not None
        or design.sample.trials is not None
    ):
        raise _learned_outcome(design.outcome.label)
    return bool(learns)


def read_target(position: int, design: Design, estimator: Estimator, event: Any) -> Target:
    """Return the target of a formula, given its design on all the data."""
    outcome, sample, local = design.outcome, design.sample, design.outcome.local
    binary = estimator.model_type.predicts_probability
    if event is not None and (estimator.model_type.splits_levels or not (binary or local)):
        raise ArgumentError(
            "event needs a binomial family, model='mnlogit' or model='ordinal'; leave it out."
        )
    if estimator.model_type.has_baseline_hazard:
        own = np.arange(len(outcome.values)), sample.weights, sample.failure
        return SurvivalTarget(estimator, (position, None), outcome.label, *own, design=design)
    truth: Array | None = None if _is_learned(design, estimator) else outcome.values
    kind, levels, chosen = Target, outcome.levels, None
    if local is not None:
        kind, truth = ClassTarget, np.maximum(outcome.observed(sample.groups), 0)
        chosen = event_position(levels, event, outcome.label)
        chosen = None if event is None and len(levels) > 2 else chosen
    elif binary:
        kind, chosen = BinaryTarget, event_position(levels or (0, 1), event, outcome.label)
    key = position, levels[1] if estimator.model_type.splits_levels else None
    return kind(
        estimator, key, outcome.label, truth, sample.weights, sample.failure, levels, chosen
    )
