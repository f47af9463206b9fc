"""What each row of a fit adds to the likelihood, at any coefficients."""

from typing import NamedTuple, cast

import numpy as np

from ..arrays import Floats, Ints, transposed
from ..design.blocks import Span
from ..models.likelihood import LikelihoodModel
from ..solvers.problems import Chunk, Problem
from .fitted import FormulaFits


class RowTerms(NamedTuple):
    """A span's (fits, columns, rows) design, its deviance, and each row's score and information."""

    x: Floats
    deviance: Floats
    score: Floats
    information: Floats


def likelihood_model(fitted: FormulaFits) -> LikelihoodModel:
    """Return the type of a model that `can_refit`."""
    return cast(LikelihoodModel, fitted.fits.model_type)


def row_terms(
    fitted: FormulaFits, ids: Ints, span: Span, coef: Floats, weight: Floats | None
) -> RowTerms:
    """Evaluate some groups at (fits, tasks, K) coefficients and (fits, rows) weights."""
    design, layout, model_type = fitted.design, fitted.fits.layout, likelihood_model(fitted)
    x = span.gather(design.columns).transpose(1, 0, 2)
    runs = transposed(layout.in_runs(transposed(coef))).reshape(len(x), -1, layout.width)
    eta = (runs @ x).reshape(*coef.shape[:2], layout.equations, -1)
    if design.sample.offset is not None:
        eta += layout.offset * span.take(design.sample.offset)[:, None, None]
    y, classes = (
        model_type.coded(span.take(design.outcome.values)[:, None, None], eta.shape[2]),
        None,
    )
    if (local := design.outcome.local) is not None:
        classes = np.broadcast_to(local.counts, len(fitted.fits))[ids]
    chunk = Chunk(x, y, None if weight is None else weight[:, None, None], None)
    loss, *others = Problem(model_type, [], layout.equations, None, classes).row_terms(chunk, eta)
    return RowTerms(x, chunk.total(loss), *map(chunk.weighted, others))
