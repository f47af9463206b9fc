"""`fit` and `batch_fit` for a callable model, and its refits."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..data.grouping import Grouped
from ..data.table import Table
from ..errors import ArgumentError, FitError, held_warnings
from ..fit_arrays import Status
from ..formula.environment import Environment, environment
from ..formula.parser import Parser
from ..formula.program import KNOWN_NAMES
from ..progress import progress_bar
from ..stats.adjust import check_method
from ..verbs.augment import augment
from . import each_result, schedule  # noqa: F401  (each_result registers its methods)
from .formula import CallableFormula
from .inputs import plain_frame, survey
from .job import Report
from .model import CallableModel
from .results import CallableFits
from .tables import augmented

#: An error of code that this many fits share, spread over the batch, is a mistake in the call.
_TRIALS = 8


def _trials(
    run: Callable[[int], Report], data: Grouped, formulas: list[CallableFormula]
) -> dict[int, Report]:
    """Run the few fits that tell a mistake in the call from a group that cannot be fitted."""
    reports: dict[int, Report] = {}
    sizes, width = data.groups.sizes, len(formulas)
    if not len(sizes):
        return reports
    groups = [int(sizes.argmax()), *np.linspace(0, len(sizes) - 1, _TRIALS, dtype=int).tolist()]

    def all_fail(position: int) -> bool:
        for task in (group * width + position for group in groups):
            if task not in reports:
                reports[task] = run(task)
            if reports[task].status != Status.FAILED:
                return False
        return True

    for position, formula in enumerate(formulas):
        if formula.doubt is not None and all_fail(position):
            said = reports[groups[0] * width + position].message
            raise type(formula.doubt)(f"{formula.doubt} The model fails on it too, with {said}")
    if all(map(all_fail, np.linspace(0, width - 1, _TRIALS, dtype=int).tolist())):
        first, *others = reports.values()
        if first.slip and all(report.slip is first.slip for report in others):
            raise FitError(f"The model fails whatever the group or formula, with {first.message}")
    return reports


@dataclass(eq=False)
class CallableEstimator:
    """All that it takes to fit a callable's formulas to any rows."""

    model: CallableModel
    #: The caller's own values that the formulas name.
    env: Environment
    n_jobs: int | None
    progress: bool | None

    @classmethod
    def from_options(
        cls,
        data: Grouped,
        formulas: Sequence[str],
        model: Any,
        env: Mapping[str, Any] | None = None,
        n_jobs: int | None = -1,
        progress: bool | None = None,
        **options: Any,
    ) -> "CallableEstimator":
        """Check the options of `fit`. A formula sees the callable's globals too."""
        if given := [name for name, value in options.items() if value is not None]:
            raise ArgumentError(
                f"{given[0]} is an option of the built-in models, and a callable model would "
                "ignore it. Give it to the model inside a lambda formula, data: ... instead."
            )
        columns, rows = data.table.names, data.table.rows or None
        called = CallableModel.read(model, formulas, columns)
        its_own = {name: value for name, value in called.names.items() if name not in KNOWN_NAMES}
        found = environment(formulas, columns, its_own, rows)
        found.update(environment(formulas, columns, env, rows))
        return cls(called, found, n_jobs, progress)

    def fit(
        self,
        data: Grouped,
        texts: list[str],
        labels: pd.DataFrame | None,
        errors: str = "record",
        verb: str | None = None,
        for_verb: dict[str, Any] | None = None,
        rounds: int = 1,
    ) -> CallableFits:
        """Fit every formula in every group. With a verb, each fit's table is kept, not its result.

        `rounds` is the number of such calls that the caller has to make.
        """
        model, parser = self.model, Parser(data.table.names, data.not_in_dot, self.env)
        formulas = [CallableFormula.read(text, parser) for text in texts]
        baselines = [survey(formula, data, model.is_statsmodels) for formula in formulas]
        for formula in formulas:
            model.check(formula)
        frame, count = plain_frame(data.table, formulas), data.groups.count * len(texts)
        fits = CallableFits([], texts, data, frame, labels, model.names, model.name, self.progress)

        def arguments(task: int) -> tuple[Any, ...]:
            group, formula = divmod(task, len(texts))
            return formulas[formula], frame.take(data.groups.rows(group)), verb, for_verb or {}

        done = _trials(lambda task: model.run(*arguments(task)), data, formulas)
        left = [task for task in range(count) if task not in done]
        others = schedule.run(model.run, arguments, left, self.n_jobs, rounds)
        with progress_bar(count, self.progress) as advance, closing(others):
            for task in range(count):
                report = done[task] if task in done else next(others)
                group, own = divmod(task, len(texts))
                if report.status == Status.FAILED and errors == "raise":
                    raise FitError(f"Cannot fit {fits.describe(own, group)}: {report.message}")
                for message, lacking in baselines[own]:
                    if lacking[group]:
                        report.flag(Status.BASELINE_CHANGED, message)
                fits.reports.append(report)
                advance(1)
            next(others, None)  # joblib would end its workers if their answers were left open
        fits.report(errors)
        return fits

    def refit(
        self,
        samples: Grouped,
        labels: pd.DataFrame,
        verb: str | None = None,
        rounds: int = 1,
    ) -> CallableFits:
        """Fit draws or folds, which are the groups of `samples`. Their statuses say how it went."""
        data, quiet = (
            replace(samples, table=Table(samples.table.frame)),
            replace(self, progress=False),
        )
        with held_warnings():
            return quiet.fit(data, labels["formula"].tolist(), labels, verb=verb, rounds=rounds)


def fit_callable(
    data: Grouped, labels: pd.DataFrame, several: bool, errors: str, **options: Any
) -> CallableFits:
    """Do the work of `fit`."""
    texts = labels["formula"].tolist()
    estimator = CallableEstimator.from_options(data, texts, **options)
    return estimator.fit(data, texts, labels if several else None, errors)


def callable_table(
    data: Grouped, labels: pd.DataFrame, verb: str, for_verb: dict[str, Any], **options: Any
) -> pd.DataFrame:
    """Do the work of `batch_fit`. The workers apply the verb, so that only tables come back."""
    errors, texts = options.pop("errors", "record"), labels["formula"].tolist()
    estimator = CallableEstimator.from_options(data, texts, **options)
    if for_verb.get("newdata") is not None or for_verb.get("data") is not None:
        return augment(estimator.fit(data, texts, labels, errors), **for_verb)
    p_adjust, by = for_verb.pop("p_adjust", None), for_verb.pop("p_adjust_by", None)
    check_method(p_adjust)
    fits = estimator.fit(data, texts, labels, errors, verb, for_verb)
    if verb != "augment":
        return fits.joined(verb, p_adjust, by)
    return augmented(fits, data.table.frame, data.groups, fits.added(fits.frame, data.groups))
