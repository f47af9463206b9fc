"""What the columns of `augment` say about a table of predictions."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..data.changed_table import ChangedTable
from ..data.grouping import Grouped, group
from ..data.table import Table, named_column
from ..data.values import Coded, Numbers, Values
from ..errors import ArgumentError
from ..groups import Groups


def _split(data: Grouped, name: str) -> Grouped:
    """Make a column a key too if it varies within a group. Its values keep their order."""
    groups = data.groups
    codes, values = pd.factorize(data.table.series(name), use_na_sentinel=False)
    if not (codes != groups.spread(groups.mean(codes)))[groups.member].any():
        return data
    rows, parents, code = groups.divided(codes)
    keys = data.keys.take(parents.codes).reset_index(drop=True)
    keys[name] = values.take(code)
    return replace(data, groups=rows, keys=keys)


def _against_rest(data: Grouped, truth: str) -> Grouped:
    """Turn the truth and calls of one-vs-rest fits into whether they are the row's ``y_level``."""
    table = data.table
    level, actual = table.coded("y_level"), table.coded(truth)
    # Booleans or 0 and 1 may be the user's own answer to that question.
    if set(actual.levels) <= {0, 1} or set(actual.levels).isdisjoint(level.levels):
        return data
    changed: dict[str, Values] = {}
    for name in (truth, ".pred_class"):
        coded = table.coded(name)
        same = coded.on_levels(level.levels).codes == level.codes
        changed[name] = Coded(name, np.where(coded.codes < 0, -1, same), [False, True], "bool")
    return replace(_split(data, "y_level"), table=ChangedTable(table, changed))


def _holds_copies(frame: pd.DataFrame, label: pd.Series) -> bool:
    """Return whether the same rows stand under each value of a column, which is then no key."""
    codes, values = pd.factorize(label, use_na_sentinel=False)
    if len(values) < 2:
        return False
    rows = pd.util.hash_pandas_object(frame, index=True).to_numpy()
    if len(pd.unique(rows)) < len(pd.unique(rows + codes.astype(np.uint64))):
        return True
    # The index may have been reset, but whole copies still have the same mean of their hashes.
    rows = pd.util.hash_pandas_object(frame, index=False).to_numpy() >> np.uint64(40)
    return bool(np.ptp(Groups(codes, len(values)).mean(rows)) == 0)


def _formula_labels(table: Table, truth: str) -> list[str]:
    """Return the columns that tell apart the formulas of `augment`, each of which has every row."""
    names = list(table.names)
    start = names.index("formula") + 1
    if names[start : start + 1] == ["response"]:
        start += 1
    data = itertools.takewhile(lambda name: not name.startswith("."), names[start:])
    # Numbers hash quickly, and with the truth they are enough to tell rows apart.
    told_by = [name for name in data if name == truth or table.series(name).dtype.kind in "iuf"]
    frame = pd.concat([table.series(name) for name in told_by or [truth]], axis=1)
    return [n for n in names[:start] if n == "formula" or _holds_copies(frame, table.series(n))]


def read_data(data: Any, by: Any, truth: Any, guess: Any, event: Any) -> Grouped:
    """Read the data, and keep a batch's formulas apart. `guess` is the column to be judged."""
    grouped = group(data, by)
    names = grouped.table.names.keys()
    if not {"formula", "fit_status"} <= names:
        return grouped
    truth = named_column(grouped.table, "truth", truth)
    # The formula goes first, so that a name which only repeats it adds no column.
    for label in sorted(_formula_labels(grouped.table, truth), key=lambda name: name != "formula"):
        grouped = _split(grouped, label)
    own = guess is None or (isinstance(guess, str) and guess in (".pred_class", ".pred", ".fitted"))
    if own and event is None and {"y_level", ".pred", ".pred_class"} <= names:
        return _against_rest(grouped, truth)
    return grouped


def default_columns(table: Table) -> tuple[str, str | None]:
    """Return the predicted and score columns that `augment` made."""
    for name in (".pred_class", ".pred", ".fitted"):
        if name in table.names:
            scored = any(n.startswith(".pred") for n in table.names if n != ".pred_class")
            return name, ".pred" if name == ".pred_class" and scored else None
    raise ArgumentError("Name a column as predicted= or score=, or pass what augment returns.")


def other_scale(table: Table, actual: Numbers, guess: Numbers) -> bool:
    """Return whether the residuals show that `guess` predicts something else, as ``log(y)``."""
    if ".resid" not in table.names:
        return False
    error, resid = actual.arrays[0] - guess.arrays[0], table.numbers(".resid").arrays[0]
    # Every kind of residual has the error's sign, or under a falling link always the other.
    signs = (error * resid)[np.abs(error) > 1e-6 * np.abs(actual.arrays[0])]
    return bool((signs > 0).any() and (signs < 0).any())


def scored_class(table: Table, score: Any, levels: Sequence[Any]) -> int | None:
    """Return which class a column of `augment` is the score of, where the table shows that."""
    spelled = [f".pred_{level}" for level in levels]
    if score in spelled:
        return spelled.index(score)
    if len(levels) != 2 or score not in (".pred", ".fitted"):
        return None
    if not {".pred", ".pred_class"} <= table.names.keys():
        return None
    called, p = table.coded(".pred_class").on_levels(list(levels)).codes, table.values(".pred")
    if isinstance(p, Numbers) and (known := called >= 0).any():
        likely = p.arrays[0][known] > 0.5
        for position in (1, 0):
            if ((called[known] == position) == likely).all():
                return position
    return None
