"""Outcome distributions."""

from .base import Family
from .classes import MULTINOMIAL, ORDINAL, Classes, Multinomial, Ordinal
from .glm import (
    FAMILIES,
    LEAST_SQUARES,
    Binomial,
    Gamma,
    Gaussian,
    InverseGaussian,
    LeastSquares,
    NegativeBinomial,
    Poisson,
    Tweedie,
)

__all__ = [
    "FAMILIES",
    "LEAST_SQUARES",
    "MULTINOMIAL",
    "ORDINAL",
    "Binomial",
    "Classes",
    "Family",
    "Gamma",
    "Gaussian",
    "InverseGaussian",
    "LeastSquares",
    "Multinomial",
    "NegativeBinomial",
    "Ordinal",
    "Poisson",
    "Tweedie",
]
