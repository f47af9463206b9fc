"""The delta method: errors and degrees of freedom of functions of the coefficients."""

import numpy as np

from ..arrays import Floats, dot
from ..fit_arrays import FitArrays
from .coefficients import test_df
from .joint import estimated_root

# Where coefficients run away together, their difference keeps less than this of their errors.
_CANCELLED = 1e-3


def delta_method(fits: FitArrays, estimate: Floats, jacobian: Floats) -> dict[str, Floats]:
    """Return the ``estimate``, ``std_error`` and ``df`` of (G, m) values with (G, m, K) slopes."""
    factors = jacobian @ estimated_root(fits)
    std_error = np.where(np.isfinite(estimate), np.sqrt(dot(factors, factors)), np.nan)
    df = fits.model_type.combination_df(fits, factors)
    return {"estimate": estimate, "std_error": std_error, "df": df}


def joint_df(fits: FitArrays, factors: Floats, rank: Floats) -> Floats:
    """Return the denominator degrees of freedom of a test of (G, m, K) factors of some `rank`.

    Where each combination has its own, they are pooled as by Fai and Cornelius (1996).
    """
    if fits.df_coef is None:
        return test_df(fits)
    _, sizes, directions = np.linalg.svd(np.nan_to_num(factors), full_matrices=False)
    each = fits.model_type.combination_df(fits, sizes[..., None] * directions)
    counted = np.arange(sizes.shape[1]) < rank[:, None]
    mean = np.where(counted, 1 / (1 - 2 / each), 0).sum(axis=1)
    least = np.where(counted, each, np.inf).min(axis=1)
    return np.where(least > 2, 2 * mean / (mean - rank), least)


def summed_limits(fits: FitArrays, jacobian: Floats) -> Floats:
    """Return the limits of combinations as far as those of the coefficients settle them."""
    endless = (fits.limit != 0) & ~np.isnan(fits.coef)
    if not endless.any():
        return np.zeros(jacobian.shape[:2])
    slopes = jacobian * endless[:, None]
    together = np.linalg.norm(slopes @ fits.root, axis=2)
    apart = (np.abs(slopes) @ np.linalg.norm(fits.root, axis=2, keepdims=True))[..., 0]
    limit = np.where(slopes == 0, 0, slopes * fits.limit[:, None]).sum(axis=2)
    return np.where(together <= _CANCELLED * apart, 0, limit)
