"""`anova` and `drop1`: tests of whole terms, and of one model against another."""

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ..adapters import as_model
from ..arrays import Bools, Floats
from ..callables.each_result import answered
from ..errors import ArgumentError, public
from ..fit_arrays import FitArrays, Status
from ..fitting.fitted import BatchFits, FormulaFits
from ..stats.coefficients import dispersion
from ..tables.columns import Labels
from . import wald
from .column_spans import own_coordinates
from .likelihoods import comparable, of_one_type, refitted
from .marginal_tests import type_2, type_3
from .nesting import Pair, nested, paired
from .satterthwaite import f_tests, has_f_tests
from .selected_model import SelectedBatch, formulas_by_fit
from .statuses import Statuses, finished, listed_rows
from .term_tests import (
    Tests,
    deviance_test,
    doubting_peaks,
    in_sequence,
    in_subspaces,
    wald_test,
    without_each,
)
from .terms import droppable, margins, present, term_labels

_DROP1 = ("df", "deviance", "aic", "statistic", "p_value")
_SEQUENTIAL = ("df", "statistic", "p_value", "deviance_change", "deviance", "df_residual", "test")


def _classical(fitted: FormulaFits) -> FormulaFits:
    """Return the fits without the robust errors that only some groups' weights called for."""
    return replace(fitted, fits=fitted.fits.as_classical())


def _either(where: Bools, chosen: Tests, other: Tests) -> Tests:
    """Take some groups' tests from `chosen`, and the rest from `other`."""
    rows, columns = where[:, None], {}
    for name, own in chosen.columns.items():
        if isinstance(own, Labels):  # each has one name for all its tests
            columns[name] = Labels(1 * rows, [*other.columns[name].values, *own.values])
        else:
            columns[name] = np.where(rows, own, other.columns[name])
    both = zip(chosen.statuses, other.statuses, strict=True)
    return Tests(columns, Statuses(*(np.where(rows, *pair) for pair in both)))


def _term_table(
    model: BatchFits,
    wanted: Callable[[FormulaFits], Bools],
    tests: Callable[[BatchFits, FormulaFits, Sequence[int]], Tests],
    names: Callable[[FormulaFits], Sequence[str]],
) -> pd.DataFrame:
    """Return the columns `names` of the tests of each formula's (G, terms) wanted terms."""
    sections = []
    for position, fitted in enumerate(model.by_formula):
        listed = wanted(fitted)
        terms = np.flatnonzero(listed.any(axis=0))
        if len(terms):
            made = tests(model, fitted, terms.tolist())
            if (plain := fitted.fits.keeps_classical).any():
                made = _either(plain, tests(model, _classical(fitted), terms.tolist()), made)
            found, statuses = made
        else:
            found = {**dict.fromkeys(names(fitted), np.empty(0)), "test": Labels(terms, [])}
            statuses = Statuses(terms, np.empty(0, dtype=object))
        columns = {"term": term_labels(fitted.design, terms)}
        columns |= {name: found[name] for name in names(fitted)}
        sections.append(listed_rows(model, position, listed[:, terms], columns, statuses))
    return finished(model, sections)


def _read(value: object, verb: str, any_type: bool = False) -> BatchFits:
    """Return a model's fits; those of another library as `fit` would make them, if it can."""
    model = as_model(value, verb, any_type=True)
    by_formula = [own.fits.model_type.as_built_in() or own for own in model.by_formula]
    return as_model(replace(model, by_formula=by_formula), verb, any_type)


def _dropping(model: BatchFits, fitted: FormulaFits, terms: Sequence[int]) -> Tests:
    """Test each of some terms against the whole model, in the way that suits its type."""
    if not fitted.fits.model_type.can_refit:
        columns, statuses = type_2(model, fitted, terms)
        return Tests({**columns, "aic": np.nan}, statuses)
    columns, statuses = without_each(model, refitted(fitted), terms)
    if has_f_tests(fitted):
        of_likelihood = {name: columns[name] for name in ("deviance", "aic")}
        columns = f_tests(model, fitted, terms).columns | of_likelihood
    return Tests(columns, statuses)


def _adding(model: BatchFits, fitted: FormulaFits, terms: Sequence[int]) -> Tests:
    """Test each of some terms after those before it, in the way that suits the model's type."""
    if not has_f_tests(fitted):
        return in_sequence(model, fitted, terms)
    return f_tests(model, fitted, terms, [np.arange(len(fitted.design.terms)) > t for t in terms])


@public
def drop1(model: object) -> pd.DataFrame:
    """Test each term by leaving it out, as R's ``drop1`` does.

    A term that is part of an interaction is not tested. The smaller models keep the rows and the
    other columns of the whole one, and a term goes from every level of the outcome at once.

    Parameters
    ----------
    model : statsmodels result, Fit or Batch
        Any built-in model, or its like from statsmodels.

    Returns
    -------
    DataFrame
        ``term df deviance aic statistic p_value test fit_status fit_message``. ``deviance`` and
        ``aic`` are those of `glance` without the term. The test is F where the scale is estimated
        and else the likelihood ratio. It is Wald's with a robust covariance, and for a model that
        cannot be fitted again, such as a GEE. A mixed model has lmerTest's F, on ``df_residual``
        degrees of freedom, and the ``deviance`` and ``aic`` of maximum likelihood.

    Examples
    --------
    >>> import tidymodels_py as tm
    >>> cars = tm.datasets.mtcars()
    >>> table = tm.drop1(tm.fit(cars, "mpg ~ wt * hp + factor(cyl)"))
    >>> table[["term", "df", "statistic", "p_value"]].round(3)
              term  df  statistic  p_value
    0  factor(cyl)   2      0.372    0.693
    1        wt:hp   1      7.136    0.013
    """

    def wanted(fitted: FormulaFits) -> Bools:
        return droppable(fitted.design, margins(fitted.design))

    def names(fitted: FormulaFits) -> Sequence[str]:
        return (*_DROP1, "df_residual", "test") if has_f_tests(fitted) else (*_DROP1, "test")

    return answered(model, "drop1", lambda own: _term_table(own, wanted, _dropping, names), _read)


def _robust_test(
    pair: Pair, shares: Floats, df: Floats, statuses: Statuses, n_jobs: int | None
) -> Tests:
    fits = pair.second.fits
    if not fits.is_robust:
        raise ArgumentError(
            f"Of {pair.names()}, only the smaller has a {pair.first.fits.cov_type} covariance. "
            "A robust test uses that of the larger: fit both with it, or neither."
        )
    if (df[:, 0] > fits.total_rank - pair.first.fits.total_rank).any():
        raise ArgumentError(
            f"{pair.names()} differ in a dispersion, which a {fits.cov_type} covariance cannot "
            "test. Fit both without it."
        )
    shares = own_coordinates(pair.second, n_jobs) @ shares
    statistic = wald.of_span(fits, shares[..., :-1], shares[..., -1], df[:, 0])
    return wald_test(fits, statistic[:, None], df, statuses)


def _penalised_gain(
    pair: Pair, shares: Floats, statuses: Statuses, n_jobs: int | None
) -> tuple[Floats, Statuses]:
    """Fit the smaller model under the larger's penalty, since their own do not compare."""
    if shares[pair.usable, :, -1].any():
        raise ArgumentError(f"{pair.names()} are penalised, so they need the same offset.")
    directions = own_coordinates(pair.second, n_jobs) @ shares[..., :-1]
    inner = in_subspaces(pair.second, directions, np.ones((1, directions.shape[2]), bool), n_jobs)
    gain = inner.deviance + inner.penalty - pair.second.fits.deviance[:, None]
    stalled = inner.statuses.status[:, 0] > statuses.status
    return gain, statuses.marking(stalled, Status.NOT_CONVERGED, "The test did not converge.")


def _pair_test(
    model: BatchFits, before: FormulaFits, fitted: FormulaFits, largest: FitArrays
) -> Tests:
    """Test a model against the one before it. As in R, an F test has the largest's scale."""
    pair, shares = nested(paired(model, before, fitted), model.n_jobs)
    small, large, statuses = pair.first.fits, pair.second.fits, Statuses.of(fitted.fits)
    robust = small.is_robust or large.is_robust
    for other in pair[:2]:
        statuses = statuses.adding(other.fits, f"In {other.design.formula[:200]!r}: ")
    if largest.model_type.estimates_scale and not robust:
        statuses = statuses.adding(largest, "In the largest model: ")
    fewer, more = (own.model_type.parameter_count(own) for own in (small, large))
    df = (more - fewer)[:, None]
    gain = large.model_type.gain_over(small, large)[:, None]
    if large.model_type.is_penalised and not robust:
        gain, statuses = _penalised_gain(pair, shares, statuses, model.n_jobs)
    statuses = doubting_peaks(Statuses.side_by_side([statuses]), large, gain)
    if robust:
        columns, statuses = _robust_test(pair, shares, df, statuses, model.n_jobs)
    else:
        columns = deviance_test(largest, gain, df, dispersion(largest))
    made = Tests({"df": df, **columns}, statuses)
    if (plain := large.keeps_classical & (small.keeps_classical | (not small.is_robust))).any():
        return _either(
            plain, _pair_test(model, _classical(before), _classical(fitted), largest), made
        )
    return made


def _chain(model: BatchFits, by_formula: Sequence[FormulaFits]) -> list[Tests]:
    """Test each formula against the one before it. The first has no test."""
    largest = max(by_formula, key=lambda fitted: np.nansum(fitted.fits.rank)).fits
    blank = {"df": np.nan, "statistic": np.nan, "p_value": np.nan}
    first = Tests(
        {**blank, "test": Labels(np.full(1, -1), [])},
        Statuses.side_by_side([Statuses.of(by_formula[0].fits)]),
    )
    return [first, *(_pair_test(model, *two, largest) for two in itertools.pairwise(by_formula))]


def _joined(models: Sequence[BatchFits]) -> BatchFits:
    """Return one batch of all the models' formulas, with those to compare next to each other."""
    first, labels = models[0], []
    for model in models:
        by_formula = model.by_formula
        keys = model.data.keys.astype(object)
        if len(by_formula) != len(first.by_formula) or not keys.equals(
            first.data.keys.astype(object)
        ):
            raise ArgumentError(
                "Batches are compared fit by fit, so they need the same groups in the same order, "
                "and as many formulas or outcome levels."
            )
        formulas = pd.DataFrame({"formula": [fitted.design.formula for fitted in by_formula]})
        labels.append(formulas if model.labels is None else model.labels)
    order = np.arange(len(models) * len(first.by_formula)).reshape(len(models), -1).T.ravel()
    by_formula = [fitted for model in models for fitted in model.by_formula]
    table = pd.concat(labels, ignore_index=True).take(order)
    texts = np.concatenate([formulas_by_fit(model) for model in models])[order]
    by_formula = [by_formula[i] for i in order]
    return SelectedBatch(by_formula, first.data, table, first.n_jobs, formulas=texts)


def _comparison(models: Sequence[BatchFits]) -> pd.DataFrame:
    joined, sections = comparable(_joined(models)), []
    every = np.ones((joined.data.groups.count, 1), dtype=bool)
    for start in range(0, len(joined.by_formula), len(models)):
        by_formula = of_one_type(joined.by_formula[start : start + len(models)])
        for i, (fitted, tests) in enumerate(
            zip(by_formula, _chain(joined, by_formula), strict=True)
        ):
            own = {
                "df_residual": fitted.fits.model_type.anova_df(fitted.fits, fitted.design.outcome),
                "deviance": fitted.fits.deviance,
            }
            columns = {**{n: values[:, None] for n, values in own.items()}, **tests.columns}
            sections.append(listed_rows(joined, start + i, every, columns, tests.statuses))
    return finished(joined, sections)


@public
def anova(*models: object, type: int = 1) -> pd.DataFrame:
    """Test nested models against each other, or one model's terms in turn, as R's ``anova`` does.

    Parameters
    ----------
    *models : statsmodels results, Fits or Batches
        Built-in models or their like from statsmodels, or one list of them. Several must have the
        same outcome, rows, weights and family, and each must contain the one before it or lie
        within it. Batches are compared fit by fit. A mixed model may be compared with a linear
        one, and a negative binomial model with a Poisson one.
    type : {1, 2, 3}
        For one model, what a term is tested after: the terms before it; all others but the
        interactions that contain it; or all others. Types 2 and 3 are those of ``car::Anova``.
        Type 3 uses sum contrasts, whatever the fit's were. Both take models that cannot be fitted
        again too, such as those with instruments, and then give Wald tests.

    Returns
    -------
    DataFrame
        For several models, ``formula df_residual deviance df statistic p_value``, each tested
        against the one before. For one, ``term df statistic p_value deviance_change deviance
        df_residual``, each term tested after those before. Both end with ``test fit_status
        fit_message``. The test is F where the scale is estimated and else the likelihood ratio;
        with a robust covariance it is Wald's. The terms of one mixed model get lmerTest's F tests.

    Examples
    --------
    >>> import tidymodels_py as tm
    >>> small, large = (tm.fit(tm.datasets.mtcars(), f) for f in ["mpg ~ wt", "mpg ~ wt + hp"])
    >>> tm.anova(small, large)[["formula", "deviance", "df", "statistic"]].round(2)
             formula  deviance   df  statistic
    0       mpg ~ wt    278.32  NaN        NaN
    1  mpg ~ wt + hp    195.05  1.0      12.38
    >>> tm.anova(large)[["term", "df", "statistic"]].round(2)
      term  df  statistic
    0   wt   1     126.04
    1   hp   1      12.38
    """
    given = models[0] if len(models) == 1 and isinstance(models[0], list | tuple) else models
    if not given:
        raise ArgumentError("anova() needs a model, or several nested ones.")
    type = {"I": 1, "II": 2, "III": 3}.get(str(type), type)  # as car::Anova spells them
    if type not in (1, 2, 3):
        raise ArgumentError(f"type must be 1, 2 or 3; got {type!r}.")
    if len(given) > 1:
        if type != 1:
            raise ArgumentError("type is for the terms of one model, and not for several models.")
        return _comparison([_read(model, "anova") for model in given])
    tests = {1: _adding, 2: type_2, 3: type_3}[type]

    def table(own: BatchFits) -> pd.DataFrame:
        return _term_table(own, lambda fitted: present(fitted.design), tests, lambda _: _SEQUENTIAL)

    return answered(given[0], "anova", table, functools.partial(_read, any_type=type != 1))
