"""`sensitivity`: what becomes of a fit without its most influential rows."""

from dataclasses import replace
from numbers import Real
from typing import Any, cast

import numpy as np
import pandas as pd

from ..adapters import as_model
from ..arrays import Floats
from ..comparison.column_spans import dependencies
from ..comparison.quadratic import relative_change
from ..comparison.statuses import Statuses, finished
from ..comparison.wald import p_values
from ..design.design import Design
from ..errors import ArgumentError, UnsupportedModelError, public
from ..fit_arrays import FitArrays, Status
from ..fitting.fitted import BatchFits, FormulaFits
from ..fitting.result_index import TableRows
from ..groups import Groups
from ..models.classes import Classes
from ..tables.columns import Labels
from ..verbs.tidy import coefficient_rows
from .chosen_rows import picked, row_names
from .cooks_distance import cooks_distance
from .lost_levels import levels_left, on_levels


def _refitted(model: BatchFits, fitted: FormulaFits, design: Design, start: Floats) -> FitArrays:
    """Fit a formula on a design of fewer rows, with the same kind of covariance."""
    fits = fitted.fits
    new = fitted.estimator.refit(fits, [design], [start])[0]
    new.message[design.sample.weighted.sizes == 0] = "No rows are left."
    fitted.estimator.add_covariance(design, new)
    lost = new.aliased_columns & ~fits.aliased_columns
    if lost.any():
        # Estimates that absorb a lost column, as when a baseline level goes, mean something else.
        mixed = (
            dependencies(replace(fitted, fits=new, design=design), model.n_jobs) @ lost[..., None]
        )[..., 0]
        new.coef = np.where(mixed[:, new.layout.column], np.nan, new.coef)
    return new


def _without(
    model: BatchFits, fitted: FormulaFits, dropped: Groups
) -> tuple[Floats, Floats, FitArrays]:
    """Return the estimates and p-values without some rows, slot for slot, and the fits."""
    fits, groups, touched = fitted.fits, fitted.design.sample.groups, dropped.sizes > 0
    if not touched.any():
        return fits.estimates, p_values(fits), fits
    design = fitted.design.on_rows(groups.keeping(~dropped.member & touched[groups.codes]))
    if (local := design.outcome.local) is None:
        new = fits.replaced(touched, _refitted(model, fitted, design, fits.coef))
        return new.estimates, p_values(new), new
    left = levels_left(design)
    fewer = left.sum(axis=1) < local.counts
    new = _refitted(model, fitted, on_levels(design, left), fits.coef * ~fewer[:, None])
    new.flag(fewer, Status.ALIASED, "A level of the outcome has no rows left.")
    new, slots = (
        fits.replaced(touched, new),
        cast(Classes, fits.model_type).slots_on_levels(fits.layout, left),
    )
    coef, p_value = (
        np.where(slots < 0, np.nan, np.take_along_axis(values, slots, axis=1))
        for values in (new.estimates, p_values(new))
    )
    return coef, p_value, new


def _table_rows(model: BatchFits, position: int, rows: Any, cooksd: float) -> TableRows:
    fitted = model.by_formula[position]
    if not fitted.fits.is_robust:  # both sides use the expected information, as R does
        fitted = replace(fitted, fits=replace(fitted.fits, cov_root=None))
    fits, design = fitted.fits, fitted.design
    out = cooks_distance(fitted, model.n_jobs) > cooksd if rows is None else rows
    dropped = design.sample.weighted.keeping(out)
    coef, p_value, new = _without(model, fitted, dropped)
    values = {
        "estimate": fits.estimates,
        "estimate_without": coef,
        "change": relative_change(fits, coef),
        "p_value": p_values(fits),
        "p_value_without": p_value,
    }
    section = coefficient_rows(
        model, fits, np.full(len(fits), position), np.arange(len(fits)), values
    )
    section.columns["n_dropped"] = np.where(fits.failed, np.nan, dropped.sizes)[section.group]
    section.columns["rows_dropped"] = Labels(section.group, list(row_names(design.table, dropped)))
    statuses = Statuses.of(fits).adding(new, "Without the rows: ")
    section.status, section.message = (
        statuses.status[section.group],
        statuses.message[section.group],
    )
    return section


@public
def sensitivity(model: object, rows: Any = None, cooksd: float = 0.5) -> pd.DataFrame:
    """Fit a model again without its influential rows, and set the two side by side.

    Parameters
    ----------
    model : statsmodels result, Fit or Batch
        A linear, generalised linear, multinomial, ordinal or Cox model, without absorbed effects
        or instruments. A mixed model from `fit` needs `rows`.
    rows : mask, positions or index labels, optional
        The rows of the model's data to leave out. A mask covers all rows, or those that the model
        used. Whole numbers that could be read both ways are refused; a ``pandas.Index`` always
        holds labels.
    cooksd : float
        Without `rows`, each fit loses the rows whose Cook's distance is above this.

    Returns
    -------
    DataFrame
        ``[y_level] term estimate estimate_without change p_value p_value_without n_dropped
        rows_dropped fit_status fit_message``. ``change`` is the move as a share of the estimate.

    Examples
    --------
    >>> import tidymodels_py as tm
    >>> table = tm.sensitivity(tm.fit(tm.datasets.mtcars(), "mpg ~ hp"))
    >>> table[["term", "estimate", "estimate_without", "change", "n_dropped"]].round(3)
            term  estimate  estimate_without  change  n_dropped
    0  Intercept    30.099            31.792   0.056          1
    1         hp    -0.068            -0.082   0.203          1
    """
    if isinstance(cooksd, bool) or not isinstance(cooksd, Real) or not float(cooksd) >= 0:
        raise ArgumentError(f"cooksd must be a number, 0 or more; got {cooksd!r}.")
    model = as_model(model, "sensitivity")
    if any("absorbed" in own.fits.model_type.other_effects for own in model.by_formula):
        raise UnsupportedModelError(
            "sensitivity() does not support absorbed effects, which have no Cook's distance. Fit "
            "again with subset=, or write the factors as terms, as in 'y ~ x + factor(firm)'."
        )
    if rows is not None:
        used = np.any([fitted.design.sample.groups.member for fitted in model.by_formula], axis=0)
        rows = picked(model.data.table, used, rows)
    return finished(
        model, [_table_rows(model, i, rows, cooksd) for i in range(len(model.by_formula))]
    )
