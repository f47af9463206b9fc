"""Give a checked fit the covariance that its statsmodels result was asked for."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..arrays import Floats, Ints, square_root
from ..design.design import Design
from ..design.values import Coded
from ..errors import FitWarning, warn
from ..fits import Fits
from ..groups import Groups
from ..model import Part
from ..solvers.prediction import linear_predictors
from ..solvers.sandwich import COV_TYPES, add_sandwich, influences
from ..stats.coefficients import dispersion, standard_errors
from ..stats.influence import leverage
from .repeats import better_basis, covariance_options, repeated

#: Outside least squares, statsmodels computes HC0 when it is asked for one of these.
_CORRECTED = ("HC1", "HC2", "HC3")
# With a standard error of this many drifts, an interval covers the whole range of the mean.
_UNCERTAIN = 10


def covariance_of(result: Any) -> Floats:
    """Return a result's covariance; NaN if statsmodels could not invert the information."""
    with warnings.catch_warnings(action="ignore"):
        try:
            return np.asarray(result.cov_params())
        except ValueError:
            return np.full((np.size(result.params),) * 2, np.nan)


class Estimates(NamedTuple):
    """A result's estimates in the design's order, and their places in its own.

    `cov` reads the covariance of these estimates from a result of the same type, in its order.
    """

    coef: Floats
    order: Ints
    cov: Callable[[Any], Floats] = covariance_of

    def root(self, result: Any) -> Floats:
        """Return a factor of the result's covariance, in the design's order."""
        return square_root(self.cov(result)[np.ix_(self.order, self.order)])


def sandwich_of(result: Any, part: Part) -> tuple[str, Coded | None] | None:
    """Return the type and clusters of the nearest sandwich, or None if there is none."""
    kind = str(result.cov_type).upper()
    if kind in COV_TYPES:
        return ("HC0" if part.fits.family.has_classes and kind != "HC1" else kind), None
    if kind != "CLUSTER" or np.ndim(labels := result.cov_kwds["groups"]) != 1:
        return None
    groups = part.design.sample.groups
    codes = np.full(len(groups.codes), -1)
    codes[groups.order], levels = pd.factorize(np.asarray(labels))
    return "HC1", Coded("of the model", codes, list(levels))


def _of_repeated_rows(design: Design, fits: Fits, kind: str) -> Floats:
    """Return the factor of a GLM's HC1 to HC3 where each row stands for several."""
    sample, rows = design.sample, design.sample.weighted.order
    assert sample.counts is not None and sample.weights is not None
    codes = np.full(len(sample.counts), -1)
    codes[rows] = np.arange(len(rows))
    moves = influences(design, fits, Groups(codes, len(rows)), np.zeros_like(rows), -1)
    eta, spread = linear_predictors(design.rows, fits, fits.root)
    mean = fits.family.link.inverse(eta[:, 0])
    rest = 1 - leverage(fits.family, mean, sample.weights / sample.counts, spread)
    shrinkage = {"HC1": fits.df_residual / fits.nobs, "HC2": rest, "HC3": rest**2}[kind]
    moves /= np.sqrt(sample.counts * shrinkage)[rows, None]
    return moves.T


def _our_sandwich(result: Any, part: Part) -> Floats | None:
    """Return the factor of the solvers' sandwich that is nearest to a result's, if there is one."""
    if (sandwich := sandwich_of(result, part)) is None:
        return None
    if part.design.sample.counts is not None and sandwich[0] in _CORRECTED and not sandwich[1]:
        return _of_repeated_rows(part.design, part.fits, sandwich[0])
    fits = part.fits.take(np.zeros(1, dtype=np.intp))
    add_sandwich(part.design, fits, *sandwich)
    assert fits.cov_root is not None
    return fits.cov_root[0]


def _from_repeat(result: Any, part: Part, theirs: Estimates, basis: Floats) -> Floats:
    """Return the factor of the covariance that statsmodels gives on the columns of a basis."""
    design, fits, name = part.design, part.fits, type(result.model).__name__
    rows, cuts = design.sample.groups.order, fits.thresholds
    x, options = design.rows.dense(rows) @ basis, covariance_options(result)
    if cuts:  # what the intercept would take, the thresholds give up
        x, shift = x[:, 1:], np.tile(-basis[0, 1:], (cuts, 1))
        basis = np.block([[basis[1:, 1:], np.zeros((len(basis) - 1, cuts))], [shift, np.eye(cuts)]])
    else:
        basis = np.kron(np.eye(fits.equations), basis)
    if fits.family.kind != "linear":
        estimated = ~np.isnan(fits.coef[0])
        start = np.linalg.solve(basis[estimated], fits.coef[0, estimated])
        if cuts:
            start[len(start) - cuts + 1 :] = np.log(np.diff(start[-cuts:]))
        if getattr(result.model, "loglike_method", None) == "nb2":
            start = np.append(start, fits.family.alpha)  # type: ignore[attr-defined]
        options.update(start_params=start, method="newton", maxiter=0, disp=False)
    if name == "GLM":
        options["scale"] = dispersion(fits)[0]
    # The design's outcome lacks any level that no row has.
    again = repeated(result, x, options, endog=design.outcome.values[rows])
    size = basis.shape[1]
    return basis @ square_root(theirs.cov(again)[:size, :size])


def their_root(result: Any, part: Part, theirs: Estimates, sound: bool) -> Floats:
    """Return the factor of statsmodels' covariance: the result's own, if that can be trusted."""
    fits, size = part.fits, len(part.design.columns)
    estimated = ~np.isnan(fits.coef[0])
    kept = np.append(True, estimated[: size - 1]) if fits.thresholds else estimated[:size]
    basis = better_basis(part.design, kept)
    if basis is None and sound:
        return theirs.root(result)
    return _from_repeat(result, part, theirs, np.eye(size) if basis is None else basis)


def _is_same(fits: Fits, ours: Floats, theirs: Floats) -> bool:
    one, other = (standard_errors(replace(fits, cov_root=root[None])) for root in (ours, theirs))
    return np.allclose(one, other, rtol=1e-6, atol=0, equal_nan=True)


def warn_of_hc0(kind: str) -> None:
    """Say that a model without leverages has HC0 for the HC2 or HC3 that was asked for."""
    warn(FitWarning, f"{kind} needs leverages, which this model lacks, so the errors are HC0.")


def keep_robust(result: Any, part: Part, theirs: Estimates, sound: bool) -> None:
    """Give the fit a result's robust covariance. `sound` says that its estimates are the fit's."""
    fits, kind = part.fits, result.cov_type.upper()
    root = _our_sandwich(result, part)
    # The solvers' factor keeps more digits, so it serves wherever it is the same covariance.
    mended = kind in _CORRECTED and fits.family.kind != "linear"
    if root is None or not (mended or (sound and _is_same(fits, root, theirs.root(result)))):
        root = their_root(result, part, theirs, sound)
    fits.cov_type = result.cov_type
    if fits.family.has_classes and kind in ("HC2", "HC3"):
        warn_of_hc0(kind)
        fits.cov_type = "HC0"
    set_covariance(fits, root)
    fits.df_test = robust_df(result, fits)


def set_covariance(fits: Fits, root: Floats) -> None:
    """Give a fit the covariance of a factor that may have any number of columns."""
    if fits.drift.any():
        # Perfectly predicted rows have no residuals, which would make them look certain.
        root = np.column_stack([root, _UNCERTAIN * fits.drift[0]])
    if root.shape[1] > len(root):
        root = np.asarray(np.linalg.qr(root.T, mode="r")).T
    fits.cov_root = np.pad(root, ((0, 0), (0, len(root) - root.shape[1])))[None]


def robust_df(result: Any, fits: Fits) -> Floats:
    """Return the degrees of freedom of the tests under a result's robust covariance."""
    estimated = fits.family.estimates_scale and not result.cov_type.startswith("fixed")
    df = getattr(result, "df_resid_inference", None) or fits.df_residual[0]
    return np.array([df if estimated or result.use_t else np.inf], dtype=float)
