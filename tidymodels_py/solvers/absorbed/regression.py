"""Least squares and two-stage least squares on columns from which the effects were taken."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ...arrays import Bools, Floats, Ints, dot, transposed
from ...design.design import Design
from ...design.matrix import column_of
from ...fit_arrays import Status
from ..least_squares import TOLERANCE
from ..triangles import Triangle, basis
from .absorber import Absorbed, Absorber
from .block_rows import BlockRows, squares

# Less than this share of the squares of the values themselves is their rounding.
_ROUNDING = 1e-29
# Residuals with less than this share of the outcome's variance are what finding the effects left.
_EXACT = 1e-22


@dataclass
class Solution:
    """One design's fits in a block. Arrays have the fits first, as in `Measures`.

    Attributes
    ----------
    effects
        (1 + columns, cells): the model's own effects, and then those in each column and instrument.
    first_stage
        (fits, columns and instruments, columns): the coefficients of each column's first stage.
    """

    coef: Floats
    root: Floats
    deviance: Floats
    null_deviance: Floats
    pearson: Floats
    status: Ints
    effects: Floats
    limit: Floats
    first_stage: Floats | None = None
    extra: dict[str, Floats] = field(default_factory=dict)


class Regression(NamedTuple):
    """Coefficients, with 0 for a column that is not `kept`, and `FitArrays.root`."""

    coef: Floats
    root: Floats
    kept: Bools


def regress(triangle: Triangle, active: Bools, tolerance: float = TOLERANCE) -> Regression:
    """Regress the outcome on the columns that follow the ones, where they are `active`."""
    fits, width = active.shape
    if not width:
        return Regression(np.zeros((fits, 0)), np.zeros((fits, 0, 0)), active)
    picks = 1 + np.arange(width)[None]
    q, root, kept = basis(triangle, picks, active[:, None], tolerance, False)
    return Regression((root[:, 0] @ q[:, 0] @ triangle.qty)[..., 0], root[:, 0], kept[:, 0])


def varies_within(absorbed: Absorbed, means: Floats, weight: Floats) -> Bools:
    """Return the (fits, columns) that the effects leave more of than R's ``lm`` asks."""
    least = TOLERANCE**2 * absorbed.before + _ROUNDING * weight * means**2
    return (absorbed.after > least).T


def _residual_squares(triangle: Triangle, fitted: Floats) -> Floats:
    left = (triangle.qty - fitted)[..., 0]
    return triangle.rss[:, 0] + dot(left, left)


def least_squares(
    design: Design, rows: BlockRows, absorber: Absorber | None, active: Bools
) -> Solution:
    """Fit a design. `active` says which of its columns and instruments each fit has."""
    offset, width, weights = design.sample.offset, len(design.columns), rows.weights
    y = design.outcome.values if offset is None else design.outcome.values - offset
    instruments = design.parts.instruments
    values = rows.gather(
        [*design.columns, *(instruments.columns if instruments else ()), column_of(y)]
    )
    means = rows.centre(values[1:], weights)
    weight = np.full(len(active), rows.shape[1]) if weights is None else weights.sum(axis=1)
    total = squares(values[-1], weights)
    noise = _EXACT * total + _ROUNDING * weight * means[-1] ** 2
    effects, status = np.zeros((len(means), 0)), np.zeros(len(active), dtype=np.int8)
    overflowed = np.zeros(len(active), dtype=bool)
    if absorber is None:
        total = total if design.intercept else total + weight * means[-1] ** 2
        triangle, null = rows.triangle(values, weights, means), total
    else:
        absorbed = absorber.absorb(values[1:], weights)
        varies = varies_within(absorbed, means, weight)[:, :-1]
        values[1:-1][~varies.T] = 0
        active, effects, null = active & varies, absorbed.effects, absorbed.after[-1]
        effects[:, absorber.places[0]] += means[:, absorber.factors[0].group]
        status[~absorbed.converged] = Status.NOT_CONVERGED
        overflowed |= ~np.isfinite(absorbed.before).all(axis=0)
        triangle = rows.triangle(values, weights, None)

    fit, first_stage = regress(triangle, active[:, :width]), None
    extra: dict[str, Floats] = {}
    if instruments is not None:
        identified = fit.kept
        fit, first_stage, extra = _two_stages(triangle, design.endogenous, identified, active)
        status[(fit.kept != identified).any(axis=1)] = Status.FAILED
    deviance = _residual_squares(triangle, triangle.r[..., 1 : 1 + width] @ fit.coef[..., None])
    deviance, null, total = (
        np.where((own <= noise) & np.isfinite(noise), 0, own) for own in (deviance, null, total)
    )
    own = effects[-1]
    if absorber is not None:
        own = own - dot(effects[:width].T, fit.coef[absorber.fit])
    return Solution(
        coef=np.where(fit.kept, fit.coef, np.nan),
        root=fit.root,
        deviance=np.where(overflowed, np.nan, deviance),
        null_deviance=null,
        pearson=deviance,
        status=status,
        effects=np.vstack([own, effects[:-1]]),
        limit=np.zeros_like(fit.coef),
        first_stage=first_stage,
        extra=extra | {"total_squares": total},
    )


def _two_stages(
    triangle: Triangle, endogenous: Bools, kept: Bools, active: Bools
) -> tuple[Regression, Floats, dict[str, Floats]]:
    """Return the second stage, the first stages' coefficients, and what `glance` says of them.

    Both stages work on the triangle, whose columns have the lengths and angles of the data's.
    """
    width = len(endogenous)
    # An exogenous column that the endogenous ones add up to is aliased, yet still an instrument.
    exogenous = np.concatenate([active[:, :width] & ~endogenous, active[:, width:]], axis=1)
    picks = 1 + np.arange(exogenous.shape[1])[None]
    first = basis(triangle, picks, exogenous[:, None], TOLERANCE, False)
    included = basis(triangle, picks[:, :width], (kept & ~endogenous)[:, None], TOLERANCE, False)
    q, x = first.q[:, 0], triangle.r[..., 1 : 1 + width]
    along = q @ x
    projected = transposed(q) @ along
    added = projected - transposed(included.q[:, 0]) @ (included.q[:, 0] @ x)
    explained, unexplained = (
        dot(transposed(own), transposed(own)) for own in (added, x - projected)
    )
    # What the instruments add to a column that they do not predict is rounding.
    predicted = ~endogenous | (explained > TOLERANCE**2 * unexplained)
    r = triangle.r.copy()
    r[..., 1 : 1 + width] = projected
    second = regress(triangle._replace(r=r), kept & predicted)
    weakest = np.min(explained / unexplained, axis=1, where=kept & endogenous, initial=np.inf)
    rank = first.kept[:, 0].sum(axis=1).astype(float)
    extra = {
        "second_stage_squares": _residual_squares(triangle, projected @ second.coef[..., None]),
        "first_stage_ratio": np.where((kept & endogenous).any(axis=1), weakest, np.nan),
        "instruments": rank - included.kept[:, 0].sum(axis=1),
        "first_stage_rank": rank,
    }
    return second, first.inverse[:, 0] @ along, extra
