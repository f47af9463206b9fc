"""Tail areas and quantiles. Tails are computed directly, so tiny p-values keep their digits."""

import numpy as np

from ..arrays import Floats
from ..parallel import elementwise


def two_sided_p(statistic: Floats, df: Floats, n_jobs: int | None = 1) -> Floats:
    """Return the p-value of a t statistic; infinite `df` makes it a z statistic."""
    from scipy.special import ndtr, stdtr

    below = -np.abs(statistic)
    return 2 * (ndtr(below) if np.isinf(df).all() else elementwise(stdtr, df, below, n_jobs=n_jobs))


def critical_value(level: Floats | float, df: Floats | float = np.inf) -> Floats:
    """Return the t or z multiplier of a two-sided interval."""
    from scipy.special import ndtri, stdtrit

    # The t quantile is slow, and a batch has few distinct degrees of freedom.
    result, levels = np.empty(np.shape(df)), np.broadcast_to(level, np.shape(df))
    for own in np.unique(level):
        distinct, which = np.unique(np.asarray(df)[levels == own], return_inverse=True)
        tail = (1 - own) / 2
        quantile = np.where(np.isinf(distinct), ndtri(tail), stdtrit(distinct, tail))
        result[levels == own] = -quantile[which]
    return result


def chi_squared_p(statistic: Floats, df: Floats) -> Floats:
    """Return the upper tail of a chi-squared statistic; NaN on zero degrees of freedom."""
    from scipy.special import chdtrc

    return chdtrc(np.where(df > 0, df, np.nan), np.maximum(statistic, 0))


def f_p(statistic: Floats, df: Floats, df_residual: Floats) -> Floats:
    """Return the upper tail of an F statistic; NaN on zero degrees of freedom."""
    from scipy.special import fdtrc

    return fdtrc(np.where((df > 0) & (df_residual > 0), df, np.nan), df_residual, statistic)
