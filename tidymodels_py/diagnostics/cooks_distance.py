"""Cook's distance of each row, for any model that the solvers fit."""

import numpy as np

from ..arrays import Floats, Ints
from ..design.blocks import Span, scan
from ..design.matrix import Rows
from ..errors import UnsupportedModelError
from ..fitting.fitted import FormulaFits
from ..fitting.row_terms import row_terms
from ..solvers.problems import pairs
from ..stats.fitted import RowOptions, linear_predictors


def _solve_by_row(matrix: Floats, right: Floats) -> Floats:
    """Solve (fits, M, M, rows) systems near the identity, eliminating in all rows at once."""
    table = np.concatenate([matrix, right[:, :, None]], axis=2)
    for i in range(matrix.shape[1]):
        pivot = table[:, i] / table[:, i, i, None]
        table -= table[:, :, i, None] * pivot[:, None]
        table[:, i] = pivot
    return table[:, :, -1]


def _by_one_step(fitted: FormulaFits, n_jobs: int | None) -> Floats:
    """Measure one Newton step away from each row in the information, as R does for a GLM."""
    design, fits, sample = fitted.design, fitted.fits, fitted.design.sample
    each, width, size = fits.layout.equations, len(design.columns), fits.coef.shape[1]
    coef, root = np.nan_to_num(fits.coef)[:, None], fits.layout.in_runs(fits.root)
    root = root.reshape(len(fits), each, width, size).swapaxes(2, 3)
    result = np.full(len(sample.groups.codes), np.nan)

    def visit(ids: Ints, span: Span) -> None:
        weight = None if sample.weights is None else span.take(sample.weights)
        x, _, score, information = row_terms(fitted, ids, span, coef[ids], weight)
        whitened = root[ids] @ x[:, None]
        spread = np.einsum("fakr,fbkr->fabr", whitened, whitened)
        hat = np.einsum("fabr,fbcr->facr", information[:, 0, pairs(each)[2]], spread)
        pull = _solve_by_row(np.eye(each)[..., None] - hat, score[:, 0])
        distance = np.einsum("far,fabr,fbr->fr", pull, spread, pull)
        span.put(result, distance / fits.rank[ids, None])

    groups = fits.fitted(sample.groups)
    scan(groups, width + each * (size + 4 * each + 4), visit, n_jobs)
    return result


def _by_scores(fitted: FormulaFits, n_jobs: int | None) -> Floats:
    """Measure in the information how far each row's score moves the estimates, as dfbeta does."""
    design, fits = fitted.design, fitted.fits
    columns, (residual,) = fits.model_type.score_rows(design, fits, n_jobs)
    rows = Rows(columns, design.sample.weighted)
    spread = linear_predictors(rows, fits, fits.root, n_jobs)[1]
    return residual**2 * spread / rows.groups.spread(fits.rank)


def cooks_distance(fitted: FormulaFits, n_jobs: int | None) -> Floats:
    """Return the distance of each row of the table; NaN where the fit did not use it."""
    if not (model_type := fitted.fits.model_type).has_leverage:
        if not model_type.has_scores:
            raise UnsupportedModelError(
                f"The rows of a {model_type} have no Cook's distance. "
                "sensitivity(model, rows=...) leaves out rows of your choice."
            )
        return (_by_one_step if model_type.has_row_terms else _by_scores)(fitted, n_jobs)
    return model_type.augment(
        fitted.fits, fitted.design, fitted.design.rows, RowOptions(n_jobs=n_jobs), None
    )[".cooksd"]
