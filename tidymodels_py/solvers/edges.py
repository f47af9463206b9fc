"""Links that reach an end of the outcome's range at a finite predictor, as in log-binomial models.

A row whose outcome is at that end pulls its mean toward it, and nothing in the likelihood holds it
back, so Newton's steps can jam there short of the best fit. Moving such outcomes a little inward
makes the edge repel; as the move shrinks, the solutions lead to the true one (a barrier method).
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..arrays import Bools, Floats
from .newton import Scale, Solution, maximise, newton_step
from .problems import Chunk, Problem

# How far the outcomes at an edge move toward the middle, in turn.
_SHARES = (1e-1, 1e-2, 1e-3, 1e-5, 1e-7, 1e-9)
# A row is near an edge within this share of the average distance.
_NEAR = 1e-6
# At an inner maximum, a step moves no row by this share of its distance to an edge.
_SMALL_STEP = 1e-3
# A linear predictor is known to this share of the largest coefficient.
_ROUNDING = 1e-14


def barrier_problems(problem: Problem, weight: Floats) -> Iterator[Problem]:
    """Yield the problem with the outcomes at an edge moved inward, by less each time."""
    edges = problem.model_type.edges()

    def inside(y: Floats) -> Floats:
        return (y + 0.5) / 2 if problem.model_type.predicts_probability else y + 0.1

    middle = problem.total(lambda c: c.total(inside(c.y))) / weight

    def moved(chunk: Chunk, share: float) -> Chunk:
        inward = np.isin(chunk.y, edges) * (middle[..., None, None] - chunk.y)
        return chunk._replace(y=chunk.y + share * inward)

    for share in _SHARES:
        yield replace(problem, chunks=[moved(chunk, share) for chunk in problem.chunks])


def _gaps(problem: Problem, chunk: Chunk, coef: Floats) -> Floats:
    """Return the distance from each row's linear predictor to the nearest edge."""
    eta = problem.eta(chunk, coef)
    edges = problem.model_type.link(np.array(problem.model_type.edges()))
    return np.min([np.abs(eta - edge) for edge in edges], axis=0)


def near_edge(problem: Problem, coef: Floats, weight: Floats) -> Bools:
    """Return the cells in which some row is far closer to an edge than the average."""
    gaps = list(problem.map(lambda chunk: _gaps(problem, chunk, coef)))
    average = sum(map(Chunk.total, problem.chunks, gaps)) / weight
    return np.min([gap.min(axis=(2, 3)) for gap in gaps], axis=0) <= _NEAR * average


def _held_by_edge(problem: Problem, coef: Floats) -> Bools:
    """Return the cells whose next step is not small beside some row's distance to an edge."""
    step = newton_step(problem.evaluate(coef))
    rounding = _ROUNDING * np.abs(coef).max(axis=-1, initial=0)[..., None, None]

    def count(chunk: Chunk) -> Floats:
        room = _gaps(problem, chunk, coef) - rounding
        return chunk.total(1.0 * ~(np.abs(problem.moves(chunk, step)) < _SMALL_STEP * room))

    return problem.total(count) > 0


def solve_from_inside(
    problem: Problem, solution: Solution, inside: Floats, scale: Scale, weight: Floats
) -> Solution:
    """Solve again, from the inside, the fits that ended on an edge.

    `inside` is a point likely to be well in range. A best fit that does lie on an edge has not
    converged: its score is not zero, so its tests do not hold.
    """
    again = ~solution.converged | near_edge(problem, solution.coef, weight)
    again &= np.isfinite(solution.deviance)
    if not again.any():
        return solution
    fits = np.flatnonzero(again.any(axis=1))
    own = problem.subset(fits, np.arange(again.shape[1]))
    scale = Scale(*(sizes[fits] for sizes in scale))
    jammed = solution.coef[fits]
    coef = (jammed + inside[fits]) / 2
    for easier in barrier_problems(own, weight[fits]):
        coef = maximise(easier, coef, scale, jammed).coef
    best = maximise(own, coef, scale, jammed)
    best = best._replace(
        converged=best.converged & ~_held_by_edge(own, best.coef),
        separated=best.separated | solution.separated[fits],
    )
    for array, part in zip(solution, best, strict=True):
        array[again] = part[again[fits]]
    return solution
