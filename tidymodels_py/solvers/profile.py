"""Profile-likelihood limits, found directly rather than read off a grid.

A limit is the furthest that one coefficient can go while the deviance stays within a bound. Each
Newton step solves that problem for the local quadratic (Venzon and Moolgavkar, 1988), and all
limits of a fit are tasks on the same rows.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats, dot, transposed
from ..design import blocks
from ..design.design import Design
from ..fits import Fits, Status
from ..progress import progress_bar
from .bundles import Bundle
from .edges import eased, near_edge
from .newton import MOST_NEAR_EDGES, Live, choose
from .newton import solve as solve_information
from .problems import Problem, State
from .solve import ITERATIVE

_MOST_EVALUATIONS = 300
_MOST_CELLS = 4_000_000
# From this many coefficients on, the information costs far more than the score, so the first steps
# estimate it from the scores. The few limits that are left then go on with the exact one.
_WIDE = 16
_SECANT_STEPS = 15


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


def _by_secant(problem: Problem, state: State, coef: Floats, move: Floats) -> State:
    """Return the state after a move, with the information updated as in the BFGS method."""
    new = problem.evaluate(coef + move, state.information)
    seen, expected = state.score - new.score, (state.information @ move[..., None])[..., 0]
    both = np.stack([seen, expected], axis=-1)
    scaled = both / np.stack([dot(seen, move), -dot(expected, move)], axis=-1)[..., None, :]
    sound = (dot(seen, move) > 0) & np.isfinite(scaled).all(axis=(-1, -2))
    updated = state.information + scaled @ transposed(both)
    return new._replace(information=choose(sound, updated, state.information))


def _furthest(problem: Problem, search: _Search, start: Floats) -> tuple[Floats, Floats]:
    """Return how far each task can go along its aim, NaN if it does not settle, and its point."""
    top, aims, rise, far, wanted = search
    shape, state = wanted.shape, problem.evaluate(top)
    bound, origin = state.deviance + rise, dot(aims, top)
    if start is not top:
        state = problem.evaluate(start)
    coef, *parts = (np.repeat(a, shape[1] // a.shape[1], axis=1) for a in (start, *state))
    state = State(*parts)
    length, result, ends = np.ones(shape), np.full(shape, np.nan), coef.copy()
    live = Live(problem, shape)
    live.close(~wanted)
    secant_steps = _SECANT_STEPS * (problem.quadratic and aims.shape[-1] >= _WIDE)
    for evaluation in range(MOST_NEAR_EDGES if problem.family.edges() else _MOST_EVALUATIONS):
        # Where the likelihood is flat, this keeps a step within about ten times `far`.
        ridge = 1e-2 * rise / far**2
        both = solve_information(state.information, np.stack([state.score, aims], axis=-1), ridge)
        uphill, outward = both[..., 0], both[..., 1]
        room = bound - state.deviance + dot(state.score, uphill)
        pull = np.sqrt(np.maximum(room, 1e-2 * rise) / dot(aims, outward))
        step = uphill + pull[..., None] * outward
        reached = dot(aims, coef) - origin
        settled = live.open & (
            np.abs(dot(step, state.score + pull[..., None] * aims)) < 1e-8 * rise
        )
        settled &= room > 1e-2 * rise
        cells = live.close(settled)
        result[cells], ends[cells] = (reached + dot(aims, step))[settled], coef[settled]
        result[live.close(live.open & (reached > far) & (state.deviance <= bound))] = np.inf
        live.close(live.open & ((length < 1e-15) | np.isnan(pull)))
        if not live.open.any():
            break
        coef, step, pull, length, aims, origin, rise, far, bound, *parts = live.shrink(
            coef, step, pull, length, aims, origin, rise, far, bound, *state
        )
        state = State(*parts)
        move = np.where(live.open[..., None], length[..., None] * step, 0)
        if evaluation < secant_steps:
            new = _by_secant(live.problem, state, coef, move)
        else:
            new = live.problem.evaluate(coef + move)
        # The step is Newton's for the deviance less a reward for distance, so that must fall.
        change = new.deviance - state.deviance - 2 * pull * dot(aims, move)
        better = (change <= 1e-13 * np.abs(bound)) & np.isfinite(new.score.sum(axis=-1))
        coef = choose(better, coef + move, coef)
        state = State(*(choose(better, a, b) for a, b in zip(new, state, strict=True)))
        length = np.where(better, np.minimum(4 * length, 1), length / 4)
    return result, ends


def _limits(problem: Problem, search: _Search, weight: Floats) -> Floats:
    """Return the distances to the limits. One along an edge is approached from the inside."""
    found, ends = _furthest(problem, search, search.top)
    if not problem.family.edges():
        return found
    jammed = search.wanted & (np.isnan(found) | near_edge(problem, ends, weight))
    if not jammed.any():
        return found
    search, ends = search._replace(wanted=jammed), search.top
    for easier in eased(problem, weight):
        nearer, ends = _furthest(easier, search, ends)
    return np.where(jammed, nearer, found)


def profile_limits(
    design: Design, fits: Fits, rise: Floats, n_jobs: int | None = -1, progress: bool | None = None
) -> tuple[Floats, Floats]:
    """Return the (G, K) limits at which each fit's deviance has risen by `rise`."""
    solver = ITERATIVE[fits.family.kind](Bundle(fits.family, design.sample).add(design))
    size = fits.coef.shape[1]
    distance = np.full((len(fits), 2 * size), np.nan)
    if not size:
        return fits.coef, fits.coef
    # A wide model takes its limits a few at a time, since each holds an information matrix.
    at_once = min(2 * size, max(_MOST_CELLS // size**2, 1))
    usable = np.isin(fits.status, [Status.FAILED, Status.NOT_CONVERGED], invert=True) & (rise > 0)

    def job(block: blocks.Block) -> int:
        ids = block.ids
        emphasis = solver.emphasis_at(block, fits.coef[ids, None], fits.null_deviance[ids, None])[0]
        setup = solver.setup(block, emphasis)
        top = setup.own_coefficients(fits.coef[ids, None])
        aims = np.concatenate([-setup.transform[:, 0], setup.transform[:, 0]], axis=1)
        scale = np.sqrt(dot(aims, aims))
        aims = aims / np.where(scale > 0, scale, 1)[..., None]
        rises, length = np.broadcast_to(rise[ids, None], scale.shape), np.sqrt(dot(top, top))
        wald = np.sqrt(rises * np.tile(dot(fits.root[ids], fits.root[ids]), 2)) / scale
        separated = (fits.status[ids] == Status.SEPARATION)[:, None]
        far = np.where(separated, 1e3 * setup.ones[..., 0] + length, 1e5 * (wald + length))
        wanted = (scale > 0) & usable[ids, None]
        for first in range(0, 2 * size, at_once):
            some = slice(first, first + at_once)
            search = _Search(top, *(array[:, some] for array in (aims, rises, far, wanted)))
            distance[ids, some] = _limits(setup.problem, search, setup.weight) * scale[:, some]
        return len(ids)

    with progress_bar(len(fits), progress) as advance:
        for count in blocks.run([(job, block) for block in solver.blocks(at_once)], n_jobs):
            advance(count)
    return fits.coef - distance[:, :size], fits.coef + distance[:, size:]
