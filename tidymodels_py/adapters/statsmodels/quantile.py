"""Quantile regression."""

from typing import Any

import numpy as np
import pandas as pd

from ...arrays import Floats
from ...fit_arrays import FitArrays
from ...stats.summaries import criteria
from .repeats import repeated
from .result_type import ResultType

# The most rows that the linear programme may hold.
_MOST_ROWS = 20_000


def _loss(residuals: Floats, tau: float) -> float:
    return float(np.sum(residuals * (tau - (residuals < 0))))


def _step_to_optimum(x: Floats, residuals: Floats, tau: float) -> Floats:
    """Return the step to an exact solution, or zeros if none is near.

    Only rows close to the plane can change sides, so the dual linear programme holds just those,
    and grows until the others do keep their signs (Portnoy and Koenker, 1997).
    """
    from scipy.optimize import linprog

    unit, norms = np.abs(residuals).mean() or 1.0, np.abs(x).mean(axis=0)
    norms, nearest = np.where(norms > 0, norms, 1), np.argsort(np.abs(residuals))
    size = 20 * x.shape[1]
    while size <= _MOST_ROWS:
        free, fixed = nearest[:size], nearest[size:]
        signs = tau - (residuals < 0)
        signs[free] = 0
        found = linprog(
            -residuals[free] / unit,
            A_eq=(x[free] / norms).T,
            b_eq=-(signs @ x) / norms,
            bounds=(tau - 1, tau),
        )
        if found.success:
            step = -found.eqlin.marginals * unit / norms
            if ((residuals - x @ step) * signs >= -1e-9 * unit).all():
                return step
        size = 4 * size if len(fixed) else _MOST_ROWS + 1
    return np.zeros(x.shape[1])


def _is_at_optimum(result: Any) -> bool:
    """Return whether reweighting, which only approaches the solution, came close enough."""
    x, tau = result.model.exog, result.q
    residuals = result.model.endog - x @ result.params
    gain = _loss(residuals, tau) - _loss(residuals - x @ _step_to_optimum(x, residuals, tau), tau)
    # This is the gap in squared standard errors.
    return not 2 * gain / (tau * (1 - tau) * result.sparsity) > 0.01


class Quantile(ResultType):
    """QuantReg, as quantreg's ``rq``, with statsmodels' kernel covariance."""

    worst_condition = 3e7  # statsmodels inverts X'X here, which squares the condition

    def repeat(self, x: Floats, held: Floats | None) -> Any:
        """The result does not keep its options, but its covariance shows which kind it is."""
        result, own, tau = self.source, self.source.model.exog, self.source.q
        pooled = x.shape[1] * tau * (1 - tau) * result.sparsity**2
        iid = np.isclose(np.sum(own @ result.cov_params() * own), pooled, rtol=1e-6, atol=0)
        return repeated(result, x, {"q": tau, "vcov": "iid" if iid else "robust"})

    def covariance(self, result: Any) -> Floats:
        """The sparsity is all that the kernel and bandwidth contribute."""
        return result.cov_params() * (self.source.sparsity / result.sparsity) ** 2

    def estimate(self) -> None:
        super().estimate()
        self.fits.df_test = self.fits.df_residual
        self.check_converged(_is_at_optimum(self.result))

    def finish_tidy(self, table: pd.DataFrame, effects: Any, level: float) -> pd.DataFrame:
        return super().finish_tidy(table, effects, level).assign(tau=float(self.source.q))

    def glance(self, fits: FitArrays) -> dict[str, Any]:
        result = self.result
        tau, rows = result.q, fits.nobs[0]
        # The likelihood of the asymmetric Laplace distribution, at its best scale.
        loss = np.float64(_loss(result.model.endog - result.model.exog @ result.params, tau))
        log_lik = rows * (np.log(tau * (1 - tau) * rows / loss) - 1)
        return {
            "tau": tau,
            **criteria(log_lik, fits.rank[0], rows),
            "df_residual": fits.df_residual,
            "nobs": rows,
        }
