"""`iia_test`: whether a multinomial model's odds depend on the other levels on offer."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..arrays import Floats, dot, transposed
from ..callables.each_result import answered
from ..comparison.statuses import Statuses, finished, listed_rows
from ..comparison.wald import whitening_of
from ..design.design import Design
from ..errors import UnsupportedModelError, public
from ..fit_arrays import FitArrays, Status
from ..fitting.fitted import BatchFits, FormulaFits
from ..fitting.result_index import TableRows
from ..stats.distributions import chi_squared_p
from ..tables.columns import Labels

# Of a variance. Below this share, the two fits' variances differ only by where they stopped.
_NOISE = 1e-7


def _without_level(design: Design, level: int) -> Design:
    """Return the design without the rows of each group's level number `level`."""
    outcome, local, groups = design.outcome, design.outcome.local, design.sample.groups
    assert local is not None
    testable = np.broadcast_to(local.counts > max(level, 2), groups.count)
    rows = (outcome.values != level) & testable[groups.codes]
    fewer = replace(
        outcome,
        values=outcome.values - (outcome.values > level),
        local=replace(local, table=np.delete(local.table, level, axis=1)),
    )
    return replace(design.on_rows(groups.keeping(rows)), outcome=fewer, changed=[])


def _remaining(fits: FitArrays, level: int) -> tuple[Floats, Floats]:
    """Return the coefficients and root for the odds of the other levels against their first."""
    rest = np.delete(np.eye(fits.layout.equations + 1)[:, 1:], level, axis=0)
    odds = np.kron(rest[1:] - rest[0], np.eye(fits.coef.shape[1] // fits.layout.equations))
    return np.nan_to_num(fits.coef) @ odds.T, odds @ fits.root


def _hausman(coef: Floats, root: Floats, fewer: FitArrays) -> tuple[Floats, Floats]:
    """Return the statistic and its degrees of freedom, in units of the restricted fit's errors."""
    scale = whitening_of(fewer)
    gap, full = scale @ (np.nan_to_num(fewer.coef) - coef)[..., None], scale @ root
    own = np.eye(coef.shape[1]) * ~np.isnan(fewer.coef)[:, None]
    values, vectors = np.linalg.eigh(own - full @ transposed(full))
    real = np.abs(values) > _NOISE
    real &= np.abs(values).max(axis=1, keepdims=True, initial=0) > 100 * _NOISE
    along, df = (transposed(vectors) @ gap)[..., 0], real.sum(axis=1) + 0 * fewer.rank
    return np.where(df > 0, dot(along, along / np.where(real, values, np.inf)), np.nan), df


def _check(model: BatchFits, fitted: FormulaFits) -> None:
    fits = fitted.fits
    if not fits.model_type.has_independent_alternatives:
        raise UnsupportedModelError(
            f"iia_test() needs a multinomial logit model, as from model='mnlogit'; got a "
            f"{fits.model_type}."
        )
    if fits.is_robust:
        raise UnsupportedModelError(
            f"Hausman's test holds only if the likelihood's own covariance is right, which a "
            f"{fits.cov_type} covariance denies. Fit the model without it."
        )
    if fits.layout.equations < 2 and not model.is_batch:
        raise UnsupportedModelError(
            f"iia_test() needs an outcome with three levels or more; {fitted.design.outcome.label} "
            "has two."
        )


def _table_rows(model: BatchFits, position: int) -> TableRows:
    fitted = model.by_formula[position]
    fits, local = fitted.fits, fitted.design.outcome.local
    assert local is not None
    levels = range(local.table.shape[1])
    statistic, df = np.full((2, len(fits), len(levels)), np.nan)
    few = np.broadcast_to(local.counts < 3, len(fits))
    own = Statuses.of(fits).marking(few, Status.FAILED, "The test needs three outcome levels.")
    each_test = [own] * len(levels)
    if not few.all():
        designs = [_without_level(fitted.design, level) for level in levels]
        whole = [_remaining(fits, level) for level in levels]
        for level, fewer in enumerate(
            fitted.estimator.refit(fits, designs, [coef for coef, _ in whole])
        ):
            statistic[:, level], df[:, level] = _hausman(*whole[level], fewer)
            each_test[level] = each_test[level].adding(fewer, "Without this level: ")
    columns = {
        "dropped": Labels(local.table, local.levels),
        "statistic": statistic,
        "df": df,
        "p_value": chi_squared_p(statistic, df),
    }
    return listed_rows(model, position, local.table >= 0, columns, Statuses.side_by_side(each_test))


@public
def iia_test(model: object) -> pd.DataFrame:
    """Test the independence of irrelevant alternatives, by Hausman and McFadden's (1984) method.

    The model is fitted again without the rows of each outcome level, the baseline included. If
    the odds among the other levels do not depend on that one, their coefficients stay put.

    Parameters
    ----------
    model : statsmodels result, Fit or Batch
        A multinomial logit model of three levels or more, with the classical covariance.

    Returns
    -------
    DataFrame
        ``dropped statistic df p_value fit_status fit_message``. A negative statistic, which the
        test can give, has p = 1. A model that gives each cell of its factors its own odds cannot
        move, so it has no degrees of freedom and NaN.

    Examples
    --------
    >>> import tidymodels_py as tm
    >>> model = tm.fit(tm.datasets.exposure(), "y ~ A + x1", model="mnlogit")
    >>> tm.iia_test(model)[["dropped", "statistic", "df", "p_value"]].round(2).tail(1)
       dropped  statistic  df  p_value
    3        4      -0.05   6      1.0
    """
    return answered(model, "iia_test", _table)


def _table(model: BatchFits) -> pd.DataFrame:
    for fitted in model.by_formula:
        _check(model, fitted)
    return finished(
        model, [_table_rows(model, position) for position in range(len(model.by_formula))]
    )
