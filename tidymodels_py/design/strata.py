"""The stratum of each row, and the mean rows against which relative risks are measured."""

import numpy as np

from ..arrays import Floats, Ints
from ..data.table import Table
from ..formula.parts import Part
from ..groups import Groups
from .design import Design
from .matrix import Rows, column_of, gather


def strata_of(design: Design, rows: Rows, new: Table | None) -> tuple[Groups, Ints]:
    """Return the fitted rows of each group's strata, and which each of `rows` is in, or -1.

    `new` is the table of rows that were not fitted. An unknown stratum joins their `reasons`.
    """
    if design.parts.strata is None:
        return design.sample.weighted, rows.groups.codes
    cells, strata = design.parts.strata.within(design.sample.weighted), design.parts.strata
    if new is not None:
        strata = design.encode_parts(new, rows.groups, Part.STRATA).strata or strata
    cell = cells.find(rows.groups, strata)
    rows.reasons["The fit has no rows of this stratum."] = (
        rows.groups.member & (strata.codes >= 0) & (cell < 0)
    )
    return cells.rows, cell


def mean_rows(design: Design, cells: Groups, spare_indicators: bool) -> Floats:
    """Return the (columns, cells) means, as R has them.

    With `spare_indicators` that of a column of 0, 1 and -1 is 0, which keeps a baseline level.
    """
    weights, size = design.sample.weights, len(design.outcome.values)
    if weights is None or (spare_indicators and design.outcome.entry is not None):
        weights = np.ones(size)
    means, total = np.zeros((len(design.columns), cells.count)), cells.sum(weights)
    for mean, column in zip(means, design.columns, strict=True):
        (values,) = gather([column], slice(None), (size,))
        mean[:] = cells.sum(values * weights) / total
        if spare_indicators:
            mean[~cells.any((values != 0) & (np.abs(values) != 1))] = 0
    return means


def centred_rows(design: Design, rows: Rows, new: Table | None) -> Rows:
    """Measure rows from the mean fitted row of their stratum, as R's ``predict`` does."""
    cells, cell = strata_of(design, rows, new)
    means = mean_rows(design, cells, spare_indicators=design.parts.strata is None)
    x = gather(rows.columns, slice(None), cell.shape) - np.pad(means, ((0, 0), (0, 1)))[:, cell]
    offset = rows.offset
    if offset is not None and design.sample.offset is not None:
        offset = offset - design.sample.weighted.mean(design.sample.offset)[rows.groups.codes]
    return Rows([column_of(own) for own in x], rows.groups.keeping(cell >= 0), offset)
