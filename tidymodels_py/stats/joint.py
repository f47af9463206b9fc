"""Wald tests of several coefficients at once."""

import numpy as np

from ..arrays import Array, Bools, Floats, diagonal, dot, transposed
from ..fit_arrays import FitArrays
from .coefficients import covariance_root

# With less than this share of the variance, a direction has none, as with too few clusters.
_NO_VARIANCE = 1e-11


def chi_squared(estimate: Floats, root: Floats, df: Floats) -> Floats:
    """Return Wald's statistic; NaN unless the covariance ``root @ root.T`` has rank `df`.

    Entries that play no part have an estimate and a row of zero.
    """
    cov = np.nan_to_num(root @ transposed(root))
    scale = np.where(diagonal(cov) > 0, diagonal(cov), np.inf) ** -0.5
    values, vectors = np.linalg.eigh(cov * scale[:, None] * scale[..., None])
    along, real = ((estimate * scale)[:, None] @ vectors)[:, 0], values > _NO_VARIANCE
    statistic = dot(along, along / np.where(real, values, np.inf))
    return np.where(real.sum(axis=1) == df, statistic, np.nan)


def estimated_root(fits: FitArrays) -> Floats:
    """Return the covariance's factor, with rows of zero for what was not estimated."""
    return np.where(np.isnan(fits.coef)[..., None], 0.0, covariance_root(fits))


def all_zero(fits: FitArrays, slots: Bools, df: Floats) -> Floats:
    """Return the chi-squared statistic that some coefficients are all zero."""
    missing = np.isnan(fits.coef[:, slots])
    # First take out the correlation that the design causes, which can be all but perfect.
    rows = np.dstack([fits.root[:, slots], np.eye(missing.shape[1]) * missing[:, None]])
    lower = transposed(np.asarray(np.linalg.qr(transposed(np.nan_to_num(rows)), mode="r")))
    both = np.dstack([np.nan_to_num(fits.coef[:, slots, None]), estimated_root(fits)[:, slots]])
    whitened: Array = np.linalg.solve(lower, both)
    finite = (np.isfinite(fits.estimates[:, slots]) | missing).all(axis=1)
    return np.where(finite, chi_squared(whitened[..., 0], whitened[..., 1:], df), np.nan)
