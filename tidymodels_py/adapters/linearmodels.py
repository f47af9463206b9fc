"""linearmodels' panel, instrumental-variable and system regressions."""

from typing import Any

import numpy as np
import pandas as pd

from ..stats.distributions import critical_value
from .base import Adapter, Coefficients, Columns, Unfitted
from .library_calls import are_equal, is_a, on_rows, other_rows


class Regression(Adapter):
    """What all the results have. They test by t or by z, as ``debiased`` was set."""

    def coefficients(self) -> Coefficients:
        fit = self.source
        own = {"p_values": fit.pvalues, "interval": fit.conf_int}
        # Not every result says whether it was debiased, but its intervals show it.
        margins = fit.conf_int(0.95).iloc[:, 1] - fit.params
        z = critical_value(0.95)
        df = np.inf if np.allclose(margins, z * fit.std_errors, 1e-9, 0, True) else fit.df_resid
        return Coefficients(fit.params.index, fit.params, fit.cov, fit.std_errors, df, **own)

    def glance(self) -> Columns:
        fit = self.source
        return {"r_squared": fit.rsquared, "df_residual": fit.df_resid, "nobs": fit.nobs}


class System(Regression):
    """Several equations at once. Each is a ``component``."""

    def coefficients(self) -> Coefficients:
        found, equations = super().coefficients(), self.source.equations
        found.component = [name for name, own in equations.items() for _ in own.params]
        found.terms = [term for own in equations.values() for term in own.params.index]
        return found

    def facts(self) -> dict[str, str]:
        return {"Model": self.source.method, "Standard errors": self.source.cov_estimator}


class Equation(Regression):
    """One equation, which keeps its fitted values under the labels of their rows."""

    def __str__(self) -> str:
        return type(self.source.model).__name__

    def outcome(self) -> pd.Series:
        """Return the outcome of the fitted rows."""
        raise NotImplementedError

    def fitted(self) -> pd.Series:
        """Return the fitted values of those rows."""
        return self.source.fitted_values.iloc[:, 0]

    def new_effects(self, data: pd.DataFrame) -> Any:
        """Return what the absorbed effects add to new rows."""
        return 0

    def data(self) -> pd.DataFrame:
        return self.outcome().to_frame()

    def _new_rows(self, data: pd.DataFrame) -> Columns:
        # linearmodels' own predict() would learn levels and centres anew from these rows.
        params = self.source.params
        slopes = params.drop([n for n in ("Intercept", "const") if n not in data], errors="ignore")
        for term in slopes.index:
            if term not in data or not pd.api.types.is_numeric_dtype(data[term]):
                reason = f"it does not keep how terms were made, so give newdata a column {term!r}"
                raise self.refusal("augment", reason)
        x = data[slopes.index].to_numpy(float, na_value=np.nan)
        intercept = params.drop(slopes.index).sum()
        return {".fitted": intercept + x @ slopes.to_numpy() + self.new_effects(data)}

    def augment(self, data: pd.DataFrame, new: bool) -> Columns:
        if new:
            return self._new_rows(data)
        y, fitted = self.outcome(), self.fitted()
        labels = data.index
        if y.index.nlevels > 1 and set(y.index.names) <= set(data.columns):
            labels = pd.MultiIndex.from_frame(data[y.index.names])
        if labels.equals(y.index):
            place = np.arange(len(y))
        elif y.index.is_unique and labels.is_unique:
            place = y.index.get_indexer(labels)
        else:
            raise self.refusal("augment", "the labels of its rows repeat; fit to a unique index")
        found = place >= 0
        y, fitted = y.iloc[place[found]], fitted.iloc[place[found]].to_numpy()
        if not found.any() or (y.name in data and not are_equal(data[y.name][found], y)):
            raise other_rows(self)
        return on_rows({".fitted": fitted, ".resid": y.to_numpy() - fitted}, found)


class Instrumental(Equation):
    """Least squares with or without instruments, LIML and GMM."""

    def outcome(self) -> pd.Series:
        return self.source.model.dependent.pandas.iloc[:, 0]

    def new_effects(self, data: pd.DataFrame) -> Any:
        if is_a(self.source, "AbsorbingLSResults"):
            raise self.refusal(
                "augment", "it does not keep the absorbed effects that newdata needs"
            )
        return 0

    def fitted(self) -> pd.Series:
        return self.outcome() - self.source.resids.to_numpy()

    def facts(self) -> dict[str, str]:
        outcome, errors = str(self.outcome().name), self.source.cov_type
        return {"Outcome": outcome, "Model": str(self), "Standard errors": errors}

    def glance(self) -> Columns:
        fit, test = self.source, self.source.f_statistic
        return {
            "r_squared": fit.rsquared,
            "adj_r_squared": fit.rsquared_adj,
            "sigma": np.sqrt(fit.s2),
            **_overall_test(test),
            "deviance": fit.resid_ss,
        } | super().glance()


class Panel(Equation):
    """Pooled, within, between, first-difference, random-effects and Fama-MacBeth regressions."""

    def outcome(self) -> pd.Series:
        return self.source.model.dependent.dataframe.iloc[:, 0]

    def _effects(self) -> list[str]:
        return getattr(self.source, "included_effects", [])

    def fitted(self) -> pd.Series:
        # Its own fitted values leave the fixed effects out.
        effects = self.source.estimated_effects.iloc[:, 0] if self._effects() else 0
        return super().fitted() + effects

    def new_effects(self, data: pd.DataFrame) -> Any:
        if not self._effects():
            return 0
        if self._effects() not in (["Entity"], ["Time"]):
            raise self.refusal("augment", "it keeps only the sum of the effects that newdata needs")
        effects, level = self.source.estimated_effects.iloc[:, 0], int(self._effects() == ["Time"])
        name = effects.index.names[level]
        if name not in data and name not in data.index.names:
            raise self.refusal("augment", f"newdata needs a column or an index level {name!r}")
        keys = data[name] if name in data else data.index.get_level_values(name)
        return effects.groupby(level=level, observed=True).mean().reindex(keys).to_numpy()

    def augment(self, data: pd.DataFrame, new: bool) -> Columns:
        if is_a(self.source.model, "FirstDifferenceOLS"):
            raise self.refusal("augment", "it models changes, and not the rows' own outcomes")
        return super().augment(data, new)

    def facts(self) -> dict[str, str]:
        summary = self.source.summary.tables[0].data
        errors = next(row[1] for row in summary if row[0].startswith("Cov. Estimator"))
        outcome = str(self.outcome().name)
        return {"Outcome": outcome, "Model": str(self), "Standard errors": errors.strip().lower()}

    def absorbed(self) -> list[str]:
        names = dict(zip(("Entity", "Time"), self.outcome().index.names, strict=True))
        return [str(names.get(kind) or kind) for kind in self._effects()]

    def glance(self) -> Columns:
        fit = self.source
        # With effects, its rsquared is what is left to explain after them.
        shares = {"r_squared": fit.rsquared, "within_r_squared": fit.rsquared_within}
        if self._effects():
            shares = {"r_squared": fit.rsquared_inclusive, "within_r_squared": fit.rsquared}
        return {
            **shares,
            **_overall_test(fit.f_statistic_robust),
            "log_lik": fit.loglik,
            "deviance": fit.resid_ss,
            "df_residual": fit.df_resid,
            "nobs": fit.nobs,
        }


def _overall_test(test: Any) -> Columns:
    """Return the test of all slopes under the fit's covariance: F if debiased, else chi-squared."""
    return {"statistic": test.stat, "p_value": test.pval, "df": np.float64(test.df)}


def adapt(value: Any) -> Adapter | None:
    """Return the adapter of one of linearmodels' objects, if it has one."""
    if is_a(value, "PanelResults"):
        return Panel(value)
    if is_a(value, "_LSModelResultsBase"):
        return Instrumental(value)
    if is_a(value, "SystemResults"):
        return System(value)
    return Unfitted(value) if hasattr(value, "fit") else None
