"""Fit one formula to samples so that each coefficient means what it does in the full fit."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..arrays import Floats, Ints
from ..data.grouping import Grouped
from ..design.design import Design
from ..errors import DataError, FormulaError, NotFoundError, held_warnings, listing
from ..fit_arrays import Status
from ..fitting.fitted import BatchFits, FormulaFits
from ..formula.parser import Parser
from .prepare import Sampler
from .random_levels import drawn_factors, with_new_levels
from .same_columns import fail_recoded, learned_categories, pinned
from .same_levels import SameLevels


def terms_learn(formula: str, data: Grouped, env: Any = None) -> bool:
    """Return whether a term learns from the rows, and refuse one that depends on their order."""
    try:
        parsed = Parser(data.table.names, data.not_in_dot, env).parse(formula, parts=True)
    except (FormulaError, NotFoundError):  # preprocess makes a column, or a callable reads it
        return True
    learning = [variable for variable in parsed.variables if variable.learns]
    if ordered := [variable.label for variable in learning if variable.program.in_order]:
        raise FormulaError(
            f"{ordered[0]} depends on the order of the rows, which a replicate does not keep. "
            "Make it a column first."
        )
    return bool(learning)


class Recipe:
    """One formula of the full fit. `learns` says whether its design depends on the sample."""

    def __init__(self, full: BatchFits, index: int, sampler: Sampler) -> None:
        self.by_formula = [fitted for fitted in full.by_formula if fitted.formula_index == index]
        design, estimator = (
            self.by_formula[0].design,
            replace(self.by_formula[0].estimator, n_jobs=1, progress=False),
        )
        self.categories = learned_categories(design)
        if estimator.preprocess is not None:
            encoder = design.encoder
            used = not encoder.inner.predictors.keys().isdisjoint(encoder.transformed)  # type: ignore[attr-defined]
            estimator = replace(
                estimator,
                preprocess=pinned(estimator.preprocess, self.categories) if used else None,
            )
        levels = SameLevels()
        with held_warnings():
            estimator.designs(full.data, [design.formula], designer=levels.designer)
            prepared = estimator.impute is not None or estimator.preprocess is not None
            self.learns = terms_learn(design.formula, full.data, estimator.env) or prepared
        self.estimator, self.known = estimator, levels.known
        self.drawn = drawn_factors(design, sampler)

    def _check(self, design: Design) -> None:
        full = self.by_formula[0].design
        for own, wanted in (
            (design.names, full.names),
            (design.outcome.levels or full.outcome.levels, full.outcome.levels),
        ):
            if wanted and list(own) != list(wanted):
                raise DataError(f"It has {listing(own)} where the full fit has {listing(wanted)}.")

    def fit(self, data: Grouped, repeats: Floats | None, copies: Ints | None) -> list[FormulaFits]:
        """Fit stacked samples, in which each row counts `repeats` times or is one of `copies`."""
        full, levels = self.by_formula[0], SameLevels(dict(self.known))
        made = self.estimator.designs(data, [full.design.formula], designer=levels.designer)
        designs, size = [design for _, design in made], len(full.fits)
        self._check(designs[0])
        if self.drawn:
            designs = [with_new_levels(design, self.drawn, copies) for design in designs]
        if repeats is not None:
            old = designs[0].sample
            weights = repeats if old.weights is None else repeats * old.weights
            counted = replace(old, weights=weights, counts=repeats)
            designs = [replace(design, sample=counted) for design in designs]
        # An estimate on its way to infinity is no place to start from.
        statuses = [fitted.fits.status for fitted in self.by_formula]
        unsettled = np.isin(statuses, [Status.NOT_CONVERGED, Status.SEPARATION]).any()
        start = [
            np.tile(fitted.fits.coef, (data.groups.count // size, 1)) for fitted in self.by_formula
        ]
        numbered = [(full.formula_index, design) for design in designs]
        by_formula = self.estimator.fit(numbered, None if unsettled else start)
        for fitted in by_formula:
            fail_recoded(fitted.fits, fitted.design, self.categories, size)
            levels.explain(fitted.fits)
        return by_formula
