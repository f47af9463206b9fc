"""The fits of a callable model, and their methods of the verbs."""

import functools
import pickle
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Ints, Objects
from ..data.grouping import Grouped
from ..data.table import GroupTable, Table, as_frame
from ..errors import (
    ArgumentError,
    DataError,
    FitError,
    FitWarning,
    UnsupportedModelError,
    public,
    warn,
)
from ..fit_arrays import Status
from ..fitting.fitted import warn_of_different_rows
from ..fitting.result_index import ResultIndex
from ..formula.tokens import outcome_text
from ..groups import Groups
from ..progress import progress_bar
from ..stats.adjust import check_method
from ..verbs.augment import augment, check_one_frame
from ..verbs.glance import glance
from ..verbs.new_rows import Reasons, warn_of_lost_rows
from ..verbs.ratios import with_records
from ..verbs.tidy import finish_coefficients, tidy
from .job import UNPICKLABLE, Report, examine, pickled, result_of
from .new_levels import refused_rows
from .tables import added_columns, augmented, stacked


@dataclass(eq=False, repr=False)
class CallableFits(ResultIndex):
    """The reports of a callable's fits, by group and then by formula.

    `frame` is the data as the callable got them, `names` what the formulas need to be unpickled,
    and `source` the callable's name.
    """

    reports: list[Report]
    formulas: list[str]
    data: Grouped
    frame: pd.DataFrame
    labels: pd.DataFrame | None
    names: dict[str, Any]
    source: str
    progress: bool | None

    has_arrays = False

    @property
    def kind(self) -> str:
        return self.source

    def formula_text(self, formula: int) -> str:
        return self.formulas[formula]

    def take(self, formulas: Ints, groups: Ints) -> "CallableFits":
        data, width = self.data.of_groups(groups), len(self.formulas)
        assert isinstance(data.table, GroupTable)
        return replace(
            self,
            reports=[self.reports[g * width + f] for g in groups for f in formulas],
            formulas=[self.formulas[f] for f in formulas],
            data=data,
            frame=self.frame.take(data.table.positions),
            labels=self._taken_labels(formulas),
        )

    def for_function(self, name: str) -> Any:
        """Return the result of a single fit, so that whatever takes the result takes the fit."""
        if self.is_batch:
            raise UnsupportedModelError(
                f"{name}() takes the fits of a callable model ({self.source}) one at a time: "
                "pass batch[key]."
            )
        if name == "sensitivity" and not self.frame.index.equals(self.data.table.frame.index):
            raise DataError("sensitivity() of a callable model needs an index without repeats.")
        if self.reports[0].status == Status.FAILED:
            raise FitError(f"Cannot fit {self.describe(0, 0)}: {self.reports[0].message}")
        return result_of(self.reports[0], self.names)

    def statuses(self) -> tuple[Ints, Objects]:
        shape = (self.data.groups.count, len(self.formulas))
        status = np.array([report.status for report in self.reports], dtype=np.intp)
        message = np.array([report.message for report in self.reports], dtype=object)
        return status.reshape(shape).T, message.reshape(shape).T

    def report(self, errors: str = "record") -> None:
        super().report(errors)
        for report in self.reports:
            for kind, messages in report.notes.items():
                for message in messages:
                    warn(kind, message)
        said = Counter(message for report in self.reports for message in set(report.warned))
        for message, count in said.most_common():
            warn(
                FitWarning, f"In {count:,} of {len(self.reports):,} fits, the model gave {message}"
            )

    def with_reports(self, reports: list[Report]) -> "CallableFits":
        """Return the same fits with other reports."""
        other = replace(self, reports=reports)
        other.shown = self.shown
        return other

    def applied(self, verb: str, options: dict[str, Any], new: Any = None) -> "CallableFits":
        """Apply a verb to each result that is kept. `new` gives each fit's rows of newdata."""
        reports = []
        with progress_bar(len(self.reports), self.progress) as advance:
            for position, kept in enumerate(self.reports):
                rows = {} if new is None else {"newdata": new(position)}
                report = replace(kept, notes={}, warned=[])
                if kept.status != Status.FAILED and all(map(len, rows.values())):
                    own = self.data.groups.rows(position // len(self.formulas))
                    given = self.frame.take(own) if verb == "augment" and not rows else None
                    result = functools.partial(result_of, kept, self.names)
                    made = examine(result, verb, options | rows, given)
                    if made.status == Status.FAILED and (rows or not self.is_batch):
                        where = self.describe(*divmod(position, len(self.formulas))[::-1])
                        raise DataError(f"Cannot {verb} {where}: {made.message}")
                    report.table, report.notes = made.table, made.notes
                    report = made if made.status == Status.FAILED else report
                reports.append(report)
                advance(1)
        return self.with_reports(reports)._news(self)

    def _news(self, before: "CallableFits") -> "CallableFits":
        """Warn of what a verb found that the fit had not."""
        pairs = list(zip(self.reports, before.reports, strict=True))
        if lost := [now for now, then in pairs if now.status > then.status]:
            warn(
                FitWarning, f"{len(lost):,} fits gave no table; see fit_message. {lost[0].message}"
            )
        for now, then in pairs:
            for kind, messages in now.notes.items():
                for message in messages:
                    if message not in then.notes.get(kind, ()):
                        warn(kind, message)
        return self

    def joined(self, verb: str, p_adjust: str | None = None, by: Any = None) -> pd.DataFrame:
        """Return the table of `tidy` or `glance` from reports that hold each fit's."""
        tables = [report.table for report in self.reports]
        table = with_records(stacked(self, tables, verb), tables)
        if verb == "glance" and "aic" in table and len(self.formulas) > 1:
            warn_of_different_rows(self._outcomes_on_different_rows())
        return finish_coefficients(table, False, p_adjust, by, self.fit_columns(table))

    def _outcomes_on_different_rows(self) -> list[str]:
        seen = defaultdict(set)
        for position in self.positions:
            report, (group, formula) = self.reports[position], divmod(position, len(self.formulas))
            key = outcome_text(self.formulas[formula]), group
            if report.table is not None and "nobs" in report.table:
                seen[*key, "count"].update(report.table["nobs"].dropna())
            if report.table is not None and report.rows is not None:
                seen[*key, "labels"].add(report.rows)
        return [key[0] for key, rows in seen.items() if len(rows) > 1]

    def predictable(self, frame: pd.DataFrame, groups: Groups) -> list[Reasons]:
        """Say, for each formula, why a batch cannot predict some new rows."""
        reasons: list[Reasons] = [
            defaultdict(lambda: np.zeros(len(frame), bool)) for _ in self.formulas
        ]
        for position in self.positions if self.is_batch else ():
            report, (group, formula) = self.reports[position], divmod(position, len(self.formulas))
            rows = groups.rows(group)
            if report.status != Status.FAILED and len(rows):
                result, text = result_of(report, self.names), self.formulas[formula]
                own = self.frame.take(self.data.groups.rows(group))
                for why, lost in refused_rows(result, text, own, frame.take(rows)).items():
                    reasons[formula][why][rows[lost]] = True
        return reasons

    def added(self, frame: pd.DataFrame, groups: Groups) -> dict[int, tuple[pd.DataFrame, Ints]]:
        """Return each fit's columns of `augment`; a fit whose rows cannot be matched fails."""
        added = {}
        for position, report in enumerate(self.reports):
            if report.table is not None:
                rows = frame.take(groups.rows(position // len(self.formulas)))
                try:
                    added[position] = added_columns(report.table, rows)
                except DataError as error:
                    raise DataError(f"{error}; {self.source} does not.") from None
        return added

    def __getstate__(self) -> dict[str, Any]:
        import cloudpickle

        try:
            reports = [
                replace(r, result=None, pickled=r.pickled or pickled(r.result))
                for r in self.reports
            ]
        except UNPICKLABLE as error:
            raise UnsupportedModelError(
                f"The results of {self.source} cannot be pickled; save their tables instead."
            ) from error
        return {**self.__dict__, "reports": reports, "names": cloudpickle.dumps(self.names)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, names=pickle.loads(state["names"]))


@tidy.register
@public
def _(
    model: CallableFits, *, p_adjust: str | None = None, p_adjust_by: Any = None, **options: Any
) -> pd.DataFrame:
    check_method(p_adjust)
    return model.applied("tidy", options).joined("tidy", p_adjust, p_adjust_by)


@glance.register
@public
def _(model: CallableFits, **options: Any) -> pd.DataFrame:
    return model.applied("glance", options).joined("glance")


@augment.register
@public
def _(
    model: CallableFits, data: Any = None, *, newdata: Any = None, **options: Any
) -> pd.DataFrame:
    check_one_frame(data, newdata)
    if newdata is None:
        frame = model.data.table.frame if data is None else _own_rows(model, as_frame(data))
        done, groups = model.applied("augment", options), model.data.groups
        return augmented(done, frame, groups, done.added(model.frame, groups))
    frame = as_frame(newdata, "newdata")
    groups, plain = model.data.route(frame), frame.reset_index(drop=True)
    reasons = model.predictable(plain, groups)
    lost = [np.any([np.zeros(len(frame), bool), *own.values()], axis=0) for own in reasons]

    def rows(position: int) -> pd.DataFrame:
        own = groups.rows(position // len(reasons))
        return plain.take(own[~lost[position % len(reasons)][own]])

    done = model.applied("augment", options, rows)
    warn_of_lost_rows(reasons)
    return augmented(done, frame, groups, done.added(plain, groups), reasons)


def _own_rows(model: CallableFits, data: pd.DataFrame) -> pd.DataFrame:
    """Return `data` if it holds the rows that were fitted, in their order."""
    own, given = model.data.table, Table(data)
    shared = own.names.keys() & given.names.keys()
    same = (own.series(name).array.equals(given.series(name).array) for name in shared)
    if given.rows != own.rows or not all(same):
        raise ArgumentError(
            "data is not the frame that the model was fitted to: it was edited, cut or reordered. "
            "For other rows, use newdata=."
        )
    return data
