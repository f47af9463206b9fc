"""Spline bases, with each group's own knots, for all groups at once."""

import functools
from typing import Any

import numpy as np

from ..arrays import Floats, Ints
from .learned import floats, keep_infinite
from .scope import Scope

MOST_DF = 1000


def _knots(
    scope: Scope, x: Floats, inner: int | None, given: Any, ends: Any, degree: int
) -> Floats:
    """Return each group's full sequence of knots: `inner` quantiles unless knots are given."""
    groups = scope.groups.keeping(np.isfinite(x))
    pairs = zip(groups.extremes(x), ends, strict=True)
    low, high = (own[:, None] if end is None else np.full((len(own), 1), end) for own, end in pairs)
    if given is None:
        if (inner or 0) not in range(MOST_DF + 1):
            raise ValueError(f"df must be a whole number from the degree to about {MOST_DF}")
        within = groups.keeping((x >= low[groups.codes, 0]) & (x <= high[groups.codes, 0]))
        given = within.quantiles(x, np.linspace(0, 1, int(inner or 0) + 2)[1:-1])
        # Ties can put a quantile on an end. As in R, it moves an eighth of the way to the next.
        for end, inward in ((low, 1), (high, -1)):
            gap = np.abs(given - end).min(axis=1, keepdims=True, where=given != end, initial=np.inf)
            given = np.where((given == end) & np.isfinite(gap), end + inward * gap / 8, given)
    else:
        given = np.sort(np.ravel(given))
    # A knot beyond the ends bends nothing; on an end it gives a column of zeros, which is aliased.
    knots = np.hstack(
        [low.repeat(degree + 1, 1), given.clip(low, high), high.repeat(degree + 1, 1)]
    )
    unusable = ~(low < high)[:, 0] | np.isnan(knots).any(axis=1)
    scope.fail(unusable, "a spline needs at least two distinct values")
    return np.where(unusable[:, None], np.nan, knots)


def _basis(knots: Floats, degree: int, x: Floats, group: Ints, derivative: int = 0) -> Floats:
    """Return the (splines, rows) B-splines or their derivatives, by the Cox-de Boor recursion."""
    count = knots.shape[1] - degree - 1
    # Each row's piece. A knot that repeats an end leaves an empty one, which no row may take.
    piece = np.full(len(x), degree)
    for inner in knots[:, degree + 1 : count].T:
        start = np.where(
            inner == knots[:, 0], -np.inf, np.where(inner == knots[:, -1], np.inf, inner)
        )
        piece += (x >= start[group]) & (start[group] < np.inf)
    place = group * knots.shape[1] + piece
    near = {step: knots.ravel()[place + step] for step in range(1 - degree, degree + 1)}
    values = [np.where(np.isnan(x + knots[group, 0]), np.nan, 1.0)]
    for order in range(1, degree + 1):
        raised = [np.zeros(len(x))]
        for i, value in enumerate(values):
            left, right = near[i + 1 - order], near[i + 1]
            share = value / (right - left)
            down, up = (-order, order) if order > degree - derivative else (right - x, x - left)
            raised[i] += down * share
            raised.append(up * share)
        values = raised
    basis, rows = np.zeros((count, len(x))), np.arange(len(x))
    for i, value in enumerate(values):
        basis[piece - degree + i, rows] = value
    basis[:, np.isnan(values[0])] = np.nan
    return basis


def bs(
    scope: Scope,
    x: Any,
    df: int | None = None,
    knots: Any = None,
    degree: int = 3,
    include_intercept: bool = False,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
    *,
    intercept: bool = False,
    Boundary_knots: Any = None,
) -> Floats:
    """B-splines, with patsy's or R's arguments. As in R, the end pieces extend beyond the knots."""
    if degree not in range(21):
        raise ValueError("degree must be a whole number from 0 to 20")
    x, degree = floats(x), int(degree)
    intercept = bool(intercept or include_intercept)
    ends = (lower_bound, upper_bound) if Boundary_knots is None else sorted(Boundary_knots)
    inner = None if df is None else df - degree - intercept
    placed = scope.remember(lambda: _knots(scope, x, inner, knots, ends, degree))
    return keep_infinite(_basis(placed, degree, x, scope.groups.codes)[int(not intercept) :].T, x)


def ns(
    scope: Scope,
    x: Any,
    df: int | None = None,
    knots: Any = None,
    intercept: bool = False,
    Boundary_knots: Any = None,
) -> Floats:
    """Natural cubic splines: the cubic splines that are straight beyond the end knots."""
    x, first = floats(x), int(not intercept)
    ends = (None, None) if Boundary_knots is None else sorted(Boundary_knots)
    inner = None if df is None else df - 2 + first
    placed, group = (
        scope.remember(lambda: _knots(scope, x, inner, knots, ends, 3)),
        scope.groups.codes,
    )
    inside = x.clip(placed[group, 0], placed[group, -1])
    values, beyond = _basis(placed, 3, inside, group)[first:], np.flatnonzero(x != inside)
    slopes = _basis(placed, 3, inside[beyond], group[beyond], 1)[first:]
    values[:, beyond] += (x - inside)[beyond] * slopes
    # The combinations of B-splines that have no curvature at either end.
    at_ends = _basis(placed, 3, placed[:, [0, -1]].ravel(), np.arange(len(placed)).repeat(2), 2)
    curvature = np.nan_to_num(at_ends[first:]).reshape(-1, len(placed), 2).swapaxes(0, 1)
    straight = np.linalg.qr(curvature, mode="complete")[0][..., 2:]
    if len(placed) == 1:
        return keep_infinite((straight[0].T @ values).T, x)
    columns = [
        sum(own[group] * v for own, v in zip(shares, values, strict=True)) for shares in straight.T
    ]
    return keep_infinite(np.array(columns).T, x)


def _from_patsy(name: str, scope: Scope, *args: Any, **options: Any) -> Floats:
    import patsy

    # patsy's transforms do not pickle, so their training arguments are kept instead.
    training, training_options = scope.remember(lambda: (args, options))
    transform = getattr(patsy, name).__patsy_stateful_transform__()
    transform.memorize_chunk(*training, **training_options)
    transform.memorize_finish()
    return np.asarray(transform.transform(*args, **options))


#: The splines that take all groups at once; patsy's take one at a time.
BATCHED = ("bs", "ns")
SPLINES: dict[str, Any] = {
    "bs": bs,
    "ns": ns,
    **{name: functools.partial(_from_patsy, name) for name in ("cr", "cc", "te")},
}
