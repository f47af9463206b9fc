"""Maximum likelihood for a block of fits: set the problem up, solve it, and measure the result."""

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from ..arrays import Array, Bools, Floats, diagonal, dot, transposed
from ..design.blocks import Block, Span, plan
from ..fit_arrays import Status
from .bundles import Bundle
from .edges import solve_from_inside
from .measures import Measures, row_totals
from .newton import Scale, Solution, inverse_root, invertible, maximise
from .problems import Chunk, Problem
from .reweighting import Reweighting
from .separation import limits, separating_direction
from .triangles import Shifted, Triangle, basis, compress, loader

if TYPE_CHECKING:
    from ..models.likelihood import LikelihoodModel

# With this much less information in some direction than in others, a fit is solved a second time.
_ILL_CONDITIONED = 1e4
# A row that lies this many typical spreads out is a far one.
_FAR = 100
# Along a separating direction of size 1, a row that gains less than this stands still.
_LEAST_GAIN = 1e-3
# Each new basis resolves values about a thousand times further out.
_MOST_BASES = 8
# A deviance below these shares of the total weight is rounding: a null model's, and a fit's.
_NULL_ROUNDING, _FIT_ROUNDING = 1e-12, 1e-9
# In a reweighted basis, variances that add up to more than this suggest separation.
_MOST_VARIANCE = 1e6
# Far out the information underflows to nothing, so it gets this much.
_LEAST_INFORMATION = 1e-15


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
    bundle, has_start
        The tasks, and whether the caller has given them starting values.
    nobs, weight, constant
        Row totals.
    """

    problem: Problem
    transform: Floats
    kept: Bools
    columns: Bools
    ones: Floats
    bundle: Bundle
    has_start: bool
    nobs: Floats
    weight: Floats
    constant: Floats

    def own_coefficients(self, coef: Floats) -> Array:
        """Take the user's coefficients, NaN where not estimated, to the problem's."""
        square = self.transform + np.eye(self.kept.shape[-1]) * ~self.kept[..., None]
        known = np.where(self.kept, np.nan_to_num(coef), 0)
        return np.linalg.solve(square, known[..., None])[..., 0]

    @property
    def intercepts(self) -> Bools:
        """Whether each task has an intercept."""
        return self.bundle.intercepts

    @property
    def has_offset(self) -> bool:
        """Whether the rows have an offset."""
        return self.bundle.sample.offset is not None

    def mean_offset(self) -> Floats:
        """Return each fit's mean offset, as (fits, 1)."""
        if not self.has_offset:
            return np.zeros((len(self.nobs), 1))
        total = self.problem.total(lambda chunk: chunk.total(np.asarray(chunk.offset)))
        return total / self.weight[:, :1] / self.bundle.layout.offset[0]

    def constant_predictors(self, eta: Floats) -> Floats:
        """Return the problem's coefficients that come closest to (fits, tasks, M) predictors."""
        runs = eta[..., None] * self.ones[..., None, :]
        return self.bundle.layout.from_runs(runs.reshape(*runs.shape[:2], -1, 1))[..., 0]

    def null_fit(self, start: Floats) -> Solution:
        """Fit the intercepts and auxiliary parameters alone."""
        problem, size = self.problem, self.bundle.layout.size
        span = np.eye(size)[None, None] if problem.span is None else problem.span
        free = (self.bundle.layout.column == 0) & self.intercepts[:, None]
        span = np.broadcast_to(span * free[..., None], (len(start), *free.shape, span.shape[-1]))
        scale = Scale.of(self.weight / self.nobs, self.nobs, self.weight)
        return maximise(replace(problem, span=span), start * free, scale)

    def least_weight(self) -> Floats:
        """Return each fit's smallest positive weight, as (fits, 1)."""
        weights = [chunk.weight for chunk in self.problem.chunks if chunk.weight is not None]
        least = [own.min(axis=(2, 3), where=own > 0, initial=np.inf) for own in weights]
        return np.min(least, axis=0) if least else np.ones((len(self.nobs), 1))

    def typical_deviance(self, null_deviance: Floats) -> Floats:
        """Return a row's share of the null deviance, or else its weight."""
        # Only an outcome with a scale can be measured in units that make it tiny.
        rounding = 0 if self.problem.model_type.has_scale else _NULL_ROUNDING * self.weight
        size = np.abs(null_deviance)
        return np.where(np.isfinite(size) & (size > rounding), size, self.weight) / self.nobs


class Beginning(NamedTuple):
    """Where to start, a safe point of retreat, and the null deviance."""

    start: Floats
    fallback: Floats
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

    def __init__(self, bundle: Bundle, start: Floats | None = None) -> None:
        self.bundle, self.start = bundle, start
        self.model_type = cast("LikelihoodModel", bundle.model_type)

    def working_cells(self) -> int:
        """Return about how many numbers the solver holds at a time."""
        bundle, rows = self.bundle, int(self.bundle.sample.groups.sizes.max(initial=0))
        return rows * (len(bundle.columns) + 2 * bundle.predictors) + 12 * bundle.layout.size**2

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

    def alone(self, task: int) -> "LikelihoodSolver":
        """Return the solver of one task."""
        design = self.bundle.designs[task]
        return LikelihoodSolver(Bundle(self.model_type, design.sample).add(design))

    def _outcomes(self, span: Span) -> Floats:
        """Return a span's (fits, 1 or tasks, rows) outcomes."""
        y = np.stack([span.take(outcome.values) for outcome in self.bundle.outcomes], axis=1)
        return y if y.shape[1] == 1 else y[:, self.bundle.outcome_of]

    def setup(self, block: Block, reweighting: Reweighting | None = None) -> Setup:
        """Read a block's rows, and make its columns orthonormal under their weights."""
        bundle, sample, spans = self.bundle, self.bundle.sample, block.spans()
        size, each = len(bundle.columns), bundle.predictors
        centre = None if reweighting is None else reweighting.centre
        load, shift = loader(block, bundle.columns, sample.weights, centre)
        loaded = dict(zip(map(id, spans), block.map(load, spans), strict=True))
        active, tolerance, reach = bundle.active(block.ids), self.model_type.aliasing_tolerance, {}
        if reweighting is not None:
            active, tolerance = reweighting.columns, 0.0  # what is aliased was settled before
            for key, far, weights in zip(
                loaded, reweighting.reach, reweighting.weights, strict=True
            ):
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
            y = self._outcomes(rows)
            weight = data.weights if reweighting is None else rows.weights(sample.weights)
            offset = None if sample.offset is None else rows.take(sample.offset)[:, None, None]
            made = Chunk(
                z=mixing @ data.values.transpose(1, 0, 2),
                y=self.model_type.coded(y[:, :, None], each),
                weight=None if weight is None else weight[:, None, None],
                offset=None if offset is None else offset * bundle.layout.offset,
                reach=reach.get(id(rows)),
            )
            return made, row_totals(bundle, rows, y)

        chunks, totals = zip(*block.map(chunk, spans), strict=True)
        classes, columns, kept = None, kept, np.tile(kept, each)
        transform = _on_diagonal(inverse, each)
        if (local := bundle.outcomes[0].local) is not None:
            classes = local.counts[block.ids if len(local.table) > 1 else 0 * block.ids]
            kept = kept & (np.arange(kept.shape[-1]) // bundle.width < classes[:, None, None] - 1)
            transform = transform * kept[..., None, :]
        if (mapping := bundle.layout.mapping) is not None:
            # So far each predictor has its own run of coefficients; these directions tie them.
            tie = mapping / np.linalg.norm(mapping, axis=0)
            span = np.tile(tie.T, (len(block.ids), 1, 1, 1)) if span is None else tie.T @ span
            transform = bundle.layout.from_runs(transform @ tie)
            kept = bundle.layout.from_runs(kept[..., None])[..., 0] != 0
        problem = Problem(self.model_type, list(chunks), each, span, classes, block.n_jobs)
        given = bundle, self.start is not None
        return Setup(problem, transform, kept, columns, ones, *given, *np.sum(totals, axis=0))

    def __call__(self, block: Block) -> Measures:
        setup = self.setup(block)
        problem, shape = setup.problem, (len(block.ids), len(self.bundle.designs))
        start, fallback, null_deviance = problem.model_type.begin(setup)
        if self.start is not None:
            start = setup.own_coefficients(self.start[block.ids])
        start = np.broadcast_to(start, (*shape, start.shape[-1]))

        unit = setup.typical_deviance(null_deviance)
        scale = Scale.of(unit, setup.nobs, setup.weight)
        # With an intercept and no offset, the fallback is the null model: no start need be worse.
        plain = self.bundle.intercepts & (not setup.has_offset)
        ceiling = np.where(
            plain & self.model_type.has_exact_curvature, null_deviance + unit, np.inf
        )
        solution = maximise(problem, start, scale, fallback, ceiling)
        if problem.model_type.edges():
            solution = solve_from_inside(problem, solution, fallback, scale, setup.weight)

        inverse = inverse_root(
            problem.model_type.final_information(problem, solution.coef, solution.information)
        )
        measures = self._measures(setup, solution, inverse, null_deviance)
        again = _is_ill_conditioned(setup, solution.information, inverse, scale.information)
        again |= solution.separated | ~solution.converged
        if problem.model_type.edges():  # one that ended on an edge has been solved again already
            again &= solution.converged | solution.separated
        again &= np.isfinite(solution.deviance) & np.isfinite(solution.coef).all(axis=-1)
        del setup, problem  # their rows are read again
        for task in np.flatnonzero(again.any(axis=0)).tolist():
            fits = np.flatnonzero(again[:, task])
            alone, slots = self.alone(task), self.bundle.slots_of(task)
            scales = Scale(*(np.broadcast_to(size, shape)[fits, task, None] for size in scale))
            better = alone._refined(
                replace(block, ids=block.ids[fits]),
                measures.coef[fits, task, None][..., slots],
                np.broadcast_to(null_deviance, shape)[fits, task, None],
                solution.separated[fits, task, None],
                scales,
            )
            measures.improve(fits, task, slots, better)
        return measures

    def _measures(
        self, setup: Setup, solution: Solution, inverse: Floats, null_deviance: Floats
    ) -> Measures:
        status = np.where(solution.converged, Status.OK, Status.NOT_CONVERGED)
        coef = (setup.transform @ solution.coef[..., None])[..., 0]
        # Only a deviance that is minus twice a log-density can be truly negative.
        rounded = (solution.deviance < 0) & (solution.deviance > -_FIT_ROUNDING * setup.weight)
        return Measures(
            coef=np.where(setup.kept, coef, np.nan),
            root=setup.transform @ (inverse * setup.kept[..., None, :]),
            deviance=np.where(rounded, 0, solution.deviance),
            null_deviance=null_deviance,
            pearson=setup.problem.model_type.pearson(setup.problem, solution.coef),
            nobs=setup.nobs,
            weight=setup.weight,
            constant=setup.constant,
            status=np.where(solution.separated, Status.SEPARATION, status),
            limit=np.zeros_like(coef),
            drift=np.zeros_like(coef),
        )

    def _reweighting(
        self, block: Block, setup: Setup, coef: Floats, null: Floats
    ) -> tuple[Reweighting, Floats]:
        """Return how one task's fits weigh their rows, and the deviance of the lightest row."""
        lightest = np.minimum(setup.typical_deviance(null), setup.least_weight())
        reweighting = Reweighting.measure(block.spans(), self.bundle.columns, setup.columns)
        return reweighting.at(setup.problem, setup.own_coefficients(coef), lightest), lightest

    def setup_near(self, block: Block, coef: Floats, null: Floats) -> Setup:
        """Set one task's problem up in a basis that suits a search around its best fits."""
        setup = self.setup(block)
        information = setup.problem.evaluate(setup.own_coefficients(coef)).information
        usual = setup.typical_deviance(null) * setup.nobs / setup.weight
        if not _is_ill_conditioned(setup, information, inverse_root(information), usual).any():
            return setup
        reweighting = self._reweighting(block, setup, coef, null)[0]
        del setup  # its rows are read again
        return self.setup(block, reweighting)

    def _separates(
        self, block: Block, problem: Problem, reweighting: Reweighting, fit: int
    ) -> bool:
        """Return whether a fit with far rows is separated. If so, correct the rows' reach.

        Mixing the columns blurs the zeros that set a factor's level apart, so this search is made
        on the user's own.
        """
        mixed = problem.subset(np.array([fit]), np.zeros(1, dtype=np.intp))
        picks, size = self.bundle.picks[0], self.bundle.layout.size
        centre = reweighting.centre[picks, fit] * (picks > 0)[:, None] * self.bundle.intercepts[0]
        factor = reweighting.columns[fit, 0, :, None] / reweighting.spread[picks, fit]
        chunks = []
        for chunk, span in zip(mixed.chunks, block.spans(), strict=True):
            values = span.of_fit(fit).gather(self.bundle.columns)[picks, 0]
            chunks.append(chunk._replace(z=((values - centre) * factor)[None]))
        plain = replace(mixed, chunks=chunks)
        direction = separating_direction(plain, size)
        if direction is None:
            return False
        # However far out its other values lie, a row that runs away is as far as it moves.
        for chunk, reach in zip(chunks, reweighting.reach, strict=True):
            gain = plain.gains(chunk, plain.moves(chunk, direction[None, None]))[0, 0].max(axis=0)
            reach[fit] = np.where(gain > _LEAST_GAIN, np.clip(gain, 1, reach[fit]), reach[fit])
        return True

    def _refined(
        self, block: Block, coef: Floats, null: Floats, separated: Bools, scale: Scale
    ) -> Measures:
        """Go on from the rough fits of one task, in a basis that suits them, until all is still."""
        reweighting, lightest = self._reweighting(block, self.setup(block), coef, null)
        scale = scale._replace(lightest=lightest, information=np.ones_like(lightest))
        # A far row can pass for separation, so only a proof made without one stands.
        furthest = np.max([reach.max(axis=1, keepdims=True) for reach in reweighting.reach], axis=0)
        far, suspected = (furthest >= _FAR) & self.model_type.can_separate, separated
        separated, floor = separated & ~far, lightest.copy()
        for _ in range(_MOST_BASES):
            setup = self.setup(block, reweighting)
            problem = setup.problem
            start = setup.own_coefficients(coef)
            solution = maximise(problem, start, scale, row_by_row=True, separated=separated)
            coef = (setup.transform @ solution.coef[..., None])[..., 0]
            separated, converged = solution.separated, solution.converged
            if problem.model_type.can_separate:
                # A separating direction leaves next to no information, whatever the steps showed.
                variance = np.square(inverse_root(solution.information)).sum(axis=(2, 3))
                converged = converged & (variance < _MOST_VARIANCE)
            for fit in np.flatnonzero(far & (suspected | separated | ~converged)).tolist():
                separated[fit] |= self._separates(block, problem, reweighting, fit)
                far[fit] = False  # once is enough
            moving = reweighting.differs(reweighting.at(problem, solution.coef, floor), problem)
            converged = converged & ~moving[:, None]
            doubtful = ~converged & ~separated & (floor > 0) & problem.model_type.can_separate
            if not moving.any() and not doubtful.any():
                break
            for fit in np.flatnonzero(doubtful[:, 0] & ~moving).tolist():
                one = problem.subset(np.array([fit]), np.zeros(1, dtype=np.intp))
                separated[fit] = separating_direction(one, coef.shape[-1]) is not None
                floor[fit] *= separated[fit]  # else the best fit is finite, however flat
            reweighting = reweighting.at(problem, solution.coef, floor)

        information = problem.model_type.final_information(
            problem, solution.coef, solution.information
        )
        if not self.model_type.auxiliary_terms:  # beside a scale, it may be tiny by its units
            diagonal(information)[...] += _LEAST_INFORMATION * setup.kept
        solution = solution._replace(converged=converged, separated=separated)
        measures = self._measures(setup, solution, inverse_root(information), null)
        if len(fits := np.flatnonzero(separated)):
            measures.limit[fits, 0], measures.drift[fits, 0] = limits(
                problem.subset(fits, np.zeros(1, dtype=np.intp)),
                invertible(np.nan_to_num(information[fits, 0])),
                setup.transform[fits, 0],
            )
        return measures


def _is_ill_conditioned(setup: Setup, information: Floats, inverse: Floats, usual: Floats) -> Bools:
    """Return the fits in which a test of the total deviance says too little of some coefficient."""
    variance = (dot(inverse, inverse) * setup.kept).max(axis=-1, initial=0)
    most = (diagonal(information) * setup.kept).max(axis=-1, initial=0)
    if setup.problem.model_type.can_separate:
        most = np.maximum(most, usual)
    return variance * most * setup.weight / setup.nobs / setup.least_weight() > _ILL_CONDITIONED
