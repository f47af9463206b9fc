"""Pack designs on the same rows into bundles that share one pass over the data."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..coefficient_layout import CoefficientLayout
from ..design.design import Design, Outcome, Sample
from ..design.matrix import INTERCEPT, Column

if TYPE_CHECKING:
    from ..models.base import ModelType

# These keep the arrays of one group small: outcomes, and cells of the tasks' matrices.
_MOST_OUTCOMES, _MOST_CELLS = 64, 1_000_000
# The most tasks of a bundle, and the width that it may have if half as wide again as its widest
# design is less. A task costs next to nothing if its deviance is a quadratic.
_ROOM_QUADRATIC, _ROOM_ITERATED = (1024, 32), (32, 12)
# Tasks that share only their outcome each hold their columns and a few more, within a cache's size.
_CELLS_BESIDE, _MOST_CELLS_BESIDE = 4, 300_000


@dataclass(eq=False)
class Bundle:
    """Designs on the same rows, as subsets of one list of columns that starts with ones.

    The solvers' arrays have an axis of groups, called fits, and one of designs, called tasks.
    """

    model_type: "ModelType"
    sample: Sample
    #: For work that a solver does before its blocks.
    n_jobs: int | None = 1
    designs: list[Design] = field(default_factory=list)
    #: Where each design stands among those that the caller passed.
    positions: list[int] = field(default_factory=list)
    column_index: dict[Column, int] = field(default_factory=lambda: {INTERCEPT: 0})
    outcome_index: dict[Outcome, int] = field(default_factory=dict)
    width: int = 1

    def has_room_for(self, design: Design) -> bool:
        """Return whether sharing with this design would still save work."""
        if self.model_type.shares_only_the_outcome:
            return self._has_room_beside(design)
        tasks, width = _ROOM_QUADRATIC if self.model_type.has_quadratic_deviance else _ROOM_ITERATED
        union = len(self.column_index) + len(set(design.columns).difference(self.column_index))
        widest = max(self.width, len(design.columns))
        outcomes = 1 if self.model_type.predicts_levels else _MOST_OUTCOMES
        return (
            len(self.designs) < tasks
            and len(self.designs) * widest**2 < _MOST_CELLS
            and union <= max(width, 1.5 * widest)
            and (design.outcome in self.outcome_index or len(self.outcome_index) < outcomes)
        )

    def _has_room_beside(self, design: Design) -> bool:
        """Return whether a block has room for one more task with columns of its own."""
        rows, width = self.longest, max(self.width, len(design.columns))
        cells = (len(self.designs) + 1) * (rows + width) * (width + _CELLS_BESIDE)
        return design.outcome in self.outcome_index and cells < _MOST_CELLS_BESIDE

    @cached_property
    def longest(self) -> int:
        """The number of rows in the largest group."""
        return int(self.sample.groups.sizes.max(initial=0))

    def add(self, design: Design, position: int = 0) -> "Bundle":
        """Add a task."""
        self.designs.append(design)
        self.positions.append(position)
        for column in design.columns:
            self.column_index.setdefault(column, len(self.column_index))
        self.outcome_index.setdefault(design.outcome, len(self.outcome_index))
        self.width = max(self.width, len(design.columns))
        return self

    @cached_property
    def columns(self) -> list[Column]:
        """All the columns."""
        return list(self.column_index)

    @cached_property
    def outcomes(self) -> list[Outcome]:
        """All the outcomes."""
        return list(self.outcome_index)

    @cached_property
    def picks(self) -> Ints:
        """(tasks, width) positions of each task's columns, padded with -1."""
        used = np.arange(self.width) < np.array([[len(design.columns)] for design in self.designs])
        picks = np.full(used.shape, -1)
        picks[used] = [self.column_index[c] for design in self.designs for c in design.columns]
        return picks

    @cached_property
    def outcome_of(self) -> Ints:
        """The position of each task's outcome."""
        return np.array([self.outcome_index[design.outcome] for design in self.designs])

    @cached_property
    def intercepts(self) -> Bools:
        """Whether each task has an intercept."""
        return self.picks[:, 0] == 0

    @cached_property
    def uses_everything(self) -> bool:
        """Whether every task is all the columns, in order."""
        everything = np.arange(len(self.columns))
        return self.width == len(everything) and bool((self.picks == everything).all())

    @cached_property
    def predictors(self) -> int:
        """The number of linear predictors."""
        return self.model_type.equations(self.outcomes[0])

    @cached_property
    def _with_absent_columns(self) -> list[int]:
        tables = {id(design.slots): design.slots for design in self.designs}  # many are shared
        lacking = {key for key, slots in tables.items() if slots.min(initial=0) < 0}
        return [i for i, design in enumerate(self.designs) if id(design.slots) in lacking]

    @cached_property
    def layout(self) -> CoefficientLayout:
        """That of the widest task's K coefficients."""
        return self.model_type.layout(self.width, self.predictors)

    def slots_of(self, task: int) -> Ints:
        """Return the positions of a task's own coefficients among the K."""
        return np.flatnonzero(self.layout.column < len(self.designs[task].columns))

    def padded(self, coefs: Sequence[Floats]) -> Floats:
        """Lay the tasks' own (groups, coefficients) arrays out as (groups, tasks, K)."""
        result = np.zeros((self.sample.groups.count, len(self.designs), self.layout.size))
        for task, position in enumerate(self.positions):
            result[:, task, self.slots_of(task)] = coefs[position]
        return result

    def active(self, ids: Ints) -> Bools:
        """Return (fits, tasks, width): whether each group uses each of a task's columns."""
        active = np.repeat(self.picks[None] >= 0, len(ids), axis=0)
        for task in self._with_absent_columns:
            slots = self.designs[task].slots
            active[:, task, : slots.shape[1]] = (slots[ids] if len(slots) > 1 else slots) >= 0
        return active


def bundles(
    designs: Sequence[Design], model_type: "ModelType", n_jobs: int | None = 1
) -> list[Bundle]:
    """Pack the designs. Each joins the last bundle with its columns, or the last on its rows."""
    made: list[Bundle] = []
    latest: dict[Hashable, Bundle] = {}
    for position, design in enumerate(designs):
        rows = design.sample, design.parts
        columns = rows, id(design.columns)
        for bundle in latest.get(columns), latest.get(rows):
            if bundle is not None and bundle.has_room_for(design):
                break
        else:
            made.append(bundle := Bundle(model_type, design.sample, n_jobs))
        latest[columns] = latest[rows] = bundle.add(design, position)
    return made
