"""Confusion matrices and tables of metrics."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from ..argument_types import ColumnNames, Data
from ..arrays import Floats, Ints
from ..data.grouping import Grouped
from ..data.table import Table, named_column
from ..data.text import check_not_measurements
from ..data.values import Coded, Numbers
from ..errors import ArgumentError, DataError, check_choice, public
from ..groups import Groups
from ..tables.columns import Labels, make_table
from . import augmented, inputs, scores

#: Whole numbers with more distinct values than this are read as numbers, not as classes.
_FEW_CLASSES = 20


@public
def confusion_matrix(
    data: Data,
    truth: str,
    predicted: str,
    *,
    event: Hashable = None,
    weights: Hashable = None,
    by: ColumnNames = None,
) -> pd.DataFrame:
    """Count the rows for every pair of an actual and a predicted class.

    Parameters
    ----------
    data : DataFrame or DataFrameGroupBy
        Rows with a gap are left out, with a warning.
    truth, predicted : str
        The columns of actual and of predicted classes.
    event : optional
        The class that True stands for, if `predicted` is boolean and `truth` has two other
        labels; by default the event of `roc_curve`.
    weights, by : optional
        As in `roc_curve`. With weights, ``n`` is their sum.

    Returns
    -------
    DataFrame
        ``truth predicted n``, zeros included. For the square form, use
        ``.pivot(index="truth", columns="predicted", values="n")``.

    Examples
    --------
    >>> import tidymodels_py as tm
    >>> fitted = tm.fit(tm.datasets.mtcars(), "am ~ wt", family="binomial").augment()
    >>> tm.confusion_matrix(fitted, "am", ".pred_class")
       truth  predicted   n
    0      0          0  18
    1      0          1   1
    2      1          0   2
    3      1          1  11
    """
    grouped = augmented.read_data(data, by, truth, predicted, event)
    actual = inputs.read_classes(grouped.table, "truth", truth)
    called = inputs.read_calls(grouped.table, predicted, actual, event)
    levels = inputs.joint_levels(actual, called, unused=True)
    (groups, weight), size = inputs.complete(grouped, [actual, called], weights), len(levels)
    cells = (groups.codes * size + actual.on_levels(levels).codes) * size
    cells += called.on_levels(levels).codes
    cell = Groups(
        cells if groups.complete else np.where(groups.member, cells, -1), groups.count * size**2
    )
    counts = cell.sizes if weights is None else cell.sum(weight)
    which, row, column = np.indices((groups.count, size, size)).reshape(3, -1)
    columns = {"truth": Labels(row, levels), "predicted": Labels(column, levels), "n": counts}
    return make_table(columns, inputs.keys(grouped, which))


def _holds_classes(table: Table, truth: Any, predicted: Any) -> bool:
    """Return whether the predictions are of classes, and not of a measurement."""
    names = named_column(table, "truth", truth), named_column(table, "predicted", predicted)
    called = table.values(names[1])
    if not isinstance(called, Numbers) or predicted == ".pred_class":
        return True
    actual = table.values(names[0])
    arrays = [values.arrays[0] for values in (called, actual) if isinstance(values, Numbers)]
    if any((np.abs(array - np.rint(array)) > 0).any() for array in arrays):
        if isinstance(actual, Coded):
            check_not_measurements(actual)
        return not isinstance(actual, Numbers) and actual.origin != "bool"
    return not isinstance(actual, Numbers) or len(table.coded(names[0]).levels) <= _FEW_CLASSES


def _class_metrics(
    data: Grouped, truth: Any, predicted: Any, score: Any, event: Any, weights: Any
) -> tuple[Groups, scores.Metrics]:
    table = data.table
    actual = inputs.read_classes(table, "truth", truth)
    calls = None if predicted is None else inputs.read_calls(table, predicted, actual, event)
    levels = inputs.joint_levels(actual, calls)
    columns = inputs.score_columns(table, score, actual, levels)
    if columns is not None:
        levels = list(columns)
    position = inputs.event_position(levels, event, actual.label)
    names = columns.values() if columns else [score]
    read = [inputs.read_numbers(table, "score", name) for name in names if name is not None]
    groups, weight = inputs.complete(data, [actual, *read, *([calls] if calls else [])], weights)
    binary = len(levels) == 2 or event is not None
    p = likeliest = None
    if columns is not None:
        p = np.stack([values.arrays[0] for values in read], axis=1)
        likeliest = p.argmax(axis=1)
    elif read and binary:
        p, likeliest = _event_score(table, groups, score, levels, position)
    elif read:
        raise inputs.several_classes(actual, levels)
    called = likeliest if calls is None else calls.on_levels(levels).codes
    codes, chosen = actual.on_levels(levels).codes, position if binary else None
    return groups, scores.classes(groups, codes, weight, called, p, len(levels), chosen)


def _event_score(
    table: Table, groups: Groups, score: Any, levels: list[Any], event: int
) -> tuple[Floats, Ints | None]:
    """Return one column as the event's score and, if it is a probability, the likelier class."""
    p = inputs.read_numbers(table, "score", score).arrays[0]
    about = augmented.scored_class(table, score, levels)
    about = event if about is None else about
    if about != event and len(levels) > 2:
        raise ArgumentError(f"{score} is not the score of the event {levels[event]!r}.")
    if groups.any((p < 0) | (p > 1)).any():
        return p if about == event else -p, None
    likelier = np.where(p > 0.5, about, 1 - about if len(levels) == 2 else -1)
    return p if about == event else 1 - p, likelier


@public
def metrics(
    data: Data,
    truth: str,
    predicted: str | None = None,
    score: str | Sequence[str] | Mapping[Any, str] | None = None,
    event: Hashable = None,
    *,
    kind: Literal["classification", "regression"] | None = None,
    weights: str | None = None,
    by: ColumnNames = None,
) -> pd.DataFrame:
    """Measure how good some predictions are, in one row for each group.

    With neither `predicted` nor `score`, the columns that `augment` adds are used.

    Parameters
    ----------
    data : DataFrame or DataFrameGroupBy
        Rows with a gap are left out, with a warning, and counted in ``n_missing``.
    truth : str
        The column of actual classes or numbers.
    predicted : str, optional
        The column of predicted classes or numbers; by default the most probable class.
    score : str, list or dict, optional
        The event's probability; other scores give ``roc_auc`` only. For several classes: a
        list of columns, a dict of class: column, or ``".pred"`` for all ``.pred_<level>``.
    event : optional
        The positive class; by default the last of two. Of more, it is judged against the rest.
    kind : {"classification", "regression"}, optional
        By default, whole numbers in both columns are classes if the truth has at most 20.
    weights, by : optional
        As in `roc_curve`.

    Returns
    -------
    DataFrame
        ``accuracy sensitivity specificity fpr fnr`` and, with a score, ``roc_auc log_loss brier``;
        or ``rmse mae r_squared``. Then ``n n_missing``. What a group does not define is NaN.

    Examples
    --------
    >>> import tidymodels_py as tm
    >>> fitted = tm.fit(tm.datasets.mtcars(), "am ~ wt", family="binomial").augment()
    >>> tm.metrics(fitted, "am", ".pred_class", ".pred")[["accuracy", "fnr", "roc_auc"]].round(3)
       accuracy    fnr  roc_auc
    0     0.906  0.154    0.933
    """
    check_choice("kind", kind, [None, "classification", "regression"])
    grouped = augmented.read_data(data, by, truth, score if predicted is None else predicted, event)
    table, unnamed = grouped.table, predicted is None and score is None
    if unnamed:
        predicted, score = augmented.default_columns(table)
    of_classes = score is not None or event is not None
    if kind == "regression" and of_classes:
        raise ArgumentError("kind='regression' takes predicted=, and no score or event.")
    if of_classes or (kind != "regression" and (kind or _holds_classes(table, truth, predicted))):
        groups, result = _class_metrics(grouped, truth, predicted, score, event, weights)
    else:
        actual = inputs.read_numbers(table, "truth", truth)
        guess = inputs.read_numbers(table, "predicted", predicted)
        if unnamed and augmented.other_scale(table, actual, guess):
            raise DataError(
                f".resid shows that {predicted} does not predict {truth} itself, as when the "
                "formula transforms it. Put both on one scale, and name the column in predicted=."
            )
        groups, weight = inputs.complete(grouped, [actual, guess], weights)
        result = scores.regression(groups, actual.arrays[0], guess.arrays[0], weight)
    counts = {"n": groups.sizes, "n_missing": grouped.groups.sizes - groups.sizes}
    return make_table(result | counts, inputs.keys(grouped))
