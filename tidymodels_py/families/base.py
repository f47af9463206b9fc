"""What the solvers and statistics ask of an outcome's distribution."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..arrays import Bools, Floats
from ..links import Link, Mean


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
    #: Picks the solver and the columns of glance: linear, glm, multinomial and so on.
    kind: ClassVar[str] = "glm"
    canonical_link: ClassVar[Link | None] = None
    #: Whether the likelihood has a scale parameter, which AIC then counts.
    has_scale: ClassVar[bool] = True
    #: Whether the outcome is one of several levels, each with a probability.
    has_classes: ClassVar[bool] = False
    offset_sign: ClassVar[int] = 1
    outcome_range: ClassVar[str] = "any number"
    #: The ends of that range that an outcome can take.
    ends: ClassVar[tuple[float, ...]] = ()

    @property
    def estimates_scale(self) -> bool:
        """Whether the dispersion is estimated, so that tests use t and F."""
        return self.dispersion is None and (self.has_scale or self.quasi)

    def __str__(self) -> str:
        return f"{'quasi' * self.quasi}{self.name} GLM, {self.link} link"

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
        raise NotImplementedError

    def variance_slope(self, mean: Mean) -> Floats:
        """Return the derivative of the variance function."""
        raise NotImplementedError

    def residual(self, y: Floats, mean: Mean) -> Floats:
        """Return ``y - mean``."""
        return y - mean.value

    def loss(self, y: Floats, mean: Mean) -> Floats:
        """Return each row's deviance plus `least_loss`; NaN where the mean is out of range."""
        raise NotImplementedError

    def least_loss(self, y: Floats) -> Floats | None:
        """Return the loss of a perfect fit, or None if it is 0. Iterations need not repeat it."""
        return None

    def deviance(self, y: Floats, mean: Mean) -> Floats:
        """Return each row's deviance at weight 1."""
        least = self.least_loss(y)
        return np.maximum(self.loss(y, mean) - (0 if least is None else least), 0)

    def constant(self, y: Floats, weight: Floats, trials: Floats | None) -> Floats:
        """Return each row's share of the total that `log_lik` needs besides the deviance."""
        return np.full_like(y, np.nan)

    def log_lik(self, deviance: Floats, constant: Floats, rows: Floats, weight: Floats) -> Floats:
        """Return the log-likelihood from the totals of a fit."""
        return constant - deviance / 2
