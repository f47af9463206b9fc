"""What an expression learns from the training rows, kept so that new rows get the same."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Bools, Floats
from ..errors import FormulaError
from ..groups import Groups

NEEDS_OTHER_ROWS = "needs other rows"


def other_rows_error() -> FormulaError:
    """Return the error for a term that cannot be computed on new rows."""
    return FormulaError(
        "it may depend on the other rows, so it has no value for new data. "
        "Make it a column before fitting"
    )


@dataclass
class Scope:
    """The groups of the rows being evaluated, and the memory of one call in an expression."""

    groups: Groups
    memory: dict[int, Any]
    learning: bool
    key: int = 0
    #: Why a call could not learn in some groups.
    failures: dict[int, str] = field(default_factory=dict)

    def at(self, key: int) -> "Scope":
        """Return the scope of one call."""
        return replace(self, key=key)

    def remember(self, learn: Callable[[], Any]) -> Any:
        """Call `learn` on the training rows; on new rows, return what it gave then."""
        if self.learning:
            self.memory[self.key] = learn()
        return self.memory[self.key]

    def fail(self, groups: Bools, reason: str) -> None:
        """Note the groups in which a call cannot learn. If it can in none, the formula is wrong."""
        groups = groups & (self.groups.sizes > 0)
        if groups.any() and groups.sum() == np.count_nonzero(self.groups.sizes):
            raise ValueError(reason)
        self.failures.update(dict.fromkeys(np.flatnonzero(groups).tolist(), reason))

    def per_row(self, learn: Callable[[], Floats]) -> Floats:
        """Remember one value for each group, and give each row its group's."""
        return self.remember(learn)[self.groups.codes]

    def unknown(self, compute: Callable[[], Any]) -> Any:
        """Evaluate code of unknown nature, such as ``x.quantile(0.9)`` or ``x.rank()``.

        A summary is remembered. A value for each row may depend on the other rows, so it cannot
        be repeated on new ones.
        """
        if self.learning:
            value = compute()
            shape = (len(value),) if isinstance(value, list) else getattr(value, "shape", ())
            # Five quantiles of five rows are told from the rows by their index.
            labelled = isinstance(value, pd.Series) and value.index.dtype.kind != "i"
            by_row = shape[:1] == self.groups.codes.shape and not labelled
            self.memory[self.key] = NEEDS_OTHER_ROWS if by_row else (value,)
            return value
        if self.memory[self.key] == NEEDS_OTHER_ROWS:
            raise other_rows_error()
        return self.memory[self.key][0]
