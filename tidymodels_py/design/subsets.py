"""The rows that a fit may use: those that meet its subset, and have the values that it needs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..arrays import Bools
from ..data.grouping import Grouped
from ..data.table import Table
from ..data.values import Coded, Values
from ..errors import ArgumentError, DataError, FormulaError
from ..formula.environment import environment
from ..formula.expressions import Expression
from ..formula.parser import Parser
from ..groups import Groups
from .comparisons import check_comparisons
from .variables import Memory, evaluate


def _values(data: Grouped, variable: Expression) -> Values:
    return evaluate(variable, data.table, data.groups, Memory(), learning=True)


def check_subset(subset: Any) -> str | None:
    """Return the option `subset`, or raise unless it is text or None."""
    if not isinstance(subset, str | None):
        raise ArgumentError(
            f"subset must be text, such as 'age >= 18'; got {type(subset).__name__}."
        )
    return subset


def meeting(data: Grouped, condition: Expression) -> Bools:
    """Return the rows in which a condition is true. As in R, a gap is not."""
    values = _values(data, condition)
    if isinstance(values, Coded) and values.origin == "bool":
        met: Bools = values.codes == 1
        check_comparisons(condition, data.table, met)  # the other rows are left out, as gaps are
        return met
    if (values.gaps is not None and values.gaps.all()) or (
        condition.learns and not data.table.rows
    ):
        return np.zeros(data.table.rows, dtype=bool)
    raise FormulaError(f"subset must be true or false in each row, but {condition.label} is not.")


def filtered(data: Grouped, subset: Any, env: Any) -> Grouped:
    """Return only the rows that meet a subset, if there is one. Every group keeps its key."""
    if check_subset(subset) is None:
        return data
    names, groups = data.table.names, data.groups
    parser = Parser(names, env=environment([subset], names, env, data.table.rows))
    rows = np.flatnonzero(meeting(data, parser.expression(subset)))
    if not len(rows):
        raise DataError(f"No row meets the subset {subset!r}.")
    table = Table(data.table.frame.take(rows))
    table.source = data.table
    return replace(data, table=table, groups=Groups(groups.codes[rows], groups.count))


def usable_rows(
    data: Grouped, parser: Parser, subset: str | None, needed: Sequence[Expression]
) -> Bools | None:
    """Return the rows that meet the subset and have what is needed, or None if all may serve."""
    masks = [] if subset is None else [meeting(data, parser.expression(subset))]
    for variable in needed:
        if (gaps := _values(data, variable).gaps) is not None:
            masks.append(~gaps)
    return np.logical_and.reduce(masks) if masks else None
