"""One template, planned once and fitted with many combinations of columns at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..arrays import Bools, Floats, Ints
from ..data.grouping import Grouped
from ..data.resampling_limits import check_memory
from ..data.samples import CHUNK_ROWS
from ..design.design import Design, Sample
from ..design.matrix import gather
from ..errors import TidyModelsError, held_warnings
from ..fit_arrays import FitArrays, Status
from ..fitting.estimator import Estimator
from ..fitting.fitted import FormulaFits
from ..formula.parser import Formula, Parser
from ..formula.tokens import split
from ..groups import Groups
from ..parallel import thread_map
from ..solvers.bundles import Bundle
from ..solvers.measures import Measures, record
from ..solvers.shared_covariates import SharedCovariates
from .columns import STAND_IN, ScreenColumns

# With more rows than this, planning each formula by itself costs little beside fitting it.
_MOST_ROWS_TO_STACK = 20_000
# With more, least squares is quickest as a list, whose formulas share a pass unless they have gaps.
_MANY_ROWS = 10_000
# The values of the columns that are read at a time, and of those solved at a time, in the cache.
_READ_CELLS, _SOLVED_CELLS = 1_000_000, 100_000
# The products of pairs of covariates may always take this many numbers.
_FEW_CELLS = 4_000_000


class Found(NamedTuple):
    """The fits of some combinations in every group, by combination and then by group.

    `rows` is equal for fits to the same rows; see `row_marks`.
    """

    combinations: Ints
    fits: FitArrays
    rows: Floats


def row_marks(count: int) -> Floats:
    """Return a whole number for each row, whose sums tell one set of rows from another."""
    return np.random.default_rng(0).integers(1, 2**24, count).astype(float)


def _mentioned(formula: Formula, estimator: Estimator) -> set[str]:
    """Return every name in a formula and its options, also one that is only taken away."""
    sandwich, tokens = estimator.sandwich, split(f"{formula.text} {estimator.subset or ''}")
    options = estimator.weights, estimator.offset, sandwich.order, *sandwich.ways
    columns = (name for variable in formula.variables for name in variable.columns)
    return {*columns, *map(str, options), *(token.text for token in tokens)}


@dataclass(eq=False)
class Plan:
    """A template with stand-ins for its columns. `mentioned` has the other names in the call."""

    formula: Formula
    estimator: Estimator
    data: Grouped
    columns: ScreenColumns
    mentioned: set[str]

    @classmethod
    def of(
        cls, pattern: str, estimator: Estimator, data: Grouped, columns: ScreenColumns
    ) -> "Plan | None":
        """Return None if the formulas can only be planned one by one."""
        text, tokens = pattern.format(*columns.stand_ins), split(pattern)
        prepared = estimator.impute is not None or estimator.preprocess is not None
        if prepared or STAND_IN.search(pattern) or any(token.kind == "." for token in tokens):
            return None
        try:
            with held_warnings():
                parser = Parser([*data.table.names, *columns.stand_ins], env=estimator.env)
                formula = parser.parse(text, parts=True)
        except TidyModelsError:
            return None
        random = [
            v for own in formula.right.random for v in (*own.grouping, *own.effects.variables)
        ]
        if any(STAND_IN.search(variable.text) for variable in random):
            return None  # their rows of a table are not named as coefficients are
        return cls(formula, estimator, data, columns, _mentioned(formula, estimator))

    def gains(self, combinations: Ints) -> Bools:
        """Return whether each combination is quicker here than in a list of formulas."""
        estimator, gains = self.estimator, self.columns.plain(combinations, self.mentioned)
        plain = estimator.model_type.is_least_squares and estimator.covariance is None
        if plain and self.data.table.rows > _MANY_ROWS:
            for run in self.runs(np.flatnonzero(gains), _READ_CELLS):
                totals = [own.sum(axis=1) for own in self.columns.values(combinations[run])]
                gains[run] = np.isnan(totals).any(axis=0)
        return gains

    def _designed(self, values: list[Floats], estimator: Estimator) -> tuple[Design, Grouped]:
        """Return the design in which each group of the data is repeated for each row of values."""
        groups, count = self.data.groups, len(values[0])
        codes = np.where(groups.member, np.arange(count)[:, None] * groups.count + groups.codes, -1)
        rows, flat = np.tile(np.arange(len(groups.codes)), count), [own.ravel() for own in values]
        stacked = Groups(codes.ravel(), count * groups.count)
        table = self.columns.table_with(rows, flat, self.mentioned)
        data = Grouped(table, stacked, pd.DataFrame(index=range(stacked.count)))
        ((_, design),) = estimator.designs(data, [self.formula.text])
        return design, data

    # Any model: the combinations are the groups of one table.

    def runs(self, combinations: Ints, cells: int = CHUNK_ROWS) -> list[Ints]:
        """Cut combinations into those that are read together."""
        size = max(cells // max(self.data.table.rows, 1), 1)
        return [combinations[i : i + size] for i in range(0, len(combinations), size)]

    def stacked(self, combinations: Ints) -> tuple[FormulaFits, Grouped] | None:
        """Fit some combinations. Return None if a column is the cause of an error or a warning."""
        estimator = replace(self.estimator, n_jobs=1, progress=False)
        try:
            with held_warnings() as notes:
                design, data = self._designed(self.columns.values(combinations), estimator)
                (fitted,) = estimator.fit([(0, design)])
                estimator.model_type.check_fits(fitted.fits, design)
        except TidyModelsError:
            return None
        if any(STAND_IN.search(message) for said in notes.values() for message in said):
            return None
        return replace(fitted, fits=self.columns.renamed(fitted.fits, combinations)), data

    def by_stacking(self, combinations: Ints) -> Iterator[Found]:
        """Yield what stacking finds."""
        marks = row_marks(self.data.table.rows)

        def fit(run: Ints) -> Found | None:
            if (made := self.stacked(run)) is None:
                return None
            rows = made[0].design.sample.weighted.sum(np.tile(marks, len(run)))
            return Found(run, made[0].fits, rows)

        if self.data.table.rows <= _MOST_ROWS_TO_STACK:
            yield from filter(None, thread_map(fit, self.runs(combinations), self.estimator.n_jobs))

    # Least squares and canonical GLMs: the covariates' work is shared.

    def _suits_sharing(self) -> bool:
        estimator, formula = self.estimator, self.formula
        slotted = [v for v in formula.variables if STAND_IN.search(v.text)]
        bare = all(variable.source is None for variable in slotted)
        has_offset = bool(formula.right.offsets or estimator.offset)
        simple = not has_offset and formula.outcome not in slotted
        return (
            estimator.model_type.can_share_covariates
            and (simple or estimator.model_type.has_quadratic_deviance)
            and bare
            and formula.right.intercept
            and estimator.covariance is None
            and self.data.groups.count == 1
        )

    def by_sharing(self, combinations: Ints, advance: Callable[[int], None]) -> Iterator[Found]:
        """Yield what `SharedCovariates` finds."""
        if not (self._suits_sharing() and len(combinations)):
            return
        ones = [np.ones((1, self.data.table.rows)) for _ in self.columns.stand_ins]
        try:
            with held_warnings():
                design = self._designed(ones, self.estimator)[0]
                shared = _Shared.of(self, design, len(combinations))
        except TidyModelsError:
            return
        if shared is not None:
            yield shared.fit(combinations, advance)


@dataclass(eq=False)
class _Shared:
    """A design whose stand-ins are all 1. A column is its values times those of its `slots`."""

    plan: Plan
    design: Design
    slots: list[list[int]]
    solver: SharedCovariates

    @classmethod
    def of(cls, plan: Plan, design: Design, count: int) -> "_Shared | None":
        sample, estimator = design.sample, replace(plan.estimator, progress=False)
        of_terms = [[int(i) for i in STAND_IN.findall(term.text)] for term in design.terms]
        covariates = design.keeping([i for i, slots in enumerate(of_terms) if not slots])
        rows, size = sample.groups.order, len(covariates.columns)
        roomy = len(rows) * size * (size + 1) // 2 <= max(_FEW_CELLS, len(rows) * count)
        if not roomy or len(rows) <= len(design.columns) or sample.weighted is not sample.groups:
            return None
        start = estimator.fit([(0, covariates)])[0].fits.estimates[0]
        if not np.isfinite(start).all():
            return None
        values, y = gather(covariates.columns, rows, rows.shape), design.outcome.values[rows]
        solver = SharedCovariates(estimator.model_type, sample, values, y, start)  # type: ignore[arg-type]
        slots = [of_terms[term] for term in design.term_of_column]
        return cls(plan, design, slots, solver) if np.isfinite(solver.constant).all() else None

    def _solve(self, values: list[Floats], factors: Floats) -> tuple[Measures, Bools | None]:
        """Solve some combinations, given the (combinations, rows) values of their slots."""
        used = {int(slot) for v in self.plan.formula.variables for slot in STAND_IN.findall(v.text)}
        gaps = {slot: np.isnan(values[slot]) for slot in used}
        gaps = {slot: own for slot, own in gaps.items() if own.any()}
        for slot, own in gaps.items():
            values[slot] = np.where(own, 0, values[slot])
        present = ~np.logical_or.reduce([*gaps.values()]) if gaps else None
        columns = np.empty((len(values[0]), *factors.shape))
        for i, (first, *others) in enumerate(filter(None, self.slots)):
            np.multiply(values[first], factors[i], out=columns[:, i])
            for slot in others:
                columns[:, i] *= values[slot]
        outcome = STAND_IN.fullmatch(self.design.outcome.label)
        measures = self.solver.solve(columns, values[int(outcome[1])] if outcome else None, present)
        if present is not None and any(v.learns for v in self.plan.formula.variables):
            measures.status[~present.all(axis=1)] = Status.FAILED  # its knots or means are its own
        return measures, present

    def fit(self, combinations: Ints, advance: Callable[[int], None]) -> Found:
        plan, design, rows = self.plan, self.design, self.design.sample.groups.order
        count, width = len(combinations), len(design.columns)
        check_memory(f"{count:,} fits", count * (width + 4) ** 2, "Screen fewer columns at a time.")
        varies = np.array([bool(slots) for slots in self.slots])
        factors = gather([design.columns[i] for i in np.flatnonzero(varies)], rows, rows.shape)
        order = np.argsort(np.argsort(varies, kind="stable"))  # the solver has the covariates first
        rowless = replace(design, sample=Sample(Groups(rows[:0], count)))
        bundle = Bundle(plan.estimator.model_type, rowless.sample).add(rowless)
        measures, marks = Measures.failed(bundle), row_marks(plan.data.table.rows)[rows]
        sums = np.full(count, marks.sum())
        # Long columns miss the cache anyway, so a few share each pass over the covariates.
        size = max(_SOLVED_CELLS // len(rows), min(count // 32, 8), 1)

        def solve(run: Ints) -> int:
            values = plan.columns.values(combinations[run])
            if len(rows) < plan.data.table.rows:
                values = [own.take(rows, axis=1) for own in values]
            for own in (slice(i, i + size) for i in range(0, len(run), size)):
                found, present = self._solve([each[own] for each in values], factors)
                found.coef, found.root = found.coef[..., order], found.root[..., order, :]
                measures.fill(run[own], found)
                if present is not None:
                    sums[run[own]] = present @ marks
            return len(run)

        runs = plan.runs(np.arange(count), max(_READ_CELLS, size * plan.data.table.rows))
        for done in thread_map(solve, runs, plan.estimator.n_jobs):
            advance(done)
        fits = plan.columns.renamed(record(bundle, measures), combinations)
        return Found(combinations, fits, sums)
