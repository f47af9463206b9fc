"""The rows that a fit may use: those that meet its subset, and have the values that it needs."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Bools
from ..data.grouping import Grouped
from ..data.values import Coded, Values
from ..errors import FormulaError
from ..formula.expressions import Expression
from ..formula.parser import Parser
from .variables import Memory, evaluate


def _values(data: Grouped, variable: Expression) -> Values:
    return evaluate(variable, data.table, data.groups, Memory(), learning=True)


def meeting(data: Grouped, condition: Expression) -> Bools:
    """Return the rows in which a condition is true. As in R, a gap is not."""
    values = _values(data, condition)
    if isinstance(values, Coded) and values.origin == "bool":
        return values.codes == 1
    if (values.gaps is not None and values.gaps.all()) or (
        condition.learns and not data.table.rows
    ):
        return np.zeros(data.table.rows, dtype=bool)
    raise FormulaError(f"subset must be true or false in each row, but {condition.label} is not.")


def usable_rows(
    data: Grouped, parser: Parser, subset: str | None, needed: Sequence[Expression]
) -> Bools | None:
    """Return the rows that meet the subset and have what is needed, or None if all may serve."""
    masks = [] if subset is None else [meeting(data, parser.expression(subset))]
    for variable in needed:
        if (gaps := _values(data, variable).gaps) is not None:
            masks.append(~gaps)
    return np.logical_and.reduce(masks) if masks else None
