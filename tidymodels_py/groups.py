"""Which rows belong to which fit."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from .arrays import Array, Bools, Floats, Ints


@dataclass(eq=False)
class Groups:
    """A partition of rows into `count` groups. A row with code -1 is in none."""

    codes: Ints
    count: int

    @classmethod
    def single(cls, rows: int) -> "Groups":
        """Put every row in one group."""
        return cls.of_sizes(np.zeros(rows, dtype=np.intp), np.array([rows]))

    @classmethod
    def of_sizes(cls, codes: Ints, sizes: Ints) -> "Groups":
        """Return groups that hold every row, and whose sizes are known already."""
        groups = cls(codes, len(sizes))
        groups.__dict__.update(complete=True, sizes=sizes)
        return groups

    @cached_property
    def complete(self) -> bool:
        """Whether every row is in a group."""
        return bool(self.codes.min(initial=0) >= 0)

    @cached_property
    def member(self) -> Bools:
        """Whether each row is in a group."""
        return self.codes >= 0

    @cached_property
    def sizes(self) -> Ints:
        """The number of rows in each group."""
        if self.complete:
            return np.bincount(self.codes, minlength=self.count)
        return np.bincount(self.codes + 1, minlength=self.count + 1)[1:]

    @cached_property
    def starts(self) -> Ints:
        """Where each group begins in `order`."""
        return np.cumsum(self.sizes) - self.sizes

    @cached_property
    def order(self) -> Ints:
        """The positions of the member rows, by group and then by position."""
        if self.count == 1:
            return np.flatnonzero(self.member)
        rows, members = len(self.codes), int(self.sizes.sum())
        if self.count < 2**15:  # NumPy sorts such short integers by counting them
            return np.argsort(self.codes.astype(np.int16), kind="stable")[rows - members :]
        # One sort of (code, position) packed in an integer is several times faster than argsort.
        shift = rows.bit_length()
        packed = np.left_shift(self.codes, shift, dtype=np.int64)
        packed |= np.arange(rows)
        packed.sort()
        packed &= (1 << shift) - 1
        return packed[rows - members :]

    def rows(self, group: int) -> Ints:
        """Return the positions of one group's rows."""
        return self.order[self.starts[group] : self.starts[group] + self.sizes[group]]

    def keeping(self, rows: Bools) -> "Groups":
        """Return the same groups with only these rows."""
        return self if rows.all() else Groups(np.where(rows, self.codes, -1), self.count)

    def keeping_groups(self, groups: Bools) -> "Groups":
        """Return the same groups, with all but these emptied."""
        return self.keeping(groups[self.codes])

    def divided(self, labels: Ints) -> tuple["Groups", "Groups", Ints]:
        """Return the rows of each label in each group, and those pairs' groups and labels."""
        size, codes = int(labels.max()) + 1, np.full(len(labels), -1)
        rows = slice(None) if self.complete else self.member
        codes[rows], distinct = pd.factorize((self.codes * size + labels)[rows], sort=True)
        return Groups(codes, len(distinct)), Groups(distinct // size, self.count), distinct % size

    def sum(self, values: Array) -> Floats:
        """Add up a value of each row within groups."""
        if self.count == 1 and self.complete:
            return np.sum(values, dtype=float, keepdims=True)
        totals: Array = np.bincount(self.codes + 1, weights=values, minlength=self.count + 1)
        return totals[1:]

    def mean(self, values: Array) -> Floats:
        """Average a value of each row within groups."""
        return self.sum(values) / self.sizes

    def extremes(self, values: Floats) -> tuple[Floats, Floats]:
        """Return the least and the greatest value of each group, without the gaps."""
        ids = np.flatnonzero(self.sizes)
        ordered = values if self.count == 1 and self.complete else values[self.order]
        ends = np.full((2, self.count), np.nan)
        for end, pick in zip(ends, (np.fmin, np.fmax), strict=True):
            end[ids] = pick.reduceat(ordered, self.starts[ids])
        return ends[0], ends[1]

    def quantiles(self, values: Floats, shares: Floats) -> Floats:
        """Return the (groups, shares) quantiles as R's ``quantile`` gives them; NaN if empty."""
        if not len(shares) or not self.sizes.any():
            return np.full((self.count, len(shares)), np.nan)
        rising = np.argsort(values)
        ordered = values[rising[Groups(self.codes[rising], self.count).order]]
        position = (self.sizes[:, None] - 1) * shares
        below, above = (
            ordered.take(self.starts[:, None] + whole(position).astype(np.intp), mode="clip")
            for whole in (np.floor, np.ceil)
        )
        found = below + (above - below) * (position % 1)
        return np.where(self.sizes[:, None] > 0, found, np.nan)

    def any(self, rows: Bools) -> Bools:
        """Return whether each group has one of these rows."""
        return np.bincount(self.codes[rows] + 1, minlength=self.count + 1)[1:] > 0

    def spread(self, values: Array) -> Floats:
        """Give each row its group's value, and NaN to a row in no group."""
        return np.append(values, np.nan)[self.codes]
