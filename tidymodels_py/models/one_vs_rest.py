"""One binomial model for each level of an outcome, against all the others."""

from dataclasses import dataclass, replace
from typing import Any, Self

from ..data.values import Values
from ..design.design import Design, Outcome
from ..design.outcomes import Response, class_outcome
from ..design.right_side import baseline_note
from ..errors import ArgumentError, FitError
from .glm import Glm


@dataclass(frozen=True)
class OneVsRest(Glm):
    """The outcome is read as classes, and each level's design is then a binary one."""

    default_family = "binomial"
    splits_levels = True

    @classmethod
    def from_options(cls, name: str, family: Any, link: Any) -> Self:
        found = super().from_options(name, family, link)
        if not found.predicts_probability:
            raise ArgumentError(f"model={name!r} needs a binomial family; got a {found}.")
        return found

    def read_outcome(self, values: Values, reference: Any, fixed: bool) -> Response:
        return class_outcome(values, reference, fixed)

    def designs(self, design: Design) -> list[Design]:
        local = design.outcome.local
        if local is None or not local.levels:
            raise FitError(f"Cannot fit {design.formula!r}: there are no complete rows.")
        observed = design.outcome.observed(design.sample.groups)
        changed = design.changed[: len(design.changed) - len(baseline_note(local))]
        outcomes = (
            Outcome(local.label, (observed == position).astype(float), (f"not {level}", level))
            for position, level in enumerate(local.levels)
        )
        return [replace(design, outcome=outcome, changed=changed) for outcome in outcomes]
