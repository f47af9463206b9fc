"""What each row of a fit adds to the likelihood, at any coefficients."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..design.blocks import Span
from ..model import Part
from ..solvers.prediction import equation_map
from ..solvers.problems import Chunk
from ..solvers.solve import ITERATIVE


class RowTerms(NamedTuple):
    """A span's (fits, columns, rows) design, and the results of `Problem.row_terms`."""

    x: Floats
    deviance: Floats
    score: Floats
    information: Floats


def row_terms(part: Part, ids: Ints, span: Span, coef: Floats, weight: Floats | None) -> RowTerms:
    """Evaluate some groups at (fits, tasks, K) coefficients and (fits, rows) weights."""
    design, family, each = part.design, part.fits.family, part.fits.equations
    x = span.gather(design.columns).transpose(1, 0, 2)
    if (mapping := equation_map(part.fits)) is not None:
        coef = coef @ mapping.T
    eta = (coef.reshape(len(x), -1, x.shape[1]) @ x).reshape(*coef.shape[:2], each, -1)
    if design.sample.offset is not None:
        eta += family.offset_sign * span.take(design.sample.offset)[:, None, None]
    y, classes = span.take(design.outcome.values)[:, None, None], None
    if (local := design.outcome.local) is not None:
        y = (y == np.arange(each + 1)[:, None]).astype(float)
        classes = np.broadcast_to(local.counts, len(part.fits))[ids]
    problem = ITERATIVE[family.kind].problem_type(family, [], each, None, classes)
    chunk = Chunk(x, y, None if weight is None else weight[:, None, None], None)
    return RowTerms(x, *problem.row_terms(chunk, eta))
