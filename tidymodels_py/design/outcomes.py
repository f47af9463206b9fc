"""Code a formula's left side once, on the whole data."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Bools, Floats
from ..data.table import as_numbers
from ..data.text import check_factor
from ..data.values import Coded, Numbers, Values, factorized
from ..errors import ArgumentError, DataError, listing
from .factors import with_reference

MOST_CLASSES = 200


@dataclass(eq=False)
class Response:
    """An outcome before its rows are chosen: classes, or numbers with what is known of them."""

    values: Values
    levels: tuple[Any, ...] = ()
    trials: Floats | None = None
    #: The rows outside the family's range, and what the range is.
    invalid: Bools | None = None
    rule: str = ""
    #: When follow-up stops and starts, if `values` says whether it stops with an event.
    time: Floats | None = None
    entry: Floats | None = None


def _levels(values: Values, reference: Any, fixed: bool) -> Coded:
    """Return the outcome as the levels that occur, the baseline first."""
    if isinstance(values, Numbers):
        values = factorized(pd.Series(values.arrays[0]), values.label)
    check_factor(values)
    values = with_reference(values)
    used = values.levels if fixed or len(values.levels) == 2 else values.used()
    values = values.on_levels(used)
    return values if reference is None else values.with_baseline(reference)


def _one_column(values: Values) -> None:
    if isinstance(values, Numbers) and len(values.arrays) > 1:
        raise DataError(
            f"The outcome {values.label} has {len(values.arrays)} columns. Only a binomial model "
            "takes two, as cbind(successes, failures), and only least squares takes several "
            "outcomes, as cbind(a, b). Otherwise list several formulas."
        )


def class_outcome(values: Values, reference: Any, fixed: bool) -> Response:
    """Read an outcome of two or more levels."""
    _one_column(values)
    coded = replace(_levels(values, reference, fixed), origin="category")
    fractions = any(isinstance(level, float) for level in coded.levels)
    if len(coded.levels) > MOST_CLASSES or (isinstance(values, Numbers) and fractions):
        raise DataError(
            f"The outcome {values.label} looks like measurements, not classes: it has "
            f"{listing(coded.levels, 4)}. It may have {MOST_CLASSES} levels; write C() around "
            "it if fractions are meant as levels."
        )
    return Response(coded)


def _binary(values: Values, reference: Any, fixed: bool) -> Response:
    coded = _levels(values, reference, fixed)
    if len(coded.levels) != 2:
        remedy = "Merge them, or use model='mnlogit' or 'ordinal'." if len(coded.levels) > 2 else ""
        raise DataError(
            f"The outcome {values.label} must have two levels, but has "
            f"{listing(coded.levels) or 'none'}. {remedy}".strip()
        )
    events = as_numbers(replace(coded, origin="bool"))
    return Response(events, tuple(coded.levels))


def _read_numerals(values: Coded) -> Values:
    """As in R, text such as "2" and "7" is those numbers, not two levels that count as 0 and 1."""
    numbers = pd.to_numeric(pd.Series(values.used(), dtype=object), errors="coerce")
    if values.origin == "bool" or numbers.isna().any() or numbers.isin([0, 1]).all():
        return values
    if values.origin != "text":
        return as_numbers(values)  # an error: the user said that they are levels
    codes = values.on_levels(values.used()).codes
    return Numbers(values.label, [np.append(numbers.to_numpy(dtype=float), np.nan)[codes]])


def _counts(values: Numbers) -> Response:
    successes, failures = values.arrays
    trials = successes + failures
    share = np.where(np.isinf(trials), np.inf, successes / np.where(trials == 0, 1, trials))
    invalid = (successes < 0) | (failures < 0)
    share = np.where(invalid, np.minimum(successes, failures), share)
    found = invalid if invalid.any() else None
    return Response(Numbers(values.label, [share]), (), trials, found, "counts of 0 or more")


def numeric_outcome(values: Values, reference: Any, fixed: bool) -> Response:
    """Read an outcome as numbers. Two levels count as 0 and 1."""
    _one_column(values)
    values = _read_numerals(values) if isinstance(values, Coded) else values
    if isinstance(values, Coded):
        return _binary(values, reference, fixed)
    if reference is not None:
        raise ArgumentError(f"reference needs an outcome with levels; {values.label} is numeric.")
    return Response(values)


def survival_outcome(values: Values, reference: Any, fixed: bool) -> Response:
    """Read the columns of ``Surv``."""
    if reference is not None:
        raise ArgumentError(
            f"reference has no meaning for {values.label}; write Surv(time, status == 'dead')."
        )
    *entry, time, event = as_numbers(values).arrays
    return Response(Numbers(values.label, [event]), time=time, entry=entry[0] if entry else None)


def binomial_outcome(values: Values, reference: Any, fixed: bool) -> Response:
    """Read two levels, shares, or the counts of successes and failures."""
    if isinstance(values, Numbers) and len(values.arrays) == 2:
        if reference is not None:
            raise ArgumentError(f"reference has no meaning for the counts {values.label}.")
        return _counts(values)
    _one_column(values)
    if isinstance(values, Coded) or reference is not None:
        return _binary(values, reference, fixed)
    y = values.arrays[0]
    return Response(values, () if ((y > 0) & (y < 1)).any() else (0, 1))
