"""`ph_test` and Schoenfeld's residuals: whether a Cox model's hazard ratios change with time."""

from typing import cast

import numpy as np
import pandas as pd

from ..arrays import Floats, Ints, diagonal, dot, transposed
from ..callables.each_result import answered
from ..comparison.statuses import Statuses, finished, listed_rows
from ..comparison.terms import present
from ..errors import DataError, check_choice, public
from ..fitting.fitted import BatchFits, FormulaFits
from ..models.cox import Cox
from ..solvers.partial_likelihood import Hazards, whitening
from ..stats.distributions import chi_squared_p
from ..stats.risk_sets import FollowUp
from ..tables.columns import Labels

TRANSFORMS = ("km", "rank", "identity", "log")
# With less than this share of its information to itself, a trend in time cannot be told apart.
_NO_TREND = 1e-9
# A column that adds less than this share of its information to the earlier ones adds only rounding.
_ROUNDING = 1e-13


@public
def ph_test(model: object, *, transform: str = "km") -> pd.DataFrame:
    """Test whether each term's hazard ratio is constant in time, as R's ``cox.zph`` does.

    These are score tests of a trend in the coefficients (Grambsch and Therneau, 1994). As in R,
    they use the model's own information, even if its errors are clustered.

    Parameters
    ----------
    model : Fit, Batch or statsmodels result
        A Cox model.
    transform : {"km", "rank", "identity", "log"}
        The scale of time on which the trend is a line. "km" is the share of rows that have failed,
        by Kaplan and Meier's estimate.

    Returns
    -------
    DataFrame
        ``term statistic df p_value fit_status fit_message``. The last row, ``GLOBAL``, tests all
        terms together. A small p-value speaks against proportional hazards.

    Examples
    --------
    >>> import pandas as pd
    >>> import tidymodels_py as tm
    >>> trial = pd.DataFrame({"weeks": [3, 5, 6, 8, 9, 12], "dose": [1, 4, 2, 1, 5, 3]})
    >>> tm.ph_test(tm.fit(trial, "Surv(weeks) ~ dose"))[["term", "df", "p_value"]].round(2)
         term  df  p_value
    0    dose   1     0.62
    1  GLOBAL   1     0.62
    """
    check_choice("transform", transform, TRANSFORMS)
    return answered(model, "ph_test", lambda fits: _table(fits, transform))


def _table(model: BatchFits, transform: str) -> pd.DataFrame:
    sections = []
    for position, fitted in enumerate(model.by_formula):
        design, fits = fitted.design, fitted.fits
        if not design.terms and not model.is_batch:
            raise DataError(f"{design.formula[:200]!r} has no terms to test.")
        statistic, df = _tests(fitted, _scaled_times(fitted, transform), model.n_jobs)
        names = [*(term.label for term in design.terms), "GLOBAL"]
        columns = {
            "term": Labels(np.arange(len(names)), names),
            "statistic": statistic,
            "df": df,
            "p_value": chi_squared_p(statistic, df),
        }
        listed = np.column_stack([present(design), np.ones(len(fits), dtype=bool)])
        statuses = Statuses.side_by_side([Statuses.of(fits)])
        sections.append(listed_rows(model, position, listed, columns, statuses))
    return finished(model, sections)


def _scaled_times(fitted: FormulaFits, transform: str) -> Floats:
    """Return the time of each row of the table, on the scale of the trend."""
    design, time = fitted.design, fitted.design.outcome.time
    assert time is not None
    groups = design.sample.weighted
    if transform == "identity":
        return time
    if transform == "log":
        if (time[groups.member & (design.outcome.values == 1)] <= 0).any():
            raise DataError("transform='log' needs events at times above 0; use 'km' or 'rank'.")
        return np.log(time)
    if transform == "rank":
        return pd.Series(time).groupby(groups.codes).rank().to_numpy()
    follow_up, result = FollowUp(design), np.zeros(len(time))
    for block in follow_up.blocks():
        sets = follow_up.read(block, stratified=False)
        sets.put(result, 1 - sets.survival_before())
    return result


def _tests(fitted: FormulaFits, times: Floats, n_jobs: int | None) -> tuple[Floats, Floats]:
    """Return the (G, terms + 1) statistics and their degrees of freedom."""
    design, fits = fitted.design, fitted.fits
    owner = design.term_of_column
    tested = [np.flatnonzero(owner == term) for term in range(len(design.terms))]
    tested.append(np.arange(len(owner)))  # all together
    statistic, df = np.zeros((2, len(fits), len(tested)))

    def test(ids: Ints, hazards: Hazards) -> None:
        sets, root = hazards.sets, fits.root[ids]
        trend = np.where(sets.event, times[sets.rows], 0)
        trend -= trend.sum(axis=1, keepdims=True) / sets.event.sum(axis=1, keepdims=True)
        trend = np.where(sets.event, trend, 0)
        score = dot(hazards.schoenfeld_residuals, trend * sets.weight).T
        # The trends' information, less what the constant coefficients take from it.
        own, shared = hazards.information(trend**2), hazards.information(trend) @ root
        information = own - shared @ transposed(shared)
        least = np.where(np.isfinite(fits.estimates[ids]), _ROUNDING * diagonal(own), np.inf)
        for place, columns in enumerate(tested):
            # Columns that are nearly alike, as powers of a year are, still have a trend each.
            block = np.s_[:, columns[:, None], columns]
            basis, kept = whitening(own[block], least[:, columns])
            left = transposed(basis) @ information[block] @ basis
            transform, kept = whitening(left, np.full(kept.shape, _NO_TREND))
            whitened = (score[:, None, columns] @ basis @ transform)[:, 0]
            statistic[ids, place], df[ids, place] = dot(whitened, whitened), kept.sum(axis=1)

    cast(Cox, fits.model_type).visit(fits, design, test, n_jobs)
    return np.where(df > 0, statistic, np.nan), df


def scaled_schoenfeld_residuals(fitted: FormulaFits) -> Floats:
    """Return the (columns, rows) estimates of each coefficient that the single events give.

    Their trend over time is that of the coefficient. A row that is no event gets NaN.
    """
    design, fits = fitted.design, fitted.fits
    result = np.full((len(design.columns), len(design.outcome.values)), np.nan)

    def scale(ids: Ints, hazards: Hazards) -> None:
        sets, root = hazards.sets, fits.root[ids]
        moves = root @ transposed(root) @ hazards.schoenfeld_residuals.swapaxes(0, 1)
        moves *= sets.event_weight.sum(axis=1)[:, None, None]
        values = (fits.estimates[ids, :, None] + moves).swapaxes(0, 1)
        sets.put(result, np.where(sets.event, values, np.nan))

    cast(Cox, fits.model_type).visit(fits, design, scale, fitted.estimator.n_jobs)
    return result
