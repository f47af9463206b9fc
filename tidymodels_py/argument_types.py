"""The types of the arguments that many public functions share."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    import dask.dataframe as dd
    import pandas as pd
    import polars as pl
    import pyarrow as pa
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Frame: TypeAlias = "pd.DataFrame | pl.DataFrame | pl.LazyFrame | pa.Table | pa.RecordBatch"
MaybeFrame: TypeAlias = "Frame | None"
#: A frame that may be grouped. `batch_fit` takes a Dask frame too.
Data: TypeAlias = "Frame | pd.api.typing.DataFrameGroupBy | dd.DataFrame"
Formulas: TypeAlias = "str | Iterable[str] | Mapping[Hashable, str] | Frame"
#: The name of no column, of one, or of several.
ColumnNames: TypeAlias = Hashable | Sequence[Hashable] | None
#: Where a plot draws, and what it returns: the Axes of one panel, or else the Figure.
Where: TypeAlias = "Axes | None"
Drawn: TypeAlias = "Axes | Figure"
