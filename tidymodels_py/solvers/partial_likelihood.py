"""Cox's partial likelihood for a block of fits: its derivatives, its residuals and its maximum.

Columns are (columns, fits, rows), sorted as the `RiskSets` are. The information needs running sums
of the columns only: it is X' diag(expected events) X, less the products of the risk sets' means.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, cast

import numpy as np

from ..arrays import Array, Bools, Floats, Ints, diagonal, dot, row_products, transposed
from ..design.blocks import BLOCK_CELLS, Block
from ..design.design import Design, Outcome, Sample
from ..design.matrix import column_of, gather
from ..fit_arrays import FitArrays, Status
from ..groups import Groups
from ..parallel import computed_once
from ..stats.risk_sets import FollowUp, RiskSets
from .bundles import Bundle
from .measures import Measures
from .newton import Scale, inverse_root, maximise
from .problems import Problem, State
from .solve import solve

if TYPE_CHECKING:
    from ..models.base import ModelType

# A column with less than this share of its sum of squares as information of its own is aliased.
ALIASED = 2e-12
# The information is a difference, of which this share is rounding.
_ROUNDING = 1e-14
# A variance of this many times that at the start may mean that there is no maximum.
_FLAT = 1e3

_SEPARATED = "Monotone likelihood: the predictors order some of the events perfectly."
_CUT_SHORT = " The risks grew too unequal to go on, so any finite estimates are approximate."
_NOT_CONVERGED = "The fit did not converge; look for extreme values of the predictors."


def _gram(x: Floats, weight: Floats) -> Floats:
    return row_products((x * weight).swapaxes(0, 1), x.swapaxes(0, 1))


class Hazards:
    """The terms of the likelihood at some linear predictors, for `centred` columns `x`.

    Attributes
    ----------
    risk
        Each row's relative risk, as a share of the greatest in its fit, whose log is `top`.
    at_risk, hazard
        For each event, the weighted risk of its risk set and the rise of the baseline hazard.
    """

    def __init__(self, sets: RiskSets, x: Floats, eta: Floats) -> None:
        self.sets, self.x, self.top = sets, x, eta.max(axis=1, keepdims=True)
        self.eta = eta - self.top
        self.risk = np.exp(self.eta)
        self.weighted_risk = self.risk * sets.weight
        self.at_risk = sets.sums(self.weighted_risk) * sets.event + ~sets.event
        self.hazard = sets.event_weight / self.at_risk

    @computed_once
    def expected(self) -> Floats:
        """Each row's expected number of events."""
        return self.risk * self.sets.exposures(self.hazard)

    @computed_once
    def means(self) -> Floats:
        """The mean of the columns over each event's risk set."""
        sums = self.sets.sums(self.x * self.weighted_risk)
        sums /= self.at_risk
        return sums

    @computed_once
    def squares(self) -> Floats:
        """The sums of the columns' products, weighted by the expected events."""
        return _gram(self.x, self.expected * self.sets.weight)

    @property
    def log_lik(self) -> Floats:
        """The log of the partial likelihood."""
        sets = self.sets
        own = dot(sets.weight * sets.event, self.eta)
        return own - dot(sets.event_weight, np.log(self.at_risk))

    @property
    def martingale_residuals(self) -> Floats:
        """Each row's events less those expected."""
        return self.sets.event - self.expected

    @property
    def score(self) -> Floats:
        """The (fits, columns) slopes of the log-likelihood."""
        residuals = self.martingale_residuals * self.sets.weight
        return (self.x.swapaxes(0, 1) @ residuals[..., None])[..., 0]

    def information(self, emphasis: Floats | None = None) -> Floats:
        """Return the (fits, columns, columns) information, with each event's times `emphasis`."""
        if emphasis is None:
            return self.squares - _gram(self.means, self.sets.event_weight)
        expected = self.weighted_risk * self.sets.exposures(self.hazard * emphasis)
        return _gram(self.x, expected) - _gram(self.means, self.sets.event_weight * emphasis)

    @property
    def schoenfeld_residuals(self) -> Floats:
        """How each event's columns differ from those of its risk set; 0 for other rows."""
        return (self.x - self.sets.tied_means(self.means)) * self.sets.event

    @property
    def score_residuals(self) -> Floats:
        """Each row's share of the score, at weight 1."""
        compared = self.risk * self.sets.exposures(self.hazard * self.means)
        return self.schoenfeld_residuals - self.x * self.expected + compared


def linear_predictor(design: Design, sets: RiskSets, x: Floats, coef: Floats) -> Floats:
    """Combine `centred` columns by (fits, columns) coefficients, of which NaN counts as 0."""
    offset = design.sample.offset
    eta = np.zeros(sets.rows.shape) if offset is None else sets.centred(offset[sets.rows])
    # Column by column, so that equal rows get exactly equal risks.
    for column, slope in zip(x, np.nan_to_num(coef).T, strict=True):
        eta += column * slope[:, None]
    return eta


def hazards_at(design: Design, sets: RiskSets, coef: Floats) -> Hazards:
    """Return the terms of a design's likelihood at (fits, columns) coefficients."""
    x = sets.centred(gather(design.columns, sets.rows, sets.rows.shape))
    return Hazards(sets, x, linear_predictor(design, sets, x, coef))


@dataclass(eq=False)
class _PartialLikelihood:
    """What `maximise` needs. Each fit has one task.

    `constant` keeps the deviance positive whatever the weights, so that it can measure progress.
    """

    model_type: "ModelType"
    sets: RiskSets
    z: Floats
    offset: Floats
    constant: Floats

    def evaluate(self, coef: Floats) -> State:
        hazards = Hazards(self.sets, self.z, (coef @ self.z.swapaxes(0, 1))[:, 0] + self.offset)
        information = hazards.information()
        diagonal(information)[...] += _ROUNDING * diagonal(hazards.squares)
        deviance = self.constant - 2 * hazards.log_lik
        deviance[~np.isfinite(deviance + information.sum(axis=(1, 2)))] = np.inf
        return State(deviance[:, None], hazards.score[:, None], information[:, None])

    def subset(self, fits: Ints, tasks: Ints) -> "_PartialLikelihood":
        own = self.z[:, fits], self.offset[fits], self.constant[fits]
        return _PartialLikelihood(self.model_type, self.sets.take(fits), *own)


def whitening(information: Floats, least: Floats) -> tuple[Floats, Bools]:
    """Return triangles T for which T' I T is the identity, and which columns they keep.

    From left to right, a column is left out unless it adds more than its `least` information.
    """
    result, kept = np.zeros(information.shape), np.zeros(least.shape, dtype=bool)
    for j in range(information.shape[1]):
        earlier = result[:, :, :j]
        column = -earlier @ transposed(information[:, j : j + 1] @ earlier)
        column[:, j] = 1
        own = (transposed(column) @ information @ column)[:, 0, 0]
        kept[:, j] = own > least[:, j]
        result[:, :, j] = column[..., 0] / np.sqrt(np.where(kept[:, j], own, np.inf))[:, None]
    return result, kept


class PartialLikelihoodSolver:
    """Solves the blocks of a bundle with one outcome. Its tasks share the sorting of the rows.

    `logit` is the logistic model, which decides whether a likelihood is monotone.
    """

    def __init__(
        self, bundle: Bundle, start: Floats | None, efron: bool, logit: "ModelType"
    ) -> None:
        self.bundle, self.start, self.logit = bundle, start, logit
        self.follow_up = FollowUp(bundle.designs[0], efron)

    def working_cells(self) -> int:
        """Return about how many numbers the solver holds at a time."""
        rows = int(self.follow_up.groups.sizes.max(initial=0))
        return rows * (5 * self.bundle.width + 20) + 12 * self.bundle.width**2

    def blocks(self) -> list[Block]:
        """Return the blocks to solve."""
        tasks, width = len(self.bundle.designs), self.bundle.width
        # glibc keeps twice as much freed memory as the largest array that it has seen go. After
        # this one, a block's temporary arrays are reused instead of being paged in at each step.
        np.empty(2 * BLOCK_CELLS)
        # Only the arrays that are in use together count: NumPy keeps the interpreter lock for
        # running sums of fewer than 500 fits, so smaller blocks would leave the threads waiting.
        return self.follow_up.blocks(tasks * (3 * width + 4), 8 * tasks * width**2)

    def read(self, block: Block) -> tuple[RiskSets, Floats]:
        """Return a block's risk sets and `centred` columns, with each task as a fit of its own."""
        bundle, sets, tasks = self.bundle, self.follow_up.read(block), len(self.bundle.designs)
        # No task has the bundle's column of ones, which serves only if there is no other.
        x = sets.centred(gather(bundle.columns[1:] or bundle.columns, sets.rows, sets.rows.shape))
        if tasks > 1:
            sets = sets.take(np.repeat(np.arange(len(block.ids)), tasks))
            x = x[np.maximum(bundle.picks.T - 1, 0)].swapaxes(1, 2).reshape(-1, *sets.rows.shape)
        x[~bundle.active(block.ids).reshape(-1, bundle.width).T] = 0
        return sets, x

    def __call__(self, block: Block) -> Measures:
        bundle, (sets, x) = self.bundle, self.read(block)
        shape = len(block.ids), len(bundle.designs)
        start = None if self.start is None else self.start[block.ids].reshape(-1, bundle.width)
        measures = self._solved(sets, x, start)

        def by_task(values: Array) -> Array:
            return values.reshape(shape + values.shape[1:])

        arrays = {name: by_task(own) for name, own in vars(measures).items() if name != "extra"}
        return Measures(**arrays, extra={k: by_task(own) for k, own in measures.extra.items()})

    def _solved(self, sets: RiskSets, x: Floats, start: Floats | None) -> Measures:
        """Return measures without an axis of tasks."""
        offset = self.bundle.sample.offset
        offset = (
            np.zeros((len(sets.rows), 1)) if offset is None else sets.centred(offset[sets.rows])
        )
        null = Hazards(sets, x, np.broadcast_to(offset, sets.rows.shape))
        information, null_deviance = null.information(), -2 * null.log_lik
        transform, kept = whitening(information, ALIASED * diagonal(null.squares))
        score = null.score[:, None] @ transform  # which is also Newton's first step
        overflow = ~np.isfinite(information).all(axis=(1, 2))
        del null
        z = np.empty_like(x)
        np.matmul(transposed(transform), x.swapaxes(0, 1), out=z.swapaxes(0, 1))
        weight, events = sets.event_weight, sets.event.sum(axis=1)
        constant = 2 * dot(weight, 1 - np.log(weight + ~sets.event))
        problem = cast(
            Problem, _PartialLikelihood(self.bundle.model_type, sets, z, offset, constant)
        )
        first = score if start is None else start[:, None] @ information @ transform
        nobs, ceiling = (sets.weight > 0).sum(axis=1), (null_deviance + constant)[:, None]
        unit, one = ceiling / nobs[:, None], np.ones_like(ceiling)
        scale = Scale(nobs[:, None], unit, unit, one)
        solution = maximise(problem, first, scale, np.zeros_like(first), ceiling + unit)

        inverse = inverse_root(solution.information[:, 0]) * kept[:, None]
        status = np.where(solution.converged[:, 0], Status.OK, Status.NOT_CONVERGED)
        status[(events == 0) | overflow] = Status.FAILED
        limit, drift = np.zeros((2, *kept.shape))
        flat = (dot(inverse, inverse) > _FLAT).any(axis=1) | (status == Status.NOT_CONVERGED)
        if len(fits := np.flatnonzero(flat & (status != Status.FAILED))):
            pairs = self._logit_of_pairs(sets.take(fits), x[:, fits], kept[fits])
            endless = pairs.status == Status.SEPARATION
            status[fits[endless]] = Status.SEPARATION
            limit[fits[endless]], drift[fits[endless]] = pairs.limit[endless], pairs.drift[endless]
        message = np.full(len(status), "", dtype=object)
        message[status == Status.SEPARATION] = _SEPARATED
        message[(status == Status.SEPARATION) & ~solution.converged[:, 0]] += _CUT_SHORT
        message[status == Status.NOT_CONVERGED] = _NOT_CONVERGED
        message[overflow] = "The predictors or offsets are too large to compute with; rescale them."
        message[events == 0] = "There are no events."
        return Measures(
            coef=np.where(kept, (transform @ transposed(solution.coef))[..., 0], np.nan),
            root=transform @ inverse,
            deviance=solution.deviance[:, 0] - constant,
            null_deviance=null_deviance,
            pearson=np.full(len(status), np.nan),
            nobs=nobs,
            weight=sets.weight.sum(axis=1),
            constant=np.zeros(len(status)),
            status=status,
            limit=limit,
            drift=drift,
            extra={"nevent": events, "score_statistic": dot(score, score)[:, 0]},
            message=message,
        )

    def _logit_of_pairs(self, sets: RiskSets, x: Floats, kept: Bools) -> FitArrays:
        """Fit a logit to the differences between events and the rows that were at risk of them.

        Its estimates run away exactly where those of the Cox model do.
        """
        (failed, others), x = sets.comparisons(), x.reshape(len(x), -1)
        design = replace(
            self.bundle.designs[0],
            sample=Sample(Groups(failed // sets.rows.shape[1], len(kept))),
            outcome=Outcome("the earlier event", np.ones(len(failed))),
            columns=[column_of(column[failed] - column[others]) for column in x],
            names=["a difference"],
            slots=np.where(kept, 0, -1),
            changed=[],
        )
        return solve([design], self.logit, n_jobs=1, progress=False)[0]
