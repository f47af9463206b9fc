"""lmfit's curve fits."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..errors import ArgumentError, NotFoundError
from ..stats.distributions import critical_value
from .base import Adapter, Coefficients, Columns, Unfitted
from .library_calls import are_equal, convergence, is_a, on_rows, other_rows


class Minimum(Adapter):
    """The result of ``minimize``."""

    def _status(self) -> Columns:
        fit = self.source
        return convergence(self, fit.success and not fit.aborted, getattr(fit, "message", ""))

    def df(self) -> float:
        """Return the tests' degrees of freedom: inf if the errors use no estimated variance."""
        fit = self.source
        # An objective that returns one number counts as one row.
        return fit.nfree if getattr(fit, "scale_covar", True) and fit.ndata > 1 else np.inf

    def coefficients(self) -> Coefficients:
        self._status()
        params = self.source.params
        # A fixed parameter has the error 0, and one that could not be found has None.
        errors = [own.stderr or np.nan for own in params.values()]
        values = [own.value for own in params.values()]
        covariance = getattr(self.source, "covar", None)
        if covariance is not None:  # of the free parameters alone
            free, names = self.source.var_names, list(params)
            covariance = pd.DataFrame(covariance, free, free).reindex(index=names, columns=names)
        return Coefficients(list(params), values, covariance, errors, self.df())

    def glance(self) -> Columns:
        fit = self.source
        if fit.ndata == 1:  # an objective of one number is no sum of squares
            return self._status()
        return {
            "sigma": np.sqrt(fit.redchi) if fit.nfree > 0 else np.nan,
            "aic": fit.aic,
            "bic": fit.bic,
            "deviance": fit.chisqr,
            "df_residual": fit.nfree,
            "nobs": fit.ndata,
            **self._status(),
        }


class Curve(Minimum):
    """The result of ``Model.fit``, which can be evaluated at other values."""

    def __str__(self) -> str:
        return "curve fit"

    def glance(self) -> Columns:
        return {"r_squared": getattr(self.source, "rsquared", np.nan), **super().glance()}

    def _inputs(self) -> dict[str, Any]:
        """Return the independent variables that have a value for each row."""
        fit = self.source
        if np.ndim(fit.data) != 1 or np.iscomplexobj(fit.data):
            raise self.refusal("augment", "its outcome is not one column of real numbers")
        return {name: v for name, v in fit.userkws.items() if np.shape(v) == np.shape(fit.data)}

    def data(self) -> pd.DataFrame:
        columns = {name: np.asarray(values) for name, values in self._inputs().items()}
        return pd.DataFrame({**columns, "data": np.asarray(self.source.data)})

    def _fitted_rows(self, data: pd.DataFrame) -> Any:
        """Mark the fitted rows. It keeps no names, so look for its outcome or else a variable."""
        every, complete = np.ones(len(data), dtype=bool), data.notna().all(axis=1).to_numpy()
        for values in (self.source.data, *self._inputs().values()):
            for _, column in data.select_dtypes("number").items():
                for rows in (every, complete, column.isin(values).to_numpy(bool)):
                    if are_equal(column[rows], values):
                        return rows
        raise other_rows(self)

    def _new_inputs(self, data: pd.DataFrame, variables: Mapping[str, str]) -> dict[str, Any]:
        columns = {name: variables.get(name, name) for name in self._inputs()}
        if unknown := variables.keys() - columns.keys():
            raise ArgumentError(f"The curve has no independent variable {unknown.pop()!r}.")
        for name, column in columns.items():
            if column not in data:
                raise NotFoundError(
                    f"newdata has no column {column!r} for the curve's variable {name!r}. Rename "
                    f"one, or pass variables={{{name!r}: 'your column'}}."
                )
        return {name: data[own].to_numpy(float, na_value=np.nan) for name, own in columns.items()}

    def augment(
        self,
        data: pd.DataFrame,
        new: bool,
        *,
        variables: Mapping[str, str] | None = None,
        se_fit: bool = False,
        interval: str | None = None,
        conf_level: float = 0.95,
    ) -> Columns:
        fit = copy.copy(self.source)  # on which it stores the uncertainty
        rows = np.ones(len(data), dtype=bool) if new else self._fitted_rows(data)
        inputs = self._new_inputs(data, variables or {}) if new else {}
        fitted = np.broadcast_to(fit.eval(**inputs), int(rows.sum()))
        columns = {".fitted": fitted}
        if se_fit or interval:
            error = np.full(len(fitted), np.nan)
            if fit.errorbars:  # its band is the error times a quantile of t
                error = fit.eval_uncertainty(sigma=0.5, **inputs) / critical_value(0.5, fit.nfree)
            if interval == "prediction" and fit.weights is not None:
                raise ArgumentError(
                    "A weighted curve has no prediction interval; use 'confidence'."
                )
            if interval:
                spread = np.sqrt(error**2 + fit.redchi) if interval == "prediction" else error
                margin = critical_value(conf_level, np.array(self.df())) * spread
                columns.update({".lower": fitted - margin, ".upper": fitted + margin})
            if se_fit:
                columns[".se_fit"] = error
        if not new:
            columns[".resid"] = np.asarray(fit.data) - fitted
        return on_rows(columns, rows)


def adapt(value: Any) -> Adapter | None:
    """Return the adapter of one of lmfit's objects, if it has one."""
    if is_a(value, "ModelResult") and hasattr(value, "best_fit"):
        return Curve(value)
    if is_a(value, "MinimizerResult"):
        return Minimum(value)
    return Unfitted(value) if is_a(value, "Model", "ModelResult") else None
