"""Refit a model to samples of its data, a run of samples at a time."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Ints
from ..callables import schedule
from ..callables.job import Report, result_of
from ..design.design import Design
from ..design.grouping import Grouped
from ..errors import DataError, TidyModelsError, TooLargeError, held_warnings, listing
from ..fits import Status
from ..fitting import Spec, make_designs, solve_parts
from ..groups import Groups
from ..model import Model, Part
from ..parallel import thread_map
from ..progress import progress_bar
from .draws import CHUNK_ROWS, chunks, repeated_keys, stacked
from .preparing import Prepared, Step, given_frame
from .same_levels import Known, SameLevels
from .units import Units

#: With `prepare`, this many samples at most are one task for a worker.
_MOST_PREPARED = 25


class Run(NamedTuple):
    """Some samples' fits: sample s of group g is group ``s * G + g`` of `data` and `parts`."""

    data: Grouped
    parts: list[Part]
    warned: list[str]


class Answer(NamedTuple):
    """What was measured on a run of samples; or None, and why they could not be fitted."""

    numbers: range
    value: Any
    reason: str = ""


@dataclass(eq=False)
class Replication:
    """All that it takes to make any replicate again, so that no replicate's rows are kept.

    `data` is what is drawn from, before the `step`. Unless the model `learns` from the rows, one
    that is drawn twice is read once and counts double.
    """

    data: Grouped
    units: Units
    full: Model
    known: Known
    step: Step | None
    clustered: bool
    learns: bool

    def _prepared(self, numbers: range, counts: Ints) -> Prepared:
        assert self.step is not None
        units, size = self.units, self.data.groups.count
        members, made = Groups(units.of_row, len(units)), Prepared(len(numbers) * size)
        for sample, number in enumerate(numbers):
            for group in np.flatnonzero(~self.full.parts[0].fits.failed).tolist():
                own = units.groups.rows(group)
                picks = own.repeat(counts[sample, own])
                sizes = members.sizes[picks]
                copy = np.arange(len(picks)).repeat(sizes)
                shift = members.starts[picks] - (np.cumsum(sizes) - sizes)
                rows = units.rows[members.order[shift[copy] + np.arange(len(copy))]]
                frame = given_frame(self.data, rows, copy + 1 if self.clustered else None, True)
                made.add(sample * size + group, self.step, frame, number + 1, group)
        return made

    def _designs(self, data: Grouped, spec: Spec, levels: SameLevels) -> list[Design]:
        full = self.full.parts[0].design
        made = make_designs(data, [full.formula], spec, designer=levels.designer)
        designs = [design for _, design in made]
        for own, wanted in (
            (designs[0].names, full.names),
            (designs[0].outcome.levels or full.outcome.levels, full.outcome.levels),
        ):
            if wanted and list(own) != list(wanted):
                raise DataError(f"It has {listing(own)} where the full fit has {listing(wanted)}.")
        return designs

    def fit(self, numbers: range, jackknife: bool = False, every_row: bool = False) -> Run:
        """Fit some replicates, or some turns of the jackknife. `every_row` turns counts off."""
        counts = (self.units.all_but_one if jackknife else self.units.drawn)(numbers)
        repeats, made = None, Prepared(0)
        if self.step is not None:
            made = self._prepared(numbers, counts)
            if not made.frames:
                raise DataError(next(iter(made.reasons().values())))
            data = made.grouped(self.data, repeated_keys(self.data, len(numbers)))
        else:
            flat = (counts[:, self.units.of_row] if self.clustered else counts).ravel()
            cells = np.flatnonzero(flat)
            if not (self.learns or every_row):
                repeats = flat[cells].astype(float)
            else:
                cells = cells.repeat(flat[cells])
            sample, row = np.divmod(cells, len(self.units.rows))
            data = stacked(self.data, self.units.rows[row], sample, len(numbers))

        spec = replace(self.full.source, n_jobs=1, progress=False)
        levels = SameLevels(dict(self.known))
        designs = self._designs(data, spec, levels)
        if repeats is not None:
            old = designs[0].sample
            weights = repeats if old.weights is None else repeats * old.weights
            counted = replace(old, weights=weights, counts=repeats)
            designs = [replace(design, sample=counted) for design in designs]
        # An estimate on its way to infinity is no place to start from.
        settled = all(
            np.isin(part.fits.status, [Status.NOT_CONVERGED, Status.SEPARATION], invert=True).all()
            for part in self.full.parts
        )
        start = [np.tile(part.fits.coef, (len(numbers), 1)) for part in self.full.parts]
        parts = solve_parts([(0, design) for design in designs], spec, start if settled else None)
        for part in parts:
            levels.explain(part.fits)
            for position, reason in made.reasons().items():
                part.fits.message[position] = reason
        return Run(data, parts, list(made.warned.values()))

    def runs(self, count: int) -> list[range]:
        """Cut `count` samples into those that are fitted together."""
        least = 0 if self.step is None else CHUNK_ROWS // _MOST_PREPARED
        return chunks(count, max(len(self.units.rows), least))

    def map(
        self, runs: Sequence[range], measure: Callable[[Run], Any], jackknife: bool = False
    ) -> Iterator[Answer]:
        """Fit and measure runs of samples, in order: in threads, or with a step under joblib."""
        job, n_jobs = _Job(self, measure, jackknife), self.full.n_jobs
        if self.step is None:
            found = thread_map(job.answers, runs, n_jobs)
        else:
            reports = schedule.run(job, _Tasks(runs), {}, n_jobs)
            found = (result_of(report, {}) for _, report in reports)
        with progress_bar(sum(map(len, runs)), self.full.progress, "replicate") as advance:
            for answers in found:
                yield from answers
                advance(sum(len(answer.numbers) for answer in answers))


@dataclass(eq=False)
class _Job:
    replication: Replication
    measure: Callable[[Run], Any]
    jackknife: bool

    def answers(self, numbers: range) -> list[Answer]:
        """Measure a run. If a sample spoils it, the others are fitted without that one."""
        with held_warnings(), np.errstate(all="ignore"):
            try:
                run = self.replication.fit(numbers, self.jackknife)
            except TooLargeError:
                raise
            except TidyModelsError as error:
                if len(numbers) == 1:
                    return [Answer(numbers, None, str(error))]
                half = len(numbers) // 2
                return self.answers(numbers[:half]) + self.answers(numbers[half:])
            return [Answer(numbers, self.measure(run))]

    def run(self, numbers: range) -> Report:
        start = time.perf_counter()
        return Report(result=self.answers(numbers), seconds=time.perf_counter() - start)


@dataclass(eq=False)
class _Tasks:
    runs: Sequence[range]

    def __len__(self) -> int:
        return len(self.runs)

    def __getitem__(self, task: int) -> tuple[range]:
        return (self.runs[task],)

    def share(self, tasks: Ints) -> tuple["_Tasks", Ints]:
        return self, tasks
