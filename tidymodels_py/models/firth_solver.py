"""The search for the peak of Firth's penalised likelihood."""

import functools
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from ..arrays import Floats, diagonal, dot, row_products, transposed
from ..design.blocks import Block
from ..solvers.constrained import ConstrainableProblem
from ..solvers.likelihood import LikelihoodSolver, Setup
from ..solvers.measures import Measures
from ..solvers.newton import Scale, Solution, choose, inverse_root, maximise
from ..solvers.problems import Chunk, State, weighted_grams
from ..solvers.reweighting import Reweighting
from .discriminant import discriminant
from .families import FAMILIES
from .glm import Glm
from .links import Mean

if TYPE_CHECKING:
    from .firth import Firth

# The penalty's exact curvature costs rows * columns ** 3. Beyond this, steps do without it.
_MOST_WORK = 1e9
# A step takes every curvature to be at least this share of the unpenalised one.
_LEAST_CURVATURE = 1e-3
# In simulations, every fit with a higher peak elsewhere had a row of more leverage than this.
_MUCH_LEVERAGE = 0.5
# Further searches start from this multiple of the coefficients, and with that row's logit moved.
_FURTHER, _ASIDE = 3, 10
# Peaks whose penalised deviances are this close are the same.
_SAME_PEAK = 1e-7
_LOGIT = Glm(FAMILIES["binomial"])


def _sum(parts: Any) -> Floats:
    return functools.reduce(np.add, parts)


class PenalisedProblem(ConstrainableProblem):
    """The deviance less the log of the information's determinant, in the problem's basis."""

    def means(self, coef: Floats) -> dict[int, Mean]:
        """Return the probabilities of each chunk, by its identity."""
        means = self.map(lambda chunk: self.model_type.link.inverse(self.eta(chunk, coef)))
        return dict(zip(map(id, self.chunks), means, strict=True))

    def _gram(self, chunk: Chunk, weights: Floats) -> Floats:
        gram = weighted_grams(chunk.z, weights[:, :, 0])
        return gram if self.span is None else self.span @ gram @ transposed(self.span)

    def information(self, means: dict[int, Mean]) -> Floats:
        """Return the information of the likelihood without its penalty."""
        return self.total(lambda chunk: self._gram(chunk, chunk.weighted(means[id(chunk)].slope)))

    def _whitened(self, chunk: Chunk, root: Floats) -> Floats:
        """Return the (fits, tasks, K, rows) columns in which the information is the identity."""
        mixing = transposed(root) if self.span is None else transposed(root) @ self.span
        fits, size, rows = chunk.z.shape
        return (mixing.reshape(fits, -1, size) @ chunk.z).reshape(*root.shape[:-1], rows)

    def penalty(self, coef: Floats) -> Floats:
        return log_determinant(inverse_root(self.information(self.means(coef))))

    def augmented_information(self, means: dict[int, Mean], root: Floats) -> Floats:
        """Return the information if each row had its leverage as further weight, as logistf's."""

        def of_chunk(chunk: Chunk) -> Floats:
            variance, v = means[id(chunk)].slope, self._whitened(chunk, root)
            return self._gram(chunk, chunk.weighted(variance) * (1 + variance * _lengths(v)))

        return self.total(of_chunk)

    def _most_leverage(self, coef: Floats) -> tuple[Floats, Floats]:
        """Return the greatest leverage, and the smallest move that adds 1 to that row's logit."""
        means = self.means(coef)
        root = inverse_root(self.information(means))
        most, row = np.full(coef.shape[:2], -1.0), np.zeros_like(coef)
        for chunk in self.chunks:
            v = self._whitened(chunk, root)
            hat = chunk.weighted(means[id(chunk)].slope) * _lengths(v)
            own = np.take_along_axis(v, hat.argmax(axis=-1)[..., None], axis=-1)[..., 0]
            row = choose(hat.max(axis=(2, 3)) > most, own, row)
            most = np.maximum(most, hat.max(axis=(2, 3)))
        return most, (root @ row[..., None])[..., 0] / dot(row, row)[..., None]

    def highest_peak(self, found: Solution, scale: Scale) -> Solution:
        """Search again where one row has much leverage, as the penalty can then make more peaks."""
        leverage, move = self._most_leverage(found.coef)
        doubtful = (leverage > _MUCH_LEVERAGE) | ~found.converged
        if not len(fits := np.flatnonzero(doubtful.any(axis=1))):
            return found
        problem = self.subset(fits, np.arange(doubtful.shape[1]))
        scale = Scale(*(sizes[fits] for sizes in scale))
        coef, free = found.coef[fits], problem.free
        unpenalised = replace(ConstrainableProblem(**vars(problem)), model_type=_LOGIT)
        likeliest, aside = maximise(unpenalised, coef, scale).coef, _ASIDE * move[fits]
        for aim in (0 * coef, _FURTHER * coef, likeliest, coef + aside, coef - aside):
            start = aim if free is None else coef + (free @ (aim - coef)[..., None])[..., 0]
            other = maximise(problem, start, scale, coef)
            to_beat = found.deviance[fits] - _SAME_PEAK * np.where(found.converged[fits], 1, -1)
            better = doubtful[fits] & other.converged & (other.deviance < to_beat)
            fit, task = np.nonzero(better)
            for array, part in zip(found, other, strict=True):
                array[fits[fit], task] = part[fit, task]
        return found

    def unconstrained(self, coef: Floats, information: Floats | None) -> State:
        means = self.means(coef)
        plain = self.information(means)
        root = inverse_root(plain)
        exact = information is None and self.model_type.has_exact_curvature

        def of_chunk(chunk: Chunk) -> list[Floats]:
            mean, family = means[id(chunk)], _LOGIT.family
            v, weight = self._whitened(chunk, root), chunk.weighted(mean.slope)
            hat, skew = weight * _lengths(v), mean.rest - mean.value
            score = chunk.weighted(chunk.y - mean.value) + hat * skew / 2
            sums = [
                chunk.total(family.deviance(chunk.y, mean)),
                row_products(score[:, :, 0], chunk.z),
            ]
            if exact:
                sums += [
                    self._gram(chunk, hat * (3 * mean.slope - 0.5)),
                    _third_moments(v, weight * skew),
                ]
            elif information is None:
                sums.append(self._gram(chunk, hat * mean.slope))
            return sums

        deviance, score, *curvature = map(_sum, zip(*self.map(of_chunk), strict=True))
        if self.span is not None:
            score = (self.span @ score[..., None])[..., 0]
        if exact:
            information = _exact_information(plain, root, *curvature)
        elif information is None:
            information = plain + curvature[0]
        # Where the information has underflowed, the penalty has no value that can be trusted.
        lost = (diagonal(plain) <= 0) & (self.own["estimated"] > 0)
        penalised = np.where(lost.any(axis=-1), np.inf, deviance + log_determinant(root))
        return State(penalised, score, information)


def _lengths(v: Floats) -> Floats:
    return np.einsum("ftkr,ftkr->ftr", v, v)[:, :, None]


def log_determinant(root: Floats) -> Floats:
    """Return that of ``root @ root.T``, for a triangular root. A zero is a missing coefficient."""
    sizes = np.abs(diagonal(root))
    return 2 * np.log(np.where(sizes == 0, 1, sizes)).sum(axis=-1)


def _third_moments(v: Floats, weight: Floats) -> Floats:
    """Return the weighted sums of v_a v_b v_c, as (fits, tasks, K, K, K)."""
    size, weighted = v.shape[2], v * weight
    moments = np.empty((*v.shape[:2], size, size, size))
    for a in range(size):  # each set of three columns is summed when its first comes up
        own = (v[:, :, a:] * v[:, :, a, None]) @ transposed(weighted[:, :, a:])
        moments[..., a, a:, a:] = moments[..., a:, a, a:] = moments[..., a:, a:, a] = own
    return moments


def _exact_information(plain: Floats, root: Floats, bend: Floats, moments: Floats) -> Floats:
    """Return minus the second derivative of the penalised log-likelihood, where it is concave."""
    flat = moments.reshape(*moments.shape[:3], -1)
    whitened = transposed(root) @ bend @ root + flat @ transposed(flat) / 2
    whitened = np.nan_to_num(whitened, posinf=0, neginf=0) + np.eye(root.shape[-1])
    # The diagonal shows most matrices to be definite, which spares their eigenvalues.
    doubtful = (2 * diagonal(whitened) - np.abs(whitened).sum(axis=-1) < _LEAST_CURVATURE).any(-1)
    values, vectors = np.linalg.eigh(whitened[doubtful])
    values = np.maximum(np.abs(values), _LEAST_CURVATURE)
    whitened[doubtful] = (vectors * values[:, None]) @ transposed(vectors)
    back = plain @ root  # the transposed inverse of the root
    return back @ whitened @ transposed(back)


class FirthSolver(LikelihoodSolver):
    """Solves the blocks of one bundle."""

    def blocks(self, tasks: int | None = None) -> list[Block]:
        # A task holds whitened columns of its own, so it takes the room of several.
        return super().blocks(2 * (tasks or len(self.bundle.designs)))

    def setup(self, block: Block, reweighting: Reweighting | None = None) -> Setup:
        setup = super().setup(block, reweighting)
        work = int(block.groups.sizes[block.ids[-1]]) * self.bundle.width**3
        problem = PenalisedProblem(**vars(setup.problem), own={"estimated": setup.kept})
        problem.model_type = replace(cast("Firth", self.model_type), exact=work <= _MOST_WORK)
        return setup._replace(problem=problem)

    def _null_fit(self, setup: Setup, scale: Scale) -> tuple[Floats, Floats]:
        """Return the best fit with all slopes at zero, and its penalised deviance."""
        problem, size = setup.problem, setup.kept.sum(axis=-1)
        assert isinstance(problem, PenalisedProblem)
        # With one probability for all, the penalty adds half an event and non-event a coefficient.
        events = problem.total(lambda chunk: chunk.total(chunk.y)) + size / 2
        others = setup.weight + size - events
        level = (np.log(events / others) - setup.mean_offset()) * setup.intercepts
        coef = level[..., None] * setup.ones
        if not setup.has_offset:
            mean = _LOGIT.link.inverse(level[..., None, None])
            deviance = problem.total(lambda c: c.total(_LOGIT.family.deviance(c.y, mean)))
            return coef, deviance - size * np.log(mean.slope[..., 0, 0])
        ones = setup.ones * setup.intercepts[:, None] / np.sqrt(setup.weight)[..., None]
        null = maximise(replace(problem, free=ones[..., None] * ones[..., None, :]), coef, scale)
        return null.coef, null.deviance

    def __call__(self, block: Block) -> Measures:
        setup = self.setup(block)
        problem = setup.problem
        assert isinstance(problem, PenalisedProblem)
        scale = Scale.of(setup.weight / setup.nobs, setup.nobs, setup.weight)
        null, null_deviance = self._null_fit(setup, scale)
        start = null
        if self.start is not None:
            start = setup.own_coefficients(self.start[block.ids])
        elif setup.intercepts.all() and not setup.has_offset:
            events = problem.outcome_sums()
            guess = discriminant(
                np.concatenate([setup.ones[..., None, :] - events, events], axis=-2)
            )
            start = np.where(np.isfinite(guess).all(axis=-1, keepdims=True), guess, null)
        best = maximise(problem, start, scale, null, null_deviance + scale.unit)
        best = problem.highest_peak(best, scale)

        means = problem.means(best.coef)
        root = inverse_root(problem.information(means))
        deviance = best.deviance - log_determinant(root)
        # So that the fall from the null deviance is the penalised likelihood-ratio statistic.
        null_deviance = deviance + null_deviance - best.deviance
        measures = self._measures(setup, best._replace(deviance=deviance), root, null_deviance)
        augmented = inverse_root(problem.augmented_information(means, root))
        measures.extra["cov_root"] = setup.transform @ (augmented * setup.kept[..., None, :])
        return measures
