"""The four diagnostic panels of a linear model or GLM."""

from statistics import NormalDist
from typing import Any

import numpy as np

from ..arrays import Floats, Ints
from ..captions import each_fit
from ..families import LEAST_SQUARES
from ..verbs.augment import augment
from .callouts import call_out, largest
from .canvas import GREY, canvas, describe, legend, rule, swatch
from .influence import leverage_note
from .inputs import checked, status_note
from .marks import clouds, trend
from .rows import Augmented

COOKS_LEVELS = {0.5: "--", 1.0: ":"}
MOST_PREDICTORS = 8


def residual_panels(model: Any, label: Any, n_labels: int) -> Any:
    """Draw the panels that a model's `augment` has the columns for, and return the Figure."""
    first_fit = next((fit for fit in each_fit(model) if fit is not None), None)
    family = LEAST_SQUARES if first_fit is None else first_fit.parts[0].fits.family
    if family.name == "hazards":
        return _martingale_panels(model, label, n_labels)
    glm = family.kind == "glm"
    table = augment(model, type_residuals="pearson") if glm else augment(model)
    rows = Augmented.read(checked(table, [".fitted", ".resid"], "augment"), model, label)
    fitted, resid = rows[".fitted"], rows[".resid"]
    scaled, full = ".std_resid" in table, {".std_resid", ".hat", ".cooksd"} <= set(table.columns)
    standard = rows[".std_resid"] if scaled else resid
    if full:
        # A row of weight 0 took no part in the fit.
        standard = np.where((rows[".hat"] == 0) & (standard == 0), np.nan, standard)
    kind = "Pearson residual" if glm and scaled else "residual"
    size = f"standardised {kind}" if scaled else kind
    along = "Linear predictor" if glm else "Fitted value"
    titles = ["Residuals against fitted", "Normal Q-Q", "Scale-location"]
    titles += ["Residuals against leverage"] * full
    made = canvas(None, titles, (4.2, 3.3), columns=2)
    notes = [rows.explain(made), status_note(model), leverage_note(rows)]

    def draw(ax: Any, x: Floats, y: Floats, odd: Floats, x_name: str, y_name: str) -> None:
        clouds(ax, x, y, rows.series)
        describe(ax, x_name, y_name[0].upper() + y_name[1:])
        ax.locator_params(axis="x", nbins=6)
        top = largest(np.where(np.isfinite(x + y), np.abs(odd), np.nan), n_labels)
        call_out(ax, x[top], y[top], rows.names(top))

    def against_fitted(ax: Any, y: Floats, y_name: str) -> None:
        if rows.series is None:
            trend(ax, fitted, y)
        draw(ax, fitted, y, y, along, y_name)

    first, second, third = made.axes[:3]
    rule(first, y=0)
    against_fitted(first, resid, kind)
    against_fitted(third, np.sqrt(np.abs(standard)), f"√|{size}|")

    # A GLM's deviance residuals are nearer to normal than its Pearson residuals.
    ranked = standard
    if glm and scaled:
        ranked = np.where(np.isnan(standard), np.nan, augment(model)[".std_resid"].to_numpy())
    name = "standardised deviance residual" if glm and scaled else size
    scores = _normal_scores(ranked, rows.series)
    _quartile_line(second, scores, ranked)
    draw(second, scores, ranked, ranked, "Normal quantile", name)

    if full:
        hat, distance, fourth = rows[".hat"], rows[".cooksd"], made.axes[3]
        rule(fourth, y=0)
        fourth.update_datalim([(0, 0)])
        draw(fourth, hat, standard, distance, "Leverage", size)
        # Cook's distance is this over the number of coefficients.
        ranks = np.rint(standard**2 * hat / ((1 - hat) * distance))
        ranks = ranks[np.isfinite(ranks) & (ranks > 0)]
        if len(ranks) and np.ptp(ranks):
            notes.append(
                "No contours of Cook's distance: the fits differ in their number of terms."
            )
        elif len(ranks):
            _cooks_contours(fourth, ranks[0])
    made.note(*notes)
    return first.figure


def _martingale_panels(model: Any, label: Any, n_labels: int) -> Any:
    """Draw a Cox model's martingale residuals, whose trends show what form a predictor needs.

    They are skewed even if the model is right, so their distribution says nothing.
    """
    rows = Augmented.read(checked(augment(model), [".fitted", ".resid"], "augment"), model, label)
    resid, table = rows[".resid"], rows.table
    parts = [part for fit in each_fit(model) if fit is not None for part in fit.parts]
    used = {
        name: levels for part in parts for name, levels in part.design.encoder.predictors.items()
    }
    numeric = [
        name
        for name, values in table.items()
        if used.get(name) is False and values.dtype.kind in "iuf" and values.nunique() > 2
    ]
    along = {".fitted": "Linear predictor"} | {
        name: str(name) for name in numeric[:MOST_PREDICTORS]
    }
    titles = [
        "Residuals against fitted",
        *(f"Residuals against {name}" for name in numeric[:MOST_PREDICTORS]),
    ]
    made = canvas(None, titles, (4.2, 3.3), sharey=True)
    rest = f"The first {MOST_PREDICTORS} of {len(numeric)} numeric predictors."
    made.note(
        rows.explain(made), status_note(model), rest if len(numeric) > MOST_PREDICTORS else ""
    )
    made.describe(None, "Martingale residual")
    for ax, (column, name) in zip(made.axes, along.items(), strict=True):
        x = rows[column]
        rule(ax, y=0)
        if rows.series is None:
            trend(ax, x, resid)
        clouds(ax, x, resid, rows.series)
        describe(ax, name)
        top = largest(np.where(np.isfinite(x), np.abs(resid), np.nan), n_labels)
        call_out(ax, x[top], resid[top], rows.names(top))
    return made.axes[0].figure


def _normal_scores(values: Floats, series: Ints | None) -> Floats:
    """Return each value's normal score, among the values of its series."""
    from scipy.special import ndtri

    known, scores = ~np.isnan(values), np.full(len(values), np.nan)
    for chosen in [known] if series is None else (known & (series == i) for i in np.unique(series)):
        rows = np.flatnonzero(chosen)
        shift = 3 / 8 if len(rows) <= 10 else 1 / 2
        shares = (np.arange(1, len(rows) + 1) - shift) / (len(rows) + 1 - 2 * shift)
        scores[rows[np.argsort(values[rows])]] = ndtri(shares)
    return scores


def _quartile_line(ax: Any, scores: Floats, values: Floats) -> None:
    """Draw the line through the quartiles of the values and of the normal distribution."""
    if (known := ~np.isnan(values)).any():
        low, high = np.quantile(values[known], [0.25, 0.75])
        ends = np.array([-1, 1]) * np.nanmax(scores)
        line = (low + high) / 2 + ends * (high - low) / (2 * NormalDist().inv_cdf(0.75))
        ax.plot(ends, line, color=GREY, linewidth=0.8, linestyle="--", zorder=3, gid="reference")


def _cooks_contours(ax: Any, rank: float) -> None:
    """Draw where Cook's distance is 0.5 and 1 in a fit of `rank` coefficients."""
    (_, right), (low, high) = ax.get_xlim(), ax.get_ylim()
    hat = np.linspace(0, min(right, 1), 200)[1:]
    handles, names = [], []
    for level, dashes in COOKS_LEVELS.items():
        curve = np.sqrt(level * rank * (1 - hat) / hat)
        if curve[-1] < max(high, -low):
            style = {"color": "black", "linewidth": 0.8, "linestyle": dashes}
            ax.plot(hat, curve, hat, -curve, scalex=False, scaley=False, gid="cooks", **style)
            handles.append(swatch(**style))
            names.append(f"Cook's distance {level:g}")
    ax.set(xlim=ax.get_xlim(), ylim=(low, high))
    if handles:
        legend(ax, handles, names, loc="upper center", bbox_to_anchor=(0.5, -0.18), ncols=2)
