"""Many samples of one table's rows, stacked so that each sample of each group is a group."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..arrays import Ints
from ..groups import Groups
from ..tables.columns import free_name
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
    return keys


def stacked(data: Grouped, rows: Ints, sample: Ints, count: int) -> Grouped:
    """Return the `rows` of the data, repeats allowed, each in its `sample` of `count`.

    Sample s of group g is group ``s * G + g``. Columns are gathered only when they are used, and
    a level that none of the rows has does not count.
    """
    table, own = data.table.take(rows), data.groups.codes[rows]
    table.fixed = data.table.fixed
    size = data.groups.count
    groups = Groups(np.where(own < 0, -1, sample * size + own), count * size)
    return replace(data, table=table, groups=groups, keys=repeated_keys(data, count))
