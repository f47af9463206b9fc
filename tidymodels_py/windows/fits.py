"""The fits of a call with `window`. Their estimates are kept, and their windows' rows are not."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Ints
from ..data.resampling_limits import check_memory
from ..data.windows import Windows
from ..fit_arrays import FitArrays
from ..fitting.fitted import BatchFits, FormulaFits, outcomes_on_different_rows
from ..fitting.kept_estimates import KeptEstimates, SomeFits
from .refitting import Model, Refitter

# What is kept for each stacked row besides its columns: its position, group, outcome and so on.
_NUMBERS_PER_ROW = 8


class SomeWindows(NamedTuple):
    """The fits of one formula in some windows, and whether running sums gave them."""

    formula: int
    windows: Ints
    fits: FitArrays
    from_sums: bool = False


class WindowFits(KeptEstimates):
    """A batch whose groups are windows. A row of `data` is in the window that ends at it.

    `by_formula` has the designs of the whole data. A function that needs more than the estimates
    gets the windows `with_rows`.
    """

    #: Whether these are some of a call's windows, so that other rows are of no interest.
    is_selection = False

    def __init__(
        self, windows: Windows, refitter: Refitter, models: list[Model], found: list[SomeWindows]
    ) -> None:
        self.windows, self.refitter, self.models, self.found = windows, refitter, models, found
        example = {own.formula: own.fits for own in found}
        by_formula = [
            FormulaFits(example[i], m.design, m.estimator, None, m.y_level, m.formula_index)
            for i, m in enumerate(models)
        ]
        data = replace(windows.data, groups=windows.ending_at_rows(), keys=windows.keys)
        estimator = models[0].estimator
        super().__init__(by_formula, data, None, estimator.n_jobs, estimator.progress)
        self.solved = [
            SomeFits(own.fits, np.full(len(own.fits), own.formula), own.windows)
            for own in sorted(found, key=lambda own: own.formula)
        ]

    def take(self, formulas: Ints, groups: Ints) -> "WindowFits":
        position, found = {formula: i for i, formula in enumerate(formulas.tolist())}, []
        for own in self.found:
            if own.formula in position and len(ids := np.flatnonzero(np.isin(own.windows, groups))):
                windows, fits = np.searchsorted(groups, own.windows[ids]), own.fits.take(ids)
                found.append(SomeWindows(position[own.formula], windows, fits, own.from_sums))
        models = [self.models[formula] for formula in formulas]
        taken = WindowFits(self.windows.take(groups), self.refitter, models, found)
        taken.labels = self._taken_labels(formulas)
        taken.uneven = outcomes_on_different_rows(taken.by_formula) if self.uneven else ()
        taken.is_selection = self.is_selection or len(groups) < len(self.windows)
        return taken

    def with_rows(self, windows: Ints, formulas: Ints | None = None) -> BatchFits:
        """Fit some windows again, as the groups of a table that stacks their rows."""
        formulas = np.arange(len(self.models)) if formulas is None else formulas
        chosen, models = self.windows.take(windows), [self.models[i] for i in formulas]
        rows = int((chosen.stop - chosen.start).sum())
        width = max(len(model.design.columns) for model in models) + _NUMBERS_PER_ROW
        check_memory(f"The {rows:,} rows of these windows", rows * width, "Select fewer fits.")
        data = chosen.samples().stacked()
        by_formula = self.refitter.fit(models, data, self.n_jobs)
        labels = self._taken_labels(formulas)
        fits = BatchFits(by_formula, data, labels, self.n_jobs, self.progress, self.uneven)
        fits.shown = None if self.shown is None else self.shown[np.ix_(formulas, windows)]
        return fits

    def alone(self, formula: int, group: int) -> Any:
        return self.with_rows(np.array([group]), np.array([formula])).alone(0, 0)

    def for_function(self, name: str) -> BatchFits:
        super().for_function(name)
        if name in ("tidy", "glance", "augment", "vcov"):
            return self
        return self.with_rows(np.arange(len(self.windows)))
