"""A block's likelihood as a function of its coefficients: deviance, score and information.

Coefficients are (fits, tasks, K), in a basis where the design is orthonormal, so that how the
user's columns are scaled or correlated costs no accuracy.
"""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar

import numpy as np

from ..arrays import MANY_ROWS, Array, Bools, Floats, Ints, row_products, transposed
from ..parallel import thread_map

if TYPE_CHECKING:
    from ..models.likelihood import LikelihoodModel

T = TypeVar("T")


class Chunk(NamedTuple):
    """Some rows of a block.

    `z` is (fits, columns, rows). `y` is (fits, 1 or tasks, 1 or classes, rows). `weight` and
    `offset` are (fits, 1, 1, rows); a weight of None is 1. So is `reach`, which says how
    far out each row lies; see `reweighting`.
    """

    z: Floats
    y: Floats
    weight: Floats | None
    offset: Floats | None
    reach: Floats | None = None

    def weighted(self, values: Floats) -> Floats:
        """Multiply by the weights."""
        return values if self.weight is None else values * self.weight

    def total(self, values: Floats) -> Floats:
        """Return the weighted sum of (fits, tasks, 1, rows) values, as (fits, tasks)."""
        if self.weight is None:
            return values[..., 0, :].sum(axis=-1)
        return (values[..., 0, :] @ transposed(self.weight[:, 0]))[..., 0]


class State(NamedTuple):
    """The deviance, and the score and information of the log-likelihood."""

    deviance: Floats
    score: Floats
    information: Floats


@functools.cache
def pairs(size: int) -> tuple[Ints, Ints, Ints]:
    """Return the rows and columns of an upper triangle, and each cell's position in that list."""
    rows, columns = np.triu_indices(size)
    position = np.empty((size, size), dtype=np.intp)
    position[rows, columns] = position[columns, rows] = np.arange(len(rows))
    return rows, columns, position


def weighted_grams(z: Floats, weights: Floats) -> Floats:
    """Return Z diag(w) Z' for each of the (fits, sets, rows) weights."""
    fits, size, rows = z.shape
    sets = weights.shape[1]
    if sets == 1 and rows >= MANY_ROWS and weights.min() >= 0:
        halves = z * np.sqrt(weights)  # a matrix times its own transpose costs half as much
        return row_products(halves, halves)[:, None]
    if 2 * sets <= size + 1:
        scaled = (z[:, None] * weights[:, :, None]).reshape(fits, sets * size, rows)
        return row_products(scaled, z).reshape(fits, sets, size, size)
    # With many sets it is cheaper to multiply each pair of columns once.
    products, start = np.empty((fits, size * (size + 1) // 2, rows)), 0
    for i in range(size):
        np.multiply(z[:, i : i + 1], z[:, i:], out=products[:, start : start + size - i])
        start += size - i
    return row_products(weights, products)[..., pairs(size)[2]]


@dataclass
class Problem:
    """The likelihoods of a block. The type of model says what each row contributes.

    Attributes
    ----------
    predictors
        M, the number of linear predictors of a row.
    span
        (fits, tasks, K, M * columns) orthonormal rows that span each task's model; None if each
        task uses all of `z`. A row of zeros is a coefficient that is not estimated.
    classes
        Each fit's number of outcome levels, for an outcome of classes.
    """

    model_type: "LikelihoodModel"
    chunks: list[Chunk]
    predictors: int = 1
    span: Floats | None = None
    classes: Ints | None = None
    n_jobs: int | None = 1

    def _lacking(self) -> Bools | None:
        """Return the (fits, 1, M, 1) predictors of the classes that each fit lacks, or None."""
        if self.classes is None or (self.classes > self.predictors).all():
            return None
        return (np.arange(1, self.predictors + 1) >= self.classes[:, None])[:, None, :, None]

    def row_terms(self, chunk: Chunk, eta: Floats) -> tuple[Floats, Floats, Floats]:
        """Return each row's deviance, score and information at weight 1."""
        if (lacking := self._lacking()) is not None:
            eta = np.where(lacking, self.model_type.absent, eta)
        return self.model_type.row_terms(chunk.y, eta)

    def gains(self, chunk: Chunk, move: Floats) -> Floats:
        """Return margins that are all 0 or more only if this move of `eta` harms no row, ever."""
        gains = self.model_type.gains(chunk.y, move)
        if (lacking := self._lacking()) is not None:
            gains[:, :, -self.predictors :] *= ~lacking
        return gains

    def map(self, function: Callable[[Chunk], T]) -> Iterable[T]:
        """Apply a function to every chunk, lazily, so that a sum need not hold all its parts."""
        if len(self.chunks) == 1:
            return [function(self.chunks[0])]
        return thread_map(function, self.chunks, self.n_jobs)

    def total(self, function: Callable[[Chunk], Floats]) -> Floats:
        """Add up a function of the chunks."""
        return functools.reduce(np.add, self.map(function))

    def moves(self, chunk: Chunk, coef: Floats) -> Floats:
        """Return the linear predictors without the offset, as (fits, tasks, M, rows)."""
        if self.span is not None:
            coef = coef[..., None, :] @ self.span
        fits, size, rows = chunk.z.shape
        return (coef.reshape(fits, -1, size) @ chunk.z).reshape(fits, -1, self.predictors, rows)

    def eta(self, chunk: Chunk, coef: Floats) -> Floats:
        """Return the linear predictors."""
        eta = self.moves(chunk, coef)
        if chunk.offset is not None:
            eta += chunk.offset
        return eta

    def evaluate(self, coef: Floats, information: Floats | None = None) -> State:
        """Return the state at some coefficients. A given `information` spares computing it."""
        return self.collect(lambda chunk: self.row_terms(chunk, self.eta(chunk, coef)), information)

    def collect(
        self,
        terms: Callable[[Chunk], tuple[Floats, Floats, Floats]],
        information: Floats | None = None,
    ) -> State:
        """Add the rows' terms up into a state."""

        def of_chunk(chunk: Chunk) -> list[Floats]:
            loss, score, weights = terms(chunk)
            deviance, score = chunk.total(loss), chunk.weighted(score)
            fits, size, rows = chunk.z.shape
            score = row_products(score.reshape(fits, -1, rows), chunk.z)
            sums = [deviance, score.reshape(*deviance.shape, -1)]
            if information is None:
                grams = weighted_grams(chunk.z, chunk.weighted(weights).reshape(fits, -1, rows))
                sums.append(grams.reshape(*deviance.shape, -1, size, size))
            return sums

        deviance, score, *grams = functools.reduce(
            lambda sums, part: list(map(np.add, sums, part)), self.map(of_chunk)
        )
        if information is None:
            information = self._information(grams[0])
        if self.span is not None:
            score = (self.span @ score[..., None])[..., 0]
        return State(deviance, score, information)

    def _information(self, grams: Floats) -> Floats:
        """Join the (fits, tasks, pairs of predictors, columns, columns) sums into matrices."""
        size = self.predictors * grams.shape[-1]
        if self.predictors > 1:
            grams = grams[:, :, pairs(self.predictors)[2]].swapaxes(3, 4)
        information = grams.reshape(*grams.shape[:2], size, size)
        return information if self.span is None else self.span @ information @ transposed(self.span)

    def outcome_sums(self) -> Floats:
        """Return Z'Wy in each task's basis, as (fits, tasks, 1 or classes, width)."""
        sums = self.total(lambda chunk: chunk.weighted(chunk.y) @ transposed(chunk.z)[:, None])
        if self.span is None:
            return sums
        width, size = (length // self.predictors for length in self.span.shape[-2:])
        return sums @ transposed(self.span[..., :width, :size])

    def margins(self, direction: Floats) -> tuple[Floats, Floats]:
        """Return the least and the greatest of `gains` along a direction of the coefficients."""

        def extremes(chunk: Chunk) -> Floats:
            gains = self.gains(chunk, self.moves(chunk, direction))
            if chunk.reach is not None:
                gains /= chunk.reach
            return np.stack([gains.min(axis=(2, 3)), gains.max(axis=(2, 3))])

        found = np.array(list(self.map(extremes)))
        return found[:, 0].min(axis=0), found[:, 1].max(axis=0)

    def relative_move(self, coef: Floats, step: Floats) -> Floats:
        """Return the most that a step moves any row's linear predictor, as a share of its size."""
        unit_free = np.isfinite(self.model_type.link.limits[0])  # as a logarithm or a logit is

        def most(chunk: Chunk) -> Floats:
            size = np.abs(self.eta(chunk, coef))
            size += 1 if unit_free else size.mean(axis=(2, 3), keepdims=True)
            return (np.abs(self.moves(chunk, step)) / size).max(axis=(2, 3))

        return np.max(list(self.map(most)), axis=0)

    def working_weights(self, chunk: Chunk, coef: Floats) -> Floats:
        """Return the (fits, rows) information of the rows of one task, over all predictors."""
        information = chunk.weighted(self.row_terms(chunk, self.eta(chunk, coef))[2])
        own = information[:, 0, np.diagonal(pairs(self.predictors)[2])].sum(axis=1)
        return np.nan_to_num(np.maximum(own, 0), posinf=0)

    def subset(self, fits: Ints, tasks: Ints) -> Self:
        """Return the problem of some fits and tasks."""
        same_fits = len(fits) == len(self.chunks[0].z)

        def rows_of(array: Array | None) -> Any:
            return array if array is None or same_fits else array[fits]

        def cells_of(array: Array | None) -> Any:
            array = rows_of(array)
            return array if array is None or array.shape[1] in (1, len(tasks)) else array[:, tasks]

        chunks = [
            Chunk(rows_of(z), cells_of(y), *map(rows_of, by_row)) for z, y, *by_row in self.chunks
        ]
        return replace(self, chunks=chunks, span=cells_of(self.span), classes=rows_of(self.classes))
