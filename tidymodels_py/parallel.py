"""A per-call thread pool, with BLAS held to one thread."""

import functools
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import Context
from numbers import Integral
from queue import SimpleQueue
from typing import Any, Generic, TypeVar

import numpy as np

from .arrays import Floats
from .errors import ArgumentError

T = TypeVar("T")
R = TypeVar("R")

# Past this, threads mostly wait for the interpreter lock between NumPy calls.
MOST_THREADS = 8
# Slow work on fewer values than this does not repay starting threads.
MANY_VALUES = 16_384


def worker_count(n_jobs: int | None) -> int:
    """Read `n_jobs` as joblib does: -1 is every core, -2 all but one."""
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ArgumentError(f"n_jobs must be a whole number other than 0; got {n_jobs!r}.")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return n_jobs if n_jobs > 0 else max(1, (cores or 1) + 1 + n_jobs)


class computed_once(Generic[T, R]):
    """A `functools.cached_property` for work that is done in threads.

    Before Python 3.12 that holds one lock for all instances, so the threads would take turns.
    """

    def __init__(self, compute: Callable[[T], R]) -> None:
        self.compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: T, owner: type | None = None) -> R:
        if instance is None:
            return self  # type: ignore[return-value]
        value = vars(instance)[self.compute.__name__] = self.compute(instance)
        return value


class _BlasLimit:
    """The limit is process-wide, so calls that overlap share one and the last restores it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.users = 0
        self.limit: Any = None

    @functools.cached_property
    def controller(self) -> Any:
        from threadpoolctl import ThreadpoolController

        return ThreadpoolController()

    @contextmanager
    def held(self) -> Iterator[None]:
        with self.lock:
            if not self.users:
                self.limit = self.controller.limit(limits=1, user_api="blas")
            self.users += 1
        try:
            yield
        finally:
            with self.lock:
                self.users -= 1
                if not self.users:
                    self.limit.restore_original_limits()


one_blas_thread = _BlasLimit().held


def thread_map(function: Callable[[T], R], items: Sequence[T], n_jobs: int | None) -> Iterator[R]:
    """Yield ``function(item)`` in order. An error or Ctrl-C cancels the items not yet begun."""

    def run(item: T) -> R:
        with np.errstate(all="ignore"):
            return function(item)

    if len(items) < 2:
        yield from map(run, items)
        return
    threads = min(worker_count(n_jobs), MOST_THREADS, len(items))
    # BLAS is held for one thread too, so that results do not depend on n_jobs.
    with one_blas_thread():
        if threads == 1:
            yield from map(run, items)
        else:
            yield from _in_threads(run, items, threads)


def _in_threads(function: Callable[[T], R], items: Sequence[T], count: int) -> Iterator[R]:
    # Not ThreadPoolExecutor: Ctrl-C can leave one of its locks held, and its shutdown then waits
    # for ever. A deque and a SimpleQueue cannot be interrupted half way.
    outcomes: list[SimpleQueue] = [SimpleQueue() for _ in items]
    waiting = deque(zip(items, outcomes, strict=True))

    def take_one(caught: type[BaseException]) -> bool:
        try:
            item, outcome = waiting.popleft()
        except IndexError:
            return False
        try:
            outcome.put((Context().run(function, item), None))  # the same in any thread
        except caught as error:
            outcome.put((None, error))
        return True

    def work() -> None:
        while take_one(BaseException):
            pass

    # The caller is one of the workers: it is awake already, and its memory is in use.
    threads = [
        threading.Thread(target=work, name="thread_map", daemon=True) for _ in range(1, count)
    ]
    try:
        for thread in threads:
            thread.start()
        for outcome in outcomes:
            while outcome.empty() and take_one(Exception):
                pass
            result, error = outcome.get()
            if error is not None:
                raise error
            yield result
    finally:
        waiting.clear()
        for thread in threads:
            if thread.is_alive():
                thread.join()


def elementwise(function: Callable[..., Floats], *arrays: Floats, n_jobs: int | None) -> Floats:
    """Apply a slow ufunc to arrays that broadcast, in threads if they are large."""
    arrays = tuple(np.broadcast_arrays(*arrays))
    if arrays[0].size < MANY_VALUES:
        return function(*arrays)
    pieces = list(zip(*(np.array_split(array, MOST_THREADS) for array in arrays), strict=True))
    return np.concatenate(list(thread_map(lambda piece: function(*piece), pieces, n_jobs)))
