"""Draw one column's missing values from a regression on others, in every copy and group at once.

Each draw first gives the known rows random weights, a Bayesian bootstrap, so that the copies differ
by as much as the data leave open. Without that, pooled intervals would be too narrow. Unlike normal
draws of the coefficients, it also varies the donors, and stays sound where a level is separated.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Array, Bools, Floats, Ints
from ..design.design import INTERCEPT_TERM, Design, Outcome, Sample, Term
from ..design.factors import LocalLevels
from ..design.matrix import INTERCEPT, Column, Multiplicand, gather
from ..fit_arrays import FitArrays
from ..groups import Groups
from ..models import read_model_type
from ..models.linear import LINEAR
from ..models.multinomial import Multinomial
from ..solvers.solve import solve
from ..stats.ranks import rising

#: A number is taken from one of this many rows, whose predictions lie around its own.
DONORS = 10
# A donor within this many residual standard deviations gives its value as it is.
_FAR = 0.25
# Predictions are in standard deviations. Cut here, those of two groups cannot meet on one axis.
_FARTHEST = 100.0
# The least share of a level among the made-up rows, which keeps one that a group lacks finite.
_LEAST_SHARE = 1e-4
_LOGIT = read_model_type(None, "binomial", None)


def design_of(columns: Sequence[Column], outcome: Outcome, sample: Sample) -> Design:
    """Return the design of a regression that has no table or formula."""
    names = [str(position) for position in range(len(columns))]
    terms = [INTERCEPT_TERM, *(Term(name, name, frozenset([name]), 1) for name in names[1:])]
    absent: Any = None
    slots = np.arange(len(columns))[None]
    return Design("", absent, sample, outcome, terms, list(columns), names, slots, absent)


def least_squares(
    columns: Sequence[Column], y: Floats, sample: Sample, n_jobs: int | None
) -> FitArrays:
    """Regress `y` on the columns in each group. One that repeats others is aliased."""
    design = design_of(columns, Outcome("", y), sample)
    return solve([design], LINEAR, n_jobs=n_jobs, progress=False)[0]


def _predictions(x: Floats, coef: Floats, group: Ints) -> Floats:
    """Multiply (columns, rows) values by (G, ..., columns) coefficients. Equal rows tie exactly."""
    which = group if len(coef) > 1 else [0]  # one group's coefficients need no gathering
    coef = np.nan_to_num(coef).T
    return sum((own[..., which] * values for own, values in zip(coef, x, strict=True)), 0 * x[0])


def _apart(values: Floats, group: Ints) -> Floats:
    """Put all groups' values on one axis, so that one search serves them all."""
    return values.clip(-_FARTHEST, _FARTHEST) + 5 * _FARTHEST * group


def _sorted_by_group(values: Floats, group: Ints) -> tuple[Floats, Ints]:
    """Return values on that axis from the lowest up, and their order."""
    return rising(Groups.single(len(values)), _apart(values, group))[::-1]


def _near(
    axis: Floats, weights: Floats, targets: Floats, low: Ints, high: Ints, rng: np.random.Generator
) -> Ints:
    """Draw by weight one of the points around each target, from position `low` to before `high`."""
    running = np.append(0, np.cumsum(weights))

    def drawn(first: Ints, end: Ints) -> Ints:
        found = np.searchsorted(running, rng.uniform(running[first], running[end])) - 1
        return found.clip(first, end - 1)

    middle = np.searchsorted(axis, targets)
    tied = np.flatnonzero(axis.take(middle, mode="clip") == targets)
    middle[tied] = (middle[tied] + np.searchsorted(axis, targets[tied], "right")) // 2
    first = np.maximum(np.minimum(middle - DONORS // 2, high - DONORS), low)
    chosen = drawn(first, np.minimum(first + DONORS, high))
    # Points that tie, as the rows of one cell of a table do, are all equally near.
    new = np.append(True, axis[1:] > axis[:-1])
    if new.all():
        return chosen
    edges, run = np.append(np.flatnonzero(new), len(axis)), (np.cumsum(new) - 1)[chosen]
    return drawn(edges[run], edges[run + 1])


@dataclass(eq=False)
class Gaps:
    """One column's rows in the stacked copies: the `known` ones by group, and the `missing`."""

    known: Groups
    missing: Ints
    #: The group of each missing row.
    group: Ints
    n_jobs: int | None
    #: The last coefficients of a model of levels, from which the next fit starts.
    start: Floats | None = None
    #: The points halfway between the sorted known numbers, and those numbers' rows.
    by_value: tuple[Floats, Ints] | None = None

    @classmethod
    def of(cls, gaps: Bools, groups: Groups, n_jobs: int | None) -> "Gaps":
        """Return the rows of the groups that have gaps; the others need no fit."""
        known = groups.keeping(~gaps).keeping_groups(groups.any(gaps))
        return cls(known, np.flatnonzero(gaps), groups.codes[gaps], n_jobs)

    def matched_rows(
        self, columns: Sequence[Column], y: Floats, rng: np.random.Generator
    ) -> tuple[Ints, FitArrays]:
        """Return a donor for each gap by predictive mean matching, and the fits behind it."""
        weights, donors = rng.standard_exponential(len(y)), self.known.order
        fits = least_squares(columns, y, Sample(self.known, weights), self.n_jobs)

        def in_order(rows: Ints, group: Ints) -> tuple[Floats, Ints]:
            x = gather(list(columns), rows, rows.shape)
            return _sorted_by_group(_predictions(x, fits.coef, group), group)

        axis, order = in_order(donors, self.known.codes[donors])
        targets, upwards = in_order(self.missing, self.group)
        donors, group = donors[order], self.group[upwards]
        first, size = self.known.starts[group], self.known.sizes[group]
        chosen = _near(axis, weights[donors], targets, first, first + size, rng)
        rows, short = donors[chosen], targets - axis[chosen]
        # Gaps often lie beyond the donors' predictions, where a match falls short and biases the
        # slopes. There the donor's residual is added to the gap's own prediction.
        far = short**2 > _FAR**2 * (fits.deviance / fits.nobs)[group]
        rows[far] = self._with_value(y, y[rows[far]] + short[far], group[far])
        matched = np.empty_like(rows)
        matched[upwards] = rows
        return matched, fits

    def _with_value(self, y: Floats, wanted: Floats, group: Ints) -> Ints:
        """Return for each wanted value the known row of its group that comes nearest."""
        if self.by_value is None:
            rows = self.known.order
            axis, order = _sorted_by_group(y[rows], self.known.codes[rows])
            self.by_value = (axis[1:] + axis[:-1]) / 2, rows[order]
        halfway, rows = self.by_value
        return rows[np.searchsorted(halfway, _apart(wanted, group))]

    def _augmented(self, x: Floats, shares: Floats) -> tuple[Floats, Ints, Ints, Floats]:
        """Return made-up rows that keep a fit finite, after White, Daniel and Royston (2010).

        They lie one unit to each side of a group's centre along each column, where every level
        has its share of the group. Together they weigh as much as one row for each column.
        """
        width, (count, levels) = len(x), shares.shape
        group, column, side, level = np.indices((count, width, 2, levels)).reshape(4, -1)
        starts, sizes = self.known.starts[self.known.sizes > 0], self.known.sizes
        centres = np.zeros((width, count))
        centres[:, sizes > 0] = np.add.reduceat(x, starts, axis=1) / sizes[sizes > 0]
        made = centres[:, group]
        made[column, np.arange(len(group))] += 2 * side - 1
        weights = np.maximum(shares, _LEAST_SHARE)[group, level] / 2
        return made, level, np.where(sizes[group] > 0, group, -1), weights

    def drawn_levels(
        self, columns: Sequence[Column], y: Ints, levels: int, rng: np.random.Generator
    ) -> Ints:
        """Return a level for each gap, from a logit model."""
        rows, count = self.known.order, self.known.count
        x, y, group = gather(list(columns), rows, rows.shape), y[rows], self.known.codes[rows]
        weights = rng.standard_exponential(len(rows))
        totals = np.bincount(group * levels + y, weights, count * levels).reshape(count, levels)
        shares = np.nan_to_num(totals / totals.sum(axis=1, keepdims=True))
        made = self._augmented(x, shares)
        both: Any = zip((x, y, group, weights), made, strict=True)
        x, y, group, weights = (np.concatenate(pair, axis=-1) for pair in both)
        coef = self._logit(x, y, Sample(Groups(group, count), weights), levels)
        at_gaps = gather(list(columns), self.missing, self.missing.shape)
        eta = _predictions(at_gaps, coef.reshape(count, levels - 1, -1), self.group)
        # A level that a group never shows is not invented for it.
        eta = np.where(shares.T[:, self.group] > 0, np.pad(eta, ((1, 0), (0, 0))), -np.inf)
        return np.argmax(eta + rng.gumbel(size=eta.shape), axis=0)

    def _logit(self, x: Floats, y: Array, sample: Sample, levels: int) -> Floats:
        """Return the coefficients of a binomial or multinomial model; `x` starts with ones."""
        columns = [INTERCEPT, *(Column((Multiplicand(values),)) for values in x[1:])]
        names = list(range(levels))
        if levels == 2:
            model_type, outcome = _LOGIT, Outcome("", y.astype(float), names)
        else:
            local = LocalLevels("", names, np.array([names]))
            model_type, outcome = Multinomial(), Outcome("", y, names, local)
        start = None if self.start is None else [self.start]
        design = design_of(columns, outcome, sample)
        (fits,) = solve([design], model_type, start=start, n_jobs=self.n_jobs, progress=False)
        self.start = np.nan_to_num(fits.coef)
        return self.start
