"""Hand statsmodels a text, boolean or categorical outcome as the numbers that R would model.

Given levels, statsmodels refuses them or models the first. Other callables want them as they are,
so the outcome is coded only for a callable that has shown this.
"""

from dataclasses import dataclass
from typing import Any

from ..adapters.statsmodels.designs import name_outcome
from ..errors import DataError, listing

_REFUSAL = "endog has evaluated to an array with multiple columns"


def refused_levels(error: ValueError) -> bool:
    """Return whether an error is statsmodels' refusal of an outcome with levels."""
    return str(error).startswith(_REFUSAL)


def statsmodels_model(made: Any) -> Any:
    """Return the statsmodels model that a callable made or fitted, or None."""
    if not type(made).__module__.startswith("statsmodels."):
        return None
    model = getattr(made, "model", made)
    return model if hasattr(model, "endog_names") else None


@dataclass
class CodedOutcome:
    """A formula whose left side gives each row's position among `levels`."""

    formula: str
    label: str
    levels: list[Any]
    is_bool: bool

    def was_split(self, made: Any) -> bool:
        """Return whether statsmodels made a column of each of these levels."""
        if (model := statsmodels_model(made)) is None:
            return False
        names = [model.endog_names] if isinstance(model.endog_names, str) else model.endog_names
        ends = tuple(f"[{level}{fraction}]" for level in self.levels for fraction in ("", ".0"))
        return all(name.endswith(ends) for name in names)

    def name(self, made: Any) -> None:
        """Tell the model what the codes stand for, and refuse one that takes them as amounts."""
        if (model := statsmodels_model(made)) is None:
            return
        kind = type(getattr(model, "family", model)).__name__
        binary = self.is_bool or kind in ("Logit", "Probit", "Binomial")
        if kind != "MNLogit" and not (binary and len(self.levels) == 2):
            raise DataError(
                f"{type(model).__name__} cannot model {self.label}, which has the levels "
                f"{listing(self.levels)}. Make it numbers, or use a model of classes."
            )
        name_outcome(model, self.label, self.levels)
