"""What the whole data say about a callable's formula, and the frame that the callable gets."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..arrays import Bools
from ..data.grouping import Grouped
from ..data.table import Table
from ..data.text import check_factor
from ..data.values import Coded, Numbers, Values
from ..design.comparisons import check_comparisons
from ..design.factors import LocalLevels, with_reference
from ..design.variables import any_gaps, evaluate
from ..errors import DataWarning, FormulaError, listing, warn
from ..formula.expressions import Expression
from .formula import CallableFormula
from .variables import variables_of


def _warn_if_undefined(variable: Expression, values: Values, table: Table) -> None:
    if values.gaps is not None:
        known = any_gaps(table.values(name) for name in variable.columns)
        if count := (values.gaps if known is None else values.gaps & ~known).sum():
            warn(DataWarning, f"{variable.label} is NaN in {count} rows, which are left out.")


def survey(formula: CallableFormula, data: Grouped, strict: bool) -> list[tuple[str, Bools]]:
    """Fix the outcome's levels, and return a message with the groups that lack each baseline.

    With `strict`, the callable changes no column, so any fault is the call's.
    """
    parsed, table, notes = formula.parsed, data.table, []
    if parsed is None or formula.added:
        return []
    try:
        values = {v: evaluate(v, table) for v in variables_of(parsed) if not v.learns}
    except FormulaError as error:
        formula.doubt = error
        return []
    gaps = any_gaps(values.values())
    groups = data.groups if gaps is None else data.groups.keeping(~gaps)
    for variable, own in values.items():
        _warn_if_undefined(variable, own, table)
        if strict:
            check_comparisons(variable, table, groups.member)
        if isinstance(own, Coded):
            if strict:
                check_factor(own, groups.member)
            local = LocalLevels.learn(with_reference(own), groups, table.fixed)
            if variable is parsed.outcome:
                formula.outcome_levels = own.levels if len(own.levels) == 2 else local.levels
            if parsed.right.intercept and local.baseline_changed.any():
                message = f"No row has the baseline {listing(local.levels[:1])} of {local.label}."
                notes.append((message, np.broadcast_to(local.baseline_changed, groups.count)))
    return notes


def plain_frame(table: Table, formulas: Sequence[CallableFormula]) -> pd.DataFrame:
    """Return the frame with a unique index, and the formulas' numbers in dtypes that all read.

    Libraries stumble on ``pd.NA``, overflow small integers, and take objects for levels.
    """
    frame = table.frame.copy(deep=False)
    variables = [v for formula in formulas if formula.parsed for v in variables_of(formula.parsed)]
    if not frame.index.is_unique:
        frame.index = pd.RangeIndex(len(frame))
    for name in {column for v in variables for column in v.columns} & table.names.keys():
        series, values, own = table.series(name), table.values(name), table.names[name]
        held = pd.api.types.infer_dtype(series)
        if held == "integer" and values.gaps is None and series.dtype.kind == "i":
            frame[own] = series.to_numpy(dtype=np.int64)
        elif isinstance(values, Numbers) and not held.startswith(("date", "time", "period")):
            frame[own] = values.arrays[0]
        elif own not in frame.columns:  # a level of the index
            frame[own] = series.array
    return frame
