"""Find a wide model's deviance without some terms, by steps that reuse its factorisation.

A Newton step costs each row K squared, and one of these costs K. The deviance is all that a test
needs, and a model inside one that has a finite best fit has one too.
"""

from collections.abc import Sequence

import numpy as np

from ..arrays import Bools, Floats, Ints, dot, transposed
from ..design.blocks import Span, totals
from ..fit_arrays import Status
from ..fitting.fitted import FormulaFits
from ..fitting.row_terms import likelihood_model, row_terms
from .quadratic import held_at_zero

# Up to this many coefficients, Newton's fewer steps make up for their cost.
_NARROW = 12
_MOST_STEPS = 20


def suits(fitted: FormulaFits) -> bool:
    """Return whether the fits are wide and regular, and steps on their information converge."""
    fits, own = fitted.fits, likelihood_model(fitted)
    if not own.has_row_terms:
        return False
    regular = ((fits.status < Status.SATURATED) | fits.failed).all()
    return bool(
        fits.coef.shape[1] > _NARROW and own.is_concave and own.has_exact_curvature and regular
    )


def _evaluate(fitted: FormulaFits, coef: Floats, n_jobs: int | None) -> tuple[Floats, Floats]:
    """Return the deviance, up to a constant, and the score at (G, tasks, K) coefficients."""
    sample, mapping = fitted.design.sample, fitted.fits.layout.mapping
    _, tasks, size = coef.shape

    def of_span(ids: Ints, span: Span) -> Floats:
        x, deviance, score, _ = row_terms(
            fitted, ids, span, coef[ids], span.weights(sample.weights)
        )
        score = score.reshape(len(ids), -1, x.shape[2]) @ transposed(x)
        score = score.reshape(len(ids), tasks, -1)
        return np.dstack([deviance, score if mapping is None else score @ mapping])

    cells = len(fitted.design.columns) + tasks * (fitted.fits.layout.equations + 2) ** 2
    groups = sample.weighted.keeping_groups(~fitted.fits.failed)
    found = totals(groups, cells, (tasks, size + 1), of_span, n_jobs)
    return found[..., 0], found[..., 1:]


def rises(fitted: FormulaFits, gone: Bools, starts: Sequence[Floats], n_jobs: int | None) -> Floats:
    """Return the (G, tests) rises in deviance with (tests, K) slots at zero; NaN if unknown."""
    fits, coef = fitted.fits, np.stack(starts, axis=1)
    least = _evaluate(fitted, np.nan_to_num(fits.coef)[:, None], n_jobs)[0]
    enough = (1e-11 * fits.deviance / fits.nobs)[:, None]
    idle = fits.failed | (fitted.design.sample.weighted.sizes == 0)
    found = np.full(coef.shape[:2], np.nan)
    tasks, length = np.arange(len(gone)), np.ones(coef.shape[:2])
    step, gain = np.zeros_like(coef), length
    for _ in range(_MOST_STEPS):
        deviance, score = _evaluate(fitted, coef, n_jobs)
        # The last step shows how much more curved this model is than the whole one.
        length = np.clip(np.nan_to_num(length * gain / (gain - dot(step, score)), nan=1), 0.01, 4)
        free = score @ fits.root @ transposed(fits.root)
        step = np.stack(
            [held_at_zero(fits, gone[[t]], free[:, i])[0] for i, t in enumerate(tasks.tolist())],
            axis=1,
        )
        gain = dot(step, score)
        done = ((np.abs(gain) <= enough) & np.isfinite(deviance) | idle[:, None]).all(axis=0)
        found[:, tasks[done]] = deviance[:, done] - least
        going = ~done & np.isfinite((deviance + gain)[~idle]).all(axis=0)
        if not going.any():
            break
        tasks, coef, step, gain, length = (
            tasks[going],
            *(a[:, going] for a in (coef, step, gain, length)),
        )
        coef += length[..., None] * step
    return found
