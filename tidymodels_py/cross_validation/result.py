"""What `cross_validate` returns, and its tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Array, Bools, Floats, Ints, Objects
from ..data.grouping import Grouped
from ..data.resampling_limits import check_memory
from ..errors import FitError, FitWarning, check_options, listing, public, warn
from ..fit_arrays import STATUS_NAMES, Status
from ..fitting.result_index import ResultIndex, count_statuses, message_labels
from ..groups import Groups
from ..results import Displayed
from ..tables.columns import Labels, make_table, taken
from ..verbs.augment import augment, row_table
from ..verbs.glance import glance
from ..verbs.tidy import tidy
from .folds import Folds
from .outcomes import Target

_SHOWN = (
    "accuracy",
    "fpr",
    "fnr",
    "roc_auc",
    "log_loss",
    "rmse",
    "mae",
    "r_squared",
    "concordance",
)


@dataclass(eq=False, repr=False)
class CrossValidation(Displayed):
    """The scores and held-out predictions of every formula. It pickles.

    Every array but the predictions has the axes (formulas, repeats, folds of all groups).
    """

    data: Grouped
    labels: pd.DataFrame
    targets: Sequence[Target]
    folds: Folds
    #: What the summary calls the model.
    model: str
    complete: Bools
    #: For each formula, (repeats, rows, columns).
    predicted: list[Floats]
    metrics: dict[str, Floats]
    n: Ints
    n_unscored: Ints
    status: Ints
    message: Objects

    @property
    def _missing(self) -> Ints:
        """The (repeats, folds) number of incomplete rows."""
        rows = np.flatnonzero(self.data.groups.member & ~self.complete)
        places = self.folds.position(self.data.groups.codes[rows], self.folds.of_row[:, rows])
        return np.array([Groups(own, self.n.shape[2]).sizes for own in places])

    def _front(self, formula: Ints, group: Ints) -> pd.DataFrame:
        return ResultIndex(self.data, self.labels).front(formula, group)

    def _statuses(self, fits: Ints) -> dict[str, Labels]:
        """Return the status columns of some fits, by their flat positions; -1 is no fit."""
        messages = message_labels(np.append(self.message, "The row is in no fold."))
        status = Labels(np.append(self.status, -1)[fits], STATUS_NAMES)
        return {"fit_status": status, "fit_message": taken(messages, fits)}

    @public
    def tidy(self, **unknown: Any) -> pd.DataFrame:
        """Return the metrics of each formula in each fold, with its counts of rows and status."""
        check_options("tidy", unknown, [])
        group = np.broadcast_to(self.folds.run.codes, self.n.shape).ravel()
        order = np.argsort(group, kind="stable")
        formula, repeat, fold = np.unravel_index(order, self.n.shape)
        columns = {
            "repeat": repeat + 1,
            "fold": taken(self.folds.labels, fold),
            **{name: values.ravel()[order] for name, values in self.metrics.items()},
            "n": self.n.ravel()[order],
            "n_unscored": self.n_unscored.ravel()[order],
            "n_missing": self._missing[repeat, fold],
            **self._statuses(order),
        }
        return make_table(columns, self._front(formula, group[order]))

    def _total(self, values: Array, how: np.ufunc = np.add) -> Array:
        """Reduce over repeats and folds, to (formulas, groups)."""
        return how.reduceat(how.reduce(values, axis=1), self.folds.run.starts, axis=1)

    @property
    def _undefined(self) -> dict[str, Bools]:
        """For each metric, the scored folds that do not define it."""
        return {name: np.isnan(values) & (self.n > 0) for name, values in self.metrics.items()}

    @public
    def glance(self, **unknown: Any) -> pd.DataFrame:
        """Return each formula's mean metrics and their standard errors, and counts of folds."""
        check_options("glance", unknown, [])
        group_of, columns = self.folds.run.codes, {}
        for name, values in self.metrics.items():
            known = ~np.isnan(values)
            count = self._total(known)
            columns[name] = mean = self._total(np.where(known, values, 0)) / count
            squares = self._total(np.where(known, (values - mean[:, None, group_of]) ** 2, 0))
            # Repeats reuse the rows, so only the folds of one repeat count as a sample.
            repeats = np.logical_or.reduceat(known, self.folds.run.starts, axis=2).sum(axis=1)
            columns[f"{name}_std_error"] = np.sqrt(squares / (count - 1) / (count / repeats))
        failed = self.status == Status.FAILED
        counted = {
            "n_folds": self.n > 0,
            "n_folds_failed": failed,
            "n_folds_flagged": (self.status != Status.OK) & ~failed,
            "n_folds_partial": np.logical_or.reduce(list(self._undefined.values())),
            "n": self.n,
            "n_unscored": self.n_unscored,
            "n_missing": np.broadcast_to(self._missing, self.n.shape),
        }
        columns |= {name: self._total(values) for name, values in counted.items()}
        # The first of the gravest folds speaks for its formula.
        size = self.n.size
        rank = self.status.astype(np.int64) * size - np.arange(size).reshape(self.n.shape)
        gravest = -self._total(rank, np.maximum) % size
        group, formula = np.indices(gravest.T.shape).reshape(2, -1)
        flat = {name: values.T.ravel() for name, values in columns.items()}
        return make_table(flat | self._statuses(gravest.T.ravel()), self._front(formula, group))

    @public
    def augment(self, **unknown: Any) -> pd.DataFrame:
        """Return the data with the predictions made while each row was held out.

        It is ordered by formula, repeat and row. A row that was not scored has NaN.
        """
        check_options("augment", unknown, [])
        formulas, repeats, count = self.n.shape
        frame, groups = self.data.table.frame, self.data.groups
        rows = formulas * repeats * len(frame)
        remedy = "Cross-validate with fewer repeats, formulas or columns."
        check_memory(f"The {rows:,} rows of augment()", rows * (frame.shape[1] + 10), remedy)
        place = self.folds.position(groups.codes, self.folds.of_row)
        fold = np.append(self.folds.labels.codes, -1)[place]
        added = [
            {"fold": Labels(fold[repeat], self.folds.labels.values), **target.columns(own[repeat])}
            for target, own in zip(self.targets, self.predicted, strict=True)
            for repeat in range(repeats)
        ]
        labels = self.labels.take(np.repeat(np.arange(formulas), repeats))
        labels = labels.assign(repeat=np.tile(np.arange(repeats) + 1, formulas))
        if self.folds.column == "fold":
            frame = frame.drop(columns="fold")
        table = row_table(ResultIndex(self.data, labels), frame, groups, added)
        table.insert(self.data.keys.shape[1] + labels.shape[1], "fold", table.pop("fold").array)
        first = count * np.arange(formulas * repeats).reshape(formulas, repeats, 1)
        for name, column in self._statuses(np.where(place < 0, -1, first + place).ravel()).items():
            table[name] = column.expand()
        return table

    def _describe(self, fit: int) -> str:
        formula, repeat, fold = np.unravel_index(fit, self.n.shape)
        label = listing([self.folds.labels.values[self.folds.labels.codes[fold]]])
        text = repr(self.labels["formula"].iloc[formula][:200])
        if self.data.has_keys:
            text += f" where {self.data.describe(self.folds.run.codes[fold])}"
        text += f", fold {label}"
        if self.n.shape[1] > 1:
            text += f" of repeat {repeat + 1}"
        return f"{text}: {self.message.flat[fit]}"

    def report(self, errors: str) -> None:
        """Raise if a lone model failed throughout, or any did and `errors` says so; else warn."""
        failed, gravest = self.status == Status.FAILED, self._describe(int(self.status.argmax()))
        alone = len(self.labels) == 1 and not self.data.has_keys
        if (alone and failed.all()) or (errors == "raise" and failed.any()):
            raise FitError(f"Cannot fit {gravest}")
        if self.status.any():
            warn(
                FitWarning,
                f"{np.count_nonzero(self.status):,} of {self.status.size:,} folds are not ok "
                f"({count_statuses(self.status)}); see fit_status and fit_message in tidy(). "
                f"For {gravest}",
            )
        if unscored := self.n_unscored.sum():
            total = unscored + self.n.sum()
            warn(
                FitWarning,
                f"{unscored:,} of {total:,} held-out rows have no prediction; the means are over "
                "the rest.",
            )
        if undefined := {name: own for name, own in self._undefined.items() if own.any()}:
            count = np.count_nonzero(np.logical_or.reduce(list(undefined.values())))
            warn(
                FitWarning,
                f"{count:,} of {self.n.size:,} folds hold one value of the outcome, so the means "
                f"of {listing(undefined)} leave some folds out. Use strata= or fewer folds, or "
                "pool the rows with metrics(augment(...)).",
            )

    def _summary(self) -> tuple[list[str], pd.DataFrame]:
        repeats = self.n.shape[1]
        most = self.folds.counts.max()
        plan = f"{most:,} folds" if most > 1 else "1 fold"
        if repeats > 1:
            plan += f" x {repeats:,} repeats"
        if self.data.has_keys:
            plan += f" by {', '.join(map(str, self.data.keys))}"
        rows = f"{np.count_nonzero(self.complete):,} of {self.data.table.rows:,} rows"
        facts = [self.model, rows]
        events = {t.levels[t.event] for t in self.targets if t.levels and t.event is not None}
        if len(events) == 1:
            facts.append(f"event {listing(events)}")
        table = self.glance()
        counts = ["n_folds", "n_unscored"] if self.n_unscored.any() else ["n_folds"]
        front = table.columns[: self.data.keys.shape[1] + self.labels.shape[1]]
        shown = table[
            [*front, *(name for name in _SHOWN if name in self.metrics), *counts, "fit_status"]
        ]
        return [
            f"Cross-validation: {plan}",
            "; ".join(facts),
            f"fits: {count_statuses(self.status)}",
        ], shown


tidy.register(CrossValidation, CrossValidation.tidy)
glance.register(CrossValidation, CrossValidation.glance)
augment.register(CrossValidation, CrossValidation.augment)
