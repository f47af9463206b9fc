"""How a model is fitted: the one way from data and formulas to fits, and from fits to refits."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from ..arrays import Bools, Floats
from ..covariance.sandwich import Sandwich
from ..data.grouping import Grouped
from ..data.table import named_column
from ..design.design import Design
from ..design.designer import Designer
from ..design.preparation import prepared_designs
from ..design.subsets import check_subset, usable_rows
from ..errors import ArgumentError
from ..fit_arrays import KEEPS_CLASSICAL, FitArrays, Status
from ..formula.parser import Parser
from ..formula.parts import Part
from ..models import TYPE_OPTIONS, read_model_type, type_for_formula, with_options
from ..models.base import ModelType
from ..solvers.solve import solve, solve_in_shares
from ..stats.coefficients import covariance_root
from .fitted import FormulaFits


class Covariance(Protocol):
    """A covariance other than the likelihood's own."""

    def apply(self, design: Design, fits: FitArrays, n_jobs: int | None) -> None:
        """Give the fits this covariance."""


@dataclass(frozen=True, eq=False)
class Estimator:
    """All that it takes to fit, apart from the data and formulas. Every fit keeps its own."""

    model_type: ModelType
    covariance: Covariance | None = None
    weights: str | None = None
    offset: str | None = None
    subset: str | None = None
    reference: Any = None
    impute: Any = None
    preprocess: Any = None
    n_jobs: int | None = -1
    progress: bool | None = None
    #: The caller's own values that the formulas name.
    env: Mapping[str, Any] | None = None
    #: All the outcomes of ``cbind(a, b) ~ x``. The formula of each is fitted on the same rows.
    outcomes: tuple[str, ...] = ()

    @classmethod
    def from_options(
        cls,
        model: Any = None,
        family: Any = None,
        link: Any = None,
        cov_type: str | None = None,
        cluster: str | Sequence[str] | None = None,
        lags: int | None = None,
        order: str | None = None,
        formula: str = "",
        parts: Part = Part.NONE,
        **options: Any,
    ) -> "Estimator":
        """Check the options of `fit` that say how to fit a `formula` that has these `parts`."""
        unsaid = model is None and family is None and link is None
        asked = None if unsaid else read_model_type(model, family, link)
        model_type = with_options(type_for_formula(formula, parts, asked), options)
        options = {name: value for name, value in options.items() if name not in TYPE_OPTIONS}
        covariance = Sandwich.from_options(cov_type, cluster, lags, order)
        if covariance is not None and not model_type.has_scores:
            raise ArgumentError(f"A {model_type} takes no cov_type or cluster; leave them out.")
        check_subset(options.get("subset"))
        return cls(model_type, covariance, **options)

    @property
    def sandwich(self) -> Sandwich:
        """The sandwich that was asked for, or one without any options."""
        return self.covariance if isinstance(self.covariance, Sandwich) else Sandwich()

    @property
    def options(self) -> dict[str, Any]:
        """The options of `fit` that it was made with, but for those of the model's type."""
        return vars(self) | vars(self.sandwich) | {"cov_type": self.sandwich.kind}

    def designs(
        self,
        data: Grouped,
        formulas: Sequence[str],
        common_rows: bool = False,
        designer: Callable[..., Designer] = Designer,
        usable: Bools | None = None,
    ) -> list[tuple[int, Design]]:
        """Return each design with its formula's position: one a formula, or one a level of it.

        With `common_rows`, all are on the rows that are complete for every formula. `usable` marks
        the rows that may serve, if the caller knows them already.
        """
        clusters = self.sandwich.ways if self.model_type.drops_unclustered_rows else ()
        if self.subset is not None or self.outcomes or clusters:
            parser = Parser(data.table.names, env=self.env)
            outcomes = [parser.expression(text) for text in self.outcomes]
            skipped = [name for outcome in outcomes for name in outcome.columns]
            data = replace(data, not_in_dot=(*data.not_in_dot, *skipped))
            outcomes += [parser.column(named_column(data.table, "cluster", c)) for c in clusters]
            usable = usable_rows(data, parser, self.subset, outcomes) if usable is None else usable

        def build(prepared: Grouped, texts: Sequence[str]) -> list[Design]:
            how = self.model_type, self.weights, self.offset, self.reference, self.env, usable
            return designer(prepared, *how).designs(texts, common_rows)

        reserved = self.weights, self.offset, *self.sandwich.ways, self.sandwich.order
        steps = self.impute, self.preprocess, reserved
        made = prepared_designs(data, formulas, *steps, build, common_rows, self.env, usable)
        return [
            (i, own) for i, design in enumerate(made) for own in self.model_type.designs(design)
        ]

    def fit(
        self, designs: Sequence[tuple[int, Design]], start: Sequence[Floats] | None = None
    ) -> list[FormulaFits]:
        """Fit what `designs` made. Nothing is raised or warned of for a single group."""
        own, model_type = [design for _, design in designs], self.model_type
        if model_type.is_least_squares and self.covariance is None:
            records: list[Any] = solve_in_shares(own, model_type, self.n_jobs, self.progress)
        else:
            records = self._solve(own, start)
            for design, solved in zip(own, records, strict=True):
                self.add_covariance(design, solved)
        by_formula = []
        for fits, (position, design) in zip(records, designs, strict=True):
            level = design.outcome.levels[1] if model_type.splits_levels else None
            by_formula.append(
                FormulaFits(fits, design, self, y_level=level, formula_index=position)
            )
        return by_formula

    def refit(
        self, fits: FitArrays, designs: Sequence[Design], starts: Sequence[Floats]
    ) -> list[FitArrays]:
        """Fit variants of the design behind `fits` in one pass. `add_covariance` may follow."""
        # The estimates of a fit that ran away are a worse start than none.
        sound = (fits.status < Status.NOT_CONVERGED)[:, None]
        starts = [np.where(sound, np.nan_to_num(start), 0.0) for start in starts]
        # Where a start could lead to another peak than `fit` finds, it is only the second resort.
        warm_first = self.model_type.is_concave
        records, stalled = self._solve(designs, starts if warm_first else None), {}
        for i, (design, new) in enumerate(zip(designs, records, strict=True)):
            where = (new.status == Status.NOT_CONVERGED) | new.failed
            if (where := where & (design.sample.weighted.sizes > 0)).any():
                stalled[i] = where
        again = [designs[i].in_groups(where) for i, where in stalled.items()]
        others = self._solve(again, None if warm_first else [starts[i] for i in stalled])
        for i, other in zip(stalled, others, strict=True):
            better = (other.status < records[i].status) | (other.deviance < records[i].deviance)
            records[i] = records[i].replaced(stalled[i] & better, other)
        return records

    def add_covariance(self, design: Design, fits: FitArrays) -> None:
        """Give fits the covariance that was asked for, if that is not the classical one."""
        if not fits.layout.size:  # such as a baseline hazard alone
            return
        if self.covariance is not None:
            self.covariance.apply(design, fits, self.n_jobs)
        elif (where := self.model_type.needs_sandwich(design)).any():
            Sandwich("HC0").apply(design, fits, self.n_jobs)
            fits.cov_root = np.where(where[:, None, None], covariance_root(fits), fits.root)
            fits.extra = {**fits.extra, KEEPS_CLASSICAL: (~where).astype(float)}

    def _solve(self, designs: Sequence[Design], start: Sequence[Floats] | None) -> list[FitArrays]:
        if not designs:
            return []
        return solve(
            designs, self.model_type, start=start, n_jobs=self.n_jobs, progress=self.progress
        )
