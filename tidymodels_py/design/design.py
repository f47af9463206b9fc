"""Everything that a fit needs to know about its rows, whoever produced it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol, cast

import numpy as np

from ..arrays import Array, Bools, Floats, Ints, Objects
from ..data.table import Table
from ..formula.parts import Part
from ..groups import Groups
from .factors import LocalLevels
from .matrix import INTERCEPT, Column, Rows
from .parts import NO_PARTS, Parts


@dataclass(eq=False)
class Sample:
    """The rows of a fit. Formulas with the same sample are solved together.

    Attributes
    ----------
    groups
        The complete rows of each group. A group that cannot be fitted is empty.
    weights, offset
        R's prior weights, trials and frequencies included; the sum of the offsets.
    trials, counts
        The trials of a binomial outcome given as counts; how often each row occurred.
    failure
        For each group, why it cannot be fitted, or "". None if all can.
    """

    groups: Groups
    weights: Floats | None = None
    offset: Floats | None = None
    trials: Floats | None = None
    counts: Floats | None = None
    failure: Objects | None = None

    @cached_property
    def weighted(self) -> Groups:
        """The rows that the solvers read: those of positive weight."""
        if self.weights is None or not (self.weights == 0).any():
            return self.groups
        return self.groups.keeping(self.weights > 0)


@dataclass(eq=False)
class Outcome:
    """The outcome of each row.

    A binary outcome has two `levels`, and `values` is 1 for the second. An outcome of classes has
    `local`, and `values` is the position among the levels of the row's own group. A survival
    outcome has `time`, and `values` is 1 for an event; `entry` is when each row came to be at risk.
    """

    label: str
    values: Array
    levels: Sequence[Any] = ()
    local: LocalLevels | None = None
    time: Floats | None = None
    entry: Floats | None = None

    def observed(self, groups: Groups) -> Ints:
        """Return the position of each row's class among all `levels`, or -1."""
        assert self.local is not None
        own = self.local.table[groups.codes * (len(self.local.table) > 1), self.values]
        return np.where(self.values < 0, -1, own)


class Term(NamedTuple):
    """A main effect or interaction: its label, formula text, variables and number of columns."""

    label: str
    text: str
    variables: frozenset[str]
    width: int


INTERCEPT_TERM = Term("Intercept", "1", frozenset(), 1)


class Factor(NamedTuple):
    """A categorical variable's levels, as coefficient names spell them.

    `baseline` is the (1 or G) position of each group's baseline, or -1. It is None unless the
    variable has a main effect with treatment contrasts. `centred` says that its columns are known
    to sum to zero over the levels.
    """

    levels: list[str]
    baseline: Ints | None = None
    centred: bool = False


class Encoder(Protocol):
    """Turns new rows into the columns that a fit was made on."""

    @property
    def factors(self) -> dict[str, Factor]:
        """The categorical variables, by their labels."""

    @property
    def predictors(self) -> dict[str, bool]:
        """The table's columns that the terms use, and whether each is used as levels."""

    def encode(self, table: Table, groups: Groups, strict: bool) -> Rows:
        """Encode rows. An unseen level is an error if `strict`; else its row is in no group."""

    def outcome(self, table: Table, groups: Groups) -> Floats | None:
        """Return the numeric outcome of new rows, or None if the table lacks it."""


class PartsEncoder(Protocol):
    """The encoder of a formula that may have parts."""

    def encode_parts(self, table: Table, groups: Groups, trained: Parts, wanted: Part) -> Parts:
        """Read for new rows those of the `trained` parts that are wanted."""


@dataclass(eq=False)
class Design:
    """One formula on one table, for all groups.

    Attributes
    ----------
    terms, columns
        In R's order, the intercept first; each term owns the next `width` columns.
    names, slots
        Coefficient names, and (1 or G, columns) positions among them: -1 where a group lacks
        a column.
    changed
        For each factor with contrasts, a message and the groups that lack its baseline.
    kept
        The positions of `columns` among the encoder's, if some were removed.
    parts
        Its absorbed factors, strata, random terms and instruments.
    memo
        What fitting it found that has no fixed shape, such as each level's absorbed effect. A
        changed copy of the design starts without.
    """

    formula: str
    table: Table
    sample: Sample
    outcome: Outcome
    terms: list[Term]
    columns: list[Column]
    names: list[str]
    slots: Ints
    encoder: Encoder
    changed: list[tuple[str, Bools]] = field(default_factory=list)
    kept: list[int] | None = None
    parts: Parts = NO_PARTS
    memo: dict[str, Any] = field(default_factory=dict, init=False)

    @property
    def intercept(self) -> bool:
        """Whether the model has an intercept term."""
        return bool(self.columns) and self.columns[0] is INTERCEPT

    @property
    def rows(self) -> Rows:
        """The training rows."""
        return Rows(self.columns, self.sample.groups, self.sample.offset)

    @property
    def strata(self) -> Groups:
        """The fitted rows of each stratum of each group; without strata, of each group."""
        groups, strata = self.sample.weighted, self.parts.strata
        return groups if strata is None else strata.within(groups).rows

    @property
    def events(self) -> Ints | None:
        """Each group's number of rows with the event, if the outcome has two levels."""
        if len(self.outcome.levels) != 2 or self.outcome.local is not None:
            return None
        return self.sample.weighted.keeping(self.outcome.values == 1).sizes

    @property
    def term_of_column(self) -> Ints:
        """The position in `terms` of each column."""
        return np.repeat(np.arange(len(self.terms)), [term.width for term in self.terms])

    @property
    def endogenous(self) -> Bools:
        """Whether each column is one that the instruments are for."""
        own = [term.variables in self.parts.endogenous for term in self.terms]
        return np.array(own, dtype=bool)[self.term_of_column]

    def encode(self, table: Table, groups: Groups, strict: bool = True) -> Rows:
        """Encode new rows. A row with a gap, or of a group without a fit, ends in no group."""
        fitted = self.sample.weighted.sizes > 0
        groups = groups if fitted.all() else groups.keeping_groups(fitted)
        rows = self.encoder.encode(table, groups, strict)
        if self.kept is None:
            return rows
        return replace(rows, columns=[rows.columns[i] for i in self.kept])

    def encode_parts(self, table: Table, groups: Groups, wanted: Part) -> Parts:
        """Read some parts for new rows, with codes as `Grouping.of_new_rows` gives them.

        A column is NaN in a row that has a gap or an unseen level in its term.
        """
        return cast(PartsEncoder, self.encoder).encode_parts(table, groups, self.parts, wanted)

    def without_intercept(self) -> "Design":
        """Return the design for a model in which something else stands for the intercept."""
        return self.keeping(range(int(self.intercept), len(self.terms)))

    def on_rows(self, groups: Groups) -> "Design":
        """Return the design on some of its rows, with the same coding."""
        return replace(self, sample=replace(self.sample, groups=groups))

    def in_groups(self, groups: Bools) -> "Design":
        """Return the design with all but some groups emptied, so that they cost nothing."""
        return self if groups.all() else self.on_rows(self.sample.groups.keeping_groups(groups))

    def keeping(self, terms: Collection[int]) -> "Design":
        """Return the design of some terms, by position, with the same rows and coding."""
        kept = np.flatnonzero(np.isin(self.term_of_column, list(terms))).tolist()
        return replace(
            self,
            terms=[term for i, term in enumerate(self.terms) if i in terms],
            columns=[self.columns[i] for i in kept],
            slots=self.slots[:, kept],
            kept=kept if self.kept is None else [self.kept[i] for i in kept],
        )
