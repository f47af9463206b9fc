"""Fit a model with its coefficients confined to a subspace, and all else about it kept.

Unlike a refit of fewer terms, this keeps what the whole model has besides its coefficients, such
as theta or a penalty.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self, cast

import numpy as np

from ..arrays import Array, Bools, Floats, Ints, transposed
from ..design import blocks
from ..design.design import Design
from ..fit_arrays import FitArrays
from .likelihood import LikelihoodSolver, Setup
from .newton import Scale, Solution, maximise
from .newton import solve as solve_information
from .problems import Problem, State
from .triangles import orthonormalise

# A direction with less than this share of its length left is in the span of the others. It is
# below a GLM's `aliasing_tolerance`, or a test would drop columns that the fit has kept.
_TOLERANCE = 1e-12
# The most numbers in the information matrices of the tests that one fit solves at a time.
_MOST_CELLS = 1_000_000


@dataclass
class ConstrainableProblem(Problem):
    """A problem whose search can be confined, and whose fits may have arrays of their own.

    Attributes
    ----------
    own
        Arrays by name, with the first axes (fits, 1 or tasks). They follow into a `subset`.
    free
        (fits, tasks, K, K) projections on the directions in which a search may move.
    """

    own: dict[str, Array] = field(default_factory=dict)
    free: Floats | None = None

    def unconstrained(self, coef: Floats, information: Floats | None) -> State:
        """Return the state as if every direction were free."""
        return super().evaluate(coef, information)

    def penalty(self, coef: Floats) -> Floats | float:
        """Return how much of a state's deviance is not the model's own."""
        return 0.0

    def highest_peak(self, found: Solution, scale: Scale) -> Solution:
        """Return a solution, or a better one if the likelihood has several peaks."""
        return found

    def evaluate(self, coef: Floats, information: Floats | None = None) -> State:
        state, free = self.unconstrained(coef, information), self.free
        if free is None:
            return state
        inside = free @ state.information @ free
        size = np.abs(state.information).max(axis=(-1, -2), keepdims=True, initial=0)
        outside = size * (np.eye(free.shape[-1]) - free)
        return State(state.deviance, (free @ state.score[..., None])[..., 0], inside + outside)

    def subset(self, fits: Ints, tasks: Ints) -> Self:
        def cells(array: Array) -> Array:
            return array[fits] if array.shape[1] == 1 else array[np.ix_(fits, tasks)]

        own = {name: cells(array) for name, array in self.own.items()}
        free = None if self.free is None else cells(self.free)
        return replace(super().subset(fits, tasks), own=own, free=free)


class ConstrainedFits(NamedTuple):
    """(G, tests) results: the rise in what is minimised, the deviance, and the dimensions left."""

    rise: Floats
    deviance: Floats
    rank: Floats
    converged: Bools


def _descend(setup: Setup, top: Floats, state: State, free: Floats) -> Solution:
    """Maximise within each of the `free` subspaces, from where a quadratic has its peak there."""
    problem = replace(cast(ConstrainableProblem, setup.problem), free=free)
    nearest = free @ top[..., None]
    matrix = free @ state.information @ free + (np.eye(free.shape[-1]) - free)
    peak = free @ solve_information(matrix, free @ state.information @ top[..., None])
    # Far from the top the quadratic may mislead, so it must beat keeping the predictors close.
    ceiling = problem.evaluate(nearest[..., 0], state.information).deviance
    scale = Scale.of(setup.weight / setup.nobs, setup.nobs, setup.weight)
    ceiling = np.where(np.isfinite(ceiling), ceiling, np.inf)
    return problem.highest_peak(
        maximise(problem, peak[..., 0], scale, nearest[..., 0], ceiling), scale
    )


def constrained_fits(
    design: Design, fits: FitArrays, directions: Floats, kept: Bools, n_jobs: int | None
) -> ConstrainedFits:
    """Fit the model in the span of some of (G, K, m) `directions`: those `kept`, as (tests, m)."""
    solver: LikelihoodSolver = fits.model_type.solver_of(design, fits)
    shape, size = (len(fits), len(kept)), fits.coef.shape[1]
    rise, deviance, rank = np.full((3, *shape), np.nan)
    result = ConstrainedFits(rise, deviance, rank, np.ones(shape, dtype=bool))
    at_once = max(min(len(kept), _MOST_CELLS // max(size, 1) ** 2), 1)

    def job(block: blocks.Block) -> None:
        ids = block.ids
        setup = solver.setup_near(block, fits.coef[ids, None], fits.null_deviance[ids, None])
        problem = cast(ConstrainableProblem, setup.problem)
        top = setup.own_coefficients(fits.coef[ids, None])
        state = problem.evaluate(top)
        columns = transposed(setup.own_coefficients(transposed(directions[ids])))
        for first in range(0, len(kept), at_once):
            tests = slice(first, first + at_once)
            active = np.broadcast_to(kept[tests], (len(ids), *kept[tests].shape))
            picks = np.broadcast_to(np.arange(kept.shape[1]), kept[tests].shape)
            span, _, independent = orthonormalise(columns, picks, active, _TOLERANCE)
            best = _descend(setup, top, state, transposed(span) @ span)
            rise[ids, tests] = best.deviance - state.deviance
            deviance[ids, tests] = best.deviance - problem.penalty(best.coef)
            rank[ids, tests], result.converged[ids, tests] = independent.sum(-1), best.converged

    if size:
        for _ in blocks.run([(job, block) for block in solver.blocks(at_once)], n_jobs):
            pass
    for values in (rise, deviance, rank):
        values[fits.failed] = np.nan
    return result
