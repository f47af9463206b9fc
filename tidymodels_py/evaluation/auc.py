"""The area under the ROC curve, with DeLong's standard errors."""

import itertools
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..argument_types import ColumnNames, Data
from ..arrays import Array, Bools, Floats, Ints
from ..data.table import Table, named_column
from ..data.values import Coded, Numbers
from ..errors import ArgumentError, DataWarning, TooLargeError, check_fraction, public, warn
from ..groups import Groups
from ..stats.coefficients import wald
from ..tables.columns import Labels, make_table
from . import augmented, inputs
from .roc import event_of_score
from .scores import Ranking

#: Every pair of scores is compared, and so many make 4,950 pairs.
MOST_SCORES = 100


class _Class(NamedTuple):
    """The events or the other rows, group after group, and how many of them each group has.

    A row's `placement` counts the rows of the other class that lie below it, a tie as half. The
    count runs on from group to group, which changes no variance.
    """

    rows: Ints
    sizes: Ints
    placement: Array

    def moments(self) -> tuple[Floats, Floats]:
        """Return each group's mean placement, and the variance of that mean."""
        sizes, (total, squares) = self.sizes, np.zeros((2, len(self.sizes)))
        starts = (np.cumsum(sizes) - sizes)[sizes > 0]
        total[sizes > 0] = np.add.reduceat(self.placement, starts)
        gaps = np.repeat(total / sizes, sizes)
        gaps -= self.placement
        squares[sizes > 0] = np.add.reduceat(np.square(gaps, out=gaps), starts)
        return total / sizes, squares / (sizes - 1) / sizes

    def less(self, other: "_Class") -> "_Class":
        """Return the differences from the same rows' placements by another score."""
        by_row = np.empty(other.rows.max(initial=0) + 1)
        by_row[other.rows] = other.placement
        return self._replace(placement=self.placement - by_row[self.rows])


def _classes(groups: Groups, positive: Bools, score: Floats) -> list[_Class]:
    """Place the other rows, and then the events."""
    ranking, found = Ranking(groups, score), []
    events = positive.take(ranking.order)
    for own in (~events, events):
        at = np.flatnonzero(own)
        if ranking.starts is None:
            placement = at - np.arange(len(at))
        else:
            tied = np.add.reduceat(~own, ranking.starts, dtype=np.intp)
            placement = ranking.of_rows(np.cumsum(tied) - tied / 2)[at]
        sizes = np.diff(np.searchsorted(at, groups.starts), append=len(at))
        found.append(_Class(ranking.order.take(at), sizes, placement))
    return found


def _delong(others: _Class, events: _Class, earlier: Ints | int) -> tuple[Floats, Floats]:
    """Return each group's area and its error. The groups before it have `earlier` other rows."""
    mean, variance = events.moments()
    variance = variance / others.sizes**2 + others.moments()[1] / events.sizes**2
    return (mean - earlier) / others.sizes, np.sqrt(variance)


def _columns(
    groups: Groups, positive: Bools, scores: dict[Any, Floats], level: float
) -> dict[str, Any]:
    """Return each group's areas, and then their differences."""
    placed = {name: _classes(groups, positive, score) for name, score in scores.items()}
    others, events = (own.sizes for own in next(iter(placed.values())))
    if few := np.count_nonzero(np.minimum(others, events) < 2):
        where = f"{few:,} of {groups.count:,} groups have" if groups.count > 1 else "There are"
        warn(DataWarning, f"{where} under two events or two other rows, so the error is NaN.")
    pairs = list(itertools.combinations(scores, 2))
    found = [_delong(own[0], own[1], np.cumsum(others) - others) for own in placed.values()]
    for earlier, later in pairs:
        changes = list(map(_Class.less, placed[later], placed[earlier]))
        found.append(_delong(changes[0], changes[1], 0))
    estimate, error = np.stack(found, axis=-1)
    columns: dict[str, Any] = wald(estimate, error, np.array(np.inf), level)
    is_area = np.arange(len(found)) < len(scores)
    for name in ("conf_low", "conf_high"):
        columns[name] = columns[name].clip(np.where(is_area, 0, -1), 1)
    # Two scores that rank the rows alike do not differ.
    same = (estimate == 0) & (error == 0)
    for name, value in (("statistic", 0), ("p_value", 1)):
        columns[name] = np.where(is_area, np.nan, np.where(same, value, columns[name]))
    terms = [*map(str, scores), *(f"{later} - {earlier}" for earlier, later in pairs)]
    term = Labels(np.tile(np.arange(len(terms)), groups.count), terms)
    return {"term": term} | {name: values.ravel() for name, values in columns.items()}


def _read_score(table: Table, name: Any) -> Numbers:
    """Read numbers, or the grades of an ordered categorical: only ranks matter to the area."""
    values = table.values(named_column(table, "score", name))
    if isinstance(values, Coded) and values.ordered:
        return Numbers(values.label, [np.where(values.codes < 0, np.nan, values.codes)])
    return inputs.read_numbers(table, "score", name)


@public
def roc_auc(
    data: Data,
    truth: str,
    score: str | Sequence[str],
    event: Hashable = None,
    *,
    by: ColumnNames = None,
    conf_level: float = 0.95,
) -> pd.DataFrame:
    """Return the area under the ROC curve with DeLong's interval, as R's pROC does.

    The area is the chance that an event has a higher score than another row; a tie counts half.

    Parameters
    ----------
    data : DataFrame or DataFrameGroupBy
        Rows with a gap in the truth or in any score are left out, with a warning.
    truth : str
        The column of actual classes.
    score : str or list of str
        Numbers or ordered categories that are high for the event. Each of a list is compared with
        those before it.
    event : optional
        The class to detect, against all others; by default the last of two.
    by : str or list of str, optional
        Columns to group by.
    conf_level : float
        The intervals' level.

    Returns
    -------
    DataFrame
        ``estimate std_error conf_low conf_high``. For a list, ``term`` names each score and then
        each paired difference, which has a ``statistic`` and a ``p_value``.

    Examples
    --------
    >>> import tidymodels_py as tm
    >>> table = tm.roc_auc(tm.datasets.titanic(), "Survived", ["Parch", "Fare"])
    >>> table[["term", "estimate", "conf_low", "conf_high"]].round(3)
               term  estimate  conf_low  conf_high
    0         Parch     0.561     0.531      0.591
    1          Fare     0.692     0.657      0.728
    2  Fare - Parch     0.131     0.093      0.168
    """
    check_fraction("conf_level", conf_level)
    several = isinstance(score, list | tuple | pd.Index)
    names: list[Any] = list(score) if several else [score]
    if not names:
        raise ArgumentError("score is empty; name at least one column.")
    if len(names) > MOST_SCORES:
        raise TooLargeError(
            f"score may name {MOST_SCORES} columns; got {len(names):,}. For the areas alone, melt "
            "the columns and use by=."
        )
    grouped = augmented.read_data(data, by, truth, score, event)
    actual = inputs.read_classes(grouped.table, "truth", truth)
    levels = inputs.joint_levels(actual)
    events = {event_of_score(grouped.table, name, actual, levels, event) for name in names}
    if len(events) > 1:
        raise ArgumentError("These scores are about different classes; take one class at a time.")
    scores = {name: _read_score(grouped.table, name) for name in names}
    groups, _ = inputs.complete(grouped, [actual, *scores.values()], None)
    positive = actual.on_levels(levels).codes == events.pop()
    arrays = {name: values.arrays[0] for name, values in scores.items()}
    columns = _columns(groups, positive, arrays, conf_level)
    which = np.repeat(np.arange(groups.count), len(columns["term"].values))
    if not several:
        del columns["term"], columns["statistic"], columns["p_value"]
    return make_table(columns, inputs.keys(grouped, which))
