"""The volcano plot."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..argument_types import Drawn, Where
from ..arrays import Bools, Floats, Ints
from ..captions import Split, coefficient_keys, split
from ..data.table import numbers
from ..display.terms import Choice
from ..errors import DataError, check_count, check_fraction, public
from ..stats import adjust
from ..verbs.ratios import rows_with
from .callouts import call_out, largest
from .canvas import BLUE, ORANGE, canvas, rule
from .coefficient_rows import read_rows
from .inputs import counted, shares
from .marks import cloud
from .scales import ratio_ticks

MOST_LABELS = 50
#: A screen of more outcomes or groups than this has one panel for all.
_FEW_PANELS = 6
_QUIET = "#AAAAAA"


@public
def plot_volcano(
    model: object,
    *,
    exponentiate: bool = False,
    terms: str | Sequence[str] | None = None,
    drop: str | Sequence[str] | None = None,
    labels: Mapping[str, str] | None = None,
    p_adjust: str | None = "fdr_bh",
    threshold: float = 0.05,
    n_labels: int = 8,
    ax: Where = None,
) -> Drawn:
    """Draw many estimates against their p-values, and name the smallest of those.

    A screen of predictors has a point for each fit's own variable. A screen of outcomes, or a
    batch of groups, has a panel for each term and a point for each fit.

    Parameters
    ----------
    model : Batch, Fit or DataFrame
        Such as the fits of ``each=``, or their `tidy`.
    exponentiate : bool
        Draw ratios on a log axis. A table of ratios is not exponentiated again.
    terms, drop, labels
        As in `regression_table`.
    p_adjust : str or None
        A method of `tidy`, applied to the points of each panel. A table that has ``p_adjusted``
        keeps it. The height is the p-value before adjustment.
    threshold : float
        Points whose adjusted p-value is below it are coloured.
    n_labels : int
        How many points are named in each panel, up to 50.
    ax : Axes or list of Axes, optional
        Where to draw, one for each panel.

    Returns
    -------
    Axes or Figure
        The Figure if there are several panels.

    Examples
    --------
    >>> import tidymodels_py as tm
    >>> each = {"x": ["disp", "hp", "drat", "qsec", "am", "gear", "carb"]}
    >>> screen = tm.fit(tm.datasets.mtcars(), "mpg ~ {x} + wt", each=each)
    >>> [text.get_text() for text in tm.plot_volcano(screen, n_labels=2).texts]
    ['hp', 'qsec']
    """
    adjust.check_method(p_adjust)
    check_fraction("threshold", threshold)
    check_count("n_labels", n_labels, 0)
    shared: dict[str, Any] = {"exponentiate": exponentiate, "labels": labels, "screen": None}
    read = read_rows(
        model, "plot_volcano", {}, choice=Choice.read(terms, drop), intercept=False, **shared
    )
    table = read.table.iloc[read.chosen]
    if "p_value" not in table:
        raise DataError("A volcano plot needs p-values, and there is no column 'p_value'.")
    table = table[~rows_with(table, "reference_row", [True])]
    estimate, p = numbers(table, "estimate"), numbers(table, "p_value")
    stopped = rows_with(table, "fit_status", ["not_converged"])
    if not (known := np.isfinite(estimate) & ~np.isnan(p) & ~stopped).any():
        raise DataError("There is nothing to plot: no term has a finite estimate and a p-value.")
    points, panels, titles = _roles(table, read.is_screen)
    adjusted, how = _adjusted(table, np.where(known, p, np.nan), p_adjust, panels)
    height, found = -np.log10(p), known & (adjusted < threshold)
    made = canvas(ax, titles, (3.6, 3.6), remedy="Choose some terms with terms=.")
    for panel, rows in zip(made.axes, shares(panels), strict=True):
        if len(rows := rows[known[rows]]):
            x, y = _draw(panel, estimate[rows], height[rows], found[rows], read.ratios)
            top = largest(y, min(n_labels, MOST_LABELS))
            call_out(panel, x[top], y[top], _names(table, points, rows[top]))
    made.describe(read.what, "\N{MINUS SIGN}log₁₀ p")
    made.note(
        f"Coloured: {found.sum():,} of {known.sum():,} with {how} below {threshold:g}.",
        *read.notes,
        f"Not drawn: {counted(lost, 'estimate')} without a test."
        if (lost := (~known).sum())
        else "",
        "At the top: p-values too small to compute." if np.isinf(height[known]).any() else "",
    )
    return made.result


def _roles(table: pd.DataFrame, is_screen: bool) -> tuple[list[Any], Split, list[str]]:
    """Return the columns that name a point, and the panels with their titles."""
    keys = coefficient_keys(table)
    fits, terms = split(table, keys).size, table["term"].nunique()
    points, by = (keys, ["y_level", "term"]) if fits > terms else (["term"], [*keys, "y_level"])
    if is_screen and min(fits, terms) > _FEW_PANELS:
        points, by = [*keys, "term"], ["y_level"]
    panels = split(table, by)
    alone = str(table["term"].iloc[0]) if "term" in by else ""
    return points, panels, panels.names(True) if panels.size > 1 else [alone]


def _names(table: pd.DataFrame, columns: list[Any], rows: Ints) -> list[str]:
    """Name some points by the columns that tell all of them apart."""
    points = split(table, columns)
    if points.size == 1:
        return [str(term) for term in table["term"].take(rows)]
    numbered = points.keys.select_dtypes("number").shape[1] > 0
    return [points.name(point, numbered) for point in points.codes[rows]]


def _adjusted(
    table: pd.DataFrame, p: Floats, method: str | None, panels: Split
) -> tuple[Floats, str]:
    """Return the p-values that decide the colours, and what they are called."""
    if method is None:
        return p, "p"
    if "p_adjusted" in table:
        return numbers(table, "p_adjusted"), "the table's adjusted p"
    return adjust.adjusted(p, method, panels.codes), f"adjusted p ({method})"


def _draw(
    ax: Any, estimate: Floats, height: Floats, found: Bools, ratios: bool
) -> tuple[Floats, Floats]:
    """Draw one panel, and return where its points are."""
    top = 1.05 * height[np.isfinite(height)].max(initial=1)
    y = np.minimum(height, top)
    x = np.exp(np.clip(estimate, -230, 230)) if ratios else estimate
    if ratios:
        ratio_ticks(ax, np.array([min(x.min(), 1), max(x.max(), 1)]))
    else:
        ax.locator_params(axis="x", nbins=6)
    rule(ax, x=float(ratios))
    cloud(ax, x[~found], y[~found], _QUIET, log_x=ratios)
    for side, color in ((estimate < 0, BLUE), (estimate >= 0, ORANGE)):
        cloud(ax, x[found & side], y[found & side], color, gid="found", log_x=ratios)
    if found.any() and (below := y[~found & (y < y[found].min())]).size:
        rule(ax, y=(y[found].min() + below.max()) / 2)
    ax.set_xmargin(0.12)
    return x, y
