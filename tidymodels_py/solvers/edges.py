"""Links that reach an end of the outcome's range at a finite predictor, as in log-binomial models.

A row whose outcome is at that end pulls its mean toward it, and nothing in the likelihood holds it
back, so Newton's steps can jam there short of the best fit. Moving such outcomes a little inward
makes the edge repel; as the move shrinks, the solutions lead to the true one (a barrier method).
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..arrays import Bools, Floats
from .newton import Solution, maximise
from .problems import Chunk, Problem

_SHARES = (1e-1, 1e-2, 1e-3, 1e-5, 1e-7, 1e-9)
# A mean this close to an edge, as a share of the average mean's distance, is on it.
_ON_EDGE = 1e-6


def eased(problem: Problem, weight: Floats) -> Iterator[Problem]:
    """Yield the problem with the outcomes at an edge moved inward, by less each time."""
    edges = problem.family.edges()
    middle = problem.total(lambda c: c.total(problem.family.start(c.y, np.ones(1)))) / weight

    def moved(chunk: Chunk, share: float) -> Chunk:
        inward = np.isin(chunk.y, edges) * (middle[..., None, None] - chunk.y)
        return chunk._replace(y=chunk.y + share * inward)

    for share in _SHARES:
        yield replace(problem, chunks=[moved(chunk, share) for chunk in problem.chunks])


def on_edge(problem: Problem, coef: Floats, weight: Floats) -> Bools:
    """Return the cells in which some row's mean has reached an edge."""
    found = np.zeros(coef.shape[:2], dtype=bool)
    etas = problem.map(lambda chunk: problem.eta(chunk, coef))
    for edge in problem.family.link(np.array(problem.family.edges())):
        gaps = [np.abs(eta - edge) for eta in etas]
        average = sum(map(Chunk.total, problem.chunks, gaps)) / weight
        found |= np.min([gap.min(axis=(2, 3)) for gap in gaps], axis=0) <= _ON_EDGE * average
    return found


def freed(problem: Problem, solution: Solution, inside: Floats, *scales: Floats) -> Solution:
    """Solve again, from the inside, the fits that ended on an edge.

    `inside` is a point likely to be well in range, and `scales` are those of `maximise`. A best fit
    that does lie on an edge has not converged: its score is not zero, so its tests do not hold.
    """
    again = ~solution.converged | on_edge(problem, solution.coef, scales[-1])
    again &= np.isfinite(solution.deviance)
    if not again.any():
        return solution
    fits = np.flatnonzero(again.any(axis=1))
    own = problem.subset(fits, np.arange(again.shape[1]))
    least, unit, rows, weight = (scale[fits] for scale in scales)
    jammed = solution.coef[fits]
    coef = (jammed + inside[fits]) / 2
    for easier in eased(own, weight):
        coef = maximise(easier, coef, jammed, least, unit, rows, weight).coef
    best = maximise(own, coef, jammed, least, unit, rows, weight)
    best = best._replace(
        converged=best.converged & ~on_edge(own, best.coef, weight),
        separated=best.separated | solution.separated[fits],
    )
    for array, part in zip(solution, best, strict=True):
        array[again] = part[again[fits]]
    return solution
