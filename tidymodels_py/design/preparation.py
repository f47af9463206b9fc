"""Learn `impute` and `preprocess` in each group, and repeat them on new rows."""

import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from keyword import iskeyword
from typing import Any, cast

import numpy as np

from ..arrays import Bools, Floats
from ..data.grouping import Grouped
from ..data.table import Table
from ..data.values import Coded, Numbers
from ..errors import ArgumentError, NotFoundError, held_warnings, listing
from ..formula.environment import Refused
from ..formula.parser import Formula, Parser
from ..formula.parts import Part
from ..formula.program import KNOWN_NAMES
from ..formula.tokens import Token, tokenize
from ..groups import Groups
from .design import Design, Encoder, Factor, PartsEncoder
from .imputation import Filling, fill, learn_fillings
from .matrix import Rows
from .parts import Parts
from .preprocessing import Preprocessor, kinds_taken, picks_columns
from .variables import any_gaps


@dataclass
class _Roles:
    """What formulas say of the columns, before the preparation has made all that they name."""

    outcomes: frozenset[str]
    #: The predictors, and whether each is marked as levels.
    predictors: dict[str, bool]
    #: The columns of weights, offsets, clusters and grouping factors.
    reserved: frozenset[str]
    #: Every name that the formulas spell out.
    spelled: frozenset[str]

    @classmethod
    def read(cls, data: Grouped, parser: Parser, text: str, reserved: frozenset[str]) -> "_Roles":
        names = data.table.names
        tokens = tokenize(text, names)
        formula, made = _parsed_in_advance(parser, text, tokens)
        untouched = [*formula.right.offsets, *formula.right.groupings]
        reserved = reserved.union(*(variable.columns for variable in untouched))
        # A column that the transformer is to make may come from any other.
        free = [n for n in names if n not in data.not_in_dot and n not in reserved] if made else []
        predictors = dict.fromkeys(free, False)
        for variable in formula.right.predictors:
            marked = variable.source is not None and variable.program.marks_column
            for name in variable.columns:
                predictors[name] = marked or predictors.get(name, False)
        outcomes = frozenset(formula.outcome.columns)
        predictors = {n: m for n, m in predictors.items() if n in names and n not in outcomes}
        spelled = frozenset(token.text for token in tokens if token.kind in ("name", "column"))
        return cls(outcomes, predictors, reserved, spelled)

    @classmethod
    def joined(cls, roles: Sequence["_Roles"]) -> "_Roles":
        predictors: dict[str, bool] = {}
        for name, marked in (pair for own in roles for pair in own.predictors.items()):
            predictors[name] = marked or predictors.get(name, False)
        sets = zip(*((own.outcomes, own.reserved, own.spelled) for own in roles), strict=True)
        outcomes, reserved, spelled = (frozenset[str]().union(*each) for each in sets)
        return cls(outcomes, predictors, reserved, spelled)


def _parsed_in_advance(parser: Parser, text: str, tokens: list[Token]) -> tuple[Formula, list[str]]:
    """Parse a formula, and return the columns that it names but the transformer has yet to make."""
    with held_warnings():  # the designer gives them
        try:
            return parser.parse(text, parts=True), []
        except NotFoundError:
            unknown = (name for name in _names_of_values(tokens) if name not in parser.columns)
            made = [name for name in unknown if not _is_own(name, parser.env)]
            wider = Parser([*parser.columns, *made], [*parser.not_in_dot, *made], parser.env)
            return wider.parse(text, parts=True), made


def _is_own(name: str, env: Mapping[str, Any]) -> bool:
    return name in env and not isinstance(env[name], Refused)


def _names_of_values(tokens: list[Token]) -> Iterator[str]:
    """Yield the names that are neither functions, keywords nor constants."""
    for token, following in itertools.pairwise(tokens):
        head = token.text.partition(".")[0]
        plain = following.kind not in ("(", "=") or head != token.text
        known = head in KNOWN_NAMES or head in ("", "np", "pd", "T", "F") or iskeyword(head)
        if token.kind == "column":
            yield token.text
        elif token.kind == "name" and plain and not known:
            yield head if following.kind == "(" else token.text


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
        rows = self.inner.encode(self.preparation.apply(table, groups, strict), groups, strict)
        if self.preparation.preprocessor is not None:
            explained = [any_gaps(map(table.values, self.predictors)), *rows.reasons.values()]
            masks = [rows.groups.member, *(own for own in explained if own is not None)]
            refused = groups.member & ~np.logical_or.reduce(masks)
            rows.reasons["preprocess gives no values for this row."] = refused
        return rows

    def encode_parts(self, table: Table, groups: Groups, trained: Parts, wanted: Part) -> Parts:
        """Read for new rows those of the `trained` parts that are wanted."""
        prepared = self.preparation.apply(table, groups, False)
        return cast(PartsEncoder, self.inner).encode_parts(prepared, groups, trained, wanted)

    def outcome(self, table: Table, groups: Groups) -> Floats | None:
        """Return the numeric outcome of new rows, or None if the table lacks it."""
        return self.inner.outcome(table, groups)


def _target(table: Table, groups: Groups, outcomes: frozenset[str]) -> tuple[Any, Groups]:
    """Return the outcome column for a supervised transformer, and the rows that have it."""
    if len(outcomes) != 1:
        return None, groups
    values = table.values(next(iter(outcomes)))
    if values.gaps is not None:
        groups = groups.keeping(~values.gaps)
    if isinstance(values, Numbers):
        return values.arrays[0], groups
    return np.asarray(values.codes), groups


def _inputs(data: Grouped, roles: _Roles, transformer: Any) -> list[str]:
    """Return the columns that a transformer is given."""
    table, barred = data.table, roles.outcomes | roles.reserved
    if picks_columns(transformer):
        barred |= set(data.not_in_dot) - roles.spelled
        return [name for name in table.names if name not in barred]
    kinds = kinds_taken(transformer)
    if len(kinds) == 1:  # its output would be made a factor again
        barred |= {name for name, marked in roles.predictors.items() if marked}
    return [
        name
        for name in table.names
        if name in roles.predictors
        and name not in barred
        and isinstance(table.values(name), kinds)
        and table.series(name).dtype.kind not in "mM"
    ]


def _prepare(data: Grouped, roles: _Roles, impute: Any, preprocess: Any) -> Preparation:
    """Impute and then transform, within each group."""
    protected = roles.outcomes | (roles.reserved - roles.predictors.keys())
    fillings = {}
    if impute is not None:
        fillings = learn_fillings(data.table, data.groups, impute, roles.predictors, protected)
    data = replace(data, table=(filled := fill(fillings, data.table, data.groups)))
    inputs = [] if preprocess is None else _inputs(data, roles, preprocess)
    if not inputs:
        return Preparation(fillings, None, filled, data)

    step, (y, groups) = Preprocessor(inputs), _target(filled, data.groups, roles.outcomes)
    table = step.learn(preprocess, filled, groups, y, roles.spelled)
    if clashes := sorted((roles.outcomes | roles.reserved) & set(step.outputs)):
        raise ArgumentError(
            f"preprocess makes {listing(clashes)}, which is not a predictor's name."
        )
    spent = tuple(name for name in inputs if name not in step.outputs)
    prepared = replace(data, table=table, not_in_dot=data.not_in_dot + spent)
    return Preparation(fillings, step, filled, prepared)


def _alike(roles: Sequence[_Roles], impute: Any, preprocess: Any) -> list[list[int]]:
    """Sort formulas into sets that can share a preparation and still fit as they would alone."""
    pairs = {pair for own in roles for pair in own.predictors.items()}
    used, plain = {name for name, _ in pairs}, {name for name, marked in pairs if not marked}
    shares: dict[Hashable, list[int]] = {}
    for position, own in enumerate(roles):
        key: Hashable
        if preprocess is None:
            marked = frozenset(name for name in plain if own.predictors.get(name))
            key = (marked, (own.outcomes | own.reserved - own.predictors.keys()) & used)
        elif picks_columns(preprocess) and not isinstance(impute, str):
            key = (own.outcomes, own.reserved)
        else:
            key = (own.outcomes, own.reserved, frozenset(own.predictors.items()))
        shares.setdefault(key, []).append(position)
    return list(shares.values())


def _check_used(designs: Sequence[Design], transformer: Any) -> None:
    """Raise if the formulas pass the transformer by, and so would quietly fit the raw columns."""
    made: dict[str, None] = {}
    for design in designs:
        encoder = design.encoder
        assert isinstance(encoder, PreparedEncoder)
        names = encoder.transformed
        if not picks_columns(transformer):  # else the user says which columns to keep
            names = [name for name in names if name not in design.table.names] or names
        if not encoder.inner.predictors.keys().isdisjoint(names):
            return
        made |= dict.fromkeys(names)
    if made:
        raise ArgumentError(
            f"preprocess makes {listing(made)}, but no formula uses any. Name them, or write '.'."
        )
    raise ArgumentError(
        "preprocess has no predictor to work on: an encoder gets those with levels, and other "
        "transformers the numbers. Choose columns with sklearn.compose.make_column_transformer."
    )


def complete_for_all(designs: Sequence[Design], groups: Groups) -> Groups:
    """Return the rows that every design uses. One has no say in a group where it failed."""
    masks = [
        sample.groups.member | (sample.groups.sizes == 0)[groups.codes]
        for sample in dict.fromkeys(design.sample for design in designs)
    ]
    return groups.keeping(np.logical_and.reduce(masks))


def prepared_designs(
    data: Grouped,
    formulas: Sequence[str],
    impute: Any,
    preprocess: Any,
    others: Iterable[Any],
    build: Callable[[Grouped, Sequence[str]], list[Design]],
    common_rows: bool = False,
    env: Mapping[str, Any] | None = None,
    usable: Bools | None = None,
) -> list[Design]:
    """Return the design that `build` makes of each formula, on data that were prepared for it.

    `others` names the columns that options read. Only the `usable` rows are learned from.
    """
    if impute is None and preprocess is None:
        return build(data, formulas)
    reserved = frozenset(str(name) for name in others if name is not None)
    parser = Parser(data.table.names, data.not_in_dot, env)
    taught = data if usable is None else replace(data, groups=data.groups.keeping(usable))
    roles = [_Roles.read(data, parser, text, reserved) for text in formulas]
    shares = [
        (share, _prepare(taught, _Roles.joined([roles[i] for i in share]), impute, preprocess))
        for share in _alike(roles, impute, preprocess)
    ]

    def designs_on(groups: Groups) -> list[Design]:
        made: dict[int, Design] = {}
        for share, preparation in shares:
            own = build(replace(preparation.data, groups=groups), [formulas[i] for i in share])
            made.update(zip(share, map(preparation.attach, own), strict=True))
        return [made[position] for position in range(len(formulas))]

    designs = designs_on(data.groups)
    if preprocess is not None:
        _check_used(designs, preprocess)
    if common_rows and len(shares) > 1:
        designs = designs_on(complete_for_all(designs, data.groups))
    return designs
