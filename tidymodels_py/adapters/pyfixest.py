"""pyfixest's fits. Its documentation lists the attributes read here, underscores and all."""

import re
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Ints
from ..errors import FitWarning, listing, warn
from .base import Adapter, Coefficients, Columns
from .library_calls import convergence, is_a, on_rows, other_rows, predicted

_NAMES = {
    "feols": "linear",
    "fepois": "poisson",
    "feglm-logit": "logit",
    "feglm-probit": "probit",
    "feglm-gaussian": "gaussian",
}
_RATIOS = {"fepois": "Rate ratio", "feglm-logit": "Odds ratio"}
_SUMMARIES = {
    "r_squared": "_r2",
    "adj_r_squared": "_adj_r2",
    "within_r_squared": "_r2_within",
    "pseudo_r_squared": "_pseudo_r2",
    "rmse": "_rmse",
    "first_stage_f": "_f_stat_1st_stage",
    "tau": "_quantile",
    "log_lik": "_loglik",
    "deviance": "deviance",
    "nobs": "_N",
}


class Fixest(Adapter):
    """One estimation: least squares, instrumental variables, a GLM or a quantile regression."""

    def __init__(self, source: Any) -> None:
        super().__init__(source)
        self.ratio_name = _RATIOS.get(source._method, "")
        self.is_glm = is_a(source, "Fepois", "Feglm")

    def _status(self) -> Columns:
        return convergence(self, getattr(self.source, "convergence", True))

    def coefficients(self) -> Coefficients:
        fit, dropped = self.source, list(getattr(self.source, "_collin_vars", None) or [])
        self._status()
        if dropped:
            warn(FitWarning, f"pyfixest dropped {listing(dropped)} as collinear, so they are NaN.")
        gaps = np.full(len(dropped), np.nan)
        if not len(fit._coefnames):
            return Coefficients(dropped, gaps, std_errors=gaps)
        # Its own p-values are these, but rounded to 0 far out in the tail.
        return Coefficients(
            [*fit._coefnames, *dropped],
            np.append(fit.coef(), gaps),
            covariance=np.pad(fit._vcov, (0, len(dropped)), constant_values=np.nan),
            std_errors=np.append(fit.se(), gaps),
            df=np.inf if self.is_glm else fit._df_t,
        )

    def facts(self) -> dict[str, str]:
        fit = self.source
        kind = "two-stage least squares" if fit._is_iv else _NAMES.get(fit._method, str(self))
        errors = {"iid": "classical", "hetero": "HC1"}.get(fit._vcov_type_detail)
        errors = errors or fit._vcov_type_detail
        if fit._is_clustered:
            unlisted = "" if self.clusters() else f" by {' and '.join(fit._clustervar)}"
            errors = f"clustered {errors}{unlisted}"
        return {"Outcome": fit._depvar, "Model": kind, "Standard errors": errors}

    def absorbed(self) -> list[str]:
        fit = self.source
        return [name.strip() for name in fit._fixef.split("+")] if fit._has_fixef else []

    def clusters(self) -> dict[str, int]:
        # Its own counts are all the smallest, under the default correction for several ways.
        fit, rows = self.source, getattr(self.source, "_data", pd.DataFrame())
        names = fit._clustervar if fit._is_clustered else []
        return {name: rows[name].nunique() for name in names if name in rows}

    def glance(self) -> Columns:
        values = {name: getattr(self.source, own, None) for name, own in _SUMMARIES.items()}
        return {name: v for name, v in values.items() if pd.notna(v)} | self._status()

    def data(self) -> pd.DataFrame:
        if not (hasattr(self.source, "_data") and hasattr(self.source, "_Y_untransformed")):
            raise self.refusal("augment", "it was fitted with lean=True or store_data=False")
        return self.source._data

    def _places(self, data: pd.DataFrame) -> Ints:
        """Return each row's place among the fitted ones, or -1. Their index is not kept."""
        fit, own = self.source, self.data()
        names = [n for n in own if re.search(rf"(?<![\w.]){re.escape(str(n))}(?![\w.])", fit._fml)]
        if fit._sample_split_var in own and fit._sample_split_var not in names:
            names.append(fit._sample_split_var)
        names = [name for name in names if name in data or "^" not in name]
        if not names or any(name not in data for name in names):
            raise other_rows(self)
        # Rows that agree in all the model's variables have the same fitted value.
        both = pd.concat([own[names], data[names]], ignore_index=True)
        codes = both.groupby(names, dropna=False, observed=True, sort=False).ngroup().to_numpy()
        fitted, given = codes[: len(own)], codes[len(own) :]
        if not np.isin(fitted, given).all():
            raise other_rows(self)
        place = np.full(len(both), -1)
        place[fitted] = np.arange(len(own))
        return place[given]

    def augment(self, data: pd.DataFrame, new: bool, *, type_predict: str = "link") -> Columns:
        fit = self.source
        if is_a(fit, "FeolsCompressed") or not fit._method.startswith(("fe", "quantreg")):
            raise self.refusal("augment", "it was not fitted to the rows themselves")

        def columns(rows: pd.DataFrame | None) -> dict[str, Any]:
            if not self.is_glm:
                return {".fitted": fit.predict(rows)}
            mean = fit.predict(rows, type="response")
            shown = fit.predict(rows) if type_predict == "link" else mean
            if not is_a(fit, "Felogit", "Feprobit"):
                return {".fitted": shown, ".pred": mean}
            return {".fitted": shown, ".pred": mean, ".pred_class": np.round(mean)}

        if new:
            if fit._has_fixef:
                self.data()  # from which it works the effects out
            return predicted(self, columns, data)
        place, y = self._places(data), fit._Y_untransformed
        # It keeps the outcomes of the rows that a GLM dropped as perfectly fitted.
        y = np.ravel(y if len(y) == len(fit._data) else y.loc[fit._data.index])
        own = columns(None) if self.is_glm else {".fitted": y - fit.resid()}
        own[".resid"] = y - own.get(".pred", own[".fitted"])
        return on_rows({name: v[place[place >= 0]] for name, v in own.items()}, place >= 0)


class Estimations(Adapter):
    """Several estimations at once, told apart by a column ``model``."""

    def __init__(self, source: Any) -> None:
        super().__init__(source)
        self.fits_by_name = {name: Fixest(fit) for name, fit in source.all_fitted_models.items()}
        self.ratio_name = next(iter(self.fits_by_name.values())).ratio_name

    def coefficients(self) -> Coefficients:
        rows = []
        for name, fit in self.fits_by_name.items():
            own = fit.coefficients()
            rows.append(pd.DataFrame(own.columns(None)).assign(model=name, df=own.df))
        table = pd.concat(rows)
        labels = {"model": table["model"]}
        return Coefficients(
            table["term"], table["estimate"], None, table["std_error"], table["df"], labels=labels
        )

    def members(self) -> list[Adapter]:
        return list(self.fits_by_name.values())

    def glance(self) -> pd.DataFrame:
        rows = [{"model": name, **fit.glance()} for name, fit in self.fits_by_name.items()]
        table = pd.DataFrame(rows)
        return table[["model", *(n for n in _SUMMARIES if n in table), "fit_status", "fit_message"]]

    def data(self) -> pd.DataFrame:
        return pd.DataFrame()

    def augment(self, data: pd.DataFrame, new: bool) -> Columns:
        raise self.refusal("augment", "pass its .all_fitted_models, which is a dict of the fits")


def adapt(value: Any) -> Adapter | None:
    """Return the adapter of one of pyfixest's results, if it has one."""
    if is_a(value, "FixestMulti"):
        return Estimations(value)
    return Fixest(value) if is_a(value, "Feols") else None
