"""The fits of a call, with the designs behind them."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..arrays import Ints, Objects
from ..data.grouping import Grouped
from ..design.design import Design, Sample
from ..design.some_groups import some_groups
from ..errors import DataWarning, listing, warn
from ..fit_arrays import FitArrays, Share, gathered
from ..groups import Groups
from .result_index import ResultIndex

if TYPE_CHECKING:
    from ..models.base import ModelType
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
    #: What `fits` was set to. A `Share` becomes a record of its own when `fits` is first read.
    held: FitArrays | Share = field(init=False, repr=False)

    @property
    def share(self) -> Share:
        """The record that holds its fits, which may hold other formulas' too, and where."""
        return self.held if isinstance(self.held, Share) else Share(self.held, 0)

    @property
    def model_type(self) -> "ModelType":
        """The type of its fits."""
        return self.share.whole.model_type

    def _own_record(self) -> FitArrays:
        if isinstance(held := self.held, Share):
            design = self.design
            held = held.whole.take(held.start + np.arange(design.sample.groups.count))
            held.names, held.term = design.names, np.broadcast_to(design.slots, held.term.shape)
            self.held = held
        return held

    def _hold(self, fits: FitArrays | Share) -> None:
        self.held = fits


# In the class's body, the property would pass for the field's default.
FormulaFits.fits = property(FormulaFits._own_record, FormulaFits._hold)  # type: ignore[assignment]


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
        return "; ".join(dict.fromkeys(map(str, model_types(self.by_formula))))

    @property
    def ratio_name(self) -> str:
        """What the exponential of a coefficient is called, if all the formulas agree."""
        names = {model_type.ratio_name for model_type in model_types(self.by_formula)}
        return names.pop() if len(names) == 1 else ""

    @property
    def _splits_levels(self) -> bool:
        return any(fitted.y_level is not None for fitted in self.by_formula)

    def formula_text(self, formula: int) -> str:
        return self.by_formula[formula].design.formula

    def statuses(self) -> tuple[Ints, Objects]:
        status, message = np.zeros(self.shape, np.int8), np.full(self.shape, "", object)
        for position, fitted in enumerate(self.by_formula):
            if not isinstance(fits := fitted.held, Share):  # shared fits are all ok
                status[position], message[position] = fits.status, fits.message
        return status, message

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
        shares, count = [fitted.share for fitted in self.by_formula], self.data.groups.count
        alike: dict[Any, list[int]] = {}
        positions_of = {
            record: alike.setdefault(record.shape_key, [])
            for record in dict.fromkeys(share.whole for share in shares)
        }
        for position, share in enumerate(shares):
            positions_of[share.whole].append(position)
        for positions in alike.values():
            fits = gathered([shares[position] for position in positions], count)
            yield fits, np.repeat(positions, count), np.tile(np.arange(count), len(positions))


def model_types(by_formula: Sequence[FormulaFits]) -> list["ModelType"]:
    """Return the types of some fits, each object once. Hashing thousands of them would be slow."""
    return list({id(own := fitted.model_type): own for fitted in by_formula}.values())


def outcomes_on_different_rows(by_formula: Sequence[FormulaFits]) -> list[str]:
    """Return the outcomes for which, in some group, formulas of one subset use different rows."""
    rivals: dict[tuple[str, Any], dict[Sample, None]] = {}
    for fitted in by_formula:
        if fitted.model_type.has_likelihood:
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
    if all(own.for_comparison == own for own in model_types(by_formula)):
        return False
    kinds: dict[str, set[tuple[Any, frozenset[str]]]] = {}
    for fitted in by_formula:
        kind = fitted.model_type, frozenset(fitted.design.names)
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
