"""Residuals and leave-one-out measures of each row, in closed form."""

import numpy as np

from ..arrays import Floats
from ..families import Family
from ..fits import Fits
from ..groups import Groups
from ..links import Mean
from .coefficients import dispersion

RESIDUAL_TYPES = ("deviance", "pearson", "response", "working")
# Closer to 1 than this, 1 - leverage is rounding noise.
_LEVERAGE_ONE = 1e-10


def residuals(family: Family, kind: str, y: Floats, mean: Mean, weight: Floats | float) -> Floats:
    """Return one of R's residual types."""
    raw = family.residual(y, mean)
    if kind == "response":
        return raw
    if kind == "working":
        return raw / mean.slope
    if kind == "pearson" or family.name == "gaussian":
        return raw * np.sqrt(weight / family.variance(mean))
    return np.copysign(np.sqrt(weight * family.deviance(y, mean)), raw)


def leverage(family: Family, mean: Mean, weight: Floats | float, spread: Floats) -> Floats:
    """Return the hat values, given each row's ``x' (X'WX)^-1 x``."""
    hat = weight * spread * mean.slope * (mean.slope / family.variance(mean))
    return np.where(hat > 1 - _LEVERAGE_ONE, 1.0, hat)


def influence(
    fits: Fits, groups: Groups, hat: Floats, deviance: Floats, pearson: Floats, kind: str
) -> dict[str, Floats]:
    """Return ``.hat``, ``.sigma``, ``.cooksd`` and ``.std_resid`` from two kinds of residual."""
    free = np.where(hat < 1, 1 - hat, np.nan)
    scale = groups.spread(dispersion(fits)) * free
    df_without = groups.spread(np.where(fits.df_residual > 1, fits.df_residual - 1, np.nan))
    left = groups.spread(fits.deviance) - np.where(hat == 1, 0, deviance**2 / free)
    if fits.family.kind == "linear":
        left = np.maximum(left, 0)  # exact here, so anything below 0 is rounding
    return {
        ".hat": hat,
        ".sigma": np.sqrt(left / df_without),
        ".cooksd": pearson**2 * hat / (scale * free * groups.spread(fits.rank)),
        ".std_resid": (pearson if kind == "pearson" else deviance) / np.sqrt(scale),
    }
