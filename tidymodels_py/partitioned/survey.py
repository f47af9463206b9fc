"""One pass over the partitions, for what must be decided on the whole data.

It finds witnesses: a few rows that between them show every level. Each partition is fitted with
the witnesses as spare groups, so its baselines, outcome coding and columns are the whole data's.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..arrays import Bools, Ints
from ..design.grouping import by_columns
from ..design.outcomes import MOST_CLASSES
from ..design.table import Table
from ..design.values import Coded, Values
from ..design.variables import any_gaps, evaluate, sources
from ..families import Family
from ..formula.expressions import Expression

#: Complete rows kept whatever their levels, so that splines and the like can be tried on them.
_PLAIN_ROWS = 50
_SAMPLED_KEYS = 256
#: So many of a partition's keys are checked for spellings that nearly agree.
_CHECKED_KEYS = 10_000


class Needs(NamedTuple):
    """The variables of one formula, with its weights and offset."""

    outcome: Expression
    others: tuple[Expression, ...]
    weights: Expression | None
    #: The outcome's numbers are levels.
    classes: bool


class Findings(NamedTuple):
    """What one partition holds: witnesses, sampled keys, and rows where a variable is undefined."""

    witnesses: pd.DataFrame
    keys: pd.DataFrame
    distinct_keys: pd.DataFrame
    rows: int
    undefined: Counter[str]


class _Reader:
    """Evaluates each variable once on a frame."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.table = Table(frame)
        self.read: dict[Expression, list[Values]] = {}

    def values(self, *variables: Expression | None) -> list[Values]:
        """A variable that learns from its group has no value yet; its columns stand for it."""
        for v in variables:
            if v is not None and v not in self.read:
                self.read[v] = sources(v, self.table) if v.learns else [evaluate(v, self.table)]
        return [values for v in variables if v is not None for values in self.read[v]]

    def spoiled(self, needs: Sequence[Needs]) -> Bools:
        """Return the rows that would make their group fail in some formula."""
        rows = np.zeros(self.table.rows, dtype=bool)
        for need in needs:
            self.values(need.outcome, *need.others)
        for values in self.values(*self.read, needs[0].weights):
            if values.infinite is not None:
                rows |= values.infinite
        if needs[0].weights is not None:
            rows |= self.table.numbers(needs[0].weights.columns[0]).arrays[0] < 0
        return rows

    def undefined(self) -> Counter[str]:
        counts = Counter[str]()
        for variable, (values, *_) in ((v, read) for v, read in self.read.items() if read):
            if variable.source is not None and not variable.learns and values.gaps is not None:
                known = any_gaps(self.table.values(name) for name in variable.columns)
                counts[variable.label] = int(
                    (values.gaps & (True if known is None else ~known)).sum()
                )
        return +counts


def _firsts(codes: Any, among: Bools, most: int | None = None) -> Ints:
    """Return the first row that has each code."""
    rows = np.flatnonzero(among)
    return rows[~pd.Series(codes[rows]).duplicated().to_numpy()][:most]


def _telling_rows(reader: _Reader, needs: Sequence[Needs]) -> Iterator[Ints]:
    everything, sound = np.ones(reader.table.rows, dtype=bool), ~reader.spoiled(needs)
    seen: set[Any] = set()
    for need in needs:
        read = reader.values(need.outcome, *need.others, need.weights)
        holed = frozenset(values for values in read if values.gaps is not None)
        outcome = [] if need.outcome.learns else reader.values(need.outcome)
        new = [v for v in read if (isinstance(v, Coded) or v in outcome) and (v, holed) not in seen]
        if not new and holed in seen:
            continue
        seen.update([holed, *((values, holed) for values in new)])
        gaps = any_gaps(holed)
        complete = sound if gaps is None else sound & ~gaps
        # A level counts in one way if any row has it, and in another if a fitted row does.
        samples = [everything, complete]
        if need.weights is not None:
            samples.append(complete & (reader.table.numbers(need.weights.columns[0]).arrays[0] > 0))
        yield np.flatnonzero(samples[-1])[:_PLAIN_ROWS]
        for values in new:
            if isinstance(values, Coded):
                yield from (_firsts(values.codes, among) for among in samples)
            elif need.classes:
                yield from (_firsts(values.arrays[0], among, MOST_CLASSES + 2) for among in samples)
            else:  # a fraction tells proportions from a binary outcome
                yield np.flatnonzero((values.arrays[0] > 0) & (values.arrays[0] < 1))[:1]


def witnesses(frame: pd.DataFrame, needs: Sequence[Needs]) -> pd.DataFrame:
    """Return rows that show every level that the frame has."""
    return _witnesses(_Reader(frame), needs)


def _witnesses(reader: _Reader, needs: Sequence[Needs]) -> pd.DataFrame:
    frame = reader.table.frame
    return frame.take(np.unique(np.concatenate(list(_telling_rows(reader, needs)))))


def witness_groups(frame: pd.DataFrame, needs: Sequence[Needs], family: Family) -> Ints:
    """Put the witnesses in group 0, and those that would make it fail in group 1."""
    reader = _Reader(frame)
    spoiled = reader.spoiled(needs)
    for values in reader.values(
        *(n.outcome for n in needs if not n.classes and not n.outcome.learns)
    ):
        if not isinstance(values, Coded) and len(values.arrays) == 1:
            spoiled |= ~(family.allows(values.arrays[0]) | np.isnan(values.arrays[0]))
    return spoiled.astype(np.intp)


def survey(frame: pd.DataFrame, needs: Sequence[Needs], by: list[Any]) -> Findings:
    """Look one partition over."""
    with np.errstate(all="ignore"):
        reader = _Reader(frame)
        found = _witnesses(reader, needs)
    sample = np.linspace(0, len(frame) - 1, min(len(frame), _SAMPLED_KEYS), dtype=np.intp)
    distinct = frame[by].drop_duplicates().head(_CHECKED_KEYS)
    return Findings(found, frame[by].take(sample), distinct, len(frame), reader.undefined())


def on_categories(frame: pd.DataFrame, like: pd.DataFrame) -> pd.DataFrame:
    """Give a frame's categorical columns the categories of another's."""
    frame = frame.copy(deep=False)
    for name, dtype in like.dtypes.items():
        if isinstance(dtype, pd.CategoricalDtype) and name in frame:
            frame[name] = (
                frame[name].astype("category").cat.set_categories(dtype.categories, dtype.ordered)
            )
    return frame


def boundaries(keys: pd.DataFrame, weights: Any, count: int) -> pd.DataFrame:
    """Return the sorted keys that start each partition but the first, for about equal sizes."""
    grouped = by_columns(keys, list(keys.columns))
    sizes = grouped.groups.sum(weights)
    share = np.floor((np.cumsum(sizes) - sizes / 2) / sizes.sum() * count)
    return grouped.keys.take(np.flatnonzero(np.diff(share)) + 1)


def destinations(keys: pd.DataFrame, starts: pd.DataFrame) -> Ints:
    """Return each row's partition. The keys are compared as `by=` sorts them."""
    if not len(starts) or not len(keys):
        return np.zeros(len(keys), dtype=np.intp)
    codes = by_columns(pd.concat([starts, keys], ignore_index=True), list(keys)).groups.codes
    return np.searchsorted(codes[: len(starts)], codes[len(starts) :], side="right")
