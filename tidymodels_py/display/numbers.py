"""Write the numbers of a table, in ASCII so that any LaTeX engine takes them."""

import math
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

DECIMALS, _MOST_DECIMALS = 3, 6
_COUNTS = (
    *("nobs", "nevent", "rows", "n_imputations", "n_singletons", "n_perfect_fits"),
    *("df", "df_residual", "df_null", "edf"),
)
_ONE_DECIMAL = ("aic", "bic", "log_lik")


def number(value: float, decimals: int, noise: float = 0.0, largest: float = 1e12) -> str:
    """Write a number. One that would round to 0 gets an exponent, unless it is within `noise`."""
    if not math.isfinite(value):
        return "NA" if math.isnan(value) else "-Inf" if value < 0 else "Inf"
    if abs(value) >= largest or noise < abs(value) < 0.5 * 10.0**-decimals:
        return f"{value:.2e}"
    return f"{value:z.{decimals}f}"


def decimals_for(errors: Iterable[float], least: int = DECIMALS) -> int:
    """Return the decimals of a column: `least`, or as many as reach its smallest error.

    An error too small for any is left out, since its numbers get exponents.
    """
    needed = (-math.floor(math.log10(error)) for error in errors if 0 < error < math.inf)
    return max([least, *(own for own in needed if own <= _MOST_DECIMALS)])


def estimate_text(value: float, decimals: int, error: float, is_ratio: bool) -> str:
    """Write an estimate or a limit of its interval, given its standard error."""
    # Only an unbounded ratio is 0, and a difference only beside a larger standard error.
    if is_ratio:
        return number(value, decimals, largest=1e5) if value else "0"
    return number(value, decimals, noise=math.inf if error >= 10**-decimals else 0)


def p_text(p_value: float) -> str:
    """Write a p-value; a missing one is blank."""
    return "" if math.isnan(p_value) else "<0.001" if p_value < 0.001 else f"{p_value:.3f}"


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
        return p_text(value)
    if name in _ONE_DECIMAL:
        return number(value, 1, math.inf)
    return number(value, digits, math.inf if name.endswith("r_squared") else 0)
