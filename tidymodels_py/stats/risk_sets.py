"""Who is at risk when: the rows of a block of fits in order of time, and sums over their risk sets.

Within each stratum the latest row comes first, and at one time the censored rows come before the
events. So a risk set is a run of rows from the start of its stratum, less those yet to enter.
Arrays are (fits, rows), after any axis of columns. A position counts through all the fits.
"""

import sys
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, Bools, Floats, Ints
from ..design.blocks import Block, plan
from ..design.design import Design, Sample
from ..groups import Groups
from ..parallel import computed_once
from .running_totals import Intervals, Runs

#: Times that differ by less than this share differ by rounding, as 0.1 + 0.2 and 0.3 do.
SAME_TIME = 1e-10
# Times far from their origin, such as timestamps, need only differ by that share of their range
# and by this share of their size, which is their last few digits.
_LAST_DIGITS = 1e-13
# About how many numbers the risk sets themselves hold for each row.
_SORTING_CELLS = 20


def _positions(shape: tuple[int, ...]) -> Ints:
    return np.arange(shape[0] * shape[1]).reshape(shape)


def _sorting(keys: Array, stable: bool = False) -> Ints:
    """Return the positions that sort each fit's keys."""
    order = np.argsort(keys, axis=1, kind="stable" if stable else None)
    return order + keys.shape[1] * np.arange(len(keys))[:, None]


def _changes(ordered: Array) -> Bools:
    """Return where a run of equal values begins. Each fit begins one."""
    result = np.ones(ordered.shape, dtype=bool)
    result[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    return result


def _bounds(begins: Bools) -> tuple[Ints, Ints]:
    """Return the first and the last position of each row's run."""
    starts = np.flatnonzero(begins)
    sizes = np.diff(starts, append=begins.size)
    first, last = (np.repeat(own, sizes) for own in (starts, starts + sizes - 1))
    return first.reshape(begins.shape), last.reshape(begins.shape)


def _ranks(times: Floats) -> tuple[Ints, Ints]:
    """Return the positions that put the latest time first, and the ranks of the times so sorted."""
    order = _sorting(-times)
    ordered, ranks = times.take(order), np.zeros(times.shape, dtype=np.intp)
    size, span = np.abs(ordered[:, 1:]), ordered[:, :1] - ordered[:, -1:]
    rounding = SAME_TIME * np.minimum(size, span) + _LAST_DIGITS * size
    apart = ordered[:, :-1] - ordered[:, 1:] > rounding
    np.cumsum(apart, axis=1, out=ranks[:, 1:])
    return order, ranks


def _sorted(
    event: Bools, time: Floats, entry: Floats | None, strata: Ints | None
) -> tuple[Ints, Bools, Bools, Ints | None]:
    """Return the positions that sort the rows, and `new_stratum`, `new_time` and `reach`."""
    stratum = 0 if strata is None else strata.astype(np.intp) * 2 * time.shape[1]
    if entry is None:
        order, key = _ranks(time)
        key += 0 if strata is None else np.take(stratum, order)
        again = _sorting(2 * key + event.take(order), stable=True)
        order, key, reach = order.take(again), key.take(again), None
    else:
        order, ranks = _ranks(np.hstack([time, entry]))
        ranks.put(order, ranks.copy())
        # Keys that rise through all the fits let one search find where each row entered.
        fit = np.arange(len(time))[:, None] * (np.max(stratum) + ranks.shape[1])
        key, entered = (own + stratum + fit for own in np.split(ranks, 2, axis=1))
        order = _sorting(2 * key + event)
        key = key.take(order)
        # Even if its follow-up is as short as rounding, a row is at risk when it ends.
        ends = np.searchsorted(key.ravel(), np.maximum(entered.take(order), key + 1))
        reach = ends - _positions(time.shape)
    ordered = np.zeros(time.shape, dtype=bool) if strata is None else strata.take(order)
    return order, _changes(ordered), _changes(key), reach


def _each(values: Floats) -> Floats:
    """Return a view with one axis of columns, whether the values have one or none."""
    return values if values.ndim > 1 else values[None]


class _Ties(NamedTuple):
    """The events that share their time with another.

    For each there is its position, the number of its `tie`, and the share of that which Efron takes
    to have `left` before it. For each tie there is the position of its `first` and its `last`.
    """

    events: Ints
    tie: Ints
    left: Floats
    first: Ints
    last: Ints

    def sums(self, values: Floats) -> Array:
        """Add the events' values up within ties."""
        return np.bincount(self.tie, values, len(self.first))


@dataclass(eq=False)
class RiskSets:
    """The follow-up of some fits, sorted.

    Attributes
    ----------
    rows, weight, event
        The row of the table, its weight (0 for padding), and whether it ends in an event.
    new_stratum, new_time
        Whether the row is the first of its stratum, and of its time in that stratum.
    reach
        For how many positions, from its own, the row is at risk. None without entry times.
    efron
        Whether tied events leave the risk set in equal shares, or all stay in it as Breslow's do.
    """

    rows: Ints
    weight: Floats
    event: Bools
    new_stratum: Bools
    new_time: Bools
    reach: Ints | None
    efron: bool

    @classmethod
    def of(
        cls, design: Design, rows: Ints, weight: Floats, strata: Ints | None, efron: bool = False
    ) -> "RiskSets":
        """Sort some (fits, rows) rows of a design. `strata` has a code for each table row."""
        outcome, event = design.outcome, (design.outcome.values[rows] == 1) & (weight > 0)
        given: list[Any] = [
            event,
            *(own if own is None else own[rows] for own in (outcome.time, outcome.entry, strata)),
        ]
        # The fits of a screen of many predictors all have the same follow-up, so one sort serves.
        alike = all(own is None or (own == own[0]).all() for own in given)
        order, new_stratum, new_time, reach = _sorted(
            *(own if own is None or not alike else own[:1] for own in given)
        )
        if alike:
            order = order + rows.shape[1] * np.arange(len(rows))[:, None]
            new_stratum, new_time = (
                own.repeat(len(rows), axis=0) for own in (new_stratum, new_time)
            )
            reach = None if reach is None else reach.repeat(len(rows), axis=0)
        return cls(
            rows.take(order),
            weight.take(order),
            event.take(order),
            new_stratum,
            new_time,
            reach,
            efron,
        )

    def take(self, fits: Ints) -> "RiskSets":
        """Return the risk sets of some fits, which may repeat."""
        rows = self.rows[fits], self.weight[fits], self.event[fits]
        reach = None if self.reach is None else self.reach[fits]
        return RiskSets(*rows, self.new_stratum[fits], self.new_time[fits], reach, self.efron)

    @computed_once
    def stratum(self) -> tuple[Ints, Ints]:
        """The first and the last position of each row's stratum."""
        return _bounds(self.new_stratum)

    @computed_once
    def ties(self) -> tuple[Ints, Ints]:
        """The first and the last position of the events that tie with each, or of the censored."""
        return _bounds(self.new_time | _changes(self.event))

    @computed_once
    def ends(self) -> Ints:
        """The position after the last at which each row is at risk."""
        if self.reach is None:
            return self.stratum[1] + 1
        return _positions(self.rows.shape) + self.reach

    @computed_once
    def _tied(self) -> _Ties:
        joins = np.zeros(self.rows.shape, dtype=bool)  # an event at the time of the one before it
        joins[:, 1:] = self.event[:, :-1] & ~self.new_time[:, 1:]
        events = np.flatnonzero(joins.ravel() | np.append(joins.ravel()[1:], False))
        starts = np.flatnonzero(~joins.ravel()[events])
        sizes = np.diff(starts, append=len(events))
        tie = np.repeat(np.arange(len(starts)), sizes)
        left = (np.arange(len(events)) - starts[tie]) / sizes[tie] * self.efron
        return _Ties(events, tie, left, events[starts], events[starts + sizes - 1])

    @computed_once
    def event_weight(self) -> Floats:
        """The weight of each event's term of the likelihood: the mean among those that it ties."""
        weight = self.weight * self.event
        return weight if (weight == self.event).all() else self.tied_means(weight)

    @computed_once
    def _strata(self) -> Runs:
        return Runs(np.diff(np.flatnonzero(self.new_stratum), append=self.rows.size))

    @computed_once
    def at_risk(self) -> Runs | Intervals:
        """The positions at which each row is at risk."""
        return self._strata if self.reach is None else Intervals(self.ends.ravel())

    def _flat(self, values: Floats) -> Floats:
        return values.reshape(*values.shape[:-2], self.rows.size)

    def tied_means(self, values: Floats) -> Floats:
        """Give each event the mean of the values of those that it ties with."""
        tied, result = self._tied, self._flat(values).copy()
        for own in _each(result):
            own[tied.events] = (tied.sums(own[tied.events]) / (tied.last - tied.first + 1))[
                tied.tie
            ]
        return result.reshape(values.shape)

    def sums(self, values: Floats) -> Floats:
        """Return at each event the sum of the values over its risk set."""
        tied, flat = self._tied, self._flat(values)
        result = self.at_risk.totals(flat)
        for running, own in zip(_each(result), _each(flat), strict=True):
            whole = running[tied.last]
            dying = whole - running[tied.first] + own[tied.first]
            running[tied.events] = whole[tied.tie] - tied.left * dying[tied.tie]
        return result.reshape(values.shape)

    def exposures(self, values: Floats) -> Floats:
        """Return for each row the sum of the values of the events for which it is at risk.

        The values of all other rows must be 0. This is the transpose of `sums`.
        """
        tied, gathered = self._tied, self._flat(values).copy()
        spared = np.empty((len(_each(gathered)), len(tied.first)))
        for own, share in zip(_each(gathered), spared, strict=True):
            at_ties, own[tied.events] = own[tied.events], 0
            share[:] = own[tied.first] = tied.sums(at_ties * tied.left)
            own[tied.last] = tied.sums(at_ties) - share
        result = self.at_risk.received(gathered)
        _each(result)[:, tied.first] -= spared
        return result.reshape(values.shape)

    def survival_before(self) -> Floats:
        """Return Kaplan and Meier's estimate just before each event, with all rows weighing 1."""
        first, last = self.ties
        count, tied = self.at_risk.totals(np.sign(self.weight).ravel())[last], last - first + 1
        steps = np.where(self.event, np.log1p(-tied / count) / tied, 0)
        earlier = np.append(self._strata.received(steps.ravel()), 0)[last + 1]
        return np.where(last < self.stratum[1], np.exp(earlier), 1)

    def centred(self, values: Floats) -> Floats:
        """Take from each value that of its stratum's middle row, which changes no comparison."""
        starts = np.flatnonzero(self.new_stratum)
        sizes = np.diff(starts, append=self.rows.size)
        middle = self._flat(values)[..., starts + sizes // 2]
        return values - np.repeat(middle, sizes, axis=-1).reshape(values.shape)

    def put(self, target: Floats, values: Floats) -> None:
        """Write the rows' values to an array whose last axis is the rows of the table."""
        real = self.weight > 0
        target[..., self.rows[real]] = values[..., real]

    def comparisons(self) -> tuple[Ints, Ints]:
        """Return the positions of pairs: an event, and another row that was at risk of it.

        Each row is set against the event that comes next in order. All other such pairs follow
        from these, except across an event that entered after the next one, or among ties.
        """
        events, ends = np.flatnonzero(self.event), self.ends.ravel()
        rows = np.flatnonzero(self.weight > 0)
        following = np.append(events, ends.size)[np.searchsorted(events, rows, side="right")]
        seen = following < ends[rows]
        rows, following = rows[seen], following[seen]
        breaks = events[1:][ends[events[:-1]] <= events[1:]]
        start = np.searchsorted(breaks, following, side="right")
        counts = np.searchsorted(breaks, ends[rows]) - start
        crossed = np.repeat(start - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())
        last = self.ties[1].ravel()[events]
        failed = np.concatenate([following, breaks[crossed], events[last > events]])
        return failed, np.concatenate([rows, np.repeat(rows, counts), last[last > events]])


class FollowUp:
    """Reads the `RiskSets` of a design's groups, a block at a time."""

    def __init__(self, design: Design, efron: bool = False) -> None:
        self.design, self.efron = design, efron
        self.groups, self.source, self.weights = _single_rows(design.sample)

    def blocks(self, row_cells: int = _SORTING_CELLS, fit_cells: int = 0) -> list[Block]:
        """Return blocks as `plan` does, but with each group in one piece."""
        blocks = plan(self.groups, row_cells, fit_cells)
        return [replace(block, span_rows=sys.maxsize) for block in blocks]

    def read(self, block: Block, stratified: bool = True) -> RiskSets:
        """Return a block's risk sets."""
        (span,), strata = block.spans(), self.design.parts.strata
        weight = span.weights(self.weights)
        weight = np.ones(span.shape) if weight is None else weight
        codes = strata.codes if strata is not None and stratified else None
        return RiskSets.of(
            self.design, self.source[span.rows].reshape(span.shape), weight, codes, self.efron
        )


def _single_rows(sample: Sample) -> tuple[Groups, Ints, Floats | None]:
    """Return the group, the row of the table and the weight of each row, as often as it counts.

    Efron's likelihood tells two rows from one of twice the weight.
    """
    groups = sample.weighted
    if sample.counts is None or sample.weights is None:
        return groups, np.arange(len(groups.codes)), sample.weights
    source = np.repeat(groups.order, sample.counts[groups.order].astype(np.intp))
    weights = sample.weights[source] / sample.counts[source]
    return Groups(groups.codes[source], groups.count), source, weights
