"""Read the column that puts rows in order, as ``order=`` names it."""

import pandas as pd

from ..errors import DataError, listing
from .table import Table, named_column
from .text import sorts_by_time


def order_values(table: Table, order: str) -> pd.Series:
    """Return the column, or raise if it has gaps or no known order."""
    values = table.series(named_column(table, "order", order)).reset_index(drop=True)
    if lacking := int(values.isna().sum()):
        raise DataError(f"The order {order} is missing in {lacking:,} rows; drop or fill them.")
    if isinstance(values.dtype, pd.CategoricalDtype):
        if values.dtype.ordered:
            return values
        values = values.astype(values.dtype.categories.dtype)
    held = pd.api.types.infer_dtype(values)
    if held in ("mixed", "mixed-integer", "complex") or (
        held == "string" and len(values) and not sorts_by_time(values.unique().tolist())
    ):
        raise DataError(
            f"The order of values such as {listing(values[:1])} in {order} is unknown. Convert the "
            "column with pd.to_datetime or pd.to_numeric, or make it an ordered pd.Categorical."
        )
    return values
