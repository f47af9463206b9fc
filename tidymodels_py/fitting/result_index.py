"""The keys, labels and statuses of many fits, and how their results become one table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Bools, Ints, Objects
from ..data.grouping import Grouped
from ..errors import FitError, FitWarning, UnsupportedModelError, warn
from ..fit_arrays import STATUS_NAMES, Status
from ..groups import Groups
from ..tables.columns import Labels, free_name, joined_columns, make_table, taken, typed
from ..tables.roles import roles_of, with_roles

#: The functions that can take a selection whose groups have different formulas.
_FOR_ANY_SELECTION = {"tidy", "glance", "augment", "vcov", "drop1", "vif"}
_FOR_ANY_SELECTION |= {"regression_table", "plot_coefficients"}


@dataclass
class TableRows:
    """Rows of a result: the formula and group that each is about, and its columns.

    Each row shows its fit's status, unless `status` and `message` give the row's own.
    """

    formula: Ints | int
    group: Ints
    columns: dict[str, Any]
    status: Ints | None = None
    message: Objects | None = None


class ResultIndex:
    """Names a fit for each formula in each group of `data`. Subclasses hold the fits.

    `labels` has a row for each formula, and is None for a single fit. A batch's tables start with
    the keys and labels, and end with the status.
    """

    #: The (formulas, groups) fits that were selected, unless all were.
    shown: Bools | None = None
    #: Whether the fits are arrays, from which tables come without a pass over each fit.
    has_arrays = True

    def __init__(self, data: Grouped, labels: pd.DataFrame | None) -> None:
        self.data, self.labels = data, labels

    @property
    def is_batch(self) -> bool:
        """Whether tables name the fit of each row."""
        return self.labels is not None

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of formulas and of groups."""
        return 1 if self.labels is None else len(self.labels), self.data.groups.count

    @property
    def kind(self) -> str:
        """What a repr calls the model."""
        raise NotImplementedError

    def formula_text(self, formula: int) -> str:
        """Return one of the formulas, as given."""
        raise NotImplementedError

    def statuses(self) -> tuple[Ints, Objects]:
        """Return the (formulas, groups) statuses and messages."""
        return np.zeros(self.shape, dtype=np.intp), np.full(self.shape, "", dtype=object)

    def take(self, formulas: Ints, groups: Ints) -> "ResultIndex":
        """Return the fits of some formulas in some groups, with nothing of the other rows."""
        raise NotImplementedError

    def alone(self, formula: int, group: int) -> "ResultIndex":
        """Return one fit, as if it had been made by itself."""
        single = self.take(np.array([formula]), np.array([group]))
        single.data, single.labels = Grouped.whole(single.data.table), None
        return single

    def for_function(self, name: str) -> Any:
        """Return what a function that needs coefficients and rows should read."""
        if self.shown is not None and name not in _FOR_ANY_SELECTION:
            raise UnsupportedModelError(
                f"{name}() needs the same formulas in every group, which this selection lacks. "
                "Select one formula or one fit at a time."
            )
        return self

    @property
    def positions(self) -> Ints:
        """The fits in the order of `glance`, each as ``group * formulas + formula``."""
        return (
            np.arange(np.prod(self.shape)) if self.shown is None else np.flatnonzero(self.shown.T)
        )

    def shown_rows(self, table: pd.DataFrame, groups: Groups) -> pd.DataFrame:
        """Of a table by formula and then by row, drop the rows whose fit was not selected."""
        if self.shown is None:
            return table
        return table[(self.shown[:, groups.codes] | ~groups.member).ravel()]

    def _taken_labels(self, formulas: Ints) -> pd.DataFrame | None:
        if self.labels is None or len(self.labels) == len(formulas) == 1:
            return self.labels
        return self.labels.take(formulas).reset_index(drop=True)

    def front(self, formula: Ints, group: Ints) -> pd.DataFrame:
        """Return the keys and labels of some fits; a key named like a label gets ``_group``."""
        assert self.labels is not None
        columns: dict[Any, Any] = {}
        for name, key in self.data.keys.items():
            name = free_name(name, "_group", [*self.labels.columns, *columns])
            columns[name] = key.array.take(group, allow_fill=True)
        for name, label in self.labels.items():
            columns[name] = label.array.take(formula)
        shown = dict(zip(self.data.keys, columns, strict=False))
        roles = {shown[name]: role for name, role in roles_of(self.data.keys).items()}
        return with_roles(pd.DataFrame(columns, copy=False), roles)

    def fit_columns(self, table: pd.DataFrame) -> list[Any]:
        """Return the names of the keys and labels with which one of this model's tables starts."""
        count = 0 if self.labels is None else self.data.keys.shape[1] + self.labels.shape[1]
        return list(table.columns[:count])

    def table(self, sections: Sequence[TableRows], with_status: bool = False) -> pd.DataFrame:
        """Join sections into one table, ordered by group and then by formula.

        A single fit's table shows the status only `with_status`.
        """
        sections = sorted(sections, key=lambda s: "y_level" not in s.columns)  # its column is first
        formula = np.concatenate([np.broadcast_to(p.formula, p.group.shape) for p in sections])
        group = np.concatenate([p.group for p in sections])
        columns = joined_columns([p.columns for p in sections], [len(p.group) for p in sections])
        if self.is_batch or with_status:
            columns.update(self._status_columns(sections, formula, group))
        if self.shape[0] > 1 or (group[1:] < group[:-1]).any():
            order = np.argsort(group * self.shape[0] + formula, kind="stable")
            if self.shown is not None:
                order = order[self.shown[formula[order], group[order]]]
            formula, group = formula[order], group[order]
            columns = {name: taken(column, order) for name, column in columns.items()}
        front = self.front(formula, group) if self.is_batch else None
        if front is not None and "y_level" in columns and self._splits_levels:
            # One-vs-rest beside a multinomial model: the two share the column.
            own = pd.Series(typed("y_level", columns.pop("y_level")), dtype=object)
            front["y_level"] = front["y_level"].astype(object).where(own.isna(), own)
        return make_table(columns, front)

    def table_of_statuses(self) -> pd.DataFrame:
        """Return a row for each fit, with only its keys, labels and status."""
        group, formula = np.indices(self.shape[::-1]).reshape(2, -1)
        return self.table([TableRows(formula, group, {})], with_status=True)

    @property
    def _splits_levels(self) -> bool:
        return False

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
        return f"{self.formula_text(formula)[:200]!r}{where}"

    def report(self, errors: str = "record") -> None:
        """Raise for a failed fit if it is alone or `errors` is "raise"; else warn once of all."""
        statuses, messages = self.statuses()
        status, message = statuses.T, messages.T
        if not status.any():
            return
        group, formula = np.unravel_index(status.argmax(), status.shape)
        gravest = f"{self.describe(int(formula), int(group))}: {message[group, formula]}"
        if status.max() == Status.FAILED and (errors == "raise" or not self.is_batch):
            raise FitError(f"Cannot fit {gravest}")
        if not self.is_batch:
            warn(FitWarning, f"{gravest} (fit_status: {STATUS_NAMES[status.max()]})")
            return
        warn(
            FitWarning,
            f"{np.count_nonzero(status):,} of {status.size:,} fits are not ok "
            f"({count_statuses(status[status > 0], gravest_first=True)}); "
            f"see fit_status and fit_message. For {gravest}",
        )


def message_labels(messages: Objects) -> Labels:
    """Code messages, most of which are empty or alike."""
    codes, distinct = pd.factorize(messages)
    return Labels(codes, list(distinct))


def count_statuses(status: Ints, gravest_first: bool = False) -> str:
    """Say how many fits have each status."""
    counts = np.bincount(status.ravel(), minlength=1)
    found = [f"{counts[s]:,} {STATUS_NAMES[s]}" for s in np.flatnonzero(counts)]
    return ", ".join(reversed(found) if gravest_first else found)


class HoldsFits:
    """Base of what `fit` returns, which keeps the fits out of the user's sight."""

    def __init__(self, fits: ResultIndex) -> None:
        self._fits = fits


def unwrapped(model: Any) -> Any:
    """Return the fits inside a `Fit` or `Batch`, and anything else as it is."""
    return model._fits if isinstance(model, HoldsFits) else model
