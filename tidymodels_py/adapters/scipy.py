"""Read scipy.stats' results as broom reads R's ``htest``: only what the result has or implies."""

from typing import Any

import numpy as np

from ..errors import FitWarning, warn
from ..stats.coefficients import wald
from ..stats.distributions import two_sided_p
from .base import Adapter, Columns

_SIDES = {-1: "less", 0: "two-sided", 1: "greater"}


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


def _single(result: Any, level: float) -> dict[str, Any]:
    """Return the values of one test, or of an array of tests; None where there is none."""
    name, statistic = type(result).__name__, result.statistic
    estimate = getattr(result, "_estimate", None)
    df = next((getattr(result, n) for n in ("df", "dof") if hasattr(result, n)), None)
    side = getattr(result, "_alternative", getattr(result, "alternative", None))
    interval = getattr(result, "confidence_interval", None)
    if name == "PearsonRResult":
        estimate, df = statistic, result._n - 2
        statistic = estimate * np.sqrt(df / (1 - estimate**2))
    elif name == "BinomTestResult":
        estimate, statistic, df, interval = statistic, result.k, result.n, result.proportion_ci
    low, high = interval(level) if callable(interval) else (None, None)
    if side is not None and not isinstance(side, str):
        side = _SIDES.get(np.ravel(side)[0])
    two = isinstance(df, tuple)  # an F test's
    return {
        "estimate": estimate,
        "statistic": statistic,
        "p_adjusted" if name == "DunnettResult" else "p_value": result.pvalue,
        **(dict(zip(("df", "df_residual"), df, strict=True)) if two else {"parameter": df}),  # type: ignore[arg-type]
        "conf_low": low,
        "conf_high": high,
        "alternative": side,
    }


def single_test(adapter: Adapter, columns: Columns) -> Columns:
    """Return a test's `tidy` as its `glance`, if it has one row."""
    if len(next(iter(columns.values()))) > 1:
        raise adapter.refusal("glance", "it holds several tests; use tidy()")
    return columns


class Test(Adapter):
    """A result with a ``statistic`` and a ``pvalue``, which may be arrays."""

    def tidy(self, conf_int: bool, conf_level: float) -> Columns:
        result = self.source
        if str(self) == "TukeyHSDResult":
            return _pairs(result, conf_level)
        values = {name: v for name, v in _single(result, conf_level).items() if v is not None}
        shape = np.broadcast_shapes(np.shape(result.statistic), np.shape(result.pvalue))
        columns = {name: np.broadcast_to(value, shape).ravel() for name, value in values.items()}
        if len(shape) > 1:
            return {"position": [",".join(map(str, at)) for at in np.ndindex(shape)], **columns}
        return columns

    def glance(self) -> Columns:
        return single_test(self, self.tidy(False, 0.95))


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
    return Test(value) if hasattr(value, "statistic") and hasattr(value, "pvalue") else None
