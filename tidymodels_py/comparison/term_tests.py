"""Test a model against smaller ones: without each term, or with the terms added in turn."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Bools, Floats, Ints, dot
from ..fit_arrays import FitArrays, Status
from ..fitting.fitted import BatchFits, FormulaFits
from ..solvers.constrained import constrained_fits
from ..stats.coefficients import dispersion, test_df
from ..stats.distributions import chi_squared_p, f_p
from ..stats.joint import all_zero
from ..stats.summaries import likelihood
from ..tables.columns import Labels
from . import wald, wide_deviances
from .column_spans import own_coordinates
from .quadratic import held_at_zero
from .statuses import Statuses
from .terms import term_of_slot, without


class Tests(NamedTuple):
    """(G, tests) columns, and the status of the fits behind each cell."""

    columns: dict[str, Any]
    statuses: Statuses


def deviance_test(fits: FitArrays, gain: Floats, df: Floats, scale: Floats) -> dict[str, Any]:
    """Test (G, tests) gains in deviance: by F if `fits` estimate their scale, else chi-squared."""
    statistic = np.where(df > 0, np.maximum(gain, 0), np.nan) / scale[:, None]
    if fits.model_type.estimates_scale:
        return _f_test(statistic, df, fits.df_residual, "F")
    return _chi_squared_test(statistic, df, "likelihood ratio")


def doubting_peaks(statuses: Statuses, fits: FitArrays, gain: Floats) -> Statuses:
    """Mark the tests whose smaller model fits better, so that the larger missed its best."""
    if fits.model_type.is_concave:
        return statuses
    reason = "The smaller model fits better, so the larger stopped at a local optimum."
    beaten = (gain.T / np.abs(fits.deviance)).T < -1e-6
    return statuses.marking(beaten, Status.NOT_CONVERGED, reason)


def wald_test(fits: FitArrays, statistic: Floats, df: Floats, statuses: Statuses) -> Tests:
    """Finish (G, tests) Wald statistics: by F if the coefficients' tests use t."""
    statistic, df_test = np.where(df > 0, statistic, np.nan), test_df(fits)
    if np.isinf(df_test).any():
        columns = _chi_squared_test(statistic, df, f"Wald chi-squared, {fits.cov_type}")
    else:
        columns = _f_test(statistic, df, df_test, f"Wald F, {fits.cov_type}")
    singular = np.isnan(statistic) & (df > 0) & (statuses.status < Status.SATURATED)
    reason = f"The {fits.cov_type} covariance is singular here, as with too few clusters."
    return Tests(columns, statuses.marking(singular, Status.FAILED, reason))


def _f_test(statistic: Floats, df: Floats, df_residual: Floats, name: str) -> dict[str, Any]:
    p_value = f_p(statistic / df, df, df_residual[:, None])
    return {"statistic": statistic / df, "p_value": p_value, "test": _named(name)}


def _chi_squared_test(statistic: Floats, df: Floats, name: str) -> dict[str, Any]:
    return {"statistic": statistic, "p_value": chi_squared_p(statistic, df), "test": _named(name)}


def _named(name: str) -> Labels:
    return Labels(np.zeros(1, dtype=np.intp), [name])


class Smaller(NamedTuple):
    """The (G, tests) totals and statuses of the fits without some terms."""

    deviance: Floats
    rank: Floats
    statuses: Statuses
    #: What a penalty adds to the deviance, beyond what it adds to the whole model's.
    penalty: Floats | float = 0.0


def in_subspaces(
    fitted: FormulaFits, directions: Floats, kept: Bools, n_jobs: int | None
) -> Smaller:
    """Confine the coefficients to the span of the (G, K, m) directions that each test keeps."""
    fits = fitted.fits
    found = constrained_fits(fitted.design, fits, directions, kept, n_jobs)
    whole = Statuses.side_by_side([Statuses.of(fits)] * len(kept))
    reason = "The fit did not converge."
    statuses = whole.marking(~found.converged, Status.NOT_CONVERGED, reason)
    penalty = found.rise - (found.deviance - fits.deviance[:, None])
    return Smaller(found.deviance, found.rank, statuses, penalty)


def smaller_fits(
    model: BatchFits,
    fitted: FormulaFits,
    removals: Bools,
    rises: Floats,
    start: Callable[[int], Floats],
) -> Smaller:
    """Fit the formula without each of (tests, terms) sets of terms.

    `rises` and `start` give the rise in deviance and the coefficients if it were quadratic.
    """
    fits = fitted.fits
    gone = removals[:, term_of_slot(fitted.design, fits)]
    if fits.model_type.tests_by_constraint:
        return in_subspaces(fitted, own_coordinates(fitted, model.n_jobs), ~gone, model.n_jobs)
    if fitted.fits.aliased_columns.any():  # another column may take a term's place
        rises = np.full_like(rises, np.nan)
    elif not fits.model_type.has_quadratic_deviance:
        rises = np.full_like(rises, np.nan)
        if wide_deviances.suits(fitted):
            rises = wide_deviances.rises(
                fitted, gone, list(map(start, range(len(gone)))), model.n_jobs
            )
    rank = fits.rank[:, None] - (1.0 * ~np.isnan(fits.coef)) @ gone.T
    status = fits.status[:, None].repeat(len(gone), axis=1)
    message = fits.message[:, None].repeat(len(gone), axis=1)
    result = Smaller(fits.deviance[:, None] + rises, rank, Statuses(status, message))
    hard = np.flatnonzero(np.isnan(rises[~fits.failed]).any(axis=0)).tolist()
    designs = [without(fitted.design, removals[[i]]) for i in hard]
    for i, own in zip(
        hard, fitted.estimator.refit(fits, designs, list(map(start, hard))), strict=True
    ):
        result.deviance[:, i], rank[:, i] = own.deviance, own.rank
        status[:, i], message[:, i] = own.status, own.message
    return result


def _rises_without(fits: FitArrays, term: Ints, terms: Sequence[int]) -> Floats:
    """Return the (G, terms) rises in a quadratic deviance without each term."""
    alone = np.nan_to_num(fits.coef**2 / dot(fits.root, fits.root))
    sizes, first = np.bincount(term), np.unique(term, return_index=True)[1]
    rises = alone[:, first[np.searchsorted(np.unique(term), terms)]]
    for i in np.flatnonzero(sizes[terms] > 1).tolist():
        rises[:, i] = held_at_zero(fits, (term == terms[i])[None], fits.coef)[1]
    return rises


def _wald_without(
    model: BatchFits, fitted: FormulaFits, terms: Sequence[int], df: Floats
) -> Floats:
    fits, design = fitted.fits, fitted.design
    if fitted.fits.aliased_columns.any():  # then a term's own coefficients are not what it adds
        shares = own_coordinates(fitted, model.n_jobs)
        smaller = (shares[..., design.term_of_column != t] for t in terms)
        tests = [wald.of_span(fits, own, None, df[:, i]) for i, own in enumerate(smaller)]
    else:
        term = term_of_slot(design, fits)
        tests = [all_zero(fits, term == t, df[:, i]) for i, t in enumerate(terms)]
    return np.stack(tests, axis=1)


def without_each(model: BatchFits, fitted: FormulaFits, terms: Sequence[int]) -> Tests:
    """Test each of some terms, by position, against the whole model."""
    fits, design = fitted.fits, fitted.design
    term, removals = term_of_slot(design, fits), np.eye(len(design.terms), dtype=bool)[terms]

    def start(test: int) -> Floats:
        return held_at_zero(fits, removals[[test]][:, term], fits.coef)[0]

    smaller = smaller_fits(model, fitted, removals, _rises_without(fits, term, terms), start)
    deviance, df = smaller.deviance, fits.rank[:, None] - smaller.rank
    prefixes = np.array([f"Without {design.terms[t].label}: " for t in terms], dtype=object)
    statuses = Statuses.side_by_side([Statuses.of(fits)]).adding(smaller.statuses, prefixes)
    gain = deviance + smaller.penalty - fits.deviance[:, None]
    statuses = doubting_peaks(statuses, fits, gain)
    if fits.is_robust:
        test, statuses = wald_test(fits, _wald_without(model, fitted, terms, df), df, statuses)
    else:
        # R's drop1 scales by the deviance where its anova scales by Pearson's statistic.
        scale = dispersion(replace(fits, pearson=fits.deviance))
        test = deviance_test(fits, gain, df, scale)
    criteria = likelihood(replace(fits, deviance=deviance.T, rank=smaller.rank.T))
    aic, bic = criteria["aic"].T, criteria["bic"].T
    return Tests({"df": df, "deviance": deviance, "aic": aic, "bic": bic, **test}, statuses)


def in_sequence(model: BatchFits, fitted: FormulaFits, terms: Sequence[int]) -> Tests:
    """Test each term, by position, against the model of those before it. None may be skipped."""
    fits, design = fitted.fits, fitted.design
    effects = wald.sequential_effects(fitted)
    firsts = np.searchsorted(effects.term, terms)
    rises = np.cumsum(effects.values[:, ::-1] ** 2, axis=1)[:, ::-1][:, firsts]
    removals = np.arange(len(design.terms)) >= np.array(terms)[:, None]
    before = smaller_fits(model, fitted, removals, rises, lambda test: effects.fit(firsts[test]))
    deviance = np.column_stack([before.deviance, fits.deviance])
    rank = np.column_stack([before.rank, fits.rank])
    tested = np.column_stack([before.deviance + before.penalty, fits.deviance])
    df, gain = np.diff(rank), -np.diff(tested)
    both = zip(before.statuses, Statuses.of(fits), strict=True)
    after = Statuses(*(np.column_stack([smaller[:, 1:], whole]) for smaller, whole in both))
    prefixes = np.array([f"Before {design.terms[t].label}: " for t in terms], dtype=object)
    statuses = after.adding(before.statuses, prefixes)
    # An estimated scale or a covariance comes from the whole model.
    if fits.model_type.estimates_scale or fits.is_robust:
        statuses = Statuses.side_by_side([Statuses.of(fits)]).adding(statuses)
    statuses = doubting_peaks(statuses, fits, gain)
    if fits.is_robust:
        test, statuses = wald_test(fits, wald.in_sequence(fits, effects, terms, df), df, statuses)
    else:
        test = deviance_test(fits, gain, df, dispersion(fits))
    df_residual = (fits.model_type.anova_df(fits, design.outcome) + fits.rank)[:, None] - rank[
        :, 1:
    ]
    totals = {
        "deviance_change": np.maximum(gain, 0),
        "deviance": deviance[:, 1:],
        "df_residual": df_residual,
    }
    return Tests({"df": df, **test, **totals}, statuses)
