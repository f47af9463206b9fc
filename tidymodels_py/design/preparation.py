"""Learn `impute` and `preprocess` in each group, and repeat them on new rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..arrays import Floats
from ..errors import ArgumentError, NotFoundError, held_warnings, listing
from ..formula.parser import Parser
from ..formula.tokens import tokenize
from ..groups import Groups
from .design import Design, Encoder, Factor
from .grouping import Grouped
from .imputation import Filling, fill, learn_fillings
from .matrix import Rows
from .preprocessing import Preprocessor, picks_columns
from .table import Table
from .values import Coded, Numbers


@dataclass
class _Roles:
    """What formulas say of the columns, before the preparation has made all that they name."""

    outcomes: set[str] = field(default_factory=set)
    #: The predictors, and whether each is marked as levels.
    predictors: dict[str, bool] = field(default_factory=dict)
    #: Every name that the formulas spell out.
    spelled: set[str] = field(default_factory=set)

    @classmethod
    def read(cls, data: Grouped, formulas: Sequence[str], reserved: set[str]) -> "_Roles":
        roles, names = cls(), data.table.names
        parser, unknown = Parser(names, data.not_in_dot), False
        for text in formulas:
            tokens = tokenize(text, names)
            roles.spelled |= {token.text for token in tokens if token.kind in ("name", "column")}
            tilde = next((token.end for token in tokens if token.kind == "~"), None)
            outcome = parser.parse(text if tilde is None else f"{text[:tilde]} 1").outcome
            roles.outcomes.update(outcome.columns)
            try:
                with held_warnings():
                    right = parser.parse(text).right
            except NotFoundError:  # a column that the transformer may make from any other
                unknown = True
                continue
            reserved.update(name for offset in right.offsets for name in offset.columns)
            for variable in right.variables:
                marked = variable.source is not None and variable.program.marks_column
                for name in variable.columns:
                    roles.predictors[name] = marked or roles.predictors.get(name, False)
        if unknown:
            free = (name for name in names if name not in data.not_in_dot)
            roles.predictors = dict.fromkeys(free, False) | roles.predictors
        barred = roles.outcomes | (reserved - roles.predictors.keys() if not unknown else reserved)
        roles.predictors = {n: m for n, m in roles.predictors.items() if n not in barred}
        return roles


@dataclass(eq=False)
class Preparation:
    """What was learned. `filled` is the training table after imputation, `data` after it all."""

    fillings: dict[str, Filling]
    preprocessor: Preprocessor | None
    filled: Table
    data: Grouped

    def apply(self, table: Table, groups: Groups, strict: bool) -> Table:
        """Prepare new rows as their groups' training rows were."""
        table = fill(self.fillings, table, groups)
        return self.preprocessor.apply(table, groups, strict) if self.preprocessor else table

    def attach(self, design: Design) -> Design:
        """Make a design of the prepared data take unprepared rows."""
        if self.preprocessor is not None and design.sample.failure is not None:
            for group, reason in self.preprocessor.failures.items():
                design.sample.failure[group] = reason
        # Rows of the design's table may be encoded again, which must not transform them twice.
        return replace(design, table=self.filled, encoder=PreparedEncoder(design.encoder, self))


@dataclass(eq=False)
class PreparedEncoder:
    """Prepares new rows, then encodes them."""

    inner: Encoder
    preparation: Preparation

    @property
    def factors(self) -> dict[str, Factor]:
        """The categorical variables, by their labels."""
        return self.inner.factors

    @property
    def transformed(self) -> list[str]:
        """The columns whose values in the design are the transformer's, not the data's."""
        return self.preparation.preprocessor.outputs if self.preparation.preprocessor else []

    @property
    def predictors(self) -> dict[str, bool]:
        """The columns that new rows need, and whether each is used as levels."""
        step, table = self.preparation.preprocessor, self.preparation.filled
        if step is None:
            return self.inner.predictors
        own = {n: levels for n, levels in self.inner.predictors.items() if n not in step.outputs}
        return own | {n: own.get(n) or isinstance(table.values(n), Coded) for n in step.inputs}

    def encode(self, table: Table, groups: Groups, strict: bool) -> Rows:
        """Encode rows. An unseen level is an error if `strict`; else its row is in no group."""
        return self.inner.encode(self.preparation.apply(table, groups, strict), groups, strict)

    def outcome(self, table: Table, groups: Groups) -> Floats | None:
        """Return the numeric outcome of new rows, or None if the table lacks it."""
        return self.inner.outcome(table, groups)


def _target(table: Table, groups: Groups, outcomes: set[str]) -> tuple[Any, Groups]:
    """Return the outcome column for a supervised transformer, and the rows that have it."""
    if len(outcomes) != 1:
        return None, groups
    values = table.values(next(iter(outcomes)))
    if values.gaps is not None:
        groups = groups.keeping(~values.gaps)
    if isinstance(values, Numbers):
        return values.arrays[0], groups
    return np.asarray(values.codes), groups


def prepare(
    data: Grouped, formulas: Sequence[str], impute: Any, preprocess: Any, others: Iterable[Any]
) -> Preparation:
    """Impute and then transform, within each group. `others` names weights, offset and cluster."""
    reserved = {str(name) for name in others if name is not None}
    roles = _Roles.read(data, formulas, reserved)
    protected = roles.outcomes | (reserved - roles.predictors.keys())
    fillings = {}
    if impute is not None:
        fillings = learn_fillings(data.table, data.groups, impute, roles.predictors, protected)
    filled = fill(fillings, data.table, data.groups)
    if preprocess is None:
        return Preparation(fillings, None, filled, replace(data, table=filled))

    barred = roles.outcomes | reserved
    if picks_columns(preprocess):
        barred |= set(data.not_in_dot) - roles.spelled
        inputs = [name for name in filled.names if name not in barred]
    else:
        plain = [n for n in filled.names if roles.predictors.get(n) is False and n not in barred]
        numbers = (name for name in plain if isinstance(filled.values(name), Numbers))
        inputs = [name for name in numbers if filled.series(name).dtype.kind not in "mM"]
    step, (y, groups) = Preprocessor(inputs), _target(filled, data.groups, roles.outcomes)
    table = step.learn(preprocess, filled, groups, y, roles.spelled)
    if clashes := sorted((roles.outcomes | reserved) & set(step.outputs)):
        raise ArgumentError(
            f"preprocess makes {listing(clashes)}, which is not a predictor's name."
        )
    spent = tuple(name for name in inputs if name not in step.outputs)
    prepared = replace(data, table=table, not_in_dot=data.not_in_dot + spent)
    return Preparation(fillings, step, filled, prepared)
