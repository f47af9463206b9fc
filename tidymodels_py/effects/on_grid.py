"""What marginal means and contrasts share: the results that each fit has on its grid."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ..arrays import Floats, Ints, distinct_rows
from ..errors import ArgumentError
from ..fitting.fitted import BatchFits
from ..tables.columns import Labels
from .at_values import Averaged
from .fitted_means import FittedMeans
from .quantity import Points
from .reference_grid import ReferenceGrid, chosen_axis

#: Columns by name, or with the values to take them at.
Variables: TypeAlias = Hashable | Iterable[Hashable] | Mapping[Hashable, Any]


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
        for own, fitted in zip(self.scenarios, model.by_formula, strict=True):
            if all(own.reads(name, given is not None) for name, given in chosen.items()):
                axes = [chosen_axis(own, name, given) for name, given in chosen.items()]
                aliased = np.asarray(fitted.fits.aliased_columns.any(axis=1))
                self.grids.append(ReferenceGrid(own, axes, aliased))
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
