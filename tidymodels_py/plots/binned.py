"""Binned residuals."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from ..argument_types import Drawn, Where
from ..captions import Split, key_columns, split
from ..data.table import is_frame, numbers
from ..diagnostics.binned_residuals import binned_residuals
from ..display.models import full_fit, read_once
from ..errors import ArgumentError, public
from .canvas import BLUE, COLORS, GREY, MARKERS, ORANGE, Canvas, canvas, rule, swatch
from .classes import has_classes, is_binomial
from .inputs import checked, shares, status_note
from .marks import cloud, dodged
from .scales import Axis

_COLUMNS = ["x_mean", "n", "bound", "resid_mean"]


@public
def plot_binned_residuals(
    model: object, x: Hashable = None, bins: int | None = None, *, ax: Where = None
) -> Drawn:
    """Draw mean residuals in bins, with the band that about 95% of them should fall in.

    Each outcome level has a panel, and each of up to 8 fits a colour.

    Parameters
    ----------
    model : statsmodels result, Fit, Batch or DataFrame
        A table is what `binned_residuals` returns.
    x, bins
        As in `binned_residuals`. With a table, `x` only names the axis.
    ax : Axes or list of Axes, optional
        Where to draw, one for each outcome level.

    Returns
    -------
    Axes or Figure
        The Figure if the outcome has several levels.

    Examples
    --------
    >>> import tidymodels_py as tm
    >>> model = tm.fit(tm.datasets.insurance(), "product ~ age", model="mnlogit")
    >>> [ax.get_title() for ax in tm.plot_binned_residuals(model, "age").axes]
    ['A', 'B', 'C']
    """
    if is_frame(model):
        if bins is not None:
            raise ArgumentError("A table is binned already; pass bins to binned_residuals().")
        table, along = model, "Mean of the bin"
    else:
        model = full_fit(read_once(model, "plot_binned_residuals"))
        table = binned_residuals(model, x, bins)
        if x is not None and model.data.table.frame[x].dtype.kind == "M":
            table["x_mean"] = pd.to_datetime(table["x_mean"], unit="D")
        along = (
            "Predicted probability" if has_classes(model) or is_binomial(model) else "Fitted value"
        )
    note, table = status_note(model), binned_table(table)
    size = _along(table).panel_size(3.4, 3.2)
    made = canvas(ax, split(table, ["y_level"]).names(), size, sharey=True)
    draw_binned(made, table, along if x is None else str(x))
    made.note(note)
    return made.result


def binned_table(table: Any) -> pd.DataFrame:
    """Check a table of `binned_residuals`, and drop the rows of fits that failed."""
    table = checked(table, _COLUMNS, "binned_residuals")
    return table[table["resid_mean"].notna()]


def _along(table: pd.DataFrame) -> Axis:
    return Axis.read(table["x_level" if "x_level" in table else "x_mean"])


def draw_binned(made: Canvas, table: pd.DataFrame, along: str) -> None:
    """Draw a table of `binned_residuals`, one outcome level on each panel."""
    fits = split(table, key_columns(table, ["y_level", "x_level", *_COLUMNS]))
    resid, bound = numbers(table, "resid_mean"), numbers(table, "bound")
    axis = _along(table)
    # A bin that is predicted almost perfectly has no band, but is no misfit: its residual is too
    # small to see, and adds up to less than half an event.
    widest = pd.Series(bound).groupby(fits.codes).transform("max").to_numpy()
    slight = np.minimum(0.01 * widest, 0.5 / numbers(table, "n"))
    coloured, outside = 1 < fits.size <= len(COLORS), np.abs(resid) > np.maximum(bound, slight)
    x = axis.position
    if axis.names and coloured:
        x = dodged(x, fits.codes, fits.size)
    for ax, rows in zip(made.axes, shares(split(table, ["y_level"])), strict=True):
        rule(ax, y=0)
        if fits.size <= len(COLORS):
            for i, own in enumerate(shares(Split(fits.codes[rows], fits.keys))):
                own = rows[own][np.argsort(x[rows[own]], kind="stable")]
                color = COLORS[i] if coloured else GREY
                band = {"color": color, "alpha": 0.15 if coloured else 0.22, "gid": "band"}
                if axis.names:
                    ax.bar(x[own], 2 * bound[own], 0.45 / fits.size, -bound[own], **band)
                    ax.use_sticky_edges = False
                else:
                    ax.fill_between(x[own], -bound[own], bound[own], linewidth=0, **band)
                if coloured:
                    cloud(ax, x[own], resid[own], color, MARKERS[i])
        if not coloured:
            inner, outer = rows[~outside[rows]], rows[outside[rows]]
            cloud(ax, x[inner], resid[inner])
            cloud(ax, x[outer], resid[outer], ORANGE, "D", gid="outside")
        axis.apply(ax)
    made.describe(along, "Mean residual")
    if coloured:
        made.color_legend(fits)
    else:
        marks = [swatch(color=c, marker=m, ls="", ms=5) for c, m in ((BLUE, "o"), (ORANGE, "D"))]
        title = f"2 standard errors, {fits.size:,} fits" if fits.size > 1 else "2 standard errors"
        made.legend(marks, ["Within", "Outside"], title)
