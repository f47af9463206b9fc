"""A fitted model, one or many, and how per-fit results become one table."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..arrays import Ints, Objects
from ..data.grouping import Grouped
from ..data.table import GroupTable
from ..design.design import Design, Sample
from ..design.one_group import one_group
from ..errors import DataWarning, FitError, FitWarning, listing, warn
from ..fit_arrays import STATUS_NAMES, FitArrays, Status
from ..groups import Groups
from ..tables.columns import Labels, concatenated, make_table, taken, typed

if TYPE_CHECKING:
    from .estimator import Estimator


@dataclass(eq=False)
class FormulaFits:
    """One formula's fits in every group, with the rows behind them.

    `order` lists the coefficients in another order than the design's, and `y_level` names the
    level that a binary model is about when that needs saying.
    """

    fits: FitArrays
    design: Design
    estimator: "Estimator"
    order: Ints | None = None
    y_level: Any = None
    #: The position of its formula among those given; one-vs-rest has several parts a formula.
    formula_index: int = 0

    def only(self, group: int, table: GroupTable) -> "FormulaFits":
        """Return one group's fit, given the table of that group's rows."""
        design = one_group(self.design, group, table)
        return replace(self, fits=self.fits.take(np.array([group])), design=design)


@dataclass
class TableRows:
    """Rows of a result: the part and group that each is about, and its columns.

    Each row shows its fit's status, unless `status` and `message` give the row's own.
    """

    formula: Ints | int
    group: Ints
    columns: dict[str, Any]
    status: Ints | None = None
    message: Objects | None = None


@dataclass(eq=False, repr=False)
class BatchFits:
    """Fits of every part in every group of `data`.

    `labels` holds the columns that describe the parts, such as ``formula``, one row a part. A
    batch's tables start with the keys and labels, and end with the status.
    """

    by_formula: list[FormulaFits]
    data: Grouped
    labels: pd.DataFrame | None = None
    n_jobs: int | None = -1
    progress: bool | None = None
    #: The outcomes that several formulas fit on different rows, so that AICs do not compare.
    uneven: Sequence[str] = ()

    @property
    def is_batch(self) -> bool:
        """Whether tables name the fit of each row."""
        return self.labels is not None

    def stacks(self) -> Iterator[tuple[FitArrays, Ints, Ints]]:
        """Yield the fits, joined where they are alike, with each fit's part and group."""
        alike: dict[Any, list[int]] = {}
        for position, fitted in enumerate(self.by_formula):
            alike.setdefault(fitted.fits.shape_key, []).append(position)
        count = self.data.groups.count
        for positions in alike.values():
            fits = FitArrays.stack([self.by_formula[position].fits for position in positions])
            yield fits, np.repeat(positions, count), np.tile(np.arange(count), len(positions))

    def statuses(self) -> tuple[Ints, Objects]:
        """Return the (parts, groups) statuses and messages."""
        fits = [fitted.fits for fitted in self.by_formula]
        return np.array([f.status for f in fits]), np.array([f.message for f in fits])

    def front(self, formula: Ints, group: Ints) -> pd.DataFrame:
        """Return the keys and labels of some fits; a key named like a label gets ``_group``."""
        assert self.labels is not None
        columns = {}
        for name, key in self.data.keys.items():
            while name in self.labels.columns or name in columns:
                name = f"{name}_group"
            columns[name] = key.array.take(group, allow_fill=True)
        for name, label in self.labels.items():
            columns[name] = label.array.take(formula)
        return pd.DataFrame(columns, copy=False)

    def fit_columns(self, table: pd.DataFrame) -> list[Any]:
        """Return the names of the keys and labels with which one of this model's tables starts."""
        count = 0 if self.labels is None else self.data.keys.shape[1] + self.labels.shape[1]
        return list(table.columns[:count])

    def table(self, sections: Sequence[TableRows], with_status: bool = False) -> pd.DataFrame:
        """Join pieces into one table, ordered by group and then by part.

        A single fit's table shows the status only `with_status`.
        """
        formula = np.concatenate([np.broadcast_to(p.formula, p.group.shape) for p in sections])
        group = np.concatenate([p.group for p in sections])
        names = dict.fromkeys(name for p in sections for name in p.columns)
        columns = {
            name: concatenated(
                [
                    p.columns[name] if name in p.columns else np.full(len(p.group), np.nan)
                    for p in sections
                ]
            )
            for name in names
        }
        if self.is_batch or with_status:
            columns.update(self._status_columns(sections, formula, group))
        if len(self.by_formula) > 1 or (group[1:] < group[:-1]).any():
            order = np.argsort(group * len(self.by_formula) + formula, kind="stable")
            formula, group = formula[order], group[order]
            columns = {name: taken(column, order) for name, column in columns.items()}
        front = self.front(formula, group) if self.is_batch else None
        if front is not None and "y_level" in columns and self._has_binary_levels:
            # One-vs-rest beside a multinomial model: the two share the column.
            own = pd.Series(typed("y_level", columns.pop("y_level")), dtype=object)
            front["y_level"] = front["y_level"].astype(object).where(own.isna(), own)
        return make_table(columns, front)

    @property
    def _has_binary_levels(self) -> bool:
        return any(fitted.y_level is not None for fitted in self.by_formula)

    def _status_columns(
        self, sections: Sequence[TableRows], formula: Ints, group: Ints
    ) -> dict[str, Labels]:
        statuses, messages = self.statuses()
        status, message = statuses[formula, group], message_labels(messages.ravel())
        message = taken(message, formula * statuses.shape[1] + group)
        start = 0
        for section in sections:
            rows = slice(start, start := start + len(section.group))
            if section.status is not None and section.message is not None:
                own = message_labels(section.message)
                status[rows], message.codes[rows] = section.status, own.codes + len(message.values)
                message.values.extend(own.values)
        return {"fit_status": Labels(status, STATUS_NAMES), "fit_message": message}

    def describe(self, formula: int, group: int) -> str:
        """Name one fit for a message."""
        where = f" where {self.data.describe(group)}" if self.data.has_keys else ""
        return f"{self.by_formula[formula].design.formula[:200]!r}{where}"

    def report(self, errors: str = "record") -> None:
        """Raise for a failed fit if it is alone or `errors` is "raise"; else warn once of all."""
        status, message = (array.T for array in self.statuses())
        if not status.any():
            return
        group, formula = np.unravel_index(status.argmax(), status.shape)
        gravest = f"{self.describe(int(formula), int(group))}: {message[group, formula]}"
        if status.max() == Status.FAILED and (errors == "raise" or not self.is_batch):
            raise FitError(f"Cannot fit {gravest}")
        if not self.is_batch:
            warn(FitWarning, f"{gravest} (fit_status: {STATUS_NAMES[status.max()]})")
            return
        counts = np.bincount(status.ravel())
        listed = ", ".join(
            f"{counts[s]:,} {STATUS_NAMES[s]}" for s in np.flatnonzero(counts)[::-1] if s
        )
        warn(
            FitWarning,
            f"{counts[1:].sum():,} of {status.size:,} fits are not ok ({listed}); "
            f"see fit_status and fit_message. For {gravest}",
        )


def outcomes_on_different_rows(by_formula: Sequence[FormulaFits]) -> list[str]:
    """Return the outcomes for which, in some group, formulas of one subset use different rows."""
    rivals: dict[tuple[str, Any], dict[Sample, None]] = {}
    for fitted in by_formula:
        if fitted.fits.model_type.has_likelihood:
            key = fitted.design.outcome.label, fitted.estimator.subset
            rivals.setdefault(key, {})[fitted.design.sample] = None
    return [outcome for (outcome, _), own in rivals.items() if len(own) > 1 and _differ(own)]


def _differ(samples: Iterable[Sample]) -> bool:
    """Return whether two samples have different rows in a group in which both have some."""
    every = [sample.weighted for sample in samples]
    codes = functools.reduce(np.maximum, (groups.codes for groups in every))
    together = Groups(codes, every[0].count).sizes
    return any(((own.sizes > 0) & (own.sizes < together)).any() for own in every)


def warn_of_different_rows(outcomes: Sequence[str]) -> None:
    """Say, as R's ``AIC`` does, that the criteria of these outcomes' formulas do not compare."""
    if outcomes:
        warn(
            DataWarning,
            f"The formulas for {listing(dict.fromkeys(outcomes))} are not all fitted to the same "
            "rows, so their AIC, BIC and log-likelihood cannot be compared. compare_models() "
            "fits them on the rows that are complete for all.",
        )


def message_labels(messages: Objects) -> Labels:
    """Code messages, most of which are empty or alike."""
    codes, distinct = pd.factorize(messages)
    return Labels(codes, list(distinct))
