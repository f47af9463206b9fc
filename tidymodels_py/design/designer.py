"""Build the designs of many formulas on one table, sharing all that they have in common."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays import Bools
from ..data.grouping import Grouped
from ..data.table import named_column
from ..data.values import Coded, Numbers, Values
from ..errors import DataWarning, warn
from ..formula.expressions import Expression
from ..formula.parser import Formula, Parser
from ..groups import Groups
from .comparisons import check_comparisons
from .design import Design, Outcome, Sample
from .factors import LocalLevels
from .fitted_rows import choose_sample
from .outcomes import Response
from .parts import NO_PARTS
from .right_side import Arranger, Cache, Layout, baseline_note
from .term_columns import FormulaEncoder
from .variables import Memory, any_gaps, evaluate, sources

if TYPE_CHECKING:
    from ..models.base import ModelType

_PLAIN = NO_PARTS, ()


def _flawed(read: Iterable[Values]) -> frozenset[Values]:
    """Return those that have gaps or infinite values."""
    return frozenset([v for v in read if v.gaps is not None or v.infinite is not None])


class Designer:
    """Makes designs for one table, grouping and type of model.

    Variables, samples, codings and columns are each made once. The solvers tell by identity what
    formulas share. Rows that are not `usable` count as incomplete.
    """

    def __init__(
        self,
        data: Grouped,
        model_type: "ModelType",
        weights: str | None = None,
        offset: str | None = None,
        reference: Any = None,
        env: Mapping[str, Any] | None = None,
        usable: Bools | None = None,
    ) -> None:
        self.table, self.groups = data.table, data.groups
        self.model_type, self.reference = model_type, reference
        self.parser = Parser(self.table.names, data.not_in_dot, env)
        self.usable = usable
        self._made = Cache()
        self._values: dict[Expression, Values] = {}
        self._needed: dict[Expression, frozenset[Values]] = {}
        self.weights = None
        if weights is not None:
            self.weights = self.table.numbers(named_column(self.table, "weights", weights))
        subset = None if usable is None else Numbers("the subset", [np.where(usable, 0, np.nan)])
        self._always_needed = _flawed(own for own in (self.weights, subset) if own is not None)
        self.offsets = (
            ()
            if offset is None
            else (self.parser.column(named_column(self.table, "offset", offset)),)
        )

    def designs(self, formulas: Sequence[str], common_rows: bool = False) -> list[Design]:
        """Return one design a formula; with `common_rows`, on the rows complete for all."""
        parsed = [self.parser.parse(formula, parts=True) for formula in formulas]
        for formula in parsed:
            self.model_type.check_parts(formula.parts, formula.text)
        read = [[*formula.variables, *self.offsets] for formula in parsed]
        needs = list(map(self._needs, read))
        if common_rows:
            needs = self._sharing_gaps(needs)
        own_gaps = list(map(self._own_gaps, read, needs))
        if common_rows:
            own_gaps = self._sharing_gaps(own_gaps)
        # Not an attribute: that would be a cycle, which keeps the rows until the collector runs.
        arranger = Arranger(self.levels)
        each = zip(parsed, read, needs, own_gaps, strict=True)
        return [self._design(*own, arranger) for own in each]

    def levels(self, coded: Coded, groups: Groups, outcome: bool) -> LocalLevels:
        """Return the levels that each group is coded on: those that it has."""
        return LocalLevels.learn(coded, groups, self.table.fixed)

    def _report_undefined(self, variable: Expression, rows: Bools) -> None:
        if count := (rows if self.usable is None else rows & self.usable).sum():
            warn(DataWarning, f"{variable.label} is NaN in {count} rows, which are left out.")

    def _by_row(self, variable: Expression) -> Values:
        """Evaluate a variable that does not learn, and report rows where it is undefined."""
        if variable not in self._values:
            values = self._values[variable] = evaluate(variable, self.table)
            if variable.source is not None and values.gaps is not None:
                known = any_gaps(self.table.values(name) for name in variable.columns)
                added = values.gaps if known is None else values.gaps & ~known
                self._report_undefined(variable, added)
        return self._values[variable]

    def _needs(self, variables: list[Expression]) -> frozenset[Values]:
        """Return what a formula reads that has gaps or infinite values."""
        needs = self._always_needed
        for variable in variables:
            if (own := self._needed.get(variable)) is None:
                check_comparisons(variable, self.table, self.usable)
                read = (
                    sources(variable, self.table) if variable.learns else [self._by_row(variable)]
                )
                own = self._needed[variable] = _flawed(read)
            if own:
                needs |= own
        return needs

    def _complete(self, needs: frozenset[Values]) -> Groups:
        def make() -> Groups:
            gaps = any_gaps(needs)
            return self.groups if gaps is None else self.groups.keeping(~gaps)

        return self._made.once(("complete", needs), make)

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
                failed = np.isin(groups.codes, list(memory.failures))
                self._report_undefined(variable, added & ~failed)
            return values, memory

        return self._made.once((variable, needs), make)

    def _own_gaps(self, variables: list[Expression], needs: frozenset[Values]) -> frozenset[Values]:
        """Return the learned variables, such as lags, that leave out further rows."""
        return _flawed([self._learned(v, needs)[0] for v in variables if v.learns])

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
        self,
        formula: Formula,
        variables: list[Expression],
        needs: frozenset[Values],
        own_gaps: frozenset[Values],
        arranger: Arranger,
    ) -> Design:
        values, memories = {}, {}
        for variable in variables:
            if variable.learns:
                values[variable], memories[variable] = self._learned(variable, needs)
            else:
                values[variable] = self._values[variable]
        needs |= own_gaps
        right, left = formula.right, values[formula.outcome]
        offsets = right.offsets + self.offsets
        self.model_type.check_formula(formula, bool(offsets))
        added = tuple([values[offset] for offset in offsets])
        if (rows := self._made.get((left, needs, added))) is None:
            rows = self._made[left, needs, added] = self._rows(left, needs, added, memories)
        sample, outcome = rows
        layout: Layout | None = self._made.get((sample, right))
        if layout is None:
            layout = self._made[sample, right] = arranger.layout(right, values, sample)
        parts, part_terms = arranger.parts(right, values, sample) if right.has_parts else _PLAIN
        encoder = FormulaEncoder(
            formula.outcome, right, layout.uses, offsets, memories, self.table, part_terms
        )
        changed = layout.changed + (baseline_note(outcome.local) if outcome.local else [])
        return Design(
            formula.text, self.table, sample, outcome, *layout[:4], encoder, changed, parts=parts
        )

    def _rows(
        self,
        left: Values,
        needs: frozenset[Values],
        offsets: tuple[Values, ...],
        memories: dict[Expression, Memory],
    ) -> tuple[Sample, Outcome]:
        response = self._made.once(("left", left), lambda: self._response(left))
        own_rows = response.trials is not None or response.invalid is not None
        sample = self._made.once(
            ("sample", needs, offsets, response if own_rows else None),
            lambda: choose_sample(
                self._complete(needs),
                response,
                self.weights,
                list(offsets),
                sorted(needs, key=lambda v: v.label),
                memories.values(),
            ),
        )
        return sample, self._outcome(response, sample)

    def _response(self, left: Values) -> Response:
        if self.usable is not None:  # two of three classes make a binary outcome
            left = left.take(np.where(self.usable, np.arange(self.table.rows), -1))
        return self.model_type.read_outcome(left, self.reference, self.table.fixed)

    def _outcome(self, response: Response, sample: Sample) -> Outcome:
        values = response.values
        if isinstance(values, Numbers):
            return Outcome(
                values.label, values.arrays[0], response.levels, None, response.time, response.entry
            )
        local = self.levels(values, sample.weighted, outcome=True)
        return Outcome(values.label, local.recode(values, sample.groups), local.levels, local)
