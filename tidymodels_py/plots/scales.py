"""Put values on an axis: estimates as differences or ratios, and predictors of any type."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Bools, Floats, Ints
from ..captions import UNSETTLED, value_text
from ..data.table import numbers
from ..display.models import UNDETERMINED
from ..display.ratios import interval_ends
from ..verbs.ratios import rows_with
from .marks import FEW_ROWS, columns_height, name_columns

#: No interval on the scale of log odds is this wide unless its estimate is running away.
_WIDEST = 20
#: The inches that a slanted name takes along an axis.
_COLUMN = 0.19
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def _direction(table: pd.DataFrame, value: Floats) -> Floats:
    """Return the sign of infinite estimates. One with a standard error is a ratio's overflow."""
    error = numbers(table, "std_error") if "std_error" in table else np.nan
    return np.where(np.isinf(value) & np.isnan(error), np.sign(value), 0)


def _unsettled(table: pd.DataFrame, fit: Ints, at_limit: Bools) -> Bools:
    """Return the rows of fits that did not converge, or separate and are not shown at the limit."""
    exact = rows_with(table, "fit_status", ["separation"]) & np.isin(fit, fit[at_limit])
    return rows_with(table, "fit_status", [*UNSETTLED]) & ~exact


@dataclass
class Estimates:
    """Estimates with their (2, n) interval `ends`.

    An `unsettled` estimate is only where a search stopped. An `undetermined` one is NaN because,
    under separation, any value fits. `direction` is -1 or 1 for one that runs away, and else 0.
    """

    value: Floats
    ends: Floats | None
    unsettled: Bools
    undetermined: Bools
    direction: Floats
    ratios: bool

    @classmethod
    def read(cls, table: pd.DataFrame, fit: Ints, ratios: bool) -> "Estimates":
        """Read a table on the scale of the link, given each row's fit."""
        value, ends = numbers(table, "estimate"), interval_ends(table)
        undetermined, direction = table[UNDETERMINED].to_numpy(bool), _direction(table, value)
        if ratios:
            value, ends = np.exp(value), None if ends is None else np.exp(ends)
        unsettled = _unsettled(table, fit, undetermined | (direction != 0))
        return cls(value, ends, unsettled, undetermined, direction, ratios)

    def take(self, rows: Ints) -> "Estimates":
        """Return some of the estimates."""
        ends = None if self.ends is None else self.ends[:, rows]
        kinds = self.unsettled[rows], self.undetermined[rows], self.direction[rows]
        return Estimates(self.value[rows], ends, *kinds, self.ratios)

    def trimmed(self) -> "Estimates":
        """Cut the few intervals that reach so far that they would flatten all the others."""
        if self.ends is None:
            return self
        ends = np.log(self.ends) if self.ratios else self.ends
        usual = ends[:, ~self.unsettled & np.isfinite(ends).all(axis=0)]
        if not usual.size:
            return self
        low, high = np.quantile(usual[0], 0.05), np.quantile(usual[1], 0.95)
        fence = np.array([2 * low - high, 2 * high - low])
        return replace(self, ends=np.clip(self.ends, *(np.exp(fence) if self.ratios else fence)))

    def span(self) -> Floats:
        """Return axis limits that hold the point of no effect and every settled estimate."""
        shown = self.value[None] if self.ends is None else np.vstack([self.value, self.ends])
        shown = np.log(shown) if self.ratios else shown
        # With none settled, those that separation has not blown up; else the bare estimates.
        choices = shown[:, ~self.unsettled], shown[:, np.ptp(shown, axis=0) < _WIDEST], shown[0]
        known = next((choice for choice in choices if np.isfinite(choice).any()), shown)
        known = np.append(known[np.isfinite(known)], 0)
        limits = np.array([known.min(), known.max()])
        # An estimate that runs away needs room to be seen beyond all others.
        room = [side * (0.3 if side in self.direction else 0.05) for side in (-1, 1)]
        limits += np.array(room) * (np.ptp(limits) or 10)
        return np.exp(np.clip(limits, -230, 230)) if self.ratios else limits


@dataclass
class Axis:
    """A predictor's positions along the bottom of a panel; a categorical one has `names`."""

    position: Floats
    names: list[str]
    dates: bool = False

    @classmethod
    def read(cls, column: pd.Series) -> "Axis":
        """Place numbers and dates by value, and levels in their order."""
        if column.dtype.kind in "iuf":
            return cls(column.to_numpy(dtype=float, na_value=np.nan), [])
        if isinstance(column.dtype, pd.PeriodDtype):
            column = column.dt.to_timestamp()
        if column.dtype.kind == "M":
            from matplotlib.dates import date2num

            return cls(date2num(column.dt.tz_localize(None).to_numpy()), [], dates=True)
        ordered = isinstance(column.dtype, pd.CategoricalDtype)
        codes, levels = pd.factorize(column, sort=ordered, use_na_sentinel=False)
        return cls(codes.astype(float), [value_text(level) for level in levels])

    def panel_size(self, width: float, height: float) -> tuple[float, float]:
        """Return these inches, or as many as the names need."""
        needed = 1.4 * _COLUMN * min(len(self.names), FEW_ROWS)
        return max(width, needed), height + columns_height(self.names)

    def apply(self, ax: Any) -> None:
        """Give a panel its ticks."""
        from matplotlib import dates

        if self.names:
            name_columns(ax, self.names, max(16, int(ax.bbox.width / ax.figure.dpi / _COLUMN)))
        elif self.dates:
            ax.xaxis.set_major_locator(locator := dates.AutoDateLocator(minticks=3, maxticks=6))
            ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
        else:
            ax.locator_params(axis="x", nbins=6, integer=not np.nan_to_num(self.position % 1).any())


def _power_of_ten(value: float, position: int) -> str:
    return "1" if value == 1 else "10" + f"{np.log10(value):.0f}".translate(_RAISED)


def ratio_ticks(ax: Any, span: Floats, upright: bool = False) -> None:
    """Give a panel a log axis with round ratios, written as plain numbers."""
    from matplotlib import ticker

    (ax.set_yscale if upright else ax.set_xscale)("log")
    axis = ax.yaxis if upright else ax.xaxis
    decades = np.ptp(np.log10(span))
    step = np.ceil(decades / 4.5)
    locator: ticker.Locator = ticker.FixedLocator(10.0 ** (step * np.arange(-5, 6)))
    if decades < 0.7:
        locator = ticker.MaxNLocator(5, steps=[1, 2, 2.5, 5, 10])
    elif decades < 3:
        locator = ticker.LogLocator(subs=(1, 2, 5) if decades < 1.8 else (1, 3), numticks=99)
    axis.set_major_locator(locator)
    plain = np.abs(np.log10(span)).max() < 5
    axis.set_major_formatter("{x:g}" if plain or decades < 3 else _power_of_ten)
    axis.set_minor_locator(ticker.NullLocator())
