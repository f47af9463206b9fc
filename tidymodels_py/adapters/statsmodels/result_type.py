"""The type of a result whose estimates the solvers cannot check, with R's choice of terms."""

from typing import Any

import numpy as np

from ...arrays import Bools, Floats, square_root
from ...data.table import Table
from ...design.design import Design
from ...design.matrix import Rows
from ...errors import ArgumentError, DataError, FitError
from ...fit_arrays import FitArrays, Status
from ...fitting.estimator import Estimator
from ...fitting.fitted import FormulaFits
from ...models.base import ModelType
from ...models.linear import LINEAR
from ...solvers.solve import solve
from ...stats.coefficients import standard_errors
from ...stats.fitted import NewRows, RowOptions
from .covariances import covariance_of, set_covariance
from .designs import ModelRows
from .edits import EDITED, was_edited
from .outcomes import read_design
from .reconcile import STOPPED_EARLY, solved
from .repeats import better_basis, covariance_options, repeated

#: What such a type has in common with the model of its mean.
_SHARED = ("link", "ratio_name", "plotted_residuals", "predicts_probability", "weight_means")


class ResultType(ModelType):
    """The type of one result. `result` gives the numbers: the `source`, or its repeat."""

    can_refit = False
    has_information = False
    has_independent_residuals = False
    #: Past this condition of the columns, statsmodels' inverse drops directions without a sign.
    worst_condition = 1e14

    def __init__(self, source: Any, mean_model: ModelType = LINEAR, **how: Any) -> None:
        """Find the names, the rank and the aliased terms. `how` goes to `read_design`."""
        self.source, self.result, self.mean_model = source, source, mean_model
        vars(self).update({name: getattr(mean_model, name) for name in _SHARED})
        design, self.positions, self.y_level = read_design(
            ModelRows(source.model), mean_model, **how
        )
        if was_edited(source):
            raise DataError(f"{EDITED}. Fit the model again.")
        self.design, self.fits = solved(design, LINEAR)
        if self.fits.failed[0]:
            raise FitError(f"Cannot read {design.formula!r}: {self.fits.message[0]}")
        self.fits.model_type, self.fits.cov_type = self, type(source.model).__name__
        self.fits.df_test = np.array([np.inf])
        self.fits.deviance = self.fits.pearson = np.full(1, np.nan)  # those were least squares'

    @classmethod
    def read(cls, source: Any) -> FormulaFits:
        """Return a result's fit."""
        own = cls(source)
        own.estimate()
        order = np.argsort(own.positions) + len(own.design.columns) - len(own.positions)
        return FormulaFits(own.fits, own.design, Estimator(own.mean_model), order, own.y_level)

    def repeat(self, x: Floats, held: Floats | None) -> Any:
        """Fit the model to other columns, with `held` added to the linear predictor."""
        return repeated(self.source, x, covariance_options(self.source), held)

    def covariance(self, result: Any) -> Floats:
        """Return the covariance of the source, or of its repeat."""
        return covariance_of(result)

    def estimate(self) -> None:
        """Fill `fits`, from a repeat if some columns cannot be estimated or nearly so."""
        self._check_scales()
        kept, held = ~np.isnan(self.fits.coef[0]), self._separated()
        if held is not None:
            kept &= self._still_estimable()
        #: The coefficients are ``held + basis @ result.params``.
        self.basis = np.eye(len(kept))[self.positions]
        self.held = np.zeros(len(kept)) if held is None else held
        again, basis = self.source, self.basis
        suspect = not kept.all() or getattr(self.source, "cov_type", "nonrobust") != "nonrobust"
        if held is not None and not kept.any():
            basis = np.zeros((len(kept), 0))
        elif suspect and (better := better_basis(self.design, kept)) is not None:
            x, basis = self.design.rows.dense(self.design.sample.groups.order), better
            # Further out, statsmodels' links overflow.
            again = self.repeat(x @ basis, None if held is None else (x @ held).clip(-100, 100))
        if not kept.all():  # else a repeat has only its more precise covariance to give
            self.result, self.basis = again, basis
        size = basis.shape[1]
        set_covariance(self.fits, basis @ square_root(self.covariance(again)[:size, :size]))
        self.set_coefficients(self.result.params)

    def set_coefficients(self, params: Floats) -> None:
        """Put estimates for the columns of `result` in `fits`."""
        coef = self.held + self.basis @ np.asarray(params)[: self.basis.shape[1]]
        if not np.isfinite(coef).all():
            formula = self.design.formula
            raise FitError(f"statsmodels' estimates of {formula!r} are not finite numbers.")
        self.fits.coef = np.where(np.isnan(self.fits.coef), np.nan, coef)

    def check_converged(self, converged: bool = True, step: Floats | None = None) -> None:
        """Flag a fit that says it stopped early, or whose next `step` is large for its errors."""
        if step is not None:
            converged &= not (np.abs(step) > 1e-2 * standard_errors(self.fits)[0]).any()
        self.fits.flag(np.array([not converged]), Status.NOT_CONVERGED, STOPPED_EARLY)

    def _check_scales(self) -> None:
        sizes = np.linalg.svd(self.fits.root[0, ~np.isnan(self.fits.coef[0])], compute_uv=False)
        if len(sizes) and sizes[0] > self.worst_condition * sizes[-1]:
            raise FitError(
                f"The columns of {self.design.formula!r} differ so much in scale that statsmodels' "
                "estimates cannot be trusted. Centre or rescale them, and fit again."
            )

    def _separated(self) -> Floats | None:
        """If the outcome is separated, flag the fit and return coefficients that fit its limit."""
        if not self.mean_model.can_separate:
            return None
        # Which rows can be predicted perfectly does not depend on their variances or correlations.
        plain = solve([self.design], self.mean_model, progress=False)[0]
        if plain.status[0] != Status.SEPARATION:
            return None
        self.fits.status, self.fits.message = plain.status, plain.message
        self.fits.limit, self.fits.drift = plain.limit, plain.drift
        return np.nan_to_num(plain.coef[0])

    def _still_estimable(self) -> Bools:
        """Return the columns that a separated fit's other rows can estimate."""
        design, groups = self.design, self.design.sample.groups
        moved = design.rows.dense(np.arange(len(groups.codes))) @ self.fits.drift[0]
        others = design.on_rows(groups.keeping(np.abs(moved) < 1))
        return ~np.isnan(solve([others], LINEAR)[0].coef[0])

    def __str__(self) -> str:
        name = type(self.source.model).__name__
        return f"{self.mean_model} ({name})" if self.has_own_scale else name

    def augment(
        self, fits: FitArrays, design: Design, rows: Rows, options: RowOptions, new: NewRows | None
    ) -> dict[str, Any]:
        if options.interval == "prediction":
            raise ArgumentError(
                f"interval='prediction' is not defined for {fits.cov_type}; use 'confidence'."
            )
        return self.row_values(super().augment(fits, design, rows, options, new), new and new.table)

    @property
    def has_own_scale(self) -> bool:
        return self.mean_model.has_own_scale

    def row_values(self, columns: dict[str, Any], new: Table | None) -> dict[str, Any]:
        """Return the columns of `augment`, given the usual ones and any `new` rows."""
        return columns
