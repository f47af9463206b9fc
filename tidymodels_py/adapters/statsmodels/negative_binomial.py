"""statsmodels' NegativeBinomial, which estimates the dispersion too."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...arrays import Floats
from ...fit_arrays import FitArrays, Status
from ...fitting.fitted import FormulaFits
from ...models import families
from ...models.glm import Glm
from ...models.links import Log
from ...models.negative_binomial import NegativeBinomial
from ...stats.summaries import criteria
from .covariances import covariance_of, warn_of_hc0
from .designs import ModelRows
from .edits import log_lik_of
from .outcomes import read_design
from .reconcile import checked_fit, estimates_of, says_converged
from .repeats import covariance_options, repeated
from .result_type import ResultType

_ALPHA_OF_1 = families.NegativeBinomial(Log(), alpha=1.0)


def _keep_alpha(fits: FitArrays, theirs: Floats) -> None:
    """Report the result's own alpha beside its own estimates, unless only alpha is off."""
    close = np.allclose(theirs, fits.extra["alpha"], rtol=1e-3, atol=1e-6)
    if theirs[0] > 0 and (close or fits.status[0] == Status.NOT_CONVERGED):
        fits.extra["alpha"] = theirs


@dataclass(frozen=True)
class Overdispersed(NegativeBinomial):
    """NB2, which is our own model. statsmodels calls the dispersion alpha."""

    glance_columns = f"{Glm.glance_columns} alpha theta"

    @classmethod
    def read(cls, result: Any) -> FormulaFits:
        method = result.model.loglike_method
        if method == "nb1":
            return LinearVariance.read(result)
        own = cls() if method == "nb2" else Geometric()
        design, positions, _ = read_design(ModelRows(result.model), own)
        theirs = estimates_of(result, positions)
        fitted = checked_fit(result, design, own, theirs)
        if method == "nb2" and np.array_equal(fitted.fits.coef[0], theirs.coef):
            _keep_alpha(fitted.fits, np.asarray(result.params)[-1:])
        return fitted


@dataclass(frozen=True)
class Geometric(Glm):
    """The GLM with an alpha of 1."""

    family: families.Family = _ALPHA_OF_1

    def glance(self, fits: FitArrays) -> dict[str, Any]:
        return {**super().glance(fits), "alpha": 1.0, "theta": 1.0}


class LinearVariance(ResultType):
    """NB1, whose variance is ``mean * (1 + alpha)``. It is not a GLM, so it has no deviance."""

    has_independent_residuals = True

    def __init__(self, source: Any) -> None:
        super().__init__(source, Geometric())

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
