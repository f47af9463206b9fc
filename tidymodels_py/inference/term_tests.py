"""Test a model against smaller ones: without each term, or with the terms added in turn."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Bools, Floats
from ..columns import Labels
from ..fits import Fits, Status
from ..model import Model, Part
from ..parallel import thread_map
from ..stats.coefficients import dispersion, test_df
from ..stats.distributions import chi_squared_p, f_p
from ..stats.joint import all_zero
from ..stats.summaries import likelihood
from . import descent, wald
from .evidence import Caveat
from .refits import has_one_peak, held_at_zero, refit
from .spans import aliased_columns, own_coordinates
from .terms import term_of_slot, without


class Tests(NamedTuple):
    """(G, tests) columns, and the status of the fits behind each cell."""

    columns: dict[str, Any]
    caveat: Caveat


def residual_df(part: Part) -> Floats:
    """Return the residual degrees of freedom as R's ``anova`` counts them."""
    fits, local = part.fits, part.design.outcome.local
    if local is None:
        return fits.df_residual
    return (fits.weight if fits.thresholds else fits.nobs * (local.counts - 1)) - fits.rank


def deviance_test(fits: Fits, gain: Floats, df: Floats, scale: Floats) -> dict[str, Any]:
    """Test (G, tests) gains in deviance: by F if `fits` estimate their scale, else chi-squared."""
    statistic = np.where(df > 0, np.maximum(gain, 0), np.nan) / scale[:, None]
    if fits.family.estimates_scale:
        return _f_test(statistic, df, fits.df_residual, "F")
    return _chi_squared_test(statistic, df, "likelihood ratio")


def doubting_peaks(caveat: Caveat, fits: Fits, gain: Floats) -> Caveat:
    """Mark the tests whose smaller model fits better, so that the larger missed its best."""
    if has_one_peak(fits.family):
        return caveat
    reason = "The smaller model fits better, so the larger stopped at a local optimum."
    beaten = (gain.T / fits.deviance).T < -1e-6
    return caveat.marking(beaten, Status.NOT_CONVERGED, reason)


def wald_test(fits: Fits, statistic: Floats, df: Floats, caveat: Caveat) -> Tests:
    """Finish (G, tests) Wald statistics: by F if the coefficients' tests use t."""
    statistic, df_test = np.where(df > 0, statistic, np.nan), test_df(fits)
    if np.isinf(df_test).any():
        columns = _chi_squared_test(statistic, df, f"Wald chi-squared, {fits.cov_type}")
    else:
        columns = _f_test(statistic, df, df_test, f"Wald F, {fits.cov_type}")
    singular = np.isnan(statistic) & (df > 0) & (caveat.status < Status.SATURATED)
    reason = f"The {fits.cov_type} covariance is singular here, as with too few clusters."
    return Tests(columns, caveat.marking(singular, Status.FAILED, reason))


def _f_test(statistic: Floats, df: Floats, df_residual: Floats, name: str) -> dict[str, Any]:
    p_value = f_p(statistic / df, df, df_residual[:, None])
    return {"statistic": statistic / df, "p_value": p_value, "test": _named(name)}


def _chi_squared_test(statistic: Floats, df: Floats, name: str) -> dict[str, Any]:
    return {"statistic": statistic, "p_value": chi_squared_p(statistic, df), "test": _named(name)}


def _named(name: str) -> Labels:
    return Labels(np.zeros(1, dtype=np.intp), [name])


def _smaller_fits(model: Model, part: Part, removals: Sequence[Bools]) -> list[Fits]:
    """Fit the part without each (1 or G, terms) set of terms. Only totals and statuses are read."""
    fits, term = part.fits, term_of_slot(part.design, part.fits)
    gone = [terms[:, term] for terms in removals]
    # On a busy machine, BLAS's own threads would make these small products many times slower.
    held = thread_map(lambda slots: held_at_zero(fits, slots, fits.coef), gone, n_jobs=1)
    starts, exact = zip(*held, strict=True)
    rises: Sequence[Floats | None] = [None] * len(gone)
    if not aliased_columns(part).any():  # else another column may take a term's place
        if fits.family.kind == "linear":
            rises = exact
        elif descent.suits(part):
            rises = descent.rises(part, gone, starts, model.n_jobs)
    hard = [i for i, rise in enumerate(rises) if rise is None]
    designs = [without(part.design, removals[i]) for i in hard]
    refits = iter(refit(model, fits, designs, [starts[i] for i in hard]) if hard else ())
    estimated = ~np.isnan(fits.coef)
    return [
        next(refits)
        if rise is None
        else replace(
            fits, deviance=fits.deviance + rise, rank=fits.rank - (slots & estimated).sum(axis=1)
        )
        for rise, slots in zip(rises, gone, strict=True)
    ]


def _totals(records: Sequence[Fits], name: str) -> Floats:
    return np.stack([getattr(fits, name) for fits in records], axis=1)


def _wald_without(model: Model, part: Part, terms: Sequence[int], df: Floats) -> Floats:
    fits, design = part.fits, part.design
    if aliased_columns(part).any():  # then a term's own coefficients are not what it adds
        shares = own_coordinates(part, model.n_jobs)
        smaller = (shares[..., design.term_of_column != t] for t in terms)
        tests = [wald.of_span(fits, own, None, df[:, i]) for i, own in enumerate(smaller)]
    else:
        term = term_of_slot(design, fits)
        tests = [all_zero(fits, term == t, df[:, i]) for i, t in enumerate(terms)]
    return np.stack(tests, axis=1)


def without_each(model: Model, part: Part, terms: Sequence[int]) -> Tests:
    """Test each of some terms, by position, against the whole model."""
    fits, design = part.fits, part.design
    every = np.arange(len(design.terms))[None]
    smaller = _smaller_fits(model, part, [every == t for t in terms])
    deviance, df = _totals(smaller, "deviance"), fits.rank[:, None] - _totals(smaller, "rank")
    caveat = Caveat.side_by_side(
        [
            Caveat.of(fits).adding(own, f"Without {design.terms[t].label}: ")
            for t, own in zip(terms, smaller, strict=True)
        ]
    )
    gain = deviance - fits.deviance[:, None]
    caveat = doubting_peaks(caveat, fits, gain)
    if wald.is_robust(fits):
        test, caveat = wald_test(fits, _wald_without(model, part, terms, df), df, caveat)
    else:
        # R's drop1 scales by the deviance where its anova scales by Pearson's statistic.
        scale = dispersion(replace(fits, pearson=fits.deviance))
        test = deviance_test(fits, gain, df, scale)
    criteria = [likelihood(own) for own in smaller]
    aic, bic = (np.stack([own[name] for own in criteria], axis=1) for name in ("aic", "bic"))
    return Tests({"df": df, "deviance": deviance, "aic": aic, "bic": bic, **test}, caveat)


def in_sequence(model: Model, part: Part, terms: Sequence[int]) -> Tests:
    """Test each term, by position, against the model of those before it. None may be skipped."""
    fits, design = part.fits, part.design
    every = np.arange(len(design.terms))[None]
    steps = [*_smaller_fits(model, part, [every >= t for t in terms]), fits]
    deviance, rank = _totals(steps, "deviance"), _totals(steps, "rank")
    df, gain = np.diff(rank), -np.diff(deviance)
    labels = [design.terms[t].label for t in terms]
    caveats = [
        Caveat.of(after).adding(before, f"Before {label}: ")
        for label, before, after in zip(labels, steps, steps[1:], strict=False)
    ]
    # An estimated scale or a covariance comes from the whole model.
    if fits.family.estimates_scale or wald.is_robust(fits):
        caveats = [Caveat.of(fits).adding(own) for own in caveats]
    caveat = doubting_peaks(Caveat.side_by_side(caveats), fits, gain)
    if wald.is_robust(fits):
        test, caveat = wald_test(fits, wald.in_sequence(part, terms, df), df, caveat)
    else:
        test = deviance_test(fits, gain, df, dispersion(fits))
    df_residual = (residual_df(part) + fits.rank)[:, None] - rank[:, 1:]
    after = {
        "deviance_change": np.maximum(gain, 0),
        "deviance": deviance[:, 1:],
        "df_residual": df_residual,
    }
    return Tests({"df": df, **test, **after}, caveat)
