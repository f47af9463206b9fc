"""The residual diagnostics of a linear model, a GLM or a Cox model."""

from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats, Ints
from ..display.models import each_fit, fits_of, has_designs
from ..errors import UnsupportedModelError
from ..fitting.fitted import FormulaFits
from ..survival.proportional_hazards import scaled_schoenfeld_residuals
from ..verbs.augment import augment
from .callouts import call_out, largest
from .canvas import GREY, Canvas, canvas, describe, legend, rule, swatch
from .influence import leverage_note
from .inputs import checked, status_note
from .marks import clouds, trend
from .rows import Augmented

COOKS_LEVELS = {0.5: "--", 1.0: ":"}
MOST_PREDICTORS = 8


def residual_panels(model: Any, label: Any, n_labels: int) -> Any:
    """Draw the diagnostics that a model's residuals allow, and return the Figure."""
    first = next((fit for fit in each_fit(model) if fit is not None), None)
    kinds = {fitted.fits.model_type.plotted_residuals for fitted in fits_of(first)}
    cox, glm = "martingale" in kinds, "pearson" in kinds
    if cox and len(kinds) > 1:
        raise UnsupportedModelError(
            "autoplot() cannot draw the residuals of Cox models with those of others; pass one "
            "formula's fits at a time."
        )
    table = augment(model, type_residuals="pearson") if glm else augment(model)
    rows = Augmented.read(checked(table, [".fitted", ".resid"], "augment"), model, label)
    made = _cox_panels(model, rows, n_labels) if cox else _usual_panels(model, rows, glm, n_labels)
    return made.axes[0].figure


def _scatter(ax: Any, rows: Augmented, x: Floats, y: Floats, extreme: Floats, count: int) -> None:
    """Draw the rows, and name the `count` that are largest in `extreme`, whatever its sign."""
    clouds(ax, x, y, rows.series)
    ax.locator_params(axis="x", nbins=6)
    top = largest(np.where(np.isfinite(x + y), np.abs(extreme), np.nan), count)
    call_out(ax, x[top], y[top], rows.names(top))


def _smoothed(ax: Any, rows: Augmented, x: Floats, y: Floats, count: int) -> None:
    """Draw the rows with their trend, unless they have the colours of several fits."""
    if rows.series is None:
        trend(ax, x, y)
    _scatter(ax, rows, x, y, y, count)


def _usual_panels(model: Any, rows: Augmented, glm: bool, n_labels: int) -> Canvas:
    """Draw the panels of R's ``plot(model)``; the last only if the model has leverage."""
    fitted, resid, scaled = rows[".fitted"], rows[".resid"], ".std_resid" in rows.table
    standard = rows[".std_resid"] if scaled else resid
    titles = ["Residuals against fitted", "Normal Q-Q", "Scale-location"]
    if leverage := {".std_resid", ".hat", ".cooksd"} <= set(rows.table.columns):
        titles.append("Residuals against leverage")
        # A row of weight 0 took no part in the fit.
        standard = np.where((rows[".hat"] == 0) & (standard == 0), np.nan, standard)
    plain, size, ranked = "Residual", "standardised residual" if scaled else "residual", standard
    ranked_name = size
    if glm and scaled:
        plain, size = "Pearson residual", "standardised Pearson residual"
        # A GLM's deviance residuals are nearer to normal than its Pearson residuals.
        ranked = np.where(np.isnan(standard), np.nan, augment(model)[".std_resid"].to_numpy())
        ranked_name = "standardised deviance residual"

    made = canvas(None, titles, (4.2, 3.3), columns=2)
    notes = [rows.explain(made), status_note(model), leverage_note(rows)]
    first, second, third, *last = made.axes
    along = "Linear predictor" if glm else "Fitted value"
    describe(first, along, plain)
    rule(first, y=0)
    _smoothed(first, rows, fitted, resid, n_labels)
    describe(second, "Normal quantile", ranked_name.capitalize())
    scores = _normal_scores(ranked, rows.series)
    _quartile_line(second, scores, ranked)
    _scatter(second, rows, scores, ranked, ranked, n_labels)
    describe(third, along, f"√|{size}|")
    _smoothed(third, rows, fitted, np.sqrt(np.abs(standard)), n_labels)
    if leverage:
        describe(last[0], "Leverage", size[0].upper() + size[1:])
        notes.append(_leverage_panel(last[0], rows, standard, n_labels))
    made.note(*notes)
    return made


def _leverage_panel(ax: Any, rows: Augmented, standard: Floats, n_labels: int) -> str:
    """Draw standardised residuals against leverage; return a note if it can have no contours."""
    hat, distance = rows[".hat"], rows[".cooksd"]
    rule(ax, y=0)
    ax.update_datalim([(0, 0)])
    _scatter(ax, rows, hat, standard, distance, n_labels)
    # Cook's distance is this over the number of coefficients.
    ranks = np.rint(standard**2 * hat / ((1 - hat) * distance))
    ranks = np.unique(ranks[np.isfinite(ranks) & (ranks > 0)])
    if len(ranks) > 1:
        return "No contours of Cook's distance: the fits differ in their number of terms."
    if len(ranks):
        _cooks_contours(ax, ranks[0])
    return ""


def _cox_panels(model: Any, rows: Augmented, n_labels: int) -> Canvas:
    """Draw martingale residuals, whose trends show what form a predictor needs, and Schoenfeld's.

    The first are skewed even if the model is right, so their distribution says nothing.
    """
    # Schoenfeld's residuals are lined up with the rows of one set of built-in fits.
    single = model if getattr(model, "is_batch", False) else next(each_fit(model))
    formulas = single.by_formula if has_designs(single) and single.shown is None else []
    formulas = formulas if all(p.fits.model_type.has_baseline_hazard for p in formulas) else []
    numeric, estimated = _numeric_predictors(model, rows.table), _estimated_terms(formulas)
    shown, terms = numeric[:MOST_PREDICTORS], estimated[:MOST_PREDICTORS]
    titles = [f"Residuals against {name}" for name in ("fitted", *shown)]
    made = canvas(None, titles + [f"{name} over time" for name in terms], (4.2, 3.3))
    cuts = [
        f"The first {MOST_PREDICTORS} of {len(every)} {kind}."
        for kind, every in (("numeric predictors", numeric), ("coefficients", estimated))
        if len(every) > MOST_PREDICTORS
    ]
    made.note(rows.explain(made), status_note(model), *cuts)
    for ax, column in zip(made.axes, (".fitted", *shown), strict=False):
        describe(ax, "Linear predictor" if column == ".fitted" else column, "Martingale residual")
        rule(ax, y=0)
        _smoothed(ax, rows, rows[column], rows[".resid"], n_labels)
    time, residuals = _schoenfeld_residuals(formulas, terms, len(rows.table))
    for ax, values in zip(made.axes[len(titles) :], residuals, strict=True):
        describe(ax, "Time", "Scaled Schoenfeld residual")
        if rows.fits.size == 1:  # their mean is the estimate
            rule(ax, y=float(np.nanmean(values)))
        _smoothed(ax, rows, time, values, 0)
    return made


def _estimated_terms(formulas: list[FormulaFits]) -> list[str]:
    """Return the coefficients that have a finite estimate in some fit."""
    each = (fitted.fits for fitted in formulas)
    names = (
        fits.names[i] for fits in each for i in np.unique(fits.term[np.isfinite(fits.estimates)])
    )
    return list(dict.fromkeys(names))


def _schoenfeld_residuals(
    formulas: list[FormulaFits], terms: list[str], rows: int
) -> tuple[Floats, Floats]:
    """Return the time and the (terms, rows) residuals, by formula and then by row."""
    time, result = np.full(rows, np.nan), np.full((len(terms), rows), np.nan)
    for position, fitted in enumerate(formulas):
        design, values = fitted.design, scaled_schoenfeld_residuals(fitted)
        place = pd.Index(terms).get_indexer(fitted.fits.names)[fitted.fits.term]
        place = place[design.sample.groups.codes].T
        slot, row = np.nonzero(np.isfinite(values) & (place >= 0))
        shift = position * values.shape[1]
        result[place[slot, row], shift + row] = values[slot, row]
        time[shift + row] = np.asarray(design.outcome.time)[row]
    return time, result


def _numeric_predictors(model: Any, table: pd.DataFrame) -> list[str]:
    """Return the predictors that are used as numbers, and have more than two values."""
    as_levels: dict[str, bool] = {}
    for fitted in fits_of(model):
        as_levels |= fitted.design.encoder.predictors
    return [
        name
        for name, values in table.items()
        if as_levels.get(name) is False and values.dtype.kind in "iuf" and values.nunique() > 2
    ]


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
