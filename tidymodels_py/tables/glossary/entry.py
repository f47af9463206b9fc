"""One entry of the glossary."""

from typing import Literal, NamedTuple

#: A count is int64, or float64 when it has gaps. A value keeps the type that it has in the data.
Dtype = Literal["float", "count", "text", "bool", "value"]


class Entry(NamedTuple):
    """An output column's dtype and meaning, and its name in R if that is not the dotted form."""

    dtype: Dtype
    meaning: str
    r_name: str | None = None
