"""Fit any model to windows by stacking their rows, a run of windows at a time."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ..data.grouping import Grouped
from ..data.values import Coded
from ..design.design import Design
from ..design.designer import Designer
from ..design.factors import LocalLevels
from ..errors import DataError, held_warnings
from ..fitting.estimator import Estimator
from ..fitting.fitted import FormulaFits
from ..groups import Groups

#: The levels of each factor in the whole data, by its label and by whether it is the outcome.
Levels = dict[tuple[str, bool], list[Any]]


class _OnWholeLevels(Designer):
    """Notes the levels of the whole data, or else numbers each window's own levels among those.

    So a window that lacks the baseline is told so, whichever windows are stacked with it.
    """

    def __init__(self, *args: Any, known: Levels, is_whole: bool) -> None:
        super().__init__(*args)
        self.known, self.is_whole = known, is_whole

    def levels(self, coded: Coded, groups: Groups, outcome: bool) -> LocalLevels:
        local = super().levels(coded, groups, outcome)
        whole = self.known.get((coded.label, outcome), [])
        if self.is_whole:
            seen = {*whole, *local.levels}
            self.known[coded.label, outcome] = [level for level in coded.levels if level in seen]
            return local
        position = {level: i for i, level in enumerate(whole)}
        if not position.keys() >= set(local.levels):  # each window has cut its own
            return local
        lookup = np.array([*(position[level] for level in local.levels), -1])
        return replace(local, levels=whole, table=lookup[local.table])


class Model(NamedTuple):
    """One row of a batch's labels: a formula, or one level of it, with its design on all rows."""

    formula_index: int
    y_level: Any
    design: Design
    estimator: Estimator


@dataclass(eq=False)
class Refitter:
    """Makes the designs of the whole data, and then fits the same formulas to windows."""

    formulas: list[str]
    _levels: dict[Estimator, Levels] = field(default_factory=dict)

    def _designs(
        self, estimator: Estimator, positions: list[int], data: Grouped
    ) -> list[tuple[int, Design]]:
        is_whole = estimator not in self._levels
        known = self._levels.setdefault(estimator, {})
        designer = functools.partial(_OnWholeLevels, known=known, is_whole=is_whole)
        made = estimator.designs(data, [self.formulas[i] for i in positions], designer=designer)
        return [(positions[i], design) for i, design in made]

    def models(self, estimators: Sequence[Estimator], data: Grouped) -> list[Model]:
        """Read the formulas on the whole data, given the options of each."""
        found = []
        for estimator in dict.fromkeys(estimators):
            positions = [i for i, own in enumerate(estimators) if own is estimator]
            for position, design in self._designs(estimator, positions, data):
                level = design.outcome.levels[1] if estimator.model_type.splits_levels else None
                found.append(Model(position, level, design, estimator))
        return sorted(found, key=lambda model: model.formula_index)

    def fit(self, models: Sequence[Model], stacked: Grouped, n_jobs: Any) -> list[FormulaFits]:
        """Fit some models to windows that are the groups of `stacked`."""
        found = {}
        # The whole data gave the warnings about its rows; these would count each row many times.
        with held_warnings():
            for estimator in dict.fromkeys(model.estimator for model in models):
                positions = {m.formula_index for m in models if m.estimator is estimator}
                designs = self._designs(estimator, sorted(positions), stacked)
                for fitted in replace(estimator, n_jobs=n_jobs, progress=False).fit(designs):
                    found[fitted.formula_index, fitted.y_level] = fitted
        for model in models:
            if (model.formula_index, model.y_level) not in found:
                raise DataError(
                    f"The outcome {model.design.outcome.label} has other levels in the windows "
                    "than in the whole data. Make it a column first."
                )
        return [found[model.formula_index, model.y_level] for model in models]
