"""Run a job's fits: here while that is quicker, and under joblib once it is not."""

import pickle
import time
import warnings
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd

from ..arrays import Ints
from ..groups import Groups
from ..parallel import worker_count
from ..verbs.by_name import VERBS
from .job import UNPICKLABLE, Report, pickled

#: The seconds of work left at which workers pay: to start and import, or when already running.
COLD_SECONDS, WARM_SECONDS = 4.0, 0.3
#: Work is sent in pieces of about this long, so that the bar moves and the workers end together.
CHUNK_SECONDS = 0.25
_SAMPLE_SECONDS = 0.02  # less is too little to judge the pace by
_IDLE_SECONDS = 240  # joblib stops idle workers after 300


class _Workers:
    """When joblib's processes pay. Their start is paid once, so many short calls share it."""

    def __init__(self) -> None:
        self.count, self.warm_until, self.seconds_without = 0, 0.0, 0.0

    def pay_for(self, count: int, seconds: float) -> bool:
        warm = count == self.count and time.monotonic() < self.warm_until
        return seconds > WARM_SECONDS and (warm or seconds + self.seconds_without > COLD_SECONDS)

    def ran(self, count: int) -> None:
        self.count, self.warm_until = count, time.monotonic() + _IDLE_SECONDS
        self.seconds_without = 0.0


_workers = _Workers()


class Runnable(Protocol):
    """What does a task, here or in a worker."""

    def run(self, *args: Any, **kwargs: Any) -> Report: ...


class Shareable(Protocol):
    """Numbered tasks, each the arguments of `Runnable.run`."""

    def __len__(self) -> int: ...

    def __getitem__(self, task: int, /) -> tuple[Any, ...]: ...

    def share(self, tasks: Ints, /) -> tuple["Shareable", Ints]:
        """Return what a worker needs for some tasks, and those tasks' numbers in it."""


@dataclass
class Tasks:
    """Every formula in every group, numbered by group and then by formula."""

    frame: pd.DataFrame
    groups: Groups
    formulas: Sequence[str]

    def __len__(self) -> int:
        return self.groups.count * len(self.formulas)

    def __getitem__(self, task: int) -> tuple[str, pd.DataFrame]:
        group, formula = divmod(task, len(self.formulas))
        return self.formulas[formula], self.frame.take(self.groups.rows(group))

    def share(self, tasks: Ints) -> tuple["Tasks", Ints]:
        """Return just the rows that some tasks need, and those tasks' numbers among them."""
        group, formula = np.divmod(tasks, len(self.formulas))
        kept, group = np.unique(group, return_inverse=True)
        used, formula = np.unique(formula, return_inverse=True)
        rows = np.concatenate([self.groups.rows(g) for g in kept])
        groups = Groups(np.repeat(np.arange(len(kept)), self.groups.sizes[kept]), len(kept))
        formulas = [self.formulas[i] for i in used]
        return Tasks(self.frame.take(rows), groups, formulas), group * len(used) + formula


def _packed(job: Runnable) -> bytes:
    """Pickle a job with the methods that the user registered, which a new process lacks."""
    import cloudpickle

    methods = [
        (name, kind, method)
        for name, verb in VERBS.items()
        for kind, method in verb.registry.items()
        if not (getattr(method, "__module__", None) or "").startswith("tidymodels_py.")
    ]
    return cloudpickle.dumps((job, methods))


def _work(packed: bytes, tasks: Shareable, numbers: Ints) -> bytes | None:
    """Run some tasks in a worker. Return None if their results cannot be sent back."""
    import cloudpickle

    job, methods = pickle.loads(packed)
    for name, kind, method in methods:
        VERBS[name].register(kind, method)
    with np.errstate(all="ignore"):
        reports = [job.run(*tasks[task]) for task in numbers.tolist()]
    try:
        for report in reports:
            if report.result is not None:
                report.result, report.pickled = None, pickled(report.result)
        return cloudpickle.dumps(reports)
    except UNPICKLABLE:
        return None


def _in_workers(
    job: Runnable, tasks: Shareable, left: Ints, n_jobs: int, seconds_each: float
) -> Generator[tuple[int, Report], None, None]:
    """Yield what workers can do. Whatever cannot be pickled is left for this process."""
    import joblib

    try:
        packed = _packed(job)
    except UNPICKLABLE:
        return
    size = min(CHUNK_SECONDS / seconds_each, len(left) / (4 * joblib.effective_n_jobs(n_jobs)))
    chunks = np.array_split(left, -(-len(left) // max(int(size), 1)))
    calls = (joblib.delayed(_work)(packed, *tasks.share(chunk)) for chunk in chunks)
    # No memory maps: they would make the callable's frame read-only.
    parallel = joblib.Parallel(n_jobs, return_as="generator", batch_size=1, max_nbytes=None)
    answers = parallel(calls)
    try:
        for answer, chunk in zip(answers, chunks, strict=True):
            if answer is None:
                return
            yield from zip(chunk.tolist(), pickle.loads(answer), strict=True)
    finally:
        with warnings.catch_warnings(action="ignore"):  # joblib's, of the tasks that it cancels
            answers.close()


def _backend_chosen() -> bool:
    """Return whether the call is inside ``joblib.parallel_config`` with another backend."""
    from joblib.parallel import get_active_backend

    return type(get_active_backend()[0]).__name__ != "LokyBackend"


def run(
    job: Runnable, tasks: Shareable, known: dict[int, Report], n_jobs: int | None
) -> Generator[tuple[int, Report], None, None]:
    """Yield the report of each task that is not among the `known`, in order."""
    workers = worker_count(n_jobs)
    chosen = n_jobs not in (None, 1) and _backend_chosen()
    may_send = chosen or workers > 1
    todo = np.setdiff1d(np.arange(len(tasks)), np.array(list(known), dtype=np.intp))
    seconds = [report.seconds for report in known.values()]
    done, spent, slowest = 0, sum(seconds), max(seconds, default=0.0)
    while done < len(todo):
        # One fit pays for imports, so the slowest is left out unless imports cannot explain it.
        timed, left = len(known) + done, len(todo) - done
        each = spent / timed if slowest > COLD_SECONDS else (spent - slowest) / max(timed - 1, 1)
        pays = (
            left > 1 and each * timed > _SAMPLE_SECONDS and _workers.pay_for(workers, each * left)
        )
        if n_jobs is not None and may_send and (chosen or pays):
            may_send = False
            _workers.count = 0  # an error or Ctrl-C ends the workers
            with closing(
                _in_workers(job, tasks, todo[done:], n_jobs, each or _SAMPLE_SECONDS)
            ) as reports:
                for answer in reports:
                    yield answer
                    done += 1
            if not chosen and done == len(todo):
                _workers.ran(workers)
        else:
            report = job.run(*tasks[int(todo[done])])
            yield int(todo[done]), report
            done, spent, slowest = done + 1, spent + report.seconds, max(slowest, report.seconds)
    if may_send and spent - slowest > WARM_SECONDS:
        _workers.seconds_without += spent - slowest
