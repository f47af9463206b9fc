"""Profile-likelihood limits, found directly rather than read off a grid.

A limit is the furthest that one coefficient can go while the deviance stays within a bound. Each
Newton step solves that problem for the local quadratic (Venzon and Moolgavkar, 1988), and all
limits of a fit are tasks on the same rows.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from ..arrays import Bools, Floats, Ints, dot, transposed
from ..design import blocks
from ..design.design import Design
from ..fit_arrays import FitArrays, Status
from ..progress import progress_bar
from .constrained import ConstrainableProblem
from .edges import barrier_problems, near_edge
from .likelihood import LikelihoodSolver
from .newton import MOST_NEAR_EDGES, Scale, Solution, Unfinished, choose
from .newton import solve as solve_information
from .problems import Problem, State

_MOST_EVALUATIONS = 300
_MOST_CELLS = 4_000_000
# From this many coefficients on, the information costs far more than the score, so the search
# estimates it from the last few scores. The few limits that this does not settle get the exact one.
_WIDE = 16
_SECANT_STEPS = 25
_REMEMBERED = 6
# Shares of the allowed rise in deviance: a step that changes less has settled, and the least
# room that a step assumes, so that it moves outward even from beyond the bound.
_SETTLED, _LEAST_ROOM = 1e-8, 1e-2
# A change of this share of the deviance, or a step of this share of its length, is rounding.
_ROUNDING = 1e-13
# A limit is infinite beyond this many Wald intervals or, under separation, units of the predictor.
_FAR, _FAR_IF_SEPARATED = 1e5, 1e3
# A point that is better by this share of the allowed rise is on another peak; a few may follow.
_OTHER_PEAK, _MOST_PEAKS = 1e-4, 3


class _Search(NamedTuple):
    """The limits of a block, one a task. All but `top` and `aims` are (fits, tasks).

    `top` is the (fits, 1, K) best fit and `aims` is (fits, tasks, K), of length 1. The deviance
    may rise by `rise`. A task that passes `far` has no limit.
    """

    top: Floats
    aims: Floats
    rise: Floats
    far: Floats
    wanted: Bools

    def pieces(self, cells_each: int) -> Iterator[tuple[Ints, "_Search"]]:
        """Yield the wanted tasks, as many at a time as memory allows."""
        tasks, most = np.flatnonzero(self.wanted.any(axis=0)), max(_MOST_CELLS // cells_each, 1)
        for first in range(0, len(tasks), most):
            some = tasks[first : first + most]
            top, aims, rise, far, wanted = self
            yield some, _Search(top, aims[:, some], rise[:, some], far[:, some], wanted[:, some])


class _Exact:
    """Steps by the information itself."""

    def __init__(self, problem: Problem) -> None:
        self.steps = MOST_NEAR_EDGES if problem.model_type.edges() else _MOST_EVALUATIONS

    def first(self, problem: Problem, point: Floats) -> State:
        """Return the state at the start."""
        return problem.evaluate(point)

    def solve(self, unfinished: Unfinished, state: State, right: Floats, ridge: Floats) -> Floats:
        """Divide (fits, tasks, K, 2) right sides by the information."""
        return solve_information(state.information, right, ridge)

    def after(self, problem: Problem, state: State, coef: Floats, move: Floats) -> State:
        """Return the state after a move."""
        return problem.evaluate(coef + move)


class _Secants(_Exact):
    """Steps by the information at the top, corrected by the last moves (limited-memory BFGS).

    In place of its information, a state holds those moves and the falls in the score.
    """

    def __init__(self, problem: Problem, search: _Search) -> None:
        self.steps, information = _SECANT_STEPS, problem.evaluate(search.top).information
        ridge = np.max(_ridge(search.rise, search.far), 1, where=search.wanted, initial=0)
        unit = np.broadcast_to(np.eye(information.shape[-1]), information.shape)
        self.inverse = solve_information(information, unit, ridge[:, None])[:, 0]

    def first(self, problem: Problem, point: Floats) -> State:
        return problem.evaluate(point, np.zeros((len(point), 1, _REMEMBERED, 2, point.shape[-1])))

    def solve(self, unfinished: Unfinished, state: State, right: Floats, ridge: Floats) -> Floats:
        pairs = np.moveaxis(state.information, (2, 3), (0, 1))[..., None, :]
        result, shares = transposed(right).copy(), []
        for move, fall in pairs:
            shares.append(dot(move, result)[..., None])
            result -= shares[-1] * fall
        flat = result.reshape(len(result), -1, result.shape[-1])
        result = (flat @ self.inverse[unfinished.fits]).reshape(result.shape)
        for (move, fall), share in zip(pairs[::-1], shares[::-1], strict=True):
            result += move * (share - dot(fall, result)[..., None])
        return transposed(result)

    def after(self, problem: Problem, state: State, coef: Floats, move: Floats) -> State:
        new = problem.evaluate(coef + move, state.information)
        fall = state.score - new.score
        pair = np.stack([move, fall], axis=2) / np.sqrt(dot(move, fall))[..., None, None]
        pair = choose(np.isfinite(pair).all(axis=(2, 3)), pair, np.zeros(1))
        latest = np.concatenate([pair[:, :, None], state.information[:, :, :-1]], axis=2)
        return new._replace(information=latest)


def _ridge(rise: Floats, far: Floats) -> Floats:
    """Where the likelihood is flat, this keeps a step within about ten times `far`."""
    return 1e-2 * rise / far**2


def _furthest(
    problem: Problem, search: _Search, start: Floats, method: _Exact
) -> tuple[Floats, Floats]:
    """Return how far each task can go along its aim, NaN if it does not settle, and its point."""
    top, aims, rise, far, wanted = search
    shape, state = wanted.shape, method.first(problem, top)
    bound, origin = state.deviance + rise, dot(aims, top)
    if start is not top:
        state = method.first(problem, start)
    coef, *parts = (np.repeat(a, shape[1] // a.shape[1], axis=1) for a in (start, *state))
    state = State(*parts)
    length, result, ends = np.ones(shape), np.full(shape, np.nan), coef.copy()
    unfinished = Unfinished(problem, shape)
    unfinished.close(~wanted)
    for _ in range(method.steps):
        both = method.solve(
            unfinished, state, np.stack([state.score, aims], axis=-1), _ridge(rise, far)
        )
        uphill, outward = both[..., 0], both[..., 1]
        room = bound - state.deviance + dot(state.score, uphill)
        pull = np.sqrt(np.maximum(room, _LEAST_ROOM * rise) / dot(aims, outward))
        step = uphill + pull[..., None] * outward
        reached = dot(aims, coef) - origin
        gain = np.abs(dot(step, state.score + pull[..., None] * aims))
        settled = unfinished.open & (gain < _SETTLED * rise) & (room > _LEAST_ROOM * rise)
        cells = unfinished.close(settled)
        result[cells], ends[cells] = (reached + dot(aims, step))[settled], coef[settled]
        result[unfinished.close(unfinished.open & (reached > far) & (state.deviance <= bound))] = (
            np.inf
        )
        unfinished.close(unfinished.open & ((length < _ROUNDING) | np.isnan(pull)))
        if not unfinished.open.any():
            break
        coef, step, pull, length, aims, origin, rise, far, bound, *parts = unfinished.shrink(
            coef, step, pull, length, aims, origin, rise, far, bound, *state
        )
        state = State(*parts)
        move = np.where(unfinished.open[..., None], length[..., None] * step, 0)
        new = method.after(unfinished.problem, state, coef, move)
        # The step is Newton's for the deviance less a reward for distance, so that must fall.
        change = new.deviance - state.deviance - 2 * pull * dot(aims, move)
        better = (change <= _ROUNDING * np.abs(bound)) & np.isfinite(new.score.sum(axis=-1))
        coef = choose(better, coef + move, coef)
        state = State(*(choose(better, a, b) for a, b in zip(new, state, strict=True)))
        length = np.where(better, np.minimum(4 * length, 1), length / 4)
    return result, ends


def _past_lesser_peaks(
    problem: ConstrainableProblem, search: _Search, found: Floats, ends: Floats, weight: Floats
) -> Floats:
    """Go on from each limit at which the other coefficients have a higher peak elsewhere."""
    free = np.eye(ends.shape[-1]) - search.aims[..., None] * search.aims[..., None, :]
    held, rows = replace(problem, free=free), sum(chunk.z.shape[-1] for chunk in problem.chunks)
    scale = Scale.of(weight / rows, np.full_like(weight, rows), weight)
    for _ in range(_MOST_PEAKS):
        here = held.evaluate(ends)
        flags = np.isfinite(found), np.zeros_like(search.wanted)
        start = Solution(ends.copy(), here.deviance.copy(), here.information, *flags)
        best = held.highest_peak(start, scale)
        moved = search.wanted & (best.deviance < here.deviance - _OTHER_PEAK * search.rise)
        if not moved.any():
            break
        search = search._replace(wanted=moved)
        further, ends = _furthest(problem, search, best.coef, _Exact(problem))
        found = np.where(moved, np.fmax(found, further), found)
    return found


def _limits(problem: Problem, search: _Search, weight: Floats) -> Floats:
    """Return the distances to the limits. One along an edge is approached from the inside."""
    found, ends = _furthest(problem, search, search.top, _Exact(problem))
    if problem.model_type.is_penalised:
        return _past_lesser_peaks(cast(ConstrainableProblem, problem), search, found, ends, weight)
    if not problem.model_type.edges():
        return found
    jammed = search.wanted & (np.isnan(found) | near_edge(problem, ends, weight))
    if not jammed.any():
        return found
    search, ends = search._replace(wanted=jammed), search.top
    for easier in barrier_problems(problem, weight):
        nearer, ends = _furthest(easier, search, ends, _Exact(problem))
    return np.where(jammed, nearer, found)


def _distances(problem: Problem, search: _Search, weight: Floats) -> Floats:
    """Return the distances to all limits of a block."""
    found, size = np.full(search.wanted.shape, np.nan), search.top.shape[-1]
    if problem.model_type.has_exact_curvature and size >= _WIDE:
        method = _Secants(problem, search)
        for tasks, piece in search.pieces(8 * _REMEMBERED * size + problem.chunks[0].y.size):
            found[:, tasks] = _furthest(problem, piece, piece.top, method)[0]
        search = search._replace(wanted=search.wanted & np.isnan(found))
    for tasks, piece in search.pieces(size * size):
        found[:, tasks] = np.where(piece.wanted, _limits(problem, piece, weight), found[:, tasks])
    return found


def profile_limits(
    design: Design,
    fits: FitArrays,
    rise: Floats,
    n_jobs: int | None = -1,
    progress: bool | None = None,
) -> tuple[Floats, Floats]:
    """Return the (G, K) limits at which each fit's deviance has risen by `rise`."""
    solver: LikelihoodSolver = fits.model_type.solver_of(design, fits)
    size = fits.coef.shape[1]
    distance = np.full((len(fits), 2 * size), np.nan)
    if not size:
        return fits.coef, fits.coef
    at_once = min(2 * size, max(_MOST_CELLS // size**2, 1))
    usable = np.isin(fits.status, [Status.FAILED, Status.NOT_CONVERGED], invert=True) & (rise > 0)

    def job(block: blocks.Block) -> int:
        ids = block.ids
        setup = solver.setup_near(block, fits.coef[ids, None], fits.null_deviance[ids, None])
        top = setup.own_coefficients(fits.coef[ids, None])
        aims = np.concatenate([-setup.transform[:, 0], setup.transform[:, 0]], axis=1)
        scale = np.sqrt(dot(aims, aims))
        aims = aims / np.where(scale > 0, scale, 1)[..., None]
        rises, length = np.broadcast_to(rise[ids, None], scale.shape), np.sqrt(dot(top, top))
        wald = np.sqrt(rises * np.tile(dot(fits.root[ids], fits.root[ids]), 2)) / scale
        separated = (fits.status[ids] == Status.SEPARATION)[:, None]
        unit = setup.ones[..., 0]
        far = np.where(separated, _FAR_IF_SEPARATED * unit + length, _FAR * (wald + length))
        wanted = (scale > 0) & usable[ids, None]
        search = _Search(top, aims, rises, far, wanted)
        distance[ids] = _distances(setup.problem, search, setup.weight) * scale
        return len(ids)

    with progress_bar(len(fits), progress) as advance:
        for count in blocks.run([(job, block) for block in solver.blocks(at_once)], n_jobs):
            advance(count)
    return fits.coef - distance[:, :size], fits.coef + distance[:, size:]
