"""The table that `pool` needs: estimates with their complete-data degrees of freedom."""

from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..data.table import numbers
from ..errors import UnsupportedModelError, held_warnings
from ..fitting.fitted import BatchFits
from ..stats.coefficients import coefficient_df, standard_errors
from ..verbs.glance import glance
from ..verbs.reference_rows import with_reference_rows
from ..verbs.tidy import coefficient_rows, tidy
from .estimates import alike, label_columns

#: The counts that a pooled table keeps, as averages.
COUNTS = ("nobs", "nevent")
# As in mice, a fit has at least this many degrees of freedom.
_LEAST_DF = 1


def of_arrays(model: BatchFits, reference_rows: bool) -> pd.DataFrame:
    """Return a batch's coefficients. A mixed model's are its fixed effects."""
    sections, events = [], [fitted.design.events for fitted in model.by_formula]
    for fits, formula, group in model.stacks():
        # mice counts the residual degrees of freedom even where the fit's own tests use z.
        residual = fits.model_type.sample_size(fits) - fits.total_rank
        df = np.maximum(np.fmin(coefficient_df(fits), residual[:, None]), _LEAST_DF)
        counts = {"nobs": fits.nobs} | {n: fits.extra[n] for n in COUNTS if n in fits.extra}
        if all(own is not None for own in events):
            counts["nevent"] = np.where(fits.failed, np.nan, np.array(events)[formula, group])
        values = {"estimate": fits.estimates, "std_error": standard_errors(fits), "df": df}
        values |= {name: own[:, None] for name, own in counts.items()}
        values = {name: np.broadcast_to(own, fits.coef.shape) for name, own in values.items()}
        section = coefficient_rows(model, fits, formula, group, values)
        sections.append(with_reference_rows(model, section) if reference_rows else section)
    return model.table(sections)


def of_results(models: Any, reference_rows: bool) -> pd.DataFrame:
    """Return the coefficients of a callable's batch or of a list, with what `glance` counts."""
    table = tidy(models, **({"reference_rows": True} if reference_rows else {}))
    if "effect" in table and table["effect"].isin(["fixed"]).any():
        table = table[~table["effect"].isin(["ran_pars"])].drop(columns=["effect", "group"])
    try:
        with held_warnings():  # tidy gave them
            summary = glance(models)
    except UnsupportedModelError:
        return table
    if "estimate" not in table or "std_error" not in table:
        return table
    # Both tables list the fits in one order, after the same keys.
    fits = alike(table, [name for name in label_columns(table) if name in summary])
    if fits.count != len(summary):
        return table
    found = {n: numbers(summary, n) for n in (*COUNTS, "df_residual") if n in summary}
    size = found.get("nevent", found.get("nobs", np.inf))
    residual = size - fits.sum(np.isfinite(numbers(table, "std_error")))
    residual = np.fmin(found.get("df_residual", np.inf), residual)
    df = np.fmin(degrees_of_freedom(table), np.maximum(residual, _LEAST_DF)[fits.codes])
    kept = summary.columns.intersection([*COUNTS, "fit_status", "fit_message"])
    return table.assign(df=df, **{n: summary[n].array.take(fits.codes) for n in kept})


def degrees_of_freedom(table: pd.DataFrame) -> Floats:
    """Return each row's: its ``df``, or else those that its test or interval implies."""
    if "df" in table:
        return numbers(table, "df")
    if "statistic" in table and "p_value" in table:
        return _df_of_tests(table)
    return _df_of_intervals(table) if "conf_low" in table else np.full(len(table), np.inf)


def _df_of_tests(table: pd.DataFrame) -> Floats:
    from scipy.special import ndtr, stdtridf

    df = np.full(len(table), np.inf)
    below, tail = -np.abs(numbers(table, "statistic")), numbers(table, "p_value") / 2
    estimate, error = numbers(table, "estimate"), numbers(table, "std_error")
    is_wald = np.isclose(np.abs([estimate, np.log(estimate)] / error), -below, 1e-9, 0).any(axis=0)
    rounded = (2 * tail == np.round(2 * tail, 10)) & (tail > 1e-6)
    by_t = is_wald & ~rounded & (tail > ndtr(below) * (1 + 1e-9))
    df[by_t] = stdtridf(tail[by_t], below[by_t])
    # A statistic of 0, or a p-value of 0, fits any degrees of freedom.
    return np.where((tail == 0) | (below > -1e-4), np.nan, df)


def _df_of_intervals(table: pd.DataFrame) -> Floats:
    """Return the whole degrees of freedom, if any, behind 95% intervals, as of predictions."""
    from scipy.special import stdtridf

    reach = (numbers(table, "conf_low") - numbers(table, "estimate")) / numbers(table, "std_error")
    distinct, which = np.unique(reach.round(10), return_inverse=True)
    df = stdtridf(0.025, distinct)[which]
    return np.where((np.abs(df - np.rint(df)) < 1e-4) & (df >= 1) & (df < 1e4), np.rint(df), np.inf)
