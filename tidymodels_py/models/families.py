"""The families of GLMs: variance, deviance, range and log-likelihood, as R defines them."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ..arrays import Bools, Floats
from ..errors import ArgumentError
from ..stats.stirling import stirling_error
from .links import IDENTITY, LOG_CONCAVE, Link, Log, Logit, Mean, Power

# Stands for 0 inside a logarithm that is then multiplied by 0.
_TINY = 1e-30
# As in R's dpois, a value this close to a whole number is one.
_WHOLE = 1e-7


@dataclass(frozen=True)
class Family:
    """A distribution with a link.

    `quasi` means that the dispersion is estimated although the distribution fixes it, so there
    is no likelihood. `dispersion` is a value that the user fixed.
    """

    link: Link
    quasi: bool = False
    dispersion: float | None = None

    name: ClassVar[str]
    canonical_link: ClassVar[Link | None] = None
    #: Whether the likelihood has a scale parameter, which AIC then counts.
    has_scale: ClassVar[bool] = True
    #: Besides the canonical one, the links under which the likelihood has a single peak.
    concave_links: ClassVar[tuple[str, ...]] = ()
    #: What the exponential of a coefficient is under the log link.
    log_ratio: ClassVar[str] = ""
    outcome_range: ClassVar[str] = "any number"
    #: The ends of that range that an outcome can take.
    ends: ClassVar[tuple[float, ...]] = ()
    #: The variance is the mean to this power, unless `variance` says otherwise.
    power = 0.0

    @property
    def estimates_scale(self) -> bool:
        """Whether the dispersion is estimated, so that tests use t and F."""
        return self.dispersion is None and (self.has_scale or self.quasi)

    def __str__(self) -> str:
        prefix = "quasi" if self.quasi else ""
        return f"{prefix}{self.name} GLM, {self.link} link"

    def allows(self, y: Floats) -> Bools:
        """Return whether each outcome is in the distribution's range."""
        return np.isfinite(y)

    def bounds(self) -> tuple[float, float]:
        """Return the outcome values whose perfect fit needs an infinite linear predictor."""
        return self.link.limits

    def edges(self) -> list[float]:
        """Return the outcome values at an end of the range that a finite predictor fits."""
        return [end for end in self.ends if end not in self.link.limits]

    def start(self, y: Floats, weight: Floats) -> Floats:
        """Return a first guess of each row's mean."""
        return y

    def variance(self, mean: Mean) -> Floats:
        """Return the variance function."""
        return mean.value**self.power

    def variance_slope(self, mean: Mean) -> Floats:
        """Return the derivative of the variance function."""
        return self.power * mean.value ** (self.power - 1) if self.power else 0 * mean.value

    def residual(self, y: Floats, mean: Mean) -> Floats:
        """Return ``y - mean``."""
        return y - mean.value

    def deviance(self, y: Floats, mean: Mean) -> Floats:
        """Return each row's deviance at weight 1; NaN where the mean is out of range."""
        raise NotImplementedError

    def constant(self, y: Floats, weight: Floats, trials: Floats | None) -> Floats:
        """Return each row's share of the total that `log_lik` needs besides the deviance."""
        return np.full_like(y, np.nan)

    def log_lik(self, deviance: Floats, constant: Floats, rows: Floats, weight: Floats) -> Floats:
        """Return the log-likelihood from the totals of a fit."""
        return constant - deviance / 2


def _y_log_ratio(y: Floats, mean: Floats | float) -> Floats:
    """``y * log(y / mean)``, which is 0 at y = 0, and NaN for a negative mean."""
    return y * np.log(np.maximum(y, _TINY) / mean)


def _log_quotient(difference: Floats, smaller: Floats) -> Floats:
    """``log(a / b)`` to the last digit, given ``a - b`` and the smaller of the two."""
    return np.copysign(np.log1p(np.abs(difference) / smaller), difference)


def _log_gamma(values: Floats) -> Floats:
    from scipy.special import gammaln

    return gammaln(values)


def _is_whole(values: Floats) -> Bools:
    return np.abs(values - np.rint(values)) <= _WHOLE * np.maximum(1, values)


class Gaussian(Family):
    name = "gaussian"
    canonical_link = IDENTITY

    def deviance(self, y: Floats, mean: Mean) -> Floats:
        return (y - mean.value) ** 2

    def constant(self, y: Floats, weight: Floats, trials: Floats | None) -> Floats:
        return np.log(weight)

    def log_lik(self, deviance: Floats, constant: Floats, rows: Floats, weight: Floats) -> Floats:
        return (constant - rows * (np.log(2 * np.pi * deviance / rows) + 1)) / 2


class Binomial(Family):
    name = "binomial"
    concave_links = LOG_CONCAVE
    log_ratio = "Risk ratio"
    canonical_link = Logit()
    has_scale = False
    outcome_range = "0 to 1"
    ends = (0.0, 1.0)

    def allows(self, y: Floats) -> Bools:
        return (y >= 0) & (y <= 1)

    def start(self, y: Floats, weight: Floats) -> Floats:
        return (weight * y + 0.5) / (weight + 1)

    def variance(self, mean: Mean) -> Floats:
        return mean.value * mean.rest

    def variance_slope(self, mean: Mean) -> Floats:
        return mean.rest - mean.value

    def residual(self, y: Floats, mean: Mean) -> Floats:
        return y * mean.rest + (y - 1) * mean.value

    def deviance(self, y: Floats, mean: Mean) -> Floats:
        other = 1 - y
        if self.edges() or np.vdot(y, other):  # some outcome lies between 0 and 1
            return 2 * (_y_log_ratio(y, mean.value) + _y_log_ratio(other, mean.rest))
        return -2 * np.log(y * mean.value + other * mean.rest)  # 0 or 1 needs one logarithm

    def constant(self, y: Floats, weight: Floats, trials: Floats | None) -> Floats:
        if not np.vdot(y, 1 - y):
            return np.zeros_like(y)
        # Without a count of trials, the weights are the trials.
        size = weight if trials is None else trials
        n, k = np.rint(size), np.rint(size * y)
        ways = _log_gamma(n + 1) - _log_gamma(k + 1) - _log_gamma(n - k + 1)
        return weight * (ways / size + _y_log_ratio(y, 1) + _y_log_ratio(1 - y, 1))


class _Counts(Family):
    """A distribution of values from 0 up."""

    outcome_range = "0 or more"
    ends = (0.0,)

    def allows(self, y: Floats) -> Bools:
        return y >= 0

    def start(self, y: Floats, weight: Floats) -> Floats:
        return y + 0.1


class Poisson(_Counts):
    name = "poisson"
    log_ratio = "Rate ratio"
    canonical_link = Log()
    has_scale = False
    power = 1.0

    def deviance(self, y: Floats, mean: Mean) -> Floats:
        # With every part made from the one rounded ratio, a count of 1e12 keeps its digits.
        ratio = y / mean.value
        deviance = 2 * mean.value * (ratio * np.log(ratio + _TINY) - (ratio - 1))
        return np.where(mean.value > 0, deviance, np.nan) if self.edges() else deviance

    def constant(self, y: Floats, weight: Floats, trials: Floats | None) -> Floats:
        def at(k: Floats) -> Floats:
            return _y_log_ratio(k, 1) - k - _log_gamma(k + 1)

        counts, most = y.astype(np.intp), y.max(initial=0)
        if most < y.size and (counts == y).all():  # a table spares most calls of gammaln
            return weight * at(np.arange(most + 1))[counts]
        return weight * np.where(_is_whole(y), at(y), -np.inf)


@dataclass(frozen=True)
class NegativeBinomial(_Counts):
    """Variance ``mean + alpha * mean ** 2``, with a known `alpha`."""

    #: A number, or an array that broadcasts against the rows.
    alpha: Any = 1.0

    name = "negative_binomial"
    concave_links = ("log",)
    log_ratio = "Rate ratio"
    has_scale = False

    def __post_init__(self) -> None:
        if not np.ndim(self.alpha) and not self.alpha > 0:
            raise ArgumentError(f"alpha must be above 0; got {self.alpha}. At 0, use 'poisson'.")

    def __str__(self) -> str:
        return f"negative binomial GLM (alpha {self.alpha:g}), {self.link} link"

    def variance(self, mean: Mean) -> Floats:
        return mean.value * (1 + self.alpha * mean.value)

    def variance_slope(self, mean: Mean) -> Floats:
        return 1 + 2 * self.alpha * mean.value

    def log_spread(self, y: Floats, mean: Floats) -> Floats:
        """Return ``log((1 + alpha * y) / (1 + alpha * mean))``."""
        return _log_quotient(self.alpha * (y - mean), 1 + self.alpha * np.minimum(y, mean))

    def deviance(self, y: Floats, mean: Mean) -> Floats:
        # Written so that neither huge counts nor a tiny alpha cancel the digits away.
        mu, positive = mean.value, np.maximum(y, _TINY)
        own = y * _log_quotient(y - mu, np.minimum(positive, mu) + self.alpha * y * mu)
        deviance = 2 * (own - self.log_spread(y, mu) / self.alpha)
        return np.where(mu > 0, deviance, np.nan) if self.edges() else deviance

    def constant(self, y: Floats, weight: Floats, trials: Floats | None) -> Floats:
        size = np.atleast_1d(1 / self.alpha)
        poisson = _y_log_ratio(y, 1) - y - _log_gamma(y + 1)
        remainder = stirling_error(y + size) - stirling_error(size)
        return weight * (poisson - np.log1p(y / size) / 2 + remainder)


@dataclass(frozen=True)
class Tweedie(_Counts):
    """Variance ``mean ** power``. As in R, it reports no likelihood."""

    power: float = 1.5

    name = "tweedie"

    def __str__(self) -> str:
        return f"tweedie GLM (power {self.power:g}), {self.link} link"

    def allows(self, y: Floats) -> Bools:
        return y >= 0 if self.power < 2 else y > 0

    def deviance(self, y: Floats, mean: Mean) -> Floats:
        if self.power in (1, 2):
            return (Poisson if self.power == 1 else Gamma)(self.link).deviance(y, mean)
        a, b, mu = 1 - self.power, 2 - self.power, mean.value
        return 2 * (y**b / (a * b) - y * mu**a / a + mu**b / b)


class _Positive(Family):
    """A distribution of values above 0."""

    outcome_range = "above 0"

    def allows(self, y: Floats) -> Bools:
        return y > 0

    def bounds(self) -> tuple[float, float]:
        return (-np.inf, np.inf)

    def constant(self, y: Floats, weight: Floats, trials: Floats | None) -> Floats:
        return weight * np.log(y)


class Gamma(_Positive):
    name = "gamma"
    concave_links = ("log",)
    power = 2.0

    def deviance(self, y: Floats, mean: Mean) -> Floats:
        ratio = y / mean.value
        return 2 * (ratio - 1 - np.log(ratio))

    def log_lik(self, deviance: Floats, constant: Floats, rows: Floats, weight: Floats) -> Floats:
        shape = weight / deviance
        return weight * (shape * (np.log(shape) - 1) - _log_gamma(shape) - 0.5) - constant


class InverseGaussian(_Positive):
    name = "inverse_gaussian"
    power = 3.0

    def deviance(self, y: Floats, mean: Mean) -> Floats:
        return np.where(mean.value > 0, (y / mean.value - 1) ** 2 / y, np.nan)

    def log_lik(self, deviance: Floats, constant: Floats, rows: Floats, weight: Floats) -> Floats:
        return -(weight * (1 + np.log(2 * np.pi * deviance / weight)) + 3 * constant) / 2


FAMILIES: dict[str, Family] = {
    "gaussian": Gaussian(IDENTITY),
    "binomial": Binomial(Logit()),
    "poisson": Poisson(Log()),
    "gamma": Gamma(Power(-1.0)),
    "inverse_gaussian": InverseGaussian(Power(-2.0)),
    "quasibinomial": Binomial(Logit(), quasi=True),
    "quasipoisson": Poisson(Log(), quasi=True),
}
