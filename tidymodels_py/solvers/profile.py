"""Profile-likelihood limits, found directly rather than read off a grid.

A limit is the furthest that one coefficient can go while the deviance stays within a bound. Each
Newton step solves that problem for the local quadratic (Venzon and Moolgavkar, 1988), and all
limits of a fit are tasks on the same rows.
"""

import numpy as np

from ..arrays import Bools, Floats, dot
from ..design import blocks
from ..design.design import Design
from ..fits import Fits, Status
from ..progress import progress_bar
from .bundles import Bundle
from .newton import Live, choose
from .newton import solve as solve_information
from .problems import Problem, State
from .solve import ITERATIVE

_MOST_EVALUATIONS = 300
_MOST_CELLS = 4_000_000


def _furthest(
    problem: Problem, top: Floats, aims: Floats, rise: Floats, far: Floats, wanted: Bools
) -> Floats:
    """Return how far each task can go along its aim while the deviance rises by `rise`.

    `top` is (fits, 1, K) and `aims` is (fits, tasks, K), of length 1. A task that passes `far`
    has no limit. One that does not settle gives NaN.
    """
    shape = aims.shape[:2]
    state = State(*(np.repeat(array, shape[1], axis=1) for array in problem.evaluate(top)))
    coef, origin = np.repeat(top, shape[1], axis=1), dot(aims, top)
    rise, far = np.broadcast_to(rise, shape), np.broadcast_to(far, shape)
    bound, length, result = state.deviance + rise, np.ones(shape), np.full(shape, np.nan)
    live = Live(problem, shape)
    live.close(~wanted)
    for _ in range(_MOST_EVALUATIONS):
        both = solve_information(state.information, np.stack([state.score, aims], axis=-1))
        uphill, outward = both[..., 0], both[..., 1]
        room = bound - state.deviance + dot(state.score, uphill)
        pull = np.sqrt(np.maximum(room, 1e-2 * rise) / dot(aims, outward))
        step = uphill + pull[..., None] * outward
        reached = dot(aims, coef) - origin
        settled = live.open & (
            np.abs(dot(step, state.score + pull[..., None] * aims)) < 1e-8 * rise
        )
        settled &= room > 1e-2 * rise
        result[live.close(settled)] = (reached + dot(aims, step))[settled]
        result[live.close(live.open & (reached > far) & (state.deviance <= bound))] = np.inf
        live.close(live.open & ((length < 1e-15) | np.isnan(pull)))
        if not live.open.any():
            break
        coef, step, pull, length, aims, origin, rise, far, bound, *parts = live.shrink(
            coef, step, pull, length, aims, origin, rise, far, bound, *state
        )
        state = State(*parts)
        move = np.where(live.open[..., None], length[..., None] * step, 0)
        new = live.problem.evaluate(coef + move)
        # The step is Newton's for the deviance less a reward for distance, so that must fall.
        change = new.deviance - state.deviance - 2 * pull * dot(aims, move)
        better = (change <= 1e-13 * np.abs(bound)) & np.isfinite(new.score.sum(axis=-1))
        coef = choose(better, coef + move, coef)
        state = State(*(choose(better, a, b) for a, b in zip(new, state, strict=True)))
        length = np.where(better, np.minimum(4 * length, 1), length / 4)
    return result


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
        setup, ids = solver.setup(block), block.ids
        top = setup.own_coefficients(fits.coef[ids, None])
        aims = np.concatenate([-setup.transform[:, 0], setup.transform[:, 0]], axis=1)
        scale = np.sqrt(dot(aims, aims))
        aims = aims / np.where(scale > 0, scale, 1)[..., None]
        separated = (fits.status[ids] == Status.SEPARATION)[:, None]
        far = np.where(separated, 1e3 * np.sqrt(setup.weight) + np.sqrt(dot(top, top)), np.inf)
        wanted = (scale > 0) & usable[ids, None]
        for first in range(0, 2 * size, at_once):
            some = slice(first, first + at_once)
            found = _furthest(
                setup.problem, top, aims[:, some], rise[ids, None], far, wanted[:, some]
            )
            distance[ids, some] = found * scale[:, some]
        return len(ids)

    with progress_bar(len(fits), progress) as advance:
        for count in blocks.run([(job, block) for block in solver.blocks(at_once)], n_jobs):
            advance(count)
    return fits.coef - distance[:, :size], fits.coef + distance[:, size:]
