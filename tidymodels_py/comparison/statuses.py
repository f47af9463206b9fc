"""The status of a result that rests on several fits, and tables with a few rows a fit."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..arrays import Bools, Ints, Objects
from ..errors import FitWarning, warn
from ..fit_arrays import FitArrays, Status
from ..fitting.fitted import BatchFits
from ..fitting.result_index import TableRows
from ..tables.columns import Labels


class Statuses(NamedTuple):
    """A status and message for each group, or for each (group, test)."""

    status: Ints
    message: Objects

    @classmethod
    def of(cls, fits: FitArrays) -> "Statuses":
        """Return the fits' own."""
        return cls(fits.status, fits.message)

    @classmethod
    def side_by_side(cls, each_test: Sequence["Statuses"]) -> "Statuses":
        """Join the statuses of several tests along a last axis."""
        return cls(*(np.stack(arrays, axis=-1) for arrays in zip(*each_test, strict=True)))

    def adding(self, other: "Statuses | FitArrays", prefix: str | Objects = "") -> "Statuses":
        """Take on another's status where it is graver, with a prefix that says whose it is."""
        graver = other.status > self.status
        message = np.broadcast_to(self.message, graver.shape).copy()
        prefixes = np.broadcast_to(np.array(prefix, dtype=object), graver.shape)
        message[graver] = prefixes[graver] + other.message[graver]
        return Statuses(np.maximum(self.status, other.status), message)

    def marking(self, where: Bools, status: Status, message: str) -> "Statuses":
        """Give some results a status, unless theirs is as grave."""
        if not where.any():
            return self
        return self.adding(Statuses(where * status, np.full(where.shape, message, dtype=object)))


def listed_rows(
    model: BatchFits, formula: int, listed: Bools, columns: dict[str, Any], statuses: Statuses
) -> TableRows:
    """Return a row for each `listed` cell of (G, tests) columns, or of what broadcasts to them.

    A fit of a batch that failed, or has nothing listed, keeps one row of NaN.
    """
    fits = model.by_formula[formula].fits
    listed = listed & ~fits.failed[:, None]
    group, test = np.nonzero(listed)
    bare = np.flatnonzero(~listed.any(axis=1) & model.is_batch)

    def cells(values: Any, filler: Any) -> Any:
        own = np.broadcast_to(values, listed.shape)[group, test]
        return np.concatenate([own, np.broadcast_to(filler, bare.shape)]) if len(bare) else own

    rows = {
        name: Labels(cells(column.codes, -1), column.values)
        if isinstance(column, Labels)
        else cells(column, np.nan)
        for name, column in columns.items()
    }
    status, message = (
        cells(statuses.status, fits.status[bare]),
        cells(statuses.message, fits.message[bare]),
    )
    return TableRows(formula, np.concatenate([group, bare]), rows, status, message)


def finished(model: BatchFits, sections: Sequence[TableRows]) -> pd.DataFrame:
    """Return the table with its statuses, and warn of the rows that cannot be trusted."""
    doubtful, example = 0, ""
    for section in sections:
        assert section.status is not None and section.message is not None
        if (grave := section.status >= Status.NOT_CONVERGED).any():
            doubtful, example = doubtful + int(grave.sum()), section.message[grave.argmax()]
    table = model.table(sections, with_status=True)
    if doubtful:
        warn(
            FitWarning,
            f"{doubtful:,} of {len(table):,} rows rest on a fit that failed, is separated or did "
            f"not converge; see fit_status and fit_message. {example}",
        )
    return table
