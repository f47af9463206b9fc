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
    average = np.average(
        outcome[rows], weights=None if sample.weights is None else sample.weights[rows]
    )
    null = glm.link.inverse(glm.link(np.array([average])))

    def measure(span: Span) -> tuple[Floats, ...]:
        x, y = span.gather(design.columns)[:, 0], span.take(outcome)[0]
        deviance, score, working = glm.row_terms(y, coef @ x)
        terms = [deviance, glm.family.deviance(y, null), score, working]
        if sample.weights is not None:
            terms = terms * span.take(sample.weights)
        score, totals = x @ terms[2], row_totals(bundle, span, y[None, None])
        x *= np.sqrt(terms[3])
        sums = np.append([terms[0].sum(), terms[1].sum()], totals)
        return np.dot(x, x.T), score, sums, terms[3].min(), terms[3].max()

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
    deviance, null_deviance, *totals = totals[:, None, None]
    found = coef[None, None], root[None, None], deviance, null_deviance, np.nan * deviance, *totals
    measures.fill(block.ids, Measures(*found, status=np.zeros((1, 1), dtype=np.int8)))
    return record(bundle, measures, 0)
