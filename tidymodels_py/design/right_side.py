"""Arrange a formula's right side as named columns, making each coding and term once."""

import functools
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..arrays import Bools, Ints
from ..data.labels import check_labels
from ..data.table import as_numbers
from ..data.text import check_factor
from ..data.values import Coded, Values
from ..errors import listing
from ..formula.expressions import Expression
from ..formula.terms import Product, RightSide
from ..groups import Groups
from .design import INTERCEPT_TERM, Sample, Term
from .factors import Coding, LocalLevels, with_reference
from .matrix import INTERCEPT, Column, Multiplicand
from .parts import Columns, Grouping, Parts, RandomEffects
from .term_columns import MOST_COLUMNS, TermColumns, Use, check_width, coded_in_full, term_columns
from .variables import as_coded

T = TypeVar("T")

_INTERCEPT = TermColumns(
    INTERCEPT_TERM, (), [INTERCEPT], ["Intercept"], np.zeros((1, 1), np.intp), True
)


class Cache(dict[Hashable, Any]):
    """What has been made, by key."""

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        """Return what is under the key, making it on first use."""
        if (made := self.get(key)) is None:
            made = self[key] = make()
        return made


class Layout(NamedTuple):
    """The parts of a `Design` that its right side decides, and how each term uses its variables."""

    terms: list[Term]
    columns: list[Column]
    names: list[str]
    slots: Ints
    uses: list[tuple[Use, ...]]
    changed: list[tuple[str, Bools]]


def baseline_note(local: LocalLevels) -> list[tuple[str, Bools]]:
    """Return a message and the groups that lack the baseline level, if any do."""
    if not local.baseline_changed.any():
        return []
    message = f"No row has the baseline {listing(local.levels[:1])} of {local.label}."
    return [(message, local.baseline_changed)]


@functools.lru_cache(maxsize=256)
def _in_order(width: int) -> Ints:
    """Return the slots of columns that have a name each, and that every group has."""
    return np.broadcast_to(np.arange(width), (1, width))


def _joined_slots(terms: list[TermColumns]) -> Ints:
    """Return each column's position among the names of all terms, or -1 where a group lacks it."""
    width = sum(own.term.width for own in terms)
    slots = np.empty((max(len(own.slots) for own in terms), width), dtype=np.intp)
    column = shift = 0
    for own in terms:
        slots[:, column : column + own.term.width] = np.where(own.slots < 0, -1, own.slots + shift)
        column, shift = column + own.term.width, shift + len(own.names)
    return slots


def _baseline_notes(terms: list[TermColumns]) -> list[tuple[str, Bools]]:
    codings = [use.coding for own in terms for use in own.uses]
    contrasted = dict.fromkeys(c.local for c in codings if c is not None and not c.full)
    return [note for local in contrasted for note in baseline_note(local)]


def _joined(made: list[TermColumns], intercept: bool) -> Layout:
    """Put the terms' columns side by side."""
    terms, uses, regular = [], [], True
    columns: list[Column] = []
    names: list[str] = []
    for own in made:
        terms.append(own.term)
        uses.append(own.uses)
        columns += own.columns
        names += own.names
        regular &= own.regular
    slots = _in_order(len(columns)) if regular else _joined_slots(made)
    changed = [] if regular else _baseline_notes(made)
    return Layout(terms, columns, names, slots, uses[intercept:], changed)


def _codings(
    right: RightSide, values: dict[Expression, Values]
) -> Callable[[Product], tuple[tuple[Expression, bool], ...]]:
    """Return what lists a term's variables in R's order, each with whether it is coded in full."""
    factors = {variable for variable in right.variables if isinstance(values[variable], Coded)}
    place = {variable: i for i, variable in enumerate(right.variables)}
    full = coded_in_full(right, factors)
    return lambda term: tuple([(v, (term, v) in full) for v in sorted(term, key=place.__getitem__)])


class Arranger:
    """Turns right sides into columns. `levels` is `Designer.levels`."""

    def __init__(self, levels: Callable[[Coded, Groups, bool], LocalLevels]) -> None:
        self._levels = levels
        self._made = Cache()

    def _coding(
        self, values: Coded, sample: Sample, full: bool
    ) -> tuple[Coding, list[Multiplicand]]:
        def levels() -> tuple[LocalLevels, Ints, Any]:
            check_factor(values, sample.groups.member)
            coded = with_reference(values)
            local = self._levels(coded, sample.groups, False)
            check_width(local.table.shape[1], values.label)
            return local, local.recode(coded, sample.groups), coded.contrast

        def coding() -> tuple[Coding, list[Multiplicand]]:
            local, codes, contrast = self._made.once((values, sample), levels)
            made = Coding(local, full, contrast)
            return made, made.pieces(codes, sample.groups)

        return self._made.once((values, sample, full), coding)

    def _term(
        self, written: Product, parts: tuple[tuple[Expression, Values, bool], ...], sample: Sample
    ) -> TermColumns:
        uses, pieces, suffixes = [], [], []
        for variable, values, full in parts:
            coding = None
            if isinstance(values, Coded):
                coding, own = self._coding(values, sample, full)
                suffixes.append(coding.suffixes)
            else:
                own = [Multiplicand(array) for array in as_numbers(values).arrays]
                suffixes.append([f"[{i}]" for i in range(len(own))] if values.matrix else [""])
            uses.append(Use(variable, coding))
            pieces.append(own)
        return term_columns(written, tuple(uses), pieces, suffixes)

    def layout(self, right: RightSide, values: dict[Expression, Values], sample: Sample) -> Layout:
        """Return the columns of a right side, given the values of its variables."""
        # A sample decides its variables' values. Beside an intercept, a main effect has one coding.
        known: dict[Hashable, TermColumns] = self._made.once(sample, dict)
        made, width = [_INTERCEPT] if right.intercept else [], int(right.intercept)
        codings = None
        for term in right.terms:
            if not right.intercept or (own := known.get(term)) is None:
                codings = codings or _codings(right, values)
                if (own := known.get((term, coding := codings(term)))) is None:
                    parts = tuple([(variable, values[variable], full) for variable, full in coding])
                    own = known[term, coding] = self._term(term, parts, sample)
                if right.intercept and len(term) == 1:
                    known[term] = own
            made.append(own)
            if (width := width + own.term.width) > MOST_COLUMNS:
                check_width(width, "the formula")
        return _joined(made, right.intercept)

    def _grouping(
        self, variables: Product, values: dict[Expression, Values], joint: str, separator: str
    ) -> Grouping:
        """Cross some variables. The `joint` stands between them in the label."""
        label = joint.join(variable.label for variable in variables)
        factors = [values[variable] for variable in variables]
        columns = tuple(name for variable in variables for name in variable.columns)

        def crossed() -> Grouping:
            grouping = Grouping.crossing(label, list(map(as_coded, factors)), separator)
            return replace(grouping, columns=columns)

        return self._made.once((joint, *factors), crossed)

    def _instruments(
        self, right: RightSide, values: dict[Expression, Values], sample: Sample
    ) -> Columns:
        """Code the instruments as the first stage does, in which they join the exogenous terms."""
        assert right.instruments is not None
        exogenous = right.terms[len(right.endogenous) :]
        terms = exogenous + right.instruments.terms
        variables = tuple(dict.fromkeys(variable for term in terms for variable in term))
        stage = self.layout(RightSide(terms, right.intercept, (), variables), values, sample)
        first = sum(term.width for term in stage.terms[: right.intercept + len(exogenous)])
        return Columns(stage.columns[first:], stage.names, stage.slots[:, first:])

    def parts(
        self, right: RightSide, values: dict[Expression, Values], sample: Sample
    ) -> tuple[Parts, list[list[tuple[Use, ...]]]]:
        """Return the parts of a right side, and their `FormulaEncoder.part_terms`."""
        random, uses, instruments = [], [], None
        for factor in (*right.absorbed, *(term.grouping for term in right.random), right.strata):
            for own_values in map(values.__getitem__, factor):
                check = functools.partial(check_labels, own_values, sample.groups.member)
                self._made.once(("labels", own_values, sample), check)
        for term in right.random:
            own = self.layout(term.effects, values, sample)
            grouping = self._grouping(term.grouping, values, ":", ":")
            random.append(RandomEffects(own.columns, own.names, own.slots, grouping))
            uses.append(own.uses)
        if right.instruments is not None:
            instruments = self._instruments(right, values, sample)
        absorbed = tuple(self._grouping(factor, values, "^", "_") for factor in right.absorbed)
        strata = self._grouping(right.strata, values, ", ", ", ") if right.strata else None
        endogenous = frozenset(frozenset(v.text for v in term) for term in right.endogenous)
        # Formulas with equal parts get the same object, so that they are solved together.
        key = (
            absorbed,
            strata,
            *((term.grouping, *term.columns) for term in random),
            instruments and tuple(instruments.columns),
            endogenous,
        )
        parts = Parts(absorbed, strata, tuple(random), instruments, endogenous)
        return self._made.setdefault(key, parts), uses
