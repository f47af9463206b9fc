"""Run a bootstrap's `prepare` step on each group of each sample, and stack what it returns."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Bools, Ints
from ..callables.job import Report, failure
from ..callables.results import CallableFits
from ..data.grouping import Grouped
from ..data.table import Table, as_frame, snapshot
from ..errors import DataError, DataWarning, held_warnings, warn
from ..fit_arrays import Status
from ..fitting.fitted import BatchFits
from ..fitting.result_index import ResultIndex
from ..groups import Groups
from .units import Units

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

    def add(self, position: int, step: Step | None, frame: pd.DataFrame, *key: int) -> None:
        """Run the step on one frame."""
        if step is None:
            self.frames[position] = frame
            return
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

    def explain(self, model: ResultIndex) -> None:
        """Give the fits that have no rows, because the step raised, that as their reason."""
        for group, reason in self.reasons().items():
            if isinstance(model, CallableFits):
                size = len(model.formulas)
                for formula in range(size):
                    model.reports[group * size + formula] = Report(Status.FAILED, reason)
            elif isinstance(model, BatchFits):
                for own in model.by_formula:
                    own.fits.message[group] = reason

    def grouped(self, data: Grouped, keys: pd.DataFrame) -> Grouped:
        """Return the frames as the groups of one table."""
        if not self.frames:
            raise DataError(next(iter(self.reasons().values())))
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


@dataclass(eq=False)
class Sampler:
    """Makes the frames of any replicate. `data` is what is drawn from, before the `step`."""

    data: Grouped
    units: Units
    step: Step | None
    clustered: bool
    #: The groups that have a full fit; the others are not drawn.
    fitted: Bools | None = None

    def _frame(self, rows: Ints, cluster: Ints, drawn: bool) -> pd.DataFrame:
        """Return what a step gets. An index of mere labels is renumbered if it repeats."""
        frame = self.data.table.frame.take(rows)
        index = frame.index
        holds_data = any(name is not None for name in index.names) or index.dtype.kind in "mM"
        if not holds_data and (drawn or not index.is_unique):
            frame.index = pd.RangeIndex(len(frame))
        return frame.assign(**{CLUSTER: cluster}) if self.clustered else frame

    def whole(self, errors: str) -> Prepared:
        """Run the step on each group of the full data."""
        data, units = self.data, self.units
        made, unit = Prepared(data.groups.count), np.zeros(data.table.rows, dtype=np.intp)
        unit[units.rows] = units.of_row + 1
        for group in range(made.count):
            rows = data.groups.rows(group)
            made.add(group, self.step, self._frame(rows, unit[rows], False), 0, group)
        if made.errors and (not made.frames or errors == "raise"):
            raise next(iter(made.errors.values()))
        for group, message in (made.warned | made.reasons()).items():
            where = f" where {data.describe(group)}" if data.has_keys else ""
            warn(DataWarning, f"In the full data{where}: {message}")
        return made

    def prepared(self, numbers: range, jackknife: bool) -> Prepared:
        """Run the step on each group of some replicates, or turns of the jackknife."""
        assert self.fitted is not None
        units, size = self.units, self.data.groups.count
        members, made = Groups(units.of_row, len(units)), Prepared(len(numbers) * size)
        for sample, counts in enumerate(units.counts(numbers, jackknife)):
            for group in np.flatnonzero(self.fitted).tolist():
                own = units.groups.rows(group)
                picks = own.repeat(counts[own])
                sizes = members.sizes[picks]
                copy = np.arange(len(picks)).repeat(sizes)
                shift = members.starts[picks] - (np.cumsum(sizes) - sizes)
                rows = units.rows[members.order[shift[copy] + np.arange(len(copy))]]
                frame = self._frame(rows, copy + 1, True)
                made.add(sample * size + group, self.step, frame, numbers[sample] + 1, group)
        return made
