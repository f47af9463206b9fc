"""Fit a screen. A fit that the quick ways do not find to be `ok` is made as any other is."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats, Ints
from ..data.grouping import Grouped
from ..data.resampling_limits import check_memory
from ..fitting.kept_estimates import KeptEstimates
from ..fitting.specifications import Specifications
from ..fitting.templates import Templates
from ..formula.tokens import outcome_text
from ..progress import progress_bar
from .columns import ScreenColumns
from .fits import ScreenFits
from .plan import Found, Plan, row_marks

#: Fewer combinations than this are no slower as a list of formulas.
FEWEST = 32


def _sound(found: Found, groups: int) -> Found:
    """Keep the combinations that are `ok` in every group."""
    ok = ~found.fits.status.reshape(-1, groups).any(axis=1)
    if ok.all():
        return found
    own = np.flatnonzero(ok.repeat(groups))
    return Found(found.combinations[ok], found.fits.take(own), found.rows[own])


def _quickly(plan: Plan, count: int, advance: Callable[[int], None]) -> Iterator[Found]:
    """Yield the fits of one template that need no design of their own."""
    left, groups = plan.gains(np.arange(count)), plan.data.groups.count
    left[0] = False  # it is fitted by itself, so that errors and warnings name a real formula
    for found in plan.by_sharing(np.flatnonzero(left), advance):
        yield (sound := _sound(found, groups))
        left[sound.combinations] = False
        advance(len(sound.combinations) - len(found.combinations))  # the others are not done
    for found in plan.by_stacking(np.flatnonzero(left)):
        yield _sound(found, groups)
        advance(len(found.combinations))


def _outcomes_on_different_rows(fits: ScreenFits, rows: Floats, templates: Templates) -> list[str]:
    """Return the outcomes whose formulas differ, within a group, in the sums of their `rows`."""
    if (rows == rows[0]).all():
        return []
    rivals: dict[Any, list[int]] = {}
    for position, text in enumerate(fits.labels["formula"].tolist()):
        estimator = fits.estimators[position // templates.count]
        if estimator.model_type.has_likelihood:
            rivals.setdefault((outcome_text(text), estimator.subset), []).append(position)
    rows = np.where(rows > 0, rows, np.nan)
    return [
        outcome
        for (outcome, _), own in rivals.items()
        if len(own) > 1 and (np.fmax.reduce(rows[own]) > np.fmin.reduce(rows[own])).any()
    ]


def fit_screen(
    data: Grouped, templates: Templates, labels: pd.DataFrame, errors: str, **options: Any
) -> ScreenFits | None:
    """Fit the formulas in `labels`, or return None if they are best fitted as a list."""
    count, groups = templates.count, data.groups.count
    if count < FEWEST or not data.groups.member.any():
        return None
    firsts = Specifications.read(labels.iloc[::count], data, **options)
    estimators = firsts.estimators
    if any(own.outcomes or own.model_type.splits_levels for own in estimators):
        return None  # a formula stands for several models
    columns = ScreenColumns(templates, data.table)
    pairs = zip(templates.patterns, estimators, strict=True)
    plans = [Plan.of(pattern, estimator, data, columns) for pattern, estimator in pairs]
    fits = ScreenFits(data, labels, plans, estimators)
    examples = fits.with_designs(np.arange(0, len(labels), count))
    kept = count * sum(fitted.fits.root.size for fitted in examples.by_formula)
    check_memory(f"The fits of {len(labels):,} formulas", kept, "Split the call.")
    fits.estimates = KeptEstimates(
        examples.by_formula, data, labels, examples.n_jobs, examples.progress
    )
    rows = np.zeros((len(labels), groups))
    with progress_bar(len(labels), examples.progress, "formula") as advance:
        for template, plan in enumerate(plans):
            for found in () if plan is None else _quickly(plan, count, advance):
                if len(formulas := template * count + found.combinations):
                    fits.keep(formulas, found.fits)
                    fits.quick[formulas], rows[formulas] = True, found.rows.reshape(-1, groups)
    others: Ints = np.flatnonzero(~fits.quick)
    marks = row_marks(data.table.rows)
    for formula, fitted in zip(others, fits.with_designs(others).by_formula, strict=True):
        fits.keep(np.array([formula]), fitted.fits)
        rows[formula] = fitted.design.sample.weighted.sum(marks)
    fits.estimates.uneven = _outcomes_on_different_rows(fits, rows, templates)
    fits.report(errors)
    return fits
