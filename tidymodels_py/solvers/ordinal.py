"""The likelihood of a cumulative link model, such as proportional odds."""

from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..design.blocks import Block
from ..families import Ordinal
from .emphasis import Emphasis
from .likelihood import Beginning, Setup
from .multinomial import MultinomialProblem, MultinomialSolver
from .newton import Scale, maximise
from .problems import Chunk, pairs


def _sides(chunk: Chunk) -> Floats:
    """Return 1 for the threshold above each row's level, -1 for the one below, else 0."""
    return chunk.y[:, :, :-1] - chunk.y[:, :, 1:]


class OrdinalProblem(MultinomialProblem):
    """One linear predictor a threshold, with the observed information, as in R's ``polr``."""

    def row_terms(self, chunk: Chunk, eta: Floats) -> tuple[Floats, Floats, Floats]:
        family = self.family
        assert isinstance(family, Ordinal)
        eta = self.without_lacking(eta)
        below = family.link.inverse(eta)
        observed = (family.between(below) * chunk.y).sum(axis=2, keepdims=True)
        score = _sides(chunk) * below.slope / observed
        rows, columns, position = pairs(self.predictors)
        information = score[:, :, rows] * score[:, :, columns]
        bend = family.link.bend(eta)
        information[:, :, np.diagonal(position)] -= score * bend
        deviance = -2 * chunk.total(np.log(observed))
        return deviance, chunk.weighted(score), chunk.weighted(information)

    def gains(self, chunk: Chunk, move: Floats) -> Floats:
        lacking, gains = self.lacking(), _sides(chunk) * move
        return gains if lacking is None else gains * ~lacking[:, :, 1:]

    def without_lacking(self, eta: Floats) -> Floats:
        """Put the thresholds that a fit lacks at infinity."""
        lacking = self.lacking()
        return eta if lacking is None else np.where(lacking[:, :, 1:], np.inf, eta)


class OrdinalSolver(MultinomialSolver):
    """The multinomial layout, held to equal slopes. Slopes come first, then thresholds."""

    problem_type = OrdinalProblem

    def setup(self, block: Block, emphasis: Emphasis | None = None) -> Setup:
        free = super().setup(block, emphasis)
        each, width = self.bundle.predictors, self.bundle.width
        # Columns of `tie` span the models with one set of slopes; `pick` reads them back.
        tie: Floats = np.zeros((each, width, width - 1 + each))
        tie[:, 1:, : width - 1] = np.eye(width - 1) / np.sqrt(each)
        tie[:, 0, width - 1 :] = np.eye(each)
        tie = tie.reshape(each * width, -1)
        pick = np.r_[1:width, 0 : each * width : width]
        sign = np.where(np.arange(len(pick)) < width - 1, -1, 1)[:, None]
        span = free.problem.span
        span = (
            np.broadcast_to(tie.T, (len(block.ids), 1, *tie.T.shape))
            if span is None
            else tie.T @ span
        )
        chunks = [
            c if c.offset is None else c._replace(offset=-c.offset) for c in free.problem.chunks
        ]
        return free._replace(
            problem=replace(free.problem, chunks=chunks, span=span),
            transform=sign * (free.transform @ tie)[..., pick, :],
            kept=free.kept[..., pick],
        )

    def begin(self, setup: Setup) -> Beginning:
        problem, each = setup.problem, self.bundle.predictors
        assert isinstance(problem, OrdinalProblem) and problem.span is not None
        shares = problem.class_weights() / setup.weight[..., None]
        cuts = problem.family.link(np.cumsum(shares, axis=-1)[..., :-1])
        if self.bundle.sample.offset is not None:
            cuts -= (problem.total(lambda c: c.total(c.offset)) / setup.weight)[..., None]  # type: ignore[arg-type]
        start = np.zeros((*setup.ones.shape[:2], setup.kept.shape[-1]))
        start[..., -each:] = np.where(setup.kept[..., -each:], cuts, 0) * setup.ones[..., :1]
        logs = np.log(np.where(shares > 0, shares, 1))
        null = -2 * setup.weight * (shares * logs).sum(axis=-1)
        least = np.zeros_like(null)
        if self.bundle.sample.offset is not None:
            only_cuts = np.arange(start.shape[-1]) >= start.shape[-1] - each
            alone = replace(problem, span=problem.span * only_cuts[:, None])
            scale = Scale.of(least, null / setup.nobs, setup.nobs, setup.weight)
            null = maximise(alone, start, scale).deviance
        return Beginning(start, start, least, null)
