"""A GLM with absorbed effects: each step of Newton's method is one weighted, absorbed regression.

The columns keep what earlier steps took out of them, so that a step only corrects for its weights.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...arrays import Bools, Floats, dot
from ...design.design import Design
from ...design.matrix import INTERCEPT, Column
from ...fit_arrays import Status
from .absorber import Absorber
from .block_rows import BlockRows
from .regression import Regression, Solution, regress, varies_within

if TYPE_CHECKING:
    from ...models.glm import Glm

_MOST_STEPS = 100
_MOST_HALVINGS = 40
# A fit is done when a step gains less than this share of a row's deviance. With the exact
# curvature, the step after it would gain the square of that.
_GAIN = 1e-11
# A separated fit would go on gaining for ever, and its other estimates are exact enough by now.
_GAIN_SEPARATED = 1e-9
# After a step that gained more than this many rows' deviance, the next need not be exact.
_FAR = 10
_MOST_ROUGH_STEPS = 6
# So that a fit whose deviance vanishes still has a scale, this share of the null deviance counts.
_NULL_SHARE = 1e-7
# A change of less than this share in the deviance or the linear predictor is rounding.
_ROUNDING = 1e-12
# One level's effect can overshoot unnoticed, so a step at most doubles the predictor, or adds this.
_LONGEST_STEP = 10
# A row far on the wrong side has next to no weight and a huge working residual, beside which
# the effects' errors would look small. So it gets enough weight to keep the residual below this.
_LARGEST_RESIDUAL = 1e8
# A row that is fitted perfectly keeps this much weight, or its level's effect would be arbitrary.
_LEAST_WEIGHT = 1e-12
# A last step that moves no row by more than this leaves the information as it was.
_SAME_WEIGHTS = 1e-7
# Aliasing is settled at the first step. Later a column may lose nearly all its weight, and stays.
_STILL_KEPT = 1e-13
# Separation: with the gain down to the first share, a step still moves some rows by the second
# figure toward their outcomes, and harms none by more than the third share of that.
_NEARLY_DONE, _STILL_MOVING, _NO_HARM = 1e-4, 1e-2, 1e-6
# A coefficient is not finite if its variance has grown by this factor since the first step. It runs
# away if it makes up this share of the last step, and is left undetermined if not.
_NO_INFORMATION, _RUNNING = 1e6, 1e-3


class _Step(NamedTuple):
    """Newton's step: its regression, its change of the effects, and what it is expected to gain."""

    regression: Regression
    effects: Floats
    gain: Floats


class _Search:
    """The state of some fits. All arrays of rows are (fits, rows)."""

    def __init__(
        self, model: "Glm", design: Design, rows: BlockRows, absorber: Absorber, x: list[Column]
    ) -> None:
        self.model, self.rows, self.absorber = model, rows, absorber
        self.y = rows.take(design.outcome.values)
        self.prior = np.broadcast_to(1.0, rows.shape) if rows.weights is None else rows.weights
        # Ones, the columns, and last the working residual.
        self.values = rows.gather([*x, INTERCEPT])
        self.x, self.residual = self.values[1:-1], self.values[-1]
        self.means = rows.centre(self.x, rows.weights)
        self.weights, self.move = np.empty(rows.shape), np.zeros(rows.shape)
        self.converged = np.ones(len(self.y), dtype=bool)

        # The search starts from a constant, which is the null model unless there is an offset.
        self.total = total = self.prior.sum(axis=1)
        first = self.y[:, :1]  # so that the mean of a constant outcome is exact
        level = np.nan_to_num(model.link(first[:, 0] + dot(self.y - first, self.prior) / total))
        self.eta = np.zeros(rows.shape)
        if design.sample.offset is not None:
            self.eta += rows.take(design.sample.offset)
            level -= dot(self.eta, self.prior) / total
        self.eta += level[:, None]
        self.coef = np.zeros((len(level), len(x)))
        self.effects = np.zeros((1 + len(x), len(absorber.fit)))
        self.effects[:, absorber.places[0]] = np.vstack([level, self.means])[
            :, absorber.factors[0].group
        ]
        #: The deviance that counts as much in a row of weight 1: that is 1, but for tiny outcomes.
        self.unit = np.zeros(len(level))
        self.deviance = self.first_deviance = self._evaluate(np.zeros(len(level)))
        self.unit = np.fmin(self.deviance / total, 1)

    def _evaluate(self, length: Floats, expected: bool = False) -> Floats:
        """Return the deviance some way along `move`, and set the weights and residuals there."""

        def one(cut: slice) -> Floats:
            eta = self.eta[:, cut] + length[:, None] * self.move[:, cut]
            deviance, score, information = self.model.row_terms(self.y[:, cut], eta, expected)
            if self.model.can_separate:
                least = 0 if expected else np.abs(score) / _LARGEST_RESIDUAL
                information = np.maximum(information, least + _LEAST_WEIGHT * self.unit[:, None])
            np.divide(score, information, out=self.residual[:, cut])
            np.multiply(information, self.prior[:, cut], out=self.weights[:, cut])
            return dot(deviance, self.prior[:, cut])

        return np.sum(self.rows.each_cut(one), axis=0)

    def guess_means(self) -> None:
        """Make the next step R's first, which regresses on a guess of each row's mean."""

        def one(cut: slice) -> None:
            y, now, prior = self.y[:, cut], self.eta[:, cut], self.prior[:, cut]
            eta = self.model.link(self.model.family.start(y, prior))
            eta = np.where(np.isfinite(eta), eta, now)
            _, score, information = self.model.row_terms(y, eta, expected=True)
            self.residual[:, cut] = eta - now + score / information
            self.weights[:, cut] = information * prior

        self.rows.each_cut(one)

    def regression(
        self, active: Bools, first: bool = False, rough: bool = False
    ) -> tuple[Regression, Floats]:
        """Regress the working residual on the columns, and return its own effects too."""
        absorbed = self.absorber.absorb(self.values[1:], self.weights, rough)
        self.effects[1:] += absorbed.effects[:-1]
        self.converged = absorbed.converged
        if first:
            means = np.vstack([self.means, np.zeros(len(active))])
            active = active & varies_within(absorbed, means, self.weights.sum(axis=1))[:, :-1]
            self.x[~active.T] = 0
            self.eta[~np.isfinite(absorbed.before).all(axis=0)] = (
                np.nan
            )  # an overflow fails the fit
        triangle = self.rows.triangle(self.values, self.weights, None)
        found = regress(triangle, active) if first else regress(triangle, active, _STILL_KEPT)
        return found, absorbed.effects[-1]

    def step(self, active: Bools, first: bool = False, rough: bool = False) -> _Step:
        """Find Newton's step, and make `move` its change of the linear predictor."""
        found, effects = self.regression(active, first, rough)
        np.matmul(found.coef[:, None], self.x.swapaxes(0, 1), out=self.move[:, None])
        self.absorber.add(self.move, effects)
        effects = effects - dot(self.effects[1:].T, found.coef[self.absorber.fit])
        return _Step(found, effects, np.einsum("fr,fr,fr->f", self.move, self.move, self.weights))

    def advance(self, step: _Step, length: Floats, slack: Floats) -> Bools:
        """Take a step, halved until the deviance does not rise. Return the fits that moved."""
        for halving in range(_MOST_HALVINGS + 1):
            deviance = self._evaluate(length)
            ceiling = np.nan_to_num(self.deviance + slack, nan=np.inf)
            if not (worse := ~(deviance <= ceiling) & (length > 0)).any():
                break
            length = np.where(worse, length / 2 if halving < _MOST_HALVINGS - 1 else 0, length)
        self.deviance = deviance
        self.eta += length[:, None] * self.move
        self.coef += length[:, None] * step.regression.coef
        self.effects[0] += length[self.absorber.fit] * step.effects
        return length > 0

    def run(self, active: Bools) -> Solution:
        """Search for the best fit."""
        fits, count = len(active), self.rows.block.groups.sizes[self.rows.block.ids]
        self.guess_means()
        first = last = self.step(active, first=True)
        kept, runaway = first.regression.kept, _Runaway(first.regression)
        self.advance(first, np.ones(fits), np.zeros(fits))
        going, done = np.isfinite(self.deviance), np.zeros(fits, dtype=bool)
        for taken in range(_MOST_STEPS):
            far = (last.gain > _FAR * self.deviance / count)[going].all()
            rough = bool(far and taken < _MOST_ROUGH_STEPS)
            last = self.step(kept, rough=rough)
            size = self.deviance + _NULL_SHARE * np.nan_to_num(self.first_deviance, posinf=0)
            longest, reach = _largest(self.move), _largest(self.eta)
            enough, usual = _GAIN * size / count, (size + self.unit * self.total) / count
            ending = going & (last.gain <= _NEARLY_DONE * usual) & (longest > _STILL_MOVING)
            if self.model.can_separate and ending.any():
                runaway.note(ending, self.model.gains(self.y, self.move), last.regression, longest)
                enough = np.where(ending & runaway.separated, _GAIN_SEPARATED * usual, enough)
            small = ((last.gain <= enough) | (longest <= _ROUNDING * reach)) & (not rough)
            done |= going & small & self.converged
            going &= np.isfinite(last.gain) & self.converged
            length = np.where(going, np.fmin(np.maximum(reach, _LONGEST_STEP) / longest, 1), 0)
            going &= self.advance(last, length, _ROUNDING * size) & ~small
            if not going.any():
                break

        # Standard errors need the expected information where the search ended.
        exact, final = self.model.has_exact_curvature, last.regression
        if not exact or self.model.estimates_scale:
            self._evaluate(np.zeros(fits), expected=True)
        pearson = np.einsum("fr,fr,fr->f", self.residual, self.residual, self.weights)
        if not (exact and (longest <= _SAME_WEIGHTS * np.minimum(reach, 1)).all()):
            final = self.regression(kept)[0]
        status = np.where(done & self.converged, Status.OK, Status.NOT_CONVERGED)
        return Solution(
            coef=np.where(kept, self.coef, np.nan),
            root=final.root,
            deviance=self.deviance,
            null_deviance=self.first_deviance.copy(),
            pearson=pearson,
            status=np.where(runaway.separated, Status.SEPARATION, status),
            effects=self.effects,
            limit=runaway.limits(self.x),
        )


class _Runaway:
    """The evidence of separation in the last steps of a search."""

    def __init__(self, first: Regression) -> None:
        self.first = first
        self.separated = np.zeros(len(first.kept), dtype=bool)
        self.endless, self.drift = np.zeros_like(first.kept), np.zeros_like(first.coef)

    def note(self, ending: Bools, gains: Floats, step: Regression, longest: Floats) -> None:
        """Look at the step of the fits that gain little and yet move, given each row's gain."""
        before, after = (dot(own.root, own.root) for own in (self.first, step))
        lost = self.first.kept & ((after > _NO_INFORMATION * before) | ~step.kept)
        self.endless |= ending[:, None] & lost
        self.drift[ending] = (step.coef / longest[:, None])[ending]
        most = gains.max(axis=1)
        harmless = (most > _STILL_MOVING) & (gains.min(axis=1) >= -_NO_HARM * most)
        self.separated |= (ending & harmless) | self.endless.any(axis=1)

    def limits(self, x: Floats) -> Floats:
        """Return `FitArrays.limit`, given the columns."""
        if not self.endless.any():
            return np.zeros_like(self.drift)
        running = np.abs(self.drift) * _largest(x).T > _RUNNING
        return np.where(self.endless, np.where(running, self.drift * np.inf, np.nan), 0)


def _largest(values: Floats) -> Floats:
    return np.maximum(values.max(axis=-1), -values.min(axis=-1))


def reweighted_least_squares(
    model: "Glm", design: Design, rows: BlockRows, absorber: Absorber, active: Bools
) -> Solution:
    """Fit a design. Its null model has an intercept and the offset, as in R's ``glm``."""
    absorber.prepare_for_weights()  # now, while the columns take no memory yet
    solution = _Search(model, design, rows, absorber, design.columns).run(active)
    if design.sample.offset is None:
        y = rows.take(design.outcome.values)
        solution.null_deviance[(y == y[:, :1]).all(axis=1)] = 0
    else:
        intercept = Absorber(rows, [rows.cells(None)])
        null = _Search(model, design, rows, intercept, []).run(active[:, :0])
        solution.null_deviance = null.deviance
    return solution
