"""The results of statsmodels' tests."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ...errors import ArgumentError
from ...stats.coefficients import wald
from ...stats.distributions import f_p
from ...tables.columns import giving_way
from .. import scipy
from ..base import Adapter, Coefficients, Columns, TestResult
from .specs import clean_name, level_named


def _flat(values: Any) -> Any:
    return np.asarray(values, dtype=float).ravel()


def _contrasts(result: Any, level: float | None) -> Columns:
    """Read ``t_test``, with one row a contrast, or ``f_test`` or ``wald_test``, with one row."""
    if result.distribution in ("F", "chi2"):
        # For chi-squared, statsmodels keeps the degrees of freedom as df_denom.
        both = (getattr(result, "df_num", None), result.df_denom)
        df = dict(zip(("df", "df_residual"), both[result.distribution == "chi2" :], strict=False))
        values = {"statistic": result.statistic, **df, "p_value": result.pvalue}
        return {name: _flat(value) for name, value in values.items()}
    effect, error, statistic = _flat(result.effect), _flat(result.sd), _flat(result.statistic)
    df_test = result.df_denom if result.distribution == "t" else np.inf
    values = wald(effect, error, np.array(df_test, dtype=float), level)
    # The hypothesis is not kept, but the statistic gives it back, up to rounding.
    null = effect - statistic * error
    null = [float(f"{x:.12g}") for x in np.where(np.abs(null) < 1e-13 * np.abs(effect), 0, null)]
    return {
        "contrast": list(result.c_names),
        "null_value": null,
        **values,
        "statistic": statistic,
        "p_value": _flat(result.pvalue),
    }


def _pairwise(result: Any, level: float | None) -> Columns:
    """Read ``t_test_pairwise``, with its first adjustment."""
    frame = result.result_frame
    if level not in (None, 0.95):
        raise ArgumentError("t_test_pairwise keeps 95% intervals only; use t_test for others.")
    names = ["estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high"]
    values = zip(names[: 6 if level else 4], frame.iloc[:, :6].to_numpy().T, strict=False)
    return {"contrast": list(frame.index), **dict(values), "p_adjusted": _flat(frame.iloc[:, 6])}


def _wald_terms(result: Any, level: float | None) -> Columns:
    table = result.table
    names = {"statistic": "statistic", "df_constraint": "df", "df_denom": "df_residual"}
    numbers = {
        ours: np.concatenate([_flat(cell) for cell in table[theirs]])
        for theirs, ours in {**names, "pvalue": "p_value"}.items()
        if theirs in table
    }
    return {"term": [clean_name(name) for name in table.index], **numbers}


def _tukey(result: Any, level: float) -> Columns:
    from scipy.stats import studentized_range

    groups, gaps = result.groupsunique, _flat(result.meandiffs)
    first, second = np.triu_indices(len(groups), 1)
    # The quantile takes long to find, so the result's own serves if it is for the same level.
    critical, shape = result.q_crit, (len(groups), result.df_total)
    if not np.allclose(studentized_range.cdf(critical, *shape), level, rtol=0, atol=1e-7):
        critical = studentized_range.ppf(level, *shape)
    margin = _flat(critical) * _flat(result.std_pairs)
    return {
        "contrast": [f"{groups[b]}-{groups[a]}" for a, b in zip(first, second, strict=True)],
        "null_value": np.zeros(len(gaps)),
        "estimate": gaps,
        "conf_low": gaps - margin,
        "conf_high": gaps + margin,
        "p_adjusted": _flat(result.pvalues),
    }


class Margins(Adapter):
    """The result of ``get_margeff``."""

    def coefficients(self) -> Coefficients:
        if getattr(self.source, "margeff_se", None) is None:
            raise self.refusal(
                "tidy", "effects with at='all' have no standard errors; see .margeff"
            )
        frame = self.source.summary_frame()
        terms = [clean_name(name) for name in frame.index.get_level_values(-1)]
        effects = Coefficients(terms, frame.iloc[:, 0], std_errors=frame.iloc[:, 1])
        if frame.index.nlevels > 1:  # a multinomial model's are by outcome level, as "name=level"
            prefix = f"{self.source.results.model.endog_names}="
            labels = [str(label).removeprefix(prefix) for label in frame.index.get_level_values(0)]
            effects.labels = {"y_level": [level_named(label) for label in labels]}
        return effects


#: The columns of ``anova_lm`` and ``AnovaRM``, in broom's order.
_ANOVA = {
    "df_resid": "df_residual",
    "ssr": "rss",
    "df": "df",
    "df_diff": "df",
    "Num DF": "df",
    "Den DF": "df_residual",
    "sum_sq": "sumsq",
    "ss_diff": "sumsq",
    "mean_sq": "meansq",
    "F": "statistic",
    "F Value": "statistic",
    "PR(>F)": "p_value",
    "Pr(>F)": "p_value",
    "Pr > F": "p_value",
}


def _anova(table: pd.DataFrame) -> Columns:
    columns = {ours: _flat(table[theirs]) for theirs, ours in _ANOVA.items() if theirs in table}
    if "rss" not in columns:
        terms = ["Residuals" if name == "Residual" else clean_name(name) for name in table.index]
        return {"term": terms, **columns}
    # R takes the scale and its degrees of freedom from the largest model. statsmodels takes the
    # scale from the last, and the degrees of freedom from each row's own.
    largest, df = columns["df_residual"].argmin(), np.diff(-columns["df_residual"], prepend=np.nan)
    df_scale, statistic = columns["df_residual"][largest], columns["statistic"]
    ratio = columns["sumsq"] / np.where(df == 0, np.nan, df)
    own_scale = np.nan_to_num(ratio - statistic * columns["rss"][-1] / columns["df_residual"][-1])
    if np.allclose(own_scale, 0, atol=1e-9 * columns["rss"].max()):  # unless scale= was given
        statistic = ratio / (columns["rss"][largest] / df_scale)
    statistic = np.where(statistic >= 0, statistic, np.nan)
    tests = {"df": df, "statistic": statistic, "p_value": f_p(statistic, np.abs(df), df_scale)}
    return {**columns, **tests}


def _is_anova(table: pd.DataFrame) -> bool:
    names = set(table.columns)
    return names <= _ANOVA.keys() and bool(names & {"sum_sq", "ss_diff", "F Value"})


#: The table of each class, and whether their intervals come without being asked for.
TESTS: dict[str, tuple[Callable[[Any, Any], Columns], bool]] = {
    "ContrastResults": (_contrasts, False),
    "TreatmentEffectResults": (_contrasts, False),
    "MultiCompResult": (_pairwise, False),
    "WaldTestResults": (_wald_terms, False),
    "TukeyHSDResults": (_tukey, True),
}


class Test(TestResult):
    """The result of one of the tests in `TESTS`."""

    def tidy(self, conf_int: bool, conf_level: float) -> Columns:
        read, always = TESTS[str(self)]
        return read(self.source, conf_level if conf_int or always else None)


class Anova(TestResult):
    """The table of ``anova_lm`` or ``AnovaRM``."""

    def tidy(self, conf_int: bool, conf_level: float) -> Columns:
        return _anova(self.source)

    def glance(self) -> Columns | pd.DataFrame:
        columns = _anova(self.source)
        if "rss" in columns:
            return {"deviance": columns["rss"][-1], "df_residual": columns["df_residual"][-1]}
        if "Residuals" in columns["term"]:
            row = columns["term"].index("Residuals")
            return {"deviance": columns["sumsq"][row], "df_residual": columns["df"][row]}
        return super().glance()


class AnovaByGroup(Adapter):
    """Such tables on top of each other, as ``groupby.apply`` returns them."""

    def _stacked(self, verb: Callable[[Anova], Any]) -> pd.DataFrame:
        index, tables = self.source.index.droplevel(-1), []
        group = pd.factorize(index, use_na_sentinel=False)[0]
        for _, rows in pd.Series(range(len(group))).groupby(group):
            own = Anova(self.source.iloc[rows].droplevel(list(range(index.nlevels))))
            table = pd.DataFrame({name: np.atleast_1d(v) for name, v in verb(own).items()})
            keys = index[rows.iloc[:1].repeat(len(table))].to_frame(index=False)
            keys = giving_way(keys.rename(columns={0: "model"}), table.columns, "_group")
            tables.append(pd.concat([keys, table], axis=1))
        return pd.concat(tables)

    def tidy(self, conf_int: bool, conf_level: float) -> pd.DataFrame:
        return self._stacked(lambda own: own.tidy(conf_int, conf_level))

    def glance(self) -> pd.DataFrame:
        return self._stacked(Anova.glance)


class LjungBox(Adapter):
    """The table of ``acorr_ljungbox``: a test up to each lag."""

    def tidy(self, conf_int: bool, conf_level: float) -> Columns:
        table = self.source
        return {"lag": table.index, "statistic": table["lb_stat"], "p_value": table["lb_pvalue"]}


def adapt(value: Any) -> Adapter | None:
    """Return the adapter of a test's result, or None if the value is not one."""
    if isinstance(value, pd.DataFrame):
        if list(value.columns[:2]) == ["lb_stat", "lb_pvalue"]:
            return LjungBox(value)
        kind = AnovaByGroup if value.index.nlevels > 1 else Anova
        return kind(value) if _is_anova(value) else None
    if isinstance(value, pd.Series):  # whose labels would pass for attributes
        return None
    if type(value).__name__ in ("DiscreteMargins", "GenericMargins", "GEEMargins"):
        return Margins(value)
    if type(value).__name__ == "AnovaResults":
        return Anova(value.anova_table)
    return Test(value) if type(value).__name__ in TESTS else scipy.adapt(value)
