"""What a design holds besides its columns: grouping factors, random slopes and instruments."""

import copy
import datetime
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..arrays import Ints
from ..data.labels import check_against
from ..data.values import Coded
from ..groups import Groups
from .matrix import Column


def _renumbered(keys: Ints, size: int) -> tuple[Ints, Ints]:
    """Number the keys below `size` that occur, in order, and return those too. -1 stays -1."""
    if size > 4 * len(keys):  # too sparse for a table of all possible keys
        codes, distinct = pd.factorize(keys, sort=True)
        has_gaps = int(len(distinct) > 0 and distinct[0] < 0)
        return codes - has_gaps, distinct[has_gaps:]
    occurs = np.zeros(size + 1, dtype=bool)
    occurs[keys] = True
    distinct = np.flatnonzero(occurs[:-1])
    if len(distinct) == size:
        return keys, distinct
    number = np.cumsum(occurs) - 1
    number[-1] = -1
    return number[keys], distinct


def _pairs(first: Ints, second: Ints, size: int) -> Ints:
    """Return one key for each pair of codes, the second below `size`; -1 if either is a gap."""
    keys = np.multiply(first, size, dtype=np.intp) + second
    keys[(first < 0) | (second < 0)] = -1
    return keys


def _spelled(level: Any) -> str:
    """Return a label as text, with a date at midnight as the day alone."""
    text = str(level)
    return text.removesuffix(" 00:00:00") if isinstance(level, datetime.date) else text


def _codes_among(factor: Coded, levels: list[Any]) -> Ints:
    """Find new rows' labels among some levels. As in R, "4" names the level 4, and 4 names "4"."""
    codes = factor.on_levels(levels).codes
    if (codes >= 0).all():
        return codes
    check_against(factor, levels)
    if len({*map(type, factor.levels), *map(type, levels)}) == 1:
        return codes
    as_text = replace(factor, levels=list(map(_spelled, factor.levels)))
    return np.where(codes < 0, as_text.on_levels(list(map(_spelled, levels))).codes, codes)


class Cells(NamedTuple):
    """The levels of a factor in each group, in order of group and then of level.

    `rows` gives each row's cell, and `group` and `level` say which each cell is. None is empty.
    """

    rows: Groups
    group: Ints
    level: Ints

    def find(self, groups: Groups, grouping: "Grouping") -> Ints:
        """Return the cell of each new row, or -1 if its group was not fitted on its level."""
        size = grouping.count + 1
        known = pd.Index(self.group * size + self.level)
        return known.get_indexer(_pairs(groups.codes, grouping.codes, size))


@dataclass(frozen=True, eq=False)
class Grouping:
    """A factor that gets no columns, so that it may have any number of levels.

    Attributes
    ----------
    codes
        Each row's level, or -1 for a gap. All groups of a batch share the levels.
    factor_levels, combinations
        The levels of each variable that it crosses, and (count, variables) positions among them.
    separator
        What stands between those in the name of a level.
    columns
        The table's columns that it is made from.
    copies
        How often the levels are repeated, as new ones, for a bootstrap that draws some twice.
    """

    label: str
    codes: Ints
    factor_levels: tuple[list[Any], ...]
    combinations: Ints
    separator: str = ":"
    columns: tuple[str, ...] = ()
    copies: int = 1

    @classmethod
    def crossing(cls, label: str, factors: Sequence[Coded], separator: str = ":") -> "Grouping":
        """Return the combinations of some factors, the first changing slowest."""
        codes, combinations = factors[0].codes, np.arange(len(factors[0].levels))[:, None]
        for factor in factors[1:]:
            size = max(len(factor.levels), 1)
            codes, keys = _renumbered(_pairs(codes, factor.codes, size), len(combinations) * size)
            combinations = np.column_stack([combinations[keys // size], keys % size])
        return cls(label, codes, tuple(f.levels for f in factors), combinations, separator)

    @property
    def count(self) -> int:
        """The number of levels. Some may have no complete row."""
        return len(self.combinations) * self.copies

    @cached_property
    def levels(self) -> list[Any]:
        """The levels of one variable as they are, and those of several as joined text."""
        if self.copies > 1:
            once = replace(self, copies=1).levels
            return [*once, *(f"{own} ({i + 1})" for i in range(1, self.copies) for own in once)]
        if len(self.factor_levels) == 1:
            return self.factor_levels[0]
        return [
            self.separator.join(
                str(levels[i]) for levels, i in zip(self.factor_levels, row, strict=True)
            )
            for row in self.combinations.tolist()
        ]

    def within(self, groups: Groups) -> Cells:
        """Cross the factor with the groups of a batch, on their rows only."""
        if groups.count == 1 and groups.complete:
            # A copy, so that what a caller works out from it, such as an order, is not kept.
            return self._in_all_rows._replace(rows=copy.copy(self._in_all_rows.rows))
        return self._cells(_pairs(groups.codes, self.codes, max(self.count, 1)), groups.count)

    @cached_property
    def _in_all_rows(self) -> Cells:
        cells = self._cells(self.codes, 1)
        _ = cells.rows.sizes
        return cells

    def _cells(self, keys: Ints, groups: int) -> Cells:
        size = max(self.count, 1)
        codes, distinct = _renumbered(keys, groups * size)
        return Cells(Groups(codes, len(distinct)), distinct // size, distinct % size)

    def copied(self, groups: Groups, draws: Ints) -> "Grouping":
        """Make a level a new one in each further of the rows' draws that its group has it in."""
        cells, size = self.within(groups).rows, int(draws.max()) + 1
        codes, keys = _renumbered(_pairs(cells.codes, draws, size), cells.count * size)
        turn = np.arange(len(keys)) - np.searchsorted(keys // size, keys // size)
        turn = np.append(turn, 0)[codes]
        return replace(self, codes=self.codes + turn * self.count, copies=int(turn.max()) + 1)

    def of_new_rows(self, factors: Sequence[Coded]) -> "Grouping":
        """Code new rows on these levels. A level that is not among them gets the code `count`."""
        own = [_codes_among(f, v) for f, v in zip(factors, self.factor_levels, strict=True)]
        known = pd.MultiIndex.from_arrays(list(self.combinations.T))
        codes = own[0] if len(own) == 1 else known.get_indexer(pd.MultiIndex.from_arrays(own))
        gaps = np.logical_or.reduce([factor.codes < 0 for factor in factors])
        return replace(self, codes=np.where((codes < 0) & ~gaps, self.count, codes))


@dataclass(frozen=True, eq=False)
class Columns:
    """Columns that get no coefficients of their own, with `names` and `slots` as in a `Design`."""

    columns: list[Column]
    names: list[str]
    slots: Ints


@dataclass(frozen=True, eq=False)
class RandomEffects(Columns):
    """One random term: columns whose coefficients vary together over a factor's levels."""

    grouping: Grouping


@dataclass(frozen=True, eq=False)
class Parts:
    """The parts of a design that only some models take.

    Attributes
    ----------
    strata
        All the variables of ``strata()``, crossed.
    instruments
        The excluded instruments, coded as they are beside the exogenous terms.
    endogenous
        The variables of each of the design's terms that the instruments are for.
    """

    absorbed: tuple[Grouping, ...] = ()
    strata: Grouping | None = None
    random: tuple[RandomEffects, ...] = ()
    instruments: Columns | None = None
    endogenous: frozenset[frozenset[str]] = frozenset()


NO_PARTS = Parts()
