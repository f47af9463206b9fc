"""Link functions. Each works element by element, so it serves one fit and a batch alike."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ..arrays import Floats

# exp() of this is still finite, so a probability never becomes exactly 0 or 1.
_EXP_LIMIT = 600.0
_SMALLEST = float(np.exp(-_EXP_LIMIT))
# The normal tail at this z is about as small.
_PROBIT_LIMIT = 34.0


class Mean(NamedTuple):
    """A mean, its derivative in the linear predictor, and ``1 - mean`` where a link knows it."""

    value: Floats
    slope: Floats
    complement: Floats | None = None

    @property
    def rest(self) -> Floats:
        """``1 - value``, accurate near 1 for the probability links."""
        return 1 - self.value if self.complement is None else self.complement


@dataclass(frozen=True)
class Link:
    """Maps a mean to the linear predictor and back."""

    name: ClassVar[str]
    #: The means that the link reaches only as the linear predictor runs to -inf and +inf.
    limits: ClassVar[tuple[float, float]] = (-np.inf, np.inf)

    def __call__(self, mean: Floats) -> Floats:
        """Return the linear predictor of a mean."""
        raise NotImplementedError

    def inverse(self, eta: Floats) -> Mean:
        """Return the mean of a linear predictor."""
        raise NotImplementedError

    def bend(self, eta: Floats) -> Floats:
        """Return the derivative of the log of the slope, for the observed information."""
        raise NotImplementedError

    def interval(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """Take an interval of the linear predictor to the mean's scale."""
        ends = self.inverse(low).value, self.inverse(high).value
        return np.minimum(*ends), np.maximum(*ends)

    def __str__(self) -> str:
        return self.name


class Log(Link):
    name = "log"
    limits = (0.0, np.inf)

    def __call__(self, mean: Floats) -> Floats:
        return np.log(mean)

    def inverse(self, eta: Floats) -> Mean:
        mean = np.exp(eta.clip(-_EXP_LIMIT, _EXP_LIMIT))
        return Mean(mean, mean)

    def bend(self, eta: Floats) -> Floats:
        return np.ones_like(eta)

    def interval(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        return np.exp(low), np.exp(high)


class Logit(Link):
    name = "logit"
    limits = (0.0, 1.0)

    def __call__(self, mean: Floats) -> Floats:
        return np.log(mean) - np.log1p(-mean)

    def inverse(self, eta: Floats) -> Mean:
        mean = np.exp(eta.clip(-_EXP_LIMIT, _EXP_LIMIT))
        rest = 1 / (1 + mean)
        mean *= rest
        return Mean(mean, mean * rest, rest)

    def bend(self, eta: Floats) -> Floats:
        return -np.tanh(eta / 2)


class Probit(Link):
    name = "probit"
    limits = (0.0, 1.0)

    def __call__(self, mean: Floats) -> Floats:
        from scipy.special import ndtri

        return ndtri(mean)

    def inverse(self, eta: Floats) -> Mean:
        from scipy.special import ndtr

        eta = eta.clip(-_PROBIT_LIMIT, _PROBIT_LIMIT)
        tail = ndtr(-np.abs(eta))
        low = eta < 0
        density = np.exp(-0.5 * eta * eta) / np.sqrt(2 * np.pi)
        return Mean(np.where(low, tail, 1 - tail), density, np.where(low, 1 - tail, tail))

    def bend(self, eta: Floats) -> Floats:
        return -eta.clip(-_PROBIT_LIMIT, _PROBIT_LIMIT)


class CLogLog(Link):
    name = "cloglog"
    limits = (0.0, 1.0)

    def __call__(self, mean: Floats) -> Floats:
        return np.log(-np.log1p(-mean))

    def inverse(self, eta: Floats) -> Mean:
        hazard = np.exp(eta).clip(_SMALLEST, _EXP_LIMIT)
        rest = np.exp(-hazard)
        return Mean(-np.expm1(-hazard), hazard * rest, rest)

    def bend(self, eta: Floats) -> Floats:
        return 1 - np.minimum(np.exp(eta), _EXP_LIMIT)


class LogLog(Link):
    name = "loglog"
    limits = (0.0, 1.0)

    def __call__(self, mean: Floats) -> Floats:
        return -np.log(-np.log(mean))

    def inverse(self, eta: Floats) -> Mean:
        mirror = CLogLog().inverse(-eta)
        return Mean(mirror.rest, mirror.slope, mirror.value)

    def bend(self, eta: Floats) -> Floats:
        return -CLogLog().bend(-eta)


class Cauchit(Link):
    name = "cauchit"
    limits = (0.0, 1.0)

    def __call__(self, mean: Floats) -> Floats:
        return np.tan(np.pi * (mean - 0.5))

    def inverse(self, eta: Floats) -> Mean:
        slope = 1 / (np.pi * (1 + eta * eta))
        return Mean(np.arctan2(1, -eta) / np.pi, slope, np.arctan2(1, eta) / np.pi)

    def bend(self, eta: Floats) -> Floats:
        return -2 * eta / (1 + eta * eta)


@dataclass(frozen=True)
class Power(Link):
    """``mean ** power``: identity (1), inverse (-1), square root (0.5) and so on."""

    power: float

    def __call__(self, mean: Floats) -> Floats:
        return mean**self.power

    def inverse(self, eta: Floats) -> Mean:
        if self.power == 1:
            return Mean(eta, np.ones_like(eta))
        if self.power != -1:
            eta = np.where(eta > 0, eta, np.nan)
        mean = eta ** (1 / self.power)
        return Mean(mean, mean / (self.power * eta))

    def bend(self, eta: Floats) -> Floats:
        return np.zeros_like(eta) if self.power == 1 else (1 / self.power - 1) / eta

    def interval(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        if self.power != 1:  # an interval that crosses 0 ends where the mean is 0 or infinite
            low = np.where((low <= 0) & (high > 0), np.finfo(float).smallest_subnormal, low)
        return super().interval(low, high)

    def __str__(self) -> str:
        known = {1.0: "identity", -1.0: "inverse", -2.0: "1/mu^2", 0.5: "sqrt"}
        return known.get(self.power, f"mu^{self.power:g}")


@dataclass(frozen=True)
class Borrowed(Link):
    """Any other link object with statsmodels' methods."""

    source: Any

    def __call__(self, mean: Floats) -> Floats:
        return np.asarray(self.source(mean))

    def inverse(self, eta: Floats) -> Mean:
        flat = eta.ravel()
        mean, slope = self.source.inverse(flat), self.source.inverse_deriv(flat)
        return Mean(np.reshape(mean, eta.shape), np.reshape(slope, eta.shape))

    def bend(self, eta: Floats) -> Floats:
        step = 1e-5 * np.abs(eta) + 1e-10  # a central difference
        return np.log(self.inverse(eta + step).slope / self.inverse(eta - step).slope) / (2 * step)

    @property
    def limits(self) -> tuple[float, float]:  # type: ignore[override]
        low, high = np.round(self.inverse(np.array([-300.0, 300.0])).value, 2)
        return (0.0 if low == 0 else -np.inf, 1.0 if high == 1 else np.inf)

    def __str__(self) -> str:
        return type(self.source).__name__


IDENTITY = Power(1.0)
#: The links whose distributions have a log-concave density.
LOG_CONCAVE = ("logit", "probit", "cloglog", "loglog")
