"""Read the left side of a matching formula."""

from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..data.values import Coded, Values, factorized
from ..errors import ArgumentError, DataError, listing

_NAMES_OF_CONTROLS = frozenset(["control", "none", "placebo", "unexposed", "untreated"])


def treatment_levels(values: Values, treated: Any) -> list[Any]:
    """Return the control level and the treated level, by default the last."""
    coded = _coded(values)
    levels = coded.levels if len(coded.levels) == 2 else coded.used()
    if len(levels) != 2:
        raise DataError(
            f"The treatment {values.label} must have two levels, but has "
            f"{listing(levels, 4) or 'none'}."
        )
    if treated is not None:
        if treated not in levels:
            raise ArgumentError(f"treated must be one of {listing(levels)}; got {treated!r}.")
        return levels if treated == levels[1] else levels[::-1]
    if coded.origin == "text" and str(levels[1]).lower() in _NAMES_OF_CONTROLS:
        raise ArgumentError(
            f"The last level of {values.label} counts as treated, and that is {levels[1]!r}. "
            f"Say which is meant, as in treated={levels[0]!r}."
        )
    return levels


def arms(values: Values, levels: list[Any]) -> Floats:
    """Return 1 for a treated row, 0 for a control and NaN for any other."""
    codes = _coded(values).on_levels(levels).codes
    return np.where(codes < 0, np.nan, codes)


def _coded(values: Values) -> Coded:
    if isinstance(values, Coded):
        return values
    if len(values.arrays) > 1:
        raise DataError(f"The treatment {values.label} must be one column.")
    return factorized(pd.Series(values.arrays[0], copy=False), values.label)
