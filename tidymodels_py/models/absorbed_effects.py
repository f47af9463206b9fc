"""The absorbed effects of fitted models: in each row, in new rows, and as a table."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import Array, Bools, Floats, Ints
from ..design.design import Design, Outcome
from ..design.matrix import Column, Rows, gather
from ..design.parts import Grouping
from ..fit_arrays import FitArrays
from ..groups import Groups
from ..parallel import MANY_VALUES, thread_map
from ..solvers.absorbed.solver import Kept
from ..solvers.solve import solve
from ..stats.fitted import linear_predictors
from ..tables.columns import Labels
from .base import ModelType

# In `estimable`, effects are about 1, and two sets that fit alike differ by less than this.
_SAME_PREDICTION = 1e-5
_PIECE = 65_536


class AbsorbedEffects:
    """The effects that the solver left with a design. One that was cut or copied is solved anew."""

    def __init__(self, design: Design, fits: FitArrays, n_jobs: int | None) -> None:
        self.design, self.fits, self.groups = design, fits, design.sample.weighted
        self.n_jobs = n_jobs if len(self.groups.codes) > MANY_VALUES else 1
        solved = sum(len(block.ids) for block in design.memo.get("blocks", ()))
        if solved != np.count_nonzero(self.groups.sizes):
            solve([design], fits.model_type, n_jobs=n_jobs, progress=False)
        self.blocks: list[Kept] = design.memo.get("blocks", [])
        self.cells = [factor.within(self.groups) for factor in design.parts.absorbed]

    @cached_property
    def _values(self) -> list[Floats]:
        """For each factor, `Solution.effects` of all groups' cells, and last a cell of NaN."""
        instruments = self.design.parts.instruments
        count = 1 + len(self.design.columns) + (len(instruments.columns) if instruments else 0)
        result = []
        for i, cells in enumerate(self.cells):
            result.append(np.full((count, len(cells.group) + 1), np.nan))
            if self.blocks:
                order = np.argsort(np.hstack([b.groups[i] for b in self.blocks]), kind="stable")
                result[-1][:, :-1] = np.hstack([b.effects[i] for b in self.blocks]).take(order, 1)
        return result

    def cells_of(self, groups: Groups, factors: tuple[Grouping, ...]) -> list[Ints]:
        """Return each row's cell in each factor, or -1 if its level was not fitted."""
        if groups is self.groups and factors is self.design.parts.absorbed:
            return [cells.rows.codes for cells in self.cells]
        return [own.find(groups, factor) for own, factor in zip(self.cells, factors, strict=True)]

    def linear_predictor(self, rows: Rows, cells: list[Ints]) -> Floats:
        """Return the terms, offset and effects of rows, added up."""
        return self.added_to(linear_predictors(rows, self.fits, n_jobs=self.n_jobs)[0][:, 0], cells)

    def _each_piece(self, function: Callable[[slice], None], rows: int) -> None:
        """Visit rows in pieces that stay in the cache."""
        pieces = [slice(start, min(start + _PIECE, rows)) for start in range(0, rows, _PIECE)]
        list(thread_map(function, pieces, self.n_jobs))

    def added_to(self, eta: Floats, cells: list[Ints]) -> Floats:
        """Add each row's effects to its value, in place; NaN if one is unknown."""
        values = self._values

        def add(piece: slice) -> None:
            for own, codes in zip(values, cells, strict=True):
                eta[piece] += own[0].take(codes[piece], mode="wrap")

        self._each_piece(add, len(eta))
        return eta

    def within(self, columns: list[Column]) -> list[Floats]:
        """Return the design's columns, and any instruments after them, less their effects."""
        values, result = self._values, np.empty((len(columns), len(self.groups.codes)))

        def fill(piece: slice) -> None:
            for position, column in enumerate(columns):
                left = gather([column], piece, (piece.stop - piece.start,))[0]
                for own, cells in zip(values, self.cells, strict=True):
                    left -= own[1 + position].take(cells.rows.codes[piece], mode="wrap")
                result[position, piece] = left

        self._each_piece(fill, result.shape[1])
        return list(result)

    def estimable(self, rows: Rows, cells: list[Ints], least_squares: ModelType) -> Bools:
        """Return which new rows have one prediction, whichever effects are taken as references.

        That fails between levels that no rows link, and where an aliased column departs from the
        effects that stood for it. So effects and aliased coefficients are drawn at random, their
        sum is fitted as an outcome, and a row is estimable if that fit predicts it too.
        """
        design, aliased = self.design, self.fits.aliased
        if len(self.cells) < 2 and not aliased.any():
            return np.ones(len(rows.groups.codes), dtype=bool)
        random = np.random.default_rng(0)
        effects = [random.normal(size=len(own.group) + 1) for own in self.cells]
        coef = np.zeros(aliased.shape)
        for j in np.flatnonzero(aliased.any(axis=0)).tolist():
            coef[:, j] = aliased[:, j] * random.uniform(1, 2) / self._spread(design.columns[j])
        drawn = replace(self.fits, coef=coef)

        def outcome(own: Rows, codes: list[Ints]) -> Floats:
            terms = linear_predictors(replace(own, offset=None), drawn, n_jobs=self.n_jobs)[0][:, 0]
            return terms + sum(values[at] for values, at in zip(effects, codes, strict=True))

        trial = replace(
            design,
            outcome=Outcome("", outcome(design.rows, [own.rows.codes for own in self.cells])),
            sample=replace(design.sample, groups=self.groups, weights=None, offset=None),
            slots=np.where(aliased, -1, design.slots),
            parts=replace(design.parts, instruments=None),
        )
        fits = solve([trial], least_squares, n_jobs=self.n_jobs, progress=False)[0]
        found = AbsorbedEffects(trial, fits, self.n_jobs)
        gap = found.linear_predictor(replace(rows, offset=None), cells) - outcome(rows, cells)
        return ~(np.abs(gap) > _SAME_PREDICTION)

    def _spread(self, column: Column) -> Floats:
        """Return a column's standard deviation in each group, or its size if it is constant."""
        values = gather([column], slice(None), self.groups.codes.shape)[0]
        mean = self.groups.mean(values)
        spread = np.sqrt(self.groups.mean((values - self.groups.spread(mean)) ** 2))
        return np.where(spread > 1e-9 * np.abs(mean), spread, np.where(mean == 0, 1, np.abs(mean)))

    def _with_references(self) -> list[Floats]:
        """Return the effects with each later factor's first level at 0, as fixest has them.

        Levels that no rows link to each other, through the first factor, each get a reference.
        """
        from scipy import sparse
        from scipy.sparse.csgraph import connected_components

        effects = [values[0, :-1].copy() for values in self._values]
        first, member = self.cells[0].rows, self.groups.member
        for own, cells in zip(effects[1:], self.cells[1:], strict=True):
            ends = cells.rows.codes[member], len(own) + first.codes[member]
            size = len(own) + first.count
            links = sparse.coo_array((np.ones(len(ends[0])), ends), (size, size))
            part: Array = connected_components(links, directed=False)[1]
            reference = own[np.unique(part, return_index=True)[1]]
            effects[0] += reference[part[len(own) :]]
            own -= reference[part[: len(own)]]
        return effects

    def table_rows(self) -> tuple[Ints, dict[str, Any]]:
        """Return the fit of each effect, and the columns ``group``, ``level`` and ``estimate``."""
        factors = self.design.parts.absorbed
        fit = np.concatenate([cells.group for cells in self.cells])
        which = np.repeat(np.arange(len(factors)), [len(cells.group) for cells in self.cells])
        starts = np.cumsum([0] + [factor.count for factor in factors])
        level = np.concatenate([cells.level for cells in self.cells]) + starts[which]
        names = [str(name) for factor in factors for name in factor.levels]
        sound = ~self.fits.failed[fit]
        return fit[sound], {
            "group": Labels(which[sound], [factor.label for factor in factors]),
            "level": Labels(level[sound], names),
            "estimate": np.concatenate(self._with_references())[sound],
        }


def nested_rank(design: Design, clusters: list[Grouping]) -> Floats:
    """Return how many effects of each group are of factors whose levels each lie in one cluster.

    As in fixest, other factors are not examined if all the clusters are absorbed themselves.
    """
    groups, factors = design.sample.weighted, design.parts.absorbed
    absorbed, named = ({own.label for own in some} for some in (factors, clusters))
    result = np.zeros(groups.count)
    for factor in factors:
        if named <= absorbed and factor.label not in named:
            continue
        cells, nested = factor.within(groups), np.full(groups.count, factor.label in named)
        for cluster in () if named <= absorbed else clusters:
            example = np.empty(len(cells.group) + 1, dtype=cluster.codes.dtype)
            example[cells.rows.codes] = cluster.codes
            nested |= ~groups.any(example[cells.rows.codes] != cluster.codes)
        result += nested * (np.bincount(cells.group, minlength=groups.count) - 1)
    return result
