"""`cross_validate`."""

import itertools
from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..api import FIT_OPTIONS
from ..argument_types import ColumnNames, Data, Formulas
from ..arrays import Ints
from ..callables.fitting import CallableEstimator
from ..data.grouping import Grouped, group
from ..data.resampling_limits import check_memory, check_samples
from ..data.samples import chunks
from ..data.table import named_column
from ..design.design import Design
from ..design.preparation import complete_for_all
from ..design.subsets import filtered
from ..errors import (
    ArgumentError,
    DataError,
    FitError,
    check_choice,
    check_count,
    check_options,
    generator,
    public,
)
from ..fitting.specifications import Specifications, read_formulas, refuse_option_columns
from ..fitting.templates import filled_in
from ..groups import Groups
from ..parallel import thread_map, worker_count
from ..progress import progress_bar
from ..verbs.dispatch import options_of
from .callable_models import CalledRefitter, scored_formulas, scoring_estimator
from .folds import given_folds, random_folds
from .held_out import Refitter
from .outcomes import Target, read_target
from .result import CrossValidation
from .splitters import is_splitter, split_folds

#: Fitting a transformer or a callable costs about as much as fitting this many rows does.
_PYTHON_ROWS = 5_000
#: The largest design, in numbers, of which each thread may hold one.
_THREAD_CELLS = 10_000_000


def _check_estimator(options: dict[str, Any]) -> None:
    """Refuse the options of `fit`, from the call or a frame of formulas, that have no use here."""
    if options.get("subset") is not None:
        raise ArgumentError("All formulas share the folds, so give subset= in the call.")
    for name in ("cluster", "cov_type"):
        if options.get(name) is not None:
            raise ArgumentError(
                f"{name} changes no prediction. To hold out whole clusters, use groups=."
            )


def _check_options(options: dict[str, Any]) -> None:
    _check_estimator(options)
    check_options("cross_validate", options, [*FIT_OPTIONS, *options_of(cross_validate)[1:-1]])
    check_choice("errors", options.get("errors", "record"), ["record", "raise"])


def _check_folds(folds: Any, repeats: Any, strata: Any, groups: Any) -> None:
    check_count("repeats", repeats)
    if isinstance(folds, str):
        if repeats != 1 or strata is not None or groups is not None:
            raise ArgumentError(
                f"folds={folds!r} fixes the folds, so leave out repeats, strata and groups."
            )
    elif is_splitter(folds) or isinstance(folds, list | tuple | Iterator):
        if repeats != 1 or (strata is not None and not is_splitter(folds)):
            raise ArgumentError(
                "folds gives the splits, so leave out repeats and strata, or use a splitter such "
                "as RepeatedStratifiedKFold."
            )
    elif not isinstance(folds, int | np.integer) or folds < 2:
        got = repr(folds) if np.isscalar(folds) or isinstance(folds, type) else type(folds).__name__
        raise ArgumentError(
            "folds must be a whole number, 2 or more, the name of a column of fold labels, or a "
            f"scikit-learn splitter such as KFold(5); got {got}."
        )


def _read_data(data: Any, by: Any, folds: Any, groups: Any) -> Grouped:
    """Read the data, and keep the columns of folds and clusters out of a formula's ``.``."""
    grouped = group(data, by, copy=True)
    if not grouped.groups.member.any():
        raise DataError("data has no rows to cross-validate.")
    own = {"folds": folds if isinstance(folds, str) else None, "groups": groups}
    names = [named_column(grouped.table, *pair) for pair in own.items() if pair[1] is not None]
    return replace(grouped, not_in_dot=(*grouped.not_in_dot, *names))


def _scored_as(target: Target, design: Design) -> tuple[Any, ...]:
    """Return what two models must share for their metrics to mean the same."""
    estimator, strata = target.estimator, design.parts.strata
    return (
        type(target),
        estimator.model_type.splits_levels,
        estimator.weights,
        strata and strata.label,
    )


def _read_outcomes(
    data: Grouped, models: Specifications, event: Any
) -> tuple[list[Target], Groups, int]:
    """Return each formula's outcome, the rows complete for all, and the widest design's columns.

    The whole data decide which rows are complete and how the outcome is coded, and no more.
    """
    made = itertools.chain(*models.designs(data, common_rows=True).values())
    positions, designs = zip(*sorted(made, key=lambda pair: pair[0]), strict=True)
    if not any(design.sample.groups.member.any() for design in designs):
        first = designs[0]
        if not data.has_keys or models.estimators[0].model_type.predicts_levels:
            raise FitError(f"Cannot fit {first.formula!r}: {first.sample.failure[0]}")
    targets = [
        read_target(position, design, models.estimators[position], event)
        for position, design in zip(positions, designs, strict=True)
    ]
    if len(set(map(_scored_as, targets, designs))) > 1:
        raise ArgumentError(
            "The formulas would be scored in different ways: they need the same weights and "
            "strata, and one kind of outcome. Call cross_validate for each, with the same folds."
        )
    return targets, complete_for_all(designs, data.groups), max(len(d.columns) for d in designs)


def _default_strata(data: Grouped, splitter: Any, target: Target) -> str | None:
    """Return the outcome's column, which a splitter gets as its ``y``."""
    if target.label in data.table.names:
        return target.label
    if "Stratified" in type(splitter).__name__:
        raise ArgumentError(f"{target.label} is no column, so name the strata in strata=.")
    return None


def _check_size(data: Grouped, targets: list[Target], repeats: int, counts: Ints) -> None:
    """Refuse too many repeats of the groups' `counts` of folds."""
    rows = data.table.rows
    check_samples("folds times repeats", repeats * int(counts.max()), rows)
    # Each row has its fold and its predictions, and each fit a dozen metrics and counts.
    numbers = rows * (1 + sum(target.width for target in targets))
    numbers += 12 * len(targets) * int(counts.sum())
    remedy = "Lower repeats, or take fewer formulas at once."
    check_memory("The held-out predictions and scores", repeats * numbers, remedy)


def _seeded(transformer: Any, random: np.random.Generator) -> Any:
    """Return a copy of a transformer in which every step without a random state has one."""
    from sklearn.base import clone

    unset = [
        name
        for name, value in transformer.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    ]
    return clone(transformer).set_params(**dict.fromkeys(unset, int(random.integers(2**32))))


def _run(refitter: Refitter, width: int) -> tuple[list[Any], dict[str, Any]]:
    """Return each target's predictions, and the (targets, repeats, folds) columns of the fits.

    `width` is the most columns that a design has.
    """
    estimator, folds, targets = refitter.estimator, refitter.folds, refitter.targets
    repeats, rows = folds.of_row.shape
    cost = rows * -(-len(targets) // 16)
    if refitter.in_python:
        cost += _PYTHON_ROWS * len(folds.counts)
    runs = chunks(repeats * int(folds.counts.max()), cost)
    # Threads take a run each where memory allows; else they share the work of one fit.
    across = rows * (width + 4) <= _THREAD_CELLS and len(runs) > 1 and not refitter.in_python
    inner = refitter.models.changed(n_jobs=1 if across else estimator.n_jobs, progress=False)
    work = replace(refitter, models=inner)
    shape = len(targets), repeats, int(folds.counts.sum())
    predicted = [np.full((repeats, rows, target.width), np.nan) for target in targets]
    columns: dict[str, Any] = {}
    with progress_bar(int(np.prod(shape)), estimator.progress) as advance:
        for result in thread_map(work, runs, estimator.n_jobs) if across else map(work, runs):
            for position, scored in enumerate(result.scored):
                predicted[position][result.rows] = scored.predicted
                for name, values in scored.columns.items():
                    if name not in columns:
                        # Two classes have other metrics than three, so a formula may lack some.
                        blank = np.nan if values.dtype.kind == "f" else 0
                        columns[name] = np.full(shape, blank, dtype=values.dtype)
                    columns[name][position][result.fits] = values
            advance(len(targets) * len(result.fits[0]))
    return predicted, columns


@public
def cross_validate(
    data: Data,
    formulas: Formulas,
    *,
    folds: Any = 10,
    repeats: int = 1,
    strata: ColumnNames = None,
    groups: str | None = None,
    impute: Any = None,
    preprocess: Any = None,
    event: Hashable = None,
    seed: int | np.random.Generator | None = None,
    **options: Any,
) -> CrossValidation:
    """Score formulas on rows that they were not fitted to, all on the same folds and rows.

    Parameters
    ----------
    data, formulas
        As in `fit`. Each group of grouped data is cross-validated on its own. The models may be of
        several kinds, such as linear and mixed, but need the same weights and kind of outcome.
    folds : int, str, splitter or list
        The number of folds, the column that holds each row's fold, a scikit-learn splitter such
        as ``TimeSeriesSplit(5)``, or (train, test) pairs of row positions.
    repeats : int
        How many times to draw the folds. Folds times repeats may be a million at most.
    strata : str or list of str, optional
        Columns whose mix each fold keeps. Numbers with over 20 values count by their quartile.
    groups : str, optional
        A column, such as a patient's number, whose rows are held out together.
    impute, preprocess
        As in `fit`. They learn from each fold's training rows alone, as the formulas' terms do.
    event : optional
        The positive class; by default the last of two. Of more, it is judged against the rest.
    seed : int or numpy.random.Generator, optional
        The same seed gives the same result for any ``n_jobs``.
    **options
        ``by``, ``model``, ``family``, ``link``, ``weights``, ``offset``, ``reference``, ``env``,
        ``each``, ``reml``, ``ties``, ``errors``, ``n_jobs`` and ``progress``, as in `fit`. Weights
        count in the metrics too. ``subset`` filters the data before the folds are dealt.

    Returns
    -------
    CrossValidation
        Its `tidy` has the metrics of each fold, `glance` their means and standard errors, and
        `augment` the held-out predictions.

    Examples
    --------
    >>> import tidymodels_py as tm
    >>> cars = tm.datasets.mtcars().assign(k=[1, 2, 3, 4] * 8)
    >>> result = tm.cross_validate(cars, ["mpg ~ wt", "mpg ~ wt + hp"], folds="k")
    >>> result.glance()[["formula", "rmse", "rmse_std_error", "n_folds"]].round(2)
             formula  rmse  rmse_std_error  n_folds
    0       mpg ~ wt  3.27            0.22        4
    1  mpg ~ wt + hp  2.88            0.18        4
    """
    formulas = filled_in(formulas, options, data)
    subset = options.pop("subset", None)
    _check_options(options)
    _check_folds(folds, repeats, strata, groups)
    if subset is not None and isinstance(folds, list | tuple | Iterator):
        raise ArgumentError(
            "folds gives positions, which a subset would move. Filter the data first."
        )
    random = generator(seed)
    by, errors = options.pop("by", None), options.pop("errors", "record")
    options |= {"impute": impute, "preprocess": preprocess}
    labels = read_formulas(formulas)
    grouped = filtered(_read_data(data, by, folds, groups), subset, options.get("env"))
    called, texts = None, labels["formula"].tolist()
    if callable(options.get("model")):
        refuse_option_columns(labels, grouped)
        called = CallableEstimator.from_options(grouped, texts, **options)
        readable = scored_formulas(grouped, texts, called)
        models = Specifications(
            labels, texts, [scoring_estimator(grouped, texts[0], called)] * len(texts)
        )
        scored = replace(models, formulas=readable)
    else:
        scored = models = Specifications.read(labels, grouped, **options)
        for own in set(models.estimators):
            _check_estimator(own.options)
    worker_count(models.estimators[0].n_jobs)

    labels, (targets, complete, width) = models.labels, _read_outcomes(grouped, scored, event)
    if models.estimators[0].model_type.splits_levels:
        positions, levels = zip(*(target.key for target in targets), strict=True)
        labels = labels.take(list(positions)).reset_index(drop=True).assign(y_level=levels)

    check = partial(_check_size, grouped, targets)
    if isinstance(folds, str):
        plan = given_folds(grouped, folds)
        check(1, plan.counts)
    elif isinstance(folds, int | np.integer):
        plan = random_folds(
            grouped, complete, int(folds), int(repeats), strata, groups, random, check
        )
    else:
        strata = _default_strata(grouped, folds, targets[0]) if strata is None else strata
        plan = split_folds(grouped, folds, strata, groups, None if seed is None else random, check)
    if seed is not None and hasattr(preprocess, "set_params"):
        models = models.changed(preprocess=_seeded(preprocess, random))
    job = grouped, models, targets, plan, complete.member
    refitter = CalledRefitter(*job, called) if called else Refitter(*job)
    predicted, columns = _run(refitter, width)
    rest = [columns.pop(name) for name in ("n", "n_unscored", "fit_status", "fit_message")]
    kinds = dict.fromkeys(str(own.model_type) for own in dict.fromkeys(models.estimators))
    model = "a callable model" if called else "; ".join(kinds)
    result = CrossValidation(
        grouped, labels, targets, plan, model, complete.member, predicted, columns, *rest
    )
    result.report(errors)
    return result
