"""Sets of a table's rows that may overlap: folds, bootstrap draws and windows."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..arrays import Ints
from ..groups import Groups
from ..tables.columns import free_name
from ..tables.roles import REPLICATE, with_roles
from .grouping import Grouped

#: Rows stacked at a time: enough to spread the cost of a call, and few enough to keep memory flat.
CHUNK_ROWS = 200_000


def chunks(count: int, rows_each: int) -> list[range]:
    """Cut `count` samples into runs to stack at a time. The cut does not depend on `n_jobs`."""
    size = max(CHUNK_ROWS // max(rows_each, 1), 1)
    return [range(start, min(start + size, count)) for start in range(0, count, size)]


def repeated_keys(data: Grouped, count: int) -> pd.DataFrame:
    """Return the keys of `count` samples of every group."""
    return data.keys.take(np.tile(np.arange(data.groups.count), count)).reset_index(drop=True)


def numbered_keys(data: Grouped, numbers: range) -> pd.DataFrame:
    """Return the keys of some replicates of every group, after a column that numbers them."""
    keys = repeated_keys(data, len(numbers))
    number = np.repeat(numbers, data.groups.count) + 1
    keys.insert(0, free_name("replicate", "_", keys.columns), number)
    return with_roles(keys, {keys.columns[0]: REPLICATE})


@dataclass(eq=False)
class Samples:
    """Some samples, few enough to hold at once; `chunks` says how many that is.

    `rows` lists positions in the data, repeats allowed. `groups` says which sample each of those
    is in, and `keys` has a row for each sample.
    """

    data: Grouped
    rows: Ints
    groups: Groups
    keys: pd.DataFrame

    @classmethod
    def of_each_group(cls, data: Grouped, rows: Ints, sample: Ints, count: int) -> "Samples":
        """Split `count` samples by the data's groups: sample s of group g is ``s * G + g``."""
        own, size = data.groups.codes[rows], data.groups.count
        groups = Groups(np.where(own < 0, -1, sample * size + own), count * size)
        return cls(data, rows, groups, repeated_keys(data, count))

    def stacked(self) -> Grouped:
        """Return a table in which each sample is a group, so that one batch fits them all.

        Columns are gathered only when they are used, and a level that no row has does not count.
        """
        table = self.data.table.take(self.rows)
        table.fixed = self.data.table.fixed
        return replace(self.data, table=table, groups=self.groups, keys=self.keys)
