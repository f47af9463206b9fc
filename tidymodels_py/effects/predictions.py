"""Predictions on the outcome's scale, with intervals, for chosen rows."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..adapters import as_model
from ..argument_types import MaybeFrame
from ..arrays import Floats, Ints
from ..callables.each_result import answered_by_row
from ..callables.results import CallableFits
from ..data.grouping import Grouped
from ..data.table import Table, as_frame
from ..fitting.fitted import BatchFits
from ..fitting.result_index import unwrapped
from ..groups import Groups
from ..verbs.alignment import check_same_rows
from ..verbs.dispatch import generic
from ..verbs.new_rows import Reasons, predictable, warn_of_lost_rows
from .fitted_means import FittedMeans
from .quantity import Points, Quantity, crossed


def _routed(data: Grouped, newdata: Any) -> tuple[pd.DataFrame, Ints | None, list[Any]]:
    """Return the rows to predict, each one's group or None for all, and their columns of keys."""
    frame = data.table.frame if newdata is None else as_frame(newdata, "newdata")
    keys = [f"{name}_group" if name in data.computed else name for name in data.keys]
    shown = [name for name in keys if name in frame.columns and data.routable]
    if newdata is None:
        return frame, data.groups.codes, shown
    everywhere = data.has_keys and {*frame.columns, *frame.index.names}.isdisjoint(keys)
    return frame, None if everywhere else data.route(frame).codes, shown


class Predictions(Quantity):
    """The prediction for each row of `newdata`, or of the fitted data."""

    why_missing = "the fit has no estimate for those rows, which lie outside the range of the link."

    def __init__(self, model: BatchFits, newdata: Any = None) -> None:
        super().__init__(model)
        data, self.training = model.data, newdata is None
        frame, group, shown = _routed(data, newdata)
        if self.training and data.borrowed:
            check_same_rows(model, frame, factors=False)
        self.routed = group is not None
        if group is None:
            points = crossed(data.groups.count, len(frame))
        else:
            points = Points(group, np.arange(len(frame)))
        self.rows, self.points = Table(frame), [points] * len(model.by_formula)
        self.key_names = shown
        self.frame = frame.drop(columns=shown) if shown else frame
        self._arrange()

    def _sort_keys(self, formula: Ints, group: Ints, level: Ints) -> tuple[Ints, ...]:
        return (formula,) if self.routed else (group, formula)

    def _measure(
        self, index: int, response: FittedMeans, points: Points, origin: Ints | None
    ) -> dict[str, Floats]:
        fitted, own = response.fitted, origin is None
        groups = Groups(points.group, len(fitted.fits))
        table = self.rows if own and self.routed else self.rows.take(points.row)
        if not own:
            rows = fitted.design.encode(table, groups, strict=False)
        elif self.training:
            rows = fitted.design.rows
        else:
            rows = predictable(fitted, table, groups, strict=not self.model.is_batch)
            self.reasons[index] = rows.reasons
        expected = rows.groups.member
        if own and not self.routed and not expected.all():
            # In a grid for all groups, a level that all of them lack is a mistake.
            possible = Groups(points.row, self.rows.rows).any(expected)[points.row]
            fitted.design.encode(table, groups.keeping(~possible), strict=True)
        found = response.each(rows)
        if own:
            lacking = (
                np.isnan(found["estimate"][:, 0]) & expected & ~fitted.fits.failed[points.group]
            )
            if lacking.any() and rows.offset is not None:
                lacking &= ~np.isnan(rows.offset)
            self._report(int(lacking.sum()), fitted)
        return found

    def _warn(self, reasons: list[Reasons]) -> None:
        warn_of_lost_rows(reasons)

    def table(self, conf_level: float) -> pd.DataFrame:
        """Return the predictions, with the index of their rows."""
        table = super().table(conf_level)
        row = Groups(self.points[0].row, self.rows.rows)
        self._warn(
            [{why: row.any(lost) for why, lost in own.items()} for own in self.reasons.values()]
        )
        if (self.group < 0).any():  # such a row still shows the key that it came with
            for name in self.key_names:
                place = list(self.model.data.keys).index(name)
                table.isetitem(place, self.rows.frame[name].array.take(self._row))
        table.index = self.frame.index.take(self._row)
        return table


class _MemberPredictions(Predictions):
    """Those of one result in a callable's batch, which marks its `lost` among all the new rows."""

    def __init__(self, model: BatchFits, rows: pd.DataFrame, lost: Reasons) -> None:
        # As a batch of one, it gives NaN and a reason for a row that a single fit would refuse.
        super().__init__(replace(model, labels=pd.DataFrame(index=[0])), rows)
        self.lost = lost

    def _warn(self, reasons: list[Reasons]) -> None:
        for why, rows in reasons[0].items():
            self.lost[why][self.frame.index[rows]] = True


def _of_callable(model: CallableFits, newdata: Any, conf_level: float) -> pd.DataFrame:
    frame, group, keys = _routed(model.data, newdata)
    lost: Reasons = defaultdict(lambda: np.zeros(len(frame), dtype=bool))

    def ask(own: BatchFits, rows: pd.DataFrame) -> pd.DataFrame:
        found = _MemberPredictions(own, rows, lost) if model.is_batch else Predictions(own, rows)
        return found.table(conf_level)

    table = answered_by_row(model, "predictions", frame, group, ask, keys)
    warn_of_lost_rows([lost])
    return table


@generic
def predictions(
    model: object, newdata: MaybeFrame = None, *, conf_level: float = 0.95
) -> pd.DataFrame:
    """Return predicted means or probabilities, with standard errors and confidence intervals.

    An interval is symmetric on the scale of the link, or of the logit of a level's probability,
    so that of a probability stays inside [0, 1]. It uses the covariance and the t or z
    distribution of `tidy`'s tests.

    Parameters
    ----------
    model : statsmodels result, Fit, Batch or bootstrap
        Not a Cox model, or one with absorbed effects. A mixed model predicts from its fixed
        effects alone. A bootstrap gives percentile intervals.
    newdata : DataFrame, optional
        The rows to predict, as from `grid`; by default the data of the fit. A batch sends each
        row to its group's model, or to every group's if `newdata` has none of the keys.
    conf_level : float
        The intervals' level.

    Returns
    -------
    DataFrame
        The columns and index of `newdata`, then ``[y_level] estimate std_error conf_low
        conf_high``. An outcome of classes has a row for each level. A row with a gap, or one that
        its fit cannot estimate, gets NaN; a batch gives the reason in ``fit_message``.

    Examples
    --------
    >>> import tidymodels_py as tm
    >>> model = tm.fit(tm.datasets.mtcars(), "am ~ wt", family="binomial")
    >>> tm.predictions(model, tm.grid(wt=[2, 3])).round(3)
       wt  estimate  std_error  conf_low  conf_high
    0   2     0.982      0.030     0.658      0.999
    1   3     0.492      0.151     0.228      0.760
    """
    if isinstance(fits := unwrapped(model), CallableFits):
        return _of_callable(fits, newdata, conf_level)
    return Predictions(as_model(model, "predictions"), newdata).table(conf_level)
