"""Write the numbers of a table, in ASCII so that any LaTeX engine takes them."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

_MOST_DECIMALS = 7
_COUNTS = ("nobs", "nevent", "rows", "df", "df_residual", "df_null", "edf")
_ONE_DECIMAL = ("aic", "bic", "log_lik")


def number(value: float, decimals: int, noise: float = 0.0, largest: float = 1e12) -> str:
    """Write a number. One that would round to 0 gets an exponent, unless it is within `noise`."""
    if not math.isfinite(value):
        return "NA" if math.isnan(value) else "-Inf" if value < 0 else "Inf"
    if abs(value) >= largest or noise < abs(value) < 0.5 * 10.0**-decimals:
        return f"{value:.2e}"
    return f"{value:z.{decimals}f}"


def decimals_for(error: float, digits: int) -> int:
    """Return `digits`, or as many decimals as show a small standard error's first digits."""
    if not 0 < error < math.inf:
        return digits
    needed = min(digits, 2) - 1 - math.floor(math.log10(error))
    return max(digits, needed) if needed <= _MOST_DECIMALS else digits


def stars_for(p_value: float, stars: Mapping[str, float]) -> str:
    """Return the symbol of the lowest threshold that a p-value is below."""
    passed = [symbol for symbol, threshold in stars.items() if p_value < threshold]
    return min(passed, key=stars.__getitem__, default="")


def statistic(name: str, value: Any, digits: int) -> str:
    """Write a value of `glance`; a missing one is blank."""
    if not isinstance(value, Real):
        return value if isinstance(value, str) else ""
    value = float(value)
    if math.isnan(value):
        return ""
    if name in _COUNTS and value.is_integer():
        return f"{value:,.0f}"
    if name == "p_value" and value < 0.001:
        return "<0.001"
    if name in _ONE_DECIMAL:
        return number(value, 1, math.inf)
    return number(value, digits, math.inf if name.endswith("r_squared") else 0)
