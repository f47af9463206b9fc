"""Models of further types: what they add to the verbs, and how their own estimates are read."""

from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from ..arrays import Floats, Ints, square_root
from ..design.design import Design
from ..design.table import Table
from ..errors import ArgumentError, FitError
from ..families import LEAST_SQUARES, Family
from ..fits import Fits, Status
from ..model import Model, Part
from ..stats.coefficients import standard_errors
from .reconcile import covariance_of, single_model, solved, to_estimable


class Adapted(Model):
    """A single fit of a further type. A subclass says what differs from a GLM's tables."""

    #: Whether leverage, Cook's distance and prediction intervals are those of a GLM.
    has_influence: ClassVar[bool] = False

    @classmethod
    def of(cls, result: Any, part: Part) -> Self:
        """Return the model of one part, and warn if its status is not ok."""
        return single_model(cls, result, part)

    @property
    def fits(self) -> Fits:
        """The record of the one fit."""
        return self.parts[0].fits

    def summary(self) -> dict[str, Any]:
        """Return the values of `glance`, in order."""
        raise NotImplementedError

    def coefficient_table(self, table: pd.DataFrame, effects: Any, level: float) -> pd.DataFrame:
        """Return the table of `tidy`, given the usual one."""
        refuse_effects(effects)
        return table

    def row_values(self, columns: dict[str, Any], new: Table | None) -> dict[str, Any]:
        """Return the columns of `augment`, given the predictions and any linear residuals.

        `new` holds the rows, unless they are those of the fit.
        """
        if new is None and ".resid" not in columns:
            mean = columns.pop(".pred")
            resid = self.parts[0].design.outcome.values - mean
            rest = {".pred_class": columns.pop(".pred_class")} if ".pred_class" in columns else {}
            return {**columns, ".resid": resid, ".pred": mean, **rest}
        return columns

    def on_all_rows(self, values: Floats) -> Floats:
        """Put values of the fitted rows on all rows, with NaN for those that were dropped."""
        groups = self.parts[0].design.sample.groups
        result = np.full(len(groups.codes), np.nan)
        result[groups.order] = values
        return result


def refuse_effects(effects: Any) -> None:
    """Raise if `tidy` was given the option that only a mixed model has."""
    if effects is not None:
        raise ArgumentError("effects is an option for mixed models only.")


def criteria(log_lik: Any, parameters: Any, size: Any) -> dict[str, Any]:
    """Return ``log_lik``, ``aic`` and ``bic``."""
    aic, bic = (penalty * parameters - 2 * log_lik for penalty in (2, np.log(size)))
    return {"log_lik": log_lik, "aic": aic, "bic": bic}


def reported_part(
    result: Any,
    design: Design,
    positions: Ints,
    family: Family = LEAST_SQUARES,
    *,
    params: Floats | None = None,
    cov: Floats | None = None,
    df: float = np.inf,
    worst_condition: float = 1e14,
) -> Part:
    """Return a part that holds a result's own estimates, with aliased terms as R has them.

    `params` and `cov` replace the result's, and `df` is that of its tests. statsmodels' inverse
    drops directions without a sign once the design's condition passes `worst_condition`.
    """
    design, fits = solved(design, LEAST_SQUARES)  # for the names, the rank and the aliased terms
    if fits.failed[0]:
        raise FitError(f"Cannot read {design.formula!r}: {fits.message[0]}")
    kept, implied = ~np.isnan(fits.coef[0]), len(design.columns) - len(positions)
    own = np.flatnonzero(kept)[implied:]
    sizes = np.linalg.svd(fits.root[0, own], compute_uv=False)
    if len(own) and sizes[0] > worst_condition * sizes[-1]:
        raise FitError(
            f"The columns of {design.formula!r} differ so much in scale that statsmodels' "
            "estimates cannot be trusted. Centre or rescale them, and fit again."
        )
    mapping = to_estimable(design, fits)[:, implied:]
    cov = covariance_of(result) if cov is None else cov
    estimates = mapping @ np.asarray(result.params if params is None else params)[positions]
    if not np.isfinite(estimates).all():
        raise FitError(f"statsmodels' estimates of {design.formula!r} are not finite numbers.")
    fits.family, fits.coef = family, np.where(kept, estimates, np.nan)[None]
    fits.cov_root = square_root(mapping @ cov[np.ix_(positions, positions)] @ mapping.T)[None]
    fits.cov_type, fits.df_test = type(result.model).__name__, np.array([df], dtype=float)
    fits.deviance = fits.pearson = np.full(1, np.nan)  # least squares' are not this model's
    return Part(fits, design, np.argsort(positions) + implied)


def check_settled(part: Part, converged: bool = True, step: Floats | None = None) -> None:
    """Flag a fit that says it stopped early, or whose next `step` is large beside its errors."""
    if step is not None:
        spread = standard_errors(part.fits)[0, part.order]
        converged &= not (np.abs(step) > 1e-2 * spread).any()
    message = "statsmodels stopped before converging; allow more iterations or rescale the data."
    part.fits.flag(np.array([not converged]), Status.NOT_CONVERGED, message)
