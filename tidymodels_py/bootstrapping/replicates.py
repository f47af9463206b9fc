"""A bootstrap's replicates as a batch, which draws their rows again if they are asked for."""

import functools
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Ints, Objects
from ..data.samples import numbered_keys
from ..errors import FitError, held_warnings
from ..fit_arrays import FitArrays
from ..fitting.fitted import BatchFits
from ..fitting.result_index import ResultIndex
from ..groups import Groups
from ..verbs.tidy import reads_rows, tidy
from .replication import Replication
from .rerunning import alike


class Replicates(ResultIndex):
    """The fits to the replicates. Their estimates are kept, and their rows are not."""

    def __init__(self, replication: Replication, fits: list[FitArrays]) -> None:
        self.replication, self.fits, full = replication, fits, replication.full
        self.size = full.data.groups.count
        keys = numbered_keys(full.data, range(len(fits[0]) // self.size))
        no_rows = Groups(np.full(full.data.table.rows, -1), len(keys))
        alone = pd.DataFrame({"formula": [full.formula_text(0)]})
        labels = alone if full.labels is None else full.labels
        super().__init__(replace(full.data, groups=no_rows, keys=keys), labels)
        by_formula = [
            replace(one, fits=own) for one, own in zip(full.by_formula, fits, strict=True)
        ]
        #: Enough for the tables that read only the estimates.
        self.estimates = replace(full, by_formula=by_formula, data=self.data, labels=labels)

    @property
    def kind(self) -> str:
        return self.estimates.kind

    def formula_text(self, formula: int) -> str:
        return self.estimates.formula_text(formula)

    def statuses(self) -> tuple[Ints, Objects]:
        return self.estimates.statuses()

    def _drawn(self, numbers: range) -> BatchFits:
        """Return some replicates with their rows."""
        ids = np.arange(numbers.start * self.size, numbers.stop * self.size)
        fits, full = [own.take(ids) for own in self.fits], self.replication.full
        if len(numbers) == 1 and fits[0].failed.all():  # it may never have had rows
            data, by_formula = full.data, full.by_formula
        else:
            with held_warnings():
                data, by_formula, _ = self.replication.fit(numbers, every_row=True)
            if not alike(fits[0].deviance, by_formula[0].fits.deviance):
                raise FitError(
                    "The replicates' rows cannot be made again, because prepare or preprocess "
                    "gave another result this time. Give it a fixed seed, and let it read nothing "
                    "that changes."
                )
        return replace(
            self.estimates,
            by_formula=[replace(one, fits=own) for one, own in zip(by_formula, fits, strict=True)],
            data=replace(data, keys=self.data.keys.take(ids).reset_index(drop=True)),
        )

    @functools.cached_property
    def with_rows(self) -> BatchFits:
        """All the replicates, drawn again."""
        return self._drawn(range(self.shape[1] // self.size))

    def take(self, formulas: Ints, groups: Ints) -> BatchFits:
        numbers = range(groups.min() // self.size, groups.max() // self.size + 1)
        return self._drawn(numbers).take(formulas, groups - numbers.start * self.size)

    def for_function(self, name: str) -> BatchFits:
        if name == "glance" and not any(fits.model_type.glance_reads_rows for fits in self.fits):
            return self.estimates
        return self.estimates if name == "vcov" else self.with_rows


@tidy.register
def _(model: Replicates, **options: Any) -> pd.DataFrame:
    needs_rows = reads_rows(model.estimates, options, same_terms=True)
    return tidy(model.with_rows if needs_rows else model.estimates, **options)
