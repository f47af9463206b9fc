"""Choose the columns of an imputation, and read them as the chained equations need them."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Array, Bools, Floats
from ..data.grouping import Grouped
from ..data.labels import check_labels
from ..data.table import Table, named_column
from ..data.text import check_not_measurements
from ..data.values import Coded, Values
from ..errors import DataError, DataWarning, TooLargeError, warn
from ..groups import Groups

#: Text with more levels than this is taken for names, identifiers or free text.
MOST_LEVELS = 50
#: Each sweep fits a regression on all columns for each one with gaps, in every copy.
MOST_COEFFICIENTS = 1_000
_IDENTIFIER = re.compile(r"(?i:(^|[\W_])id)$|[a-z]I[dD]$")


@dataclass(eq=False)
class Variable:
    """One column, on the rows of the groups in their order.

    `values` are numbers, standardised in each group, or with `levels` the codes of so many levels.
    """

    name: str
    values: Array
    gaps: Bools
    levels: int = 0

    @property
    def width(self) -> int:
        """The number of coefficients that it has as a predictor."""
        return self.levels - 1 if self.levels else 1


def _standardised(values: Floats, groups: Groups) -> Floats:
    """Centre and scale each group's numbers; a group's only value becomes 0."""
    known = groups.keeping(~np.isnan(values))
    mean = groups.spread(known.mean(values))
    spread = groups.spread(np.sqrt(known.mean((values - mean) ** 2)))
    return (values - mean) / np.where(spread > 1e-13 * np.abs(mean), spread, np.inf)


def _variable(name: str, values: Values, groups: Groups) -> Variable:
    """Code a column. Numbers with only two values are levels."""
    if isinstance(values, Coded):
        gaps = values.codes < 0
        used = np.bincount(values.codes[~gaps], minlength=1) > 0
        return Variable(name, (np.cumsum(used) - 1)[np.maximum(values.codes, 0)], gaps, used.sum())
    numbers = values.arrays[0]
    gaps = np.isnan(numbers)
    least, most = np.nanmin(numbers), np.nanmax(numbers)
    if ((numbers == least) | (numbers == most) | gaps).all():
        return Variable(name, (numbers > least).astype(np.intp), gaps, 1 + int(most > least))
    return Variable(name, _standardised(numbers, groups), gaps)


def _why_unusable(variable: Variable, named: bool) -> str:
    """Say why a column can neither predict nor be predicted, if that is so."""
    if variable.levels == 1:
        return "it has only one value"
    if variable.levels > MOST_LEVELS:
        return f"it has {variable.levels:,} levels, and {MOST_LEVELS} is the most"
    if variable.levels > max((~variable.gaps).sum() / 2, 2):
        return "most of its values occur only once"
    if not (named or variable.levels) and _IDENTIFIER.search(variable.name):
        return "its name is that of an identifier"
    return ""


def _read(table: Table, name: str, groups: Groups) -> Variable | None:
    """Return a column, or None if it holds no numbers or levels."""
    table.series(name)  # which refuses a name that two columns have
    try:
        values = table.values(name).take(groups.order)
    except DataError:  # lists, complex numbers and the like
        return None
    if values.infinite is not None:
        raise DataError(f"{name} has infinite values; replace them with NaN, or exclude it.")
    if np.sum(0 if values.gaps is None else values.gaps) == len(groups.order):
        return None
    return _variable(name, values, Groups(groups.codes[groups.order], groups.count))


def _taking_part(table: Table, name: str, groups: Groups, named: bool) -> Variable | None:
    """Return a column, or None if it takes no part. For a `named` one that is an error."""
    variable = _read(table, name, groups)
    reason = "it holds no numbers or levels" if variable is None else _why_unusable(variable, named)
    if not reason:
        if isinstance(values := table.values(name), Coded):
            check_not_measurements(values)
            check_labels(values)
        return variable
    has_gaps, levels = table.series(name).isna().any(), 0 if variable is None else variable.levels
    if named and (has_gaps or levels != 1):  # a constant without gaps does no harm
        raise DataError(f"{name} cannot be used, since {reason}. Leave it out of columns.")
    if has_gaps:
        warn(DataWarning, f"{name} keeps its gaps, since {reason}.")
    elif MOST_LEVELS < levels <= table.rows / 2:  # clusters, and no identifier
        warn(DataWarning, f"{name} does not inform the imputations, since {reason}.")
    return None


def read_variables(data: Grouped, columns: Any, exclude: list[Any]) -> list[Variable]:
    """Return the columns that take part: those named, or else all that can."""
    table = data.table
    skipped = {named_column(table, "exclude", name) for name in exclude} | set(data.not_in_dot)
    if columns is None:
        names = [name for name in table.names if name not in skipped]
    else:
        names = list(dict.fromkeys(named_column(table, "columns", name) for name in columns))
        names = [name for name in names if name not in skipped]
    found = (_taking_part(table, name, data.groups, columns is not None) for name in names)
    variables = [variable for variable in found if variable is not None]
    width = 1 + sum(variable.width for variable in variables)
    for variable in variables:
        size = (width - variable.width) * variable.width
        if size > MOST_COEFFICIENTS and variable.gaps.any():
            raise TooLargeError(
                f"The model for {variable.name} would have {size:,} coefficients, and "
                f"{MOST_COEFFICIENTS:,} is the most. Name fewer columns, or merge some levels."
            )
    return variables
