"""Newton's method with step halving, for all fits and tasks of a block at once."""

from typing import NamedTuple

import numpy as np

from ..arrays import TINY, Array, Bools, Floats, Ints, diagonal, dot, transposed
from .problems import Problem, State
from .separation import runs_away
from .small_matrices import LARGER_RIDGE, cholesky, solve_symmetric, upper_inverse

MOST_EVALUATIONS = 250
#: Where a link has edges, a longer search has most likely jammed on one; see `edges`.
MOST_NEAR_EDGES = 50

# The last step is taken but not evaluated. Quadratic convergence leaves nothing after one that
# gains this share of a row's deviance; linear convergence needs the smaller share.
_GAIN_QUADRATIC, _GAIN_LINEAR = 1e-12, 1e-16
# A search that can go no further has still converged if it has only this share left to gain.
_GAIN_ACCEPTED = 1e-8
# Below this share, the deviance changes by less than its rounding.
_GAIN_UNSEEN = 1e-3
# A direction with less than this share of the usual information may lead to infinity.
_FLAT = 1e-3
# A separated fit stops when its perfectly predicted rows hold this share of a row's deviance.
_SETTLED = 1e-9
# By then its direction must have no more than this share of the usual information; see `limits`.
_DRAINED = 1e-7
# A step of this share of each row's linear predictor changes no standard error that is shown.
_STEADY = 1e-7
# A step of this share of the coefficients' length, or of its own full length, is rounding.
_ROUNDING = 1e-13
# Toward infinity a plain step gains only a factor of e, so it is made this much longer.
_HURRY = 3
# A ridge of rounding size, as a share of the diagonal.
_RIDGE = 1e-14


class Scale(NamedTuple):
    """Sizes, as (fits, tasks), that keep every test free of the outcome's and weights' units."""

    rows: Floats
    #: A typical row's deviance, and that of the row that counts least.
    unit: Floats
    lightest: Floats
    #: The information that a direction of length 1 typically has.
    information: Floats

    @classmethod
    def of(cls, unit: Floats, rows: Floats, weight: Floats) -> "Scale":
        """Return the scale of a problem whose columns are orthonormal under its weights."""
        return cls(rows, unit, unit, unit * rows / weight)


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
    own[...] = np.where(own > TINY, own * (1 + _RIDGE), 1)
    return result


def solve(information: Floats, right: Floats, ridge: Floats | None = None) -> Array:
    """Solve for (..., K, columns) right sides, with `ridge` added to the diagonal."""
    matrix = invertible(information)
    if ridge is not None:
        diagonal(matrix)[...] += np.nan_to_num(ridge)[..., None]
    return solve_symmetric(matrix, right)


def inverse_root(information: Floats) -> Floats:
    """Return the upper triangle U with ``U @ U.T`` the inverse of the information."""
    return upper_inverse(transposed(cholesky(invertible(np.nan_to_num(information)))[0]))


def newton_step(state: State) -> Floats:
    """Return the step to the top of the quadratic that a state describes."""
    return solve(state.information, state.score[..., None])[..., 0]


def choose(where: Bools, new: Floats, old: Floats) -> Floats:
    """Pick between two arrays whose first axes are (fits, tasks)."""
    return np.where(where.reshape(where.shape + (1,) * (new.ndim - 2)), new, old)


class Unfinished:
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

    def shrink(self, *arrays: Array) -> tuple[Array, ...]:
        """Drop what is finished from the problem and from these arrays, if that saves work."""
        fits, tasks = np.flatnonzero(self.open.any(axis=1)), np.flatnonzero(self.open.any(axis=0))
        if len(fits) * len(tasks) > 0.75 * self.open.size:
            return arrays
        cells = np.ix_(fits, tasks)
        self.problem = self.problem.subset(fits, tasks)
        self.fits, self.tasks, self.open = self.fits[fits], self.tasks[tasks], self.open[cells]
        return tuple(array[cells] for array in arrays)


def _first_valid(
    problem: Problem, start: Floats, fallback: Floats, ceiling: Floats | float
) -> tuple[Floats, State]:
    """Move each start toward `fallback` until its means are in range and its deviance is sane."""
    state = problem.evaluate(start)
    for share in (0.5, 0.5, 0.25, 0.25, 0.0):
        in_range = np.isfinite(state.deviance + state.score.sum(axis=-1))
        bad = ~(in_range & (state.deviance <= ceiling))
        if not bad.any():
            break
        start = choose(bad, np.nan_to_num(start - fallback) * share + fallback, start)
        fits, tasks = np.flatnonzero(bad.any(axis=1)), np.arange(bad.shape[1])
        again = problem.subset(fits, tasks).evaluate(start[fits])
        for array, part in zip(state, again, strict=True):
            array[fits] = part
    return start, state


class _Step(NamedTuple):
    """A Newton step, what it should gain in deviance, and a row's deviance to measure that by."""

    move: Floats
    gain: Floats
    per_row: Floats


def _uphill_step(information: Floats, score: Floats) -> Floats:
    """Return Newton's step with every curvature taken as positive, for (fits, K, K) matrices."""
    size = np.sqrt(np.abs(diagonal(information)))
    size = np.where(size > 0, size, 1)
    curvature, axes = np.linalg.eigh(information / size[:, None] / size[:, :, None])
    along = (score / size)[:, None] @ axes / np.maximum(np.abs(curvature), LARGER_RIDGE)[:, None]
    return (along @ transposed(axes))[:, 0] / size


def _next_step(state: State, scale: Scale) -> _Step:
    move = newton_step(state)
    # Far from its peak a likelihood may curve upward, and Newton's step then leads downhill.
    upward = (dot(move, state.score) < 0) | (diagonal(state.information) < -TINY).any(axis=-1)
    if upward.any():
        upward &= np.isfinite(state.information).all(axis=(-1, -2))
        move[upward] = _uphill_step(state.information[upward], state.score[upward])
    per_row = np.maximum(np.abs(state.deviance) / scale.rows, _GAIN_ACCEPTED * scale.unit)
    return _Step(move, dot(move, state.score), per_row)


def _at_top(problem: Problem, coef: Floats, step: _Step, row_by_row: bool) -> Bools:
    """Return whether the step is too small to matter: in total, or in every single row."""
    if row_by_row:
        return problem.relative_move(coef, step.move) <= _STEADY
    enough = _GAIN_QUADRATIC if problem.model_type.has_exact_curvature else _GAIN_LINEAR
    rounding = dot(step.move, step.move) <= _ROUNDING**2 * dot(coef, coef)
    return (step.gain <= enough * step.per_row) | rounding


def _improves(new: State, old: State, step: _Step) -> Bools:
    """Return whether a trial point is better. Near the top only the slope still tells."""
    slope = dot(new.score, step.move)
    near = (slope > -0.6 * step.gain) & (new.deviance <= old.deviance + 1e-2 * step.per_row)
    lower = new.deviance < old.deviance
    return np.where(step.gain < _GAIN_UNSEEN * step.per_row, near, lower) & np.isfinite(slope)


def maximise(
    problem: Problem,
    start: Floats,
    scale: Scale,
    fallback: Floats | None = None,
    ceiling: Floats | float = np.inf,
    row_by_row: bool = False,
    separated: Bools | bool = False,
) -> Solution:
    """Maximise the likelihood from `start`.

    A start that is out of range, or has a deviance above `ceiling`, retreats toward `fallback`.
    With `row_by_row`, a fit goes on until no row's linear predictor moves. The fits that are
    known to be `separated` need no new proof.
    """
    fallback = start if fallback is None else fallback
    coef, state = _first_valid(problem, start, fallback, ceiling)
    shape = state.deviance.shape
    unfinished, no = Unfinished(problem, shape), np.zeros(shape, dtype=bool)
    result = Solution(coef.copy(), state.deviance.copy(), state.information.copy(), no, no.copy())
    unfinished.close(~np.isfinite(state.deviance))
    scales = np.stack(np.broadcast_arrays(*scale, state.deviance)[:-1], axis=-1)
    length, separated = np.ones(shape), no | separated
    most = MOST_NEAR_EDGES if problem.model_type.edges() else MOST_EVALUATIONS
    for evaluation in range(most):
        scale = Scale(*np.moveaxis(scales, -1, 0))
        step = _next_step(state, scale)
        done = at_top = _at_top(unfinished.problem, coef, step, row_by_row)
        usual_gain = scale.information * dot(step.move, step.move)
        flat = unfinished.open & (step.gain < _FLAT * usual_gain)
        if problem.model_type.can_separate and flat.any():
            proven, likely = runs_away(unfinished.problem, coef, step.move, flat)
            separated |= proven
            drained = np.minimum(_SETTLED * scale.lightest, _DRAINED * usual_gain)
            settled = np.where(separated, drained, _GAIN_QUADRATIC * scale.lightest)
            done = done | (flat & (step.gain < settled))
            hurry = likely & (length == 1) & (step.gain > 100 * _SETTLED * scale.lightest)
            length = np.where(hurry, _HURRY, length)
        stuck = (length < _ROUNDING) | (evaluation == most - 1) | np.isnan(step.gain)
        if (ended := unfinished.open & (done | stuck)).any():
            cells = unfinished.close(ended)
            polish = at_top & ~flat & (length == 1)
            close = (step.gain <= _GAIN_ACCEPTED * step.per_row) & ~flat
            result.coef[cells] = choose(polish, coef + step.move, coef)[ended]
            deviance = state.deviance - np.where(polish, step.gain, 0)
            result.deviance[cells] = deviance[ended]
            result.information[cells] = state.information[ended]
            result.converged[cells] = (at_top | close | separated)[ended]
            result.separated[cells] = separated[ended]
        if not unfinished.open.any():
            break
        coef, length, separated, scales, *parts = unfinished.shrink(
            coef, length, separated, scales, *step, *state
        )
        step, state = _Step(*parts[:3]), State(*parts[3:])
        trial = coef + np.where(unfinished.open, length, 0)[..., None] * step.move
        new = unfinished.problem.evaluate(trial)
        better = _improves(new, state, step) | ~unfinished.open
        if better.all():
            coef, state, length = trial, new, np.ones_like(length)
        else:
            coef = choose(better, trial, coef)
            state = State(*(choose(better, a, b) for a, b in zip(new, state, strict=True)))
            length = np.where(better, 1, length / 2)
    return result
