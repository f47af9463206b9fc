"""The area under the ROC curve, with DeLong's standard errors."""

import itertools
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..argument_types import ColumnNames, Data
from ..arrays import Bools, Floats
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


def _placements(groups: Groups, positive: Bools, score: Floats) -> Floats:
    """Count, for each row, the rows of the other class that it is rightly ranked against."""
    ranking = Ranking(groups, score)
    others = groups.spread(groups.sum(~positive))
    events_above = ranking.above(ranking.totals(np.where(positive, 1.0, 0.0)))
    others_above = ranking.above(ranking.totals(np.where(positive, 0.0, 1.0)))
    return np.where(positive, others - others_above, events_above)


def _delong(classes: Groups, placements: Floats) -> tuple[Floats, Floats]:
    """Return each group's area and its error. `classes` has two cells a group."""
    sizes, means = classes.sizes.reshape(-1, 2), classes.mean(placements)
    squares = classes.sum((placements - classes.spread(means)) ** 2).reshape(-1, 2)
    variances = squares / (sizes - 1) / sizes / sizes[:, ::-1] ** 2
    return means[1::2] / sizes[:, 0], np.sqrt(variances.sum(axis=1))


def _columns(
    groups: Groups, positive: Bools, scores: dict[Any, Floats], level: float
) -> dict[str, Any]:
    """Return each group's areas, and then their differences."""
    classes = Groups(np.where(groups.member, 2 * groups.codes + positive, -1), 2 * groups.count)
    if few := np.count_nonzero(classes.sizes.reshape(-1, 2).min(axis=1) < 2):
        where = f"{few:,} of {groups.count:,} groups have" if groups.count > 1 else "There are"
        warn(DataWarning, f"{where} under two events or two other rows, so the error is NaN.")
    placed = {name: _placements(groups, positive, score) for name, score in scores.items()}
    pairs = list(itertools.combinations(scores, 2))
    found = [_delong(classes, own) for own in placed.values()]
    found += [_delong(classes, placed[later] - placed[earlier]) for earlier, later in pairs]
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
