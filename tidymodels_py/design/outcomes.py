"""Code a formula's left side for a family, once, on the whole data."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Bools, Floats
from ..errors import ArgumentError, DataError, FormulaError, listing
from ..families import Family
from ..formula.parser import Formula
from .factors import with_reference
from .table import as_numbers
from .values import Coded, Numbers, Values, check_not_measurements, factorized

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


def _levels(values: Values, reference: Any, fixed: bool) -> Coded:
    """Return the outcome as the levels that occur, the baseline first."""
    if isinstance(values, Numbers):
        values = factorized(pd.Series(values.arrays[0]), values.label)
    check_not_measurements(values)
    values = with_reference(values)
    used = values.levels if fixed or len(values.levels) == 2 else values.used()
    values = values.on_levels(used)
    return values if reference is None else values.with_baseline(reference)


def _classes(values: Values, reference: Any, fixed: bool) -> Response:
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


def _counts(values: Numbers, family: Family) -> Response:
    if family.name != "binomial" or len(values.arrays) != 2:
        raise DataError(
            f"The outcome {values.label} has {len(values.arrays)} columns. Only a binomial model "
            "takes two, as cbind(successes, failures), and only least squares takes several "
            "outcomes, as cbind(a, b). Otherwise list several formulas."
        )
    successes, failures = values.arrays
    trials = successes + failures
    share = np.where(np.isinf(trials), np.inf, successes / np.where(trials == 0, 1, trials))
    invalid = (successes < 0) | (failures < 0)
    share = np.where(invalid, np.minimum(successes, failures), share)
    found = invalid if invalid.any() else None
    return Response(Numbers(values.label, [share]), (), trials, found, "counts of 0 or more")


def check_ordinal(outcome: Values, formula: Formula, reference: Any) -> None:
    """Raise if an ordinal model cannot take this outcome, formula or reference."""
    if isinstance(outcome, Coded) and outcome.origin == "text":
        raise DataError(
            f"The outcome {outcome.label} is text, so the order of {listing(outcome.levels)} is "
            "unknown. Make it a pd.Categorical with the levels from lowest to highest."
        )
    if reference is not None:
        raise ArgumentError("An ordinal model has no reference: its levels have an order.")
    if not formula.right.intercept:
        raise FormulaError(f"The thresholds are the intercept, so {formula.text!r} must keep it.")


def response(values: Values, family: Family, reference: Any, fixed: bool) -> Response:
    """Read an outcome as the family needs it."""
    if isinstance(values, Numbers) and len(values.arrays) > 1:
        if reference is not None:
            raise ArgumentError(f"reference has no meaning for the counts {values.label}.")
        return _counts(values, family)
    if family.has_classes:
        return _classes(values, reference, fixed)
    binomial = family.name == "binomial"
    if isinstance(values, Coded) and not binomial:
        values = _read_numerals(values)
    if isinstance(values, Coded) or (binomial and reference is not None):
        result = _binary(values, reference, fixed)
    elif reference is not None:
        raise ArgumentError(f"reference needs an outcome with levels; {values.label} is numeric.")
    else:
        result = Response(values)
    if family.name == "gaussian":
        return result
    y = as_numbers(result.values).arrays[0]
    if binomial and not result.levels and not ((y > 0) & (y < 1)).any():
        result.levels = (0, 1)
    invalid = ~(family.allows(y) | np.isnan(y))
    if invalid.any():
        result.invalid = invalid
        result.rule = f"{family.outcome_range} for the {family.name} family"
        if binomial:
            result.rule += " (write factor(y) for two levels, or cbind(yes, no) for counts)"
    return result
