"""Estimated marginal means: predictions on the reference grid."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ..arrays import Bools, Floats, Ints, distinct_rows, transposed
from ..callables.each_result import answered
from ..design.matrix import Rows, column_of
from ..errors import ArgumentError
from ..fitting.fitted import BatchFits
from ..groups import Groups
from ..stats.coefficients import test_df
from ..tables.columns import Labels
from ..verbs.dispatch import generic
from .at_values import Averaged
from .fitted_means import FittedMeans
from .quantity import Points
from .reference_grid import ReferenceGrid, chosen_axis
from .scenarios import Scenarios

#: Columns by name, or with the values to take them at.
Variables: TypeAlias = Hashable | Iterable[Hashable] | Mapping[Hashable, Any]
# Log odds this much greater leave nothing to the other levels.
_OVERWHELMING = 1000.0
# With log odds beyond this, a probability is 0 or 1 but for rounding.
_AT_AN_END = 30.0


def _reads(scenarios: Scenarios, name: str, has_values: bool) -> bool:
    return name in scenarios.predictors or (has_values and scenarios.moves_offset(name))


class OnGrid(Averaged):
    """A quantity of the reference grid of `by` and `variable`. A formula without them has none."""

    why_missing = (
        "the fit cannot estimate them. A combination of levels has no rows, a term is aliased, a "
        "value is a level that its group lacks, or separation leaves them undetermined."
    )

    def __init__(self, model: BatchFits, variable: Variables, by: Variables = None) -> None:
        super().__init__(model, None)
        self.by = {} if by is None else self._read_columns("by", by, offsets=True)
        self.variables = self._read_columns("variable", variable)
        if both := self.by.keys() & self.variables.keys():
            raise ArgumentError(f"{both.pop()} is in both variable and by; leave it out of one.")
        chosen, self.grids = self.by | self.variables, list[ReferenceGrid | None]()
        for own in self.scenarios:
            if all(_reads(own, name, given is not None) for name, given in chosen.items()):
                axes = [chosen_axis(own, name, given) for name, given in chosen.items()]
                self.grids.append(ReferenceGrid(own, axes))
            else:
                self.grids.append(None)
        self._list_points()

    def _cells(self, grid: ReferenceGrid) -> Ints:
        """Return for each result the (results, 1 or 2) cells of the grid that it is about."""
        return np.arange(grid.cells)[:, None]

    def _shown_columns(self) -> list[str]:
        return [*self.by, *self.variables]

    def _list_points(self) -> None:
        """List the results that each fit has. One that has none keeps a row of NaN."""
        self.points, frames, results, start = [], [], [], 0
        #: For each formula and point, the (cells, axes) positions among the axes' labels.
        self.positions: list[Ints] = []
        for fitted, grid in zip(self.model.by_formula, self.grids, strict=True):
            shown = np.zeros((len(fitted.fits), 0, 1, len(self.by) + len(self.variables)), np.intp)
            if grid is not None:
                places = np.unravel_index(self._cells(grid), [axis.size for axis in grid.axes])
                pairs = zip(grid.axes, places, strict=True)
                shown = np.stack([axis.shown[:, place] for axis, place in pairs], axis=-1)
            listed = (shown >= 0).all(axis=(2, 3)) & ~fitted.fits.failed[:, None]
            group, result = np.nonzero(np.column_stack([listed, ~listed.any(axis=1)]))
            result[result == listed.shape[1]] = -1
            shown = np.pad(shown, ((0, 0), (0, 1), (0, 0), (0, 0)), constant_values=-1)
            self.positions.append(shown[group, result])
            distinct, row = distinct_rows(np.column_stack([result, shown[group, result, 0]]))
            frames.append(self._frame(grid, distinct[:, 1:]))
            results.append(distinct[:, 0])
            self.points.append(Points(group, start + row))
            start += len(distinct)
        # The blank row of a formula without the variable must not decide the columns' types.
        filled = [frame.dropna(axis=1, how="all") for frame in frames]
        self.frame = pd.concat(filled, ignore_index=True).reindex(columns=frames[0].columns)
        #: For each row of `frame`, its position among its fit's results, or -1.
        self.result = np.concatenate(results)
        self._arrange()

    def _frame(self, grid: ReferenceGrid | None, positions: Ints) -> pd.DataFrame:
        columns = {
            name: Labels(positions[:, i], [] if grid is None else grid.axes[i].labels).expand()
            for i, name in enumerate(self._shown_columns())
        }
        return pd.DataFrame(columns, index=pd.RangeIndex(len(positions)))

    def _on_grid(self, grid: ReferenceGrid, response: FittedMeans, origin: Ints | None) -> Any:
        """Return each fit's results, as (fits, results, own levels) arrays by name."""
        raise NotImplementedError

    def _measure(
        self, index: int, response: FittedMeans, points: Points, origin: Ints | None
    ) -> dict[str, Floats]:
        result, grid = self.result[points.row], self.grids[index]
        asked = (points.group >= 0) & (result >= 0)
        blank = np.full((len(asked), response.width), np.nan)
        found = {name: blank.copy() for name in ("estimate", "std_error", "df")}
        if grid is not None and asked.any():
            for name, values in self._on_grid(grid, response, origin).items():
                found[name] = blank.copy()
                found[name][asked] = values[points.group[asked], result[asked]]
        self._report(int(np.isnan(found["estimate"][asked, 0]).sum()), response.fitted)
        return found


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
