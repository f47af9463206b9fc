"""Check a statsmodels result against the solvers' fit of the same rows, and keep what is its own.

statsmodels can report a wrong fit without a sign: it splits aliased effects, truncates badly scaled
columns and stops outside a family's range. The solvers start from its estimates, so for a sound
result they only confirm them.
"""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from ..arrays import Floats, Ints, dot
from ..design.design import Design
from ..design.grouping import Grouped
from ..errors import FitError, FitWarning, warn
from ..families import Family
from ..fits import Fits, Status
from ..model import Model, Part
from ..solvers.solve import solve
from ..stats.coefficients import standard_errors
from ..stats.summaries import log_lik


def _solved(design: Design, family: Family, theirs: Floats | None) -> Fits:
    if theirs is not None and family.kind != "linear" and np.isfinite(theirs).all():
        fits = solve([design], family, start=[theirs[None]], progress=False)[0]
        if fits.status[0] == Status.OK:
            return fits
    return solve([design], family, progress=False)[0]


def _without_lost_baselines(design: Design) -> Design | None:
    """If no row has a factor's baseline, make its next level the baseline, as R does."""
    rows, lost = design.rows.dense(design.sample.groups.order), []
    for position, term in enumerate(design.terms):
        own = np.flatnonzero(design.term_of_column == position)
        dummies = len(term.variables) == 1 and all("[T." in design.names[j] for j in own)
        if design.intercept and dummies and (rows[:, own].sum(axis=1) == 1).all():
            lost.append((term.label, design.names[own[rows[:, own].any(axis=0).argmax()]]))
    if not lost:
        return None
    gone = [any(f":{new}:" in f":{name}:" for _, new in lost) for name in design.names]
    notes = [
        (f"No row has the baseline of {label}, so {new} took its place.", np.ones(1, bool))
        for label, new in lost
    ]
    encoder = replace(design.encoder, rebased=dict(lost))  # type: ignore[type-var]
    return replace(design, slots=np.where(gone, -1, design.slots), changed=notes, encoder=encoder)


def _to_estimable(design: Design, fits: Fits) -> Floats:
    """Return the matrix that takes any solution of a singular design to the one that R picks."""
    size = len(design.columns)
    kept = ~np.isnan(fits.coef[0, :size])
    mapping = np.eye(size) * kept
    if not kept.all():
        x = design.rows.dense(design.sample.weighted.order)
        scale = np.linalg.norm(x[:, kept], axis=0)
        shares = np.linalg.lstsq(x[:, kept] / scale, x[:, ~kept], rcond=None)[0] / scale[:, None]
        mapping[np.ix_(kept, ~kept)] = shares
    return (
        np.kron(np.eye(fits.coef.shape[1] // size), mapping) if fits.level is not None else mapping
    )


def _agrees(fits: Fits, theirs: Floats, tolerance: float) -> bool:
    """Return whether their estimates are within a share of a standard error of ours."""
    ours, spread = fits.coef[0], np.nan_to_num(standard_errors(fits)[0])
    rounding = 1e-7 * np.abs(ours)
    if fits.family.has_scale:  # an exact fit has no standard error to measure by
        rounding += 1e-7 * np.sqrt(dot(fits.root[0], fits.root[0]) * fits.null_deviance[0]) + 1e-12
    return bool((np.isnan(ours) | (np.abs(theirs - ours) <= tolerance * spread + rounding)).all())


def _says_converged(result: Any) -> bool:
    reported = getattr(result, "mle_retvals", None) or {}
    return bool(reported.get("converged", getattr(result, "converged", True)))


def _their_covariance(result: Any, order: Ints, mapping: Floats) -> Floats:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            cov = np.asarray(result.cov_params())
        except ValueError:  # statsmodels could not invert the information
            cov = np.full((len(order), len(order)), np.nan)
    return (mapping @ cov[np.ix_(order, order)] @ mapping.T)[None]


def _keep_robust(result: Any, fits: Fits) -> None:
    fits.cov_type, linear = result.cov_type, fits.family.kind == "linear"
    df = getattr(result, "df_resid_inference", None) or fits.df_residual[0]
    fits.df_test = np.array([df if linear or result.use_t else np.inf], dtype=float)
    if not linear and result.cov_type.upper() in ("HC1", "HC2", "HC3"):
        warn(
            FitWarning,
            f"For this model statsmodels computes HC0 when asked for {result.cov_type}, and its "
            f"covariance is kept. fit(..., cov_type={result.cov_type!r}) gives R's.",
        )


def _keep_unconverged(result: Any, fits: Fits, theirs: Floats) -> None:
    if hasattr(result, "deviance"):
        fits.deviance = np.array([result.deviance], dtype=float)
    else:
        fits.deviance = fits.deviance + 2 * (log_lik(fits) - result.llf)
    fits.coef = np.where(np.isnan(fits.coef), np.nan, theirs)
    message = "statsmodels stopped before converging; raise maxiter, or use fit()."
    fits.flag(np.ones(1, dtype=bool), Status.NOT_CONVERGED, message)


def reconciled(
    result: Any, design: Design, positions: Ints, family: Family, y_level: Any = None
) -> Model:
    """Return the model of a result. `positions` places the design's columns among its own."""
    params = np.asarray(result.params, dtype=float).reshape(len(positions), -1)
    local = design.outcome.local
    comparable = local is None or params.shape[1] == len(local.levels) - 1
    order = (np.arange(params.shape[1])[:, None] * len(positions) + positions).ravel()
    theirs = params.T.ravel()[order]
    fits = _solved(design, family, theirs if comparable else None)
    if not fits.failed[0] and np.isnan(fits.coef).any():
        rebased = _without_lost_baselines(design)
        if rebased is not None:
            design, fits = rebased, _solved(rebased, family, None)

    robust = result.cov_type != "nonrobust"
    sound = comparable and not fits.failed[0]
    if sound:
        mapping, converged = _to_estimable(design, fits), _says_converged(result)
        theirs = mapping @ theirs
        sound = fits.status[0] == Status.SEPARATION or _agrees(
            fits, theirs, 1e-2 if converged else 1e-4
        )
        stopped = not sound and not converged and bool(np.isfinite(theirs).all())
        stopped &= fits.status[0] == Status.OK
        # Probit, and a GLM fitted by Newton's method, use the observed information.
        observed = family.link != family.canonical_link and hasattr(result, "mle_retvals")
        observed &= family.kind == "glm" and fits.status[0] == Status.OK
        if stopped:
            _keep_unconverged(result, fits, theirs)
        sound |= stopped
        if sound and (robust or stopped or observed):
            fits.cov = _their_covariance(result, order, mapping)
        if sound and robust:
            _keep_robust(result, fits)
    if not sound and not fits.failed[0]:
        problem = (
            "statsmodels' estimates are not the best fit to the model's data, as happens with "
            "badly scaled columns, unused outcome levels or data edited after the fit"
        )
        if robust:
            raise FitError(f"{problem}, so its {result.cov_type} covariance is void. Use fit().")
        warn(FitWarning, f"{problem}. The best fit is reported instead.")

    equations = fits.coef.shape[1] // len(positions)
    listed = (np.arange(equations)[:, None] * len(positions) + np.argsort(positions)).ravel()
    data = Grouped.whole(design.table, borrowed=True)
    model = Model([Part(fits, design, listed, y_level)], data, source=result)
    model.report()
    return model
