"""A bootstrap's replicates as a batch, which draws their rows again if they are asked for."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from ..data.grouping import Grouped
from ..data.samples import numbered_keys
from ..errors import FitError, held_warnings
from ..fit_arrays import FitArrays
from ..fitting.fitted import FormulaFits
from ..groups import Groups
from ..results import Batch, Fit
from .replication import Replication, Run
from .rerunning import alike

T = TypeVar("T")


class _Later:
    """A record that takes the fields it was not given from another, made on first use."""

    def __getattr__(self, name: str) -> Any:
        if "_make" not in self.__dict__ or name not in self.__dataclass_fields__:
            raise AttributeError(name)
        return getattr(self.__dict__["_make"](), name)


class _LaterPart(_Later, FormulaFits): ...


class _LaterData(_Later, Grouped): ...


class _LaterGroups(_Later, Groups): ...


def _later(kind: type[T], make: Callable[[], Any], **known: Any) -> T:
    record = object.__new__(kind)
    record.__dict__.update(known, _make=make)
    return record


@dataclass(eq=False)
class _Rows:
    replication: Replication
    fits: list[FitArrays]

    def again(self, numbers: range) -> Run:
        with held_warnings(), np.errstate(all="ignore"):
            run = self.replication.fit(numbers, every_row=True)
        size = self.replication.full.data.groups.count
        ids = np.arange(numbers.start * size, numbers.stop * size)
        if not alike(self.fits[0].deviance[ids], run.by_formula[0].fits.deviance):
            raise FitError(
                "The replicates' rows cannot be made again, because prepare or preprocess gave "
                "another result this time. Give it a fixed seed, and let it read nothing that "
                "changes."
            )
        return run

    @functools.cached_property
    def whole(self) -> Run:
        return self.again(range(len(self.fits[0]) // self.replication.full.data.groups.count))

    def formula(self, index: int) -> FormulaFits:
        return self.whole.by_formula[index]

    def data(self) -> Grouped:
        return self.whole.data

    def groups(self) -> Groups:
        return self.whole.data.groups


class Replicates(Batch):
    """The fits of a bootstrap's replicates, keyed by ``replicate`` and then by any group."""

    _rows: _Rows

    @classmethod
    def of(cls, replication: Replication, fits: list[FitArrays]) -> "Replicates":
        """Return the batch of each part's fits."""
        full, rows, count = replication.full, _Rows(replication, fits), len(fits[0])
        keys = numbered_keys(full.data, range(count // full.data.groups.count))
        known = {f.name: getattr(full.data, f.name) for f in fields(Grouped) if f.name != "table"}
        known.update(keys=keys, groups=_later(_LaterGroups, rows.groups, count=count))
        by_formula: list[FormulaFits] = [
            _later(_LaterPart, functools.partial(rows.formula, i), fits=own, y_level=fitted.y_level)
            for i, (fitted, own) in enumerate(zip(full.by_formula, fits, strict=True))
        ]
        labels = full.labels
        if labels is None:
            labels = pd.DataFrame({"formula": [full.by_formula[0].design.formula]})
        data = _later(_LaterData, rows.data, **known)
        batch = cls(by_formula, data, labels, full.n_jobs, full.progress)
        batch._rows = rows
        return batch

    def _fit(self, position: int) -> Fit:
        full = self._rows.replication.full
        size = full.data.groups.count
        number, within = divmod(position, size * len(self.by_formula))
        ids = np.arange(number * size, (number + 1) * size)
        if self.by_formula[0].fits.failed[ids].all():  # it may never have had rows
            pairs = zip(full.by_formula, self.by_formula, strict=True)
            data, by_formula = full.data, [replace(p, fits=own.fits.take(ids)) for p, own in pairs]
        else:
            data, by_formula, _ = self._rows.again(range(number, number + 1))
        return Batch(by_formula, data, self.labels, self.n_jobs, self.progress)._fit(within)
