"""A batch too large to keep a design for each fit, as that of a screen or of rolling windows."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Ints, Objects
from ..fit_arrays import FitArrays
from .fitted import BatchFits


class SomeFits(NamedTuple):
    """Fits that were solved together, with the formula and the group of each."""

    fits: FitArrays
    formula: Ints
    group: Ints


@dataclass(eq=False, repr=False)
class KeptEstimates(BatchFits):
    """The estimates are in `solved`. `by_formula` shows only what kind of fits they are."""

    solved: list[SomeFits] = field(default_factory=list)

    @property
    def shape(self) -> tuple[int, int]:
        formulas = self.by_formula if self.labels is None else self.labels
        return len(formulas), self.data.groups.count

    def statuses(self) -> tuple[Ints, Objects]:
        status, message = np.empty(self.shape, dtype=np.int8), np.empty(self.shape, dtype=object)
        for fits, formula, group in self.solved:
            status[formula, group], message[formula, group] = fits.status, fits.message
        return status, message

    def stacks(self) -> Iterator[tuple[FitArrays, Ints, Ints]]:
        alike: dict[Any, list[SomeFits]] = {}
        for some in self.solved:
            alike.setdefault(some.fits.shape_key, []).append(some)
        for same in alike.values():
            fits, formulas, groups = zip(*same, strict=True)
            yield FitArrays.stack(list(fits)), np.concatenate(formulas), np.concatenate(groups)
