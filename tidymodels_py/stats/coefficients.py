"""Dispersion, covariance and Wald inference for coefficients."""

import numpy as np

from ..arrays import Floats, dot
from ..fit_arrays import FitArrays
from .distributions import critical_value, two_sided_p


def dispersion(fits: FitArrays) -> Floats:
    """Return each fit's dispersion: fixed, or Pearson's statistic over its degrees of freedom.

    It is NaN when nothing is left to estimate it from: no residual degrees of freedom, or a
    constant outcome.
    """
    if not fits.model_type.estimates_scale:
        return np.where(fits.failed, np.nan, fits.model_type.dispersion)
    df = fits.df_residual
    return np.where((df > 0) & (fits.null_deviance != 0), fits.pearson / df, np.nan)


def test_df(fits: FitArrays) -> Floats:
    """Return the degrees of freedom of each fit's Wald tests; inf means z."""
    if fits.df_test is not None:
        return fits.df_test
    return fits.df_residual if fits.model_type.estimates_scale else np.full(len(fits), np.inf)


def coefficient_df(fits: FitArrays) -> Floats:
    """Return the (G, 1 or K) degrees of freedom of the single coefficients' tests."""
    return test_df(fits)[:, None] if fits.df_coef is None else fits.df_coef


def covariance_root(fits: FitArrays) -> Floats:
    """Return the (G, K, K) factor F of the covariance ``F @ F.T``, classical or not."""
    if fits.cov_root is not None:
        return fits.cov_root
    return fits.root * np.sqrt(dispersion(fits))[:, None, None]


def standard_errors(fits: FitArrays) -> Floats:
    """Return the (G, K) standard errors. An estimate that is not finite has none."""
    if fits.cov_root is not None:
        variance = dot(fits.cov_root, fits.cov_root)
    else:
        variance = dispersion(fits)[:, None] * dot(fits.root, fits.root)
    return np.where(np.isfinite(fits.estimates), np.sqrt(variance), np.nan)


def wald(
    estimate: Floats,
    std_error: Floats,
    df: Floats,
    conf_level: float | None = None,
    n_jobs: int | None = 1,
) -> dict[str, Floats]:
    """Return the columns from ``estimate`` to ``p_value``, and the interval if a level is given."""
    statistic = estimate / std_error
    columns = {
        "estimate": estimate,
        "std_error": std_error,
        "statistic": statistic,
        "p_value": two_sided_p(statistic, df, n_jobs),
    }
    if conf_level is not None:
        margin = critical_value(conf_level, df) * std_error
        columns.update(conf_low=estimate - margin, conf_high=estimate + margin)
    return columns
