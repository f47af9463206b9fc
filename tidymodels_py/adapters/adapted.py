"""Models of further types, and what they add to the verbs."""

from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..design.table import Table
from ..errors import ArgumentError
from ..fits import Fits
from ..model import Model, Part
from .reconcile import single_model


class Adapted(Model):
    """A single fit of a further type. A subclass says what differs from a GLM's tables."""

    #: Whether leverage, Cook's distance and prediction intervals are those of a GLM.
    has_influence: ClassVar[bool] = False
    #: What the numbers come from: `source`, unless that had to be fitted again.
    result: Any

    @classmethod
    def of(cls, source: Any, part: Part, result: Any = None) -> Self:
        """Return the model of one part, and warn if its status is not ok."""
        model = single_model(cls, source, part)
        model.result = source if result is None else result
        return model

    @property
    def fits(self) -> Fits:
        """The record of the one fit."""
        return self.parts[0].fits

    def summary(self) -> dict[str, Any]:
        """Return the values of `glance`, in order."""
        raise NotImplementedError

    def coefficient_table(self, table: pd.DataFrame, effects: Any, level: float) -> pd.DataFrame:
        """Return the table of `tidy`, given the usual one."""
        refuse_effects(effects)
        return table

    def row_values(self, columns: dict[str, Any], new: Table | None) -> dict[str, Any]:
        """Return the columns of `augment`, given the predictions and any linear residuals.

        `new` holds the rows, unless they are those of the fit.
        """
        if new is None and ".resid" not in columns:
            mean = columns.pop(".pred")
            resid = self.parts[0].design.outcome.values - mean
            rest = {".pred_class": columns.pop(".pred_class")} if ".pred_class" in columns else {}
            return {**columns, ".resid": resid, ".pred": mean, **rest}
        return columns

    def on_all_rows(self, values: Floats) -> Floats:
        """Put values of the fitted rows on all rows, with NaN for those that were dropped."""
        groups = self.parts[0].design.sample.groups
        result = np.full(len(groups.codes), np.nan)
        result[groups.order] = values
        return result


def refuse_effects(effects: Any) -> None:
    """Raise if `tidy` was given the option that only a mixed model has."""
    if effects is not None:
        raise ArgumentError("effects is an option for mixed models only.")


def criteria(log_lik: Any, parameters: Any, size: Any) -> dict[str, Any]:
    """Return ``log_lik``, ``aic`` and ``bic``."""
    aic, bic = (penalty * parameters - 2 * log_lik for penalty in (2, np.log(size)))
    return {"log_lik": log_lik, "aic": aic, "bic": bic}
