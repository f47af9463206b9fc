"""Models of time series, their forecasts, and seasonal decompositions."""

import re
from typing import Any

import numpy as np
import pandas as pd

from ...arrays import Floats
from ..base import Adapter, Coefficients, Columns
from .predicting import Predicting, check_fitted_rows, is_labelled
from .reported import Reported, attribute

#: Variances, and the parameters of the errors' memory, of smoothing and of a change of regime.
_AUXILIARY = re.compile(r"sigma2($|[.\[])|(ar|ma|var|sqrt)\.|smoothing_|damping_|p\[")


class Series(Reported):
    """ARIMA, SARIMAX, AutoReg and their kin. ``.fitted`` is the prediction one step ahead."""

    def terms(self) -> list[str]:
        return list(attribute(self.source, "param_names") or super().terms())

    def auxiliary(self) -> list[bool]:
        predictors = attribute(self.source.model, "exog_names") or []
        terms = map(str, self.coefficients().terms)
        return [bool(_AUXILIARY.match(term)) and term not in predictors for term in terms]

    def converged(self) -> bool:
        search = attribute(self.wrapper, "mle_retvals") or {}
        return bool(search.get("converged", search.get("success", True)))

    def summary(self) -> Columns:
        result, values = self.source, super().summary()
        variance = dict(zip(self.terms(), np.ravel(result.params), strict=False)).get("sigma2")
        if (variance := variance or attribute(result, "sigma2")) is not None:
            values = {"sigma": np.sqrt(variance), **values}
        # As in R, the rows that differencing uses up do not count.
        return values | {"nobs": attribute(result, "nobs_effective") or values["nobs"]}

    def data(self) -> pd.DataFrame:
        data = self.source.model.data
        frame = pd.DataFrame(data.orig_endog)
        if frame.shape[1] == 1:
            frame.columns = [data.ynames]
        if isinstance(data.orig_exog, pd.DataFrame | pd.Series):
            frame = pd.concat([frame, data.orig_exog], axis=1)
        return frame

    def augment(self, data: pd.DataFrame, new: bool) -> Columns:
        if new:
            raise self.refusal("augment", "new rows need a forecast; tidy its get_forecast()")
        if np.ndim(resid := np.asarray(self.source.resid, dtype=float)) > 1:
            raise self.refusal("augment", "it has several outcomes; see its fittedvalues")
        self.checked()
        own, name = self.source.model.data, self.source.model.data.ynames
        y = np.asarray(own.orig_endog, dtype=float).ravel()
        named = is_labelled(own) and name in data
        check_fitted_rows(data, data[name].to_numpy(float) if named else None, y)
        fitted = np.asarray(self.source.fittedvalues, dtype=float)
        if str(self) == "UECM":  # which predicts the changes
            fitted = y[-len(resid) :] - resid
        # The first rows have no past to be predicted from.
        start = attribute(self.source, "loglikelihood_burn") or 0
        start = max(start, attribute(self.source, "nobs_diffuse") or 0)
        return {
            ".fitted": _padded(fitted[start:], len(y)),
            ".resid": _padded(resid[start:], len(y)),
        }


def _padded(values: Floats, rows: int) -> Floats:
    return np.append(np.full(rows - len(values), np.nan), values)


class Smoothing(Series):
    """Holt and Winters' smoothing, which has no errors and no likelihood."""

    def coefficients(self) -> Coefficients:
        table = self.source.params_formatted
        return Coefficients(table.index, table["param"])

    def summary(self) -> Columns:
        result = self.source
        return {"rss": result.sse, "aic": result.aic, "bic": result.bic, "nobs": len(result.resid)}


class Autocorrelated(Predicting):
    """GLSAR. The likelihood leaves out the first rows, and takes the correlations as known."""

    def summary(self) -> Columns:
        return {"sigma": np.sqrt(self.source.scale), **super().summary()}


class Forecast(Adapter):
    """The result of ``get_forecast`` or ``get_prediction``, of a series or of a regression."""

    def tidy(self, conf_int: bool, conf_level: float) -> Columns:
        result = self.source
        mean = attribute(result, "predicted_mean")
        mean = result.predicted if mean is None else mean
        if np.ndim(mean) != 1:
            raise self.refusal("tidy", "it has several outcomes; see its summary_frame()")
        errors, labels = attribute(result, "se_mean"), attribute(result, "row_labels")
        columns = {"row": np.arange(len(mean)) if labels is None else labels, "estimate": mean}
        columns["std_error"] = attribute(result, "se") if errors is None else errors
        if conf_int:
            interval = attribute(result, "conf_int") or result.pred_int
            columns["conf_low"], columns["conf_high"] = np.asarray(interval(alpha=1 - conf_level)).T
        return {name: values for name, values in columns.items() if values is not None}


class Decomposition(Adapter):
    """The result of ``seasonal_decompose``, STL or MSTL."""

    def data(self) -> pd.DataFrame:
        return pd.DataFrame(self.source.observed).rename(columns={0: "y"})

    def augment(self, data: pd.DataFrame, new: bool) -> Columns:
        result = self.source
        if new or np.ndim(result.observed) > 1:
            raise self.refusal("augment", "only the rows of a single series can be shown")
        name = getattr(result.observed, "name", None)
        outcome = data[name].to_numpy(float) if name in data else None
        check_fitted_rows(data, outcome, np.asarray(result.observed, dtype=float))
        seasons = pd.DataFrame(result.seasonal)
        names = [".seasonal"] if seasons.shape[1] == 1 else [f".{name}" for name in seasons]
        columns: dict[str, Any] = dict(zip(names, seasons.to_numpy().T, strict=True))
        return columns | {".trend": result.trend, ".remainder": result.resid}

    def tidy(self, conf_int: bool, conf_level: float) -> Columns:
        raise self.refusal("tidy", "it has no coefficients; use augment()")
