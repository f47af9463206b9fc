"""One-number summaries of each fit: likelihood, information criteria, R squared."""

import numpy as np

from ..arrays import Floats
from ..fits import Fits
from .coefficients import dispersion, test_df
from .distributions import chi_squared_p, f_p
from .joint import all_zero


def log_lik(fits: Fits) -> Floats:
    """Return the log-likelihood as R's ``logLik`` does."""
    family = fits.family
    if family.quasi:
        return np.full(fits.deviance.shape, np.nan)
    # An exact fit leaves only rounding in the deviance, which the logarithm would magnify.
    deviance = np.where(family.has_scale & (fits.df_residual == 0), 0.0, fits.deviance)
    return family.log_lik(deviance, fits.constant, fits.nobs, fits.weight)


def likelihood(fits: Fits) -> dict[str, Floats]:
    """Return ``log_lik``, ``aic`` and ``bic``."""
    value = log_lik(fits)
    parameters = fits.rank + fits.family.has_scale
    # R's BIC counts rows of weight zero in a GLM, and sums the weights of a model of classes.
    rows = fits.nobs + fits.unweighted * (fits.family.kind == "glm")
    size = fits.weight if fits.family.has_classes else rows
    return {
        "log_lik": value,
        "aic": 2 * (parameters - value),
        "bic": np.log(size) * parameters - 2 * value,
    }


def _overall_test(fits: Fits, gain: Floats, df: Floats) -> dict[str, Floats]:
    """Test all slopes at once: by the gain in deviance, or by Wald with a robust covariance."""
    statistic = np.where(df > 0, np.maximum(gain, 0) / dispersion(fits), np.nan)
    if fits.cov_type != "classical" and (df > 0).any():
        slot, width = np.arange(fits.coef.shape[1]), fits.coef.shape[1] // fits.equations
        slopes = slot < len(slot) - fits.thresholds if fits.thresholds else slot % width > 0
        statistic = np.full(len(fits), np.nan)
        for tested, which in ((slopes, fits.null_rank > 0), (slot >= 0, fits.null_rank == 0)):
            if len(ids := np.flatnonzero(which & (df > 0))):
                statistic[ids] = all_zero(fits.take(ids), tested, df[ids])
    df_test = test_df(fits)
    p_value = np.where(
        np.isinf(df_test), chi_squared_p(statistic, df), f_p(statistic / df, df, df_test)
    )
    return {"statistic": statistic, "p_value": p_value}


def summaries(fits: Fits) -> dict[str, Floats]:
    """Return every summary that this kind of fit has; the glossary picks and orders them."""
    df, df_null = fits.rank - fits.null_rank, fits.nobs - fits.null_rank
    gain = np.where(df > 0, fits.null_deviance - fits.deviance, 0.0)
    explained = np.where(fits.null_deviance > 0, gain / fits.null_deviance, np.nan)
    columns = {
        **likelihood(fits),
        "deviance": fits.deviance,
        "null_deviance": fits.null_deviance,
        "df_null": df_null,
        "df_residual": fits.df_residual,
        "edf": fits.rank,
        "nobs": fits.nobs,
        "pseudo_r_squared": explained,
    }
    if fits.family.kind == "linear":
        df = np.where(df > 0, df, np.nan)
        variance = dispersion(fits)
        explained = np.maximum(explained, 0)
        test = _overall_test(fits, gain, df)
        adjusted = 1 - variance * df_null / fits.null_deviance
        columns.update(
            r_squared=explained,
            adj_r_squared=np.where(np.isnan(df), explained, adjusted),
            sigma=np.sqrt(np.where(fits.df_residual > 0, fits.deviance / fits.df_residual, np.nan)),
            statistic=test["statistic"] / df,
            p_value=test["p_value"],
            df=df,
        )
    elif fits.family.has_classes:
        columns.update(_overall_test(fits, gain, df), df=df)
    if fits.family.kind == "ordinal":  # R's polr reads weights as frequencies
        columns.update(nobs=fits.weight, df_residual=fits.weight - fits.rank)
    return columns
