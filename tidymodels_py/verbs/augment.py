"""One row for each row of the data."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..adapters import Adapter, adapted
from ..argument_types import MaybeFrame
from ..data.grouping import Grouped
from ..data.table import Table, as_frame
from ..errors import ArgumentError
from ..fit_arrays import STATUS_NAMES
from ..fitting.result_index import ResultIndex
from ..groups import Groups
from ..stats.fitted import NewRows, RowOptions
from ..tables.columns import Labels, concatenated, giving_way, joined_columns, typed
from .alignment import check_same_rows, rows_of
from .dispatch import generic
from .new_rows import Reasons, new_weights, predictable, row_statuses, warn_of_lost_rows
from .own_tables import adapter_options, own_table


def row_table(
    model: ResultIndex,
    frame: pd.DataFrame,
    groups: Groups,
    added: list[dict[str, Any]],
    reasons: Sequence[Reasons] = (),
) -> pd.DataFrame:
    """Join each formula's columns to the frame. A batch's rows are ordered by formula, then by row.

    A column of the frame that is named like a result column comes back as ``<name>_data``.
    `reasons` says why each formula cannot predict some new rows.
    """
    rows = len(frame)
    columns = joined_columns(added, [rows] * len(added))
    front = pd.DataFrame()
    if model.is_batch:
        formula, group = np.repeat(np.arange(len(added)), rows), np.tile(groups.codes, len(added))
        columns |= _status_columns(model, groups, reasons or [{}] * len(added))
        if len(added) > 1:
            frame = frame.take(np.tile(np.arange(rows), len(added)))
        front, frame = _keys_first(model.data, model.front(formula, group), frame)
        front = giving_way(front, columns, "_group", frame.columns)
    frame = giving_way(frame, {*columns, *front.columns}, "_data")
    back = pd.DataFrame({name: typed(name, column) for name, column in columns.items()}, copy=False)
    middle = frame.set_axis(back.index, axis=0)
    if isinstance(middle.columns, pd.MultiIndex):
        middle.columns = middle.columns.to_flat_index()
    result = pd.concat([front, middle, back] if model.is_batch else [middle, back], axis=1)
    result.index = frame.index
    return model.shown_rows(result, groups)


def _status_columns(
    model: ResultIndex, groups: Groups, reasons: Sequence[Reasons]
) -> dict[str, Any]:
    each = zip(*model.statuses(), reasons, strict=True)
    found = [row_statuses(status, text, groups.codes, own) for status, text, own in each]
    statuses, messages = zip(*found, strict=True)
    status = Labels(np.concatenate(statuses), STATUS_NAMES)
    return {"fit_status": status, "fit_message": concatenated(messages)}


def _keys_first(
    data: Grouped, front: pd.DataFrame, frame: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Move the key columns out of the frame, so that they show once, with each row's own value."""
    if not data.routable:
        return front, frame
    own = {shown: name for shown, name in zip(front, data.keys, strict=False) if name in frame}
    for shown, name in own.items():
        front[shown] = frame[name].array
    return front, frame.drop(columns=list(own.values()))


def check_one_frame(data: Any, newdata: Any) -> None:
    """Raise if `augment` was given both the fitted rows and new ones."""
    if data is not None and newdata is not None:
        raise ArgumentError("Pass data or newdata, not both.")


def _augment_own(
    adapter: Adapter, data: Any, newdata: Any, options: RowOptions, own: dict[str, Any]
) -> pd.DataFrame:
    """Join an adapter's own columns to the rows. It gets the options that are not the defaults."""
    given = data if newdata is None else newdata
    frame = adapter.data() if given is None else as_frame(given)
    own["se_fit"] = options.se_fit or None
    if options.has_interval:
        own.update(interval=options.interval, conf_level=options.conf_level)
    if options.type_residuals is not None:
        own["type_residuals"] = options.type_residuals
    # An adapter that has no such option predicts on the outcome's scale.
    if "type_predict" in adapter_options(adapter, "augment"):
        own["type_predict"] = options.type_predict
    added = own_table(adapter, "augment", frame, newdata is not None, options=own)
    frame = giving_way(frame, added.columns, "_data")
    return pd.concat([frame.set_axis(added.index), added], axis=1).set_axis(frame.index)


@generic
def augment(
    model: object,
    data: MaybeFrame = None,
    *,
    newdata: MaybeFrame = None,
    type_predict: str = "link",
    type_residuals: str | None = None,
    se_fit: bool = False,
    interval: str | None = None,
    conf_level: float = 0.95,
    **own_options: Any,
) -> pd.DataFrame:
    """Return the data with fitted values, residuals and influence, as ``broom::augment`` does.

    Parameters
    ----------
    model : Fit, Batch, another library's result, or a list, dict or Series of them
        One that keeps no rows, such as scikit-learn's, needs `data` or `newdata`.
        ``@augment.register`` adds other types.
    data : DataFrame, optional
        The rows that the model was fitted to, in the same order, with any further columns.
    newdata : DataFrame, optional
        Other rows. They need the predictors only, and get no influence columns. A batch sends
        each row to its group's model. A row that its model cannot predict gets NaN.
    type_predict : {"link", "response"}
        The scale of ``.fitted``.
    type_residuals : {"deviance", "pearson", "response", "working", "martingale"}, optional
        The type of ``.resid``. A GLM has the first four, by default "deviance". A Cox model has
        "martingale", its default, and "deviance".
    se_fit : bool
        Add ``.se_fit``.
    interval : {"confidence", "prediction"}, optional
        Add ``.lower`` and ``.upper``. A prediction interval uses each row's weight.
    conf_level : float
        The interval's level.
    **own_options
        Those that only one type of object has, such as ``variables`` for an lmfit curve.

    Returns
    -------
    DataFrame
        Every input row and column, with the same index and order. Rows that the fit left out
        get NaN.

    Examples
    --------
    >>> import tidymodels_py as tm
    >>> model = tm.fit(tm.datasets.mtcars(), "mpg ~ wt")
    >>> tm.augment(model)[["mpg", ".fitted", ".resid", ".cooksd"]].head(2).round(3)
        mpg  .fitted  .resid  .cooksd
    0  21.0   23.283  -2.283    0.013
    1  21.0   21.920  -0.920    0.002
    """
    model = adapted(model, "augment")
    check_one_frame(data, newdata)
    if isinstance(model, Adapter):
        asked = RowOptions(type_predict, type_residuals, se_fit, interval, conf_level, 1)
        return _augment_own(model, data, newdata, asked, own_options)
    options = RowOptions(type_predict, type_residuals, se_fit, interval, conf_level, model.n_jobs)
    if newdata is not None:
        table = Table(as_frame(newdata, "newdata"))
        groups, added, reasons = model.data.route(table.frame), [], []
        for fitted in model.by_formula:
            rows = predictable(fitted, table, groups, strict=not model.is_batch)
            reasons.append(rows.reasons)
            new = NewRows(table, new_weights(fitted, table) if interval == "prediction" else 1.0)
            added.append(
                fitted.fits.model_type.augment(fitted.fits, fitted.design, rows, options, new)
            )
        warn_of_lost_rows(reasons)
        return row_table(model, table.frame, groups, added, reasons)

    frame = model.data.table.frame if data is None else as_frame(data)
    pick = rows_of(model, frame)
    if data is not None or model.data.borrowed:
        check_same_rows(model, frame, factors=data is not None, pick=pick)
    added = [
        fitted.fits.model_type.augment(
            fitted.fits, fitted.design, fitted.design.rows, options, None
        )
        for fitted in model.by_formula
    ]
    added = [{name: pick(column) for name, column in columns.items()} for columns in added]
    return row_table(
        model, frame, Groups(pick(model.data.groups.codes), model.data.groups.count), added
    )
