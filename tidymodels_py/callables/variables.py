"""Give patsy our own terms and variables, so that a callable's formula means what ours does.

They are evaluated on the rows that the callable hands to patsy, so it may change those first.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import patsy
from patsy.builtins import C

from ..arrays import Bools
from ..data.table import Table, as_numbers
from ..data.values import Coded, Numbers, Values
from ..design.factors import with_reference
from ..design.term_columns import coded_in_full
from ..design.variables import Memory, any_gaps, evaluate, sources
from ..errors import DataError, FormulaError, listing
from ..formula.expressions import Expression
from ..formula.parser import Formula
from ..formula.terms import RightSide
from ..groups import Groups


def variables_of(formula: Formula) -> list[Expression]:
    """Return all that a formula reads, the outcome first."""
    return [formula.outcome, *formula.right.variables, *formula.right.offsets]


def complete_rows(formula: Formula, table: Table) -> Bools:
    """Return the rows that have all that a formula needs."""
    read: list[Values] = []
    for variable in variables_of(formula):
        read += sources(variable, table) if variable.learns else [evaluate(variable, table)]
    gaps = any_gaps(read)
    return np.ones(table.rows, dtype=bool) if gaps is None else ~gaps


def _table(data: Any) -> Table:
    return Table(data if isinstance(data, pd.DataFrame) else pd.DataFrame(data))


def _check_margins(right: RightSide, factors: set[Expression]) -> None:
    """Refuse an interaction to which patsy would give more columns than R does.

    R takes ``x`` to be in the model once ``x:z`` is, and so gives ``a`` in ``x:a`` contrasts.
    """
    full = coded_in_full(right, factors)
    for place, term in enumerate(right.terms):
        for factor in (v for v in term if v in factors and len(term) > 1 and (term, v) not in full):
            margin = set(term) - {factor}
            beyond = [set(other) - margin for other in right.terms[:place] if margin <= set(other)]
            if beyond and not any(own <= factors for own in beyond):
                lacking = ":".join(v.label for v in term if v in margin)
                raise FormulaError(
                    f"Without the term {lacking}, patsy would fit another model than R does for "
                    f"{':'.join(v.label for v in term)}. Add {lacking} to the formula."
                )


@dataclass(eq=False)
class Reading:
    """One use of a formula by patsy, and what it learned from the rows.

    `outcome_levels` start as those of the whole data, so that every group models the same one.
    """

    formula: Formula
    outcome_levels: list[Any]
    #: The rows of the fit, as patsy got them and as a table.
    data: Any = None
    trained: Table | None = None
    #: A hash of the labels of the complete rows.
    rows: int | None = None
    memories: dict[Expression, Memory] = field(default_factory=dict)
    #: Each variable on the rows of the fit; a factor has only the levels of the complete ones.
    values: dict[Expression, Values] = field(default_factory=dict)

    @property
    def outcome(self) -> Values | None:
        """The outcome, once it is learned."""
        return self.values.get(self.formula.outcome)

    def terms(self) -> patsy.ModelDesc:
        """Return the formula as patsy describes one."""
        right = self.formula.right
        variables = {variable: Variable(variable, self) for variable in right.variables}
        terms = [patsy.Term([variables[v] for v in term]) for term in right.terms]
        left = patsy.Term([Variable(self.formula.outcome, self, is_outcome=True)])
        return patsy.ModelDesc([left], [patsy.INTERCEPT, *terms] if right.intercept else terms)

    def learn(self, data: Any) -> None:
        """Learn knots, means and levels from the complete rows, as the built-in models do."""
        table = _table(data)
        everyone, complete = Groups.single(table.rows), complete_rows(self.formula, table)
        values = self.values
        for variable in (self.formula.outcome, *self.formula.right.variables):
            seen = everyone if variable.program.in_order else everyone.keeping(complete)
            memory = self.memories[variable] = Memory()
            values[variable] = evaluate(variable, table, seen, memory, learning=True)
        _check_margins(self.formula.right, {v for v in values if isinstance(values[v], Coded)})
        if (gaps := any_gaps(values.values())) is not None:
            complete &= ~gaps
        if not complete.any():
            raise DataError("There are no complete rows.")
        self.data, self.trained = data, table
        self.rows = int(
            pd.util.hash_array(table.frame.index.to_numpy()[complete], categorize=False).sum()
        )
        for variable, own in values.items():
            if isinstance(own, Coded):
                coded = with_reference(own)
                levels = self._levels(variable, coded.take(np.flatnonzero(complete)))
                values[variable] = coded.on_levels(levels)

    def _levels(self, variable: Expression, coded: Coded) -> list[Any]:
        used = coded.used()
        if variable is self.formula.outcome and set(used) <= set(self.outcome_levels):
            return self.outcome_levels
        return coded.levels if coded.origin == "bool" else used


@dataclass(eq=False)
class Variable:
    """One variable, with the methods of patsy's factor protocol."""

    expression: Expression
    reading: Reading
    is_outcome: bool = False
    origin = None

    def name(self) -> str:
        return self.expression.label

    def memorize_passes_needed(self, state: dict[str, Any], eval_env: Any) -> int:
        return int(self.is_outcome)  # one pass learns for all the variables

    def memorize_chunk(self, state: dict[str, Any], which_pass: int, data: Any) -> None:
        self.reading.learn(data)

    def memorize_finish(self, state: dict[str, Any], which_pass: int) -> None:
        """A frame is one chunk, so all is learned by now."""

    def on_new_rows(self, table: Table, strict: bool) -> Values:
        """Evaluate it as it was learned. A new level is an error if `strict`, and else a gap."""
        expression, reading = self.expression, self.reading
        known, memory = reading.values[expression], reading.memories[expression]
        if isinstance(known, Coded) and expression.source is None:
            values: Values = table.coded(expression.columns[0])
        else:
            groups = Groups.single(table.rows)
            values = evaluate(expression, table, groups, memory, False, reading.trained, strict)
        if isinstance(known, Numbers) or isinstance(values, Numbers):
            return as_numbers(values)
        if strict and (unseen := [v for v in values.used() if v not in known.levels]):
            raise DataError(
                f"{expression.label} has the level {listing(unseen[:1])} in the new data, but the "
                f"model was fitted on {listing(known.levels)} only."
            )
        return values.on_levels(known.levels)

    def eval(self, state: dict[str, Any], data: Any) -> Any:
        known, is_new = self.reading.values[self.expression], data is not self.reading.data
        try:
            values = self.on_new_rows(_table(data), strict=is_new)
        except FormulaError:  # a rank or a lag has values for the rows of the fit only
            if is_new:
                raise
            values = known
        if isinstance(values, Numbers):
            return np.column_stack(values.arrays)
        # statsmodels would model the first level of an outcome, and R models the second.
        if self.is_outcome:
            return np.where(values.codes < 0, np.nan, values.codes)
        # patsy would name a column after the repr of an interval or a date.
        names = [level if isinstance(level, int | float) else str(level) for level in values.levels]
        levels = pd.Categorical.from_codes(values.codes, pd.Index(names, dtype=object))
        return C(levels, getattr(known, "contrast", None))
