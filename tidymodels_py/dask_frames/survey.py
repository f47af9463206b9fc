"""One pass over the partitions, for what must be decided on the whole data.

It finds witnesses: a few rows that between them show every level. Each partition is fitted with
the witnesses as spare groups, so its baselines, outcome coding and columns are the whole data's.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..arrays import Bools, Ints
from ..data.grouping import Grouped, by_columns
from ..data.table import Table
from ..data.values import Coded, Values
from ..design.outcomes import MOST_CLASSES
from ..design.subsets import meeting
from ..design.variables import any_gaps, evaluate, sources
from ..formula.expressions import Expression
from ..models.base import ModelType

#: Complete rows kept whatever their levels, so that splines and the like can be tried on them.
_PLAIN_ROWS = 50
_SAMPLED_KEYS = 256
#: So many of a partition's keys are checked for spellings that nearly agree.
_CHECKED_KEYS = 10_000


class Needs(NamedTuple):
    """The variables of one formula, with its weights, offset and subset."""

    outcome: Expression
    others: tuple[Expression, ...]
    weights: Expression | None
    subset: Expression | None
    #: The outcome's numbers are levels.
    classes: bool
    model_type: ModelType
    #: Those of `others` whose levels get no columns, and so need no witnesses.
    groupings: tuple[Expression, ...]


class Findings(NamedTuple):
    """What one partition holds."""

    witnesses: pd.DataFrame
    #: A sample of the rows' keys, and the distinct ones.
    keys: pd.DataFrame
    distinct_keys: pd.DataFrame
    rows: int
    #: The rows in which a variable is undefined, by its label and the subset's.
    undefined: Counter[tuple[str, str]]
    #: The outcomes that formulas fit on different rows.
    uneven: list[str]


class _Variables:
    """Evaluates each variable once on a frame."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.table = Table(frame)
        self.read: dict[Expression, list[Values]] = {}
        self.met: dict[Expression | None, Bools] = {None: np.ones(len(frame), dtype=bool)}

    def values(self, *variables: Expression | None) -> list[Values]:
        """A variable that learns from its group has no value yet; its columns stand for it."""
        for v in variables:
            if v is not None and v not in self.read:
                self.read[v] = sources(v, self.table) if v.learns else [evaluate(v, self.table)]
        return [values for v in variables if v is not None for values in self.read[v]]

    def within(self, subset: Expression | None) -> Bools:
        """Return the rows of a subset."""
        if subset is not None and subset not in self.met:
            self.met[subset] = meeting(Grouped.whole(self.table), subset)
        return self.met[subset]

    def holed(self, need: Needs) -> frozenset[Values]:
        """Return what a formula reads that has gaps."""
        read = self.values(need.outcome, *need.others, need.weights)
        return frozenset(values for values in read if values.gaps is not None)

    def complete(self, need: Needs) -> Bools:
        """Return the rows of a formula's subset that have all its variables."""
        gaps, rows = any_gaps(self.holed(need)), self.within(need.subset)
        return rows if gaps is None else rows & ~gaps

    def spoiled(self, needs: Sequence[Needs]) -> Bools:
        """Return the rows that would make their group fail in some formula."""
        rows = np.zeros(self.table.rows, dtype=bool)
        for variable, subset in _in_subsets(needs):
            for values in self.values(variable):
                if values.infinite is not None:
                    rows |= values.infinite & self.within(subset)
        for weights, subset in dict.fromkeys((need.weights, need.subset) for need in needs):
            if weights is not None:
                rows |= (self.table.numbers(weights.columns[0]).arrays[0] < 0) & self.within(subset)
        return rows

    def undefined(self, needs: Sequence[Needs]) -> Counter[tuple[str, str]]:
        counts = Counter[tuple[str, str]]()
        for variable, subset in _in_subsets(needs):
            if variable.source is None or variable.learns:
                continue
            if (gaps := self.values(variable)[0].gaps) is not None:
                known = any_gaps(self.table.values(name) for name in variable.columns)
                rows = self.within(subset) & (gaps if known is None else gaps & ~known)
                counts[variable.label, subset.label if subset else ""] = int(rows.sum())
        return +counts

    def uneven(self, needs: Sequence[Needs]) -> list[str]:
        kinds = {
            (n.outcome, n.subset, self.holed(n)): n for n in needs if n.model_type.has_likelihood
        }
        first: dict[Any, Bools] = {}
        return [
            outcome.label
            for (outcome, subset, _), need in kinds.items()
            if (first.setdefault((outcome, subset), rows := self.complete(need)) != rows).any()
        ]


def _in_subsets(needs: Sequence[Needs]) -> Iterable[tuple[Expression, Expression | None]]:
    """Return each variable with each subset in which it is used."""
    pairs = ((v, need.subset) for need in needs for v in (need.outcome, *need.others, need.weights))
    return dict.fromkeys((variable, subset) for variable, subset in pairs if variable is not None)


def _firsts(codes: Any, among: Bools, most: int | None = None) -> Ints:
    """Return the first row that has each code."""
    rows = np.flatnonzero(among)
    return rows[~pd.Series(codes[rows]).duplicated().to_numpy()][:most]


def _rows_showing(
    values: Values, need: Needs, samples: list[Bools], known: _Variables
) -> Iterator[Ints]:
    """Yield rows that show a factor's levels, or what kind of outcome this is."""
    if isinstance(values, Coded):
        yield from (_firsts(values.codes, among) for among in samples)
    elif need.outcome.calls("Surv"):  # a status of 1 is censoring if any row has a 2
        yield _firsts(values.arrays[-1], ~np.isnan(values.arrays[-1]))
    elif need.classes:
        yield from (_firsts(values.arrays[0], among, MOST_CLASSES + 2) for among in samples)
    else:  # a fraction tells proportions from a binary outcome
        fractions = (values.arrays[0] > 0) & (values.arrays[0] < 1)
        yield np.flatnonzero(fractions & known.within(need.subset))[:1]


def _telling_rows(known: _Variables, needs: Sequence[Needs]) -> Iterator[Ints]:
    everything, sound = np.ones(known.table.rows, dtype=bool), ~known.spoiled(needs)
    seen: set[Any] = set()
    for need in needs:
        coded = [variable for variable in need.others if variable not in need.groupings]
        read = known.values(need.outcome, *coded, need.weights)
        kind = known.holed(need), need.weights, need.subset, need.classes
        outcome = [] if need.outcome.learns else known.values(need.outcome)
        new = [v for v in read if (isinstance(v, Coded) or v in outcome) and (v, kind) not in seen]
        if not new and kind in seen:
            continue
        seen.update([kind, *((values, kind) for values in new)])
        complete = sound & known.complete(need)
        # A level counts in one way if any row has it, and in another if a fitted row does.
        samples = [everything, known.within(need.subset), complete]
        if need.weights is not None:
            samples.append(complete & (known.table.numbers(need.weights.columns[0]).arrays[0] > 0))
        yield np.flatnonzero(samples[-1])[:_PLAIN_ROWS]
        for values in new:
            yield from _rows_showing(values, need, samples, known)


def witnesses(frame: pd.DataFrame, needs: Sequence[Needs]) -> pd.DataFrame:
    """Return rows that show every level that the frame has."""
    return _witnesses(_Variables(frame), needs)


def _witnesses(known: _Variables, needs: Sequence[Needs]) -> pd.DataFrame:
    frame = known.table.frame
    return frame.take(np.unique(np.concatenate(list(_telling_rows(known, needs)))))


def witness_groups(frame: pd.DataFrame, needs: Sequence[Needs]) -> Ints:
    """Put the witnesses in group 0, and those that would make it fail in group 1."""
    known = _Variables(frame)
    spoiled = known.spoiled(needs)
    for need in (n for n in needs if not n.classes and not n.outcome.learns):
        (values,) = known.values(need.outcome)
        if not isinstance(values, Coded) and len(values.arrays) == 1:
            allowed = need.model_type.allows(values.arrays[0]) | np.isnan(values.arrays[0])
            spoiled |= ~allowed & known.within(need.subset)
    return spoiled.astype(np.intp)


def survey(frame: pd.DataFrame, needs: Sequence[Needs], by: list[Any]) -> Findings:
    """Look one partition over."""
    with np.errstate(all="ignore"):
        known = _Variables(frame)
        found = _witnesses(known, needs)
        noted = known.undefined(needs), known.uneven(needs)
    sample = np.linspace(0, len(frame) - 1, min(len(frame), _SAMPLED_KEYS), dtype=np.intp)
    distinct = frame[by].drop_duplicates().head(_CHECKED_KEYS)
    return Findings(found, frame[by].take(sample), distinct, len(frame), *noted)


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
