"""The rows of `augment`, with the names and colours that diagnostic plots give them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats, Ints
from ..captions import Split, split, value_text
from ..data.table import numbers
from ..fitting.result_index import ResultIndex
from .canvas import COLORS, Canvas
from .inputs import batch_fits, named


@dataclass
class Augmented:
    """A table of `augment`, the fit of each row, and the column that names the rows."""

    table: pd.DataFrame
    fits: Split
    label: Any = None

    @classmethod
    def read(cls, table: pd.DataFrame, model: Any, label: Any) -> "Augmented":
        """Find each row's fit: from the model, or from the keys at the table's start."""
        named(table, "label", None if label is None else [label])
        if isinstance(model, ResultIndex) and model.labels is not None:
            formulas, groups = len(model.labels), model.data.groups
            group, formula = np.divmod(np.arange(groups.count * formulas), formulas)
            front = model.front(formula, group)
            fits = split(front, list(front.columns))
            fit = np.maximum(groups.codes, 0) * formulas + np.arange(formulas)[:, None]
            return cls(table, Split(fits.codes[fit.ravel()], fits.keys), label)
        return cls(table, batch_fits(table), label)

    def __getitem__(self, column: str) -> Floats:
        return numbers(self.table, column)

    @property
    def series(self) -> Ints | None:
        """The colour of each row, if there are few enough fits to tell apart."""
        return self.fits.codes if 1 < self.fits.size <= len(COLORS) else None

    def names(self, rows: Ints) -> list[str]:
        """Name some rows."""
        names = self.table.index if self.label is None else self.table[self.label].array
        return [value_text(name) for name in names[rows].tolist()]

    def explain(self, made: Canvas) -> str:
        """Add the legend of the fits; if they are too many, return a note instead."""
        if self.series is not None:
            made.color_legend(self.fits)
        elif self.fits.size > 1:
            return f"The rows of {self.fits.size:,} fits, each measured in its own fit."
        return ""
