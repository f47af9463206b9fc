"""Check a statsmodels result against the solvers' fit of the same rows, and keep what is its own.

statsmodels can report a wrong fit without a sign: it splits aliased effects, truncates badly scaled
columns and stops outside a family's range. The solvers start from its estimates, so for a sound
result they only confirm them.
"""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..arrays import Floats, Ints, dot, square_root
from ..design.design import Design
from ..design.grouping import Grouped
from ..errors import FitError, FitWarning, warn
from ..families import Family
from ..fits import Fits, Status
from ..model import Model, Part
from ..solvers.solve import solve
from ..stats.coefficients import standard_errors
from ..stats.summaries import log_lik

M = TypeVar("M", bound=Model)


class Estimates(NamedTuple):
    """A result's estimates and covariance in the design's order, and their places in its own."""

    coef: Floats
    cov: Callable[[], Floats]
    order: Ints


def covariance_of(result: Any) -> Floats:
    """Return a result's covariance; NaN if statsmodels could not invert the information."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return np.asarray(result.cov_params())
        except ValueError:
            return np.full((np.size(result.params),) * 2, np.nan)


def estimates_of(result: Any, positions: Ints) -> Estimates:
    """Return the coefficients of each equation. `positions` places the design's columns."""
    params = np.asarray(result.params, dtype=float)
    equations = params.shape[1] if params.ndim > 1 else 1
    order = (np.arange(equations)[:, None] * len(positions) + positions).ravel()
    return Estimates(
        params.T.ravel()[order], lambda: covariance_of(result)[np.ix_(order, order)], order
    )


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


def solved(design: Design, family: Family, start: Floats | None = None) -> tuple[Design, Fits]:
    """Fit a result's design, and return it as R would have coded it."""
    if start is not None and family.kind != "linear" and np.isfinite(start).all():
        fits = solve([design], family, start=[start[None]], progress=False)[0]
        if fits.status[0] == Status.OK:
            return design, fits
    fits = solve([design], family, progress=False)[0]
    if not fits.failed[0] and np.isnan(fits.coef).any():
        rebased = _without_lost_baselines(design)
        if rebased is not None:
            return rebased, solve([rebased], family, progress=False)[0]
    return design, fits


def to_estimable(design: Design, fits: Fits) -> Floats:
    """Return the matrix that takes any solution of a singular design to the one that R picks."""
    size, missing, cuts = len(design.columns), np.isnan(fits.coef[0]), fits.thresholds
    if not missing.any():
        return np.eye(len(missing))
    kept = np.append(True, ~missing[:-cuts]) if cuts else ~missing[:size]
    mapping = np.eye(size) * kept
    x = design.rows.dense(design.sample.weighted.order)
    scale = np.linalg.norm(x[:, kept], axis=0)
    shares = np.linalg.lstsq(x[:, kept] / scale, x[:, ~kept], rcond=None)[0] / scale[:, None]
    mapping[np.ix_(kept, ~kept)] = shares
    if not cuts:
        return np.kron(np.eye(len(missing) // size), mapping)
    whole = np.eye(len(missing))  # what the intercept would take, the thresholds give up
    whole[:-cuts, :-cuts], whole[-cuts:, :-cuts] = mapping[1:, 1:], -mapping[0, 1:]
    return whole


def _agrees(fits: Fits, theirs: Floats, tolerance: float) -> bool:
    """Return whether their estimates are within a share of a standard error of ours."""
    ours = fits.coef[0]
    gap, allowed = np.abs(theirs - ours), 1e-7 * np.abs(ours)
    if (gap <= allowed).all():
        return True
    allowed += tolerance * np.nan_to_num(standard_errors(fits)[0])
    if fits.family.has_scale:  # an exact fit has no standard error to measure by
        allowed += 1e-7 * np.sqrt(dot(fits.root[0], fits.root[0]) * fits.null_deviance[0]) + 1e-12
    return bool((np.isnan(ours) | (gap <= allowed)).all())


def says_converged(result: Any) -> bool:
    """Return what statsmodels says, in whichever of its two places."""
    reported = getattr(result, "mle_retvals", None) or {}
    return bool(reported.get("converged", getattr(result, "converged", True)))


def _keep_robust(result: Any, fits: Fits) -> None:
    fits.cov_type, linear = result.cov_type, fits.family.kind == "linear"
    df = getattr(result, "df_resid_inference", None) or fits.df_residual[0]
    estimated = linear and not result.cov_type.startswith("fixed")  # a known scale needs no t
    fits.df_test = np.array([df if estimated or result.use_t else np.inf], dtype=float)
    if not linear and result.cov_type.upper() in ("HC1", "HC2", "HC3"):
        warn(
            FitWarning,
            f"For this model statsmodels computes HC0 when asked for {result.cov_type}, and its "
            f"covariance is kept. fit(..., cov_type={result.cov_type!r}) gives R's.",
        )
        fits.cov_type = "HC0"


def _keep_unconverged(result: Any, fits: Fits, theirs: Floats) -> None:
    if hasattr(result, "deviance"):
        fits.deviance = np.array([result.deviance], dtype=float)
    else:
        fits.deviance = fits.deviance + 2 * (log_lik(fits) - result.llf)
    fits.coef = np.where(np.isnan(fits.coef), np.nan, theirs)
    message = "statsmodels stopped before converging; raise maxiter, or use fit()."
    fits.flag(np.ones(1, dtype=bool), Status.NOT_CONVERGED, message)


def _adopt(result: Any, design: Design, fits: Fits, theirs: Estimates, observed: bool) -> bool:
    """Return whether a result is sound, and if so keep what is its own."""
    mapping, converged = to_estimable(design, fits), says_converged(result)
    coef, regular = mapping @ theirs.coef, fits.status[0] <= Status.BASELINE_CHANGED
    agrees = fits.status[0] == Status.SEPARATION or _agrees(fits, coef, 1e-2 if converged else 1e-4)
    stopped = not agrees and not converged and fits.status[0] == Status.OK
    stopped = stopped and bool(np.isfinite(coef).all())
    if not agrees and not stopped:
        return False
    robust = result.cov_type != "nonrobust"
    if stopped:
        _keep_unconverged(result, fits, coef)
    if robust or stopped or (observed and regular and not np.isnan(fits.coef).any()):
        fits.cov_root = square_root(mapping @ theirs.cov() @ mapping.T)[None]
    if robust:
        _keep_robust(result, fits)
    return True


def reconciled_part(
    result: Any, design: Design, family: Family, theirs: Estimates, observed: bool = False
) -> Part:
    """Return the checked fit. With `observed`, the result's classical covariance is kept."""
    local = design.outcome.local
    size = len(design.columns) * (1 if local is None else len(local.levels) - 1)
    if local is not None and family.kind == "ordinal":
        size = len(design.columns) + len(local.levels) - 2
    comparable = len(theirs.coef) == size  # not if statsmodels fitted a level that no row has
    design, fits = solved(design, family, theirs.coef if comparable else None)
    if not fits.failed[0] and not (comparable and _adopt(result, design, fits, theirs, observed)):
        problem = (
            "statsmodels' estimates are not the best fit to the model's data, as happens with "
            "badly scaled columns, unused outcome levels or data edited after the fit"
        )
        if result.cov_type != "nonrobust":
            raise FitError(f"{problem}, so its {result.cov_type} covariance is void. Use fit().")
        warn(FitWarning, f"{problem}. The best fit is reported instead.")
    return Part(fits, design, np.argsort(theirs.order[: fits.coef.shape[1]]))


def single_model(kind: type[M], result: Any, part: Part) -> M:
    """Return the model of a result's one part, and report its status."""
    model = kind([part], Grouped.whole(part.design.table, borrowed=True), source=result)
    model.report()
    return model


def reconciled(result: Any, design: Design, family: Family, theirs: Estimates) -> Model:
    """Return the model of a result that the solvers can check."""
    return single_model(Model, result, reconciled_part(result, design, family, theirs))
