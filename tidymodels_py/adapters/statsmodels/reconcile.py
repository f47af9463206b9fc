"""Check a statsmodels result against the solvers' fit of the same rows, and keep what is its own.

statsmodels can report a wrong fit without a sign: it splits aliased effects, truncates badly scaled
columns and stops outside a family's range. The solvers start from its estimates, so for a sound
result they only confirm them.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from ...arrays import Floats, Ints
from ...design.design import Design
from ...errors import DataError, FitWarning, warn
from ...fit_arrays import FitArrays, Status
from ...fitting.estimator import Estimator
from ...fitting.fitted import FormulaFits
from ...models.base import ModelType
from ...solvers.confirm import confirmed
from ...solvers.solve import solve
from ...stats.coefficients import dispersion
from ...tables.columns import Labels
from ..base import Coefficients
from .covariances import (
    Estimates,
    ResultCovariance,
    keep_robust,
    robust_df,
    set_covariance,
    their_root,
)
from .edits import EDITED, glm_deviance, log_lik_of, was_edited

STOPPED_EARLY = "statsmodels stopped before converging; allow more iterations or rescale the data."


class RowsEditedError(DataError):
    """A result's rows were edited after the fit, so it has only the `coefficients` it stored."""

    coefficients: Coefficients


def estimates_of(result: Any, positions: Ints) -> Estimates:
    """Return the coefficients of each equation. `positions` places the design's columns."""
    params = np.asarray(result.params, dtype=float)
    equations = params.shape[1] if params.ndim > 1 else 1
    order = (np.arange(equations)[:, None] * len(positions) + positions).ravel()
    return Estimates(params.T.ravel()[order], order)


def _without_lost_baselines(design: Design) -> Design | None:
    """If no row has a factor's baseline, make its next level the baseline, as R does."""
    contrasted = [label for label, f in design.encoder.factors.items() if f.baseline is not None]
    rows, lost = design.rows.dense(design.sample.groups.order), {}
    for position, term in enumerate(design.terms):
        own = np.flatnonzero(design.term_of_column == position)
        if term.label in contrasted and (rows[:, own].sum(axis=1) == 1).all():
            lost[term.label] = design.names[own[rows[:, own].any(axis=0).argmax()]]
    if not lost:
        return None
    gone = [any(f":{new}:" in f":{name}:" for new in lost.values()) for name in design.names]
    notes = [
        (f"No row has the baseline of {label}, so {new} took its place.", np.ones(1, bool))
        for label, new in lost.items()
    ]
    encoder = replace(design.encoder, rebased=lost)  # type: ignore[type-var]
    return replace(design, slots=np.where(gone, -1, design.slots), changed=notes, encoder=encoder)


def solved(
    design: Design, model_type: ModelType, start: Floats | None = None
) -> tuple[Design, FitArrays]:
    """Fit a result's design, and return it as R would have coded it."""
    if start is not None and not model_type.has_quadratic_deviance and np.isfinite(start).all():
        fits = confirmed(design, model_type, start)
        if fits is None:
            fits = solve([design], model_type, start=[start[None]], progress=False)[0]
        if fits.status[0] == Status.OK:
            return design, fits
    fits = solve([design], model_type, progress=False)[0]
    if not fits.failed[0] and np.isnan(fits.coef).any():
        rebased = _without_lost_baselines(design)
        if rebased is not None:
            return rebased, solve([rebased], model_type, progress=False)[0]
    return design, fits


def _agrees(fits: FitArrays, theirs: Floats, tolerance: float) -> bool:
    """Return whether their estimates are within a share of a standard error of ours.

    The gap is taken where the estimates are uncorrelated, so that it holds for predictions too.
    """
    ours, lengths = fits.coef[0], np.linalg.norm(fits.root[0], axis=1, keepdims=True)
    both = np.column_stack([theirs - ours, ours])
    gap, size = np.linalg.norm(np.linalg.solve(fits.root[0] / lengths, both / lengths), axis=0)
    allowed = tolerance * np.sqrt(len(ours) * np.nan_to_num(dispersion(fits)[0]))
    # An exact fit has no standard error to measure by, and huge counts have next to none.
    rounding = 1e-12 * size + 1e-7 * np.sqrt(np.nan_to_num(fits.null_deviance[0], posinf=0))
    return bool(gap <= allowed + rounding)


def says_converged(result: Any) -> bool:
    """Return what statsmodels says, in whichever of its two places."""
    reported = getattr(result, "mle_retvals", None) or {}
    return bool(np.all(reported.get("converged", getattr(result, "converged", True))))


def _keep_unconverged(result: Any, fits: FitArrays) -> None:
    if type(result.model).__name__ == "GLM":
        fits.deviance = np.array([glm_deviance(result.model, result.params)], dtype=float)
    else:
        fits.deviance = fits.deviance + 2 * (fits.model_type.log_lik(fits) - log_lik_of(result))
    message = "statsmodels stopped before converging; raise maxiter, or use fit()."
    fits.flag(np.ones(1, dtype=bool), Status.NOT_CONVERGED, message)


def _edited(result: Any, design: Design, model_type: ModelType, theirs: Estimates) -> DataError:
    """Return the error for edited rows, with what the result stored at the time of its fit."""
    fits, order = solve([design], model_type, progress=False)[0], np.argsort(theirs.order)
    terms, size = [fits.names[i] for i in fits.term[0, order]], len(order)
    stored = Coefficients(terms, theirs.coef[order], df=robust_df(result, fits))
    if model_type.has_quadratic_deviance and result.cov_type == "nonrobust":
        stored.std_errors = np.full(size, np.nan)  # statsmodels finds the scale when asked
    else:
        stored.covariance = theirs.cov(result)[:size, :size]
    if fits.level is not None:
        stored.labels = {"y_level": Labels(fits.level[0, order], fits.levels)}
    error = RowsEditedError(EDITED)
    error.coefficients = stored
    return error


def _has_unused_level(design: Design, model_type: ModelType, theirs: Estimates) -> bool:
    """Return whether statsmodels fitted a level of the outcome that no row has."""
    if (local := design.outcome.local) is None:
        return False
    return len(theirs.coef) != model_type.layout(len(design.columns), len(local.levels) - 1).size


def _keep_covariance(
    result: Any, fitted: FormulaFits, theirs: Estimates, own: bool, classical: bool
) -> None:
    """Keep a robust covariance, and if asked a `classical` one. `own` estimates are kept too."""
    if result.cov_type != "nonrobust":
        keep_robust(result, fitted, theirs, own)
        covariance = ResultCovariance(result, fitted.design, fitted.fits)
        fitted.estimator = replace(fitted.estimator, covariance=covariance)
    elif classical:
        set_covariance(fitted.fits, their_root(result, fitted, theirs, own))


def checked_fit(
    result: Any, design: Design, model_type: ModelType, theirs: Estimates, observed: bool = False
) -> FormulaFits:
    """Return the checked fit. With `observed`, the result's classical covariance is kept."""
    unused, converged = _has_unused_level(design, model_type, theirs), says_converged(result)
    coded, fits = solved(design, model_type, None if unused else theirs.coef)
    order = np.argsort(theirs.order[: fits.coef.shape[1]])
    fitted, status = FormulaFits(fits, coded, Estimator(model_type), order), fits.status[0]
    if status == Status.FAILED:
        return fitted
    # Redundant columns and separation leave many solutions, so there is none to compare with.
    unique = not any([unused, np.isnan(fits.coef).any(), status == Status.SEPARATION])
    sound = unique and _agrees(fits, theirs.coef, 1e-2 if converged else 1e-4)
    if not sound and not unused and was_edited(result):
        raise _edited(result, design, model_type, theirs)
    finite = np.isfinite(theirs.coef).all()
    stopped = all([unique, not sound, not converged, status == Status.OK, finite])
    own = sound or stopped
    observed &= bool(status <= Status.BASELINE_CHANGED)
    _keep_covariance(result, fitted, theirs, own, classical=stopped or observed)
    if stopped:
        _keep_unconverged(result, fits)
    if own:
        fits.coef = theirs.coef[None]
    elif unique or unused:
        warn(
            FitWarning,
            "statsmodels' estimates are not the best fit to the model's data, as happens with "
            "badly scaled columns or unused outcome levels. The best fit is reported instead.",
        )
    return fitted
