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
# A step that harms rows by less than this share is probably on its way to infinity.
_NEARLY = 0.03
# A direction helps a row only if it moves its linear predictor this far, or by this angle.
_LEAST_MOVE, _LEAST_ANGLE = 1e-3, 1e-6
# The linear programme starts with about this many rows, and adds at most as many at a time.
_SOME_ROWS = 2000
# It takes rows up to this long.
_LONGEST_ROW = 1e6
# The search leaves a separating direction about 1e-9 of the information that others have.
_NO_INFORMATION = 1e-6
# Directions are known to about 1e-6, so a smaller angle than this is none.
_NO_ANGLE = 3e-5
# That error is larger in rows that are fitted nearly perfectly, so they must move by this share.
_UNMOVED = 1e-3
# One `drift` takes each perfectly predicted row's linear predictor at least this much further.
_DRIFT = 20
# Up to this many rows, repeats cost less than finding them does.
_FEW_RAYS = 200


def runs_away(problem: Problem, coef: Floats, step: Floats, asked: Bools) -> tuple[Bools, Bools]:
    """Return, among the fits `asked`, which are proven separated and which steps nearly are."""
    fits, tasks = np.flatnonzero(asked.any(axis=1)), np.flatnonzero(asked.any(axis=0))
    cells, own = np.ix_(fits, tasks), problem.subset(fits, tasks)
    proven, likely = np.zeros_like(asked), np.zeros_like(asked)
    for direction in (coef, step):
        least, most = own.margins(direction[cells])
        proven[cells] |= (most > _LEAST_MOVE) & (least >= -_ROUNDING * most)
        likely[cells] = (most > _LEAST_MOVE) & (least >= -_NEARLY * most)
    return proven & asked, likely & asked


def separating_direction(problem: Problem, size: int) -> Floats | None:
    """Search for a separating direction of one fit and task, which has `size` coefficients.

    The problem's columns must be of about size 1 in ordinary rows, whatever they are in far ones.
    """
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
    # At length 1, a far row's ordinary values would be too small for the programme to see.
    kept = np.sqrt(np.clip(lengths[lengths > 0], 1, _LONGEST_ROW**2))
    margins = margins[lengths > 0] * (kept / lengths[lengths > 0])[:, None]
    if not len(margins):
        return None
    # Few rows bind, so start with a sample and add those that the answer harms.
    total, chosen = margins.sum(axis=0), np.arange(0, len(margins), len(margins) // _SOME_ROWS + 1)
    while True:
        answer = linprog(
            -total,
            A_ub=-margins[chosen],
            b_ub=np.zeros(len(chosen)),
            bounds=(-1, 1),
            options={"primal_feasibility_tolerance": _ROUNDING / 100},
        )
        if answer.x is None:
            return None
        gains = margins @ answer.x
        angles = gains / kept
        harmed = np.setdiff1d(np.flatnonzero(angles < -_ROUNDING / 10), chosen)
        if not len(harmed):
            proven = gains.max() > _LEAST_ANGLE and angles.min() >= -_ROUNDING * min(gains.max(), 1)
            return answer.x if proven and np.abs(answer.x).max() > 0.5 else None
        chosen = np.concatenate([chosen, harmed[np.argsort(angles[harmed])[:_SOME_ROWS]]])


def _helped_rows(problem: Problem, directions: Floats) -> Floats:
    """Return the (fits, any, directions) gains of the rows that move, and 0 for other rows."""
    parts = []
    for chunk in problem.chunks:
        gains = np.moveaxis(problem.gains(chunk, problem.moves(chunk, directions)), 1, -1)
        length = np.einsum("fcr,fcr->fr", chunk.z, chunk.z)[:, None]
        moved = dot(gains, gains) > _UNMOVED**2 * length
        parts.append((gains * moved[..., None])[:, moved.any(axis=0)])
    return np.concatenate(parts, axis=1)


def _distinct(rays: Floats) -> Floats:
    """Leave out zeros, and among many rays the repeats: a factor's level has rows all alike."""
    rays = rays[rays.any(axis=1)]
    if len(rays) <= _FEW_RAYS:
        return rays
    fingerprint = np.round(rays @ np.sqrt(np.arange(2, 2 + rays.shape[1])), 6)
    return rays[np.unique(fingerprint, return_index=True)[1]]


def _positive_mix(rays: Floats, target: Floats) -> tuple[Floats, float]:
    """Return the shares, none negative, of the mix nearest to a target, and its distance."""
    from scipy.optimize import nnls

    if not len(rays):
        return np.zeros(0), np.inf
    return nnls(rays.T, target, maxiter=30 * sum(rays.shape))


def _nearest_to_zero(rays: Floats) -> Floats:
    """Return the shares of the point in the rays' convex hull that is nearest to zero."""
    lifted, corner = np.ones((len(rays), rays.shape[1] + 1)), np.zeros(rays.shape[1] + 1)
    lifted[:, :-1], corner[-1] = rays, 1
    return _positive_mix(lifted, corner)[0]


def _can_turn_back(rays: Floats, direction: Floats, slopes: Floats) -> Bools:
    """Return the coefficients that go the other way if `direction` is bent as far as it may be.

    This quick test spares most of the exact ones. `rays` and `slopes` have length 1 or 0.
    """
    margins = rays @ direction[..., None]
    costs = rays @ transposed(slopes) / np.where(margins > 0, margins, np.inf)
    cost, size = costs.max(axis=1, initial=0), np.sqrt(dot(direction, direction))[:, None]
    return 1 - cost * dot(slopes, direction[:, None]) > _NO_ANGLE * (1 + cost * size)


def _limits(gains: Floats, slopes: Floats) -> tuple[Floats, Floats]:
    """Return where coefficients go, and how they move along one direction that helps all rows.

    `gains` and `slopes` say how each direction moves the rows and the coefficients. By Farkas's
    lemma, a coefficient always moves one way if its slope is a positive mix of the rows' gains.
    """
    from scipy.linalg import null_space

    lengths, sizes = np.sqrt(dot(gains, gains)), np.sqrt(dot(slopes, slopes))
    rays = gains / np.where(lengths > 0, lengths, 1)[..., None]
    cones = [_distinct(own) for own in rays]
    shares = [_nearest_to_zero(cone) for cone in cones]
    # That point has a positive product with every ray, unless some pull against each other.
    direction = np.array([own @ cone for own, cone in zip(shares, cones, strict=True)])
    least = dot(gains, direction[:, None]).min(axis=1, where=lengths > 0, initial=np.inf)
    clear = (least > 0) & (dot(direction, direction) >= _NO_ANGLE**2)
    endless = clear[:, None] & (sizes > 0)
    drift = np.where(endless, _DRIFT * dot(slopes, direction[:, None]) / least[:, None], 0)
    limit = np.where(endless, drift * np.inf, 0)

    onward = slopes * np.where(endless, np.sign(drift) / sizes, 0)[..., None]
    limit[endless & _can_turn_back(rays, direction, onward)] = np.nan
    # A slope that is one of the rays is a mix of them.
    is_ray = (rays @ transposed(onward)).max(axis=1, initial=0) > 1 - _NO_ANGLE**2 / 2
    for fit, j in np.argwhere(np.isinf(limit) & ~is_ray).tolist():
        if _positive_mix(cones[fit], onward[fit, j])[1] > _NO_ANGLE:
            limit[fit, j] = np.nan

    for fit in np.flatnonzero(~clear & lengths.any(axis=1)).tolist():
        # However well such rows are fitted, they hold the fit. Go on in the directions left free.
        free = null_space(cones[fit][shares[fit] > _NO_ANGLE], rcond=_UNMOVED)
        if 0 < free.shape[1] < len(free):
            helped, moving = gains[[fit]] @ free, slopes[[fit]] @ free
            helped[dot(helped, helped) <= (_UNMOVED * lengths[fit]) ** 2] = 0
            moving[dot(moving, moving) <= (_NO_ANGLE * sizes[fit]) ** 2] = 0
            limit[[fit]], drift[[fit]] = _limits(helped, moving)
    return limit, drift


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
    count = max(flat.sum(axis=1).max(), 1)  # the flat directions come first
    directions = transposed(vectors * flat[:, None])[:, :count]
    slopes = (slopes * flat[:, None] * endless[..., None])[..., :count]
    return _limits(_helped_rows(problem, directions), slopes)
