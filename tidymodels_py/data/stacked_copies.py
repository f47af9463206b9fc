"""Notice the stacked copies of `impute` when they are about to be fitted as one sample."""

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
