"""The fits of a call, with the designs behind them."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..arrays import Ints, Objects
from ..data.grouping import Grouped
from ..design.design import Design, Sample
from ..design.some_groups import some_groups
from ..errors import DataWarning, listing, warn
from ..fit_arrays import FitArrays
from ..groups import Groups
from .result_index import ResultIndex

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
    #: The position of its formula among those given; one-vs-rest has a fit for each level.
    formula_index: int = 0


@dataclass(eq=False, repr=False)
class BatchFits(ResultIndex):
    """Fits of every formula in every group of `data`, as arrays."""

    by_formula: list[FormulaFits]
    data: Grouped
    labels: pd.DataFrame | None = None
    n_jobs: int | None = -1
    progress: bool | None = None
    #: The outcomes that several formulas fit on different rows, so that AICs do not compare.
    uneven: Sequence[str] = ()

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.by_formula), self.data.groups.count

    @property
    def kind(self) -> str:
        return "; ".join(dict.fromkeys(str(fitted.fits.model_type) for fitted in self.by_formula))

    @property
    def ratio_name(self) -> str:
        """What the exponential of a coefficient is called, if all the formulas agree."""
        names = {fitted.fits.model_type.ratio_name for fitted in self.by_formula}
        return names.pop() if len(names) == 1 else ""

    @property
    def _splits_levels(self) -> bool:
        return any(fitted.y_level is not None for fitted in self.by_formula)

    def formula_text(self, formula: int) -> str:
        return self.by_formula[formula].design.formula

    def statuses(self) -> tuple[Ints, Objects]:
        fits = [fitted.fits for fitted in self.by_formula]
        return np.array([f.status for f in fits]), np.array([f.message for f in fits])

    def take(self, formulas: Ints, groups: Ints) -> "BatchFits":
        data, chosen = self.data.of_groups(groups), []
        for fitted in (self.by_formula[formula] for formula in formulas):
            design = some_groups(fitted.design, groups, data)
            fits = fitted.fits.take(groups)
            if len(fits) and fits.keeps_classical.all():
                fits = fits.as_classical()
            chosen.append(replace(fitted, fits=fits, design=design))
        uneven = outcomes_on_different_rows(chosen) if self.uneven else ()
        labels = self._taken_labels(formulas)
        return replace(self, by_formula=chosen, data=data, labels=labels, uneven=uneven)

    def stacks(self) -> Iterator[tuple[FitArrays, Ints, Ints]]:
        """Yield the fits, joined where they are alike, with each fit's formula and group."""
        alike: dict[Any, list[int]] = {}
        for position, fitted in enumerate(self.by_formula):
            alike.setdefault(fitted.fits.shape_key, []).append(position)
        count = self.data.groups.count
        for positions in alike.values():
            fits = FitArrays.stack([self.by_formula[position].fits for position in positions])
            yield fits, np.repeat(positions, count), np.tile(np.arange(count), len(positions))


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


def has_unlike_restrictions(by_formula: Sequence[FormulaFits]) -> bool:
    """Return whether one outcome has a REML likelihood beside another that it cannot rank with."""
    types = {fitted.fits.model_type for fitted in by_formula}
    if all(own.for_comparison == own for own in types):
        return False
    kinds: dict[str, set[tuple[Any, frozenset[str]]]] = {}
    for fitted in by_formula:
        kind = fitted.fits.model_type, frozenset(fitted.design.names)
        kinds.setdefault(fitted.design.outcome.label, set()).add(kind)
    return any(
        len(own) > 1 and any(kind.for_comparison != kind for kind, _ in own)
        for own in kinds.values()
    )


def warn_of_unlike_restrictions(by_formula: Sequence[FormulaFits]) -> None:
    """Say so if the criteria of some REML fits do not compare."""
    if has_unlike_restrictions(by_formula):
        warn(
            DataWarning,
            "The AIC, BIC and log-likelihood of a REML fit compare only with those of REML fits "
            "with the same fixed terms. compare_models() fits them all by maximum likelihood.",
        )


def warn_of_different_rows(outcomes: Sequence[str]) -> None:
    """Say, as R's ``AIC`` does, that the criteria of these outcomes' formulas do not compare."""
    if outcomes:
        warn(
            DataWarning,
            f"The formulas for {listing(dict.fromkeys(outcomes))} are not all fitted to the same "
            "rows, so their AIC, BIC and log-likelihood cannot be compared. compare_models() "
            "fits them on the rows that are complete for all.",
        )
