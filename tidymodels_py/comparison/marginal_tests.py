"""Tests of type 2 and type 3, as ``car::Anova`` gives them with sum contrasts."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ..adapters.statsmodels.specs import clean_name
from ..arrays import Bools, Floats, diagonal
from ..design.design import Design, Term
from ..design.matrix import Column, column_of, gather
from ..errors import ArgumentError, UnsupportedModelError
from ..fitting.fitted import BatchFits, FormulaFits
from ..stats.coefficients import dispersion
from ..stats.joint import all_zero
from . import wald
from .column_spans import coordinates
from .quadratic import held_at_zero
from .satterthwaite import f_tests, has_f_tests
from .statuses import Statuses
from .term_tests import Smaller, Tests, deviance_test, doubting_peaks, smaller_fits, wald_test
from .terms import margins, term_of_slot


def _without(model: BatchFits, fitted: FormulaFits, removals: Bools) -> Smaller:
    """Return the fits without each of (tests, terms) sets of terms."""
    fits = fitted.fits
    slots = removals[:, term_of_slot(fitted.design, fits)]
    held = [held_at_zero(fits, own[None], fits.coef) for own in slots]
    rises = np.column_stack([rise for _, rise in held])
    return smaller_fits(model, fitted, removals, rises, lambda test: held[test][0])


def _wald(fitted: FormulaFits, removals: Bools, df: Floats) -> Floats:
    """Return the (G, tests) statistics that sets of terms are zero."""
    slots = removals[:, term_of_slot(fitted.design, fitted.fits)]
    tests = [
        all_zero(fitted.fits, own, df[:, i]) if own.any() else 0 * df[:, i]
        for i, own in enumerate(slots)
    ]
    return np.column_stack(tests)


def _tests(model: BatchFits, fitted: FormulaFits, terms: Sequence[int], aside: Bools) -> Tests:
    """Test each term in the model without its (tests, terms) others, on the whole one's scale."""
    fits, design = fitted.fits, fitted.design
    removals = aside | np.eye(len(design.terms), dtype=bool)[terms]
    sets, which = np.unique(np.vstack([removals, aside]), axis=0, return_inverse=True)
    found, (lacking, having) = _without(model, fitted, sets), which.reshape(2, -1)
    tested = found.deviance + found.penalty
    gain = tested[:, lacking] - tested[:, having]
    df = found.rank[:, having] - found.rank[:, lacking]
    prefixes = np.array([f"Without {design.terms[t].label}: " for t in terms], dtype=object)
    statuses = Statuses.side_by_side([Statuses.of(fits)])
    for own in (having, lacking):
        status, message = found.statuses
        statuses = statuses.adding(Statuses(status[:, own], message[:, own]), prefixes)
    statuses = doubting_peaks(statuses, fits, gain)
    if fits.is_robust:
        each = _wald(fitted, sets, fits.rank[:, None] - found.rank)
        test, statuses = wald_test(fits, each[:, lacking] - each[:, having], df, statuses)
    else:
        test = deviance_test(fits, gain, df, dispersion(fits))
    df_residual = fits.model_type.anova_df(fits, design.outcome) + fits.rank
    totals = {
        "deviance_change": np.maximum(gain, 0),
        "deviance": found.deviance[:, having],
        "df_residual": df_residual[:, None] - found.rank[:, having],
    }
    return Tests({"df": df, **test, **totals}, statuses)


def _tests_of_one_fit(
    model: BatchFits, fitted: FormulaFits, terms: Sequence[int], aside: Bools, coded: Design
) -> Tests:
    """Give Wald's tests for a model that cannot be fitted again. `coded` has the tested columns."""
    fits, design = fitted.fits, fitted.design
    if fits.layout.size > len(design.columns):  # further equations, or a dispersion
        raise UnsupportedModelError(
            f"The terms of {fits.model_type} cannot be tested in this way; try hypothesis()."
        )
    estimated = ~np.isnan(fits.coef)
    shares: Floats = np.eye(len(design.columns))
    if coded is not design:
        columns = list(gather(coded.columns, slice(None), design.sample.groups.codes.shape))
        shares = coordinates(design, columns, model.n_jobs).shares
        # Other columns may be aliased in this coding. Such a one has no share in itself.
        estimated = diagonal(coordinates(coded, columns, model.n_jobs).shares) > 0.5
    shares = shares * estimated[:, None]

    def test(removed: Bools) -> Floats:
        gone = removed[design.term_of_column]
        df = 1.0 * estimated[:, gone].sum(axis=1)
        statistic = wald.of_span(fits, shares * ~gone, None, df) if gone.any() else df
        return np.array([df, statistic])

    alone = np.eye(len(design.terms), dtype=bool)[terms]
    each = [test(others | own) - test(others) for own, others in zip(alone, aside, strict=True)]
    df, statistic = np.stack(each, axis=-1)
    statuses = Statuses.side_by_side([Statuses.of(fits)] * len(terms))
    found, statuses = wald_test(fits, statistic, df, statuses)
    blank = dict.fromkeys(["deviance_change", "deviance"], np.full(df.shape, np.nan))
    return Tests({"df": df, **found, **blank, "df_residual": fits.df_residual[:, None]}, statuses)


def type_2(model: BatchFits, fitted: FormulaFits, terms: Sequence[int]) -> Tests:
    """Test each term after all others, apart from the interactions that contain it."""
    aside = margins(fitted.design)[terms]
    if has_f_tests(fitted):
        return f_tests(model, fitted, terms, [own if own.any() else None for own in aside])
    if not fitted.fits.model_type.can_refit:
        return _tests_of_one_fit(model, fitted, terms, aside, fitted.design)
    return _tests(model, fitted, terms, aside)


def _refitted(fitted: FormulaFits, design: Design) -> FormulaFits:
    if design is fitted.design:
        return fitted
    (fits,) = fitted.estimator.refit(fitted.fits, [design], [0 * fitted.fits.coef])
    if fitted.fits.is_robust:
        fitted.estimator.add_covariance(design, fits)
    return replace(fitted, fits=fits, design=design)


def type_3(model: BatchFits, fitted: FormulaFits, terms: Sequence[int]) -> Tests:
    """Test each term after all others, averaged equally over the levels of other factors."""
    design = _sum_coded(fitted.design)
    nothing = np.zeros((len(terms), len(design.terms)), dtype=bool)
    if has_f_tests(fitted):
        columns, statuses = f_tests(model, fitted, terms, coded=design)
    elif fitted.fits.model_type.can_refit:
        fitted = _refitted(fitted, design)
        columns, statuses = _tests(model, fitted, terms, nothing)
    else:
        columns, statuses = _tests_of_one_fit(model, fitted, terms, nothing, design)
    # With an empty cell, there is no average over all levels to test.
    owner = design.term_of_column[:, None] == np.arange(len(design.terms))
    undefined = fitted.fits.aliased_columns @ owner @ margins(design)[terms].T
    for name in ("statistic", "p_value", "deviance_change"):
        columns[name] = np.where(undefined, np.nan, columns[name])
    return Tests(columns, statuses)


def _centred(design: Design, positions: range) -> list[Column]:
    """Return a factor's columns less their means over each group's levels."""
    groups = design.sample.weighted
    values = gather([design.columns[i] for i in positions], slice(None), groups.codes.shape)
    # The rows of one level have the same values, and so the same arbitrary mix of them.
    mix = sum(map(np.multiply, np.random.default_rng(0).random(len(values)), values))
    cells, of_cell, _ = groups.divided(pd.factorize(mix)[0])
    example = np.empty(cells.count + 1, dtype=np.intp)
    example[cells.codes] = np.arange(len(cells.codes))
    for own in values:
        own -= groups.spread(of_cell.mean(own[example[:-1]]))
    return list(map(column_of, values))


#: The positions of each term's columns, by its variables.
_Places = dict[frozenset[str], range]


def _main_effects(term: Term, places: _Places) -> list[frozenset[str]]:
    """Return an interaction's main effects, whose columns it must be the products of."""
    mains = [frozenset([name]) for name in sorted(term.variables)]
    widths = [len(places.get(main, ())) for main in mains]
    if np.prod(widths) != term.width or any(term.variables - m not in places for m in mains):
        raise ArgumentError(
            f"Type 3 tests need an intercept and all the terms below {term.label}, as a * b "
            "gives them. Use type=2."
        )
    return mains


def _has_contrasts(term: Term, design: Design) -> bool:
    """Return whether a term is an interaction whose columns may depend on a factor's coding.

    Those of ``x:z`` do not, nor those of ``a:x`` with no other term of x: each level has a slope.
    """
    others = [own.variables for own in design.terms if own is not term]
    factors = {label.replace("`", "") for label in design.encoder.factors}
    return len(term.variables) > 1 and any(
        clean_name(name).replace("`", "") in factors and term.variables - {name} <= other
        for name in term.variables
        for other in others
    )


def _uncentred(design: Design) -> set[frozenset[str]]:
    """Return the main effects of factors whose columns may not sum to zero."""
    every_row = design.sample.weighted is design.sample.groups  # else a level may have none
    labels = [label for label, f in design.encoder.factors.items() if not (f.centred and every_row)]
    return {term.variables for term in design.terms if term.label in labels}


def _sum_coded(design: Design) -> Design:
    """Return the same model, with interactions of factors whose columns sum to zero."""
    if not design.encoder.factors:
        return design
    starts = np.cumsum([0, *(term.width for term in design.terms)])
    places = {t.variables: range(starts[i], starts[i + 1]) for i, t in enumerate(design.terms)}
    crossed = {
        t.variables: _main_effects(t, places) for t in design.terms if _has_contrasts(t, design)
    }
    factors = _uncentred(design).intersection(itertools.chain(*crossed.values()))
    if not factors:
        return design

    columns = list(design.columns)
    coded = dict(enumerate(columns))
    for main in factors:
        coded.update(zip(places[main], _centred(design, places[main]), strict=True))
    slots = np.broadcast_to(design.slots, (design.sample.groups.count, len(columns))).copy()
    for variables, mains in crossed.items():
        products = itertools.product(*(places[main] for main in mains))
        for position, product in zip(places[variables], products, strict=True):
            columns[position] = Column(tuple(piece for i in product for piece in coded[i].pieces))
            has = (slots[:, product] >= 0).all(axis=1)
            slots[:, position] = np.where(has, design.slots[:, places[variables]].max(), -1)
    return replace(design, columns=columns, slots=slots)
