"""Fit every formula in every window: least squares from running sums, and the rest by stacking."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Bools, Ints
from ..data.grouping import Grouped
from ..data.resampling_limits import MOST_SAMPLED_ROWS, check_memory
from ..data.windows import Windows
from ..design.design import Sample
from ..errors import ArgumentError, TooLargeError
from ..fit_arrays import Status
from ..fitting.fitted import FormulaFits, outcomes_on_different_rows
from ..fitting.specifications import Specifications
from ..formula.parser import Parser
from ..groups import Groups
from ..parallel import thread_map
from ..progress import progress_bar
from ..solvers.bundles import Bundle
from ..solvers.measures import record
from ..solvers.rolling import RollingSolver
from .fits import SomeWindows, WindowFits
from .refitting import Model, Refitter

# A wider design mostly has a factor, of which each window lacks some levels.
_MOST_COLUMNS_FOR_SUMS = 64


def _has_running_sums(model: Model, windows: Windows) -> bool:
    """Return whether a model is least squares on columns that are the same in every window."""
    estimator, data = model.estimator, windows.data
    own_rows = estimator.covariance, estimator.impute, estimator.preprocess
    if not estimator.model_type.is_least_squares or any(own is not None for own in own_rows):
        return False
    parser = Parser(data.table.names, data.not_in_dot, estimator.env)
    others = filter(None, [estimator.subset, *estimator.outcomes])
    variables = [*parser.parse(model.design.formula).variables, *map(parser.expression, others)]
    learns = any(variable.learns for variable in variables)
    return not learns and 0 < len(model.design.columns) <= _MOST_COLUMNS_FOR_SUMS


def _from_running_sums(position: int, model: Model, windows: Windows) -> SomeWindows:
    """Return the fits of those windows that running sums can solve."""
    whole, group, count = model.design, windows.group, len(windows)
    size = len(whole.columns)
    check_memory(f"{count:,} windows", count * (size + 4) ** 2, "Fit fewer groups at a time.")
    model_type, no_rows = model.estimator.model_type, np.empty(0, dtype=np.intp)
    # The design of the windows: each is coded as its group is, and no rows are listed.
    design = replace(
        whole,
        sample=Sample(Groups(no_rows, count)),
        slots=whole.slots[group] if len(whole.slots) > 1 else whole.slots,
        changed=[(text, own[group] if len(own) > 1 else own) for text, own in whole.changed],
    )
    bundle = Bundle(model_type, design.sample).add(design)
    measures = RollingSolver(bundle, whole.sample, windows).solve(model.estimator.n_jobs)
    fits = record(bundle, measures)
    solved = np.flatnonzero(fits.status != Status.FAILED)
    fits = fits if len(solved) == count else fits.take(solved)
    return SomeWindows(position, solved, fits, from_sums=True)


def _check_rows(windows: Windows, ids: Ints) -> None:
    if (rows := int((windows.stop - windows.start)[ids].sum())) > MOST_SAMPLED_ROWS:
        raise TooLargeError(
            f"Windows that are fitted one by one may have {MOST_SAMPLED_ROWS:,} rows together; "
            f"these have {rows:,}. Shorten them, or use plain least squares without aliased terms."
        )


def _from_stacked_rows(
    refitter: Refitter, models: dict[int, Model], windows: Windows, ids: Ints
) -> Iterator[SomeWindows]:
    """Yield the fits of some models, given by their positions, in some windows."""
    _check_rows(windows, ids)
    runs, estimator = windows.chunks(ids), next(iter(models.values())).estimator

    def fit(run: Ints) -> list[FormulaFits]:
        stacked = windows.take(run).samples().stacked()
        return refitter.fit([*models.values()], stacked, 1 if len(runs) > 1 else estimator.n_jobs)

    with progress_bar(len(ids) * len(models), estimator.progress) as advance:
        for run, by_formula in zip(runs, thread_map(fit, runs, estimator.n_jobs), strict=True):
            if run is runs[0]:  # only a fit shows how many of the levels a window has
                kept = len(ids) * sum(fitted.fits.layout.size**2 for fitted in by_formula)
                check_memory(f"{len(ids):,} windows", kept, "Fit fewer groups or terms at a time.")
            for position, fitted in zip(models, by_formula, strict=True):
                fitted.fits.model_type.check_fits(fitted.fits, fitted.design)
                yield SomeWindows(position, run, fitted.fits)
            advance(len(run) * len(models))


def fit_windows(
    data: Grouped, labels: pd.DataFrame, window: Any, min_rows: Any, errors: str, **options: Any
) -> WindowFits:
    """Fit the models in every window, and report on them. `options` are the rest of `fit`'s."""
    if callable(options.get("model")):
        raise ArgumentError("window needs a built-in model; a callable cannot take it.")
    windows = Windows.of(data, window, options.get("order"), min_rows)
    if "HAC" not in map(str, [options.get("cov_type"), *labels.get("cov_type", ())]):
        del options["order"]
    specifications = Specifications.read(labels, windows.data, **options)
    refitter = Refitter(specifications.formulas)
    models = refitter.models(specifications.estimators, windows.data)
    found, stacked = [], {}
    for position, model in enumerate(models):
        if not _has_running_sums(model, windows):
            stacked[position] = model
            continue
        found.append(_from_running_sums(position, model, windows))
        left: Bools = np.ones(len(windows), dtype=bool)
        left[found[-1].windows] = False
        found += _from_stacked_rows(refitter, {position: model}, windows, np.flatnonzero(left))
    if stacked:  # together, so that formulas share their work
        found += _from_stacked_rows(refitter, stacked, windows, np.arange(len(windows)))
    fits = WindowFits(windows, refitter, models, [own for own in found if len(own.windows)])
    fits.labels = specifications.result_labels(fits.by_formula)
    fits.uneven = outcomes_on_different_rows(fits.by_formula)
    fits.report(errors)
    return fits
