"""Notice the frames of `impute` and `match_propensity` about to be fitted as a plain sample."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from ..errors import DataWarning, warn
from .grouping import Grouped


def warn_of_stacked_copies(data: Grouped, subset: object) -> None:
    """Warn if equally large imputations are neither told apart by a key nor chosen among."""
    if "imputation" not in data.table.names or "imputation" in {*data.keys, *data.not_in_dot}:
        return
    column = data.table.series("imputation")
    if not pd.api.types.is_integer_dtype(column) or "imputation" in str(subset):
        return
    sizes = column.value_counts()
    if len(sizes) > 1 and sizes.nunique() == 1:
        warn(
            DataWarning,
            f"The data hold {len(sizes):,} imputations, and fitting them as one sample makes the "
            "standard errors far too small. Add by='imputation', and pool() the fits.",
        )


def warn_of_unused_weights(data: Grouped, options: Mapping[str, Any]) -> None:
    """Warn if matched rows have unequal weights, and a built-in model is given none."""
    is_matched = ".weights" in data.table.names and ".subclass" in data.table.names
    if not is_matched or options.get("weights") is not None or callable(options.get("model")):
        return
    if data.table.series(".weights").nunique() > 1:
        warn(
            DataWarning,
            "These matched rows have unequal weights, and are not balanced without them. Pass "
            "weights='.weights'.",
        )
