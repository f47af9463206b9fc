"""Read the columns that hold the truth, predicted classes and scores."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats, Ints
from ..data.grouping import Grouped
from ..data.table import Table, named_column
from ..data.values import Coded, Numbers, Values
from ..design.outcomes import MOST_CLASSES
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
    coded = table.labels(argument, name)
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
    return _in_order(levels, truth)


def _in_order(levels: list[Any], truth: Coded) -> list[Any]:
    """Put classes in the order of the truth's, or sort them if it lacks some."""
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


def several_classes(truth: Coded, levels: Sequence[Any]) -> ArgumentError:
    """Return the error for one score and more than two classes."""
    return ArgumentError(
        f"{truth.label} has the classes {listing(levels)}. Give a score for each, "
        "or name one as event=."
    )


def score_columns(
    table: Table, score: Any, truth: Coded, levels: list[Any]
) -> dict[Any, Any] | None:
    """Return the column of each class, if `score` names several; None if it names one.

    The `levels` need a column. A model may know further classes, which these rows lack.
    """
    if isinstance(score, Mapping):
        columns = dict(score)
    elif isinstance(score, list | tuple | pd.Index):
        columns = _listed_columns(list(score), truth, levels)
    elif isinstance(score, str) and score == ".pred" and score not in table.names:
        own = [name for name in table.names if name.startswith(".pred_") and name != ".pred_class"]
        if not own:
            return None
        columns = _by_name(own, [*truth.levels, *levels])
    else:
        return None
    if lacking := [level for level in _needed(truth, levels) if level not in columns]:
        raise ArgumentError(f"score has no column for the classes {listing(lacking)}.")
    return {level: columns[level] for level in _in_order(list(columns), truth)}


def _needed(truth: Coded, levels: list[Any]) -> list[Any]:
    """Return the levels without the 0 or 1 that was only assumed beside a lone class."""
    return [level for level in levels if level in truth.levels or set(levels) != {0, 1}]


def _by_name(names: list[Any], classes: list[Any]) -> dict[Any, Any]:
    """Return the class that each column is named for, as in ``b`` or ``.pred_b``."""
    spelled = {str(level): level for level in classes}
    numbered = all(isinstance(level, int) for level in classes)
    columns = {}
    for name in names:
        word = str(name).removeprefix(".pred_")
        columns[spelled.get(word, int(word) if numbered and word.isdecimal() else word)] = name
    return columns


def _listed_columns(names: list[Any], truth: Coded, levels: list[Any]) -> dict[Any, Any]:
    """Match a list of columns with the classes: by name, or else in order."""
    needed = _needed(truth, levels)
    classes = _in_order(list(dict.fromkeys([*truth.levels, *needed])), truth)
    named = _by_name(names, classes)
    if named.keys() <= set(classes) or all(str(name).startswith(".pred_") for name in names):
        return named
    covered = named.keys() >= set(needed)
    if len(names) == len(classes):
        placed = dict(zip(classes, names, strict=True))
        if not covered or all(placed[level] == named[level] for level in needed):
            return placed
    elif covered:
        return named
    elif len(names) == len(levels):
        return dict(zip(levels, names, strict=True))
    raise ArgumentError(
        f"score must have one column for each of {listing(classes)}; "
        f"got {listing(names)}. A dict of class: column says which is which."
    )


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
