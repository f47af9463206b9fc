"""How alike the treated and the controls are, before and after matching."""

import copy
import itertools
from collections.abc import Hashable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.typing import DataFrameGroupBy

from ..argument_types import ColumnNames, Data
from ..arrays import Bools, Floats
from ..data.grouping import Grouped, group
from ..data.table import Table, as_frame, as_numbers
from ..data.text import check_factor
from ..data.values import Coded, Values
from ..design.comparisons import check_comparisons
from ..design.term_columns import check_width
from ..design.variables import Memory, any_gaps, evaluate, sources
from ..errors import ArgumentError, ArgumentTypeError, DataError, FormulaError, public
from ..formula.environment import environment
from ..formula.expressions import Expression
from ..formula.parser import Formula, Parser
from ..groups import Groups
from ..tables.columns import Labels, make_table
from .treatment import arms, treatment_levels


def read_formula(data: Grouped, formula: Any, env: Any) -> Formula:
    """Parse ``treatment ~ covariates``."""
    if not isinstance(formula, str):
        raise ArgumentTypeError(f"formula must be text, such as 'A ~ x1 + x2'; got {formula!r}.")
    env = environment([formula], data.table.names, env, data.table.rows)
    parsed = Parser(data.table.names, data.not_in_dot, env).parse(formula)
    if parsed.outcome.learns:
        raise FormulaError(f"Make the treatment {parsed.outcome.label} a column first.")
    return parsed


class _Stage:
    """The rows before or after matching. Group g's controls are cell 2g.

    A row needs all variables but the `optional` ones, which cannot have been matched on.
    """

    def __init__(
        self,
        table: Table,
        groups: Groups,
        arm: Floats,
        memories: dict[Expression, Memory],
        learning: bool,
        optional: set[Expression],
    ) -> None:
        needed = memories.keys() - optional
        gaps = any_gaps(values for v in needed for values in sources(v, table))
        groups = groups.keeping(~np.isnan(arm) if gaps is None else ~np.isnan(arm) & ~gaps)
        self.values = {v: evaluate(v, table, groups, m, learning) for v, m in memories.items()}
        if (gaps := any_gaps(self.values[v] for v in needed)) is not None:
            groups = groups.keeping(~gaps)
        self.cells = Groups(
            np.where(groups.member, 2 * groups.codes + (arm == 1), -1), 2 * groups.count
        )
        self.weights = np.ones(table.rows)

    def without(self, gaps: Bools | None) -> "_Stage":
        """Return the stage less some rows."""
        other = copy.copy(self)
        other.cells = self.cells if gaps is None else self.cells.keeping(~gaps)
        return other

    def moments(self, x: Floats) -> tuple[Floats, Floats]:
        """Return the (groups, 2) weighted means and unbiased variances."""
        share = self.weights / self.cells.spread(self.cells.sum(self.weights))
        mean = np.where(self.cells.sizes > 0, self.cells.sum(share * x), np.nan)
        squares = self.cells.sum(share * (x - self.cells.spread(mean)) ** 2)
        variance = np.where(np.isnan(mean), np.nan, squares / (1 - self.cells.sum(share**2)))
        return mean.reshape(-1, 2), variance.reshape(-1, 2)


class _Covariate(NamedTuple):
    name: str
    before: Floats
    after: Floats


def _pieces(before: Values, after: Values) -> list[_Covariate]:
    """Return a variable's columns: one for every level of a factor, the baseline too."""
    if isinstance(before, Coded) and before.origin != "bool" and isinstance(after, Coded):
        check_factor(before)
        levels = before.used()
        check_width(len(levels), before.label)
        old, new = before.on_levels(levels).codes, after.on_levels(levels).codes
        return [
            _Covariate(f"{before.label}[{v}]", old == i, new == i) for i, v in enumerate(levels)
        ]
    numbers = as_numbers(before)
    return [
        _Covariate(f"{before.label}[{i}]" if numbers.matrix else before.label, *pair)
        for i, pair in enumerate(zip(numbers.arrays, as_numbers(after).arrays, strict=True))
    ]


def _compared(formula: Formula, before: _Stage, after: _Stage) -> Iterator[tuple[str, Any]]:
    """Yield each covariate's name and comparison, on the rows that have it."""
    pieces = {v: _pieces(before.values[v], after.values[v]) for v in formula.right.variables}
    for term in formula.right.terms:
        stages = [s.without(any_gaps(s.values[v] for v in term)) for s in (before, after)]
        for product in itertools.product(*(pieces[variable] for variable in term[::-1])):
            names, *both = zip(*product[::-1], strict=True)
            old, new = (np.prod(x, axis=0, dtype=float) for x in both)
            yield ":".join(names), _compare(old, new, *stages)


def _compare(x: Floats, matched: Floats, before: _Stage, after: _Stage) -> dict[str, Floats]:
    both = {"before": before.moments(x), "after": after.moments(matched)}
    mean, variance = both["before"]
    other = before.cells.any((x != 0) & (x != 1))
    binary = ~(other[::2] | other[1::2])
    rounding = 1e-12 * np.abs(mean[:, 1])
    variance = np.where(binary[:, None], mean * (1 - mean), variance)
    # Where the treated do not vary, the two arms' pooled deviation is the unit.
    varies = variance[:, 1] > np.where(binary, rounding, rounding**2)
    unit = np.sqrt(np.where(varies, variance[:, 1], np.abs(np.nansum(variance, axis=1)) / 2))
    columns = {}
    for when, (mean, _) in both.items():
        difference = mean[:, 1] - mean[:, 0]
        columns[f"smd_{when}"] = np.where(np.abs(difference) <= rounding, 0, difference / unit)
    for when, (_, variance) in both.items():
        ratio = variance[:, 1] / variance[:, 0]
        columns[f"variance_ratio_{when}"] = np.where(binary, np.nan, ratio)
    for when, (mean, _) in both.items():
        columns[f"mean_treated_{when}"], columns[f"mean_control_{when}"] = mean[:, 1], mean[:, 0]
    for when, stage in (("before", before), ("after", after)):
        columns[f"n_treated_{when}"] = stage.cells.sizes[1::2]
        columns[f"n_control_{when}"] = stage.cells.sizes[::2]
    return columns


@public
def balance(
    data: Data,
    matched: Data,
    formula: str,
    *,
    treated: Hashable = None,
    by: ColumnNames = None,
    env: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """Compare the treated with the controls on each covariate, before and after matching.

    The numbers are those of ``summary(matchit(...))`` in R. Both standardised differences divide
    by the standard deviation of the treated rows of `data`, so that only the means change.

    Parameters
    ----------
    data : DataFrame or DataFrameGroupBy
        The rows before matching. Grouped data gives the balance within each group.
    matched : DataFrame
        The result of `match_propensity`. Its ``.weights``, if any, are used.
    formula : str
        ``"treatment ~ covariates"``; it may name covariates that were not matched on.
    treated, by, env
        As in `match_propensity`.

    Returns
    -------
    DataFrame
        One row a covariate or level: ``term smd_before smd_after``, then the variance ratios,
        means and numbers of rows.

    Examples
    --------
    >>> import tidymodels_py as tm
    >>> data = tm.datasets.exposure()
    >>> matched = tm.match_propensity(data, "A ~ x1 + x2", caliper=0.25)
    >>> tm.balance(data, matched, "A ~ x1 + x2")[["term", "smd_before", "smd_after"]].round(2)
      term  smd_before  smd_after
    0   x1       -0.52      -0.04
    1   x2        0.35      -0.04
    """
    grouped = group(data, by)
    if isinstance(matched, DataFrameGroupBy):
        if not grouped.has_keys:
            raise ArgumentError("matched is grouped, but data is not; group data in the same way.")
        matched = matched.obj
    table, parsed = Table(as_frame(matched, "matched")), read_formula(grouped, formula, env)
    if not parsed.right.terms:
        raise FormulaError(f"{formula!r} has no covariates to compare.")
    for variable in parsed.variables:
        check_comparisons(variable, grouped.table)
    treatment = evaluate(parsed.outcome, grouped.table)
    levels = treatment_levels(treatment, treated)
    memories = {variable: Memory() for variable in parsed.right.variables}
    optional = {v for v in memories if any_gaps(sources(v, table)) is not None}
    before = _Stage(
        grouped.table, grouped.groups, arms(treatment, levels), memories, True, optional
    )
    arm = arms(evaluate(parsed.outcome, table), levels)
    groups, weights = grouped.route(table.frame, strict=True), np.ones(table.rows)
    if ".weights" in table.names:
        weights = table.numbers(".weights").arrays[0]
        if not (np.isfinite(weights) & (weights >= 0)).all():
            raise DataError("The .weights of matched must be numbers, 0 or more, without gaps.")
    after = _Stage(table, groups.keeping(weights > 0), arm, memories, False, optional)
    after.weights = weights

    found = dict(_compared(parsed, before, after))
    which, term = np.divmod(np.arange(groups.count * len(found)), len(found))
    columns = {
        name: np.stack([row[name] for row in found.values()], axis=1).ravel()
        for name in next(iter(found.values()))
    }
    return make_table({"term": Labels(term, list(found)), **columns}, grouped.keys.take(which))
