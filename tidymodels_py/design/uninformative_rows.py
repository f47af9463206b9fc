"""Find the rows that absorbed effects would fit exactly, so that they say nothing of the rest.

Those are a level's only row, and the rows of a level whose outcomes are all at one end of their
range. Dropping them can leave a level of another factor in that state, so it goes on in rounds.
"""

from dataclasses import replace

import numpy as np

from ..arrays import Bools, Ints
from ..errors import DataWarning, warn
from ..groups import Groups
from .design import Design

_NOTHING_LEFT = (
    "No rows are left: each is alone in a level of the absorbed effects, or in a level whose "
    "outcomes they predict perfectly."
)


class _Tally:
    """For each cell of one factor, the rows that are left, and those of them off each end."""

    def __init__(self, cells: Groups, off_ends: list[Bools]) -> None:
        self.cells, self.off_ends = cells, off_ends
        self.left = cells.sizes.copy()
        self.off = [cells.sum(rows) for rows in off_ends]

    def uninformative(self, among: Ints) -> Ints:
        """Return those of some cells that have rows, but no information."""
        found = self.left[among] == 1
        for count in self.off:
            found |= (count[among] == 0) & (self.left[among] > 0)
        return among[found]

    def rows_of(self, cells: Ints) -> Ints:
        """Return all the rows that some cells ever had."""
        sizes = self.cells.sizes[cells]
        shift = np.repeat(self.cells.starts[cells] - (np.cumsum(sizes) - sizes), sizes)
        return self.cells.order[shift + np.arange(len(shift))]

    def remove(self, rows: Ints) -> Ints:
        """Take some rows out of the counts, and return their cells."""
        cells, which = np.unique(self.cells.codes[rows], return_inverse=True)
        self.left[cells] -= np.bincount(which)
        for count, off_end in zip(self.off, self.off_ends, strict=True):
            count[cells] -= np.bincount(which, off_end[rows])
        return cells


def without_uninformative_rows(design: Design, bounds: tuple[float, float]) -> Design:
    """Drop such rows, given the outcomes that only an infinite effect fits.

    The new design's ``memo["dropped"]`` has each group's (2, G) singletons and perfect fits.
    """
    groups, y = design.sample.weighted, design.outcome.values
    off_ends = [y != end for end in bounds if np.isfinite(end)]
    tallies = [_Tally(factor.within(groups).rows, off_ends) for factor in design.parts.absorbed]
    # After the first round, only the cells that have just lost a row need another look.
    suspects = [np.arange(tally.cells.count) for tally in tallies]
    dropped, alone = np.zeros((2, len(y)), dtype=bool)
    while True:
        found = []
        for tally, among in zip(tallies, suspects, strict=True):
            if len(cells := tally.uninformative(among)):
                rows = tally.rows_of(cells)
                found.append(rows := rows[~dropped[rows]])
                dropped[rows], alone[rows] = True, tally.left[tally.cells.codes[rows]] == 1
        if not found:
            break
        suspects = [tally.remove(np.concatenate(found)) for tally in tallies]
    if not dropped.any():
        return design

    counts = np.array([groups.sum(alone), groups.sum(dropped & ~alone)])
    if 2 * counts[0].sum() > groups.sizes.sum():
        warn(
            DataWarning,
            f"Most rows of {design.formula!r} are alone in a level of the absorbed effects, and "
            "are left out. What follows '|' counts as factors; an instrument is written as in "
            "'y ~ w | x ~ z'.",
        )
    emptied = (groups.sizes > 0) & (counts.sum(axis=0) == groups.sizes)
    kept, failure = design.sample.groups.keeping(~dropped), design.sample.failure
    if emptied.any():
        kept = kept.keeping_groups(~emptied)
        failure = np.where(emptied, _NOTHING_LEFT, "" if failure is None else failure).astype(
            object
        )
    result = replace(design, sample=replace(design.sample, groups=kept, failure=failure))
    result.memo["dropped"] = counts
    return result
