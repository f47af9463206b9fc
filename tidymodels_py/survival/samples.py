"""Read a formula such as ``Surv(time, event) ~ arm``, whose right side divides the rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Ints
from ..data.grouping import Grouped, group
from ..data.labels import check_labels
from ..data.values import Coded, Numbers
from ..design.comparisons import check_comparisons
from ..design.design import Design
from ..design.parts import Grouping, Parts
from ..design.variables import Memory, as_coded, evaluate
from ..errors import ArgumentTypeError, DataError, DataWarning, FormulaError, warn
from ..fitting.estimator import Estimator
from ..formula.environment import environment
from ..formula.expressions import Expression
from ..formula.parser import Parser
from ..formula.parts import Part
from ..models.cox import Cox
from ..tables.columns import Labels
from ..tables.roles import with_roles


def _levels(variable: Expression, data: Grouped) -> Coded:
    """Return each distinct value of a variable as a level."""
    if variable.source is None:
        return data.table.labels("formula", variable.columns[0])
    if variable.learns and data.has_keys:
        raise FormulaError(
            f"{variable.label} depends on the other rows, so its levels differ between the groups. "
            "Make it a column first."
        )
    check_comparisons(variable, data.table)
    values = evaluate(variable, data.table, data.groups, Memory(), learning=True)
    if isinstance(values, Numbers) and len(values.arrays) > 1:
        raise FormulaError(
            f"{variable.label} has several columns, so it names no samples. Band a measurement "
            "with cut(), or fit a Cox model."
        )
    check_labels(values)
    return as_coded(values)


def _report_failures(data: Grouped, design: Design, formula: str) -> None:
    """Raise if no group has rows to use, and warn if some have none."""
    empty, failure = design.sample.weighted.sizes == 0, design.sample.failure
    if len(empty) and not empty.any():
        return
    why = "There are no rows." if failure is None or not len(empty) else failure[empty.argmax()]
    if empty.all():
        raise DataError(f"Cannot use {formula[:200]!r}: {why}")
    first = data.describe(int(empty.argmax()))
    warn(DataWarning, f"{empty.sum():,} groups have no result. Where {first}: {why}")


@dataclass
class SurvivalSamples:
    """Follow-up whose rows are divided by the levels of the formula's `terms` and `strata`."""

    data: Grouped
    design: Design
    terms: dict[Expression, Coded]
    strata: dict[Expression, Coded]

    @classmethod
    def read(
        cls, data: Any, formula: Any, by: Any, weights: str | None = None, env: Any = None
    ) -> "SurvivalSamples":
        """Check the arguments, and leave out the rows with a gap."""
        if not isinstance(formula, str):
            raise ArgumentTypeError(
                "formula must be text, such as 'Surv(time, event) ~ arm'; "
                f"got {type(formula).__name__}."
            )
        grouped = group(data, by)
        table = grouped.table
        env = environment([formula], table.names, env, table.rows or None)
        parsed = Parser(table.names, grouped.not_in_dot, env).parse(formula, parts=True)
        right = parsed.right
        if parsed.parts | Part.STRATA != Part.SURVIVAL | Part.STRATA or right.offsets:
            raise FormulaError(
                "The formula must be like 'Surv(time, event) ~ arm', or '~ 1' for all rows "
                f"together; got {formula[:200]!r}."
            )
        terms = [variable for term in right.terms for variable in term]
        coded = [{own: _levels(own, grouped) for own in part} for part in (terms, right.strata)]
        known = np.ones(table.rows, dtype=bool)
        for values in (*coded[0].values(), *coded[1].values()):
            known &= values.codes >= 0
        complete = replace(grouped, groups=grouped.groups.keeping(known))
        estimator = Estimator(Cox(), weights=weights, env=env)
        ((_, design),) = estimator.designs(complete, [f"{parsed.outcome.text} ~ 1"])
        _report_failures(grouped, design, formula)
        return cls(grouped, design, *coded)

    def crossed(self, variables: dict[Expression, Coded]) -> Grouping:
        """Return the combinations of some variables' levels; of none, one level for all rows."""
        if variables:
            return Grouping.crossing("", list(variables.values()))
        return Grouping(
            "", np.zeros(self.data.table.rows, dtype=np.intp), (), np.zeros((1, 0), dtype=np.intp)
        )

    @property
    def stratified(self) -> Design:
        """The design with the strata."""
        return replace(self.design, parts=Parts(strata=self.crossed(self.strata)))

    def keys(self, groups: Ints, rows: Ints) -> pd.DataFrame:
        """Return the keys of some groups, and the levels of a row of each."""
        columns = {name: key.array.take(groups) for name, key in self.data.keys.items()}
        for variable, values in (self.terms | self.strata).items():
            if variable.source is None:  # the column itself keeps its dtype
                name = variable.columns[0]
                columns[name] = self.data.table.series(name).array.take(rows)
            else:
                columns[variable.label] = Labels(values.codes[rows], values.levels).expand()
        arms = [name for name in columns if name not in self.data.keys]
        return with_roles(pd.DataFrame(columns, index=pd.RangeIndex(len(groups))), {}, asked=arms)
