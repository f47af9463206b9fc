"""Maximum likelihood for a block of fits: set the problem up, solve it, and measure the result."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats, diagonal, dot, transposed
from ..design.blocks import Block, Span, plan
from ..fits import Status
from .bundles import Bundle
from .edges import freed
from .emphasis import Emphasis
from .measures import Measures, row_totals
from .newton import Scale, Solution, inverse_root, invertible, maximise
from .problems import Chunk, Problem
from .separation import has_separating_direction, limits
from .triangles import Shifted, Triangle, basis, compress, loader

# With this much less information in some direction than in others, a fit is solved a second time.
_UNEVEN = 1e4
# A row that lies this many typical spreads out is a far one.
_FAR = 100
# Each new basis resolves values about a thousand times further out.
_MOST_BASES = 8


class Setup(NamedTuple):
    """A block's problem, and how its coefficients relate to the user's.

    Attributes
    ----------
    transform
        (fits, tasks, K, K): takes the problem's coefficients to the user's.
    kept
        (fits, tasks, K): which of the user's coefficients are estimated.
    columns
        (fits, tasks, width): which columns are not aliased.
    ones
        (fits, tasks, width): the coefficients of one predictor that come closest to a constant 1.
    nobs, weight, constant
        Row totals.
    """

    problem: Problem
    transform: Floats
    kept: Bools
    columns: Bools
    ones: Floats
    nobs: Floats
    weight: Floats
    constant: Floats

    def own_coefficients(self, coef: Floats) -> Floats:
        """Take the user's coefficients, NaN where not estimated, to the problem's."""
        square = self.transform + np.eye(self.kept.shape[-1]) * ~self.kept[..., None]
        return np.linalg.solve(square, np.where(self.kept, np.nan_to_num(coef), 0)[..., None])[
            ..., 0
        ]

    def least_weight(self) -> Floats:
        """Return each fit's smallest positive weight, as (fits, 1)."""
        weights = [chunk.weight for chunk in self.problem.chunks if chunk.weight is not None]
        least = [own.min(axis=(2, 3), where=own > 0, initial=np.inf) for own in weights]
        return np.min(least, axis=0) if least else np.ones((len(self.nobs), 1))

    def typical_deviance(self, null_deviance: Floats) -> Floats:
        """Return a row's share of the null deviance, or else its weight."""
        # Only an outcome with a scale can be measured in units that make it tiny.
        rounding = 0 if self.problem.family.has_scale else 1e-12 * self.weight
        usable = np.isfinite(null_deviance) & (null_deviance > rounding)
        return np.where(usable, null_deviance, self.weight) / self.nobs


class Beginning(NamedTuple):
    """Where to start, a safe point of retreat, the deviances' constant, and the null deviance."""

    start: Floats
    fallback: Floats
    least: Floats
    null_deviance: Floats


def _on_diagonal(matrices: Floats, copies: int) -> Floats:
    """Repeat each matrix along the diagonal of a larger one."""
    if copies == 1:
        return matrices
    *lead, rows, columns = matrices.shape
    spread = np.eye(copies)[:, None, :, None] * matrices[..., None, :, None, :]
    return spread.reshape(*lead, copies * rows, copies * columns)


class LikelihoodSolver:
    """Solves the blocks of one bundle. `start` is the user's (groups, tasks, K) coefficients."""

    problem_type: type[Problem]
    #: A column is aliased if less than this share of its length is its own.
    tolerance = 1e-7

    def __init__(self, bundle: Bundle, start: Floats | None = None) -> None:
        self.bundle, self.start = bundle, start

    def blocks(self, tasks: int | None = None) -> list[Block]:
        """Return the blocks to solve, sized for this many tasks."""
        bundle = self.bundle
        tasks, size, each = tasks or len(bundle.designs), len(bundle.columns), bundle.predictors
        sets = tasks * each * (each + 1) // 2
        per_row = size + size * min(sets, (size + 1) // 2) + 3 * tasks * each + sets
        per_fit = 4 * tasks * (each * size) ** 2
        groups = bundle.sample.weighted
        if (local := bundle.outcomes[0].local) is not None and (local.counts < 2).any():
            groups = groups.keeping_groups(np.broadcast_to(local.counts > 1, groups.count))
        return plan(groups, per_row, per_fit, least_rows=max(2 * size, 256))

    def outcome(self, span: Span) -> Floats:
        """Return a span's outcome in the form of `Chunk.y`."""
        raise NotImplementedError

    def begin(self, setup: Setup) -> Beginning:
        """Return starting values and the null model's deviance."""
        raise NotImplementedError

    def pearson(self, problem: Problem, solution: Solution) -> Floats:
        """Return the sum of squared Pearson residuals, where the dispersion needs it."""
        return np.full_like(solution.deviance, np.nan)

    def setup(self, block: Block, emphasis: Emphasis | None = None) -> Setup:
        """Read a block's rows, and make its columns orthonormal under the weights or `emphasis`."""
        bundle, sample, spans = self.bundle, self.bundle.sample, block.spans()
        size, each = len(bundle.columns), bundle.predictors
        centre = None if emphasis is None else emphasis.centre
        load, shift = loader(block, bundle.columns, sample.weights, centre)
        loaded = dict(zip(map(id, spans), block.map(load, spans), strict=True))
        active, tolerance, reach = bundle.active(block.ids), self.tolerance, {}
        if emphasis is not None:
            active, tolerance = emphasis.columns, 0.0  # what is aliased was settled before
            for key, far, weights in zip(loaded, emphasis.reach, emphasis.weights, strict=True):
                loaded[key] = Shifted(loaded[key].values, weights, True)
                reach[key] = far[:, None, None]
        triangle = compress(block, spans, lambda s: loaded[id(s)], shift, size)

        shared = bool((bundle.picks == bundle.picks[0]).all() and (active == active[:, :1]).all())
        picks = bundle.picks[:1] if shared else np.arange(size)[None]
        wanted = active[:, :1] if shared else np.ones((len(active), 1, size), dtype=bool)
        q, inverse, kept = basis(
            triangle, picks, wanted, tolerance, bundle.uses_everything or not shared
        )
        # z = mixing @ (the shifted columns)
        mixing = transposed(inverse[:, 0]) @ (picks[0][:, None] == np.arange(size)).astype(float)
        mixing[..., :1] += mixing @ shift[..., None]
        coordinates = q[:, 0] @ triangle.r
        ones, span = coordinates[:, None, :, 0], None
        if not shared:
            inner = Triangle(coordinates, *triangle[1:])
            q, inverse, kept = basis(inner, bundle.picks, active, tolerance, False)
            ones, span = (q @ ones[..., None])[..., 0], _on_diagonal(q, each)

        def chunk(rows: Span) -> tuple[Chunk, Floats]:
            data: Shifted = loaded.pop(id(rows))  # freed as soon as z replaces it
            y = self.outcome(rows)
            weight = data.weights if emphasis is None else rows.weights(sample.weights)
            made = Chunk(
                z=mixing @ data.values.transpose(1, 0, 2),
                y=y,
                weight=None if weight is None else weight[:, None, None],
                offset=None if sample.offset is None else rows.take(sample.offset)[:, None, None],
                reach=reach.get(id(rows)),
            )
            return made, row_totals(bundle.family, sample, rows, y[:, :, 0])

        chunks, totals = zip(*block.map(chunk, spans), strict=True)
        classes, columns, kept = None, kept, np.tile(kept, each)
        transform = _on_diagonal(inverse, each)
        if (local := bundle.outcomes[0].local) is not None:
            classes = local.counts[block.ids * (len(local.table) > 1)]
            kept = kept & (np.arange(kept.shape[-1]) // bundle.width < classes[:, None, None] - 1)
            transform = transform * kept[..., None, :]
        problem = self.problem_type(bundle.family, list(chunks), each, span, classes, block.n_jobs)
        return Setup(problem, transform, kept, columns, ones, *np.sum(totals, axis=0))

    def __call__(self, block: Block) -> Measures:
        setup = self.setup(block)
        problem, shape = setup.problem, (len(block.ids), len(self.bundle.designs))
        start, fallback, least, null_deviance = self.begin(setup)
        if self.start is not None:
            start = setup.own_coefficients(self.start[block.ids])
        start = np.broadcast_to(start, (*shape, start.shape[-1]))

        unit = setup.typical_deviance(null_deviance)
        scale = Scale.of(least, unit, setup.nobs, setup.weight)
        # With an intercept and no offset, the fallback is the null model: no start need be worse.
        plain = self.bundle.intercepts & (self.bundle.sample.offset is None) & problem.quadratic
        ceiling = np.where(plain, null_deviance + unit, np.inf)
        solution = maximise(problem, start, scale, fallback, ceiling)
        if problem.family.edges():
            solution = freed(problem, solution, fallback, scale, setup.weight)

        inverse = inverse_root(problem.final_information(solution.coef, solution.information))
        measures = self._measures(setup, solution, inverse, null_deviance)
        delicate = _is_delicate(setup, solution, inverse, scale)
        del setup, problem  # their rows are read again
        for task in np.flatnonzero(delicate.any(axis=0)).tolist():
            fits = np.flatnonzero(delicate[:, task])
            design, slots = self.bundle.designs[task], self.bundle.slots_of(task)
            alone = type(self)(Bundle(self.bundle.family, design.sample).add(design))
            rough = measures.cells(fits, task, slots)
            own = replace(block, ids=block.ids[fits])
            scales = Scale(*(np.broadcast_to(size, shape)[fits, task, None] for size in scale))
            measures.replace_cells(fits, task, slots, alone._refined(own, rough, scales))
        return measures

    def _measures(
        self, setup: Setup, solution: Solution, inverse: Floats, null_deviance: Floats
    ) -> Measures:
        status = np.where(solution.converged, Status.OK, Status.NOT_CONVERGED)
        coef = (setup.transform @ solution.coef[..., None])[..., 0]
        return Measures(
            coef=np.where(setup.kept, coef, np.nan),
            root=setup.transform @ (inverse * setup.kept[..., None, :]),
            deviance=np.maximum(solution.deviance, 0),
            null_deviance=null_deviance,
            pearson=self.pearson(setup.problem, solution),
            nobs=setup.nobs,
            weight=setup.weight,
            constant=setup.constant,
            status=np.where(solution.separated, Status.SEPARATION, status),
            limit=np.zeros_like(coef),
            drift=np.zeros_like(coef),
        )

    def emphasis_at(self, block: Block, coef: Floats, null: Floats) -> tuple[Emphasis, Floats]:
        """Return how one task's fits weigh their rows, and the deviance of the lightest row."""
        setup, bundle = self.setup(block), self.bundle
        lightest = np.minimum(setup.typical_deviance(null), setup.least_weight())
        emphasis = Emphasis.measure(block.spans(), bundle.columns, setup.columns)
        return emphasis.at(setup.problem, setup.own_coefficients(coef), lightest), lightest

    def _refined(self, block: Block, rough: Measures, scale: Scale) -> Measures:
        """Go on from the rough fits of one task, in a basis that suits them, until all is still."""
        emphasis, lightest = self.emphasis_at(block, rough.coef, rough.null_deviance)
        scale = scale._replace(lightest=lightest, information=np.ones_like(lightest))
        # A far row can pass for separation, so only a proof made without one stands.
        furthest = np.max([reach.max(axis=1, keepdims=True) for reach in emphasis.reach], axis=0)
        separated = (rough.status == Status.SEPARATION) & (furthest < _FAR)
        coef, floor = rough.coef, lightest.copy()
        for _ in range(_MOST_BASES):
            setup = self.setup(block, emphasis)
            problem = setup.problem
            start = setup.own_coefficients(coef)
            solution = maximise(problem, start, scale, row_by_row=True, separated=separated)
            coef = (setup.transform @ solution.coef[..., None])[..., 0]
            separated, lasting = solution.separated, solution.converged
            if problem.can_separate:
                # A separating direction leaves next to no information, whatever the steps showed.
                lasting = lasting & (
                    np.square(inverse_root(solution.information)).sum((2, 3)) < 1e6
                )
            if not emphasis.differs(emphasis.at(problem, solution.coef, floor), problem).any():
                doubtful = np.flatnonzero(~lasting & ~separated & (floor > 0))
                if not problem.can_separate or not len(doubtful):
                    break
                for fit in doubtful:
                    one = problem.subset(np.array([fit]), np.zeros(1, dtype=np.intp))
                    separated[fit] = has_separating_direction(one, coef.shape[-1])
                    floor[fit] *= separated[fit]  # else the best fit is finite, however flat
            emphasis = emphasis.at(problem, solution.coef, floor)

        information = problem.final_information(solution.coef, solution.information)
        diagonal(information)[...] += 1e-15 * setup.kept  # far out, it underflows to nothing
        solution = solution._replace(converged=lasting, separated=separated)
        measures = self._measures(setup, solution, inverse_root(information), rough.null_deviance)
        if len(fits := np.flatnonzero(separated)):
            measures.limit[fits, 0], measures.drift[fits, 0] = limits(
                problem.subset(fits, np.zeros(1, dtype=np.intp)),
                invertible(np.nan_to_num(information[fits, 0])),
                setup.transform[fits, 0],
            )
        return measures


def _is_delicate(setup: Setup, solution: Solution, inverse: Floats, scale: Scale) -> Bools:
    """Return the fits in which a test of the total deviance says too little of some coefficient."""
    variance = (dot(inverse, inverse) * setup.kept).max(axis=-1, initial=0)
    information = (diagonal(solution.information) * setup.kept).max(axis=-1, initial=0)
    if setup.problem.can_separate:
        information = np.maximum(information, scale.information)
    unevenness = variance * information * setup.weight / setup.nobs / setup.least_weight()
    doubtful = (unevenness > _UNEVEN) | solution.separated | ~solution.converged
    if setup.problem.family.edges():  # one that ended on an edge has been solved again already
        doubtful &= solution.converged | solution.separated
    return doubtful & np.isfinite(solution.deviance) & np.isfinite(solution.coef).all(axis=-1)
