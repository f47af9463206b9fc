"""From terms to columns: R's choice of contrasts, patsy's names, and the same for new rows."""

import functools
import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..data.table import Table, as_numbers
from ..data.values import Coded, Numbers, Values
from ..errors import DataError, NotFoundError, TidyModelsError, TooLargeError, listing
from ..formula.expressions import Expression
from ..formula.parts import Part
from ..formula.terms import Product, RightSide
from ..groups import Groups
from .comparisons import check_comparisons
from .design import Factor, Term
from .factors import Coding, LocalLevels
from .matrix import INTERCEPT, Column, Multiplicand, Rows
from .parts import Grouping, Parts
from .variables import Memory, any_gaps, as_coded, evaluate

MOST_COLUMNS = 10_000


class Use(NamedTuple):
    """A variable in a term; `coding` is None for numbers."""

    variable: Expression
    coding: Coding | None


class TermColumns(NamedTuple):
    """One term's share of a design."""

    term: Term
    uses: tuple[Use, ...]
    columns: list[Column]
    names: list[str]
    slots: Ints
    #: Whether every group has the same columns, a name each, and the same baselines.
    regular: bool


def coded_in_full(right: RightSide, factors: set[Expression]) -> set[tuple[Product, Expression]]:
    """Return the pairs of a term and a factor that gets a column for every level in it.

    A factor has contrasts if the rest of its term lies within an earlier term. Without an
    intercept, the first factor is coded in full (Chambers and Hastie, 1992, section 2.4.1).
    """
    full: set[tuple[Product, Expression]] = set()
    earlier: dict[Expression, list[frozenset[Expression]]] = {}
    needs_intercept = not right.intercept
    # An endogenous interaction stands out of order.
    for term in sorted(right.terms, key=len) if factors else ():
        own = frozenset(term)
        for factor in own & factors if len(term) > 1 else ():
            rest = own - {factor}
            if not any(rest <= other for other in earlier.get(next(iter(rest)), ())):
                full.add((term, factor))
        if needs_intercept and own & factors:
            full.add((term, min(own & factors, key=right.variables.index)))
            needs_intercept = False
        for variable in term:
            earlier.setdefault(variable, []).append(own)
    return full


def check_width(width: int, what: str) -> None:
    """Refuse a design that is too wide before anything is allocated for it."""
    if width > MOST_COLUMNS:
        raise TooLargeError(
            f"A design may have {MOST_COLUMNS:,} columns, but {what} gives {width:,}. "
            "Is an identifier among the predictors?"
        )


def _products(pieces: list[list[Multiplicand]]) -> list[Column]:
    """Multiply out; the first variable changes fastest, as in R."""
    return [Column(product[::-1]) for product in itertools.product(*pieces[::-1])]


def term_columns(
    written: Product,
    uses: tuple[Use, ...],
    pieces: list[list[Multiplicand]],
    suffixes: list[list[str]],
) -> TermColumns:
    """Build and name one term's columns. `uses` is in R's order, and names are as written."""
    label = ":".join(variable.label for variable in written)
    width = math.prod(map(len, pieces))
    check_width(width, label)
    # A column's name is a number with one digit a variable: the position of its suffix.
    combined = np.zeros((1, 1), dtype=np.int64)
    for use, own in zip(uses[::-1], suffixes[::-1], strict=True):
        slots = np.arange(len(own))[None] if use.coding is None else use.coding.slots
        before, digit = combined[:, :, None], slots[:, None, :]
        combined = np.where((before < 0) | (digit < 0), -1, before * len(own) + digit)
        combined = combined.reshape(len(combined), -1)
    distinct = np.unique(combined[combined >= 0])
    names = []
    for number in distinct.tolist():
        suffix = {}
        for use, own in zip(uses, suffixes, strict=True):
            number, position = divmod(number, len(own))
            suffix[use.variable] = own[position]
        names.append(":".join(variable.label + suffix[variable] for variable in written))
    slots = np.where(combined < 0, -1, np.searchsorted(distinct, combined))
    texts = [variable.text for variable in written]
    term = Term(label, ":".join(texts), frozenset(texts), width)
    moved = any(use.coding and use.coding.local.baseline_changed.any() for use in uses)
    regular = np.array_equal(slots, np.arange(width)[None]) and not moved
    return TermColumns(term, uses, _products(pieces), names, slots, regular)


def total_offset(offsets: list[Values]) -> Floats | None:
    """Add up the offsets."""
    return sum(as_numbers(o).arrays[0] for o in offsets) if offsets else None  # type: ignore[return-value]


@dataclass(eq=False)
class FormulaEncoder:
    """Repeats a formula's coding on new rows, with what was learned from the training rows."""

    outcome_variable: Expression
    right: RightSide
    terms: list[tuple[Use, ...]]
    offsets: tuple[Expression, ...]
    memories: dict[Expression, Memory]
    #: The training table, which tells the columns that hold levels.
    table: Table
    #: The terms of each random term.
    part_terms: Sequence[list[tuple[Use, ...]]] = ()

    @property
    def factors(self) -> dict[str, Factor]:
        """The categorical variables, by their labels."""
        result: dict[str, Factor] = {}
        for uses in self.terms:  # main effects come first
            for variable, coding in uses:
                if coding is not None and variable.label not in result:
                    plain = len(uses) == 1 and not coding.full and coding.contrast is None
                    levels = [f"{level}" for level in coding.local.levels]
                    baseline = coding.local.table[:, 0] if plain else None
                    result[variable.label] = Factor(levels, baseline, coding.centred)
        return result

    @property
    def predictors(self) -> dict[str, bool]:
        """The table's columns that the terms use, and whether each is used as levels."""
        result: dict[str, bool] = {}
        for variable, coding in (use for uses in self.terms for use in uses):
            for name in variable.columns:
                marked = coding is not None and variable.program.marks_column
                as_levels = marked or isinstance(self.table.values(name), Coded)
                result[name] = result.get(name, False) or as_levels
        return result

    def _evaluate(self, variable: Expression, table: Table, groups: Groups, strict: bool) -> Values:
        try:
            check_comparisons(variable, table, trained=self.table)
            memory = self.memories.get(variable)
            return evaluate(variable, table, groups, memory, trained=self.table, strict=strict)
        except NotFoundError as error:
            raise NotFoundError(f"The new data lack a column of the model. {error}") from None

    def _values(
        self, uses: Iterable[Use], table: Table, groups: Groups, strict: bool
    ) -> dict[Expression, Values]:
        """Evaluate each variable once. A column that was a factor in the fit is one here too."""
        values: dict[Expression, Values] = {}
        for variable, coding in uses:
            if variable not in values:
                as_levels = coding is not None and variable.source is None
                value = self._evaluate(variable, table, groups, strict)
                values[variable] = table.coded(variable.columns[0]) if as_levels else value
        return values

    def encode(self, table: Table, groups: Groups, strict: bool) -> Rows:
        """Encode rows. An unseen level is an error if `strict`; else its row is in no group."""
        uses = dict.fromkeys(use for uses in self.terms for use in uses)
        values = self._values(uses, table, groups, strict)
        offsets = [self._evaluate(offset, table, groups, strict) for offset in self.offsets]
        reasons = {} if strict else _undefined(values, table, groups)
        if (gaps := any_gaps([*values.values(), *offsets])) is not None:
            groups = groups.keeping(~gaps)
        pieces, usable = {}, groups
        for use in uses:
            value = values[use.variable]
            if use.coding is None:
                pieces[use] = [Multiplicand(array) for array in as_numbers(value).arrays]
            elif isinstance(value, Numbers):  # no row could be computed
                pieces[use] = use.coding.pieces(np.full(table.rows, -1), groups)
            else:
                codes = use.coding.local.recode(value, groups)
                if (unseen := (codes < 0) & groups.member).any():
                    if strict:
                        raise _unseen_level(value, use.coding.local, groups, int(unseen.argmax()))
                    usable = usable.keeping(~unseen)
                    reasons[f"The fit has not seen this row's level of {value.label}."] = unseen
                pieces[use] = use.coding.pieces(codes, groups)
        columns = [INTERCEPT] if self.right.intercept else []
        for term in self.terms:
            columns += _products([pieces[use] for use in term])
        return Rows(columns, usable, total_offset(offsets), reasons)

    def encode_parts(self, table: Table, groups: Groups, trained: Parts, wanted: Part) -> Parts:
        """Read for new rows those of the `trained` parts that are wanted."""
        right, parts = self.right, Parts(endogenous=trained.endogenous)

        @functools.cache  # terms that share a factor go on sharing it
        def grouping(old: Grouping, variables: Product) -> Grouping:
            return old.of_new_rows(
                [as_coded(self._evaluate(variable, table, groups, False)) for variable in variables]
            )

        def columns(side: RightSide, terms: list[tuple[Use, ...]]) -> list[Column]:
            rows = replace(self, right=side, terms=terms, offsets=()).encode(table, groups, False)
            known = Multiplicand(np.where(rows.groups.member, 1.0, np.nan))
            return [Column((*c.pieces, known)) if c.pieces else c for c in rows.columns]

        if Part.ABSORBED in wanted:
            parts = replace(parts, absorbed=tuple(map(grouping, trained.absorbed, right.absorbed)))
        if Part.STRATA in wanted and trained.strata is not None:
            parts = replace(parts, strata=grouping(trained.strata, right.strata))
        if Part.RANDOM in wanted:
            random = (
                replace(
                    old,
                    columns=columns(term.effects, terms),
                    grouping=grouping(old.grouping, term.grouping),
                )
                for old, term, terms in zip(
                    trained.random, right.random, self.part_terms, strict=True
                )
            )
            parts = replace(parts, random=tuple(random))
        return parts

    def outcome(self, table: Table, groups: Groups) -> Floats | None:
        """Return the numeric outcome of new rows, or None if the table lacks it."""
        try:
            return as_numbers(self._evaluate(self.outcome_variable, table, groups, True)).arrays[0]
        except TidyModelsError:
            return None


def _undefined(values: dict[Expression, Values], table: Table, groups: Groups) -> dict[str, Bools]:
    """Return the rows in which a variable has no value, although its columns have theirs."""
    reasons = {}
    for variable, own in values.items():
        if variable.source is not None and own.gaps is not None:
            known = any_gaps(table.values(name) for name in variable.columns)
            why = f"{variable.label} has no value in this row, or a level that is new to the fit."
            reasons[why] = groups.member & (own.gaps if known is None else own.gaps & ~known)
    return reasons


def _unseen_level(value: Coded, local: LocalLevels, groups: Groups, row: int) -> DataError:
    by_group = len(local.table) > 1
    seen = [local.levels[i] for i in local.table[groups.codes[row] * by_group] if i >= 0]
    return DataError(
        f"{value.label} has the level {listing([value.levels[value.codes[row]]])} in row {row} "
        f"of the new data, but {'its group' if by_group else 'the model'} was fitted on "
        f"{listing(seen)} only."
    )
