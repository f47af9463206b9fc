"""Place the estimates of a result that the solvers cannot check, with R's choice of terms."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...arrays import Bools, Floats, Ints, square_root
from ...design.design import Design
from ...errors import DataError, FitError
from ...fit_arrays import FitArrays, Status
from ...fitting.estimator import Estimator
from ...fitting.fitted import FormulaFits
from ...models.base import ModelType
from ...models.linear import LINEAR
from ...solvers.solve import solve
from ...stats.coefficients import standard_errors
from .covariances import covariance_of, set_covariance
from .edits import EDITED, was_edited
from .reconcile import solved
from .repeats import better_basis


def named_part(result: Any, design: Design, positions: Ints, model_type: ModelType) -> FormulaFits:
    """Return a part with the names, the rank and the aliased terms, for estimates to be put in."""
    if was_edited(result):
        raise DataError(f"{EDITED}. Fit the model again.")
    design, fits = solved(design, LINEAR)
    if fits.failed[0]:
        raise FitError(f"Cannot read {design.formula!r}: {fits.message[0]}")
    fits.model_type, fits.cov_type = model_type, type(result.model).__name__
    fits.df_test = np.array([np.inf])
    fits.deviance = fits.pearson = np.full(1, np.nan)  # least squares' are not this model's
    return FormulaFits(
        fits,
        design,
        Estimator(model_type),
        np.argsort(positions) + len(design.columns) - len(positions),
    )


def flag_unsettled(fits: FitArrays, converged: bool = True, step: Floats | None = None) -> None:
    """Flag a fit that says it stopped early, or whose next `step` is large beside its errors."""
    if step is not None:
        converged &= not (np.abs(step) > 1e-2 * standard_errors(fits)[0]).any()
    message = "statsmodels stopped before converging; allow more iterations or rescale the data."
    fits.flag(np.array([not converged]), Status.NOT_CONVERGED, message)


def _separated(part: FormulaFits) -> Floats | None:
    """If the outcome is separated, flag the fit and return coefficients that fit its limit."""
    fits = part.fits
    if not fits.model_type.can_separate:
        return None
    # Which rows can be predicted perfectly does not depend on their variances or correlations.
    plain = solve([part.design], fits.model_type, progress=False)[0]
    if plain.status[0] != Status.SEPARATION:
        return None
    fits.status, fits.message = plain.status, plain.message
    fits.limit, fits.drift = plain.limit, plain.drift
    return np.nan_to_num(plain.coef[0])


def _still_estimable(part: FormulaFits) -> Bools:
    """Return the columns that a separated fit's other rows can estimate."""
    design, groups = part.design, part.design.sample.groups
    moved = design.rows.dense(np.arange(len(groups.codes))) @ part.fits.drift[0]
    sample = replace(design.sample, groups=groups.keeping(np.abs(moved) < 1))
    return ~np.isnan(solve([replace(design, sample=sample)], LINEAR)[0].coef[0])


def _check_scales(part: FormulaFits, worst_condition: float) -> None:
    root = part.fits.root[0, ~np.isnan(part.fits.coef[0])]
    sizes = np.linalg.svd(root, compute_uv=False)
    if len(root) and sizes[0] > worst_condition * sizes[-1]:
        raise FitError(
            f"The columns of {part.design.formula!r} differ so much in scale that statsmodels' "
            "estimates cannot be trusted. Centre or rescale them, and fit again."
        )


@dataclass
class Reading:
    """A result, or its repeat without redundant columns, and the part that is to hold it."""

    result: Any
    part: FormulaFits
    #: The part's coefficients are ``held + basis @ params``.
    basis: Floats
    held: Floats
    #: A repeat that has only its covariance to give.
    precise: "Reading | None" = None

    @classmethod
    def of(
        cls,
        result: Any,
        design: Design,
        positions: Ints,
        model_type: ModelType,
        repeat: Callable[[Any, Floats, Floats | None], Any],
        worst_condition: float = 1e14,
    ) -> "Reading":
        """Read a result. `repeat` fits it to other columns, with a part of the predictor held.

        statsmodels' inverse drops directions without a sign past a condition of `worst_condition`.
        """
        part = named_part(result, design, positions, model_type)
        _check_scales(part, worst_condition)
        size, kept = len(positions), ~np.isnan(part.fits.coef[0])
        own = cls(result, part, np.eye(size)[positions], np.zeros(size))
        if (held := _separated(part)) is not None:
            kept &= _still_estimable(part)
            if not kept.any():
                return cls(result, part, np.zeros((size, 0)), held)
        if kept.all() and getattr(result, "cov_type", "nonrobust") == "nonrobust":
            return own
        if (basis := better_basis(part.design, kept)) is None:
            return own
        x = part.design.rows.dense(design.sample.groups.order)
        # Further out, statsmodels' links overflow.
        again = repeat(result, x @ basis, None if held is None else (x @ held).clip(-100, 100))
        reading = cls(again, part, basis, own.held if held is None else held)
        return replace(own, precise=reading) if kept.all() else reading

    def report(self, covariance: Callable[[Any], Floats] = covariance_of) -> None:
        """Put the result's estimates in the part, with the covariance that a function reads."""
        fits, size = self.part.fits, self.basis.shape[1]
        coef = self.held + self.basis @ np.asarray(self.result.params)[:size]
        if not np.isfinite(coef).all():
            formula = self.part.design.formula
            raise FitError(f"statsmodels' estimates of {formula!r} are not finite numbers.")
        fits.coef = np.where(np.isnan(fits.coef), np.nan, coef)
        source = self.precise or self
        set_covariance(fits, source.basis @ square_root(covariance(source.result)[:size, :size]))
