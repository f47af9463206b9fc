"""What a fit would be without some coefficients, if its deviance were a quadratic."""

from dataclasses import replace

import numpy as np

from ..arrays import Bools, Floats, dot, transposed
from ..fit_arrays import FitArrays, Status
from ..solvers import newton
from ..stats.coefficients import standard_errors


def held_at_zero(fits: FitArrays, gone: Bools, coef: Floats) -> tuple[Floats, Floats]:
    """Return the nearest to `coef` with some (1 or G, K) slots at zero, and the rise in deviance.

    Both treat the deviance as quadratic: they are exact for least squares without aliasing.
    """
    slots = np.flatnonzero(gone.any(axis=0))
    coef = np.nan_to_num(coef)
    rows, own = fits.root[:, slots] * gone[:, slots, None], coef[:, slots] * gone[:, slots]
    pull = newton.solve(rows @ transposed(rows), own[..., None])
    moved = coef - (fits.root @ (transposed(rows) @ pull))[..., 0]
    return np.where(gone, 0.0, moved), dot(own, pull[..., 0])


def least_squares_without(fits: FitArrays, gone: Bools) -> FitArrays:
    """Return linear fits, none of them aliased, without some (G, K) slots. No row is read."""
    coef, rise = held_at_zero(fits, gone, fits.coef)
    rows = (fits.root * gone[..., None])[:, gone.any(axis=0)]
    taken = fits.root @ transposed(rows) @ newton.solve(rows @ transposed(rows), rows)
    return replace(
        fits.take(np.arange(len(fits))),
        term=np.where(gone, -1, fits.term),
        coef=np.where(gone | np.isnan(fits.coef), np.nan, coef),
        root=(fits.root - taken) * ~gone[..., None],
        rank=fits.rank - (gone & ~np.isnan(fits.coef)).sum(axis=1),
        deviance=fits.deviance + rise,
        pearson=fits.pearson + rise,
    )


def relative_change(before: FitArrays, after: Floats) -> Floats:
    """Return how far each estimate moves, as a share of its size."""
    move = np.where(after == before.estimates, 0, np.abs(after - before.estimates))
    # Rounding in an estimate that is zero is no change.
    rounding = 1e-9 * np.nan_to_num(standard_errors(before))
    still = move <= rounding * (before.status < Status.SATURATED)[:, None]
    return np.where(still, 0.0, move / np.abs(before.coef))
