"""statsmodels' NegativeBinomial, which estimates the dispersion too."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...arrays import Floats
from ...design.design import Design
from ...fit_arrays import FitArrays, Status
from ...fitting.fitted import FormulaFits
from ...models.families import NegativeBinomial
from ...models.glm import Glm
from ...models.links import Log, Mean
from ...stats.fitted import linear_predictors
from ...stats.summaries import criteria
from .covariances import covariance_of, warn_of_hc0
from .designs import ModelRows
from .edits import log_lik_of
from .outcomes import read_design
from .reconcile import checked_fit, estimates_of, says_converged, solved
from .repeats import covariance_options, repeated
from .result_type import ResultType


def _best_alpha(y: Floats, mean: Mean) -> float:
    """Return the most likely alpha for these means. Without overdispersion it is next to 0."""
    from scipy.optimize import minimize_scalar

    values, counts = np.unique(y, return_counts=True)

    def loss(log_alpha: float) -> float:
        family = NegativeBinomial(Log(), alpha=np.exp(log_alpha))
        return (
            family.deviance(y, mean).sum()
            - 2 * family.constant(values, counts.astype(float), None).sum()
        )

    bounds = np.log([1e-6 / max(y.mean(), 1), 1e6])
    return float(np.exp(minimize_scalar(loss, bounds=bounds, options={"xatol": 1e-7}).x))


def _settled_family(design: Design, alpha: float, start: Floats) -> NegativeBinomial:
    """Alternate between the coefficients and alpha; statsmodels' search often stops short."""
    rows, own = design.sample.groups.order, alpha
    for _ in range(25):
        fits = solved(design, Glm(NegativeBinomial(Log(), alpha=alpha)), start)[1]
        if fits.failed[0]:
            break
        mean = Log().inverse(linear_predictors(design.rows, fits)[0][rows, 0])
        before, start = alpha, fits.coef[0]
        alpha = _best_alpha(design.outcome.values[rows], mean)
        if abs(alpha - before) < 1e-3 * (alpha + 1e-2 / max(mean.value.mean(), 1)):
            alpha = own if before == own else alpha  # a sound result keeps its own
            break
    return NegativeBinomial(Log(), alpha=alpha)


@dataclass(frozen=True)
class Overdispersed(Glm):
    """NB2 and its geometric case, as MASS's ``glm.nb``: inference holds alpha at its estimate."""

    family: NegativeBinomial
    #: The result's own alpha, if it estimated one.
    their_alpha: float | None = None

    can_refit = False

    @classmethod
    def read(cls, result: Any) -> FormulaFits:
        own, method = cls(NegativeBinomial(Log())), result.model.loglike_method
        if method == "nb1":
            return LinearVariance.read(result)
        design, positions, _ = read_design(ModelRows(result.model), own)
        theirs = estimates_of(result, positions)
        if method == "nb2":
            alpha = float(result.params[-1])
            own = cls(
                _settled_family(design, alpha if 0 < alpha < 1e6 else 1.0, theirs.coef), alpha
            )
        return checked_fit(result, design, own, theirs)

    def glance(self, fits: FitArrays) -> dict[str, Any]:
        alpha, parameters = self.family.alpha, fits.rank + (self.their_alpha is not None)
        if self.their_alpha is not None and fits.status[0] == Status.NOT_CONVERGED:
            alpha = self.their_alpha
        values = super().glance(fits) | criteria(self.log_lik(fits), parameters, fits.nobs)
        return {**values, "alpha": alpha, "theta": 1 / alpha}


class LinearVariance(ResultType):
    """NB1, whose variance is ``mean * (1 + alpha)``. It is not a GLM, so it has no deviance."""

    has_independent_residuals = True

    def __init__(self, source: Any) -> None:
        super().__init__(source, Glm(NegativeBinomial(Log())))

    def repeat(self, x: Floats, held: Floats | None) -> Any:
        options = {**covariance_options(self.source), "maxiter": 500, "disp": False}
        return repeated(self.source, x, options, held)

    def covariance(self, result: Any) -> Floats:
        kind = self.source.cov_type.upper()
        if kind in ("HC2", "HC3"):
            warn_of_hc0(kind)
        correction = self.fits.nobs[0] / self.fits.df_residual[0] if kind == "HC1" else 1
        return covariance_of(result) * correction

    def estimate(self) -> None:
        super().estimate()
        self.check_converged(says_converged(self.result))

    def glance(self, fits: FitArrays) -> dict[str, Any]:
        result = self.result
        return {
            **criteria(log_lik_of(result), fits.rank[0] + 1, fits.nobs[0]),
            "df_residual": fits.df_residual,
            "nobs": fits.nobs,
            "alpha": result.params[-1],
        }
