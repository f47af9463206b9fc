"""New rows as a fit reads them: which it cannot predict and why, and what each weighs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..arrays import Bools, Floats, Ints, Objects
from ..data.table import Table
from ..design.matrix import Rows
from ..errors import DataError, DataWarning, FitWarning, warn
from ..fit_arrays import Status
from ..fitting.fitted import FormulaFits
from ..fitting.result_index import message_labels
from ..groups import Groups
from ..tables.columns import Labels, taken
from .estimability import Dependencies

#: Why some rows have no prediction, and which rows those are.
Reasons = dict[str, Bools]

_NOT_ESTIMABLE = (
    "The fit cannot estimate this row, which needs an aliased term, as an empty cell does."
)


def predictable(fitted: FormulaFits, table: Table, groups: Groups, strict: bool) -> Rows:
    """Encode new rows. One that has no prediction is in no group, and `Rows.reasons` says why.

    With `strict`, a level that the fit has not seen is an error.
    """
    rows = fitted.design.encode(table, groups, strict)
    dependencies = Dependencies.of(fitted)
    if dependencies is None:
        return rows
    broken = dependencies.broken_rows(rows, fitted.estimator.n_jobs)
    reasons = rows.reasons | {_NOT_ESTIMABLE: broken}
    return replace(rows, groups=rows.groups.keeping(~broken), reasons=reasons)


def warn_of_lost_rows(reasons: Sequence[Reasons]) -> None:
    """Count the rows that some formula cannot predict."""
    found = [(why, rows) for own in reasons for why, rows in own.items() if rows.any()]
    if found:
        count = np.logical_or.reduce([rows for _, rows in found]).sum()
        why, rows = min(found, key=lambda pair: pair[1].argmax())
        warn(
            FitWarning,
            f"{count:,} of the new rows get NaN. For the first, at position {rows.argmax()}: {why}",
        )


def row_statuses(
    status: Ints, message: Objects, group: Ints, reasons: Reasons
) -> tuple[Ints, Labels]:
    """Give each row the status and message of its group's fit, or else the row's own reason."""
    texts = message_labels(np.append(message, [*reasons, "The row is in no group."]))
    status, position = np.append(status, -1)[group], group.copy()
    for own, rows in enumerate(reasons.values(), len(message)):
        status[rows], position[rows] = np.maximum(status[rows], Status.ALIASED), own
    return status, taken(texts, position)


def _weights_column(fitted: FormulaFits) -> str | None:
    """Name the column of a fit's weights. statsmodels keeps only their values."""
    if fitted.estimator.weights is not None:
        return str(fitted.estimator.weights)
    table, sample = fitted.design.table, fitted.design.sample
    assert sample.weights is not None
    used = sample.groups.member
    for name in table.names:
        numeric = table.series(name).dtype.kind in "iuf"
        if numeric and np.array_equal(table.numbers(name).arrays[0][used], sample.weights[used]):
            return name
    return None


def new_weights(fitted: FormulaFits, table: Table) -> Floats | float:
    """Return the precision of each new row, for its prediction interval."""
    sample = fitted.design.sample
    # Frequencies are no precisions, and statsmodels gives an unweighted model weights of 1.
    counts = 1 if sample.counts is None else sample.counts
    if sample.weights is None or (
        fitted.estimator.weights is None and (sample.weights == counts)[sample.groups.member].all()
    ):
        return 1.0
    name = _weights_column(fitted)
    if name is None or name not in table.names:
        remedy = "Make the weights a column" if name is None else f"Add the column {name!r}"
        warn(
            DataWarning,
            f"The model has weights, but the prediction intervals take each new row's to be 1. "
            f"{remedy} to give each its own.",
        )
        return 1.0
    weights = table.numbers(name).arrays[0]
    if (weights < 0).any():
        raise DataError(f"The weights {name} must be 0 or more, but newdata has {weights.min():g}.")
    return weights
