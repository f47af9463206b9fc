"""What predictions and averages share: their tables, and the same numbers from other fits."""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from ..arrays import Floats, Ints
from ..errors import DataWarning, FitWarning, check_fraction, held_warnings, public, warn
from ..fit_arrays import STATUS_NAMES, Status
from ..fitting.fitted import BatchFits, FormulaFits
from ..fitting.result_index import TableRows
from ..tables.columns import Labels, giving_way
from ..tables.roles import roles_of, with_roles
from ..verbs.new_rows import Reasons, row_statuses
from ..verbs.ratios import recorded
from ..verbs.tidy import finish_coefficients
from .fitted_means import FittedMeans

_AS_IT_IS = slice(None)


class Points(NamedTuple):
    """Where a quantity is computed: each point's group, and its row among the things asked."""

    group: Ints
    row: Ints


class Quantity:
    """Numbers on the outcome's scale that are asked of every fit of a model.

    `table` answers with delta-method intervals. `draws` asks the same of other fits, such as a
    bootstrap's. `formula` and `group` say which fit each row of the table is about.

    A subclass sets `points`, one for each formula, and `frame`, whose rows describe them.
    """

    points: list[Points]
    frame: pd.DataFrame
    #: Why an estimate of a fit that did not fail may be missing.
    why_missing: ClassVar[str]
    response_type: ClassVar[type[FittedMeans]] = FittedMeans
    #: Whether the estimates are means or probabilities, and not comparisons.
    gives_means = True
    #: The estimate for an outcome level that a fit lacks.
    absent = 0.0
    #: Whether the estimates and limits are logarithms, to be shown as ratios.
    exponentiate = False

    def __init__(self, model: BatchFits) -> None:
        self.model = model
        #: Why some of a formula's points have no answer, by the formula's position.
        self.reasons: dict[int, Reasons] = {}

    def _measure(
        self, index: int, response: FittedMeans, points: Points, origin: Ints | None
    ) -> dict[str, Floats]:
        """Return (points, own levels) values. `origin` gives other fits' groups in the model."""
        raise NotImplementedError

    def _columns(
        self, index: int, response: FittedMeans, found: dict[str, Floats], level: float
    ) -> dict[str, Floats]:
        """Return the table's columns of numbers."""
        multiplier = response.critical(level, found, self.points[index].group)
        low, high = response.limits(found, multiplier)
        if response.is_probability and ((found["estimate"] < 0) | (found["estimate"] > 1)).any():
            warn(
                DataWarning,
                f"The {response.model_type} predicts probabilities outside [0, 1] here.",
            )
        shown = {name: found[name] for name in ("estimate", "std_error")}
        return {**shown, "conf_low": low, "conf_high": high}

    def _labels(self, index: int, points: Points) -> dict[str, Labels]:
        """Return the columns, other than `frame`, that name each point."""
        return {}

    def _sort_keys(self, formula: Ints, group: Ints, level: Ints) -> tuple[Ints, ...]:
        """Return what orders the table, by precedence. Ties are in the order of the points."""
        return group, formula

    def _arrange(self) -> None:
        """Lay the points out as one row for each level."""
        counts = [max(len(self._levels(formula)), 1) for formula in self.model.by_formula]
        pairs = list(zip(self.points, counts, strict=True))
        formula = np.repeat(np.arange(len(pairs)), [len(points.row) * n for points, n in pairs])
        group = np.concatenate([np.repeat(points.group, n) for points, n in pairs])
        row = np.concatenate([np.repeat(points.row, n) for points, n in pairs])
        level = np.concatenate([np.tile(np.arange(n), len(points.row)) for points, n in pairs])
        self._order = _ordered(self._sort_keys(formula, group, level))
        usual = _ordered((group, formula))  # that of `ResultIndex.table`
        self._from_table = None
        if self._order is not usual:
            places = np.empty_like(row)
            places[usual] = np.arange(len(row))
            self._from_table = places[self._order]
        self.formula, self.group, self._row = (own[self._order] for own in (formula, group, row))

    def _table_rows(self, index: int, conf_level: float) -> TableRows:
        fitted, points = self.model.by_formula[index], self.points[index]
        response = self.response_type(fitted, self.model.n_jobs)
        found = self._measure(index, response, points, None)
        missing = np.isnan(found["estimate"])
        if missing.any():
            found = {name: np.where(missing, np.nan, values) for name, values in found.items()}
        numbers = self._columns(index, response, found, conf_level)
        levels, count = response.levels, len(points.row)
        width, columns = max(len(levels), 1), dict[str, Any]()
        if response.levels_of(fitted) is not None:
            columns["y_level"] = Labels(np.tile(np.arange(width) - (not levels), count), levels)
        elif fitted.y_level is not None and not self.model.is_batch:
            columns["y_level"] = Labels(np.zeros(count, dtype=np.intp), [fitted.y_level])
        for name, labels in self._labels(index, points).items():
            columns[name] = Labels(np.repeat(labels.codes, width), labels.values)
        for name, values in numbers.items():
            fill = self.absent if name == "estimate" else np.nan
            columns[name] = response.on_all_levels(values, points.group, fill).ravel()
        section = TableRows(index, np.repeat(points.group, width), columns)
        reasons = self.reasons.get(index, {})
        if reasons or points.group.min(initial=0) < 0:
            status, texts = row_statuses(
                fitted.fits.status, fitted.fits.message, points.group, reasons
            )
            section.status = status.repeat(width)
            section.message = np.array(texts.values, dtype=object)[texts.codes.repeat(width)]
        return section

    def _report(self, lacking: int, fitted: FormulaFits) -> None:
        """Warn of estimates that a fit could not give."""
        if lacking:
            warn(
                FitWarning,
                f"{lacking:,} results of {fitted.design.formula[:200]!r} are NaN: "
                + self.why_missing,
            )

    def _levels(self, fitted: FormulaFits) -> Sequence[Any]:
        return self.response_type.levels_of(fitted) or ()

    def shown(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return a finished table on the scale that was asked for."""
        return recorded(finish_coefficients(table, self.exponentiate), self.exponentiate)

    @public
    def table(self, conf_level: float) -> pd.DataFrame:
        """Return the answers, with standard errors by the delta method."""
        check_fraction("conf_level", conf_level)
        model = self.model
        sections = [self._table_rows(index, conf_level) for index in range(len(model.by_formula))]
        table = model.table(sections)
        if self._from_table is not None:
            table = table.take(self._from_table).reset_index(drop=True)
        status = model.by_formula[0].fits.status[0] if not model.is_batch else Status.OK
        if status >= Status.NOT_CONVERGED:
            warn(
                FitWarning,
                f"The fit's status is {STATUS_NAMES[status]}, so these standard errors and "
                "intervals are not to be trusted.",
            )
        return self._described(table)

    def _described(self, table: pd.DataFrame) -> pd.DataFrame:
        """Put `frame` after a batch's keys. A name that the result has too gets ``_data``."""
        model, frame = self.model, self.frame
        if not frame.shape[1]:
            return table
        front = len(model.fit_columns(table))
        middle = giving_way(frame, table.columns.tolist(), "_data").take(self._row)
        middle.index = table.index
        if isinstance(middle.columns, pd.MultiIndex):
            middle.columns = middle.columns.to_flat_index()
        parts = [table.iloc[:, :front], middle, table.iloc[:, front:]] if front else [middle, table]
        return with_roles(pd.concat(parts, axis=1), roles_of(table), asked=middle.columns)

    def draws(self, by_formula: Sequence[FormulaFits], ids: Ints) -> Floats:
        """Return the (times, rows of the table) estimates of other fits of the same formulas.

        `ids` is (times, the model's groups): which group of `by_formula` stands for each, or -1.
        """
        others = {(fitted.formula_index, fitted.y_level): fitted for fitted in by_formula}
        origin = np.full(len(by_formula[0].fits) + 1, -1)
        origin[ids] = np.arange(ids.shape[1])
        ids, found = np.pad(ids, ((0, 0), (0, 1)), constant_values=-1), []
        for index, (own, points) in enumerate(zip(self.model.by_formula, self.points, strict=True)):
            group, levels = ids[:, points.group].ravel(), self._levels(own)
            values = np.full((len(group), max(len(levels), 1)), np.nan)
            if (other := others.get((own.formula_index, own.y_level))) is not None:
                response = self.response_type(other, self.model.n_jobs, uncertain=False)
                asked = Points(group, np.tile(points.row, len(ids)))
                with held_warnings():
                    values = self._measure(index, response, asked, origin[:-1])["estimate"]
                values = response.on_all_levels(values, group, self.absent)
                if list(levels) != list(response.levels):
                    place = {level: i for i, level in enumerate(response.levels)}
                    values = np.append(values, self.absent + 0 * values[:, :1], axis=1)
                    values = values[:, [place.get(level, -1) for level in levels] or [-1]]
            found.append(values.reshape(len(ids), len(points.row) * values.shape[1]))
        return np.concatenate(found, axis=1)[:, self._order]


def _ordered(keys: tuple[Ints, ...]) -> Ints | slice:
    """Return the stable order by some keys, or `_AS_IT_IS`."""
    joined = keys[0]
    for values in keys[1:]:
        if most := values.max(initial=0):
            joined = joined * (most + 1) + values
    return np.argsort(joined, kind="stable") if (joined[1:] < joined[:-1]).any() else _AS_IT_IS


def crossed(groups: int, rows: int) -> Points:
    """Ask every row of every group."""
    return Points(np.repeat(np.arange(groups), rows), np.tile(np.arange(rows), groups))
