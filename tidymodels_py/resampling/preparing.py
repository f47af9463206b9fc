"""Run a bootstrap's `prepare` step on each group of each sample, and stack what it returns."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Ints
from ..callables.job import failure
from ..design.grouping import Grouped
from ..design.table import Table, as_frame, snapshot
from ..errors import held_warnings
from ..groups import Groups

CLUSTER = ".cluster"


@contextmanager
def _seeded(*seed: int) -> Iterator[None]:
    """Seed NumPy's global generator, which ``DataFrame.sample`` and scikit-learn use."""
    state = np.random.get_state()  # noqa: NPY002
    np.random.seed(np.random.SeedSequence(seed).generate_state(2))  # noqa: NPY002
    try:
        yield
    finally:
        np.random.set_state(state)  # noqa: NPY002


@dataclass(eq=False)
class Step:
    """The user's function. It pickles even if it is a lambda."""

    function: Callable[[pd.DataFrame], Any]
    seed: int

    def __getstate__(self) -> tuple[bytes, int]:
        import cloudpickle

        return cloudpickle.dumps(self.function), self.seed

    def __setstate__(self, state: tuple[bytes, int]) -> None:
        import cloudpickle

        self.function, self.seed = cloudpickle.loads(state[0]), state[1]

    def __call__(self, frame: pd.DataFrame, *key: int) -> pd.DataFrame:
        with _seeded(self.seed, *key), np.errstate(all="ignore"):
            return as_frame(self.function(frame), "What prepare returns")


@dataclass(eq=False)
class Prepared:
    """The frames that a step made, and by position the errors that it raised instead."""

    count: int
    frames: dict[int, pd.DataFrame] = field(default_factory=dict)
    errors: dict[int, Exception] = field(default_factory=dict)
    #: The package's own warnings, with the positions that gave each.
    warned: dict[int, str] = field(default_factory=dict)

    def add(self, position: int, step: Step, frame: pd.DataFrame, *key: int) -> None:
        """Run the step on one frame."""
        with held_warnings() as notes:
            try:
                self.frames[position] = step(frame, *key)
            except Exception as error:
                self.errors[position] = error
        if notes:
            self.warned[position] = next(iter(notes.values()))[0]

    def reasons(self) -> dict[int, str]:
        """Word the errors."""
        return {i: f"prepare raised {failure(e).message}" for i, e in self.errors.items()}

    def grouped(self, data: Grouped, keys: pd.DataFrame) -> Grouped:
        """Return the frames as the groups of one table, of which there must be one at least."""
        frames = [frame for frame in self.frames.values() if len(frame)]
        whole = pd.concat(frames) if len(frames) > 1 else (frames or [*self.frames.values()])[0]
        codes = np.repeat(list(self.frames), [len(frame) for frame in self.frames.values()])
        return replace(
            data,
            table=Table(whole if len(frames) > 1 else snapshot(whole)),
            groups=Groups(codes, self.count),
            keys=keys,
            not_in_dot=(*data.not_in_dot, CLUSTER),
        )


def given_frame(data: Grouped, rows: Ints, cluster: Ints | None, drawn: bool) -> pd.DataFrame:
    """Return the frame that a step gets. An index of mere labels is renumbered if it repeats."""
    frame = data.table.frame.take(rows)
    index = frame.index
    holds_data = any(name is not None for name in index.names) or index.dtype.kind in "mM"
    if not holds_data and (drawn or not index.is_unique):
        frame.index = pd.RangeIndex(len(frame))
    return frame if cluster is None else frame.assign(**{CLUSTER: cluster})
