"""Which estimates cannot be pooled over their imputations, and why."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..arrays import Bools, Ints, Objects
from ..errors import listing
from ..fit_arrays import Status
from ..groups import Groups
from .estimates import ESTIMANDS, alike, first_rows, statuses


class Doubts(NamedTuple):
    """For each pooled row: whether it is listed and can be computed, and its status."""

    listed: Bools
    sound: Bools
    status: Ints
    message: Objects


def _fit_columns(labels: list[Any]) -> list[Any]:
    """Return the labels that name a fit, as against one of its rows."""
    if "formula" in labels:
        return labels[: labels.index("formula") + 1] + [n for n in labels if n == "response"]
    return labels[: next((i for i, name in enumerate(labels) if name in ESTIMANDS), len(labels))]


def _gravest_rows(groups: Groups, status: Ints) -> Ints:
    """Return each group's first row of its gravest status."""
    rows = first_rows(groups)
    for level in np.flatnonzero(np.bincount(status)[1:]) + 1:
        own = np.flatnonzero(status == level)[::-1]
        rows[groups.codes[own]] = own
    return rows


def _may_be_recoded(fits: Groups, status: Ints, labels: list[Any]) -> Bools:
    """Return the models in which a term that some imputations lack changes what the others mean.

    That is so if it is aliased, or a baseline. Only the fits of one batch tell of a lost baseline.
    """
    if "term" not in labels or "contrast" in labels:  # what a contrast means is in its label
        return np.zeros(fits.count, dtype=bool)
    odd = fits.any((status == Status.ALIASED) | (status == Status.BASELINE_CHANGED))
    return odd if "formula" in labels else odd | ~fits.any(status == Status.SEPARATION)


def doubts(
    table: pd.DataFrame, labels: list[Any], over: Any, cells: Groups, usable: Bools, times: int
) -> Doubts:
    """Judge each of the `cells`, which should have a `usable` row from each of `times` imputations.

    To pool only the imputations that gave an estimate would bias it, so all must.
    """
    status, first = statuses(table), first_rows(cells)
    counts = cells.sum(usable & (status != Status.NOT_CONVERGED)).astype(np.intp)
    sound, listed = counts == times, np.ones(cells.count, dtype=bool)
    message = np.full(cells.count, "", dtype=object)
    if sound.all() and not status.any():
        return Doubts(listed, sound, status[first], message)
    fit_columns = _fit_columns(labels)
    fits = alike(table, fit_columns)
    fit = fits.codes[first]
    uneven = Groups(fit, fits.count).any((counts > 0) & ~sound)
    recoded = (uneven & _may_be_recoded(fits, status, labels))[fit] & sound
    # A row that an imputation lacks is explained by the other rows of that imputation's fit.
    cause = _gravest_rows(cells, status)
    cause = np.where(cells.sizes < times, _gravest_rows(fits, status)[fit], cause)
    named = table[[name for name in labels if name not in fit_columns]].take(first).notna()
    unnamed = ~named.any(axis=1) | ~named.filter(["term"]).all(axis=1)
    blank = unnamed.to_numpy() & (counts == 0)  # the one row that a failed fit has
    listed = ~(blank & Groups(fit, fits.count).any(~blank)[fit])

    for count in np.unique(counts[~sound]):
        lacking = f"{times - count} of {times} imputations give no estimate with an error"
        message[counts == count] = f"Not pooled: {lacking}. "
    message[recoded] = "Not pooled: the imputations differ in the terms that they estimate. "
    own = status[cause]
    if "fit_message" in table and (told := own > 0).any():
        rows = table.take(cause[told])
        which, names = pd.factorize(rows[over], use_na_sentinel=False)
        prefixes = np.array([f"In {over} {listing([name])}: " for name in names], dtype=object)
        message[told] += prefixes[which] + rows["fit_message"].fillna("").to_numpy(dtype=object)
    sound &= ~recoded
    message = pd.Series(message).str.strip().to_numpy(dtype=object)
    return Doubts(listed, sound, np.where(~sound & (own == 0), Status.FAILED, own), message)
