"""Put each row in a fold, within its group."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Array, Bools, Ints, distinct_rows
from ..data.grouping import Grouped
from ..data.table import as_list, named_column
from ..data.values import Coded, Numbers
from ..errors import DataError
from ..groups import Groups
from ..tables.columns import Labels

#: Numbers with more distinct values than this are stratified by their quartiles.
_FEW_STRATA = 20
#: Takes the number of repeats and each group's number of folds, and raises if they are too many.
SizeCheck = Callable[[int, Ints], None]


@dataclass(eq=False)
class Folds:
    """The folds of every group, numbered in one run: the first group's, then the second's.

    Attributes
    ----------
    of_row
        (repeats, rows): each row's fold, counted within its group; -1 for a row in none.
    counts
        The number of folds in each group.
    labels
        What the tables call each fold of the run.
    column
        The column that gave the folds, if one did.
    idle
        The rows that a (repeat, fold) neither trains on nor holds out, such as the future of a
        time series: a group's positions, and a packed bit for each.
    """

    of_row: Ints
    counts: Ints
    labels: Labels
    column: str | None = None
    idle: dict[tuple[int, int], list[tuple[Ints, Array]]] = field(default_factory=dict)

    @classmethod
    def numbered(cls, of_row: Ints, counts: Ints) -> "Folds":
        """Return folds that are called 1, 2 and so on in each group."""
        number = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
        return cls(of_row, counts, Labels(number, range(1, counts.max() + 1)))

    def sides(self, repeat: Ints, fold: Ints) -> tuple[Bools, Bools]:
        """Return the (splits, rows) that train, and those that are held out."""
        out = self.of_row[repeat] == fold[:, None]
        training = ~out
        for own, split in zip(training, zip(repeat, fold, strict=True), strict=True):
            for rows, bits in self.idle.get(split, ()):
                own[rows] &= np.unpackbits(bits, count=len(rows)) == 0
        return training, out

    @cached_property
    def run(self) -> Groups:
        """The group of each fold of the run."""
        return Groups(np.repeat(np.arange(len(self.counts)), self.counts), len(self.counts))

    def position(self, group: Ints, fold: Ints) -> Ints:
        """Return where some groups' folds stand in the run; -1 for one that does not exist."""
        exists = (fold >= 0) & (fold < self.counts[group])
        return np.where(exists, self.run.starts[group] + fold, -1)


def labels_of(data: Grouped, argument: str, name: Any) -> Coded:
    """Return a column that must label every row."""
    coded = data.table.labels(argument, name)
    if coded.gaps is not None and (lacking := np.count_nonzero(coded.gaps & data.groups.member)):
        raise DataError(f"{argument}={name!r} is missing in {lacking:,} rows; fill or drop them.")
    return coded


def _small(counts: Ints) -> np.dtype[Any]:
    return np.min_scalar_type(-int(counts.max()) - 1)


def given_folds(data: Grouped, name: Any) -> Folds:
    """Read the folds from a column of labels."""
    coded = labels_of(data, "folds", name)
    rows, run, label = data.groups.divided(coded.codes)
    if run.sizes.max() < 2:
        where = " in each group" if data.has_keys else ""
        raise DataError(f"folds={name!r} has one label{where}, so there is nothing to train on.")
    own = np.where(rows.member, rows.codes - run.starts[data.groups.codes], -1)
    return Folds(own[None].astype(_small(run.sizes)), run.sizes, Labels(label, coded.levels), name)


def strata_of(data: Grouped, strata: Any) -> Ints:
    """Return each row's stratum. A missing value is one of its own."""
    table, columns = data.table, [np.zeros(data.table.rows, dtype=np.intp)]
    names = as_list(strata)
    for name in (named_column(table, "strata", name) for name in names):
        values = table.values(name)
        if isinstance(values, Numbers) and len(pd.unique(values.arrays[0])) > _FEW_STRATA:
            share = pd.Series(values.arrays[0]).groupby(data.groups.codes).rank(pct=True)
            columns.append(np.ceil(4 * share.fillna(0).to_numpy()).astype(np.intp))
        else:
            columns.append(table.coded(name).codes)
    return distinct_rows(np.stack(columns[1:], axis=1))[1] if names else columns[0]


class _Dealer:
    """Shuffles units, which are rows or clusters, and deals them out stratum after stratum.

    So folds differ by one unit at most, in all and in each stratum. Units that cannot be used
    are dealt apart, and so change nothing for the others.
    """

    def __init__(self, units: Groups, stratum: Ints, usable: Bools, folds: int) -> None:
        self.used, spare = units.keeping(usable), units.keeping(~usable)
        self.counts = np.clip(self.used.sizes, 1, min(folds, len(stratum)))
        self.piles = self.used.codes * (int(stratum.max()) + 1) + stratum
        self.stratified = units.count > 1 or stratum.any()
        self.turns = self._turns(self.used)
        self.start = np.full(len(stratum), -1, dtype=self.turns.dtype)
        self.start[spare.order] = self._turns(spare)

    def _turns(self, units: Groups) -> Ints:
        place = np.arange(len(units.order)) - np.repeat(units.starts, units.sizes)
        return (place % np.repeat(self.counts, units.sizes)).astype(_small(self.counts))

    def deal(self, random: np.random.Generator) -> Ints:
        order = random.permutation(self.used.order)
        if self.stratified:
            order = order[np.argsort(self.piles[order], kind="stable")]
        folds = self.start.copy()
        folds[order] = self.turns
        return folds


class _Balancer(_Dealer):
    """Gives each cluster of mixed strata to the fold that most lacks its strata, large ones first.

    The order is partly random. scikit-learn's StratifiedGroupKFold has a fixed one for clusters
    that differ, so its repeats would all be alike.
    """

    def __init__(self, units: Groups, rows: Groups, stratum: Ints, folds: int) -> None:
        super().__init__(units, np.zeros(rows.count, dtype=np.intp), rows.sizes > 0, folds)
        cells, self.cells, own = rows.divided(stratum)
        # Each group has strata of its own, and a cell's load is its share of one.
        self.strata, _, _ = Groups(units.codes[self.cells.codes], units.count).divided(own)
        self.load = cells.sizes / self.strata.sum(cells.sizes)[self.strata.codes]

    def deal(self, random: np.random.Generator) -> Ints:
        folds, size = self.start.copy(), self.cells.sum(self.load)
        order = np.argsort(-size * random.uniform(0.5, 1.5, len(size)))
        loads = np.zeros((self.strata.count, self.counts.max()))
        starts, ends = self.cells.starts.tolist(), np.cumsum(self.cells.sizes).tolist()
        dealt, counts = [0] * self.used.count, self.counts.tolist()
        for unit, group in zip(order.tolist(), self.used.codes[order].tolist(), strict=True):
            if group < 0:
                continue
            cells = slice(starts[unit], ends[unit])
            strata, load = self.strata.codes[cells], self.load[cells]
            # The first clusters take a fold each, so that none stays empty.
            fold = dealt[group] if dealt[group] < counts[group] else (load @ loads[strata]).argmin()
            loads[strata, fold] += load
            folds[unit], dealt[group] = fold, dealt[group] + 1
        return folds


def _cluster_dealer(
    data: Grouped, complete: Groups, stratum: Ints, name: Any, folds: int
) -> tuple[_Dealer, Ints]:
    """Return the dealer of a column's clusters, and each row's cluster."""
    rows, units, _ = data.groups.divided(labels_of(data, "groups", name).codes)
    used, own = rows.keeping(complete.member), np.zeros(rows.count, dtype=np.intp)
    own[used.codes[used.member]] = stratum[used.member]
    if (own[used.codes] != stratum)[used.member].any():
        return _Balancer(units, used, stratum, folds), rows.codes
    return _Dealer(units, own, used.sizes > 0, folds), rows.codes


def random_folds(
    data: Grouped,
    complete: Groups,
    count: int,
    repeats: int,
    strata: Any,
    clusters: Any,
    random: np.random.Generator,
    check_size: SizeCheck,
) -> Folds:
    """Draw `count` folds in each group, or one a unit in a group with fewer rows or clusters."""
    stratum, cluster = strata_of(data, strata), None
    if clusters is None:
        dealer = _Dealer(data.groups, stratum, complete.member, count)
    else:
        dealer, cluster = _cluster_dealer(data, complete, stratum, clusters, count)
    if (most := dealer.counts.max()) < (2 if data.has_keys else count):
        what = "complete rows" if clusters is None else f"values of {clusters!r}"
        raise DataError(f"folds={count} needs as many {what}, but there are only {most}.")
    check_size(repeats, dealer.counts)
    of_row = np.empty((repeats, data.table.rows), dtype=dealer.start.dtype)
    for repeat in of_row:
        folds = dealer.deal(random)
        repeat[:] = folds if cluster is None else np.append(folds, -1)[cluster]
    return Folds.numbered(of_row, dealer.counts)
