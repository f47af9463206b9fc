"""Decide whether a likelihood has no finite maximum.

It has none exactly when some direction of the coefficients helps a row and harms none (Albert and
Anderson, 1984). Newton's own steps nearly always show such a direction; a linear programme settles
the rest. Size of the estimates plays no part, so a steep but finite fit raises no alarm.
"""

import numpy as np

from ..arrays import Bools, Floats, dot, transposed
from .problems import Problem

# A row's harm below this share of the greatest help is rounding.
_ROUNDING = 1e-8
# The search leaves a separating direction about 1e-9 of the information that others have.
_NO_INFORMATION = 1e-6
# Directions are known to about 1e-6, so a smaller angle than this is none.
_NO_ANGLE = 3e-5
# That error is larger in rows that are fitted nearly perfectly, so they must move by this share.
_UNMOVED = 1e-3
# One `drift` takes each perfectly predicted row's linear predictor at least this much further.
_DRIFT = 20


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


def _helped_rows(problem: Problem, directions: Floats) -> list[Floats]:
    """Return each fit's (any, directions) gains, of the rows that some direction moves."""
    found: list[list[Floats]] = [[] for _ in directions]
    for chunk in problem.chunks:
        gains = np.moveaxis(problem.gains(chunk, problem.moves(chunk, directions)), 1, -1)
        length = np.einsum("fcr,fcr->fr", chunk.z, chunk.z)[:, None]
        moved = dot(gains, gains) > _UNMOVED**2 * length
        for fit, own in enumerate(found):
            own.append(gains[fit, moved[fit]])
    return [np.concatenate(own) for own in found]


def _limits_of_one(gains: Floats, slopes: Floats) -> tuple[Floats, Floats]:
    """Return where some coefficients go, and how they move along one direction that helps all rows.

    `gains` and `slopes` say how each direction moves the rows and the coefficients. By Farkas's
    lemma, a coefficient always moves one way if its slope is a positive mix of the rows' gains.
    """
    from scipy.linalg import null_space
    from scipy.optimize import nnls

    if not gains.size:
        return np.zeros(len(slopes)), np.zeros(len(slopes))
    lengths, sizes = np.sqrt(dot(gains, gains)), np.sqrt(dot(slopes, slopes))
    rays = gains / lengths[:, None]
    if len(rays) > 100:  # the rows of a factor's level are all alike
        fingerprint = np.round(rays @ np.sqrt(np.arange(2, 2 + rays.shape[1])), 6)
        rays = rays[np.unique(fingerprint, return_index=True)[1]]
    most = 30 * sum(rays.shape)
    # The point of the rays' convex hull that is nearest to zero has a positive product with all.
    hull, corner = np.vstack([rays.T, np.ones(len(rays))]), np.append(0 * rays[0], 1)
    shares = nnls(hull, corner, maxiter=most)[0]
    direction = shares @ rays
    least = (gains @ direction).min()
    if least <= 0 or direction @ direction < _NO_ANGLE**2:
        # Some rows pull against each other. However well they are fitted, they hold the fit.
        free = null_space(rays[shares > _NO_ANGLE], rcond=_UNMOVED)
        if free.shape[1] == len(free):
            free = free[:, :0]
        gains, slopes = gains @ free, slopes @ free
        moving, result = dot(slopes, slopes) > (_NO_ANGLE * sizes) ** 2, np.zeros((2, len(slopes)))
        helped = dot(gains, gains) > (_UNMOVED * lengths) ** 2
        result[:, moving] = _limits_of_one(gains[helped], slopes[moving])
        return result[0], result[1]
    drift = slopes @ direction / least
    limit = drift * np.inf
    if len(direction) > 1:
        for j, slope in enumerate(slopes * (np.sign(drift) / sizes)[:, None]):
            if nnls(rays.T, slope, maxiter=most)[1] > _NO_ANGLE:
                limit[j] = np.nan
    return limit, _DRIFT * drift


def limits(problem: Problem, information: Floats, transform: Floats) -> tuple[Floats, Floats]:
    """Return the (fits, K) `FitArrays.limit` and `FitArrays.drift` of one task's separated fits.

    Directions without information move only the rows that are predicted perfectly. A coefficient
    that none of them moves is finite. Another runs away if all that help those rows move it the
    same way, and is left undetermined if not.
    """
    values, vectors = np.linalg.eigh(information)
    flat = values < _NO_INFORMATION
    slopes = transform @ vectors
    variance = (slopes * slopes / np.where(flat, np.inf, values)[:, None]).sum(axis=-1)
    endless = (slopes * slopes * flat[:, None]).sum(axis=-1) > _NO_ANGLE**2 * variance
    limit, drift, counts = np.zeros(values.shape), np.zeros(values.shape), flat.sum(axis=1)
    directions = transposed(vectors * flat[:, None])[:, : max(counts.max(), 1)]
    for fit, gains in enumerate(_helped_rows(problem, directions)):
        own, free = endless[fit], slice(counts[fit])
        limit[fit, own], drift[fit, own] = _limits_of_one(gains[:, free], slopes[fit, own, free])
    return limit, drift
