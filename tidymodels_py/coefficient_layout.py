"""Where each coefficient of a model stands: its column of the design, and its equations."""

import functools
from dataclasses import dataclass

import numpy as np

from .arrays import Array, Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class CoefficientLayout:
    """How K coefficients make M linear predictors from a design of `width` columns.

    Attributes
    ----------
    column
        (K,) the column that each coefficient multiplies.
    loading
        (M, K) the factor with which each enters each predictor. It is None if every predictor has
        a run of its own, with a coefficient for each column.
    auxiliary
        (K,) which coefficients are thresholds or scales. They multiply the intercept's column.
    offset
        (1 or M, 1) the factor with which an offset enters each predictor.
    """

    width: int
    equations: int
    column: Ints
    loading: Floats | None
    auxiliary: Bools
    offset: Floats

    @classmethod
    @functools.lru_cache(maxsize=256)
    def separate(cls, width: int, equations: int = 1) -> "CoefficientLayout":
        """Give each predictor its own coefficient for each column."""
        column = np.tile(np.arange(width), equations)
        return cls(width, equations, column, None, column < 0, np.ones((1, 1)))

    @classmethod
    def with_auxiliary(cls, width: int, count: int) -> "CoefficientLayout":
        """Follow one predictor with some that are each a single constant, such as a log scale."""
        equation = np.append(np.zeros(width, dtype=np.intp), np.arange(1, count + 1))
        column = np.append(np.arange(width), np.zeros(count, dtype=np.intp))
        unit = np.eye(count + 1)
        return cls(width, count + 1, column, unit[:, equation], equation > 0, unit[:, :1])

    @property
    def size(self) -> int:
        """K, the number of coefficients."""
        return len(self.column)

    @functools.cached_property
    def first_of_column(self) -> Ints:
        """The first coefficient of each column."""
        return np.unique(self.column, return_index=True)[1]

    @functools.cached_property
    def mapping(self) -> Floats | None:
        """The (M * width, K) matrix from the coefficients to a run a predictor, if needed."""
        if self.loading is None:
            return None
        own_column = np.arange(self.width)[:, None] == self.column
        return (self.loading[:, None] * own_column).reshape(-1, self.size)

    def in_runs(self, values: Floats) -> Floats:
        """Take (..., K, any) coefficients to (..., M * width, any): one run a predictor."""
        return values if self.mapping is None else self.mapping @ values

    def from_runs(self, values: Array) -> Floats:
        """Undo `in_runs`, reading each coefficient from the first predictor that has it."""
        if self.mapping is None:
            return values
        place = (self.mapping != 0).argmax(axis=0)
        return values[..., place, :] / self.mapping[place, np.arange(self.size), None]

    def slopes(self, intercept: bool) -> Bools:
        """Return which coefficients the null model lacks."""
        return self.column >= int(intercept)
