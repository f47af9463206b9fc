"""Estimated marginal means: predictions on the reference grid."""

from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Bools, Floats, Ints, transposed
from ..callables.each_result import answered
from ..design.matrix import Rows, column_of
from ..groups import Groups
from ..stats.coefficients import test_df
from ..verbs.dispatch import generic
from .fitted_means import FittedMeans
from .on_grid import OnGrid, Variables
from .reference_grid import ReferenceGrid

# Log odds this much greater leave nothing to the other levels.
_OVERWHELMING = 1000.0
# With log odds beyond this, a probability is 0 or 1 but for rounding.
_AT_AN_END = 30.0


def _runaways(response: FittedMeans, x: Floats) -> tuple[Floats, Bools]:
    """Say where separation takes the predictions at (G, cells, columns) points.

    Return what to add to the (G, cells, M) linear predictors, and which of the (G, cells, L)
    predictions are left undetermined.
    """
    fits, shape = response.fits, x.shape[:2]
    runs = fits.layout.in_runs(np.eye(fits.layout.size)).reshape(*response.coef.shape[1:], -1)

    def limits(maps: Floats) -> Floats:
        slopes = np.einsum("gic,mck->gimk", x, maps).reshape(len(x), -1, fits.layout.size)
        found = fits.model_type.combination_limits(fits, response.fitted.design, slopes)
        return found.reshape(*shape, -1)

    if fits.level is None:
        return limits(runs), np.zeros((*shape, response.width), dtype=bool)
    # A level loses all its probability if another outruns it. The rest share the whole.
    runs = np.pad(runs, ((1, 0), (0, 0), (0, 0)))
    leads = limits(np.concatenate(runs[:, None] - runs)).reshape(*shape, len(runs), len(runs))
    present = (response.own >= 0)[:, None]
    beaten = ((leads == np.inf) & present[..., None]).any(axis=2) | ~present
    undetermined = (np.isnan(leads) & ~beaten[..., None]).any(axis=2) & ~beaten
    return np.where(beaten[..., 1:], -np.inf, _OVERWHELMING * beaten[..., :1]), undetermined


def _at_limits(response: FittedMeans, rows: Rows, shifts: Floats) -> dict[str, Floats]:
    """Predict with (rows, M) `shifts`. What they take to an end of its range has no error."""
    found = response.each(rows, shifts.T)
    ended = shifts.any(axis=1, keepdims=True) & ~(np.abs(found["eta"]) < _AT_AN_END)
    found["estimate"][ended] = np.abs(found["estimate"][ended].round())
    found["std_error"][ended] = found["eta_error"][ended] = np.nan
    return found


def _is_separated(response: FittedMeans) -> bool:
    return response.uncertain and bool(np.nan_to_num(response.fits.drift).any())


def _mean_probabilities(
    response: FittedMeans, x: Floats, offset: Floats, shares: Floats
) -> dict[str, Floats]:
    """Average each level's probability over the points of each cell."""
    count, cells, points, width = x.shape
    shifts, undetermined = np.zeros((count, 1, 1)), np.zeros((count, cells * points, 1), dtype=bool)
    if _is_separated(response):
        shifts, undetermined = _runaways(response, np.nan_to_num(x).reshape(count, -1, width))
    found = response.summarise(response.cell_means(x, offset, shares, transposed(shifts)))
    undetermined = undetermined.reshape(count, cells, points, -1) & (shares > 0)[..., None]
    found["estimate"] = estimate = np.where(undetermined.any(axis=2), np.nan, found["estimate"])
    if _is_separated(response):
        ended = np.minimum(estimate, 1 - estimate) < np.exp(-_AT_AN_END)
        estimate[ended], found["std_error"][ended] = np.abs(estimate[ended].round()), np.nan
    return found


class MarginalMeans(OnGrid):
    """The prediction in each cell of the grid."""

    def _on_grid(self, grid: ReferenceGrid, response: FittedMeans, origin: Ints | None) -> Any:
        if response.model_type.predicts_levels and grid.averaged:
            found = _mean_probabilities(response, *grid.points(response.fitted, origin))
        else:
            found = self._at_mean_rows(response, *grid.rows(response.fitted, origin))
        df = np.broadcast_to(test_df(response.fits)[:, None, None], found["estimate"].shape)
        return {"df": df} | found

    def _at_mean_rows(self, response: FittedMeans, x: Floats, offset: Floats) -> dict[str, Floats]:
        """Predict at the averages of the design's columns, which average the linear predictors."""
        count, cells, width = x.shape
        known = ~np.isnan(x).any(axis=2) & ~np.isnan(offset)
        groups = Groups(np.where(known, np.arange(count)[:, None], -1).ravel(), count)
        columns = [column_of(values) for values in np.nan_to_num(x).reshape(-1, width).T.copy()]
        rows = Rows(columns, groups, np.nan_to_num(offset).ravel())
        # An average with a cell that runs away does so too, however little the cell weighs.
        if _is_separated(response):
            shifts, undetermined = _runaways(response, np.nan_to_num(x))
            found = _at_limits(response, rows, shifts.reshape(count * cells, -1))
            found["estimate"][undetermined.reshape(count * cells, -1)] = np.nan
        else:
            found = response.each(rows)
        return {name: own.reshape(count, cells, -1) for name, own in found.items()}

    def _columns(
        self, index: int, response: FittedMeans, found: dict[str, Floats], level: float
    ) -> dict[str, Floats]:
        columns = super()._columns(index, response, found, level)
        return {name: found[name] for name in ("estimate", "std_error", "df")} | columns


@generic
def marginal_means(
    model: object, variable: Variables, by: Variables = None, *, conf_level: float = 0.95
) -> pd.DataFrame:
    """Return the mean at each level of a variable, adjusted for the others, as R's emmeans does.

    The levels of other factors weigh equally, and numbers are at their means; a number with only
    two values counts as a factor. The average is taken on the link's scale and shown on the
    outcome's, but a multinomial or ordinal model averages the probabilities themselves.
    `average_predictions` averages over the sample instead.

    Parameters
    ----------
    model : statsmodels result, Fit, Batch or bootstrap
        A bootstrap gives percentile intervals.
    variable, by : str, list or dict
        Columns of levels; or a dict of values to take columns at, such as ``{"age": [30, 50]}``.
        `by` may set the offset's column: ``{"years": 1000}`` gives rates per 1,000 years.
    conf_level : float
        The intervals' level. They are symmetric on the scale of the link.

    Returns
    -------
    DataFrame
        The columns of `by` and `variable`, then ``[y_level] estimate std_error df conf_low
        conf_high``. What the fit cannot estimate, as with an empty cell, is NaN.

    Examples
    --------
    >>> import tidymodels_py as tm
    >>> model = tm.fit(tm.datasets.mtcars(), "mpg ~ factor(cyl) + wt")
    >>> tm.marginal_means(model, "cyl").round(2)
       cyl  estimate  std_error  df  conf_low  conf_high
    0    4     23.68       1.04  28     21.54      25.81
    1    6     19.42       0.97  28     17.44      21.41
    2    8     17.61       0.90  28     15.76      19.46
    """
    return answered(
        model, "marginal_means", lambda own: MarginalMeans(own, variable, by).table(conf_level)
    )
