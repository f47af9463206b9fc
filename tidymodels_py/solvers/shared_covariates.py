"""Least squares and canonical GLMs for thousands of designs that differ in a few columns.

The columns that all have are made orthonormal once. A gap is a weight of 0, so each fit's
cross-products of those columns are one row of a matrix product. Only easy fits are solved: one
that is ill-conditioned or slow to converge is marked as failed, for the usual solvers to take.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..arrays import Bools, Floats, diagonal, dot, transposed
from ..design.design import Sample
from ..fit_arrays import Status
from .measures import Measures
from .problems import pairs
from .small_matrices import cholesky, upper_inverse
from .triangles import MOST_INFLATION

if TYPE_CHECKING:
    from ..models.likelihood import LikelihoodModel

# With its mean counted in its length, a column this much inflated is near to being aliased.
_NEARLY_ALIASED = 1e12
# From the fit without the column, Newton's method needs more steps only if something is amiss.
_MOST_STEPS = 8
# The last step is taken but not evaluated; see `newton`.
_LAST_GAIN = 1e-12


class _Step(NamedTuple):
    """A Newton step of some fits, and the state that it starts from."""

    move: Floats
    gain: Floats
    root: Floats
    information: Floats


def _centre(values: Floats, weight: Floats) -> Floats:
    """Subtract their weighted means from (fits, columns, rows) values, and return those."""
    mean = dot(values, weight[:, None]) / weight.sum(axis=-1, keepdims=True)
    values -= mean[..., None]
    return mean


class SharedCovariates:
    """Solves fits on the complete rows of one sample, each of which may lack more rows.

    `shared` is the (columns, rows) values that all fits have, with the intercept first. `start`
    is their coefficients in the fit of the outcome `y` without the others.
    """

    def __init__(
        self,
        model_type: "LikelihoodModel",
        sample: Sample,
        shared: Floats,
        y: Floats,
        start: Floats,
    ) -> None:
        rows = sample.groups.order
        self.model_type, self.y = model_type, y[None]
        self.offset = None if sample.offset is None else sample.offset[rows]
        self.weight = np.ones(len(rows)) if sample.weights is None else sample.weights[rows]
        trials = None if sample.trials is None else sample.trials[rows]
        constant = model_type.row_constant(y, self.weight, trials)
        self.constant = np.zeros(len(rows)) if constant is None else constant

        shift = np.append(0, shared[1:, 0])  # so that a large mean costs no digits
        root = np.sqrt(self.weight)
        q, r = np.linalg.qr(((shared - shift[:, None]) * root).T)
        self.z, self.transform = np.ascontiguousarray(q.T / root), np.linalg.inv(r)
        self.transform[0] -= shift @ self.transform
        self.start = self.z @ (self.weight * (start @ shared))
        first, second, _ = pairs(len(shared))
        self.products = self.z[first] * self.z[second]

    def _step(self, own: Floats, score: Floats, weight: Floats) -> _Step:
        """From the rows' weighted (1 or fits, rows) scores and information, find the next step."""
        size, count = len(self.z), max(len(own), len(score), len(weight))
        information = np.empty((count, size + own.shape[1], size + own.shape[1]))
        if weight.base is self.weight:  # under which the columns are orthonormal
            information[:, :size, :size] = np.eye(size)
        else:
            information[:, :size, :size] = (weight @ self.products.T)[:, pairs(size)[2]]
        weighted = own * weight[:, None]
        cross = (weighted.reshape(-1, len(self.weight)) @ self.z.T).reshape(
            *weighted.shape[:2], size
        )
        information[:, size:, :size], information[:, :size, size:] = cross, transposed(cross)
        information[:, size:, size:] = dot(weighted[:, :, None], own[:, None])
        total = np.empty(information.shape[:2])
        total[:, :size], total[:, size:] = score @ self.z.T, dot(own, score[:, None])
        lower, exact = cholesky(information)
        root = upper_inverse(transposed(lower))
        along = (total[:, None] @ root)[:, 0]
        gain = np.where(exact, dot(along, along), np.nan)
        return _Step((root @ along[..., None])[..., 0], gain, root, information)

    def _least_squares(
        self, own: Floats, y: Floats, weight: Floats
    ) -> tuple[_Step, Floats, Floats]:
        """Return the step from 0 to the best fit, and the deviance there and of the null model."""
        y = np.broadcast_to(y, (max(len(y), len(weight)), y.shape[1]))
        y = y.copy() if self.offset is None else y - self.offset
        mean = _centre(y[:, None], weight)
        score = y * weight
        step, null = self._step(own, score, weight), dot(score, y)
        step.move[:, 0] += mean[:, 0] / self.transform[0, 0]
        deviance = null - step.gain
        # The last test leaves out an outcome that is constant but for rounding.
        sound = (deviance * MOST_INFLATION > null) & (
            null * _NEARLY_ALIASED > mean[:, 0] ** 2 * weight.sum(axis=-1)
        )
        return step, np.where(sound, deviance, np.nan), null

    def _newton(self, own: Floats, weight: Floats) -> tuple[_Step, Floats, Floats]:
        """Return the whole way to each best fit, and the deviance and Pearson's statistic there."""
        size, width, live = len(self.z), len(self.z) + own.shape[1], np.arange(len(own))
        coef, square = np.zeros((len(own), width)), np.full((2, len(own), width, width), np.nan)
        result = _Step(coef, np.empty(0), *square)
        deviance, pearson = np.full((2, len(own)), np.nan)
        coef[:, :size], eta = self.start, self.start[None] @ self.z
        for _ in range(_MOST_STEPS):
            loss, score, information = self.model_type.row_terms(self.y, eta)
            step = self._step(own, score * weight, information * weight)
            total = np.broadcast_to(dot(loss, weight), len(own))
            unit = np.minimum(total / len(self.weight), self.weight.min())
            done = step.gain <= _LAST_GAIN * unit
            coef[live] += step.move
            deviance[live[done]] = (total - step.gain)[done]
            result.root[live], result.information[live] = step.root, step.information
            going = np.isfinite(step.gain) & ~done
            if self.model_type.estimates_scale and done.any():
                eta = self._eta(coef[live], own)
                _, score, information = self.model_type.row_terms(self.y, eta)
                pearson[live] = dot(score * score / information, weight)
            if not going.any():
                break
            if not going.all():
                live, own = live[going], own[going]
                weight = weight if len(weight) == 1 else weight[going]
            eta = self._eta(coef[live], own)
        return result, deviance, pearson

    def _eta(self, coef: Floats, own: Floats) -> Floats:
        eta = coef[:, : len(self.z)] @ self.z
        for column in range(own.shape[1]):
            eta += coef[:, len(self.z) + column, None] * own[:, column]
        return eta

    def _null_deviance(self, weight: Floats) -> Floats:
        level = self.model_type.link(dot(self.y, weight) / weight.sum(axis=-1))
        return dot(self.model_type.row_terms(self.y, level[:, None])[0], weight)

    def solve(self, own: Floats, y: Floats | None, present: Bools | None) -> Measures:
        """Fit the shared columns and then each fit's `own`, which are (fits, columns, rows).

        Least squares may have (fits, rows) outcomes `y`. Rows that are not `present` hold zeros.
        """
        size, count = len(self.z), len(own)
        counted = np.ones((1, len(self.weight))) if present is None else present.astype(float)
        weight = self.weight[None] if present is None else counted * self.weight
        mean, total = _centre(own, weight), weight.sum(axis=-1)
        if self.model_type.has_quadratic_deviance:
            step, deviance, null = self._least_squares(own, self.y if y is None else y, weight)
            pearson, squares = deviance, diagonal(step.information)[:, size:]
        else:
            step, deviance, pearson = self._newton(own, weight)
            null, squares = self._null_deviance(weight), dot(own * weight[:, None], own)

        # Were every column of length 1, no direction may have much less information than another.
        lengths = np.concatenate([np.ones((count, size)), squares], axis=1)
        variance = dot(step.root, step.root)
        variance *= (diagonal(step.information) / lengths).max(axis=1, keepdims=True)
        easy = (variance * lengths < MOST_INFLATION).all(axis=1) & np.isfinite(deviance)
        easy &= (variance[:, size:] * mean**2 * total[:, None] < _NEARLY_ALIASED).all(axis=1)

        transform = np.tile(np.eye(lengths.shape[1]), (count, 1, 1))
        transform[:, :size, :size], transform[:, 0, size:] = self.transform, -mean
        totals = (deviance, null, pearson, counted.sum(axis=-1), total, counted @ self.constant)
        deviance, null, pearson, nobs, total, constant = (
            np.broadcast_to(values, count)[:, None] for values in totals
        )
        coef, root = transposed(transform @ step.move[..., None]), (transform @ step.root)[:, None]
        status = np.where(easy, Status.OK, Status.FAILED)[:, None]
        return Measures(coef, root, deviance, null, pearson, nobs, total, constant, status)
