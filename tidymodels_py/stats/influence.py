"""Residuals and leave-one-out measures of each row, in closed form."""

import numpy as np

from ..arrays import Floats
from ..fit_arrays import FitArrays
from ..groups import Groups
from .coefficients import dispersion

# Closer to 1 than this, 1 - leverage is rounding noise.
_LEVERAGE_ONE = 1e-10


def leverage(working_weight: Floats, spread: Floats) -> Floats:
    """Return the hat values, given each row's ``x' (X'WX)^-1 x``."""
    hat = working_weight * spread
    return np.where(hat > 1 - _LEVERAGE_ONE, 1.0, hat)


def influence(
    fits: FitArrays, groups: Groups, hat: Floats, deviance: Floats, pearson: Floats, kind: str
) -> dict[str, Floats]:
    """Return ``.hat``, ``.sigma``, ``.cooksd`` and ``.std_resid`` from two kinds of residual."""
    free = np.where(hat < 1, 1 - hat, np.nan)
    scale = groups.spread(dispersion(fits)) * free
    df_without = groups.spread(np.where(fits.df_residual > 1, fits.df_residual - 1, np.nan))
    left = groups.spread(fits.deviance) - np.where(hat == 1, 0, deviance**2 / free)
    if fits.model_type.has_quadratic_deviance:
        left = np.maximum(left, 0)  # exact here, so anything below 0 is rounding
    return {
        ".hat": hat,
        ".sigma": np.sqrt(left / df_without),
        ".cooksd": pearson**2 * hat / (scale * free * groups.spread(fits.rank)),
        ".std_resid": (pearson if kind == "pearson" else deviance) / np.sqrt(scale),
    }
