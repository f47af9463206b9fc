"""Code a categorical variable on the levels that each group has, as a stand-alone fit would."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Bools, Floats, Ints, distinct_rows
from ..data.resampling_limits import check_memory
from ..data.values import Coded
from ..errors import FormulaError, TooLargeError
from ..formula.marks import Baseline
from ..groups import Groups
from .matrix import Multiplicand

# A sum below this share of the sizes of its parts is rounding.
_ROUNDING = 1e-12
#: As in R: the powers of more levels cannot be told apart in float64.
MOST_POLYNOMIAL_LEVELS = 95
# A few levels nearly always all show in this many rows.
_FIRST_ROWS = 1000


def _distinct(keys: Ints, possible: int) -> Ints:
    """Return, in order, which of the numbers below `possible` occur."""
    if possible > len(keys):
        return np.sort(pd.unique(keys))
    if possible < _FIRST_ROWS and np.bincount(keys[:_FIRST_ROWS], minlength=possible).all():
        return np.arange(possible)
    return np.flatnonzero(np.bincount(keys))


@dataclass(eq=False)
class LocalLevels:
    """Each group's own levels.

    `table[g, j]` is the position in `levels` of group g's level j, or -1 past its last. The table
    has one row when all groups agree. Level 0 of a group is its baseline.
    """

    label: str
    levels: list[Any]
    table: Ints

    @classmethod
    def learn(cls, coded: Coded, groups: Groups, fixed: bool) -> "LocalLevels":
        """Find the levels of each group. Unless `fixed`, a level that no group has is dropped."""
        if coded.origin == "bool":  # as in R, a constant boolean keeps its column and is aliased
            return cls(coded.label, coded.levels, np.array([[0, 1]]))
        size = max(len(coded.levels), 1)
        keys = coded.codes if groups.count == 1 else groups.codes * size + coded.codes
        keys = keys if groups.complete else keys[groups.member]
        pairs = _distinct(keys, groups.count * size)
        group, level = np.divmod(pairs, size)
        levels = coded.levels
        if not fixed:
            used, level = np.unique(level, return_inverse=True)
            levels = [levels[i] for i in used]
        counts = np.bincount(group, minlength=groups.count)
        if (counts[counts > 0] == len(levels)).all():
            return cls(coded.label, levels, np.arange(len(levels) or 1)[None] - (not levels))
        table = np.full((groups.count, counts.max()), -1)
        table[group, np.arange(len(pairs)) - (np.cumsum(counts) - counts)[group]] = level
        return cls(coded.label, levels, table)

    @property
    def counts(self) -> Ints:
        """The number of levels in each row of `table`."""
        return (self.table >= 0).sum(axis=1)

    @property
    def baseline_changed(self) -> Bools:
        """Whether each row of `table` lacks the first level."""
        return self.table[:, 0] > 0

    def recode(self, coded: Coded, groups: Groups) -> Ints:
        """Return each row's level within its group; -1 if it is missing or the group lacks it."""
        small = np.min_scalar_type(-self.table.shape[1] - 1)
        if len(self.table) == 1:
            own = [self.levels[i] for i in self.table[0] if i >= 0]
            return coded.on_levels(own).codes.astype(small)
        size = len(self.levels) + 1
        group, local = np.nonzero(self.table >= 0)
        known = pd.Index(group * size + self.table[group, local] + 1)
        found = known.get_indexer(groups.codes * size + coded.on_levels(self.levels).codes + 1)
        return np.append(local, -1).astype(small)[found]


def with_reference(coded: Coded) -> Coded:
    """Turn a treatment contrast into an order of levels, so that the plain coding serves."""
    contrast = coded.contrast
    if contrast is None:
        return coded
    if isinstance(contrast, Baseline):
        used, ref = coded.used(), contrast.ref
        ref = used[ref - 1] if type(ref) is int and 0 < ref <= len(used) else ref
        return replace(coded, contrast=None).with_baseline(ref)
    from patsy import Treatment

    if contrast is not Treatment and not isinstance(contrast, Treatment):
        return coded
    coded, reference = replace(coded, contrast=None), getattr(contrast, "reference", None)
    if isinstance(reference, int) and reference not in coded.levels:  # patsy reads it as a position
        size = len(coded.levels)
        reference = coded.levels[reference] if -size <= reference < size else reference
    return coded if reference is None else coded.with_baseline(reference)


@dataclass(eq=False)
class Coding:
    """The columns of one factor: with contrasts, or `full` with one column a level.

    `slots[g, j]` is the position in `suffixes` of the name of group g's column j, or -1.
    """

    local: LocalLevels
    full: bool
    contrast: Any = None
    suffixes: list[str] = field(init=False)
    slots: Ints = field(init=False)

    def __post_init__(self) -> None:
        levels, table = self.local.levels, self.local.table
        #: The contrasts of each distinct set of levels; `pattern` says which set a group has.
        self.matrices: Floats | None = None
        if self.full:
            self.suffixes, self.slots = [f"[{level}]" for level in levels], table
            return
        if self.contrast is None:
            self.suffixes = [f"[T.{level}]" for level in levels]
            self.slots = table[:, 1:].copy() if table.shape[1] > 1 else np.full(table.shape, -1)
        else:
            self._ask_patsy()
        # One level has no contrast. It keeps a column of zeros, so that the term shows as aliased.
        self.slots[self.local.counts == 1, 0] = len(self.suffixes)
        self.suffixes.append("")

    def _ask_patsy(self) -> None:
        from patsy.contrasts import Poly, code_contrast_matrix

        most = int(self.local.counts.max())
        is_polynomial = self.contrast is Poly or isinstance(self.contrast, Poly)
        if is_polynomial and most > MOST_POLYNOMIAL_LEVELS:
            raise TooLargeError(
                f"Polynomial contrasts take {MOST_POLYNOMIAL_LEVELS} levels, but "
                f"{self.local.label} has {most:,}. For a trend, use poly() or ns() of its numbers."
            )
        patterns, self.pattern = distinct_rows(self.local.table)
        coded = {}
        for position, pattern in enumerate(patterns):
            if len(own := [self.local.levels[i] for i in pattern if i >= 0]) > 1:
                try:
                    coded[position] = code_contrast_matrix(False, own, self.contrast)
                    if len(coded[position].matrix) != len(own):
                        raise ValueError(f"it needs one row for each of {len(own)} levels")
                except Exception as error:
                    message = f"Cannot apply the contrast of {self.local.label}: {error}."
                    raise FormulaError(message) from error
        width = max((contrast.matrix.shape[1] for contrast in coded.values()), default=1)
        self.matrices = np.zeros((len(patterns), patterns.shape[1], width))
        slots, names = np.full((len(patterns), width), -1), dict[str, int]()
        for position, contrast in coded.items():
            rows, columns = contrast.matrix.shape
            self.matrices[position, :rows, :columns] = contrast.matrix
            suffixes = contrast.column_suffixes
            slots[position, :columns] = [names.setdefault(s, len(names)) for s in suffixes]
        self.suffixes, self.slots = list(names), slots[self.pattern]

    @property
    def centred(self) -> bool:
        """Whether each column sums to zero over the levels, as those of sum contrasts do."""
        if self.matrices is None:
            return False
        sums, sizes = self.matrices.sum(axis=1), np.abs(self.matrices).sum(axis=1)
        return bool((np.abs(sums) <= _ROUNDING * sizes).all())

    def pieces(self, codes: Ints, groups: Groups) -> list[Multiplicand]:
        """Return the columns for rows with these local level codes."""
        width = self.slots.shape[1]
        if self.matrices is None:
            return [Multiplicand(codes, level + (not self.full)) for level in range(width)]
        remedy = "Treatment contrasts need none."
        check_memory(f"The contrasts of {self.local.label}", width * len(codes), remedy)
        pattern = self.pattern[groups.codes] if len(self.pattern) > 1 else 0
        return [Multiplicand(self.matrices[pattern, codes, column]) for column in range(width)]
