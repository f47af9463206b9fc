"""Spline bases. Their knots are learned one group at a time."""

import functools
from typing import Any

import numpy as np

from ..arrays import Floats
from .learned import floats, keep_infinite
from .scope import Scope

MOST_DF = 1000


def _knots(x: Floats, inner: int | None, given: Any, ends: Any, degree: int) -> Floats:
    """Return the full knot sequence: `inner` quantiles unless knots are given."""
    x = x[np.isfinite(x)]
    low, high = (x.min() if ends[0] is None else ends[0]), (x.max() if ends[1] is None else ends[1])
    if given is None:
        if (inner or 0) not in range(MOST_DF + 1):
            raise ValueError(f"df must be a whole number from the degree to about {MOST_DF}")
        shares = np.linspace(0, 1, int(inner or 0) + 2)[1:-1]
        given = np.quantile(x[(x >= low) & (x <= high)], shares)
        # Ties can put a quantile on an end. As in R, it moves an eighth of the way to the next.
        for end in (low, high):
            if len(others := given[given != end]):
                given[given == end] += (others[np.abs(others - end).argmin()] - end) / 8
    # A knot beyond the ends bends nothing; on an end it gives a column of zeros, which is aliased.
    inside = np.ravel(given).clip(low, high)
    return np.sort(np.concatenate([np.repeat([low, high], degree + 1), inside]))


def _basis(knots: Floats, degree: int) -> Any:
    from scipy.interpolate import BSpline

    # A knot that repeats an end leaves an empty end piece, on which the basis is undefined.
    spare = (knots == knots[0]).sum() - degree - 1, (knots == knots[-1]).sum() - degree - 1
    kept = knots[spare[0] : len(knots) - spare[1]]
    if knots[0] == knots[-1]:
        raise ValueError("a spline needs at least two distinct values")
    columns = np.eye(len(kept) - degree - 1, len(knots) - degree - 1, k=spare[0])
    return BSpline(kept, columns, degree)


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
    placed = scope.remember(lambda: _knots(x, inner, knots, ends, degree))
    return keep_infinite(_basis(placed, degree)(x)[:, int(not intercept) :], x)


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
    placed = scope.remember(lambda: _knots(x, inner, knots, ends, 3))
    basis = _basis(placed, 3)
    inside = x.clip(placed[0], placed[-1])
    values = basis(inside) + (x - inside)[:, None] * basis(inside, nu=1)
    curvature = basis(placed[[0, -1]], nu=2)[:, first:]
    straight = np.linalg.qr(curvature.T, mode="complete")[0][:, 2:]
    return keep_infinite(values[:, first:] @ straight, x)


def _from_patsy(name: str, scope: Scope, *args: Any, **options: Any) -> Floats:
    import patsy

    # patsy's transforms do not pickle, so their training arguments are kept instead.
    training, training_options = scope.remember(lambda: (args, options))
    transform = getattr(patsy, name).__patsy_stateful_transform__()
    transform.memorize_chunk(*training, **training_options)
    transform.memorize_finish()
    return np.asarray(transform.transform(*args, **options))


SPLINES: dict[str, Any] = {
    "bs": bs,
    "ns": ns,
    **{name: functools.partial(_from_patsy, name) for name in ("cr", "cc", "te")},
}
