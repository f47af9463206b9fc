"""Build the designs of many formulas on one table, sharing all that they have in common."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..arrays import Bools, Ints
from ..errors import ArgumentError, DataError, DataWarning, FormulaError, listing, warn
from ..families import Family
from ..formula.expressions import Expression, missing_column
from ..formula.parser import Formula, Parser, Product, RightSide
from ..groups import Groups
from .design import INTERCEPT_TERM, Design, Outcome, Sample, Term
from .factors import Coding, LocalLevels, with_reference
from .grouping import Grouped
from .layout import FormulaEncoder, TermColumns, Use, check_width, coded_in_full, term_columns
from .matrix import INTERCEPT, Column, Piece
from .outcomes import Response, response
from .samples import choose_sample
from .table import Table, as_numbers
from .values import Coded, Numbers, Values, check_not_measurements
from .variables import Memory, any_gaps, evaluate, sources

T = TypeVar("T")

_INTERCEPT = TermColumns(INTERCEPT_TERM, (), [INTERCEPT], ["Intercept"], np.zeros((1, 1), np.intp))


class _Layout(NamedTuple):
    terms: list[Term]
    columns: list[Column]
    names: list[str]
    slots: Ints
    uses: list[tuple[Use, ...]]
    changed: list[tuple[str, Bools]]


def _baseline_note(local: LocalLevels) -> list[tuple[str, Bools]]:
    if not local.baseline_changed.any():
        return []
    message = f"No row has the baseline {listing(local.levels[:1])} of {local.label}."
    return [(message, local.baseline_changed)]


def _report_undefined(variable: Expression, rows: Bools) -> None:
    if rows.any():
        warn(DataWarning, f"{variable.label} is NaN in {rows.sum()} rows, which are left out.")


def named_column(table: Table, argument: str, name: Any) -> str:
    """Return the column that an argument names, or raise."""
    if not isinstance(name, str | int):
        raise ArgumentError(
            f"{argument} must be a column's name; got {type(name).__name__}. "
            "Add the values to the frame, so that they stay with their rows."
        )
    if str(name) not in table.names:
        raise missing_column(str(name), table.names)
    return str(name)


def _check_ordinal(outcome: Values, formula: Formula, reference: Any) -> None:
    if isinstance(outcome, Coded) and outcome.origin == "text":
        raise DataError(
            f"The outcome {outcome.label} is text, so the order of {listing(outcome.levels)} is "
            "unknown. Make it a pd.Categorical with the levels from lowest to highest."
        )
    if reference is not None:
        raise ArgumentError("An ordinal model has no reference: its levels have an order.")
    if not formula.right.intercept:
        raise FormulaError(f"The thresholds are the intercept, so {formula.text!r} must keep it.")


def one_against_rest(design: Design) -> list[Design]:
    """Split a design of classes into one binary design a level."""
    local = design.outcome.local
    assert local is not None
    own = local.table[design.sample.groups.codes * (len(local.table) > 1), design.outcome.values]
    changed = design.changed[: len(design.changed) - len(_baseline_note(local))]
    outcomes = (
        Outcome(local.label, (own == position).astype(float), (f"not {level}", level))
        for position, level in enumerate(local.levels)
    )
    return [replace(design, outcome=outcome, changed=changed) for outcome in outcomes]


class Designer:
    """Makes designs for one table, grouping and family.

    Variables, samples, codings and columns are each made once. The solvers tell by identity what
    formulas share.
    """

    def __init__(
        self,
        data: Grouped,
        family: Family,
        weights: str | None = None,
        offset: str | None = None,
        reference: Any = None,
    ) -> None:
        self.table, self.groups = data.table, data.groups
        self.family, self.reference = family, reference
        self.parser = Parser(self.table.names, data.not_in_dot)
        self._made: dict[Hashable, Any] = {}
        self.weights = None
        if weights is not None:
            self.weights = self.table.numbers(named_column(self.table, "weights", weights))
        self.offsets = (
            ()
            if offset is None
            else (self.parser.column(named_column(self.table, "offset", offset)),)
        )

    def designs(self, formulas: Sequence[str], common_rows: bool = False) -> list[Design]:
        """Return one design a formula; with `common_rows`, on the rows complete for all."""
        parsed = [self.parser.parse(formula) for formula in formulas]
        needs = [self._needs(formula) for formula in parsed]
        if common_rows:
            needs = self._sharing_gaps(needs)
        own_gaps = list(map(self._own_gaps, parsed, needs))
        if common_rows:
            own_gaps = self._sharing_gaps(own_gaps)
        return list(map(self._design, parsed, needs, own_gaps))

    def levels(self, coded: Coded, groups: Groups, outcome: bool) -> LocalLevels:
        """Return the levels that each group is coded on: those that it has."""
        return LocalLevels.learn(coded, groups, self.table.fixed)

    def _once(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]

    def _variables(self, formula: Formula) -> list[Expression]:
        return [formula.outcome, *formula.right.variables, *formula.right.offsets, *self.offsets]

    def _by_row(self, variable: Expression) -> Values:
        """Evaluate a variable that does not learn, and report rows where it is undefined."""
        if variable not in self._made:
            values = self._made[variable] = evaluate(variable, self.table)
            if variable.source is not None and values.gaps is not None:
                known = any_gaps(self.table.values(name) for name in variable.columns)
                _report_undefined(variable, values.gaps if known is None else values.gaps & ~known)
        return self._made[variable]

    def _needs(self, formula: Formula) -> frozenset[Values]:
        """Return what the formula reads that has gaps or infinite values."""
        read: list[Values] = [] if self.weights is None else [self.weights]
        for variable in self._variables(formula):
            read += sources(variable, self.table) if variable.learns else [self._by_row(variable)]
        return frozenset(v for v in read if v.gaps is not None or v.infinite is not None)

    def _complete(self, needs: frozenset[Values]) -> Groups:
        def make() -> Groups:
            gaps = any_gaps(needs)
            return self.groups if gaps is None else self.groups.keeping(~gaps)

        return self._once(("complete", needs), make)

    def _learned(self, variable: Expression, needs: frozenset[Values]) -> tuple[Values, Memory]:
        def make() -> tuple[Values, Memory]:
            groups, memory = self._complete(needs), Memory()
            if infinite := [v.infinite for v in needs if v.infinite is not None]:
                groups = groups.keeping(~np.logical_or.reduce(infinite))
            # A lag or a running total must see the rows that the fit leaves out.
            seen = self.groups if variable.program.in_order else groups
            values = evaluate(variable, self.table, seen, memory, learning=True)
            if values.gaps is not None:
                added = values.gaps & groups.member
                if not added.any():  # only gaps of its own should set this sample apart
                    values.__dict__["gaps"] = None
                _report_undefined(variable, added & ~np.isin(groups.codes, list(memory.failures)))
            return values, memory

        return self._once((variable, needs), make)

    def _own_gaps(self, formula: Formula, needs: frozenset[Values]) -> frozenset[Values]:
        """Return the learned variables, such as lags, that leave out further rows."""
        learned = (self._learned(v, needs)[0] for v in self._variables(formula) if v.learns)
        return frozenset(v for v in learned if v.gaps is not None or v.infinite is not None)

    @staticmethod
    def _sharing_gaps(needs: list[frozenset[Values]]) -> list[frozenset[Values]]:
        """Give every formula the gaps of all. Infinite values fail only those that read them."""
        shared = {
            v if v.infinite is None else Numbers(v.label, [np.where(v.gaps, np.nan, 0)])
            for v in frozenset[Values]().union(*needs)
            if v.gaps is not None
        }
        return [own | shared for own in needs]

    def _design(
        self, formula: Formula, needs: frozenset[Values], own_gaps: frozenset[Values]
    ) -> Design:
        values, memories = {}, {}
        for variable in self._variables(formula):
            if variable.learns:
                values[variable], memories[variable] = self._learned(variable, needs)
            else:
                values[variable] = self._by_row(variable)
        needs |= own_gaps
        left, fixed = values[formula.outcome], self.table.fixed
        if self.family.kind == "ordinal":
            _check_ordinal(left, formula, self.reference)
        reply = self._once(
            ("left", left), lambda: response(left, self.family, self.reference, fixed)
        )
        offsets = (*formula.right.offsets, *self.offsets)
        added = [values[offset] for offset in offsets]
        own_rows = reply.trials is not None or reply.invalid is not None
        sample = self._once(
            ("sample", needs, *added, reply if own_rows else None),
            lambda: choose_sample(
                self._complete(needs),
                reply,
                self.weights,
                added,
                sorted(needs, key=lambda v: v.label),
                memories.values(),
            ),
        )
        right = formula.right
        key = (sample, right, *(values[variable] for variable in right.variables))
        layout = self._once(key, lambda: self._layout(right, values, sample))
        outcome = self._once((reply, sample), lambda: self._outcome(reply, sample))
        encoder = FormulaEncoder(
            formula.outcome, right.intercept, layout.uses, offsets, memories, self.table
        )
        changed = layout.changed + (_baseline_note(outcome.local) if outcome.local else [])
        return Design(formula.text, self.table, sample, outcome, *layout[:4], encoder, changed)

    def _outcome(self, reply: Response, sample: Sample) -> Outcome:
        values = reply.values
        if isinstance(values, Numbers):
            return Outcome(values.label, values.arrays[0], reply.levels)
        local = self.levels(values, sample.weighted, outcome=True)
        return Outcome(values.label, local.recode(values, sample.groups), local.levels, local)

    def _coding(self, values: Coded, sample: Sample, full: bool) -> tuple[Coding, list[Piece]]:
        def levels() -> tuple[LocalLevels, Ints, Any]:
            check_not_measurements(values)
            coded = with_reference(values)
            local = self.levels(coded, sample.groups, outcome=False)
            check_width(local.table.shape[1], values.label)
            return local, local.recode(coded, sample.groups), coded.contrast

        def coding() -> tuple[Coding, list[Piece]]:
            local, codes, contrast = self._once((values, sample), levels)
            made = Coding(local, full, contrast)
            return made, made.pieces(codes, sample.groups)

        return self._once((values, sample, full), coding)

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
                own = [Piece(array) for array in as_numbers(values).arrays]
                suffixes.append([f"[{i}]" for i in range(len(own))] if values.matrix else [""])
            uses.append(Use(variable, coding))
            pieces.append(own)
        return term_columns(written, tuple(uses), pieces, suffixes)

    def _layout(
        self, right: RightSide, values: dict[Expression, Values], sample: Sample
    ) -> _Layout:
        factors = {variable for variable in right.variables if isinstance(values[variable], Coded)}
        place = {variable: i for i, variable in enumerate(right.variables)}
        in_full = coded_in_full(right, factors) if factors else [frozenset()] * len(right.terms)
        made, width = [_INTERCEPT] * right.intercept, int(right.intercept)
        for term, full in zip(right.terms, in_full, strict=True):
            parts = tuple((v, values[v], v in full) for v in sorted(term, key=place.__getitem__))
            key = (term, parts, sample)
            if key not in self._made:
                self._made[key] = self._term(term, parts, sample)
            made.append(self._made[key])
            width += made[-1].term.width
            check_width(width, "the formula")
        names = [name for part in made for name in part.names]
        slots = np.arange(width)[None]
        if factors:
            slots = np.empty((max(len(part.slots) for part in made), width), dtype=np.intp)
            column = shift = 0
            for part in made:
                own = np.where(part.slots < 0, -1, part.slots + shift)
                slots[:, column : column + part.term.width] = own
                column, shift = column + part.term.width, shift + len(part.names)
        codings = (use.coding for part in made for use in part.uses)
        contrasted = dict.fromkeys(c.local for c in codings if c is not None and not c.full)
        return _Layout(
            [part.term for part in made],
            [column for part in made for column in part.columns],
            names,
            slots,
            [part.uses for part in made[right.intercept :]],
            [note for local in contrasted for note in _baseline_note(local)],
        )
