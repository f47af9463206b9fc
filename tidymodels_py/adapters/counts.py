"""The reader for statsmodels' NegativeBinomial, which estimates the dispersion too."""

from typing import Any

import numpy as np

from ..arrays import Floats, Ints
from ..columns.core import GLANCE
from ..design.design import Design
from ..families import NegativeBinomial
from ..fits import Status
from ..links import Log, Mean
from ..solvers.prediction import linear_predictors
from ..stats.summaries import summaries
from .adapted import Adapted, criteria
from .covariances import covariance_of, warn_of_hc0
from .designs import ModelRows
from .edits import log_lik_of
from .outcomes import read_design
from .readings import Reading, flag_unsettled
from .reconcile import estimates_of, reconciled_part, says_converged, solved
from .repeats import covariance_options, repeated


def _best_alpha(y: Floats, mean: Mean) -> float:
    """Return the most likely alpha for these means. Without overdispersion it is next to 0."""
    from scipy.optimize import minimize_scalar

    values, counts = np.unique(y, return_counts=True)

    def loss(log_alpha: float) -> float:
        family = NegativeBinomial(Log(), alpha=np.exp(log_alpha))
        return family.loss(y, mean).sum() - 2 * family.constant(values, counts, None).sum()

    bounds = np.log([1e-6 / max(y.mean(), 1), 1e6])
    return float(np.exp(minimize_scalar(loss, bounds=bounds, options={"xatol": 1e-7}).x))


def _settled_family(design: Design, alpha: float, start: Floats) -> NegativeBinomial:
    """Alternate between the coefficients and alpha; statsmodels' search often stops short."""
    rows, own = design.sample.groups.order, alpha
    for _ in range(25):
        fits = solved(design, NegativeBinomial(Log(), alpha=alpha), start)[1]
        if fits.failed[0]:
            break
        mean = Log().inverse(linear_predictors(design.rows, fits)[0][rows, 0])
        before, start = alpha, fits.coef[0]
        alpha = _best_alpha(design.outcome.values[rows], mean)
        if abs(alpha - before) < 1e-3 * (alpha + 1e-2 / max(mean.value.mean(), 1)):
            alpha = own if before == own else alpha  # a sound result keeps its own
            break
    return NegativeBinomial(Log(), alpha=alpha)


class Overdispersed(Adapted):
    """NB2 and its geometric case, as MASS's ``glm.nb``: inference holds alpha at its estimate."""

    has_influence = True

    @classmethod
    def read(cls, result: Any) -> Adapted:
        family, method = NegativeBinomial(Log()), result.model.loglike_method
        design, positions, _ = read_design(ModelRows(result.model), family)
        if method == "nb1":
            return LinearVariance.read(result, design, positions)
        theirs = estimates_of(result, positions)
        if method == "nb2":
            alpha = float(result.params[-1])
            family = _settled_family(design, alpha if 0 < alpha < 1e6 else 1.0, theirs.coef)
        return cls.of(result, reconciled_part(result, design, family, theirs))

    def summary(self) -> dict[str, Any]:
        fits, values = self.fits, summaries(self.fits)
        assert isinstance(fits.family, NegativeBinomial)
        alpha, estimated = fits.family.alpha, self.source.model.loglike_method == "nb2"
        if estimated and fits.status[0] == Status.NOT_CONVERGED:
            alpha = self.source.params[-1]
        values.update(criteria(values["log_lik"], fits.rank + estimated, fits.nobs))
        return {**{n: values[n] for n in GLANCE["glm"].split()}, "alpha": alpha, "theta": 1 / alpha}


def _repeat(result: Any, x: Floats, held: Floats | None) -> Any:
    return repeated(result, x, {**covariance_options(result), "maxiter": 500, "disp": False}, held)


class LinearVariance(Adapted):
    """NB1, whose variance is ``mean * (1 + alpha)``. It is not a GLM, so it has no deviance."""

    @classmethod
    def read(cls, result: Any, design: Design, positions: Ints) -> Adapted:
        reading = Reading.of(result, design, positions, NegativeBinomial(Log()), _repeat)
        fits, kind = reading.part.fits, result.cov_type.upper()
        if kind in ("HC2", "HC3"):
            warn_of_hc0(kind)
        correction = fits.nobs[0] / fits.df_residual[0] if kind == "HC1" else 1
        reading.report(lambda own: covariance_of(own) * correction)
        flag_unsettled(fits, says_converged(reading.result))
        return cls.of(result, reading.part, reading.result)

    def summary(self) -> dict[str, Any]:
        fits, result = self.fits, self.result
        return {
            **criteria(log_lik_of(result), fits.rank[0] + 1, fits.nobs[0]),
            "df_residual": fits.df_residual,
            "nobs": fits.nobs,
            "alpha": result.params[-1],
        }
