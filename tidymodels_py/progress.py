"""A progress bar that appears only when work runs long."""

import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

DELAY_SECONDS = 2.0
_inside_a_bar: ContextVar[bool] = ContextVar("inside_a_bar", default=False)


def _interactive() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


@contextmanager
def progress_bar(
    total: int, show: bool | None, unit: str = "fit"
) -> Iterator[Callable[[int], None]]:
    """Yield a function that counts finished work.

    `show` is True for a bar at once, False for none, and None for one after two seconds in a
    terminal or notebook. Work nested in other tracked work has no bar of its own.
    """
    wanted = not _inside_a_bar.get() and (_interactive() if show is None else show)
    due = time.monotonic() + (0 if show else DELAY_SECONDS)
    bar: Any = None
    done = 0

    def advance(count: int) -> None:
        nonlocal bar, done
        done += count
        if bar is not None:
            bar.update(count)
        elif wanted and time.monotonic() >= due:
            with warnings.catch_warnings():
                # Without ipywidgets tqdm warns, then draws a text bar, which is what we want.
                warnings.simplefilter("ignore")
                from tqdm.auto import tqdm
            bar = tqdm(total=total, initial=done, unit=unit, leave=False)

    token = _inside_a_bar.set(True)
    try:
        yield advance
    finally:
        _inside_a_bar.reset(token)
        if bar is not None:
            bar.close()
