"""Chained equations: which columns predict which, and the sweeps over them."""

from typing import NamedTuple

import numpy as np

from ..arrays import Array, Bools, Ints
from ..data.grouping import Grouped
from ..design.design import Sample
from ..design.matrix import INTERCEPT, Column, Multiplicand
from ..errors import DataError
from ..groups import Groups
from .draws import Gaps, least_squares
from .imputed_columns import Variable

# A number that others explain this well, and that is missing whenever they are, was computed.
_COMPUTED = 0.98
# So high an R squared says nothing unless there are this many rows for each coefficient.
_ROWS_PER_COEFFICIENT = 5


class Equation(NamedTuple):
    """A column with gaps, and those that predict it."""

    target: Variable
    predictors: list[Variable]


def _columns(predictors: list[Variable], values: dict[Variable, Array]) -> list[Column]:
    """Return the intercept, each number, and an indicator for each level but the first."""
    columns = [INTERCEPT]
    for own in predictors:
        levels = range(1, own.levels) if own.levels else [None]
        columns += [Column((Multiplicand(values[own], level),)) for level in levels]
    return columns


def _within(inner: Variable, outer: Variable) -> bool:
    """Return whether `outer` is missing wherever `inner` is."""
    return not (inner.gaps & ~outer.gaps).any()


def _is_computed(target: Variable, earlier: list[Variable], groups: Groups) -> bool:
    """Return whether a number follows from columns with gaps, as a total does from its parts."""
    sources = [own for own in earlier if _within(own, target)]
    if target.levels or not any(own.gaps.any() for own in sources):
        return False

    def unexplained(predictors: list[Variable]) -> float:
        columns = _columns(predictors, {own: own.values for own in predictors})
        fits = least_squares(columns, target.values, Sample(groups.keeping(~target.gaps)), 1)
        if np.nansum(fits.nobs) < _ROWS_PER_COEFFICIENT * np.nansum(fits.rank):
            return 1
        return np.nansum(fits.deviance) / np.nansum(fits.null_deviance)

    # What complete columns explain well by themselves may still inform the others.
    complete = [own for own in sources if not own.gaps.any()]
    left = unexplained(sources)
    return left < 1 - _COMPUTED and left <= (1 - _COMPUTED) * unexplained(complete)


def equations(variables: list[Variable], groups: Groups) -> list[Equation]:
    """Return the equations in the order of a sweep: from the fewest gaps to the most.

    Two columns that repeat each other would hold each other at their first draws for ever. So of
    columns with the same gaps, each sees only those before it, and a computed one predicts none.
    """
    order = sorted(variables, key=lambda own: (own.gaps.sum(), own.gaps.tobytes(), own.levels))
    computed = [own for i, own in enumerate(order) if _is_computed(own, order[:i], groups)]
    free, found = [own for own in order if own not in computed], []
    for i, target in enumerate(free):
        if target.gaps.any():
            later = [own for own in free[i + 1 :] if not _within(own, target)]
            found.append(Equation(target, free[:i] + later))
    return found + [Equation(target, free + computed[:i]) for i, target in enumerate(computed)]


def is_monotone(chain: list[Equation]) -> bool:
    """Return whether no later column is known at an earlier one's gap, so one sweep is exact."""
    targets = [equation.target for equation in chain]
    return all(
        _within(target, own)
        for i, (target, predictors) in enumerate(chain)
        for own in predictors
        if own in targets[i:]
    )


class Chains:
    """Some copies of the data, stacked. Each copy of each group is one fit of a batch."""

    def __init__(
        self, data: Grouped, variables: list[Variable], count: int, n_jobs: int | None
    ) -> None:
        self.data, self.count, self.n_jobs = data, count, n_jobs
        sizes = np.tile(data.groups.sizes, count)
        groups = Groups.of_sizes(np.repeat(np.arange(len(sizes)), sizes), sizes)
        self.values = {own: np.tile(own.values, count) for own in variables}
        self.gaps = {
            own: Gaps.of(np.tile(own.gaps, count), groups, n_jobs)
            for own in variables
            if own.gaps.any()
        }
        #: For each column that was drawn, the row of a copy whose value stands in each gap.
        self.donors: dict[Variable, Ints] = {}

    def sweep(self, chain: list[Equation], rng: np.random.Generator) -> None:
        """Draw every column's gaps anew. At first, only the columns filled so far predict."""
        for target, predictors in chain:
            filled = [own for own in predictors if own in self.donors or own not in self.gaps]
            columns, gaps, y = _columns(filled, self.values), self.gaps[target], self.values[target]
            self._refuse(target, gaps.known.sizes == 0, "no value")
            if target.levels:
                if gaps.start is not None and gaps.start.shape[1] != len(columns) * target.width:
                    gaps.start = None
                donors = _examples(target)[gaps.drawn_levels(columns, y, target.levels, rng)]
            else:
                rows, fits = gaps.matched_rows(columns, y, rng)
                few = f"too few values for {len(columns)} coefficients"
                self._refuse(target, ~(fits.df_residual > 0), few)
                donors = rows % len(target.gaps)
            y[gaps.missing], self.donors[target] = target.values[donors], donors

    def _refuse(self, target: Variable, groups: Bools, has: str) -> None:
        """Raise if one of these groups has gaps to fill."""
        group = self.gaps[target].group
        if (stuck := groups[group]).any():
            own = group[stuck.argmax()] % self.data.groups.count
            where = f" where {self.data.describe(own)}" if self.data.has_keys else ""
            remedy = "fewer columns, or larger groups" if where else "fewer columns"
            raise DataError(f"Cannot impute {target.name}{where}: it has {has}. Use {remedy}.")


def _examples(variable: Variable) -> Ints:
    """Return a row that has each level."""
    rows, known = np.zeros(variable.levels, dtype=np.intp), np.flatnonzero(~variable.gaps)
    rows[variable.values[known]] = known
    return rows
