"""Read the columns that hold the truth, predicted classes and scores."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats, Ints
from ..design.grouping import Grouped
from ..design.outcomes import MOST_CLASSES
from ..design.table import Table, named_column
from ..design.values import Coded, Numbers, Values
from ..design.variables import any_gaps
from ..errors import ArgumentError, DataError, DataWarning, listing, warn
from ..groups import Groups
from .augmented import scored_class


def read_numbers(table: Table, argument: str, name: Any) -> Numbers:
    """Return a column of finite numbers."""
    values = table.numbers(named_column(table, argument, name))
    if values.infinite is not None:
        raise DataError(f"{argument}={name!r} has infinite values; replace or drop them.")
    return values


def read_classes(table: Table, argument: str, name: Any) -> Coded:
    """Return a column of classes."""
    name = named_column(table, argument, name)
    coded = table.coded(name)
    fractions = coded.origin != "text" and any(isinstance(v, float) for v in coded.levels[:50])
    if len(coded.levels) > MOST_CLASSES or (fractions and table.series(name).dtype.kind == "f"):
        raise DataError(
            f"{argument}={name!r} must hold classes, at most {MOST_CLASSES}, but looks like "
            f"measurements: {listing(coded.levels, 3)}. Compare a score with a threshold first."
        )
    return coded


def read_calls(table: Table, name: Any, truth: Coded, event: Any) -> Coded:
    """Return a column of predicted classes. Against two other labels, True calls the event."""
    calls = read_classes(table, "predicted", name)
    if not all(isinstance(level, bool) for level in calls.levels) or set(truth.levels) <= {0, 1}:
        return calls
    levels = joint_levels(truth)
    if len(levels) != 2 or set(levels) == {0, 1}:
        return calls
    position = event_position(levels, event, truth.label)
    if event is None and scored_class(table, ".pred", levels) == 0:  # as roc_curve chooses
        position = 0
    return replace(calls, levels=[levels[position if v else 1 - position] for v in calls.levels])


def joint_levels(truth: Coded, predicted: Coded | None = None, unused: bool = False) -> list[Any]:
    """Return the classes of both columns, in the order of the truth's categories or else sorted.

    Categories that no row has are kept if `unused`, or if they are one of two.
    """
    columns = [truth] if predicted is None else [truth, predicted]
    own = [c.levels if unused or len(c.levels) == 2 else c.used() for c in columns]
    levels = list(dict.fromkeys(level for listed in own for level in listed))
    if len(own) == 2 and all(own) and 2 < len(levels) == len(own[0]) + len(own[1]):
        raise DataError(
            f"{truth.label} has {listing(own[0], 4)} and {columns[1].label} has "
            f"{listing(own[1], 4)}, so none can agree. Give both the same labels."
        )
    if len(levels) == 1 and levels[0] in (0, 1):
        return [False, True] if isinstance(levels[0], bool) else [0, 1]
    if set(levels) <= set(truth.levels):
        return [level for level in truth.levels if level in levels]
    return pd.factorize(pd.Series(levels, dtype=object), sort=True)[1].tolist()


def event_position(levels: Sequence[Any], event: Any, label: str) -> int:
    """Return the event's position among the levels; by default it is the last."""
    if len(levels) < 2:
        raise DataError(
            f"{label} needs two classes, but has {listing(levels) or 'none'}. "
            "Make it a pd.Categorical that lists both."
        )
    if event is None:
        return len(levels) - 1
    for spelled in (list(levels), [str(level) for level in levels]):
        if pd.api.types.is_scalar(event) and not pd.isna(event) and event in spelled:
            return spelled.index(event)
    raise ArgumentError(f"event must be a class of {label}: {listing(levels)}; got {event!r}.")


def score_columns(table: Table, score: Any, levels: Sequence[Any]) -> dict[Any, Any] | None:
    """Return the column of each class, if `score` names several; None if it names one."""
    if isinstance(score, Mapping):
        columns = dict(score)
    elif isinstance(score, list | tuple | pd.Index):
        columns = _by_suffix(score, levels)
        if len(columns) < len(levels):
            if len(score) != len(levels):
                raise ArgumentError(
                    f"score must have one column for each of {listing(levels)}; "
                    f"got {listing(score)}. A dict of class: column says which is which."
                )
            columns = dict(zip(levels, score, strict=True))
    elif isinstance(score, str) and score == ".pred" and score not in table.names:
        own = [name for name in table.names if name.startswith(".pred_") and name != ".pred_class"]
        if not own:
            return None
        columns = _by_suffix(own, levels)
    else:
        return None
    if lacking := [level for level in levels if level not in columns]:
        raise ArgumentError(f"score has no column for the classes {listing(lacking)}.")
    return columns


def _by_suffix(names: Iterable[Any], levels: Sequence[Any]) -> dict[Any, Any]:
    """Match columns named as the classes or as `augment` names them, which may add more."""
    spelled = {str(level): level for level in levels}
    columns = {}
    for name in names:
        suffix = str(name).removeprefix(".pred_")
        if suffix in spelled or suffix != str(name):
            columns[spelled.get(suffix, suffix)] = name
    return columns


def complete(data: Grouped, columns: Sequence[Values], weights: Any) -> tuple[Groups, Floats]:
    """Return the groups without the rows that have a gap, which a warning counts, and weights."""
    weight = np.ones(data.table.rows)
    if weights is not None:
        given = read_numbers(data.table, "weights", weights)
        columns, weight = [*columns, given], given.arrays[0]
        if (weight < 0).any():
            raise DataError(f"weights={weights!r} must be 0 or more; it has {np.nanmin(weight):g}.")
    gaps = any_gaps(columns)
    if gaps is None or not (lost := np.count_nonzero(gaps & data.groups.member)):
        return data.groups, weight
    names = listing(dict.fromkeys(c.label for c in columns if c.gaps is not None), 3)
    warn(DataWarning, f"{lost:,} of {data.table.rows:,} rows lack {names} and are left out.")
    return data.groups.keeping(~gaps), weight


def keys(data: Grouped, which: Ints | None = None) -> pd.DataFrame | None:
    """Return the key columns of a result whose rows are about these groups, or about each."""
    if not data.has_keys:
        return None
    return data.keys if which is None else data.keys.take(which)
