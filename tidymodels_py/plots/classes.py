"""Turn a classifier's scored rows into the tables of `roc_curve` and `confusion_matrix`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..arrays import Floats, Ints
from ..cross_validation.outcomes import BinaryTarget, Target
from ..cross_validation.result import CrossValidation
from ..display.models import full_fit, has_designs, read_once
from ..errors import DataError, UnsupportedModelError
from ..evaluation import confusion_matrix, roc_curve
from ..fitting.fitted import FormulaFits
from ..fitting.result_index import ResultIndex
from ..stats.fitted import class_probabilities, linear_predictors
from ..tables.columns import giving_way

#: The classes of a trial, where the outcome counts successes or is their share.
_TRIALS = ("failure", "success")


def is_binomial(model: Any) -> bool:
    """Return whether a model predicts the chance of a success, in one trial a row or in several."""
    return has_designs(model) and all(_is_binary(fitted) for fitted in model.by_formula)


def has_classes(model: Any) -> bool:
    """Return whether a model's outcome is a class, binary or not."""
    return has_designs(model) and all(
        fitted.fits.model_type.predicts_levels
        or (_is_binary(fitted) and len(fitted.design.outcome.levels) == 2)
        for fitted in model.by_formula
    )


class _Scored(NamedTuple):
    """One formula on every row. `scores` has a row for each level, or for the second alone.

    `truth` is the position of each row's level; without `levels`, its share of successes.
    """

    outcome: str
    levels: list[Any]
    truth: Any
    scores: Floats
    weights: Floats | None


def _is_binary(fitted: FormulaFits) -> bool:
    return (
        fitted.fits.model_type.predicts_probability and not fitted.fits.model_type.predicts_levels
    )


def _fitted(fitted: FormulaFits, n_jobs: int | None) -> _Scored:
    rows, outcome = fitted.design.rows, fitted.design.outcome
    if outcome.local is None:
        eta = linear_predictors(rows, fitted.fits, n_jobs=n_jobs)[0]
        truth = outcome.values == 1 if outcome.levels else outcome.values
        scores = fitted.fits.model_type.link.inverse(eta.T).value
    else:
        table = outcome.local.table
        truth = table[rows.groups.codes if len(table) > 1 else 0, outcome.values]
        scores = class_probabilities(rows, fitted.fits, outcome, n_jobs).T
    return _Scored(outcome.label, list(outcome.levels), truth, scores, fitted.design.sample.weights)


def _held_out(target: Target, predicted: Floats) -> _Scored:
    levels, truth, scores = list(target.levels), np.asarray(target.truth), predicted.T
    if target.width == 1:
        truth, scores = truth == 1 if levels else truth, target.columns(predicted)[".pred"][None]
    if len(levels) == 2 and target.event == 0:  # the event goes last
        levels, truth, scores = levels[::-1], truth == 0, 1 - scores[-1:]
    return _Scored(target.label, levels, truth, scores, target.weight)


def _by_trial(own: _Scored) -> _Scored:
    """Give each row twice, as its failures and as its successes."""
    weights = np.array([1 - own.truth, own.truth]) * (1 if own.weights is None else own.weights)
    truth = np.repeat([0, 1], len(own.truth))
    return _Scored(own.outcome, list(_TRIALS), truth, np.tile(own.scores, 2), weights.ravel())


def _scored(model: Any, function: str) -> tuple[list[_Scored], pd.DataFrame | None]:
    """Return the probabilities of each formula, or of each repeat of one, and their labels."""
    if has_classes(model) or is_binomial(model):
        return [_fitted(formula, model.n_jobs) for formula in model.by_formula], model.labels
    if isinstance(model, CrossValidation) and all(
        t.levels or isinstance(t, BinaryTarget) for t in model.targets
    ):
        repeat, formula = np.indices((len(model.predicted[0]), len(model.targets))).reshape(2, -1)
        pairs = zip(repeat, formula, strict=True)
        scored = [_held_out(model.targets[p], model.predicted[p][r]) for r, p in pairs]
        return scored, model.labels.take(formula).assign(repeat=repeat + 1)
    raise UnsupportedModelError(
        f"{function}() needs a binomial model or a model of classes. For any other score, "
        "pass the table of roc_curve() or confusion_matrix()."
    )


def _other_outcomes(function: str) -> UnsupportedModelError:
    return UnsupportedModelError(
        f"{function}() needs fits of one outcome, with the same levels and all or none of them "
        "against the rest; pass one formula's fits at a time."
    )


def _side_by_side(
    binary: list[_Scored], labels: pd.DataFrame, function: str
) -> tuple[list[_Scored], pd.DataFrame]:
    """Join each formula's fits of one level against the rest into one model of classes."""
    levels, joined = labels["y_level"].dropna().unique().tolist(), []
    if labels["y_level"].tolist() != levels * (len(binary) // len(levels)):
        raise _other_outcomes(function)
    for start in range(0, len(binary), len(levels)):
        own = binary[start : start + len(levels)]
        truth = np.argmax([fit.truth for fit in own], axis=0)
        scores = np.vstack([fit.scores for fit in own])
        joined.append(own[0]._replace(levels=levels, truth=truth, scores=scores))
    return joined, labels.iloc[:: len(levels)].drop(columns="y_level")


@dataclass
class Classified:
    """The scored rows of a classifier: their fit, true level, probabilities and weight.

    `keys` has a row for each fit of a batch. With two `levels`, `scores` is the second's alone.
    """

    outcome: str
    levels: list[Any]
    keys: pd.DataFrame | None
    fit: Ints
    truth: Ints
    scores: Floats
    weights: Floats | None

    @classmethod
    def read(cls, model: Any, function: str) -> "Classified":
        """Read a binomial, multinomial, ordinal or one-vs-rest model, or its cross-validation."""
        model = full_fit(read_once(model, function))
        scored, labels = _scored(model, function)
        outcomes = {own.outcome for own in scored}
        if labels is not None and "y_level" in labels:
            scored, labels = _side_by_side(scored, labels, function)
        if len(outcomes) > 1 or any(own.levels != scored[0].levels for own in scored):
            raise _other_outcomes(function)
        groups, count, keys = model.data.groups, len(scored), None
        if labels is not None:
            group, formula = np.indices((groups.count, count)).reshape(2, -1)
            keys = ResultIndex(model.data, labels).front(formula, group)
        outcome, codes = scored[0].outcome, groups.codes
        if not scored[0].levels:
            outcome, codes, scored = "class", np.tile(codes, 2), list(map(_by_trial, scored))
        fit, levels = (codes * count + np.arange(count)[:, None]).ravel(), scored[0].levels
        truth = np.hstack([own.truth for own in scored]).astype(np.intp)
        scores = np.hstack([own.scores for own in scored])[-1 if len(levels) == 2 else 0 :]
        used, weights = ~np.isnan(scores).any(axis=0), None
        if any(own.weights is not None for own in scored):
            ones = np.ones(len(codes))
            weights = np.hstack([ones if own.weights is None else own.weights for own in scored])
            used &= weights > 0
            weights = weights[used]
        if not used.any():
            raise DataError("There is nothing to plot: every fit failed.")
        rows = slice(None) if used.all() else used
        return cls(outcome, levels, keys, fit[rows], truth[rows], scores[:, rows], weights)

    def _evaluated(
        self, function: Callable[..., pd.DataFrame], columns: dict[str, Any], other: Any
    ) -> pd.DataFrame:
        """Call an evaluation on each fit, and put the fit's keys in front."""
        columns, options = {"truth": self._classes(self.truth), **columns}, {}
        if self.weights is not None:
            columns["weight"], options["weights"] = self.weights, "weight"
        data = pd.DataFrame(columns, copy=False)
        if self.keys is None:
            return function(data, "truth", other, **options)
        table = function(data.assign(fit=self.fit), "truth", other, by="fit", **options)
        front = self.keys.take(table.pop("fit")).reset_index(drop=True)
        return pd.concat([giving_way(front, table.columns, "_group"), table], axis=1)

    def _classes(self, codes: Ints) -> pd.Categorical:
        return pd.Categorical.from_codes(codes, self.levels)

    def roc(self) -> pd.DataFrame:
        """Return the event's curve, or that of each of more levels against the rest."""
        names = {level: f"score {i}" for i, level in enumerate(self.levels[-len(self.scores) :])}
        columns = dict(zip(names.values(), self.scores, strict=True))
        return self._evaluated(roc_curve, columns, names if len(names) > 1 else "score 0")

    def confusion(self, threshold: float | None = None) -> pd.DataFrame:
        """Tabulate the true against the most probable level, or the event from a threshold up."""
        if len(self.scores) > 1:
            best = self.scores.argmax(axis=0)
        else:
            p = self.scores[0]
            best = (p > 0.5 if threshold is None else p >= threshold).astype(np.intp)
        return self._evaluated(confusion_matrix, {"best": self._classes(best)}, "best")
