"""Join the tables that single fits gave into the table of a batch."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..arrays import Ints
from ..errors import DataError
from ..fit_arrays import STATUS_NAMES
from ..fitting.result_index import ResultIndex, message_labels
from ..groups import Groups
from ..tables.columns import Labels, giving_way, make_table
from ..verbs.augment import row_table
from ..verbs.collections import merged_columns
from ..verbs.new_rows import Reasons

#: The columns of a batch in which every fit failed.
_BARE = {"tidy": ["term", "estimate", "std_error", "statistic", "p_value"], "glance": ["nobs"]}


def _spread(tables: Sequence[pd.DataFrame], rows: Sequence[Ints], count: int) -> pd.DataFrame:
    """Put each table's rows at their positions among `count` rows; the others are missing."""
    if not tables:
        return pd.DataFrame(index=pd.RangeIndex(count))
    joined = pd.concat(tables, ignore_index=True)[merged_columns(tables)]
    return joined.set_axis(np.concatenate(rows)).reindex(pd.RangeIndex(count))


def stacked(model: ResultIndex, tables: Sequence[pd.DataFrame | None], verb: str) -> pd.DataFrame:
    """Stack one table a fit. A fit without one, or with an empty one, keeps a row of NaN."""
    tables = [tables[position] for position in model.positions]
    sizes = np.array([0 if table is None else len(table) for table in tables], dtype=np.intp)
    shown = np.maximum(sizes, 1)
    starts, present = np.cumsum(shown) - shown, np.flatnonzero(sizes).tolist()
    rows = [np.arange(starts[i], starts[i] + sizes[i]) for i in present]
    body = _spread([tables[i] for i in present], rows, int(shown.sum()))
    if not present:
        body = body.reindex(columns=_BARE[verb])
    fit = np.repeat(model.positions, shown)
    statuses, messages = model.statuses()
    status, message = statuses.T.ravel()[fit], messages.T.ravel()[fit]
    if "fit_status" in body and verb != "glance":  # a test of each fit has a status of its own
        own = body.pop("fit_status").map({name: i for i, name in enumerate(STATUS_NAMES)})
        graver = own.to_numpy(float) > status
        status = np.where(graver, own.fillna(0), status).astype(np.intp)
        message = np.where(graver, body.pop("fit_message"), message)
    back = make_table(
        {"fit_status": Labels(status, STATUS_NAMES), "fit_message": message_labels(message)}
    )
    if model.labels is None:
        return pd.concat([body, back], axis=1) if verb == "glance" else body
    group, formula = np.divmod(fit, len(model.labels))
    front = giving_way(model.front(formula, group), {*body.columns, *back.columns}, "_group")
    return pd.concat([front, body, back], axis=1)


def added_columns(table: pd.DataFrame, rows: pd.DataFrame) -> tuple[pd.DataFrame, Ints]:
    """Return what `augment` added to some rows, and the position among them of each of its rows.

    `rows` has a unique index, so a callable may drop rows or sort them.
    """
    found = rows.index.get_indexer(table.index) if table.index.is_unique else np.array([-1])
    if (found < 0).any():
        found = np.arange(len(rows))
    if len(found) != len(table) or _reordered(table, rows, found):
        raise DataError(
            "The rows that augment gave cannot be matched to the data. A model that drops or "
            "sorts rows must keep their index"
        )
    renamed = {f"{name}_data" for name in rows.columns if str(name).startswith(".")}
    new = [n for n in table if n not in renamed and (str(n).startswith(".") or n not in rows)]
    return table[new], found


def _reordered(table: pd.DataFrame, rows: pd.DataFrame, found: Ints) -> bool:
    """Return whether a numeric column came back with the rows' values in other places."""
    shared = table.columns.intersection(rows.columns) if rows.columns.is_unique else []
    for name in shared:
        if table[name].dtype.kind in "if" and not str(name).startswith("."):
            back, given = table[name].to_numpy(), rows[name].to_numpy()
            moved = back.dtype == given.dtype and not np.array_equal(back, given[found], True)
            if moved and np.isin(back[back == back], given).all() and len(np.unique(back)) > 2:
                return True
    return False


def augmented(
    model: ResultIndex,
    frame: pd.DataFrame,
    groups: Groups,
    added: dict[int, tuple[pd.DataFrame, Ints]],
    reasons: Sequence[Reasons] = (),
) -> pd.DataFrame:
    """Join each fit's added columns to the frame, by formula and then by row."""
    formulas = model.shape[0]
    rows = [
        fit % formulas * len(frame) + groups.rows(fit // formulas)[found]
        for fit, (_, found) in added.items()
    ]
    body = _spread([table for table, _ in added.values()], rows, formulas * len(frame))
    if not added:
        body = body.reindex(columns=[".fitted"])
    frame = giving_way(frame, body.columns, "_data")
    table = row_table(model, frame, groups, [{}] * formulas, reasons) if model.is_batch else frame
    end = table.shape[1] - 2 * model.is_batch
    index, table = table.index, table.reset_index(drop=True)
    body = model.shown_rows(body, groups).reset_index(drop=True)
    return pd.concat([table.iloc[:, :end], body, table.iloc[:, end:]], axis=1).set_axis(index)
