"""The types of statsmodels' further models, whose numbers are their results' own."""

from typing import Any, Self

import numpy as np

from ...arrays import Floats
from ...data.table import Table
from ...design.design import Design
from ...design.matrix import Rows
from ...errors import ArgumentError
from ...fit_arrays import FitArrays
from ...fitting.fitted import FormulaFits
from ...models.base import ModelType
from ...stats.fitted import NewRows, RowOptions

#: What such a type has in common with the model of its mean.
_SHARED = ("link", "ratio_name", "plotted_residuals", "predicts_probability", "weight_means")


class ResultType(ModelType):
    """The type of one result. `result` gives the numbers: the `source`, or its repeat."""

    can_refit = False
    has_information = False
    has_independent_residuals = False

    def __init__(self, source: Any, result: Any, part: FormulaFits) -> None:
        self.source, self.result, self.design = source, result, part.design
        self.mean_model = part.fits.model_type
        vars(self).update({name: getattr(self.mean_model, name) for name in _SHARED})

    @classmethod
    def take_over(cls, source: Any, result: Any, part: FormulaFits) -> Self:
        """Become the type of a part that was read as the model of its mean."""
        own = part.fits.model_type = cls(source, result, part)
        return own

    def __str__(self) -> str:
        name = type(self.source.model).__name__
        return f"{self.mean_model} ({name})" if self.has_own_scale else name

    @property
    def has_own_scale(self) -> bool:
        return self.mean_model.has_own_scale

    def augment(
        self, fits: FitArrays, design: Design, rows: Rows, options: RowOptions, new: NewRows | None
    ) -> dict[str, Any]:
        if options.interval == "prediction":
            raise ArgumentError(
                f"interval='prediction' is not defined for {fits.cov_type}; use 'confidence'."
            )
        return self.row_values(super().augment(fits, design, rows, options, new), new and new.table)

    def row_values(self, columns: dict[str, Any], new: Table | None) -> dict[str, Any]:
        """Return the columns of `augment`, given the usual ones and any `new` rows."""
        return columns

    def on_all_rows(self, values: Floats) -> Floats:
        """Put values of the fitted rows on all rows, with NaN for those that were dropped."""
        groups = self.design.sample.groups
        result = np.full(len(groups.codes), np.nan)
        result[groups.order] = values
        return result
