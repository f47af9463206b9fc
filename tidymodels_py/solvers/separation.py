"""Decide whether a likelihood has no finite maximum.

It has none exactly when some direction of the coefficients helps a row and harms none (Albert and
Anderson, 1984). Newton's own steps nearly always show such a direction; a linear programme settles
the rest. Size of the estimates plays no part, so a steep but finite fit raises no alarm.
"""

import numpy as np

from ..arrays import Bools, Floats
from .problems import Problem

# A row's harm below this share of the greatest help is rounding.
_ROUNDING = 1e-8


def runs_away(problem: Problem, coef: Floats, step: Floats, asked: Bools) -> tuple[Bools, Bools]:
    """Return, among the cells `asked`, which are proven separated and which steps nearly are."""
    fits, tasks = np.flatnonzero(asked.any(axis=1)), np.flatnonzero(asked.any(axis=0))
    cells, own = np.ix_(fits, tasks), problem.subset(fits, tasks)
    proven, likely = np.zeros_like(asked), np.zeros_like(asked)
    for direction in (coef, step):
        least, most = own.margins(direction[cells])
        proven[cells] |= (most > 1e-3) & (least >= -_ROUNDING * most)
        likely[cells] = (most > 1e-3) & (least >= -0.03 * most)
    return proven & asked, likely & asked


def has_separating_direction(problem: Problem, size: int) -> bool:
    """Search for a separating direction of one fit and task, which has `size` coefficients."""
    from scipy.optimize import linprog

    parts = []
    for chunk in problem.chunks:
        moves = problem.moves(chunk, np.eye(size)[None])
        up, down = (problem.gains(chunk, m)[0].reshape(size, -1).T for m in (moves, -moves))
        # A row inside its range loses either way, which makes it two constraints.
        pinned = (up + down < 0).any(axis=1)
        level = moves[0].reshape(size, -1).T[pinned] if pinned.any() else up[:0]
        parts += [up[~pinned], level, -level]
    margins = np.concatenate(parts)
    lengths = np.linalg.norm(margins, axis=1)
    margins = margins[lengths > 0] / lengths[lengths > 0, None]
    if not len(margins):
        return False
    # Few rows bind, so start with a sample and add those that the answer harms.
    total, chosen = margins.sum(axis=0), np.arange(0, len(margins), len(margins) // 2000 + 1)
    while True:
        answer = linprog(
            -total,
            A_ub=-margins[chosen],
            b_ub=np.zeros(len(chosen)),
            bounds=(-1, 1),
            options={"primal_feasibility_tolerance": 1e-10},
        )
        if answer.x is None:
            return False
        gains = margins @ answer.x
        harmed = np.setdiff1d(np.flatnonzero(gains < -1e-9), chosen)
        if not len(harmed):
            return bool(gains.max() > 1e-6 and gains.min() >= -_ROUNDING * gains.max())
        chosen = np.concatenate([chosen, harmed[np.argsort(gains[harmed])[:1000]]])
