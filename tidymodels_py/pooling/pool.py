"""Rubin's rules, with Barnard and Rubin's degrees of freedom."""

from collections.abc import Hashable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..data.table import as_frame, check_columns, is_frame, numbers
from ..errors import (
    ArgumentError,
    ArgumentTypeError,
    DataError,
    DataWarning,
    FitWarning,
    check_choice,
    check_fraction,
    listing,
    public,
    warn,
)
from ..fit_arrays import STATUS_NAMES, Status
from ..fitting.fitted import BatchFits
from ..fitting.result_index import ResultIndex, message_labels, unwrapped
from ..groups import Groups
from ..stats import adjust
from ..stats.coefficients import wald
from ..tables.columns import Labels, make_table
from ..tables.roles import roles_of, with_roles
from ..verbs.collections import is_collection
from ..verbs.ratios import never_ratios, recorded
from ..verbs.tidy import finish_coefficients
from . import completed_fits
from .doubts import Doubts, doubts
from .estimates import (
    CURVE_COUNTS,
    alike,
    check_estimates,
    check_not_resampled,
    first_rows,
    label_columns,
    statuses,
    without_errors,
)
from .scales import PLAIN, RATIOS, Scale, scale_of

# Equal estimates differ from their average by rounding, which is a smaller share of the variance.
_ROUNDING = 1e-20
# A separated fit's mean with so large an error on its link's scale is only where a search stopped.
_RUNAWAY_ERROR = 30
_HOW = "Fit each copy that impute() made, as in fit(copies, 'y ~ x', by='imputation')."


def rubin(cells: Groups, estimate: Floats, error: Floats, df_complete: Floats) -> dict[str, Floats]:
    """Pool each cell's rows. `df_complete` is each cell's, had there been no gaps."""
    times, mean = cells.sizes, cells.mean(estimate)
    between = (1 + 1 / times) * cells.sum((estimate - mean[cells.codes]) ** 2) / (times - 1)
    total = cells.mean(error**2) + between
    share = np.where(between > _ROUNDING * total, between / total, 0 * total)
    df_observed = df_complete * (1 - 2 / (df_complete + 3)) * (1 - share)
    df = 1 / (share**2 / (times - 1) + 1 / df_observed)
    fmi = share + (1 - share) * 2 / (df + 3)
    return {"estimate": mean, "std_error": np.sqrt(total), "df": df, "fmi": fmi}


def _table_of(fits: Any, over: Any, reference_rows: bool) -> pd.DataFrame:
    """Return the estimates of whatever `pool` was given, with a column `over`."""
    if is_frame(fits):
        if reference_rows:
            raise ArgumentError("reference_rows needs the fits; or give it to tidy() first.")
        return as_frame(fits)
    if is_collection(fits):
        table = completed_fits.of_results(fits, reference_rows)
        return table if over in table else table.rename(columns={"model": over})
    if not isinstance(fits, ResultIndex) or not fits.is_batch:
        raise ArgumentTypeError(f"pool() takes a batch, a list of fits or a table of them. {_HOW}")
    if isinstance(fits, BatchFits):
        return completed_fits.of_arrays(fits, reference_rows)
    return completed_fits.of_results(fits, reference_rows)


def _cells(table: pd.DataFrame, labels: list[Any], over: Any) -> tuple[Groups, int]:
    """Return the rows of each estimate, and the number of imputations."""
    cells, copies = alike(table, labels), alike(table, [over])
    if copies.count < 2:
        raise DataError(f"pool() needs two or more imputations, and {over} has one value.")
    if not pd.Index(cells.codes * copies.count + copies.codes).is_unique:
        raise DataError(
            f"Some rows have the same {listing([over, *labels])}. Put the columns that tell them "
            "apart before 'estimate'."
        )
    return cells, copies.count


def _complete_df(table: pd.DataFrame, cells: Groups, given: float | None) -> Floats:
    """Return each cell's degrees of freedom without gaps: its imputations' average."""
    if given is not None:
        return np.full(cells.count, float(given))
    df = completed_fits.degrees_of_freedom(table)
    known = ~np.isnan(df)
    return np.where(cells.any(known), cells.keeping(known).mean(df), np.inf)


def _adjustment(table: pd.DataFrame, labels: list[Any], over: Any) -> str | None:
    """Return "tukey" if the table has that adjustment, which `contrasts` makes unasked."""
    if "p_adjusted" not in table:
        return None
    if {"contrast", "statistic", "df", "p_value"} <= set(table.columns):
        family = alike(table, [over, *(name for name in labels if name != "contrast")]).codes
        adjusted = numbers(table, "p_adjusted")
        # A few families are enough, if they have more than one test.
        sizes = np.bincount(family, ~np.isnan(adjusted))
        rows = np.isin(family, np.argsort(-sizes, kind="stable")[:5])
        columns = {n: numbers(table, n)[rows] for n in ("estimate", "statistic", "df", "p_value")}
        tukey = adjust.simultaneous(columns, "tukey", family[rows], 0.95)[0]
        if np.allclose(tukey, adjusted[rows], 1e-6, 0, equal_nan=True):
            return "tukey"
    warn(DataWarning, "The pooled p-values are not adjusted; give p_adjust to pool() itself.")
    return None


def _tests(
    pooled: dict[str, Floats], front: pd.DataFrame, level: float, p_adjust: str | None
) -> dict[str, Floats]:
    """Return the columns from ``estimate`` to ``conf_high``."""
    estimate, error, df = pooled["estimate"], pooled["std_error"], pooled["df"]
    found = wald(estimate, error, df, level, n_jobs=-1)
    columns = {name: found[name] for name in ("estimate", "std_error", "statistic")}
    columns |= {"df": df, "p_value": found["p_value"]}
    if p_adjust is None:
        return columns | found
    if "contrast" not in front or "term" in front:
        if p_adjust == "tukey":
            raise ArgumentError("Tukey's adjustment is for pairwise contrasts(); try 'holm'.")
        table = finish_coefficients(front.assign(**found), False, p_adjust, None, _keys(front))
        return columns | found | {"p_adjusted": numbers(table, "p_adjusted")}
    family = alike(front, front.columns.drop("contrast")).codes
    columns["p_adjusted"], multiplier = adjust.simultaneous(columns, p_adjust, family, level)
    margin = multiplier * error
    return columns | {"conf_low": estimate - margin, "conf_high": estimate + margin}


def _keys(front: pd.DataFrame) -> list[Any]:
    """Return a batch's keys and labels, by which `tidy` forms its families of tests."""
    return list(front.columns[: front.columns.get_loc("formula") + 1]) if "formula" in front else []


def _report(judged: Doubts) -> None:
    grave = judged.listed & (~judged.sound | (judged.status >= Status.NOT_CONVERGED))
    if grave.any():
        warn(
            FitWarning,
            f"{grave.sum():,} of {judged.listed.sum():,} pooled rows are NaN or rest on a "
            f"separated fit; see fit_status and fit_message. {judged.message[grave.argmax()]}",
        )


def _pooled_table(
    table: pd.DataFrame,
    over: Any,
    exponentiate: bool,
    level: float,
    p_adjust: str | None,
    df_complete: float | None,
    scale: Scale,
) -> pd.DataFrame:
    labels = [name for name in label_columns(table) if name != over]
    cells, times = _cells(table, labels, over)
    given = numbers(table, "estimate"), numbers(table, "std_error")
    estimate, error = scale.linked(*given, but=never_ratios(table))
    shown = scale.exponentiated() if exponentiate else scale
    usable = np.isfinite(estimate) & (np.isfinite(error) | without_errors(table))
    if scale not in (PLAIN, RATIOS):
        usable &= (statuses(table) != Status.SEPARATION) | (error < _RUNAWAY_ERROR)
    judged = doubts(table, labels, over, cells, usable, times)
    pooled = rubin(cells, estimate, error, _complete_df(table, cells, df_complete))
    pooled = {name: np.where(judged.sound, own, np.nan) for name, own in pooled.items()}

    first = first_rows(cells)
    front = table[labels].take(first).reset_index(drop=True)
    p_adjust = _adjustment(table, labels, over) if p_adjust == "auto" else p_adjust
    columns: dict[str, Any] = shown.shown(
        _tests(pooled, front, level, p_adjust), never_ratios(front)
    )
    if not {"statistic", "p_value"} & set(table.columns) and "conf_low" in table:
        del columns["statistic"], columns["p_value"]  # a mean is not tested against 0
    columns |= {"fmi": pooled["fmi"], "n_imputations": np.full(cells.count, times)}
    kept = table.columns.intersection([*completed_fits.COUNTS, *CURVE_COUNTS])
    for name in kept.difference(labels, sort=False):
        counts = numbers(table, name)
        columns[name] = cells.keeping(~np.isnan(counts)).mean(counts)
    columns["fit_status"] = Labels(judged.status, STATUS_NAMES)
    columns["fit_message"] = message_labels(judged.message)
    _report(judged)
    return _arranged(columns, front, judged)


def _arranged(columns: dict[str, Any], front: pd.DataFrame, judged: Doubts) -> pd.DataFrame:
    """Return the listed rows, with the labels where `tidy` has them."""
    later = [name for name in ("coef_type", "component") if name in front]
    result = make_table(columns, front.drop(columns=later))
    for name in later:
        result.insert(result.columns.get_loc("fmi"), name, front[name])
    return result if judged.listed.all() else result[judged.listed].reset_index(drop=True)


@public
def pool(
    fits: object,
    over: Hashable = "imputation",
    *,
    exponentiate: bool = False,
    conf_int: bool = True,
    conf_level: float = 0.95,
    p_adjust: str | None = "auto",
    reference_rows: bool = False,
    df_complete: float | None = None,
) -> pd.DataFrame:
    """Pool the fits of imputed data by Rubin's rules, as R's ``mice::pool`` does.

    The estimate is the average over the m imputations. Its variance is their average variance plus
    1 + 1/m times the variance between them. A row is NaN unless every imputation gives it.

    Parameters
    ----------
    fits : Batch, list of fits, or DataFrame
        A table is what `tidy`, `contrasts`, `marginal_means`, `average_effects` and their like
        make of such a batch. Its ratios and means are pooled on the scale of their intervals.
    over : str
        The key that numbers the imputations. All other keys stay.
    exponentiate, conf_int, conf_level, reference_rows
        As in `tidy`. A table of ratios is not exponentiated again.
    p_adjust : str or None
        A method of `tidy` or `contrasts`. By default, contrasts keep Tukey's adjustment.
    df_complete : float, optional
        The degrees of freedom without gaps, mice's ``dfcom``. By default the residual ones, or
        those of the fits' own tests if they are fewer, as with clusters.

    Returns
    -------
    DataFrame
        The keys and labels, then ``estimate std_error statistic df p_value conf_low conf_high fmi
        n_imputations [nobs] fit_status fit_message``.

    Examples
    --------
    >>> import tidymodels_py as tm
    >>> copies = tm.impute(tm.datasets.titanic()[["Survived", "Sex", "Age"]], seed=1)
    >>> batch = tm.fit(copies, "Survived ~ Sex + Age", by="imputation", family="binomial")
    >>> tm.pool(batch, exponentiate=True)[["term", "estimate", "nobs"]].round(1).tail(2)
              term  estimate  nobs
    1  Sex[T.male]       0.1   891
    2          Age       1.0   891
    """
    check_fraction("conf_level", conf_level)
    check_choice("p_adjust", p_adjust, [None, "auto", "tukey", *adjust.METHODS])
    if df_complete is not None and not (isinstance(df_complete, Real) and df_complete > 0):
        raise ArgumentError(f"df_complete must be a positive number; got {df_complete!r}.")
    fits = unwrapped(fits)
    table = _table_of(fits, over, reference_rows)
    check_estimates(table, "pool")
    if pd.api.types.is_hashable(over) and over == "imputation" and over not in table:
        raise DataError(f"There is no key 'imputation' to pool over. {_HOW}")
    check_columns(table, "over", [over])
    check_not_resampled(table, over, [])
    scale = PLAIN if isinstance(fits, BatchFits) else scale_of(table)
    result = _pooled_table(table, over, exponentiate, conf_level, p_adjust, df_complete, scale)
    result = result if conf_int else result.drop(columns=["conf_low", "conf_high"])
    result.attrs = {"ratio_name": fits.ratio_name} if isinstance(fits, BatchFits) else table.attrs
    result.attrs["conf_level"] = conf_level  # the table's own may have been another
    return recorded(with_roles(result, roles_of(table)), exponentiate or scale.ratios)
