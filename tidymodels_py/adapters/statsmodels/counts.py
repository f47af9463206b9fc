"""Counts that are zero-inflated, have a hurdle, are truncated, or are generalised Poisson."""

from typing import Any

import numpy as np
import pandas as pd

from ...arrays import Floats
from ...data.table import Table
from ...errors import DataError
from ..base import Columns
from .predicting import Predicting


class Counts(Predicting):
    """``params`` has the terms of the zeros, if any, then those of the count and its dispersion."""

    def zero_terms(self) -> list[str]:
        """Return the names of the terms that model the zeros."""
        return []

    def column_names(self) -> list[str]:
        model, start = self.source.model, len(self.zero_terms())
        return list(model.data.param_names[start : start + model.exog.shape[1]])

    def _dispersion_terms(self) -> list[str]:
        count = len(self.zero_terms()) + self.source.model.exog.shape[1]
        return ["alpha"] if len(self.source.params) > count else []

    def terms(self) -> list[str]:
        return [*self.zero_terms(), *self.column_names(), *self._dispersion_terms()]

    def components(self) -> list[str]:
        sizes = map(len, (self.zero_terms(), self.column_names(), self._dispersion_terms()))
        return np.repeat(["zero", "count", "dispersion"], list(sizes)).tolist()

    def auxiliary(self) -> list[bool]:
        return [component == "dispersion" for component in self.components()]

    def summary(self) -> Columns:
        values = super().summary()
        # statsmodels counts the terms of the count alone.
        return values | {"df_residual": values["nobs"] - np.count_nonzero(self.source.params)}


class Overdispersed(Counts):
    """GeneralizedPoisson and NegativeBinomialP, whose mean has a log link."""

    def link(self) -> Any:
        return np.log


class ZeroInflated(Counts):
    """The ``zero`` terms are about the chance of an excess zero, as in pscl's ``zeroinfl``."""

    def zero_terms(self) -> list[str]:
        model = self.source.model
        names = [str(name).removeprefix("inflate_") for name in model.data.param_names]
        zeros, counts = names[: model.k_inflate], names[model.k_inflate :]
        # Beside a formula's terms, the constant gets the same name as theirs.
        return ["Intercept" if n == "const" and "Intercept" in counts else n for n in zeros]

    def predict(self, x: Floats, rows: pd.DataFrame, **offset: Floats) -> Floats:
        """statsmodels keeps the values of ``exog_infl``, so each is looked for by its name."""
        model, table = self.source.model, Table(rows)
        inflation = np.ones((len(rows), model.k_inflate))
        for j, name in enumerate(self.zero_terms()):
            if (model.exog_infl[:, j] != 1).any():
                self._check_is_column(name, model.exog_infl[:, j])
                inflation[:, j] = table.numbers(name).arrays[0]
        return model.predict(self.source.params, x, exog_infl=inflation, **offset)

    def _check_is_column(self, name: str, values: Floats) -> None:
        own = self.data()
        if name in own:
            found = np.array_equal(own[name].to_numpy()[self.rows.groups.order], values)
        else:  # a model made from frames has no other record of its columns
            found = isinstance(self.source.model.model_infl.data.orig_exog, pd.DataFrame)
        if not found:
            raise DataError(
                f"The column {name} of exog_infl is not one of the model's data, so new rows have "
                "no value for it. Pass exog_infl as a DataFrame of the data's own columns."
            )


class Hurdle(Counts):
    """The ``zero`` terms are about passing the hurdle, by a count model that is censored at 1."""

    def column_names(self) -> list[str]:
        model = self.source.model
        if isinstance(model.data.orig_exog, pd.DataFrame):  # fitting replaces the model's names
            return list(model.data.orig_exog.columns)
        return list(model.model2.exog_names[: model.exog.shape[1]])

    def zero_terms(self) -> list[str]:
        names = self.column_names()
        return [*names, "alpha"] if len(self.source.results_zero.params) > len(names) else names

    def auxiliary(self) -> list[bool]:
        marked, width = super().auxiliary(), len(self.column_names())
        marked[width] |= len(self.zero_terms()) > width  # the hurdle's own alpha
        return marked
