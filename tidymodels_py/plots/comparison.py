"""Formulas ranked by an information criterion or a cross-validated metric."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..argument_types import Drawn, Where
from ..arrays import Floats, Ints
from ..captions import MODEL_KEYS, Split, key_columns, model_keys, split, statistic_name
from ..data.table import as_frame, is_frame, numbers
from ..display.models import named_models, read_once
from ..errors import DataError, NotFoundError, check_count, listing, public
from ..fitting.result_index import ResultIndex
from ..verbs.glance import glance
from .canvas import BLUE, COLORS, Canvas, canvas, dots, text_inches
from .inputs import checked, listed, named, repeats, status_note
from .likelihoods import LIKELIHOODS, check_comparable
from .marks import dodged, guide_rows, intervals, name_rows, rows_height
from .swarm import median_swatch, swarm

_DEFAULTS = ("aic", "log_loss", "rmse", "concordance")
_HIGHER_IS_BETTER = (
    *("accuracy", "sensitivity", "specificity", "roc_auc", "log_lik", "aic_weight"),
    *("r_squared", "adj_r_squared", "pseudo_r_squared", "within_r_squared", "concordance"),
    *("first_stage_f", "oob_score"),
)


@public
def plot_comparison(
    models: object, metric: str | None = None, *, top: int = 20, ax: Where = None
) -> Drawn:
    """Draw a statistic of each formula, the best at the top.

    Each of up to 8 groups has a colour; more are drawn as points around their median. AIC and BIC
    are drawn as the distance from the best formula in the group.

    Parameters
    ----------
    models : Batch, cross-validation, list, dict or DataFrame
        A list or dict holds single fits or statsmodels results. A table is what `compare_models`
        returns, or `glance` of a batch or a cross-validation.
    metric : str, optional
        A column of that table. By default ``aic``; for a cross-validation, ``log_loss`` or
        ``rmse``, with one standard error on each side.
    top : int
        How many of the best formulas to draw.
    ax : Axes, optional
        Where to draw.

    Returns
    -------
    Axes

    Raises
    ------
    DataError
        If the likelihoods are of different rows or outcomes, or are REML's for different fixed
        effects.

    Examples
    --------
    >>> import tidymodels_py as tm
    >>> table = tm.compare_models(tm.datasets.mtcars(), ["mpg ~ wt", "mpg ~ wt + hp"])
    >>> [text.get_text() for text in tm.plot_comparison(table).get_yticklabels()]
    ['mpg ~ wt + hp', 'mpg ~ wt']
    """
    check_count("top", top)
    read = [] if is_frame(models) else [read_once(model, "glance") for model in listed(models)]
    table = _summaries(models, read)
    metric = _metric(table, metric)
    table = checked(table, ["formula", metric], "compare_models")
    rivals = model_keys(table)
    keys = [key for key in key_columns(table, MODEL_KEYS) if key not in rivals]
    groups, formulas = split(table, [*keys, "y_level"]), split(table, rivals)
    if repeats(groups, formulas):
        raise DataError(
            "The table has several rows for one formula. For a cross-validation, pass it or its "
            "glance(), not its tidy()."
        )
    value, what = numbers(table, metric), statistic_name(metric)
    if metric in LIKELIHOODS:
        check_comparable(table, read, np.where(np.isnan(value), -1, groups.codes), what)
    higher = metric in _HIGHER_IS_BETTER
    if metric in ("aic", "bic"):
        value = value - pd.Series(value).groupby(groups.codes).transform("min").to_numpy()
        what += " above the best"
    middle = pd.Series(-value if higher else value).groupby(formulas.codes).median()
    order = np.argsort(middle.to_numpy(), kind="stable")
    row = np.argsort(order)[formulas.codes]
    names = [formulas.name(i) or str(table["formula"].iloc[0]) for i in order[:top]]
    ends = None
    if f"{metric}_std_error" in table and groups.size <= len(COLORS):
        ends = value + np.outer([-1, 1], numbers(table, f"{metric}_std_error"))
        what += " ± 1 standard error"
    made = _draw(ax, names, row, value, ends, groups)
    made.describe(what, None)
    made.note(*_omissions(value, higher, top, formulas.size), status_note(table))
    return made.result


def _metric(table: pd.DataFrame, metric: Any) -> Any:
    """Return the column to rank by: the one asked for, or the first default that has values."""
    if metric is not None:
        named(table, "metric", metric)
        return metric
    for name in _DEFAULTS:
        if name in table and table[name].notna().any():
            return name
    raise NotFoundError(
        f"The table has no values of {listing(_DEFAULTS)}; name a column with metric=."
    )


def _draw(
    ax: Any, names: list[str], row: Ints, value: Floats, ends: Floats | None, groups: Split
) -> Canvas:
    """Draw each fit's value in the row of its formula, if that is among those named."""
    many, shown = groups.size > len(COLORS), row < len(names)
    size = (4.0, rows_height(names, 4 if many else groups.size))
    made = canvas(ax, [""], size, margin=text_inches(names))
    panel = made.result
    guide_rows(panel, len(names))
    if many:
        swarm(panel, value[shown], row[shown].astype(float), 0.5, BLUE, "o")
        made.legend([*dots(1), median_swatch()], [f"Each of {groups.size:,} groups", "Median"])
    else:
        height = dodged(row, groups.codes, groups.size)
        for i in range(groups.size):
            own = shown & (groups.codes == i)
            intervals(panel, height[own], value[own], None if ends is None else ends[:, own], i)
        made.color_legend(groups)
    name_rows(panel, names)
    panel.locator_params(axis="x", nbins=6)
    return made


def _omissions(value: Floats, higher: bool, top: int, formulas: int) -> Iterator[str]:
    """Say which fits are not drawn."""
    if formulas > top:
        worst = np.nanmin(value) if higher else np.nanmax(value)
        shown = f"{worst:,.0f}" if abs(worst) >= 1000 else f"{worst:.4g}"
        yield f"The best {top:,} of {formulas:,} formulas; the worst is {shown}."
    if lacking := int(np.isnan(value).sum()):
        yield f"No value for {lacking:,} of {len(value):,} fits."


def _summaries(models: Any, read: list[Any]) -> pd.DataFrame:
    """Return `glance` of the models, with the formula of each."""
    if is_frame(models):
        return as_frame(models)
    if not isinstance(models, Mapping | list | tuple | pd.Series):
        return _summary(read[0])
    pairs = zip(named_models(models), read, strict=True)
    table = pd.concat([_summary(model).assign(name=name) for (name, _), model in pairs])
    if isinstance(models, Mapping | pd.Series) or table["formula"].duplicated().any():
        return table
    return table.drop(columns="name")


def _formula(model: Any) -> str:
    return model.formula_text(0) if isinstance(model, ResultIndex) else ""


def _summary(model: Any) -> pd.DataFrame:
    table = glance(model)
    if "formula" not in table:
        table.insert(0, "formula", _formula(model))
    return table
