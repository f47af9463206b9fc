"""The rows of `augment`, with the names and colours that diagnostic plots give them."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from ..arrays import Floats, Ints
from ..captions import Split, split, value_text
from ..model import Model
from .canvas import COLORS, Canvas, dots
from .inputs import named, numbers


@dataclass
class Augmented:
    """A table of `augment`, the fit of each row, and the column that names the rows."""

    table: pd.DataFrame
    fits: Split
    label: Any = None

    @classmethod
    def read(cls, table: pd.DataFrame, model: Any, label: Any) -> "Augmented":
        """Find the keys, which a batch's table starts with."""
        keys: list[Any] = []
        if isinstance(model, Model) and model.labels is not None:
            keys = list(table.columns[: model.data.keys.shape[1] + model.labels.shape[1]])
        elif "fit_status" in table and "formula" in table:
            keys = list(table.columns[: list(table.columns).index("formula") + 1])
        named(table, "label", label)
        return cls(table, split(table, keys), label)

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
            made.legend(dots(self.fits.size), self.fits.names(), self.fits.title)
        elif self.fits.size > 1:
            return f"The rows of {self.fits.size:,} fits, each measured in its own fit."
        return ""
