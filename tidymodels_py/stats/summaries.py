"""One-number summaries of each fit: likelihood, information criteria, R squared."""

from typing import Any

import numpy as np

from ..arrays import Floats
from ..fit_arrays import FitArrays
from .coefficients import dispersion, test_df
from .distributions import chi_squared_p, f_p
from .joint import all_zero


def criteria(log_lik: Any, parameters: Any, size: Any) -> dict[str, Any]:
    """Return ``log_lik``, ``aic`` and ``bic``."""
    aic, bic = (penalty * parameters - 2 * log_lik for penalty in (2, np.log(size)))
    return {"log_lik": log_lik, "aic": aic, "bic": bic}


def likelihood(fits: FitArrays) -> dict[str, Floats]:
    """Return the fits' `criteria`."""
    own = fits.model_type
    return criteria(own.log_lik(fits), own.parameter_count(fits), own.sample_size(fits))


def overall_test(fits: FitArrays) -> dict[str, Floats]:
    """Test all slopes at once: by the gain in deviance, or by Wald with a robust covariance.

    The statistic is chi-squared, or `df` times F where tests use t.
    """
    df, df_test = fits.rank - fits.null_rank, test_df(fits)
    by_z = np.isinf(df_test)
    gain = np.maximum(fits.null_deviance - fits.deviance, 0) / dispersion(fits)
    statistic = np.where(df > 0, gain, np.nan)
    by_wald = (df > 0) & fits.is_robust
    for intercept in (True, False):
        if len(ids := np.flatnonzero(by_wald & ((fits.null_rank > 0) == intercept))):
            statistic[ids] = all_zero(fits.take(ids), fits.layout.slopes(intercept), df[ids])
    p_value = f_p(statistic / df, df, df_test)
    p_value[by_z] = chi_squared_p(statistic[by_z], df[by_z])
    return {"statistic": statistic, "df": df, "p_value": p_value}


def summaries(fits: FitArrays) -> dict[str, Floats]:
    """Return the summaries that any model has; its `glance_columns` pick and order them."""
    gain = np.where(fits.rank > fits.null_rank, fits.null_deviance - fits.deviance, 0.0)
    return {
        **likelihood(fits),
        "deviance": fits.deviance,
        "null_deviance": fits.null_deviance,
        "df_null": fits.nobs - fits.null_rank,
        "df_residual": fits.df_residual,
        "edf": fits.rank,
        "nobs": fits.nobs,
        "pseudo_r_squared": np.where(fits.null_deviance > 0, gain / fits.null_deviance, np.nan),
    }
