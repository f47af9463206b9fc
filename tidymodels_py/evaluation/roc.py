"""ROC curves, and the choice of a threshold."""

from collections.abc import Hashable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..argument_types import ColumnNames, Data, Frame
from ..arrays import Array, Bools, Floats, Ints
from ..data.grouping import Grouped, group
from ..data.table import Table, named_column
from ..data.values import Coded
from ..errors import ArgumentError, DataError, DataWarning, listing, public, warn
from ..groups import Groups
from ..tables.columns import Labels, make_table
from . import augmented, inputs
from .scores import Ranking

_CURVE = ["threshold", "sensitivity", "specificity"]


def _curve(groups: Groups, positive: Bools, score: Floats, weight: Floats | None) -> list[Array]:
    """Return each point's group, threshold, sensitivity and specificity."""
    ranking = Ranking(groups, score)
    (missed, events), (passed, others) = (
        ranking.below(ranking.totals(own if weight is None else own * weight))
        for own in (positive, ~positive)
    )
    if lacking := np.count_nonzero((events == 0) | (others == 0)):
        where = f"{lacking:,} of {groups.count:,} groups have" if groups.count > 1 else "There are"
        warn(DataWarning, f"{where} no events or no other rows, so one rate is NaN.")
    sizes = ranking.runs
    own, rest = (total.repeat(sizes) if groups.count > 1 else total for total in (events, others))
    last: tuple[Any, ...] = (np.inf, 0 / events, others / others)
    rates = np.subtract(own, missed, out=missed) / own, passed / rest
    columns = zip((ranking.score, *rates), last, strict=True)
    ends = sizes[0] if groups.count == 1 else np.cumsum(sizes)  # one place is quicker than a list
    which = np.repeat(np.arange(groups.count), sizes + 1)
    return [which, *(np.insert(values, ends, end) for values, end in columns)]


@public
def roc_curve(
    data: Data,
    truth: str,
    score: Any,
    event: Hashable = None,
    *,
    weights: Hashable = None,
    by: ColumnNames = None,
) -> pd.DataFrame:
    """Return the sensitivity and specificity of calling ``score >= threshold`` an event.

    Parameters
    ----------
    data : DataFrame or DataFrameGroupBy
        Grouped data gives a curve for each group. Rows with a gap are left out, with a warning.
    truth : str
        The column of actual classes.
    score : str, list or dict
        The column that is high for the event. With a column for each class, as in `metrics`,
        each class gets a curve against the rest, named in ``y_level``.
    event : optional
        The class to detect; by default the last of two.
    weights : str, optional
        A column of case weights: a row of weight 2 counts as two rows.
    by : str or list of str, optional
        Columns to group by.

    Returns
    -------
    DataFrame
        ``threshold sensitivity specificity`` for each distinct score, upwards, and for infinity.

    Examples
    --------
    >>> import pandas as pd
    >>> import tidymodels_py as tm
    >>> tm.roc_curve(pd.DataFrame({"y": [0, 1, 0, 1], "p": [0.1, 0.4, 0.4, 0.8]}), "y", "p")
       threshold  sensitivity  specificity
    0        0.1          1.0          0.0
    1        0.4          1.0          0.5
    2        0.8          0.5          1.0
    3        inf          0.0          1.0
    """
    grouped = augmented.read_data(data, by, truth, score, event)
    table = grouped.table
    actual = inputs.read_classes(table, "truth", truth)
    levels = inputs.joint_levels(actual)
    columns = inputs.score_columns(table, score, actual, levels)
    if columns is not None and not columns.keys() >= set(levels):
        levels = list(columns)
    position = inputs.event_position(levels, event, actual.label)
    if columns is not None:
        each = event is None and len(levels) > 2
        wanted = {i: columns[v] for i, v in enumerate(levels) if each or i == position}
    else:
        wanted = {event_of_score(table, score, actual, levels, event): score}
    scores = {i: inputs.read_numbers(table, "score", name) for i, name in wanted.items()}
    groups, weight = inputs.complete(grouped, [actual, *scores.values()], weights)
    groups = groups if weights is None else groups.keeping(weight > 0)
    codes = actual.on_levels(levels).codes
    given = None if weights is None else weight
    curves = [_curve(groups, codes == i, values.arrays[0], given) for i, values in scores.items()]
    return _curve_table(grouped, curves, levels)


def event_of_score(table: Table, score: Any, truth: Coded, levels: list[Any], event: Any) -> int:
    """Return the event's position: as given, else the score's own class, else the last."""
    named_column(table, "score", score)
    position = inputs.event_position(levels, event, truth.label)
    about = augmented.scored_class(table, score, levels)
    if len(levels) > 2 and event is None:
        if about is None:
            raise inputs.several_classes(truth, levels)
        return about
    if about is None or about == position:
        return position
    high = f"{score} is high for {levels[about]!r}"
    if event is None:
        warn(DataWarning, f"{high}, so that is the event, and not the last class.")
        return about
    warn(DataWarning, f"{high}, but the event is {levels[position]!r}.")
    return position


def _curve_table(data: Grouped, curves: list[list[Array]], levels: list[Any]) -> pd.DataFrame:
    """Return the points of the event's curve, or of each level's, in order of group."""
    if len(curves) == 1:
        which, *values = curves[0]
        return make_table(dict(zip(_CURVE, values, strict=True)), inputs.keys(data, which))
    level = np.repeat(np.arange(len(levels)), [len(curve[0]) for curve in curves])
    which, *values = map(np.concatenate, zip(*curves, strict=True))
    order = np.argsort(which, kind="stable")
    result = {name: column[order] for name, column in zip(_CURVE, values, strict=True)}
    front = inputs.keys(data, which[order])
    return make_table({"y_level": Labels(level[order], levels), **result}, front)


def _read_curves(roc: Any) -> Grouped:
    """Return a table of `roc_curve`, grouped into its curves."""
    grouped = group(roc)
    names, frame = list(grouped.table.names), grouped.table.frame
    if not set(_CURVE) <= set(names):
        raise ArgumentError(f"roc needs the columns {listing(_CURVE)}; make it with roc_curve.")
    if grouped.has_keys:
        return grouped
    # A curve has at least two points, so a column without a repeat is no key.
    front = frame.columns[: names.index("threshold")].drop(_CURVE, errors="ignore")
    return group(frame, [name for name in front if not frame[name].is_unique])


def _best(groups: Groups, merits: list[Floats]) -> Ints:
    """Return each group's first row that is highest in each of `merits` in turn, or else -1."""
    rows = np.flatnonzero(groups.member)
    for merit in merits:
        top = np.full(groups.count, -np.inf)
        np.maximum.at(top, groups.codes[rows], merit[rows])
        rows = rows[merit[rows] >= top[groups.codes[rows]] - 1e-12]
    best = np.full(groups.count, -1)
    best[groups.codes[rows[::-1]]] = rows[::-1]
    return best


@public
def choose_threshold(
    roc: Frame, sensitivity: float | None = None, specificity: float | None = None
) -> pd.DataFrame:
    """Return the best point of a ROC curve that meets a constraint.

    Parameters
    ----------
    roc : DataFrame or DataFrameGroupBy
        What `roc_curve` returns. The key columns before ``threshold`` tell the curves apart.
    sensitivity, specificity : float, optional
        The least that is acceptable. Given one, the other is made as high as possible. Given
        both or neither, their sum is (Youden's rule). Of equal points the first is taken.

    Returns
    -------
    DataFrame
        One row a curve. Where one curve of several has no such point, its row is NaN.

    Examples
    --------
    >>> import tidymodels_py as tm
    >>> fitted = tm.fit(tm.datasets.mtcars(), "am ~ wt", family="binomial").augment()
    >>> tm.choose_threshold(tm.roc_curve(fitted, "am", ".pred"), sensitivity=0.9).round(3)
       threshold  sensitivity  specificity
    0      0.328        0.923        0.895
    """
    least = {"sensitivity": sensitivity, "specificity": specificity}
    for name, value in least.items():
        if value is not None and not (isinstance(value, Real) and 0 <= float(value) <= 1):
            raise ArgumentError(f"{name} must be a number from 0 to 1; got {value!r}.")
    grouped = _read_curves(roc)
    table, frame = grouped.table, grouped.table.frame
    found, passed = (table.numbers(name).arrays[0] for name in least)
    allowed = (found >= (sensitivity or 0) - 1e-12) & (passed >= (specificity or 0) - 1e-12)
    merits = [found + passed]
    if (sensitivity is None) != (specificity is None):
        merits = [passed, found] if specificity is None else [found, passed]
    best = _best(grouped.groups.keeping(allowed), merits)
    if lacking := np.count_nonzero(best < 0):
        wanted = " and ".join(f"{name} >= {value or 0:g}" for name, value in least.items())
        if not grouped.has_keys:
            raise DataError(f"No threshold has {wanted}; ask for less.")
        warn(DataWarning, f"{lacking:,} of {len(best):,} curves have no threshold with {wanted}.")
    # The curves keep the order that they came in.
    order = np.argsort(_best(grouped.groups, []))
    own = frame.drop(columns=list(grouped.keys), errors="ignore").reset_index(drop=True)
    by_formula = (grouped.keys.take(order), own.reindex(best[order]))
    return pd.concat([fitted.reset_index(drop=True) for fitted in by_formula], axis=1)
