"""The functions of formulas that learn from the data, for all groups at once."""

import functools
import math
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Bools, Floats
from ..groups import Groups
from .operators import as_number
from .scope import Scope

MOST_DEGREE = 100
MOST_PRODUCTS = 1000


def floats(x: Any) -> Floats:
    """Return the argument of a numeric function as an array."""
    return np.asarray(as_number(x), dtype=float)


def keep_infinite(basis: Floats, x: Floats) -> Floats:
    """Mark the rows of an infinite argument as infinite, so that they do not pass for gaps."""
    basis[np.isinf(x)] = np.inf
    return basis


def summary(how: str, scope: Scope, x: Any) -> Any:
    """Give each row a summary, such as the mean, of its group's training rows."""

    def learn() -> Floats:
        by_group = pd.Series(floats(x)).groupby(scope.groups.codes).agg(how)
        return by_group.reindex(range(scope.groups.count)).to_numpy()

    return pd.Series(scope.per_row(learn), copy=False)


def _without(groups: Groups, rows: Bools) -> Groups:
    """Keep rows such as the log of a negative number from spoiling what the others teach."""
    return groups.keeping(~rows) if rows.any() else groups


def _mean(groups: Groups, x: Floats) -> Floats:
    """Return group means, corrected once so that a constant's mean is that constant."""
    mean = groups.mean(x)
    return mean + groups.mean(x - mean[groups.codes])


def scale(scope: Scope, x: Any, center: Any = True, scale: Any = True, ddof: int = 1) -> Floats:
    """R's ``scale``. A constant stays 0, and so is aliased."""
    x, divisor = floats(x), np.ones(1)
    if not isinstance(center, bool):
        x, center = x - floats(center), False
    if not isinstance(scale, bool):
        divisor, scale = floats(scale), False

    def learn() -> Floats:
        groups = _without(scope.groups, ~np.isfinite(x))
        middle = _mean(groups, x) if center else np.zeros(groups.count)
        if not scale:
            return np.stack([middle, np.ones(groups.count)], axis=1)
        spread = np.sqrt(groups.sum((x - middle[groups.codes]) ** 2) / (groups.sizes - ddof))
        return np.stack([middle, np.where(spread > 0, spread, 1)], axis=1)

    middle, spread = scope.remember(learn).T
    return (x - middle[scope.groups.codes]) / (spread[scope.groups.codes] if scale else divisor)


def standardize(
    scope: Scope, x: Any, center: bool = True, rescale: bool = True, ddof: int = 0
) -> Floats:
    """patsy's ``standardize``, which divides by n."""
    return scale(scope, x, center, rescale, ddof)


def _along_rows(how: str, scope: Scope, x: Any, **options: Any) -> Any:
    """Apply a pandas method, such as ``rank``, within each group. New rows have no value."""
    by_group = pd.Series(floats(x)).groupby(scope.groups.codes)
    return scope.unknown(lambda: getattr(by_group, how)(**options))


def rank(scope: Scope, x: Any, ties_method: str = "average") -> Any:
    """R's ``rank``."""
    return _along_rows("rank", scope, x, method=ties_method)


def poly(scope: Scope, *columns: Any, degree: int = 1, raw: bool = False) -> Floats:
    """R's ``poly``. Several columns give their polynomials' products, up to that total degree."""
    if len(columns) == 2 and not np.ndim(columns[1]):
        columns, degree = columns[:-1], columns[-1]
    if np.ndim(degree) or degree not in range(1, MOST_DEGREE + 1):
        raise ValueError(f"degree must be a whole number from 1 to {MOST_DEGREE}")
    if not all(np.ndim(column) == 1 for column in columns):
        raise ValueError("after the columns, name the arguments: degree= and raw=")
    if math.comb(len(columns) + int(degree), len(columns)) > MOST_PRODUCTS:
        raise ValueError(f"it may have {MOST_PRODUCTS:,} columns")
    inner = Scope(scope.groups, scope.remember(dict), scope.learning)
    bases = [_powers(inner.at(i), floats(x), int(degree), raw) for i, x in enumerate(columns)]
    if len(bases) == 1:
        return bases[0]
    # Each product with its total degree; as in R, the first column's power changes fastest.
    products: list[tuple[int, Any]] = [(0, 1.0)]
    for basis in bases:
        products += [
            (total + power, product * basis[:, power - 1])
            for power in range(1, int(degree) + 1)
            for total, product in products
            if total + power <= degree
        ]
    return np.stack([product for _, product in products[1:]], axis=1)


def _powers(scope: Scope, x: Floats, degree: int, raw: bool) -> Floats:
    """Return polynomials orthonormal on the training rows, by the three-term recurrence.

    A degree that the distinct values cannot support gives a column of zeros, which is aliased.
    """
    if raw:
        return x[:, None] ** np.arange(1, degree + 1)
    groups = _without(scope.groups, ~np.isfinite(x))
    codes = groups.codes
    middle, first, steps = scope.remember(lambda: (_mean(groups, x), groups.sizes**-0.5, []))
    x = x - middle[codes]
    before, current, length = np.zeros_like(x), first[codes], np.zeros(groups.count)
    columns = []
    for power in range(degree):
        raised = x * current
        shift = groups.sum(raised * current) if scope.learning else steps[power][0]
        following = raised - shift[codes] * current - length[codes] * before
        if scope.learning:
            length = np.sqrt(groups.sum(following**2))
            steps.append((shift, np.where(length**2 > 1e-18 * groups.sum(raised**2), length, 0)))
        length = steps[power][1]
        before, current = current, following * np.where(length > 0, 1 / length, 0)[codes]
        columns.append(current)
    return keep_infinite(np.stack(columns, axis=1), x)


SUMMARIES = {name: name for name in ("mean", "median", "min", "max", "sum", "var", "std")}
SUMMARIES["sd"] = "std"
LEARNED: dict[str, Any] = {
    "center": functools.partial(scale, scale=False),
    "scale": scale,
    "standardize": standardize,
    "poly": poly,
    "polym": poly,
    "rank": rank,
    "cumsum": functools.partial(_along_rows, "cumsum", skipna=False),
}
