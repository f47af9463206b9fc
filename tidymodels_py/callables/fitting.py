"""`fit` and `batch_fit` for a callable model."""

import inspect
from collections.abc import Callable
from contextlib import closing
from typing import Any

import numpy as np
import pandas as pd

from ..data.grouping import Grouped
from ..errors import ArgumentError, ArgumentTypeError, FitError
from ..fit_arrays import Status
from ..progress import progress_bar
from ..stats.adjust import check_method
from ..verbs.augment import augment
from . import (
    each_result,  # noqa: F401  (registers its methods)
    schedule,
)
from .inputs import Request, plain_frame, read_requests
from .job import Job, Report
from .namespace import formula_names, innermost
from .results import CallableFits
from .tables import augmented

#: An error of code that this many fits share, spread over the batch, is a mistake in the call.
_TRIALS = 8


def _checked(model: Any, options: dict[str, Any]) -> tuple[Callable[..., Any], str, bool]:
    """Return the function, its name, and whether it is one of statsmodels' own."""
    if given := [name for name, value in options.items() if value is not None]:
        raise ArgumentError(
            f"{given[0]} is an option of the built-in models, and a callable model would ignore "
            "it. Give it to the model inside a lambda formula, data: ... instead."
        )
    if isinstance(model, type):
        model = getattr(model, "from_formula", model)
    inner = innermost(model)
    owner = getattr(inner, "__self__", None)
    named = owner if isinstance(owner, type) else inner
    name = getattr(named, "__name__", type(named).__name__)
    try:
        inspect.signature(model).bind("formula", "data")
    except TypeError as error:
        raise ArgumentTypeError(
            f"model must take (formula, data), but {name} does not: {error}."
        ) from None
    return model, name, isinstance(owner, type) and owner.__module__.startswith("statsmodels.")


def _trials(job: Job, tasks: schedule.Tasks, requests: list[Request]) -> dict[int, Report]:
    """Run the few fits that tell a mistake in the call from a group that cannot be fitted."""
    reports: dict[int, Report] = {}
    sizes, width = tasks.groups.sizes, len(requests)
    if not len(tasks):
        return reports
    groups = [int(sizes.argmax()), *np.linspace(0, len(sizes) - 1, _TRIALS, dtype=int).tolist()]

    def all_fail(part: int) -> bool:
        for task in (group * width + part for group in groups):
            if task not in reports:
                reports[task] = job.run(*tasks[task])
            if reports[task].status != Status.FAILED:
                return False
        return True

    for part, request in enumerate(requests):
        if request.doubt is not None and all_fail(part):
            said = reports[groups[0] * width + part].message
            raise type(request.doubt)(f"{request.doubt} The model fails on it too, with {said}")
    if all(map(all_fail, np.linspace(0, width - 1, _TRIALS, dtype=int).tolist())):
        first = next(iter(reports.values()))
        if first.slip and all(report.message == first.message for report in reports.values()):
            raise FitError(f"The model fails whatever the group or formula, with {first.message}")
    return reports


def fit_callable(
    data: Grouped,
    labels: pd.DataFrame,
    several: bool,
    errors: str,
    verb: str | None = None,
    for_verb: dict[str, Any] | None = None,
    *,
    model: Any,
    n_jobs: int | None = -1,
    progress: bool | None = None,
    **options: Any,
) -> CallableFits:
    """Fit every formula in every group. With a verb, each fit's table is kept, not its result."""
    model, name, strict = _checked(model, options)
    formulas = labels["formula"].tolist()
    requests = read_requests(data, formulas, strict)
    frame, texts = plain_frame(data.table, requests, strict), [r.text for r in requests]
    bare = dict.fromkeys(data.table.names[c] for r in requests for c in r.bare_columns)
    factors = [c for c in bare if isinstance(frame[c].dtype, pd.CategoricalDtype)]
    names = {} if strict else formula_names(model, texts, data.table.names)
    needed = {r.text: [data.table.names[c] for c in r.needed] for r in requests if r.needed}
    if any(map(np.ndim, getattr(model, "keywords", {}).values())):
        needed = {}  # an array given through functools.partial has a value for every row
    coded = {r.text: r.coded for r in requests if r.coded}
    job = Job(model, verb, for_verb or {}, names, factors, needed, coded)
    tasks = schedule.Tasks(frame, data.groups, texts)
    fitted = CallableFits(
        [], formulas, data, frame, labels if several else None, names, name, progress
    )

    def checked(task: int, report: Report) -> Report:
        group, part = divmod(task, len(formulas))
        if report.status == Status.FAILED and errors == "raise":
            raise FitError(f"Cannot fit {fitted.describe(part, group)}: {report.message}")
        for message, lacking in requests[part].changed:
            if lacking[group]:
                report.flag(Status.BASELINE_CHANGED, message)
        advance(1)
        return report

    with progress_bar(len(tasks), progress) as advance:
        done = {task: checked(task, r) for task, r in sorted(_trials(job, tasks, requests).items())}
        with closing(schedule.run(job, tasks, dict(done), n_jobs)) as reports:
            done.update((task, checked(task, report)) for task, report in reports)
    fitted.reports = [done[task] for task in range(len(tasks))]
    fitted.report(errors)
    return fitted


def callable_table(
    data: Grouped, labels: pd.DataFrame, verb: str, for_verb: dict[str, Any], **options: Any
) -> pd.DataFrame:
    """Do the work of `batch_fit`. The workers apply the verb, so that only tables come back."""
    errors = options.pop("errors", "record")
    if for_verb.get("newdata") is not None or for_verb.get("data") is not None:
        return augment(fit_callable(data, labels, True, errors, **options), **for_verb)
    p_adjust, by = for_verb.pop("p_adjust", None), for_verb.pop("p_adjust_by", None)
    check_method(p_adjust)
    fitted = fit_callable(data, labels, True, errors, verb, for_verb, **options)
    if verb != "augment":
        return fitted.joined(verb, p_adjust, by)
    return augmented(fitted, data.table.frame, data.groups, fitted.added(fitted.frame, data.groups))
