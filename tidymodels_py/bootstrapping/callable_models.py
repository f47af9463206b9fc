"""The bootstrap of a callable model, whose replicates are known only by their `tidy` tables."""

import functools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats, Ints, Objects
from ..callables.fitting import CallableEstimator
from ..callables.job import Report
from ..callables.results import CallableFits
from ..callables.tables import stacked
from ..data.samples import chunks, numbered_keys
from ..data.table import Table
from ..errors import FitError, UnsupportedModelError, held_warnings, listing
from ..fit_arrays import Status
from ..progress import progress_bar
from ..results import Batch
from ..tables.columns import typed
from ..verbs.tidy import tidy
from .acceleration import MOST_TURNS, from_jackknife
from .intervals import summarise
from .prepare import CLUSTER, Sampler
from .rerunning import CHECKED, check_unchanged, frozen
from .result import Bootstrap
from .same_formula import terms_learn

#: A run of replicates is cut as if each had this many rows at least, so that progress shows.
_LEAST_ROWS = 400


def _estimates(table: pd.DataFrame | None) -> dict[Any, float]:
    """Return a table's known estimates by the columns before them, which say what each is."""
    if table is None:
        return {}
    if "estimate" not in table:
        raise UnsupportedModelError("bootstrap() needs a model whose tidy table has an estimate.")
    seen: dict[Any, int] = {}
    found = {}
    for *labels, estimate in table.iloc[:, : table.columns.get_loc("estimate") + 1].to_numpy():
        name = " ".join(str(label) for label in labels if not pd.isna(label))
        seen[name] = seen.get(name, 0) + 1
        found[name, seen[name]] = float(estimate)
    return found


def _values(report: Report, full: dict[Any, float]) -> list[float]:
    """Line a replicate up with its full fit. If their terms differ, so may each one's meaning."""
    own = _estimates(report.table)
    known = [{key for key, value in each.items() if value == value} for each in (own, full)]
    if odd := sorted(name for name, _ in known[0] ^ known[1]):
        report.flag(Status.ALIASED, f"Only it or the full fit estimates {listing(odd)}.")
    return [np.nan if odd else own.get(key, np.nan) for key in full] or [np.nan]


@dataclass(eq=False)
class CalledReplication:
    """Fits a callable to samples. `cluster` is the column in which copies get their own labels."""

    sampler: Sampler
    full: CallableFits
    estimator: CallableEstimator
    cluster: Any

    def __post_init__(self) -> None:
        with held_warnings():
            for formula in self.full.formulas:
                terms_learn(formula, self.full.data, self.estimator.env)  # which refuses a lag

    @functools.cached_property
    def tables(self) -> list[pd.DataFrame | None]:
        """Each full fit's `tidy`."""
        return [report.table for report in self.full.applied("tidy", {}).reports]

    def fit(
        self, numbers: range, verb: str | None, jackknife: bool = False, rounds: int = 1
    ) -> CallableFits:
        """Fit some replicates, or some turns of the jackknife, and keep the verb's tables."""
        sampler, labels = self.sampler, self.full.labels
        made = sampler.prepared(numbers, jackknife)
        data = made.grouped(sampler.data, numbered_keys(sampler.data, numbers))
        frame = data.table.frame
        # A mixed model or GEE would take the copies of a cluster for one large cluster.
        if CLUSTER in frame and self.cluster in frame:
            frame[self.cluster] = frame[CLUSTER]
        if sampler.step is None:
            frame = frame.drop(columns=CLUSTER, errors="ignore")
        labels = pd.DataFrame({"formula": self.full.formulas}) if labels is None else labels
        fitted = self.estimator.refit(replace(data, table=Table(frame)), labels, verb, rounds)
        made.explain(fitted)
        return fitted

    def measure(
        self, count: int, jackknife: bool = False, errors: str = "record"
    ) -> tuple[Floats, Ints, Objects]:
        """Return the (samples, rows of `tidy`) estimates, and the fits' statuses and messages."""
        full, values, statuses = [_estimates(table) for table in self.tables], [], []
        runs = chunks(count, max(len(self.sampler.units.rows), _LEAST_ROWS))
        with progress_bar(count, self.full.progress, "replicate") as advance:
            for numbers in runs:
                fitted = self.fit(numbers, "tidy", jackknife, len(runs))
                for position, report in enumerate(fitted.reports):
                    number, own = divmod(position, len(full))
                    if errors == "raise" and full[own] and report.status == Status.FAILED:
                        said = f"{numbers[number] + 1}: {report.message}"
                        raise FitError(f"Cannot fit replicate {said}")
                    values.append(np.array(_values(report, full[own])))
                statuses.append(fitted.statuses())
                advance(len(numbers))
        status, message = (np.hstack(each) for each in zip(*statuses, strict=True))
        return np.concatenate(values).reshape(count, -1), status, message

    def freeze(self) -> None:
        """Keep the user's functions as they are now, for the replicates that are made again."""
        self.estimator, self.sampler.step = frozen(self.estimator), frozen(self.sampler.step)


class CalledBootstrap(Bootstrap):
    """The bootstrap of a callable model."""

    def __init__(
        self, replication: CalledReplication, times: int, errors: str, scheme: str
    ) -> None:
        self.replication = replication
        self.values, status, message = replication.measure(times, errors=errors)
        super().__init__(replication.full, status, message, scheme)
        replication.freeze()

    def _check_unchanged(self) -> None:
        stored = self.values[:CHECKED]
        check_unchanged(stored, lambda: self.replication.measure(len(stored))[0])

    @functools.cached_property
    def replicates(self) -> Batch:
        """The fits to the replicates, which are made again."""
        self._check_unchanged()
        return Batch(self.replication.fit(range(self.times), None))

    @functools.cached_property
    def _full_table(self) -> pd.DataFrame:
        return stacked(self.replication.full, self.replication.tables, "tidy")

    @functools.cached_property
    def _accelerations(self) -> Floats:
        self._check_unchanged()
        own, units = self.replication, self.replication.sampler.units
        turns = min(int(units.groups.sizes.max()), MOST_TURNS)
        change = self._full_table["estimate"].to_numpy(float) - own.measure(turns, True)[0]
        # Give each group's estimates a row of their own, as the built-in models have.
        sizes = [1 if table is None else max(len(table), 1) for table in own.tables]
        group = np.repeat(np.arange(len(sizes)) // len(own.full.formulas), sizes)
        slot = np.arange(len(group)) - np.searchsorted(group, group)
        by_group = np.full((turns, units.groups.count, slot.max() + 1), np.nan)
        by_group[:, group, slot] = change
        return from_jackknife(units, by_group)[group, slot]

    def _coefficients(self, conf_level: float, bca: bool, exponentiate: bool) -> pd.DataFrame:
        full = self._full_table
        end, skew = full.columns.get_loc("estimate") + 1, self._accelerations if bca else None
        estimate = full["estimate"].to_numpy(float)
        found = {"estimate": estimate, **summarise(self.values, estimate, conf_level, skew)}
        if exponentiate:
            # The model says which rows that means: a mixed model's variances stay as they are.
            moved = tidy(self.model, exponentiate=True)["estimate"].to_numpy(float) != estimate
            for name in ("estimate", "conf_low", "conf_high"):
                found[name] = np.where(moved, np.exp(found[name]), found[name])
        # The model's own errors and tests go; text that describes a term or a fit stays.
        return pd.concat(
            [
                full.iloc[:, :end].assign(**{name: typed(name, v) for name, v in found.items()}),
                full.iloc[:, end:].select_dtypes(exclude="number"),
            ],
            axis=1,
        )
