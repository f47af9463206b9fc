"""Refit a model to samples of its data, a run of samples at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..callables import schedule
from ..callables.job import Report, result_of
from ..data.grouping import Grouped
from ..data.samples import CHUNK_ROWS, Samples, chunks, repeated_keys
from ..errors import TidyModelsError, TooLargeError, held_warnings
from ..fitting.fitted import BatchFits, FormulaFits
from ..parallel import thread_map
from ..progress import progress_bar
from .prepare import Prepared, Sampler
from .same_formula import Recipe

#: With `prepare`, this many samples at most are one task for a worker.
_MOST_PREPARED = 25


class Run(NamedTuple):
    """Some samples' fits: sample s of group g is group ``s * G + g`` of `data` and `by_formula`."""

    data: Grouped
    by_formula: list[FormulaFits]
    warned: list[str]


class Answer(NamedTuple):
    """What was measured on a run of samples; or None, and why they could not be fitted."""

    numbers: range
    value: Any
    reason: str = ""


class Replication:
    """All that it takes to make any replicate again, so that no replicate's rows are kept.

    A row that is drawn twice is read once and counts double, unless the model `learns` from the
    rows, or has random effects or strata that are drawn whole.
    """

    def __init__(self, sampler: Sampler, full: BatchFits) -> None:
        self.sampler, self.full = sampler, full
        self.recipes = [
            Recipe(full, i, sampler) for i in range(full.by_formula[-1].formula_index + 1)
        ]
        self.learns = any(recipe.learns or recipe.drawn for recipe in self.recipes)

    def fit(self, numbers: range, jackknife: bool = False, every_row: bool = False) -> Run:
        """Fit some replicates, or some turns of the jackknife. `every_row` turns counts off."""
        sampler, repeats, copies, made = self.sampler, None, None, Prepared(0)
        if sampler.step is not None:
            made = sampler.prepared(numbers, jackknife)
            data = made.grouped(sampler.data, repeated_keys(sampler.data, len(numbers)))
            data.table.source = self.full.data.table  # which settles what a status of 1 means
        else:
            units = sampler.units
            counts = units.counts(numbers, jackknife)
            flat = (counts[:, units.of_row] if sampler.clustered else counts).ravel()
            cells = np.flatnonzero(flat)
            if self.learns or every_row:
                cells = cells.repeat(flat[cells])
                copies = np.arange(len(cells)) - (np.cumsum(flat) - flat)[cells]
            else:
                repeats = flat[cells].astype(float)
            sample, row = np.divmod(cells, len(units.rows))
            data = Samples.of_each_group(
                sampler.data, units.rows[row], sample, len(numbers)
            ).stacked()
        by_formula = [own for recipe in self.recipes for own in recipe.fit(data, repeats, copies)]
        made.explain(BatchFits(by_formula, data))
        return Run(data, by_formula, list(made.warned.values()))

    def runs(self, count: int) -> list[range]:
        """Cut `count` samples into those that are fitted together."""
        least = 0 if self.sampler.step is None else CHUNK_ROWS // _MOST_PREPARED
        return chunks(count, max(len(self.sampler.units.rows), least))

    def map(
        self, runs: Sequence[range], measure: Callable[[Run], Any], jackknife: bool = False
    ) -> Iterator[Answer]:
        """Fit and measure runs of samples, in order: in threads, or with a step under joblib."""
        job, n_jobs = _Job(self, measure, jackknife), self.full.n_jobs
        if self.sampler.step is None:
            found = thread_map(job.answers, runs, n_jobs)
        else:
            reports = schedule.run(job.run, lambda i: (runs[i],), range(len(runs)), n_jobs)
            found = (result_of(report, {}) for report in reports)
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
        with held_warnings():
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
        return Report(result=self.answers(numbers))
