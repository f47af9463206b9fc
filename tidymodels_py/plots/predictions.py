"""Predictions as lines with bands."""

from collections.abc import Hashable
from typing import Any

import pandas as pd

from ..argument_types import ColumnNames, Drawn, MaybeFrame, Where
from ..captions import ANY_RATIO, Split, key_columns, split, value_text
from ..data.table import as_frame, as_list, is_frame
from ..display.models import fits_of, full_fit, has_designs, read_once
from ..display.ratios import as_logarithms, holds_ratios
from ..display.sources import Source, ratio_name
from ..effects.predictions import predictions
from ..errors import ArgumentError, DataError, check_fraction, public
from .classes import has_classes, is_binomial
from .coefficient_rows import common_baseline
from .curves import along_contrasts, curve
from .inputs import checked, named, repeats, status_note
from .lines import Upright, draw_lines


@public
def plot_predictions(
    model: object,
    newdata: MaybeFrame = None,
    *,
    x: Hashable = None,
    color: ColumnNames = None,
    panel: ColumnNames = None,
    reference: float | None = None,
    exponentiate: bool = False,
    conf_level: float = 0.95,
    ax: Where = None,
) -> Drawn:
    """Draw predictions against one variable, as lines with confidence bands.

    Each outcome level has a panel, and each value of the other variables a colour. Against a
    categorical variable the predictions are points with intervals. Over 8 lines have no
    bands, and over 16 share one colour, around their median.

    Parameters
    ----------
    model : statsmodels result, Fit, Batch, bootstrap or DataFrame
        A table is what `predictions`, `average_predictions` or `marginal_means` returns; or
        `contrasts` of a number with one of its values, which may have been through `pool`.
    newdata : DataFrame, optional
        For a model, the rows to predict, as from `grid`. Without it, `x` runs over its range,
        a number in `color` or `panel` takes its quartiles, and the other predictors are held
        as in `marginal_means`.
    x : str, optional
        The column along the axis; by default the one with the most distinct values.
    color : str or list of str, optional
        The columns that tell the lines apart; by default all others that vary.
    panel : str or list of str, optional
        Columns that get panels, beside ``y_level``. Given `color`, all others that vary do.
    reference : float, optional
        Draw a dose-response curve: the contrast of each value of `x` with this one, on the scale
        of the link. A Cox model, or one with absorbed effects, has only such curves.
    exponentiate : bool
        Draw those contrasts as ratios, on a log axis.
    conf_level : float
        The level of a model's bands. A table keeps its own.
    ax : Axes or list of Axes, optional
        Where to draw, one for each panel.

    Returns
    -------
    Axes or Figure
        The Figure if there are several panels: for the levels of an outcome of classes, or for
        the values of `panel`.

    Examples
    --------
    >>> import tidymodels_py as tm
    >>> model = tm.fit(tm.datasets.titanic(), "Survived ~ Sex * Age", family="binomial")
    >>> ax = tm.plot_predictions(model, tm.grid(Age=range(1, 80), Sex=["female", "male"]))
    >>> ax.get_xlabel(), ax.get_legend().get_title().get_text()
    ('Age', 'Sex')
    >>> ax = tm.plot_predictions(model, x="Age", color="Sex", reference=30, exponentiate=True)
    >>> ax.get_ylabel()
    'Odds ratio against Age = 30'
    """
    check_fraction("conf_level", conf_level)
    _check_arguments(model, newdata, x, reference)
    table, held = model, ""
    if not is_frame(model):
        model = read_once(model, "plot_predictions" if reference is None else "contrasts")
        if newdata is None:
            table, held = curve(model, x, as_list(color) + as_list(panel), reference, conf_level)
        else:
            table = predictions(model, newdata, conf_level=conf_level)
        model = full_fit(model)
    table, x, scale = _on_scale(checked(table, ["estimate"], "predictions"), model, x, exponentiate)
    x, lines, panels = _roles(table, _unused(model, newdata), x, color, panel)
    made, cut = draw_lines(table, x, lines, panels, _titles(panels, model, scale), scale, ax)
    made.note(status_note(table if "fit_status" in table else model), held, cut)
    return made.result


def _on_scale(
    table: pd.DataFrame, model: Any, x: Any, exponentiate: bool
) -> tuple[pd.DataFrame, Any, Upright]:
    """Return the table to draw, the column along the axis if it is known, and the scale."""
    if not _is_contrast(table):
        if exponentiate:
            raise ArgumentError("exponentiate needs a reference value to compare the others with.")
        return table, x, Upright("Probability" if "y_level" in table else _prediction_name(model))
    ratios = bool(exponentiate) or holds_ratios(table)
    what = _contrast_name(Source("", [model]), ratios)
    table, x, reference = along_contrasts(as_logarithms(table), x)
    return table, x, Upright(f"{what} against {x} = {value_text(reference)}", True, ratios)


def _titles(panels: Split, model: Any, scale: Upright) -> list[str]:
    if "y_level" in panels.keys:
        about = f"{_outcome(model) or 'Outcome'} = "
        after = common_baseline(model) if scale.contrasts else ""
        panels.keys["y_level"] = [about + value_text(own) + after for own in panels.keys["y_level"]]
    return panels.names(True)


def _check_arguments(model: Any, newdata: Any, x: Any, reference: Any) -> None:
    is_table, has_rows = is_frame(model), newdata is not None
    if (is_table and has_rows) or not (is_table or has_rows or x is not None):
        raise ArgumentError(
            "Pass a model with x= or with newdata, such as grid(x=[1, 2, 3]), or a table of "
            "predictions() alone. Columns are named with x= and color=."
        )
    if reference is not None and (is_table or has_rows):
        raise ArgumentError("reference needs a model and x=, and no table or newdata.")


def _is_contrast(table: pd.DataFrame) -> bool:
    """Return whether a table is that of `contrasts`, and not of a predictor with that name."""
    if key_columns(table, ["estimate"])[-1:] != ["contrast"] or "term" in table:
        return False
    return bool(table["contrast"].dropna().astype(str).str.contains(" [-/] ").all())


def _contrast_name(source: Source, ratios: bool) -> str:
    name = ratio_name([source])
    if ratios:
        return "Ratio" if name == ANY_RATIO else name
    types = {fitted.fits.model_type for fitted in fits_of(source.models[0])}
    is_link = name != ANY_RATIO and not all(own.has_quadratic_deviance for own in types)
    return f"Log {name.lower()}" if is_link else "Difference"


def _roles(
    table: pd.DataFrame, unused: set[Any], x: Any, color: Any, panel: Any
) -> tuple[Any, Split, Split]:
    """Return the column along the axis, and the rows divided into lines and into panels."""
    keys = [name for name in key_columns(table, ["estimate"]) if name not in {"y_level", *unused}]
    x = _along(table, keys) if x is None else named(table, "x", [x])[0]
    colors, by = named(table, "color", color), named(table, "panel", panel)
    others = [name for name in keys if name not in (x, *colors, *by)]
    if "y_level" not in (x, *colors):
        by = [*by, "y_level"]
    lines, panels = split(table, colors or others), split(table, by)
    if colors and repeats(lines, panels, split(table, [x])):
        panels = split(table, others + by)
    return x, lines, panels


def _along(table: pd.DataFrame, keys: list[Any]) -> Any:
    """Return the predictor with the most values, preferring numbers; a batch's keys come last."""
    fit_keys = keys.index("formula") + 1 if "formula" in keys else 0
    for choices in (keys[fit_keys:], [*keys[:fit_keys], *table.columns.intersection(["y_level"])]):
        sizes = {name: (table[name].nunique(), table[name].dtype.kind in "iuf") for name in choices}
        if sizes and max(sizes.values())[0] > 1:
            return max(sizes, key=sizes.__getitem__)
    if not keys:
        raise DataError("The table has no predictor before 'estimate'; name a column with x=.")
    return keys[-1]


def _unused(model: Any, newdata: Any) -> set[Any]:
    """Return the columns of `newdata` that no fit reads, and so tell no lines apart."""
    if newdata is None or not has_designs(model):
        return set()
    if any(fitted.design.sample.offset is not None for fitted in model.by_formula):
        return set()
    read = {name for fitted in model.by_formula for name in fitted.design.encoder.predictors}
    return set(as_frame(newdata, "newdata")) - read - set(model.data.keys) if read else set()


def _outcome(model: Any) -> str:
    """Name the outcome, if it is known and every fit has the same."""
    by_formula = model.by_formula if has_designs(model) else []
    labels = {fitted.design.outcome.label for fitted in by_formula}
    return labels.pop() if len(labels) == 1 else ""


def _prediction_name(model: Any) -> str:
    if not (outcome := _outcome(model)):
        return "Prediction"
    if has_classes(model):
        events = {value_text(fitted.design.outcome.levels[-1]) for fitted in model.by_formula}
        return f"Probability of {outcome} = {events.pop()}" if len(events) == 1 else "Probability"
    return "Probability of success" if is_binomial(model) else f"Predicted {outcome}"
