"""Newton's method with step halving, for all fits and tasks of a block at once."""

from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats, Ints, diagonal, dot
from .problems import Problem, State
from .separation import runs_away

MOST_EVALUATIONS = 250
#: Where a link has edges, a longer search has most likely jammed on one; see `edges`.
MOST_NEAR_EDGES = 50


class Solution(NamedTuple):
    """Where each fit ended. `separated` is proof; its absence is not."""

    coef: Floats
    deviance: Floats
    information: Floats
    converged: Bools
    separated: Bools


def invertible(information: Floats) -> Floats:
    """Return a copy with a ridge of rounding size, and a 1 for what is not estimated."""
    result = information.copy()
    own = diagonal(result)
    own[...] = np.where(own > 1e-280, own * (1 + 1e-14), 1)
    return result


def solve(information: Floats, right: Floats, ridge: Floats | None = None) -> Floats:
    """Solve for (..., K, columns) right sides, with `ridge` added to the diagonal."""
    matrix = invertible(information)
    if ridge is not None:
        diagonal(matrix)[...] += np.nan_to_num(ridge)[..., None]
    try:
        return np.linalg.solve(matrix, right)
    except np.linalg.LinAlgError:  # one exactly singular fit must not stop the others
        diagonal(matrix)[...] *= 1 + 1e-9
        sound = np.isfinite(matrix).all(axis=(-1, -2), keepdims=True)
        return np.linalg.solve(np.where(sound, matrix, np.eye(matrix.shape[-1])), right)


def newton_step(state: State) -> Floats:
    """Return the step to the top of the quadratic that a state describes."""
    return solve(state.information, state.score[..., None])[..., 0]


def choose(where: Bools, new: Floats, old: Floats) -> Floats:
    """Pick between two arrays whose first axes are (fits, tasks)."""
    return np.where(where.reshape(where.shape + (1,) * (new.ndim - 2)), new, old)


class Live:
    """The fits and tasks still being worked on. Finished ones are dropped in batches."""

    def __init__(self, problem: Problem, shape: tuple[int, ...]) -> None:
        self.problem = problem
        self.fits, self.tasks = np.arange(shape[0]), np.arange(shape[1])
        self.open = np.ones(shape, dtype=bool)

    def close(self, where: Bools) -> tuple[Ints, Ints]:
        """Mark cells as finished, and return their positions in the original arrays."""
        self.open &= ~where
        fit, task = np.nonzero(where)
        return self.fits[fit], self.tasks[task]

    def shrink(self, *arrays: Floats) -> tuple[Floats, ...]:
        """Drop what is finished from the problem and from these arrays, if that saves work."""
        fits, tasks = np.flatnonzero(self.open.any(axis=1)), np.flatnonzero(self.open.any(axis=0))
        if len(fits) * len(tasks) > 0.75 * self.open.size:
            return arrays
        cells = np.ix_(fits, tasks)
        self.problem = self.problem.subset(fits, tasks)
        self.fits, self.tasks, self.open = self.fits[fits], self.tasks[tasks], self.open[cells]
        return tuple(array[cells] for array in arrays)


def _first_valid(
    problem: Problem, start: Floats, fallback: Floats, ceiling: Floats
) -> tuple[Floats, State]:
    """Move each start toward `fallback` until its means are in range and its deviance is sane."""
    state = problem.evaluate(start)
    for share in (0.5, 0.5, 0.25, 0.25, 0.0):
        bad = ~(
            np.isfinite(state.deviance + state.score.sum(axis=-1)) & (state.deviance <= ceiling)
        )
        if not bad.any():
            break
        start = choose(bad, np.nan_to_num(start - fallback) * share + fallback, start)
        fits, tasks = np.flatnonzero(bad.any(axis=1)), np.arange(bad.shape[1])
        for array, part in zip(
            state, problem.subset(fits, tasks).evaluate(start[fits]), strict=True
        ):
            array[fits] = part
    return start, state


def maximise(
    problem: Problem,
    start: Floats,
    fallback: Floats,
    least: Floats,
    unit: Floats,
    rows: Floats,
    weight: Floats,
    ceiling: Floats | float = np.inf,
) -> Solution:
    """Maximise the likelihood from `start`.

    The other arguments are (fits, tasks): the constant in the states' deviances, a typical row's
    deviance, and the number and total weight of the rows. They set the scale of every test, so
    that no test depends on the outcome's units. A start with a deviance above `ceiling`
    retreats toward `fallback`.
    """
    coef, state = _first_valid(problem, start, fallback, ceiling + least)
    shape = state.deviance.shape
    live = Live(problem, shape)
    no = np.zeros(shape, dtype=bool)
    result = Solution(coef.copy(), state.deviance - least, state.information.copy(), no, no.copy())
    live.close(~np.isfinite(state.deviance))
    # The last step is taken but not evaluated: quadratic convergence leaves nothing after it.
    precision = 1e-12 if problem.quadratic else 1e-16
    scales = np.stack(np.broadcast_arrays(least, unit, rows, weight, state.deviance)[:4], axis=-1)
    length, separated = np.ones(shape), no.copy()

    most = MOST_NEAR_EDGES if problem.family.edges() else MOST_EVALUATIONS
    for evaluation in range(most):
        problem = live.problem
        least, unit, rows, weight = np.moveaxis(scales, -1, 0)
        step = newton_step(state)
        gain, size = dot(step, state.score), dot(step, step)
        per_row = np.maximum((state.deviance - least) / rows, 1e-8 * unit)
        converged = (gain <= precision * per_row) | (size <= 1e-26 * dot(coef, coef))

        flat = live.open & (gain * weight < 1e-3 * size * unit * rows)
        if problem.can_separate and flat.any():
            proven, likely = runs_away(problem, coef, step, flat)
            separated |= proven
            converged |= flat & (gain < np.where(separated, 1e-9, 1e-12) * unit)
            # Toward infinity a plain step gains only a factor of e.
            length = np.where(likely & (length == 1) & (gain > 1e-7 * unit), 3, length)

        stuck = (length < 1e-12) | (evaluation == most - 1) | np.isnan(gain)
        if (ended := live.open & (converged | stuck)).any():
            cells = live.close(ended)
            polish = converged & ~flat & (length == 1)
            result.coef[cells] = choose(polish, coef + step, coef)[ended]
            result.deviance[cells] = (state.deviance - least - np.where(polish, gain, 0))[ended]
            result.information[cells] = state.information[ended]
            result.converged[cells] = (converged | (gain <= 1e-8 * per_row))[ended]
            result.separated[cells] = separated[ended]
        if not live.open.any():
            break
        coef, step, gain, per_row, length, separated, scales, *parts = live.shrink(
            coef, step, gain, per_row, length, separated, scales, *state
        )
        state = State(*parts)

        trial = coef + np.where(live.open, length, 0)[..., None] * step
        new = live.problem.evaluate(trial)
        slope = dot(new.score, step)
        # Near the top the deviance changes by less than its rounding, but the slope still tells.
        near = (slope > -0.6 * gain) & (new.deviance <= state.deviance + 1e-2 * per_row)
        better = np.where(gain < 1e-3 * per_row, near, new.deviance < state.deviance)
        better = (better & np.isfinite(slope)) | ~live.open
        if better.all():
            coef, state, length = trial, new, np.ones_like(length)
        else:
            coef = choose(better, trial, coef)
            state = State(*(choose(better, a, b) for a, b in zip(new, state, strict=True)))
            length = np.where(better, 1, length / 2)
    return result
