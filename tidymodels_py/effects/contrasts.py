"""Differences between marginal means, on the scale of the link."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Bools, Floats, Ints, distinct_rows, transposed
from ..callables.each_result import answered
from ..data.resampling_limits import check_memory
from ..errors import ArgumentError, check_choice
from ..fit_arrays import Status
from ..fitting.fitted import BatchFits, FormulaFits
from ..stats import adjust
from ..stats.coefficients import wald
from ..stats.combinations import delta_method
from ..stats.distributions import critical_value
from ..tables.columns import Labels
from ..verbs.dispatch import generic
from .fitted_means import FittedMeans
from .on_grid import OnGrid, Variables
from .quantity import Points
from .reference_grid import ReferenceGrid


class LinkScale(FittedMeans):
    """A fit's linear predictors: one, or each level's against the baseline of a multinomial."""

    def __init__(
        self, fitted: FormulaFits, n_jobs: int | None = -1, uncertain: bool = True
    ) -> None:
        super().__init__(fitted, n_jobs, uncertain)
        self.width = 1 if self.levels_of(fitted) is None else self.fits.layout.equations
        self.own = np.maximum(self.own[:, 1:] - 1, -1)

    @staticmethod
    def levels_of(fitted: FormulaFits) -> Sequence[Any] | None:
        return fitted.fits.levels[1:] if fitted.fits.level is not None else None

    def jacobian(self, x: Floats) -> Floats:
        """Turn (fits, m, columns) differences of rows into (fits, m * width, K) slopes."""
        layout = self.fits.layout
        equation = np.arange(layout.size) // layout.width if self.width > 1 else 0
        own = (equation == np.arange(self.width)[:, None]) & ~layout.auxiliary
        return (x[:, :, None, layout.column] * own).reshape(len(x), -1, layout.size)

    def not_estimable(self, x: Floats) -> Bools:
        """Return which of (fits, m, columns) differences rest on an aliased term."""
        if self.dependencies is None:
            return np.zeros(x.shape[:2], dtype=bool)
        broken = self.dependencies.broken(np.arange(len(x)), transposed(x), slice(None))
        parts = self.fitted.design.parts
        if parts.absorbed or parts.strata is not None:  # which may alias a column all by themselves
            broken |= ((x != 0) & self.fits.aliased_columns[:, None]).any(axis=2)
        return broken


class Contrasts(OnGrid):
    """Later levels of one variable against earlier ones, in each cell of `by`."""

    response_type = LinkScale
    gives_means = False
    absent = np.nan

    def __init__(
        self,
        model: BatchFits,
        variable: Variables,
        by: Variables = None,
        method: str = "pairwise",
        exponentiate: bool = False,
        p_adjust: str | None = "auto",
    ) -> None:
        check_choice("method", method, ["pairwise", "baseline", "consecutive"])
        check_choice("p_adjust", p_adjust, [None, "auto", "tukey", *adjust.METHODS])
        if p_adjust == "auto":
            p_adjust = "tukey" if method == "pairwise" else None
        if p_adjust == "tukey" and method != "pairwise":
            raise ArgumentError("Tukey's adjustment is for method='pairwise'; try 'holm'.")
        self.method, self.exponentiate, self.p_adjust = method, exponentiate, p_adjust
        super().__init__(model, variable, by)

    def _shown_columns(self) -> list[str]:
        return list(self.by)

    def _cells(self, grid: ReferenceGrid) -> Ints:
        (name, given), *more = self.variables.items()
        if more or (given is not None and len(given[1]) < 2):
            raise ArgumentError(
                f"contrasts() compares two or more values of one variable, such as {name}; "
                "put other columns in by."
            )
        parts = grid.design.parts
        if any(name in own.columns for own in (*parts.absorbed, parts.strata) if own is not None):
            raise ArgumentError(
                f"{name} is also absorbed or a stratum, so the coefficients are not all that "
                "differs between its levels. Make it a term alone."
            )
        size = grid.axes[-1].size
        later = np.arange(1, size)
        earlier = later - 1 if self.method == "consecutive" else 0 * later
        if self.method == "pairwise":
            numbers = len(grid.mean_offset) * grid.cells * size * len(grid.design.columns)
            check_memory("These contrasts", 2 * numbers, "Try method='baseline'.")
            earlier, later = np.triu_indices(size, 1)
        starts = np.arange(0, grid.cells, size)[:, None, None]
        return (starts + np.column_stack([later, earlier])).reshape(-1, 2)

    def _sort_keys(self, formula: Ints, group: Ints, level: Ints) -> tuple[Ints, ...]:
        return group, formula, level

    def _labels(self, index: int, points: Points) -> dict[str, Labels]:
        grid, compared = self.grids[index], self.positions[index][:, :, -1]
        if grid is None:
            return {"contrast": Labels(compared[:, 0], [])}
        pairs, which = distinct_rows(compared)
        names, sign = grid.axes[-1].labels, "/" if self.exponentiate else "-"
        texts = [f"{names[a]} {sign} {names[b]}" if a >= 0 else "" for a, b in pairs.tolist()]
        return {"contrast": Labels(np.where(compared[:, 0] < 0, -1, which), texts)}

    def _on_grid(self, grid: ReferenceGrid, response: FittedMeans, origin: Ints | None) -> Any:
        assert isinstance(response, LinkScale)
        (x, offset), fits = grid.rows(response.fitted, origin), response.fits
        later, earlier = self._cells(grid).T
        change = x[:, later] - x[:, earlier]
        change[np.abs(change) <= 1e-13 * np.abs(x[:, later])] = 0  # rounding of the averages
        shift = offset[:, later] - offset[:, earlier]
        shift[response.not_estimable(np.nan_to_num(change)) | np.isnan(change).any(axis=2)] = np.nan
        if origin is not None and fits.level is not None:  # against another baseline
            shift[fits.status == Status.BASELINE_CHANGED] = np.nan
        jacobian = response.jacobian(np.nan_to_num(change))
        estimate = (jacobian @ np.nan_to_num(fits.coef)[..., None])[..., 0]
        estimate += fits.model_type.combination_limits(fits, response.fitted.design, jacobian)
        found = delta_method(fits, estimate + shift.repeat(response.width, axis=1), jacobian)
        return {name: own.reshape(*shift.shape, -1) for name, own in found.items()}

    def _columns(
        self, index: int, response: FittedMeans, found: dict[str, Floats], level: float
    ) -> dict[str, Floats]:
        estimate, error, df = found["estimate"], found["std_error"], found["df"]
        columns = {"estimate": estimate, "std_error": error, "df": df} | wald(estimate, error, df)
        if self.p_adjust is None:
            multiplier = critical_value(level, df)
        else:
            columns["p_adjusted"], multiplier = self._adjusted(index, columns, level)
        margin = multiplier * error
        return columns | {"conf_low": estimate - margin, "conf_high": estimate + margin}

    def _adjusted(
        self, index: int, columns: dict[str, Floats], level: float
    ) -> tuple[Floats, Floats]:
        """Return adjusted p-values and intervals' multipliers. A family is a cell of `by`."""
        width = columns["p_value"].shape[1]
        by = np.column_stack([self.points[index].group, self.positions[index][:, 0, :-1]])
        family = distinct_rows(by)[1][:, None] * width + np.arange(width)
        return adjust.simultaneous(columns, str(self.p_adjust), family, level)


@generic
def contrasts(
    model: object,
    variable: Variables,
    by: Variables = None,
    method: str = "pairwise",
    exponentiate: bool = False,
    p_adjust: str | None = "auto",
    *,
    conf_level: float = 0.95,
) -> pd.DataFrame:
    """Compare the levels of a variable on the scale of the link, as ``emmeans::contrast`` does.

    These are differences of `marginal_means`: mean differences, log odds ratios or log hazard
    ratios. Each is a later level against an earlier one.

    Parameters
    ----------
    model : statsmodels result, Fit, Batch or bootstrap
        A bootstrap gives percentile intervals, each for its own contrast, and no tests.
    variable : str or dict
        A column of levels; or one with the values to compare, such as ``{"age": [30, 50]}``.
    by : str, list or dict, optional
        Compare within each combination of these columns.
    method : {"pairwise", "baseline", "consecutive"}
        Compare every pair, each level with the first, or each with the one before.
    exponentiate : bool
        Give ratios: exponentiate the estimate and its interval, and nothing else.
    p_adjust : str or None
        ``"tukey"``, or a method of `tidy`. It widens the intervals too, within each cell of `by`.
        By default it is Tukey's for pairwise contrasts, and none for the others.
    conf_level : float
        The intervals' level.

    Returns
    -------
    DataFrame
        The columns of `by`, then ``[y_level] contrast estimate std_error df statistic p_value
        [p_adjusted] conf_low conf_high``. What the fit cannot estimate is NaN.

    Examples
    --------
    >>> import tidymodels_py as tm
    >>> model = tm.fit(tm.datasets.titanic(), "Survived ~ Sex * factor(Pclass)", family="binomial")
    >>> table = tm.contrasts(model, "Sex", by="Pclass", exponentiate=True)
    >>> table[["Pclass", "contrast", "estimate", "conf_low", "conf_high"]].round(3)
       Pclass       contrast  estimate  conf_low  conf_high
    0       1  male / female     0.019     0.006      0.064
    1       2  male / female     0.016     0.006      0.043
    2       3  male / female     0.157     0.100      0.245
    """

    def table(own: BatchFits) -> pd.DataFrame:
        quantity = Contrasts(own, variable, by, method, exponentiate, p_adjust)
        found = quantity.shown(quantity.table(conf_level))
        found.attrs["ratio_name"] = own.ratio_name  # for the axis of a plot
        return found

    return answered(model, "contrasts", table)
