"""Fill gaps with a value learned in each group, for all groups at once."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats, Ints
from ..data.changed_table import ChangedTable
from ..data.table import Table, named_column
from ..data.values import Coded, Numbers, Values
from ..errors import ArgumentError, ArgumentTypeError, listing
from ..groups import Groups

STRATEGIES = ("mean", "median", "most_frequent")


@dataclass(eq=False)
class Filling:
    """One column's value for each group: numbers, or positions among the training levels."""

    values: Values

    def apply(self, table: Table, name: str, groups: Groups) -> Values | None:
        """Return the column without its gaps, or None if it has none."""
        if isinstance(self.values, Numbers):
            numbers = table.numbers(name)
            if numbers.gaps is None:
                return None
            filled, rows = numbers.arrays[0].copy(), np.flatnonzero(numbers.gaps)
            filled[rows] = np.append(self.values.arrays[0], np.nan)[groups.codes[rows]]
            return Numbers(name, [filled])
        coded = table.values(name)
        coded = coded if isinstance(coded, Coded) else table.coded(name)
        if coded.gaps is None:
            return None
        coded = coded.on_levels(list(dict.fromkeys([*self.values.levels, *coded.levels])))
        codes = np.where(coded.codes < 0, self.values.take(groups.codes).codes, coded.codes)
        return replace(coded, codes=codes, origin=self.values.origin)


def _most_frequent(coded: Coded, groups: Groups) -> Ints:
    """Return each group's commonest level, the first of equals; -1 if it has none."""
    size, known = len(coded.levels) or 1, groups.member & (coded.codes >= 0)
    pairs, counts = np.unique((groups.codes * size + coded.codes)[known], return_counts=True)
    group, level = np.divmod(pairs[np.argsort(-counts, kind="stable")[::-1]], size)
    best = np.full(groups.count, -1)
    best[group] = level
    return best


def _number(numbers: Numbers, groups: Groups, how: Any) -> Floats:
    x = numbers.arrays[0]
    if how == "mean":
        return (groups if numbers.gaps is None else groups.keeping(~numbers.gaps)).mean(x)
    if how == "median":
        return pd.Series(x).groupby(groups.codes).median().reindex(range(groups.count)).to_numpy()
    if how == "most_frequent":
        codes, distinct = pd.factorize(x, sort=True)
        return np.append(distinct, np.nan)[_most_frequent(Coded("", codes, list(distinct)), groups)]
    return np.full(groups.count, float(how))


def _learn(table: Table, name: str, groups: Groups, how: Any, as_levels: bool) -> Filling:
    values, named = table.values(name), isinstance(how, str) and how in STRATEGIES
    if (isinstance(values, Coded) or as_levels) and named and how != "most_frequent":
        raise ArgumentError(f"{name} holds levels, which have no {how}; use 'most_frequent'.")
    if isinstance(values, Coded):
        if named:
            return Filling(replace(values, codes=_most_frequent(values, groups)))
        if not pd.api.types.is_scalar(how) or pd.isna(how) or how not in values.levels:
            raise ArgumentError(
                f"impute[{name!r}] must be 'most_frequent' or one of {listing(values.levels)}; "
                f"got {how!r}. To make the gaps a level of their own, use fillna first."
            )
        return Filling(replace(values, codes=np.full(groups.count, values.levels.index(how))))
    if not named and not (isinstance(how, Real) and np.isfinite(float(how))):
        raise ArgumentError(
            f"impute[{name!r}] must be {listing(STRATEGIES)} or a number; got {how!r}. "
            "Pass a scikit-learn imputer as preprocess=."
        )
    return Filling(Numbers(name, [_number(values, groups, how)]))


def learn_fillings(
    table: Table,
    groups: Groups,
    impute: Any,
    predictors: Mapping[str, bool],
    protected: Collection[str],
) -> dict[str, Filling]:
    """Read `impute`. `predictors` says whether the formulas use each of their columns as levels."""
    if isinstance(impute, str) and impute in STRATEGIES:
        impute = {
            name: "most_frequent" if marked or isinstance(table.values(name), Coded) else impute
            for name, marked in predictors.items()
        }
    if not isinstance(impute, Mapping):
        raise ArgumentTypeError(
            f"impute must be a dict such as {{'Age': 'mean'}}, or one of {listing(STRATEGIES)}; "
            f"got {impute!r}. Pass a scikit-learn imputer as preprocess=."
        )
    fillings = {}
    for key, how in impute.items():
        name = named_column(table, "Each key of impute", key)
        if name in protected:
            raise ArgumentError(
                f"{name} is an outcome, weight, offset or cluster; only predictors are imputed."
            )
        fillings[name] = _learn(table, name, groups, how, predictors.get(name, False))
    return fillings


def fill(fillings: Mapping[str, Filling], table: Table, groups: Groups) -> Table:
    """Return the table with the gaps filled, in those of the columns that it has."""
    filled = {n: f.apply(table, n, groups) for n, f in fillings.items() if n in table.names}
    changed = {name: values for name, values in filled.items() if values is not None}
    return ChangedTable(table, changed) if changed else table
