"""Run tasks here, and hand the rest to joblib if they would take long."""

import pickle
import time
import warnings
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from typing import Any

import cloudpickle
import numpy as np

from ..parallel import worker_count
from ..verbs.by_name import VERBS
from .job import UNPICKLABLE, Report, pickled

#: The seconds of work left that repay starting joblib's processes, which import the libraries.
WORTH_WORKERS = 2.0
#: The pace is judged after this long. Work is sent in pieces as long, so that workers end together.
PIECE_SECONDS = 0.1

Work = Callable[..., Report]
Arguments = Callable[[int], tuple[Any, ...]]


def _in_a_worker(packed: bytes, calls: list[tuple[Any, ...]]) -> bytes | None:
    """Run some tasks. Return None if their results cannot be sent back."""
    work, methods = pickle.loads(packed)
    for name, kind, method in methods:
        VERBS[name].register(kind, method)
    with np.errstate(all="ignore"):
        reports = [work(*arguments) for arguments in calls]
    try:
        for report in reports:
            if report.result is not None:
                report.result, report.pickled = None, pickled(report.result)
        return cloudpickle.dumps(reports)
    except UNPICKLABLE:
        return None


def _in_workers(
    work: Work, arguments: Arguments, tasks: Sequence[int], n_jobs: int, pace: float
) -> Generator[Report, None, None]:
    """Yield reports in order, until the work or a result turns out not to pickle."""
    import joblib

    methods = [  # those that the user registered, which a new process lacks
        (name, kind, method)
        for name, verb in VERBS.items()
        for kind, method in verb.registry.items()
        if not (getattr(method, "__module__", None) or "").startswith("tidymodels_py.")
    ]
    try:
        packed = cloudpickle.dumps((work, methods))
    except UNPICKLABLE:
        return
    most = len(tasks) // (4 * joblib.effective_n_jobs(n_jobs))
    size = max(min(int(PIECE_SECONDS / pace), most), 1)
    pieces = (list(map(arguments, tasks[i : i + size])) for i in range(0, len(tasks), size))
    streams = _backend().supports_return_generator
    # No memory maps: they would make the callable's frame read-only.
    parallel = joblib.Parallel(
        n_jobs, return_as="generator" if streams else "list", batch_size=1, max_nbytes=None
    )
    answers = parallel(joblib.delayed(_in_a_worker)(packed, piece) for piece in pieces)
    try:
        for answer in answers:
            if answer is None:
                return
            yield from pickle.loads(answer)
    finally:
        with warnings.catch_warnings(action="ignore"):  # joblib's, of the tasks that it cancels
            if streams:
                answers.close()


def _backend() -> Any:
    from joblib.parallel import get_active_backend

    return get_active_backend()[0]


def run(
    work: Work, arguments: Arguments, tasks: Sequence[int], n_jobs: int | None, rounds: int = 1
) -> Generator[Report, None, None]:
    """Yield ``work(*arguments(task))`` for each task. The caller has `rounds` such runs to make.

    A backend chosen by ``joblib.parallel_config`` gets the tasks at once.
    """
    chosen = n_jobs not in (None, 1) and type(_backend()).__name__ != "LokyBackend"
    may_send, done, start = chosen or worker_count(n_jobs) > 1, 0, time.perf_counter()
    while done < len(tasks):
        spent, left = time.perf_counter() - start, len(tasks) - done
        pace = spent / done if done else PIECE_SECONDS
        pays = spent >= PIECE_SECONDS and left > 1 and pace * left * rounds > WORTH_WORKERS
        if n_jobs is not None and may_send and (chosen or pays):
            may_send = False
            with closing(_in_workers(work, arguments, tasks[done:], n_jobs, pace)) as reports:
                for report in reports:
                    yield report
                    done += 1
        else:
            yield work(*arguments(tasks[done]))
            done += 1
