"""The reader for quantile regression."""

from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..families import LEAST_SQUARES
from .adapted import Adapted, check_settled, criteria, reported_part
from .designs import ModelRows
from .outcomes import read_design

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


class Quantile(Adapted):
    """QuantReg, as quantreg's ``rq``, with statsmodels' kernel covariance."""

    @classmethod
    def read(cls, result: Any) -> "Quantile":
        model, tau, params = result.model, result.q, np.asarray(result.params)
        design, positions, _ = read_design(ModelRows(model), LEAST_SQUARES)
        # statsmodels only approaches the solution, by reweighting.
        residuals, converged = model.endog - model.exog @ params, True
        if np.isfinite(residuals).all():
            step = _step_to_optimum(model.exog, residuals, tau)
            gain = _loss(residuals, tau) - _loss(residuals - model.exog @ step, tau)
            # This is the gap in squared standard errors. Where several solutions are as good,
            # the step may be long without any gain, and the result's own stands.
            converged = not 2 * gain / (tau * (1 - tau) * result.sparsity) > 0.01
            if converged and (np.abs(step) <= 0.5 * np.asarray(result.bse)).all():
                params = params + step
        # statsmodels inverts X'X here, which squares the condition.
        part = reported_part(
            result, design, positions, params=params, df=result.df_resid, worst_condition=3e7
        )
        check_settled(part, converged)
        return cls.of(result, part)

    def coefficient_table(self, table: pd.DataFrame, effects: Any, level: float) -> pd.DataFrame:
        return super().coefficient_table(table, effects, level).assign(tau=float(self.source.q))

    def summary(self) -> dict[str, Any]:
        fits, tau, model = self.fits, self.source.q, self.source.model
        coef, rows = np.nan_to_num(fits.coef[0, self.parts[0].order]), fits.nobs[0]
        # The likelihood of the asymmetric Laplace distribution, at its best scale.
        loss = np.float64(_loss(model.endog - model.exog @ coef, tau))
        log_lik = rows * (np.log(tau * (1 - tau) * rows / loss) - 1)
        return {
            "tau": tau,
            **criteria(log_lik, fits.rank[0], rows),
            "df_residual": fits.df_residual,
            "nobs": rows,
        }
