"""The search for a negative binomial model's alpha and coefficients together."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from ..arrays import Array, Bools, Floats, dot, row_products, transposed
from ..design.blocks import Block
from ..fit_arrays import Status
from ..solvers.bundles import Bundle
from ..solvers.constrained import ConstrainableProblem
from ..solvers.likelihood import LikelihoodSolver, Setup
from ..solvers.measures import Measures
from ..solvers.newton import Scale, Solution, choose, maximise
from ..solvers.newton import solve as solve_information
from ..solvers.problems import Chunk, State, weighted_grams
from ..solvers.reweighting import Reweighting
from ..stats.stirling import stirling_error, stirling_slopes
from . import families
from .glm import Glm
from .likelihood import LikelihoodModel
from .links import Link, Log

# An alpha that makes the Poisson distribution to the last digit, and still has an inverse.
_POISSON = 1e-100
# The search stays this far above 0, in extra variance over the Poisson's at a typical count.
_FLOOR = 1e-8
# Less extra variance than this is none, so the fit is the Poisson's.
_NO_OVERDISPERSION = 1e-6
# The furthest that one step may move the log of alpha.
_LONGEST_STEP = 1.5
# If the GLM then gains more deviance than this for each row, alpha was estimated too early.
_STILL_GAINING = 1e-7
_MOST_SEARCHES = 3
# The range of the first alpha. Coming from above finds a peak beyond a lesser one at 0.
_FIRST_ALPHA = (0.5, 10.0)


@dataclass(frozen=True)
class _Unbounded(LikelihoodModel):
    """Has the joint search leave separation and the link's edges to the GLM's solver."""

    link: Link = field()


@dataclass(frozen=True)
class KnownAlpha(Glm):
    """The GLM of an alpha, which may be an array."""

    family: families.NegativeBinomial

    @classmethod
    def of(cls, link: Link, alpha: Any) -> Self:
        return cls(families.NegativeBinomial(link, alpha=np.maximum(alpha, _POISSON)))

    def row_terms(
        self, y: Floats, eta: Floats, expected: bool = False
    ) -> tuple[Floats, Floats, Floats]:
        if self.link != Log():
            return super().row_terms(y, eta, expected)
        # A row of 0 may have a vast mean, and then the general formulas lose its curvature.
        mean, alpha = self.link.inverse(eta), self.family.alpha
        damping = 1 / (1 + alpha * mean.value)
        information = mean.value * damping
        if not expected:
            information *= (1 + alpha * y) * damping
        return self.family.deviance(y, mean), (y - mean.value) * damping, information


def _tally(chunks: list[Chunk]) -> dict[str, Array]:
    """Return the outcomes' values and weights as (fits, 1 or tasks, values), alike ones joined."""
    y = np.concatenate([chunk.y[:, :, 0] for chunk in chunks], axis=-1)
    weights = [np.broadcast_to(chunk.weighted(np.ones(1)), chunk.y.shape) for chunk in chunks]
    weight = np.concatenate(weights, axis=-1)[:, :, 0]
    if y.max() >= y.shape[-1] or (y % 1).any():
        return {"counts": y, "weights": weight}
    size, cells = int(y.max()) + 1, y.shape[0] * y.shape[1]
    keys = y.astype(np.intp).reshape(cells, -1) + size * np.arange(cells)[:, None]
    totals = np.bincount(keys.ravel(), weight.ravel(), cells * size).reshape(*y.shape[:2], size)
    return {"counts": np.broadcast_to(np.arange(float(size)), totals.shape), "weights": totals}


@dataclass
class KnownAlphaProblem(ConstrainableProblem):
    """The GLM of each fit's ``own["alpha"]``, which is (fits, 1 or tasks)."""

    def __post_init__(self) -> None:
        self.model_type = KnownAlpha.of(self.model_type.link, self.own["alpha"][..., None, None])


class JointProblem(ConstrainableProblem):
    """Minus twice the log-likelihood, of the coefficients followed by a t that gives alpha.

    Alpha grows with cosh(t) - 1. That is a square near 0, so that the Poisson fit is a peak like
    any other, and an exponential far out, where the likelihood is smooth in the log of alpha.
    """

    def alpha(self, t: Floats) -> Floats:
        return (2 * np.sinh(t / 2) ** 2 + _FLOOR) / self.own["typical"]

    def t_of(self, alpha: Floats) -> Floats:
        return np.arccosh(1 + alpha * self.own["typical"])

    def saturated(self, alpha: Floats) -> Floats:
        """Return the log-likelihood if every mean equalled its count."""
        family = KnownAlpha.of(Log(), alpha[..., None]).family
        return family.constant(self.own["counts"], self.own["weights"], None).sum(axis=-1)

    def _saturated_terms(self, alpha: Floats) -> Floats:
        """Return what alpha adds to `saturated`, and its two derivatives in the log of theta."""
        y, theta = self.own["counts"], 1 / alpha[..., None]
        total, share = y + theta, theta / (y + theta)
        (slope, bend), (slope_at_0, bend_at_0) = stirling_slopes(total), stirling_slopes(theta)
        value = stirling_error(total) - stirling_error(theta) - np.log1p(y / theta) / 2
        first = theta * (slope - slope_at_0)
        second = first + theta**2 * (bend - bend_at_0)
        terms = value, first + y / total / 2, second - share * y / total / 2
        return np.stack([dot(term, self.own["weights"]) for term in terms])

    def unconstrained(self, coef: Floats, information: Floats | None) -> State:
        t, alpha = coef[..., -1], self.alpha(coef[..., -1])
        each = alpha[..., None, None]
        glm = KnownAlpha.of(self.model_type.link, each)

        def of_chunk(chunk: Chunk) -> list[Floats]:
            eta = self.eta(chunk, coef[..., :-1])
            deviance, score, curvature = glm.row_terms(chunk.y, eta)
            mean = glm.link.inverse(eta).value
            damping = each / (1 + each * mean)
            u = (chunk.y - mean) * damping
            cross = score * mean * damping
            totals = [
                deviance,
                glm.family.log_spread(chunk.y, mean) - u,
                u * u / (1 + each * chunk.y),
            ]
            return [
                np.stack([chunk.total(values) for values in totals]),
                np.stack(
                    [row_products(chunk.weighted(v)[:, :, 0], chunk.z) for v in (score, cross)]
                ),
                weighted_grams(chunk.z, chunk.weighted(curvature)[:, :, 0]),
            ]

        totals, vectors, gram = (
            np.sum(own, axis=0) for own in zip(*self.map(of_chunk), strict=True)
        )
        if self.span is not None:
            vectors = (self.span @ vectors[..., None])[..., 0]
            gram = self.span @ gram @ transposed(self.span)
        value, first, second = self._saturated_terms(alpha)
        first, second = first + totals[1] / alpha, second + (totals[1] + totals[2]) / alpha
        # From the log of theta to t.
        size = alpha * self.own["typical"]
        speed = -np.sinh(t) / size
        bend = speed**2 - np.cosh(t) / size
        curvature = -second * speed**2 - first * bend
        state = State(totals[0] - 2 * value, vectors[0], gram)
        return _bordered(state, first * speed, -vectors[1] * speed[..., None], curvature)


def _bordered(state: State, score: Floats, cross: Floats, curvature: Floats) -> State:
    """Append t to a state, with its curvature raised as far as a safe step uphill needs."""
    along = solve_information(state.information, cross[..., None])[..., 0]
    explained, pull = dot(along, cross), score - dot(along, state.score)
    curvature = explained + np.maximum(np.abs(curvature - explained), np.abs(pull) / _LONGEST_STEP)
    information = np.pad(state.information, ((0, 0), (0, 0), (0, 1), (0, 1)))
    information[..., -1, :-1] = information[..., :-1, -1] = cross
    information[..., -1, -1] = curvature
    return State(state.deviance, np.dstack([state.score, score]), information)


class KnownAlphaSolver(LikelihoodSolver):
    """Fits the GLMs of (groups, tasks) alphas."""

    def __init__(self, bundle: Bundle, start: Floats | None, alpha: Floats) -> None:
        super().__init__(bundle, start)
        self.alpha = alpha

    def alone(self, task: int) -> "KnownAlphaSolver":
        return KnownAlphaSolver(super().alone(task).bundle, None, self.alpha[:, task, None])

    def setup(self, block: Block, reweighting: Reweighting | None = None) -> Setup:
        setup = super().setup(block, reweighting)
        problem = KnownAlphaProblem(**vars(setup.problem), own={"alpha": self.alpha[block.ids]})
        return setup._replace(problem=problem)


class NegativeBinomialSolver(LikelihoodSolver):
    """Solves the blocks of one bundle. It takes no start, so that all fits of a model end alike."""

    def __init__(self, bundle: Bundle) -> None:
        super().__init__(bundle)
        shape = (bundle.sample.groups.count, len(bundle.designs))
        self.start_of_glm = np.zeros((*shape, bundle.layout.size))
        self.glms = KnownAlphaSolver(bundle, self.start_of_glm, np.zeros(shape))

    def _poisson_fit(self, setup: Setup) -> tuple[Solution, Floats]:
        """Return the Poisson fit, and a moment estimate of alpha from its residuals."""
        poisson = Glm(families.Poisson(self.model_type.link))
        problem = replace(setup.problem, model_type=poisson)
        start, fallback, null = poisson.begin(setup._replace(problem=problem))
        start = np.broadcast_to(start, setup.kept.shape[:1] + self.start_of_glm.shape[1:])
        unit = setup.typical_deviance(null)
        ceiling = np.where(setup.intercepts & (not setup.has_offset), null + unit, np.inf)
        best = maximise(problem, start, Scale.of(unit, setup.nobs, setup.weight), fallback, ceiling)

        def moments(chunk: Chunk) -> Floats:
            mean = poisson.link.inverse(problem.eta(chunk, best.coef)).value
            return np.stack([chunk.total((chunk.y - mean) ** 2 - chunk.y), chunk.total(mean**2)])

        excess, squares = problem.total(moments)
        return best, np.nan_to_num(excess / squares)

    def _search(self, block: Block, earlier: Measures | None) -> tuple[Floats, Floats, Bools]:
        """Find alpha for `glms`. Return its saturated log-likelihood, deviance and convergence."""
        setup = self.setup(block)
        poisson, guess = self._poisson_fit(setup)
        own = _tally(setup.problem.chunks)
        weighted = own["counts"] * own["weights"]
        own["typical"] = np.nan_to_num(dot(weighted, own["counts"]) / weighted.sum(-1), nan=1)
        problem = JointProblem(**vars(setup.problem), own=own)
        problem.model_type = _Unbounded(self.model_type.link)

        coef = poisson.coef if earlier is None else setup.own_coefficients(earlier.coef)
        start = np.dstack([coef, problem.t_of(np.clip(guess, *_FIRST_ALPHA))])
        best = maximise(
            problem, start, Scale.of(setup.weight / setup.nobs, setup.nobs, setup.weight)
        )
        alpha = problem.alpha(best.coef[..., -1])
        spread = (alpha * own["typical"] > _NO_OVERDISPERSION) & (best.deviance < poisson.deviance)
        alpha, coef = np.where(spread, alpha, 0), choose(spread, best.coef[..., :-1], poisson.coef)

        self.glms.alpha[block.ids] = alpha
        self.start_of_glm[block.ids] = (setup.transform @ coef[..., None])[..., 0]
        saturated = problem.saturated(alpha)
        deviance = best.deviance + 2 * (saturated - problem.saturated(0 * alpha))
        return saturated, np.where(spread, deviance, poisson.deviance), best.converged

    def __call__(self, block: Block) -> Measures:
        measures = None
        for _ in range(_MOST_SEARCHES):
            saturated, deviance, converged = self._search(block, measures)
            measures = self.glms(block)
            # The GLM's solver resolves far values, which can stop the first search short.
            gain = (deviance - measures.deviance) / measures.weight
            early = gain > _STILL_GAINING
            if not early.any():
                break
        assert measures is not None
        unsettled = (early | ~converged) & (measures.status == Status.OK)
        measures.status = np.where(unsettled, Status.NOT_CONVERGED, measures.status)
        measures.constant, measures.extra["alpha"] = saturated, self.glms.alpha[block.ids]
        return measures
