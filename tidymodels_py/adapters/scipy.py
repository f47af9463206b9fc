"""The results of tests, with broom's columns for R's ``htest``: only what each has or implies."""

from typing import Any

import numpy as np

from ..errors import FitWarning, warn
from ..stats.coefficients import wald
from ..stats.distributions import two_sided_p
from .base import Adapter, Coefficients, Columns, TestResult

#: How scipy and statsmodels spell the side of a test, where that is not R's word.
_SIDES = {-1: "less", 0: "two-sided", 1: "greater", "smaller": "less", "larger": "greater"}
_STATISTIC = ("statistic", "test_statistic", "coint_t")
#: The test behind each class of result. Many tests share a class, which then tells nothing.
_METHODS = {
    "TtestResult": "t test",
    "Ttest_indResult": "t test",
    "PearsonRResult": "Pearson's correlation",
    "SomersDResult": "Somers' D",
    "BinomTestResult": "Exact binomial test",
    "BarnardExactResult": "Barnard's exact test",
    "BoschlooExactResult": "Boschloo's exact test",
    "MannwhitneyuResult": "Wilcoxon rank sum test",
    "RanksumsResult": "Wilcoxon rank sum test",
    "WilcoxonResult": "Wilcoxon signed rank test",
    "BrunnerMunzelResult": "Brunner-Munzel test",
    "RankCompareResult": "Brunner-Munzel test",
    "KruskalResult": "Kruskal-Wallis test",
    "FriedmanchisquareResult": "Friedman test",
    "F_onewayResult": "One-way analysis of variance",
    "ShapiroResult": "Shapiro-Wilk test",
    "KstestResult": "Kolmogorov-Smirnov test",
    "BartlettResult": "Bartlett's test",
    "LeveneResult": "Levene's test",
    "FlignerResult": "Fligner-Killeen test",
    "LogRankResult": "Log-rank test",
    "DunnettResult": "Dunnett's test",
}


def _line_df(result: Any) -> float:
    """Return the residual degrees of freedom of ``linregress``, which it does not keep."""
    t, r = np.float64(result.slope) / result.stderr, np.float64(result.rvalue)
    df = np.rint((t / r) ** 2 * (1 - r * r))
    if abs(r) == 1 and 0 < result.pvalue < 1:
        # scipy puts 1e-20 for 1 - |r|, so each degree of freedom divides the p-value by 1e10.
        each = np.arange(1.0, 35)
        p_values = two_sided_p(np.sqrt(each / 2e-20), each)
        df = each[np.abs(np.log(p_values / result.pvalue)).argmin()]
    if np.isnan(df):
        warn(
            FitWarning,
            f"With r = {r:g}, nothing in the result of linregress tells the number of rows, so "
            "what needs it is NaN. Use fit(data, 'y ~ x').",
        )
    return float(df)


def _is_line(result: Any) -> bool:
    return type(result).__name__ == "LinregressResult" and np.ndim(result.slope) == 0


def _line(result: Any, level: float | None) -> dict[str, Any]:
    estimate = np.array([result.intercept, result.slope])
    error = np.array([result.intercept_stderr, result.stderr])
    columns = wald(estimate, error, np.array(_line_df(result)), level)
    columns["p_value"][1] = result.pvalue  # it may be one-sided
    if level is not None and result.stderr == 0:  # whatever the degrees of freedom
        columns.update(conf_low=estimate, conf_high=estimate)
    return {"term": ["Intercept", "x"], **columns}


def _pairs(result: Any, level: float) -> dict[str, Any]:
    """Read ``tukey_hsd``, whose groups are known by position only."""
    first, second = np.triu_indices(len(result.pvalue), 1)
    low, high = result.confidence_interval(level)
    matrices = {
        "null_value": np.zeros_like(low),
        "estimate": result.statistic,
        "conf_low": low,
        "conf_high": high,
        "p_adjusted": result.pvalue,
    }
    contrasts = [f"{b}-{a}" for a, b in zip(first, second, strict=True)]
    return {"contrast": contrasts, **{name: m[second, first] for name, m in matrices.items()}}


def _first(result: Any, *names: str) -> Any:
    """Return the first of these attributes that a result has, or None."""
    return next((getattr(result, name) for name in names if hasattr(result, name)), None)


def _estimate(result: Any) -> Any:
    """Return a difference of means, a correlation, a rate, or the contrast that was tested."""
    if (compared := _first(result, "compare")) is not None:  # "diff", "ratio" or "odds-ratio"
        return _first(result, {"or": "odds_ratio"}.get(compared, compared.replace("-", "_")))
    if hasattr(result, "_mean_control"):
        return result._mean_samples - result._mean_control
    return _first(result, "_estimate", "correlation", "rate", "prob1")


def _single(result: Any, level: float) -> Columns:
    """Return the values of one test, or of an array of tests; None where there is none."""
    name, estimate = type(result).__name__, _estimate(result)
    statistic, df = _first(result, *_STATISTIC), _first(result, "df", "dof", "df_diff")
    interval = _first(result, "confidence_interval")
    if name == "PearsonRResult":
        df = result._n - 2
        statistic = estimate * np.sqrt(df / (1 - estimate**2))
    elif name == "BinomTestResult":
        estimate, statistic, df, interval = statistic, result.k, result.n, result.proportion_ci
    columns = {"estimate": estimate, "statistic": statistic}
    columns["p_adjusted" if name == "DunnettResult" else "p_value"] = result.pvalue
    if isinstance(df, tuple):  # an F test's
        columns["df"], columns["df_residual"] = df
    else:
        columns["parameter"] = df
    if callable(interval):
        columns["conf_low"], columns["conf_high"] = interval(level)
    elif name == "RankCompareResult":
        columns["conf_low"], columns["conf_high"] = result.conf_int(alpha=1 - level)
    method, side = _first(result, "method"), _first(result, "_alternative", "alternative")
    columns["method"] = _METHODS.get(name, method if isinstance(method, str) else None)
    if side is not None:
        side = np.ravel(side)[0].item()
        columns["alternative"] = _SIDES.get(side, side)
    return columns


def _by_position(values: Columns, shape: tuple[int, ...]) -> Columns:
    """Give each cell of an array of results a row."""
    columns = {name: np.broadcast_to(value, shape).ravel() for name, value in values.items()}
    if len(shape) > 1:
        return {"position": [",".join(map(str, at)) for at in np.ndindex(shape)], **columns}
    return columns


class Test(TestResult):
    """A result with a ``statistic`` and a ``pvalue``, which may be arrays."""

    def tidy(self, conf_int: bool, conf_level: float) -> Columns:
        result = self.source
        if str(self) == "TukeyHSDResult":
            return _pairs(result, conf_level)
        values = {name: v for name, v in _single(result, conf_level).items() if v is not None}
        shape = np.broadcast_shapes(np.shape(values["statistic"]), np.shape(result.pvalue))
        return _by_position(values, shape)


class Ratio(Adapter):
    """The result of ``odds_ratio`` or ``relative_risk``, which has an interval but no test."""

    reports_ratios = True

    def tidy(self, conf_int: bool, conf_level: float) -> Columns:
        low, high = self.source.confidence_interval(conf_level)
        term = "odds_ratio" if str(self) == "OddsRatioResult" else "risk_ratio"
        estimate = _first(self.source, "statistic", "relative_risk")
        return {"term": term, "estimate": estimate, "conf_low": low, "conf_high": high}


class MedianLine(Adapter):
    """The result of ``theilslopes`` or ``siegelslopes``. It does not keep its interval's level."""

    def coefficients(self) -> Coefficients:
        return Coefficients(["Intercept", "x"], [self.source.intercept, self.source.slope])


class Resampled(Adapter):
    """The result of ``bootstrap``. It keeps neither the estimate nor its interval's level."""

    def tidy(self, conf_int: bool, conf_level: float) -> Columns:
        result = self.source
        if conf_level != 0.95:
            raise self.refusal("tidy", "its interval is fixed; give bootstrap() confidence_level")
        errors, (low, high) = np.atleast_1d(result.standard_error), result.confidence_interval
        columns = {"std_error": errors, "conf_low": low, "conf_high": high}
        return _by_position(columns, errors.shape)


class Line(Adapter):
    """The result of ``linregress``."""

    def tidy(self, conf_int: bool, conf_level: float) -> Columns:
        return _line(self.source, conf_level if conf_int else None)

    def glance(self) -> Columns:
        result, df = self.source, _line_df(self.source)
        return {
            "r_squared": result.rvalue**2,
            "statistic": (np.float64(result.slope) / result.stderr) ** 2,
            "p_value": result.pvalue,
            "df_residual": df,
            "nobs": df + 2,
        }


def adapt(value: Any) -> Adapter | None:
    """Return the adapter of a test's result, or None if the value is not one."""
    if _is_line(value):
        return Line(value)
    if type(value).__name__ in ("OddsRatioResult", "RelativeRiskResult"):
        return Ratio(value)
    if type(value).__name__ in ("TheilslopesResult", "SiegelslopesResult"):
        return MedianLine(value)
    if type(value).__name__ == "BootstrapResult":
        return Resampled(value)
    is_test = hasattr(value, "pvalue") and _first(value, *_STATISTIC) is not None
    return Test(value) if is_test else None
