"""What a bootstrap draws: rows or clusters, within the strata of each group."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Bools, Ints, distinct_rows
from ..data.grouping import Grouped
from ..data.table import as_list
from ..errors import DataError, DataWarning, listing, warn
from ..groups import Groups

#: Drawing n of n shrinks a variance by (n - 1) / n, which matters below this many.
_FEW_UNITS = 5


def _combinations(data: Grouped, argument: str, names: Any, rows: Ints) -> Ints:
    """Number the combinations of the group and some columns that some rows have."""
    codes = [data.groups.codes[rows]]
    for name in as_list(names):
        codes.append(data.table.labels(argument, name).codes[rows])
        if argument == "cluster" and (lost := int((codes[-1] < 0).sum())):
            raise DataError(f"The cluster {name} is missing in {lost} rows; drop or fill them.")
    return distinct_rows(np.stack(codes, axis=1))[1]


@dataclass(eq=False)
class Units:
    """The `rows` that can be drawn, the unit of each, and the units' strata and groups."""

    rows: Ints
    of_row: Ints
    strata: Groups
    groups: Groups
    seed: int

    @classmethod
    def read(cls, data: Grouped, wanted: Bools, strata: Any, cluster: Any, seed: int) -> "Units":
        """Read the arguments of `bootstrap`. Only the `wanted` rows take part."""
        rows = np.flatnonzero(wanted)
        stratum = _combinations(data, "strata", strata, rows)
        unit = np.arange(len(rows))
        if cluster is not None:
            unit = _combinations(data, "cluster", cluster, rows)
        ways = [name for name in as_list(cluster) if name not in as_list(strata)]
        if len(ways) > 1 and unit.max() + 1 == len(rows):
            raise DataError(
                f"Here a cluster is a combination of {listing(ways)}, and each has one row, so "
                "nothing would be clustered. Name one column, or for multiway clusters use fit()."
            )
        example = np.empty(unit.max() + 1, dtype=np.intp)
        example[unit] = np.arange(len(rows))
        if (stratum[example][unit] != stratum).any():
            raise DataError(
                f"A cluster of {cluster!r} lies in several strata of {strata!r}. If the strata "
                "only reuse the clusters' labels, list their columns in cluster= too."
            )
        cells = Groups(stratum[example], int(stratum.max()) + 1)
        groups = Groups(data.groups.codes[rows[example]], data.groups.count)
        units = cls(rows, unit, cells, groups, seed)
        units._check_sizes("rows" if cluster is None else "clusters")
        return units

    def __len__(self) -> int:
        return len(self.strata.codes)

    def _check_sizes(self, kind: str) -> None:
        if self.strata.sizes.max() < 2:
            raise DataError(f"Every replicate would be the data: no stratum has two {kind}.")
        strata = self.groups.sum(1 / self.strata.sizes[self.strata.codes])
        if (few := self.groups.sizes < _FEW_UNITS * strata - 1e-6).any():
            where = f" in {few.sum():,} groups" if len(few) > 1 else ""
            warn(
                DataWarning,
                f"There are fewer than {_FEW_UNITS} {kind} to draw from{where}, on average over "
                "the strata, so the intervals are too narrow.",
            )

    def _drawn(self, numbers: range) -> Ints:
        """Return how often each of some replicates draws each unit.

        Each replicate has its own stretch of one random stream, so it does not depend on which
        others are drawn with it.
        """
        size, strata = len(self), self.strata
        stream = np.random.PCG64(self.seed).advance(numbers.start * size)
        shares = np.random.Generator(stream).random((len(numbers), size))
        shares *= strata.sizes[strata.codes]
        picks = shares.astype(np.intp)
        if strata.count > 1:
            picks = strata.order[picks + strata.starts[strata.codes]]
        picks += size * np.arange(len(numbers))[:, None]
        return np.bincount(picks.ravel(), minlength=picks.size).reshape(picks.shape)

    @cached_property
    def turns(self) -> Ints:
        """Each unit's turn to be left out of its group, in a random order."""
        shuffled = np.random.default_rng([self.seed, 1]).permutation(len(self))
        groups = pd.Series(self.groups.codes[shuffled])
        return groups.groupby(groups).cumcount().to_numpy()[np.argsort(shuffled)]

    def counts(self, numbers: range, jackknife: bool) -> Ints:
        """Return how often each of some replicates, or turns of the jackknife, has each unit."""
        if jackknife:
            return (self.turns != np.array(numbers)[:, None]).astype(np.intp)
        return self._drawn(numbers)
