"""Covariate balance before and after matching."""

import numpy as np

from ..argument_types import Drawn, Frame, Where
from ..captions import key_columns, split
from ..data.table import numbers
from ..errors import public
from .canvas import BLUE, COLORS, ORANGE, canvas, rule, swatch, text_inches
from .inputs import check_threshold, checked, shares
from .marks import guide_rows, name_rows, rows_height
from .swarm import median_swatch, swarm

MOST_GROUPS = 12


@public
def plot_balance(
    table: Frame, *, threshold: float | None = 0.1, absolute: bool = False, ax: Where = None
) -> Drawn:
    """Draw each covariate's standardised mean difference before and after matching.

    Each of up to 12 groups has a panel; more share one, with a point for each group.

    Parameters
    ----------
    table : DataFrame
        What `balance` returns.
    threshold : float, optional
        Where to draw the lines of acceptable imbalance.
    absolute : bool
        Draw the differences without their signs.
    ax : Axes or list of Axes, optional
        Where to draw, one for each group that has a panel.

    Returns
    -------
    Axes or Figure
        The Figure if the groups have panels. Each covariate is a row, with a square before
        matching and a circle after it.

    Examples
    --------
    >>> import tidymodels_py as tm
    >>> data = tm.datasets.exposure()
    >>> matched = tm.match_propensity(data, "A ~ x1 + x2", caliper=0.25)
    >>> tm.plot_balance(tm.balance(data, matched, "A ~ x1 + x2")).get_xlabel()
    'Standardised mean difference'
    """
    limits = _limits(threshold, absolute)
    table = checked(table, ["term", "smd_after", "smd_before"], "balance")
    before, after = (numbers(table, name) for name in ("smd_before", "smd_after"))
    if absolute:
        before, after = np.abs(before), np.abs(after)
    groups, row = split(table, key_columns(table, ["term"])), split(table, ["term"]).codes
    names = [str(name) for name in table["term"].unique()]
    many = groups.size > MOST_GROUPS
    panels = split(table, []) if many else groups
    size = (3.0, rows_height(names, 6 if many else 1))
    margin = text_inches(names)
    made = canvas(ax, panels.names(True), size, margin=margin, sharex=True, sharey=True)
    styles = [
        {"color": ORANGE, "marker": "s", "linestyle": "", "mfc": ORANGE if many else "white"},
        {"color": BLUE, "marker": "o", "linestyle": ""},
    ]
    for panel, rows in zip(made.axes, shares(panels), strict=True):
        panel.axvline(0, color=COLORS[6], linewidth=0.8, zorder=1)
        for limit in limits:
            rule(panel, x=limit)
        if many:
            swarm(panel, before, row - 0.2, 0.28, ORANGE, "s")
            swarm(panel, after, row + 0.2, 0.28, BLUE, "o")
        else:
            panel.hlines(row[rows], before[rows], after[rows], color="#BBBBBB", zorder=1)
            panel.plot(before[rows], row[rows], gid="before", **styles[0])
            panel.plot(after[rows], row[rows], gid="after", **styles[1])
        name_rows(panel, names)
        guide_rows(panel, len(names))
        panel.locator_params(axis="x", nbins=5)
    what = "Absolute standardised" if absolute else "Standardised"
    made.describe(f"{what} mean difference", None)
    key = {"Before": swatch(**styles[0]), "After": swatch(**styles[1])}
    if many:
        key[f"Median of {groups.size:,} groups"] = median_swatch()
    made.legend(list(key.values()), list(key), "Matching")
    if lacking := int((~np.isfinite(before + after)).sum()):
        made.note(f"{lacking:,} of {len(table):,} rows lack a finite difference before or after.")
    return made.result


def _limits(threshold: float | None, absolute: bool) -> list[float]:
    """Return where acceptable imbalance ends."""
    if threshold is None:
        return []
    check_threshold(threshold)
    return [threshold] if absolute else [-threshold, threshold]
