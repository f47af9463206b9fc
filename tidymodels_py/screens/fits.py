"""The fits of a large screen. Their estimates are kept, and a design is made when it is needed."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Ints, Objects
from ..data.grouping import Grouped
from ..errors import held_warnings, public
from ..fit_arrays import FitArrays
from ..fitting.estimator import Estimator
from ..fitting.fitted import (
    BatchFits,
    FormulaFits,
    outcomes_on_different_rows,
    warn_of_different_rows,
)
from ..fitting.kept_estimates import KeptEstimates, SomeFits
from ..fitting.result_index import ResultIndex
from ..fitting.specifications import Specifications
from ..parallel import thread_map
from ..progress import progress_bar
from ..tables.columns import giving_way
from ..verbs.glance import glance
from ..verbs.tidy import reads_rows, tidy, tidy_in_parts
from .plan import Plan


class ScreenFits(ResultIndex):
    """A batch in which most formulas were fitted together, without designs of their own.

    `plans` and `estimators` have an entry for each template, and `quick` lists the formulas that
    a plan has fitted.
    """

    labels: pd.DataFrame
    #: What `tidy` and `glance` read. Its `by_formula` has the first formula of each template.
    estimates: KeptEstimates

    def __init__(
        self,
        data: Grouped,
        labels: pd.DataFrame,
        plans: list[Plan | None],
        estimators: list[Estimator],
    ) -> None:
        super().__init__(data, labels)
        self.plans, self.estimators = plans, estimators
        self.quick = np.zeros(len(labels), dtype=bool)
        self._with_design: dict[int, FormulaFits] = {}

    @property
    def kind(self) -> str:
        return self.estimates.kind

    def formula_text(self, formula: int) -> str:
        return self.labels["formula"].iloc[formula]

    def statuses(self) -> tuple[Ints, Objects]:
        return self.estimates.statuses()

    def keep(self, formulas: Ints, fits: FitArrays) -> None:
        """Add the estimates of some formulas, given by formula and then by group."""
        count = self.data.groups.count
        groups = np.tile(np.arange(count), len(formulas))
        self.estimates.solved.append(SomeFits(fits, formulas.repeat(count), groups))

    def with_designs(self, formulas: Ints) -> BatchFits:
        """Return some formulas as an ordinary batch. Each is fitted that way only once."""
        if new := [formula for formula in formulas.tolist() if formula not in self._with_design]:
            labels, each = self.labels.take(new), len(self.labels) // len(self.plans)
            estimators = [self.estimators[formula // each] for formula in new]
            by_formula = Specifications(labels, labels["formula"].tolist(), estimators).fit(
                self.data
            )
            self._with_design.update(zip(new, by_formula, strict=True))
        own = [
            replace(self._with_design[f], formula_index=i) for i, f in enumerate(formulas.tolist())
        ]
        first = self.estimators[0]
        return BatchFits(own, self.data, self._taken_labels(formulas), first.n_jobs, first.progress)

    def _again(self, formulas: Ints) -> BatchFits:
        with held_warnings():  # fitting gave them
            batch = self.with_designs(formulas)
        return replace(batch, uneven=outcomes_on_different_rows(batch.by_formula))

    def take(self, formulas: Ints, groups: Ints) -> BatchFits:
        return self._again(formulas).take(np.arange(len(formulas)), groups)

    def for_function(self, name: str) -> BatchFits:
        return self._again(np.arange(len(self.labels)))


def _by_stacking(model: ScreenFits, verb: Callable[[BatchFits], pd.DataFrame]) -> pd.DataFrame:
    """Return a table that needs the rows, such as one of profile limits, a run at a time."""
    count, groups = len(model.labels) // len(model.plans), model.data.groups.count
    runs = [
        (plan, template * count, run)
        for template, plan in enumerate(model.plans)
        if plan is not None
        for run in plan.runs(np.flatnonzero(model.quick[template * count :][:count]))
    ]

    def table_of(fits: BatchFits, formula: Ints, group: Ints) -> pd.DataFrame:
        """Tabulate a batch whose keys are the numbers of its formulas and groups."""
        table = verb(fits)
        own, inner = table.pop("formula").to_numpy(), table.pop("key").to_numpy()
        return table.set_axis(group[inner] * len(model.labels) + formula[own, inner])

    def stacked(job: tuple[Plan, int, Ints]) -> pd.DataFrame | Ints:
        plan, first, run = job
        if (made := plan.stacked(run)) is None or made[0].fits.status.any():
            return first + run
        data = replace(made[1], keys=pd.DataFrame({"key": range(len(run) * groups)}))
        fits = BatchFits([made[0]], data, pd.DataFrame({"formula": [0]}), 1, False)
        with held_warnings() as notes:
            table = table_of(
                fits, (first + run).repeat(groups)[None], np.tile(range(groups), len(run))
            )
        return first + run if notes else table  # a warning must name a real formula

    tables, left = list[Any](), [np.flatnonzero(~model.quick)]
    with progress_bar(len(runs), model.estimates.progress, "run") as advance:
        for found in thread_map(stacked, runs, model.estimates.n_jobs):
            (tables if isinstance(found, pd.DataFrame) else left).append(found)
            advance(1)
    others = np.concatenate(left)
    data = replace(model.data, keys=pd.DataFrame({"key": range(groups)}))
    fits = replace(
        model._again(others),
        data=data,
        uneven=(),
        labels=pd.DataFrame({"formula": range(len(others))}),
    )
    last = table_of(fits, others[:, None].repeat(groups, axis=1), np.arange(groups))
    body = pd.concat([last, *tables]).sort_index(kind="stable")
    group, formula = np.divmod(body.index.to_numpy(), len(model.labels))
    front = giving_way(model.front(formula, group), body.columns, "_group")
    return pd.concat([front, body.reset_index(drop=True)], axis=1)


@tidy.register
@public
def _tidy(model: ScreenFits, **options: Any) -> pd.DataFrame:
    if options.get("reference_rows") or options.get("effects") not in (None, "fixed"):
        return tidy(model.for_function("tidy"), **options)
    if not reads_rows(model.estimates, options):
        return tidy(model.estimates, **options)
    return tidy_in_parts(model, _by_stacking, options)


@glance.register
@public
def _glance(model: ScreenFits, **options: Any) -> pd.DataFrame:
    estimates = model.estimates
    if any(own.model_type.glance_reads_rows for own in model.estimators):
        warn_of_different_rows(estimates.uneven)
        return _by_stacking(model, lambda fits: glance(fits, **options))
    count = len(model.labels) // len(model.plans)
    examples = [fitted for fitted in estimates.by_formula for _ in range(count)]
    if any(own.model_type.for_comparison != own.model_type for own in model.estimators):
        # REML fits are warned of if their terms differ, so each slot shows a second column.
        for key in model.labels.attrs["each"]:
            second = np.flatnonzero(~model.labels[key].duplicated())[1:2]
            for formula, fitted in zip(second, model._again(second).by_formula, strict=True):
                examples[formula] = fitted
    return glance(replace(estimates, by_formula=examples), **options)
