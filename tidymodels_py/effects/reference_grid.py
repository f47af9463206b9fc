"""The reference grid: a design's columns at chosen values, averaged equally over other factors."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..data.values import Numbers, Values
from ..design.matrix import gather
from ..errors import ArgumentError, TooLargeError
from ..fitting.fitted import FormulaFits
from ..formula.tokens import split
from .nests import Nests
from .reencoding import Reencoder
from .scenarios import Scenarios

#: Over all groups: the most numbers in the grid of one term, and the most combinations to show.
MOST_GRID_CELLS, MOST_COMBINATIONS = 200_000_000, 5_000_000


class Axis(NamedTuple):
    """The n values that a column takes in each group's grid.

    `values` has them group after group. `shown` is their (G, n) positions in `labels`, and -1 past
    a group's last.
    """

    name: str
    values: Values
    shown: Ints
    labels: list[Any]

    @property
    def size(self) -> int:
        """n, the most values that a group has."""
        return self.shown.shape[1]


def chosen_axis(scenarios: Scenarios, name: str, given: tuple[Values, list[Any]] | None) -> Axis:
    """Return the values that the user gave for a column, or else its levels."""
    count = scenarios.groups.count
    if given is not None:
        shown = np.tile(np.arange(len(given[1])), (count, 1))
        return Axis(name, given[0].take(shown.ravel()), shown, given[1])
    if not scenarios.has_levels(name):
        raise ArgumentError(
            f"{name} is a number, so give the values to take it at, as in {{{name!r}: [30, 50]}}."
        )
    return _level_axis(scenarios, name)


def _level_axis(scenarios: Scenarios, name: str) -> Axis:
    coded, local = scenarios.levels(name, scenarios.design.sample.weighted)
    shown = np.broadcast_to(local.table, (scenarios.groups.count, local.table.shape[1]))
    return Axis(name, scenarios.at_levels(name, coded, shown.ravel()), shown, coded.levels)


def _other_axis(scenarios: Scenarios, name: str) -> Axis:
    """Return a factor's levels, or a number's mean.

    As in emmeans, a number's values count as levels if it has two, or if it is cut into bands.
    """
    if scenarios.predictors.get(name) or scenarios.inputs.is_banded(name):
        return _level_axis(scenarios, name)
    numbers, sample = scenarios.table.numbers(name), scenarios.design.sample
    x, gaps, counts = numbers.arrays[0], numbers.gaps, sample.counts
    rows = sample.weighted if gaps is None else sample.weighted.keeping(~gaps)
    mean = rows.mean(x) if counts is None else rows.sum(x * counts) / rows.sum(counts)
    low, high = rows.extremes(x)
    own = [0] if rows.count == 1 else rows.codes
    between = (x > low[own]) & (x < high[own]) & rows.member
    two = (low < high) & ~(rows.any(between) if rows.count > 1 else between.any())
    values = np.column_stack([np.where(two, low, mean), np.where(two, high, np.nan)])
    values = values if two.any() else values[:, :1]
    return Axis(name, Numbers(name, [values.ravel()]), np.where(np.isnan(values), -1, 0), [])


class ReferenceGrid:
    """One formula's grid. Its cells are the combinations of `axes`, the last changing fastest.

    Each term is averaged over only the factors that it reads, so many factors cost little.
    """

    def __init__(self, scenarios: Scenarios, axes: Sequence[Axis], aliased: Bools) -> None:
        self.axes, self.design = list(axes), scenarios.design
        design = self.design
        self.cells = math.prod(axis.size for axis in axes)
        if (count := self.cells * scenarios.groups.count) > MOST_COMBINATIONS:
            raise TooLargeError(
                f"A reference grid may have {MOST_COMBINATIONS:,} combinations over all groups, "
                f"but that of {', '.join(axis.name for axis in axes)} has {count:,}."
            )
        self.in_offset = _offset_columns(scenarios)
        names = dict.fromkeys([*scenarios.predictors, *self.in_offset])
        chosen = {axis.name for axis in axes}
        self.others = [_other_axis(scenarios, name) for name in names if name not in chosen]
        #: The positions of the `others` that have several values.
        self.averaged = tuple(i for i, axis in enumerate(self.others) if axis.size > 1)
        self.nests = Nests(scenarios, axes, [self.others[i] for i in self.averaged], aliased)
        reads: list[list[int]] = [[] for _ in design.columns]
        for position in self.averaged:
            name, nested = self.others[position].name, self.nests.names
            for column in scenarios.inputs.columns(nested if name in nested else [name]):
                reads[column].append(position)
        #: The design's columns, by the positions of the `others` that they are averaged over.
        self.columns: dict[tuple[int, ...], list[int]] = {}
        for column, over in enumerate(reads):
            self.columns.setdefault(tuple(over), []).append(column)
        rows, offset = design.sample.weighted, design.sample.offset
        self.mean_offset = np.zeros(rows.count) if offset is None else rows.mean(offset)

    def rows(self, fitted: FormulaFits, origin: Ints | None) -> tuple[Floats, Floats]:
        """Return the (fits, cells, columns) design and the (fits, cells) offset, or NaN.

        `origin` gives the groups that other fits, such as a bootstrap's, stand for.
        """
        origin = np.arange(len(fitted.fits)) if origin is None else origin
        x = np.empty((len(origin), self.cells, len(fitted.design.columns)))
        for over, columns in self.columns.items():
            x[..., columns] = self._average(fitted, origin, over, columns)
        offset = np.broadcast_to(self.mean_offset[origin, None], x.shape[:2])
        if self.in_offset:
            over = tuple(i for i, axis in enumerate(self.others) if axis.name in self.in_offset)
            offset = self._average(fitted, origin, over, [])[..., 0]
        return x, offset

    def points(self, fitted: FormulaFits, origin: Ints | None) -> tuple[Floats, Floats, Floats]:
        """Return every combination of the other factors in each cell, for means of probabilities.

        These are the (fits, cells, points, columns) design, the (fits, cells, points) offset, and
        each point's share in its cell.
        """
        origin = np.arange(len(fitted.fits)) if origin is None else origin
        over, columns = self.averaged, list(range(len(fitted.design.columns)))
        held = 3 * len(columns) + (fitted.fits.layout.equations + 2) ** 2  # with the derivatives
        self._check_size(len(origin), over, held)
        x, weights = self._values(fitted, origin, over, columns)
        offset = np.broadcast_to(self.mean_offset[origin, None, None], weights.shape)
        if self.in_offset:
            offset = self._values(fitted, origin, over, [])[0][..., 0]
        return x, offset, weights / weights.sum(axis=2, keepdims=True)

    def _check_size(self, fits: int, over: tuple[int, ...], width: int) -> None:
        others = [self.others[i] for i in over]
        points = math.prod(axis.size for axis in others)
        if (size := fits * width * self.cells * points) > MOST_GRID_CELLS:
            raise TooLargeError(
                f"A reference grid may hold {MOST_GRID_CELLS:,} numbers, but that of "
                f"{', '.join(axis.name for axis in self.axes + others)} has {size:,}. "
                "average_predictions() and average_effects() need no grid, and their tables can "
                "be plotted."
            )

    def _average(
        self, fitted: FormulaFits, origin: Ints, over: tuple[int, ...], columns: list[int]
    ) -> Floats:
        """Average some columns, or with none the offset, over some of the other factors."""
        self._check_size(len(origin), over, max(len(columns), 1))
        values, weights = self._values(fitted, origin, over, columns)
        return np.einsum("fipc,fip->fic", values, weights) / weights.sum(axis=2, keepdims=True)

    def _values(
        self, fitted: FormulaFits, origin: Ints, over: tuple[int, ...], columns: list[int]
    ) -> tuple[Floats, Floats]:
        """Return (fits, cells, points, columns) values, and the points' weights.

        Both are 0 at the points that a fit does not have.
        """
        others, groups = [self.others[i] for i in over], fitted.design.sample.groups
        axes, width = self.axes + others, max(len(columns), 1)
        shape = (len(origin), *(axis.size for axis in axes))
        fit, *places = np.indices(shape).reshape(len(shape), -1)
        wanted = (origin >= 0)[fit] & (groups.sizes > 0)[fit]
        for axis, place in zip(axes, places, strict=True):
            wanted &= axis.shown[origin[fit], place] >= 0
        weights = wanted.astype(float)
        if self.nests.names:
            at = {axis.name: place[wanted] for axis, place in zip(axes, places, strict=True)}
            weights[wanted] = self.nests.weights(origin[fit[wanted]], at)
            wanted = weights > 0
        fit = fit[wanted]
        changed = {axis.name: axis.values.take(origin[fit] * axis.size) for axis in self.others}
        for axis, place in zip(axes, places, strict=True):
            changed[axis.name] = axis.values.take(origin[fit] * axis.size + place[wanted])
        values = np.zeros((len(wanted), width))
        if len(fit):
            first = groups.order[groups.starts[fit]]
            made, _ = next(Reencoder(fitted.design).stacks([changed], columns, first))
            found = (
                gather(made.columns, slice(None), fit.shape) if columns else np.asarray(made.offset)
            )
            values[wanted] = np.where(made.groups.member, found, np.nan).reshape(width, -1).T
        weights = weights.reshape(len(origin), self.cells, -1)
        return values.reshape(*weights.shape, width), weights


def _offset_columns(scenarios: Scenarios) -> list[str]:
    """Return the columns that the offset is computed from."""
    if scenarios.offset_is_fixed:
        return []
    named = [token.text for token in split(scenarios.design.formula)]
    return list(filter(scenarios.moves_offset, dict.fromkeys([*named, str(scenarios.offset)])))
