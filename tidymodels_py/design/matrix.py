"""A design matrix that is never built whole: each column is a recipe over the table's arrays."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..arrays import Array, Bools, Floats, Ints
from ..groups import Groups


class Multiplicand(NamedTuple):
    """An array with a value for each row; with a `level`, the indicator of that code."""

    values: Array
    level: int | None = None


@dataclass(frozen=True, eq=False)
class Column:
    """The product of some pieces. Formulas that share a column share this object."""

    pieces: tuple[Multiplicand, ...]

    def __reduce__(self) -> str | tuple[type, tuple[object, ...]]:
        return (Column, (self.pieces,)) if self.pieces else "INTERCEPT"


INTERCEPT = Column(())


def column_of(values: Floats) -> Column:
    """Return the column that holds these values."""
    return Column((Multiplicand(values),))


def gather(columns: list[Column], index: Ints | slice, shape: tuple[int, ...]) -> Floats:
    """Return the values of the columns at some rows, as an array (columns, *shape)."""
    out = np.empty((len(columns), *shape))
    taken: dict[int, Floats] = {}
    for target, column in zip(out, columns, strict=True):
        if not column.pieces:
            target.fill(1)
        for position, (values, level) in enumerate(column.pieces):
            part = taken.get(id(values))
            if part is None:
                direct = level is None and len(column.pieces) == 1 and values.dtype == out.dtype
                if direct and not isinstance(index, slice) and values.flags.c_contiguous:
                    taken[id(values)] = values.take(index, out=target, mode="wrap")
                    continue
                part = taken[id(values)] = values[index]
            factor = part if level is None else part == level
            if position:
                target *= factor
            else:
                target[...] = factor
    return out


@dataclass(eq=False)
class Rows:
    """Rows ready for a fit's coefficients. A row in no group cannot be predicted."""

    columns: list[Column]
    groups: Groups
    offset: Floats | None = None
    #: Why new rows without a gap were put in no group, and which rows.
    reasons: dict[str, Bools] = field(default_factory=dict)

    def dense(self, rows: Ints) -> Floats:
        """Return the (rows, columns) matrix of some rows."""
        return gather(self.columns, rows, rows.shape).T
