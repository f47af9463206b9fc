"""Factors that are nested in others, such as classes in schools, in a reference grid."""

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ..arrays import Bools, Floats, Ints, distinct_rows
from ..groups import Groups
from .scenarios import Scenarios

if TYPE_CHECKING:
    from .reference_grid import Axis


class Nests:
    """Weighs a grid as emmeans does: each nest equally, and equally the levels that it has.

    A factor is nested in another if each of its levels occurs with only one of the other's. One
    that is averaged over is also nested if the formula says so, as ``school / class`` does. Only a
    fit with `aliased` terms can need either.
    """

    def __init__(
        self,
        scenarios: Scenarios,
        chosen: Sequence["Axis"],
        others: Sequence["Axis"],
        aliased: Bools,
    ) -> None:
        #: For each nested factor, the groups in which each other factor is its nest.
        self.outer: dict[str, dict[str, Bools]] = {}
        self.averaged = {axis.name for axis in others}
        axes = [axis for axis in (*chosen, *others) if scenarios.predictors.get(axis.name)]
        if not aliased.any() or len(axes) < 2:
            return
        rows, self._codes, found = scenarios.design.sample.weighted, dict[str, Ints](), []
        for axis in axes:
            coded = scenarios.levels(axis.name)[0]
            codes = pd.Index(coded.levels, dtype=object).get_indexer(axis.labels)
            self._codes[axis.name] = np.append(codes, -1)[axis.shown]
            found.append(coded.codes[rows.order])
        group, *levels = distinct_rows(np.column_stack([rows.codes[rows.order], *found]))[0].T
        #: The combinations of levels that each group has.
        self._group, self._seen = group, dict(zip(self._codes, levels, strict=True))
        self._find(scenarios, aliased)

    def _find(self, scenarios: Scenarios, aliased: Bools) -> None:
        def count(*names: str) -> Ints:
            levels = [self._seen[name] for name in names]
            seen = distinct_rows(np.column_stack([self._group, *levels]))[0]
            return np.bincount(seen[:, 0], minlength=len(aliased))

        sizes, terms = {name: count(name) for name in self._seen}, scenarios.inputs.terms
        for inner, outer in itertools.permutations(self._seen, 2):
            nested = sizes[inner] > sizes[outer]
            if inner in self.averaged and terms(inner).keys() < terms(outer).keys():
                nested[:] = True
            elif nested.any():
                nested &= count(inner, outer) == sizes[inner]
            if (nested := nested & aliased & (sizes[outer] > 1)).any():
                self.outer.setdefault(inner, {})[outer] = nested

    @property
    def names(self) -> set[str]:
        """The factors that are nested, and their nests."""
        return {name for inner, outer in self.outer.items() for name in (inner, *outer)}

    def weights(self, group: Ints, places: dict[str, Ints]) -> Floats:
        """Weigh points, given their groups and their places on some axes. An empty nest is NaN."""
        weights, absent = np.ones(len(group)), np.zeros(len(group), dtype=bool)
        start, groups = len(self._group), np.append(self._group, group)

        def levels(name: str) -> Ints:
            """Return those of the combinations seen, and then those of the points."""
            return np.append(self._seen[name], self._codes[name][group, places[name]])

        for inner, outer in self.outer.items():
            if not {inner, *outer} <= places.keys():
                continue
            keys = [levels(name) * nested[groups] for name, nested in outer.items()]
            nest = distinct_rows(np.column_stack([groups, *keys]))[1]
            cells, cell = distinct_rows(np.column_stack([nest, levels(inner)]))
            seen = np.bincount(cell[:start], minlength=len(cells)) > 0
            size = Groups(cells[:, 0], nest.max() + 1).sum(seen)[nest[start:]]
            nested = np.any(list(outer.values()), axis=0)[group]
            if inner in self.averaged:
                weights /= np.where(nested, np.where(size > 0, size, np.nan), 1)
                nested &= size > 0
            absent |= nested & ~seen[cell[start:]]
        return np.where(absent, 0, weights)
