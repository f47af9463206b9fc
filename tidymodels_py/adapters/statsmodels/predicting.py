"""A reported result that also predicts the mean of its own rows, and of new ones."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ...arrays import Floats, Ints
from ...data.table import Table
from ...design.design import Design
from ...errors import ArgumentError, DataError
from ...groups import Groups
from ...models.base import ModelType
from ...tables.columns import Labels
from ..base import Columns
from .designs import ModelRows
from .outcomes import read_design
from .reported import Reported


class Predicting(Reported):
    """Adds `augment`. New rows are encoded here, since statsmodels would forget their offset."""

    def column_names(self) -> list[str]:
        """Return the names of the columns that the formula, or the user, made."""
        return self.terms()[: self.source.model.exog.shape[1]]

    def link(self) -> Any:
        """Return the function from the mean to the linear predictor, unless that is the mean."""
        return None

    def predicts_probability(self) -> bool:
        """Return whether the mean is the probability of an event."""
        return False

    def predict(self, x: Floats, rows: pd.DataFrame, **offset: Floats) -> Floats:
        """Return the mean of new `rows`, whose columns are `x`."""
        return self.source.model.predict(self.source.params, x, **offset)

    @cached_property
    def rows(self) -> ModelRows:
        """The model's rows, with those that it dropped."""
        model = self.source.model
        if model.exog is not None and len(model.exog) != len(model.data.orig_endog):
            raise DataError(f"The {self} dropped rows without a record. Drop them, and fit again.")
        return ModelRows(model, self.column_names())

    @cached_property
    def _design(self) -> tuple[Design, Ints]:
        return read_design(self.rows, ModelType())[:2]

    def data(self) -> pd.DataFrame:
        return self.rows.frame()

    def _new_means(self, data: pd.DataFrame) -> Floats:
        (design, positions), mean = self._design, np.full(len(data), np.nan)
        rows = design.encode(Table(data), Groups.single(len(data)))
        if len(complete := rows.groups.order):
            x = rows.dense(complete)[:, np.argsort(positions)]
            offset: dict[str, Any] = {}
            if rows.offset is not None:  # it has the exposure, which some models would add again
                offset = {"offset": rows.offset[complete], "exposure": 1.0}
            mean[complete] = self.predict(x, data.take(complete), **offset)
        return mean

    def augment(self, data: pd.DataFrame, new: bool, *, type_predict: str = "link") -> Columns:
        self.checked()
        model, link = self.source.model, self.link()
        y = self._design[0].encoder.outcome(Table(data), Groups.single(len(data)))
        # Of an outcome's labels, statsmodels makes numbers of its own.
        if self.rows.outcome_levels or not is_labelled(model.data):
            y = None
        if new:
            mean = self._new_means(data)
        else:
            check_fitted_rows(data, y, self.rows.full(model.endog))
            y = self.rows.full(model.endog)
            mean = self.rows.full(model.predict(self.source.params))
        columns = {".fitted": link(mean) if link is not None and type_predict == "link" else mean}
        if y is not None:
            columns[".resid"] = y - mean
        if link is not None:
            columns[".pred"] = mean
        if self.predicts_probability() and not self.rows.outcome_levels:
            chosen = np.where(np.isnan(mean), -1, mean > 0.5)
            columns[".pred_class"] = Labels(chosen, self.rows.coded_levels or [0, 1])
        return columns


def is_labelled(data: Any) -> bool:
    """Return whether a model's outcome had a name. That of an array, ``y``, is made up."""
    return isinstance(data.orig_endog, pd.Series | pd.DataFrame)


def check_fitted_rows(data: pd.DataFrame, outcome: Floats | None, fitted: Floats) -> None:
    """Raise unless `data` has a model's rows, going by their number and by any `outcome`."""
    if len(data) != len(fitted):
        raise ArgumentError(
            f"data has {len(data):,} rows, but the model was given {len(fitted):,}. "
            "Pass other rows as newdata."
        )
    used = ~np.isnan(fitted)
    if outcome is not None and not np.allclose(outcome[used], fitted[used]):
        raise DataError(
            "The data's outcome is not the model's, so its rows were edited or reordered. Pass "
            "the original as data, or these rows as newdata."
        )
