"""Maximum likelihood for a block of fits: set the problem up, solve it, and measure the result."""

from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats, transposed
from ..design.blocks import Block, Span, plan
from ..fits import Status
from .bundles import Bundle
from .edges import freed
from .measures import Measures, row_totals
from .newton import Solution, invertible, maximise
from .problems import Chunk, Problem
from .separation import has_separating_direction
from .triangles import Shifted, Triangle, basis, cholesky, compress, loader, upper_inverse


class Setup(NamedTuple):
    """A block's problem, and how its coefficients relate to the user's.

    Attributes
    ----------
    transform
        (fits, tasks, K, K): takes the problem's coefficients to the user's.
    kept
        (fits, tasks, K): which of the user's coefficients are estimated.
    ones
        (fits, tasks, width): the coefficients of one predictor that come closest to a constant 1.
    nobs, weight, constant
        Row totals.
    """

    problem: Problem
    transform: Floats
    kept: Bools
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

    def setup(self, block: Block) -> Setup:
        """Read a block's rows, and turn its columns into orthonormal ones."""
        bundle, sample, spans = self.bundle, self.bundle.sample, block.spans()
        size, each = len(bundle.columns), bundle.predictors
        load, shift = loader(block, bundle.columns, sample.weights)
        loaded = dict(zip(map(id, spans), block.map(load, spans), strict=True))
        triangle = compress(block, spans, lambda s: loaded[id(s)], shift, size)
        active = bundle.active(block.ids)
        shared = bool((bundle.picks == bundle.picks[0]).all() and (active == active[:, :1]).all())
        picks = bundle.picks[:1] if shared else np.arange(size)[None]
        wanted = active[:, :1] if shared else np.ones((len(active), 1, size), dtype=bool)
        q, inverse, kept = basis(
            triangle, picks, wanted, self.tolerance, bundle.uses_everything or not shared
        )
        # z = mixing @ (the shifted columns)
        mixing = transposed(inverse[:, 0]) @ (picks[0][:, None] == np.arange(size)).astype(float)
        mixing[..., :1] += mixing @ shift[..., None]
        coordinates = q[:, 0] @ triangle.r
        ones, span = coordinates[:, None, :, 0], None
        if not shared:
            inner = Triangle(coordinates, *triangle[1:])
            q, inverse, kept = basis(inner, bundle.picks, active, self.tolerance, False)
            ones, span = (q @ ones[..., None])[..., 0], _on_diagonal(q, each)

        def chunk(rows: Span) -> tuple[Chunk, Floats]:
            data: Shifted = loaded.pop(id(rows))  # freed as soon as z replaces it
            y = self.outcome(rows)
            weight = None if data.weights is None else data.weights[:, None, None]
            offset = None if sample.offset is None else rows.take(sample.offset)[:, None, None]
            made = Chunk(mixing @ data.values.transpose(1, 0, 2), y, weight, offset)
            return made, row_totals(bundle.family, sample, rows, y[:, :, 0])

        chunks, totals = zip(*block.map(chunk, spans), strict=True)
        classes, kept = None, np.tile(kept, each)
        transform = _on_diagonal(inverse, each)
        if (local := bundle.outcomes[0].local) is not None:
            classes = local.counts[block.ids * (len(local.table) > 1)]
            kept = kept & (np.arange(kept.shape[-1]) // bundle.width < classes[:, None, None] - 1)
            transform = transform * kept[..., None, :]
        problem = self.problem_type(bundle.family, list(chunks), each, span, classes, block.n_jobs)
        return Setup(problem, transform, kept, ones, *np.sum(totals, axis=0))

    def __call__(self, block: Block) -> Measures:
        setup = self.setup(block)
        problem, shape = setup.problem, (len(block.ids), len(self.bundle.designs))
        start, fallback, least, null_deviance = self.begin(setup)
        if self.start is not None:
            start = setup.own_coefficients(self.start[block.ids])
        start = np.broadcast_to(start, (*shape, start.shape[-1]))
        mean_weight = setup.weight / setup.nobs
        usable = np.isfinite(null_deviance) & (null_deviance > 1e-12 * setup.weight)
        tiny_units = problem.family.has_scale & (null_deviance > 0) & np.isfinite(null_deviance)
        unit = np.where(usable | tiny_units, null_deviance / setup.nobs, mean_weight)
        # With an intercept and no offset, the fallback is the null model: no start need be worse.
        plain = self.bundle.intercepts & (self.bundle.sample.offset is None) & problem.quadratic
        ceiling = np.where(plain, null_deviance + unit, np.inf)
        scales = (least, unit, setup.nobs, setup.weight)
        solution = maximise(problem, start, fallback, *scales, ceiling)
        if problem.family.edges():
            solution = freed(problem, solution, fallback, *scales)

        information = np.nan_to_num(problem.final_information(solution.coef, solution.information))
        inverse = upper_inverse(transposed(cholesky(invertible(information))[0]))
        inverse = inverse * setup.kept[..., None, :]
        separated, converged = solution.separated, solution.converged
        if problem.can_separate:
            # A separating direction leaves next to no information, whatever the steps showed.
            spread = (inverse * inverse).sum(axis=(-1, -2)) * unit / mean_weight
            if problem.family.name == "gaussian":
                # Rows that average below 0 drive a log link down, though that harms some of them.
                converged = converged & (spread < 1e12)
            for fit, task in np.argwhere(((spread > 1e7) | ~converged) & ~separated):
                one = problem.subset(np.array([fit]), np.array([task]))
                separated[fit, task] = has_separating_direction(one, start.shape[-1])
        status = np.where(converged, Status.OK, Status.NOT_CONVERGED)
        coef = (setup.transform @ solution.coef[..., None])[..., 0]
        return Measures(
            coef=np.where(setup.kept, coef, np.nan),
            root=setup.transform @ inverse,
            deviance=np.maximum(solution.deviance, 0),
            null_deviance=null_deviance,
            pearson=self.pearson(problem, solution),
            nobs=setup.nobs,
            weight=setup.weight,
            constant=setup.constant,
            status=np.where(separated, Status.SEPARATION, status),
        )
