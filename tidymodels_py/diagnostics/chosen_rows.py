"""Read the rows that a user points at, and name rows for a reader."""

from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Bools, Objects
from ..data.table import Table
from ..errors import ArgumentError, NotFoundError, listing
from ..groups import Groups

_MOST_NAMED = 8


def _by_mask(table: Table, used: Bools, mask: Any, flags: Bools) -> Bools:
    """Read a mask of all rows, or of those that the model used, as one made from residuals is."""
    index = table.frame.index
    if isinstance(mask, pd.Series) and not any(map(mask.index.equals, (index, index[used]))):
        if not (mask.index.is_unique and index.is_unique and index[used].isin(mask.index).all()):
            raise ArgumentError(
                "rows has another index than the model's data. To go by position, pass "
                "rows.to_numpy()."
            )
        return flags[mask.index.get_indexer(index)] & used
    if len(flags) == table.rows:
        return flags
    if len(flags) != used.sum():
        raise ArgumentError(
            f"rows has {len(flags)} flags, but the model was given {table.rows} rows and used "
            f"{used.sum()}."
        )
    result = used.copy()
    result[used] = flags
    return result


def _as_index(rows: Any, index: pd.Index) -> pd.Index:
    """Read one row or several, however they were written."""
    if isinstance(rows, pd.DataFrame):
        return rows.index
    if isinstance(rows, tuple) and len(rows) == 1 and isinstance(rows[0], np.ndarray):
        rows = rows[0]  # from np.where
    elif not pd.api.types.is_list_like(rows) or (isinstance(rows, tuple) and index.nlevels > 1):
        rows = [rows]
    try:
        return pd.Index(rows if hasattr(rows, "dtype") else list(rows))
    except (TypeError, ValueError) as error:
        raise ArgumentError(
            f"rows must be one list of flags, positions or labels: {error}"
        ) from None


def _is_indicator(given: pd.Index, sizes: tuple[int, int]) -> bool:
    """A 0 or 1 for every row is a mask too: as positions or labels, they would repeat two rows."""
    for_each = len(given) > 2 and len(given) in sizes
    return for_each and given.dtype.kind in "iuf" and given.dropna().isin([0, 1]).all()


def picked(table: Table, used: Bools, rows: Any) -> Bools:
    """Return the rows that a mask, positions or index labels pick."""
    index = table.frame.index
    given, labelled = _as_index(rows, index), isinstance(rows, pd.Index | pd.DataFrame)
    indicator = not labelled and _is_indicator(given, (table.rows, int(used.sum())))
    if given.inferred_type == "boolean" or indicator:
        return _by_mask(table, used, rows, given.to_numpy(dtype=float, na_value=0) > 0)
    by_label, unknown = np.zeros(table.rows, dtype=bool), given
    if len(given) and given.nlevels == index.nlevels:
        by_label = np.asarray(index.isin(given))
        unknown = given[~given.isin(index[by_label])]
    whole = given.inferred_type == "integer" and not (labelled or given.hasnans)
    if whole and given.min() >= -table.rows and given.max() < table.rows:
        by_position = np.zeros(table.rows, dtype=bool)
        by_position[given.to_numpy(dtype=np.intp)] = True
        if not len(unknown) and (by_position != by_label).any():
            raise ArgumentError(
                f"rows={listing(given)} could be positions or index labels, and those are "
                "different rows here. Pass labels as pd.Index(rows), or positions as "
                "data.index[rows]."
            )
        return by_position
    if len(unknown):
        raise NotFoundError(
            f"rows has {listing(unknown)}, not found among the labels or positions of the model's "
            f"{table.rows} rows."
        )
    return by_label


def row_names(table: Table, groups: Groups) -> Objects:
    """Return the labels of the first few rows of each group, as one text."""
    text = np.full(groups.count, "", dtype=object)
    for i in range(min(int(groups.sizes.max(initial=0)), _MOST_NAMED)):
        has = groups.sizes > i
        labels = table.frame.index[groups.order[groups.starts[has] + i]]
        text[has] += (", " if i else "") + np.fromiter(map(str, labels), dtype=object)
    text[groups.sizes > _MOST_NAMED] += ", ..."
    return text
