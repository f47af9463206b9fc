"""`select_terms`: backward selection, with every group on its own path but in the same solves."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from ..adapters import as_model
from ..api import fit_model
from ..argument_types import Data
from ..arrays import Bools, Floats, Ints
from ..design.design import Design
from ..errors import (
    ArgumentError,
    ArgumentTypeError,
    NotFoundError,
    TidyModelsError,
    check_choice,
    check_fraction,
    public,
    suggestion,
)
from ..fit_arrays import FitArrays, Status
from ..fitting.fitted import BatchFits, FormulaFits
from ..fitting.result_index import TableRows
from ..formula.parser import Parser
from ..stats.coefficients import dispersion
from ..stats.summaries import likelihood
from ..tables.columns import Labels, taken
from .information_criteria import check_fit_options, warn_if_robust
from .likelihoods import comparable
from .quadratic import held_at_zero, least_squares_without, relative_change
from .selected_model import Selection, final_model, supports
from .statuses import Statuses, finished
from .term_tests import deviance_test, doubting_peaks, without_each
from .terms import droppable, present, term_labels, term_of_slot, without
from .wald import p_values


@dataclass(frozen=True)
class _Rule:
    """How to pick the next term, and whether to let it go."""

    name: str
    alpha: float
    max_change: float

    @property
    def criterion(self) -> str:
        return "bic" if self.name == "bic" else "aic"

    def pick(self, model: BatchFits, fitted: FormulaFits, candidates: Bools) -> tuple[Ints, Floats]:
        """Return each group's next term, or -1, and its p-value."""
        if self.name == "change":
            merit, p_value = self._by_p_value(fitted)
        else:
            merit, p_value = self._by_criterion(model, fitted, candidates)
        merit = np.where(candidates & (merit > 0), merit, 0)
        # Of equals the last goes first, as it is the last of collinear terms that is aliased.
        best = merit.shape[1] - 1 - merit[:, ::-1].argmax(axis=1)
        return np.where(merit.any(axis=1), best, -1), _at(p_value, best)

    def _by_p_value(self, fitted: FormulaFits) -> tuple[Floats, Floats]:
        # An estimate that is not finite has no test, so it is tried, and judged by the likelihood.
        each = np.where(fitted.fits.limit == 0, p_values(fitted.fits), 1)
        term = term_of_slot(fitted.design, fitted.fits)
        order = np.argsort(term, kind="stable")
        starts = np.searchsorted(term[order], np.arange(len(fitted.design.terms)))
        least = np.fmin.reduceat(each[:, order], starts, axis=1)
        aliased = np.logical_and.reduceat(np.isnan(fitted.fits.coef)[:, order], starts, axis=1)
        return np.where(aliased, np.inf, least * (least > self.alpha)), least

    def _by_criterion(
        self, model: BatchFits, fitted: FormulaFits, candidates: Bools
    ) -> tuple[Floats, Floats]:
        terms = np.flatnonzero(candidates.any(axis=0))
        tests = without_each(model, fitted, terms.tolist()).columns
        now = likelihood(fitted.fits)[self.criterion][:, None]
        gain = np.where(np.isfinite(now), now - tests[self.criterion], 0)
        merit, p_value = np.zeros((2, *candidates.shape))
        merit[:, terms] = np.where(tests["df"] == 0, np.inf, gain)
        p_value[:, terms] = tests["p_value"]
        return merit, p_value

    def judge(
        self, fits: FitArrays, trial: FitArrays, p_value: Floats, change: Floats
    ) -> tuple[Bools, Floats]:
        """Return whether each group's term goes, and the p-value to report."""
        if self.name != "change":
            return ~trial.failed, p_value
        gain, df = (
            fits.model_type.gain_over(trial, fits)[:, None],
            (fits.rank - trial.rank)[:, None],
        )
        ratio = deviance_test(fits, gain, df, dispersion(fits))["p_value"][:, 0]
        p_value = np.where(fits.status == Status.SEPARATION, ratio, p_value)
        return ~trial.failed & ~(p_value <= self.alpha) & ~(change > self.max_change), p_value


def _at(values: Any, positions: Ints) -> Any:
    return values[np.arange(len(positions)), positions]


def _largest_move(
    design: Design, fits: FitArrays, trial: FitArrays, leaving: Bools
) -> dict[str, Any]:
    """Return the columns on the slope, outside the leaving term, that moves most."""
    others = fits.layout.slopes(design.intercept) & ~leaving[:, term_of_slot(design, fits)]
    moves = relative_change(fits, trial.estimates)
    moves[np.isnan(fits.coef) & ~np.isnan(trial.coef)] = np.inf  # it takes the term's place
    moves = np.where(others & ~np.isnan(moves), moves, -1)
    slot = moves.argmax(axis=1)
    moved = _at(moves, slot) >= 0
    columns: dict[str, Any] = {
        "change": np.where(trial.failed, np.nan, np.maximum(_at(moves, slot), 0))
    }
    if fits.level is not None:
        columns["moved_level"] = Labels(np.where(moved, _at(fits.level, slot), -1), fits.levels)
    columns["moved_term"] = Labels(np.where(moved, _at(fits.term, slot), -1), fits.names)
    for name, own in (("estimate", fits), ("estimate_without", trial)):
        columns[name] = np.where(moved, _at(own.estimates, slot), np.nan)
    return columns


def _step_rows(
    position: int, tried: Bools, columns: dict[str, Any], statuses: Statuses
) -> TableRows:
    groups = np.flatnonzero(tried)
    rows = {name: taken(column, groups) for name, column in columns.items()}
    return TableRows(position, groups, rows, statuses.status[groups], statuses.message[groups])


def _no_steps(position: int, groups: Bools, fits: FitArrays, rule: _Rule) -> TableRows:
    """Return a row of NaN for each of these groups. It also sets the order of the columns."""
    text, number = Labels(np.full(len(fits), -1), []), np.full(len(fits), np.nan)
    columns = {"term": text, "p_value": number, "change": number, "decision": text}
    columns |= {"moved_level": text} if fits.level is not None else {}
    columns |= {"moved_term": text, "estimate": number, "estimate_without": number}
    return _step_rows(position, groups, {**columns, rule.criterion: number}, Statuses.of(fits))


def _select(
    model: BatchFits, position: int, rule: _Rule, keep: Bools
) -> tuple[Bools, list[TableRows]]:
    """Return one formula's (G, terms) remaining terms, and its steps."""
    fitted = model.by_formula[position]
    full, fits, needed = fitted.design, fitted.fits, supports(fitted.design)
    gone, tried = np.zeros((2, len(fits), len(full.terms)), dtype=bool)
    going, sections = ~fits.failed, []
    while True:
        design = without(full, gone)
        candidates = droppable(design, needed) & ~tried & ~keep & going[:, None]
        if not candidates.any():
            break
        term, p_value = rule.pick(
            model, replace(fitted, fits=fits, design=design.in_groups(going)), candidates
        )
        if not (going := term >= 0).any():
            break
        leaving = term[:, None] == np.arange(len(full.terms))
        smaller = without(design, leaving).in_groups(going)
        slots = leaving[:, term_of_slot(full, fits)]
        if (
            fits.model_type.has_quadratic_deviance
            and (fits.status[~fits.failed] == Status.OK).all()
        ):
            trial = least_squares_without(fits, slots)
            trial.fail(~going, "")
        else:
            trial = fitted.estimator.refit(
                fits, [smaller], [held_at_zero(fits, slots, fits.coef)[0]]
            )[0]
        # With all groups' rows, so that the kind of covariance stays that of `fits`.
        fitted.estimator.add_covariance(replace(smaller, sample=design.sample), trial)
        move = _largest_move(full, fits, trial, leaving)
        drop, p_value = rule.judge(fits, trial, p_value, move["change"])
        columns = {
            "term": term_labels(full, term),
            "p_value": p_value,
            "decision": Labels(drop.astype(np.intp), ["kept", "dropped"]),
            **move,
            rule.criterion: likelihood(trial)[rule.criterion],
        }
        statuses = Statuses.of(fits).adding(trial, "Without the term: ")
        statuses = doubting_peaks(statuses, fits, fits.model_type.gain_over(trial, fits))
        sections.append(_step_rows(position, going, columns, statuses))
        tried, gone = tried | leaving, gone | (leaving & drop[:, None])
        fits = fits.replaced(drop, trial)
    idle = np.asarray(~tried.any(axis=1) & model.is_batch)
    return present(full) & ~gone, [_no_steps(position, idle, fitted.fits, rule), *sections]


def _protected(fitted: FormulaFits, keep: Any) -> Bools:
    """Return the terms that `keep` names, by label or as the formula writes them."""
    names = list(keep) if isinstance(keep, Iterable) and not isinstance(keep, str) else [keep]
    design = fitted.design
    parser = Parser(design.table.names, env=fitted.estimator.env)
    result = np.zeros(len(design.terms), dtype=bool)
    for name in map(str, names):
        found = [name == term.label for term in design.terms]
        if not any(found):
            with suppress(TidyModelsError):  # then it is no term, and the error below says so
                written = parser.terms(name)
                wanted = {frozenset(variable.text for variable in term) for term in written}
                found = [term.variables in wanted for term in design.terms]
        if not any(found):
            labels = [term.label for term in design.terms]
            raise NotFoundError(f"keep has {name!r}, which is no term. {suggestion(name, labels)}")
        result |= found
    return result


def _check_criterion(model: BatchFits, rule: _Rule) -> None:
    fits = model.by_formula[0].fits
    warn_if_robust(fits)
    usable = fits.status < Status.SATURATED
    if usable.any() and not np.isfinite(likelihood(fits)["aic"][usable]).any():
        raise ArgumentError(
            f"rule={rule.name!r} needs a finite likelihood, which this {fits.model_type} lacks. "
            "Use rule='change'."
        )


@public
def select_terms(
    data: Data,
    formula: str,
    *,
    rule: str = "change",
    alpha: float = 0.05,
    max_change: float = 0.25,
    keep: str | Iterable[str] | None = None,
    **options: Any,
) -> Selection:
    """Simplify a model by dropping terms one at a time, always on the same rows.

    A term that is part of a remaining interaction stays. Each group, and each level of a
    one-vs-rest model, makes its own choices.

    Parameters
    ----------
    data, formula
        As in `fit`, with one formula: the largest model.
    rule : {"change", "aic", "bic"}
        ``"change"`` takes the untested term whose smallest p-value is largest and above `alpha`,
        and drops it unless another slope then moves by more than `max_change` of its value.
        ``"aic"`` and ``"bic"`` drop the term that lowers the criterion most, as R's ``step`` does.
    alpha, max_change : float
        The limits of ``rule="change"``.
    keep : str or list of str, optional
        Terms that stay whatever the rule says.
    **options
        Those of `fit`, for a built-in model.

    Returns
    -------
    Selection
        It has ``.model``, ``.formula`` and ``.steps``. The steps are ``term p_value change
        decision [moved_level] moved_term estimate estimate_without aic fit_status fit_message``:
        ``moved_term`` is the slope that moves most, and ``aic`` (or ``bic``) is without the term.

    Examples
    --------
    >>> import tidymodels_py as tm
    >>> chosen = tm.select_terms(tm.datasets.mtcars(), "mpg ~ wt + hp + drat + vs")
    >>> chosen.formula
    'mpg ~ wt + hp'
    >>> chosen.steps[["term", "p_value", "change", "decision", "moved_term"]].round(2)
       term  p_value  change decision moved_term
    0    vs     0.39     0.2  dropped         hp
    1  drat     0.20     0.2  dropped         wt
    """
    check_choice("rule", rule, ["change", "aic", "bic"])
    check_fraction("alpha", alpha)
    if isinstance(max_change, bool) or not isinstance(max_change, Real) or not max_change >= 0:
        raise ArgumentError(f"max_change must be a number, 0 or more; got {max_change!r}.")
    if not isinstance(formula, str):
        raise ArgumentTypeError(
            f"formula must be one text, such as 'y ~ .'; got {type(formula).__name__}."
        )
    check_fit_options("select_terms", options)
    full = as_model(fit_model(data, formula, **options), "select_terms")
    model = comparable(full)
    how, protected = (
        _Rule(rule, alpha, max_change),
        _protected(model.by_formula[0], () if keep is None else keep),
    )
    if rule != "change":
        _check_criterion(model, how)
    kept, steps = zip(
        *(_select(model, i, how, protected) for i in range(len(model.by_formula))), strict=True
    )
    final = final_model(full, kept)
    return Selection(final, finished(model, [section for own in steps for section in own]))
