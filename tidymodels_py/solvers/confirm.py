"""Confirm in one pass that given estimates are a logit's or Poisson model's one finite best fit.

With W the working weights, a Newton step that would gain `g` moves no row's linear predictor by
more than ``sqrt(g / min(W))``. If that is next to nothing, the estimates are the best fit. It also
rules separation out: the step leaves residuals of the same signs, which are orthogonal to every
column, so no direction helps a row without harming another.
"""

from typing import TYPE_CHECKING, cast

import numpy as np

from ..arrays import Floats, diagonal, dot
from ..design.blocks import Span, plan
from ..design.design import Design
from ..fit_arrays import FitArrays
from .bundles import Bundle
from .measures import Measures, record, row_totals
from .small_matrices import cholesky, upper_inverse
from .triangles import MOST_INFLATION

if TYPE_CHECKING:
    from ..models.base import ModelType
    from ..models.glm import Glm

# A move of the linear predictors that changes no digit that is shown.
_STILL = 1e-7
# The least working weight's share of the greatest. Above it, weights cannot hide an aliased column.
_LIGHTEST = 1e-12


def confirmed(design: Design, model_type: "ModelType", coef: Floats) -> FitArrays | None:
    """Return the fit of a design of one group at `coef`, or None if the solvers must decide."""
    if not model_type.can_share_covariates or model_type.estimates_scale:
        return None
    glm = cast("Glm", model_type)
    sample, outcome, size = design.sample, design.outcome.values, len(design.columns)
    groups, bundle = sample.weighted, Bundle(model_type, sample).add(design)
    if not design.intercept or sample.offset is not None or groups.sizes[0] <= size:
        return None
    rows = slice(None) if groups.complete else groups.order
    if not np.ptp(observed := outcome[rows]):  # its deviances would be rounding, and not 0
        return None
    average = np.average(observed, weights=None if sample.weights is None else sample.weights[rows])
    null = glm.link.inverse(glm.link(np.array([average])))

    def measure(span: Span) -> tuple[Floats, ...]:
        x, y = span.gather(design.columns)[:, 0], span.take(outcome)[0]
        deviance, score, working = glm.row_terms(y, coef @ x)
        weight = np.ones(len(y)) if sample.weights is None else span.take(sample.weights)[0]
        deviances = [dot(own, weight) for own in (deviance, glm.family.deviance(y, null))]
        totals = np.append(deviances, row_totals(bundle, span, y[None, None]))
        score, working = x @ (score * weight), working * weight
        x *= np.sqrt(working)
        return np.dot(x, x.T), score, totals, working.min(), working.max()

    block = plan(groups, 2 * (size + 8), least_rows=4 * size)[0]
    block.n_jobs = -1
    *sums, least, most = map(np.array, zip(*block.map(measure, block.spans()), strict=True))
    information, score, totals = (parts.sum(axis=0) for parts in sums)
    lower, regular = cholesky(information)
    root = upper_inverse(lower.T)
    if not (
        regular
        and (dot(root, root) * diagonal(information) < MOST_INFLATION).all()
        and least.min() > _LIGHTEST * most.max()
        and np.square(score @ root).sum() < _STILL**2 * least.min()
    ):
        return None
    measures = Measures.failed(bundle)
    deviance, null_deviance, nobs, weight, constant = totals[:, None, None]
    pearson, status = np.nan * deviance, np.zeros((1, 1), dtype=np.int8)
    found = deviance, null_deviance, pearson, nobs, weight, constant, status
    measures.fill(block.ids, Measures(coef[None, None], root[None, None], *found))
    return record(bundle, measures, 0)
