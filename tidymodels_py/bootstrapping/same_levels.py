"""Code samples on the levels of the full data, so that a coefficient keeps its meaning."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..arrays import Ints
from ..data.values import Coded
from ..design.designer import Designer
from ..design.factors import LocalLevels
from ..errors import DataError, listing
from ..fit_arrays import FitArrays, Status
from ..groups import Groups

#: Each factor's levels, by its label and by whether it is the outcome.
Known = dict[tuple[str, bool], LocalLevels]


class _Designer(Designer):
    def __init__(self, *args: Any, levels: Callable[[Coded, Groups, bool], LocalLevels]) -> None:
        super().__init__(*args)
        self._levels = levels

    def levels(self, coded: Coded, groups: Groups, outcome: bool) -> LocalLevels:
        return self._levels(coded, groups, outcome)


@dataclass(eq=False)
class SameLevels:
    """Learns the levels that are not `known`, and imposes those that are."""

    known: Known = field(default_factory=dict)
    _used: list[tuple[LocalLevels, Ints, Groups]] = field(default_factory=list)

    def designer(self, *args: Any) -> Designer:
        """Stand in for the `Designer` of `make_designs`."""
        return _Designer(*args, levels=self._levels)

    def _levels(self, coded: Coded, groups: Groups, outcome: bool) -> LocalLevels:
        full = self.known.get((coded.label, outcome))
        if full is None:
            full = self.known[coded.label, outcome] = LocalLevels.learn(coded, groups, False)
            return full
        if len(full.table) > 1:
            full = replace(full, table=np.tile(full.table, (groups.count // len(full.table), 1)))
        codes = full.recode(coded, groups)
        if (new := (codes < 0) & groups.member).any():
            level = listing([coded.levels[coded.codes[new.argmax()]]])
            raise DataError(
                f"{coded.label} has the level {level}, which the full fit lacks. If it cuts at "
                "points that it learns from the rows, make it a column first."
            )
        if not outcome:
            self._used.append((full, codes, groups))
            return full
        # The solvers need an outcome's own levels. The padding keeps every sample's shape.
        own = LocalLevels.learn(coded.on_levels(full.levels), groups, True)
        padding = ((0, 0), (0, full.table.shape[1] - own.table.shape[1]))
        return replace(own, table=np.pad(own.table, padding, constant_values=-1))

    def explain(self, fits: FitArrays) -> None:
        """Name a level of each factor that a sample lacks."""
        if not fits.status.any():
            return
        for full, codes, groups in self._used:
            size = full.table.shape[1]
            cells = (groups.codes * size + codes)[groups.member]
            counts = np.bincount(cells, minlength=groups.count * size).reshape(-1, size)
            table = np.broadcast_to(full.table, counts.shape)
            lacking = (counts == 0) & (table >= 0)
            said = [f"No row has the level {listing([v])} of {full.label}." for v in full.levels]
            first = table[np.arange(groups.count), lacking.argmax(axis=1)]
            messages = np.array([*said, ""], dtype=object)[first]
            fits.flag(lacking[:, 0], Status.BASELINE_CHANGED, messages)
            fits.flag(lacking.any(axis=1) & ~lacking[:, 0], Status.ALIASED, messages)
