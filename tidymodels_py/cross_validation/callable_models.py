"""Cross-validate a callable model: its fits are its own, and the folds and scores are ours."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..adapters import adapter_of
from ..arrays import Floats, Ints
from ..callables.fitting import CallableEstimator
from ..callables.formula import CallableFormula
from ..callables.job import result_of
from ..data.grouping import Grouped
from ..data.table import Table
from ..errors import DataError, FormulaError, UnsupportedModelError, held_warnings
from ..evaluation.augmented import other_scale, scored_class
from ..fit_arrays import Status
from ..fitting.estimator import Estimator
from ..formula.parser import Parser
from ..formula.tokens import names_in, outcome_text, quote
from ..results import wrapped
from .held_out import UNSCORED, Refitter
from .outcomes import ClassTarget, Target


def scored_formulas(data: Grouped, formulas: Sequence[str], called: CallableEstimator) -> list[str]:
    """Return formulas that give each one's outcome and complete rows, whatever its own syntax."""
    parser, scored = Parser(data.table.names, data.not_in_dot, called.env), []
    for text in formulas:
        left, _, right = text.partition("~")
        if CallableFormula.read(text, parser).doubt is not None:
            used = [quote(name) for name, _ in names_in(right) if name in data.table.names]
            text = f"{left}~ {' + '.join(used) or '1'}"
        if (outcome := parser.parse(text).outcome).learns:
            raise FormulaError(
                f"The outcome {outcome.label} learns from the rows; make it a column."
            )
        scored.append(text)
    return scored


def scoring_estimator(data: Grouped, formula: str, called: CallableEstimator) -> Estimator:
    """Return the built-in model that is scored as the callable is, judging by one fit of it."""
    with held_warnings():  # the folds have statuses of their own
        labels = pd.DataFrame({"formula": [formula]}) if data.has_keys else None
        fits = called.fit(data, [formula], labels)
        table = Table(wrapped(fits).augment())
    adapter = adapter_of(result_of(min(fits.reports, key=lambda own: own.status), fits.names))
    shared: dict[str, Any] = {
        "n_jobs": called.n_jobs,
        "progress": called.progress,
        "env": called.env,
    }
    if ".pred_class" in table.names:
        if sum(name.startswith(".pred") for name in table.names) == 1:
            raise UnsupportedModelError("cross_validate needs a classifier with probabilities.")
        kind: dict[str, Any] = (
            {"family": "binomial"} if ".pred" in table.names else {"model": "mnlogit"}
        )
        return Estimator.from_options(**kind, **shared)
    outcome, guess = outcome_text(formula), ".pred" if ".pred" in table.names else ".fitted"
    predicts = guess in table.names and (adapter is None or adapter.predicts_outcome)
    if not predicts or (
        outcome in table.names and other_scale(table, table.numbers(outcome), table.numbers(guess))
    ):
        raise UnsupportedModelError(
            f"cross_validate needs a model that predicts {outcome} itself, and not, say, a hazard."
        )
    return Estimator.from_options(**shared)


def _predictions(fit: Any, target: Target, rows: pd.DataFrame) -> Floats:
    """Predict as a target stores it. Rows that the fit refuses, found by halving, get NaN."""
    try:
        table = fit.predict(rows)
    except DataError:
        if len(rows) == 1:
            return np.full((1, target.width), np.nan)
        halves = rows.iloc[: len(rows) // 2], rows.iloc[len(rows) // 2 :]
        return np.vstack([_predictions(fit, target, half) for half in halves])
    if isinstance(target, ClassTarget):
        names = [f".pred_{level}" for level in target.levels]
        return table.reindex(columns=names, fill_value=0).to_numpy(float)
    mean = table[[".pred"]].to_numpy(float)
    if not target.levels:
        return mean
    logit = np.log(mean.clip(0, 1)) - np.log1p(-mean.clip(0, 1))
    # statsmodels models the first of two labels.
    return -logit if scored_class(Table(table), ".pred", target.levels) == 0 else logit


@dataclass(eq=False)
class CalledRefitter(Refitter):
    """Runs splits with a callable, which gets the rows that are complete for every formula."""

    called: CallableEstimator

    @property
    def in_python(self) -> bool:
        return True

    def _fit(self, training: Grouped) -> tuple[dict[object, Any], str]:
        groups = training.groups.keeping(np.resize(self.complete, training.table.rows))
        keys = pd.DataFrame({"split": np.arange(groups.count)})
        data = replace(training, groups=groups, keys=keys)
        rounds = (
            len(self.targets)
            * self.folds.of_row.shape[0]
            * int(self.folds.counts.sum())
            // groups.count
        )
        return {
            target.key: self.called.refit(data, pd.DataFrame({"formula": [formula]}), None, rounds)
            for target, formula in zip(self.targets, self.models.formulas, strict=True)
        }, ""

    def _predict(
        self, target: Target, formula: Any, reason: str, held: Grouped, rows: Ints, at: Ints
    ) -> tuple[Floats, Floats, dict[str, Floats]]:
        frame, groups = held.table.frame, held.groups
        predicted = np.full((len(rows), target.width), np.nan)
        status, message = (own[0] for own in formula.statuses())
        for split in np.flatnonzero((status != Status.FAILED) & (groups.sizes > 0)).tolist():
            own = groups.rows(split)
            predicted[own] = _predictions(wrapped(formula.alone(0, split)), target, frame.take(own))
            if np.isnan(predicted[own]).any():
                status[split] = max(status[split], Status.ALIASED)
                message[split] = f"{message[split]} {UNSCORED}".strip()
        assert target.truth is not None
        return predicted, target.truth[rows], {"fit_status": status, "fit_message": message}
