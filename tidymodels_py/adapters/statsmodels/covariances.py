"""Give a checked fit the covariance that its statsmodels result was asked for."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...arrays import Floats, Ints, square_root
from ...covariance.sandwich import HC_TYPES, Sandwich
from ...data.values import Coded
from ...design.design import Design
from ...errors import FitWarning, UnsupportedModelError, warn
from ...fit_arrays import FitArrays
from ...fitting.fitted import FormulaFits
from ...stats.coefficients import covariance_root, dispersion, standard_errors, test_df
from .designs import on_all_rows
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


def sandwich_of(result: Any, design: Design, fits: FitArrays) -> Sandwich | None:
    """Return the nearest sandwich, or None if there is none."""
    kind = str(result.cov_type).upper()
    if kind in HC_TYPES:
        return Sandwich(kind if fits.model_type.has_leverage or kind == "HC1" else "HC0")
    if kind != "CLUSTER" or np.ndim(labels := result.cov_kwds["groups"]) != 1:
        return None
    codes, levels = pd.factorize(np.asarray(labels))
    codes = on_all_rows(design.sample.groups, codes, -1)
    return Sandwich("HC1", Coded("of the model", codes, list(levels)))


def _our_sandwich(result: Any, design: Design, fits: FitArrays) -> Floats | None:
    """Return the factor of the solvers' sandwich that is nearest to a result's, if there is one."""
    if (sandwich := sandwich_of(result, design, fits)) is None:
        return None
    own = fits.take(np.zeros(1, dtype=np.intp))
    sandwich.apply(design, own)
    return covariance_root(own)[0]


@dataclass(frozen=True, eq=False)
class ResultCovariance:
    """A result's robust covariance, for refits. It must be one that the solvers reproduce."""

    result: Any
    design: Design
    fits: FitArrays

    @property
    def sandwich(self) -> Sandwich | None:
        """The nearest of our own, which knows the clusters."""
        return sandwich_of(self.result, self.design, self.fits)

    def apply(self, design: Design, fits: FitArrays, n_jobs: int | None) -> None:
        """Give a refit the covariance, with the result's own choice between t and z."""
        theirs, sandwich = self.fits, self.sandwich
        ours = _our_sandwich(self.result, self.design, theirs)
        if (
            sandwich is None
            or ours is None
            or not _is_same(theirs, ours, covariance_root(theirs)[0], 1e-4)
        ):
            raise UnsupportedModelError(
                f"This result's {theirs.cov_type} covariance cannot be repeated on fewer rows. Use "
                "fit() with cov_type= or cluster=, or a result with the classical covariance."
            )
        sandwich.apply(design, fits, n_jobs)
        fits.cov_type = theirs.cov_type
        if not fits.model_type.estimates_scale:
            lost = theirs.nobs - fits.nobs if sandwich.cluster is None else 0
            fits.df_test = test_df(theirs) - lost


class DevianceScale:
    """statsmodels' ``scale="dev"``: the dispersion comes from the deviance."""

    def apply(self, design: Design, fits: FitArrays, n_jobs: int | None = None) -> None:
        """Give the fits that dispersion."""
        fits.pearson = fits.deviance


def _from_repeat(result: Any, fitted: FormulaFits, theirs: Estimates, basis: Floats) -> Floats:
    """Return the factor of the covariance that statsmodels gives on the columns of a basis."""
    design, fits, name = fitted.design, fitted.fits, type(result.model).__name__
    rows, cuts = design.sample.groups.order, int(fits.layout.auxiliary.sum())
    x, options = design.rows.dense(rows) @ basis, covariance_options(result)
    if cuts:  # what the intercept would take, the thresholds give up
        x, shift = x[:, 1:], np.tile(-basis[0, 1:], (cuts, 1))
        basis = np.block([[basis[1:, 1:], np.zeros((len(basis) - 1, cuts))], [shift, np.eye(cuts)]])
    else:
        basis = np.kron(np.eye(fits.layout.equations), basis).astype(float)
    if not fits.model_type.has_quadratic_deviance:
        estimated = ~np.isnan(fits.coef[0])
        start = np.linalg.solve(basis[estimated], fits.coef[0, estimated])
        if cuts:
            start[len(start) - cuts + 1 :] = np.log(np.diff(start[-cuts:]))
        if getattr(result.model, "loglike_method", None) == "nb2":
            start = np.append(start, max(fits.extra["alpha"][0], 1e-6))  # it cannot take 0
        options.update(start_params=start, method="newton", maxiter=0, disp=False)
    if name == "GLM":
        options["scale"] = dispersion(fits)[0]
    # The design's outcome lacks any level that no row has.
    again = repeated(result, x, options, endog=design.outcome.values[rows])
    size = basis.shape[1]
    return basis @ square_root(theirs.cov(again)[:size, :size])


def their_root(result: Any, fitted: FormulaFits, theirs: Estimates, sound: bool) -> Floats:
    """Return the factor of statsmodels' covariance: the result's own, if that can be trusted."""
    fits, size = fitted.fits, len(fitted.design.columns)
    estimated = ~np.isnan(fits.coef[0])
    kept = estimated[fits.layout.first_of_column]
    basis = better_basis(fitted.design, kept)
    if basis is None and sound:
        return theirs.root(result)
    return _from_repeat(result, fitted, theirs, np.eye(size) if basis is None else basis)


def _is_same(fits: FitArrays, ours: Floats, theirs: Floats, tolerance: float = 1e-6) -> bool:
    one, other = (standard_errors(replace(fits, cov_root=root[None])) for root in (ours, theirs))
    return np.allclose(one, other, rtol=tolerance, atol=0, equal_nan=True)


def warn_of_hc0(kind: str) -> None:
    """Say that a model without leverages has HC0 for the HC2 or HC3 that was asked for."""
    warn(FitWarning, f"{kind} needs leverages, which this model lacks, so the errors are HC0.")


def keep_robust(result: Any, fitted: FormulaFits, theirs: Estimates, sound: bool) -> None:
    """Give the fit a result's robust covariance. `sound` says that its estimates are the fit's."""
    fits, kind = fitted.fits, result.cov_type.upper()
    root = _our_sandwich(result, fitted.design, fits)
    # The solvers' factor keeps more digits, so it serves wherever it is the same covariance.
    mended = kind in _CORRECTED and not fits.model_type.has_quadratic_deviance
    if root is None or not (mended or (sound and _is_same(fits, root, theirs.root(result)))):
        root = their_root(result, fitted, theirs, sound)
    fits.cov_type = result.cov_type
    if fits.model_type.predicts_levels and kind in ("HC2", "HC3"):
        warn_of_hc0(kind)
        fits.cov_type = "HC0"
    set_covariance(fits, root)
    fits.df_test = robust_df(result, fits)


def set_covariance(fits: FitArrays, root: Floats) -> None:
    """Give a fit the covariance of a factor that may have any number of columns."""
    if fits.drift.any():
        # Perfectly predicted rows have no residuals, which would make them look certain.
        root = np.column_stack([root, _UNCERTAIN * fits.drift[0]])
    if root.shape[1] > len(root):
        root = np.asarray(np.linalg.qr(root.T, mode="r")).T
    fits.cov_root = np.pad(root, ((0, 0), (0, len(root) - root.shape[1])))[None]


def robust_df(result: Any, fits: FitArrays) -> Floats:
    """Return the degrees of freedom of the tests under a result's robust covariance."""
    estimated = fits.model_type.estimates_scale and not result.cov_type.startswith("fixed")
    df = getattr(result, "df_resid_inference", None) or fits.df_residual[0]
    return np.array([df if estimated or result.use_t else np.inf], dtype=float)
