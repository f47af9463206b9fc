"""What a callable model is handed: a formula that patsy reads as R would, and a group's rows."""

import itertools
import keyword
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ..arrays import Bools
from ..data.grouping import Grouped
from ..data.table import Table
from ..data.values import Coded, Numbers, Values, check_not_measurements
from ..design.factors import LocalLevels, with_reference
from ..design.variables import any_gaps, evaluate
from ..errors import FormulaError, NotFoundError, TidyModelsError, listing
from ..formula.expressions import Expression
from ..formula.parser import Formula, Parser
from ..formula.tokens import CLOSERS, OPENERS, tokenize
from .outcomes import CodedOutcome

#: On the left side, these are arithmetic in R, and formula algebra or an error in statsmodels.
_COMPUTING = ("-", "*", "/", "^", "**", "<", "<=", ">", ">=", "==", "!=")


@dataclass(eq=False)
class Request:
    """One formula, as given and as the callable gets it.

    A callable may have a formula language of its own, or add columns. So a formula that cannot be
    read here is passed on untouched, and `doubt` is raised only if the callable rejects it too.
    """

    given: str
    text: str
    parsed: Formula | None = None
    doubt: TidyModelsError | None = None
    #: For each factor with a baseline, a message and the groups that lack it.
    changed: list[tuple[str, Bools]] = field(default_factory=list)
    #: The columns in which a gap makes a row incomplete.
    needed: list[str] = field(default_factory=list)
    coded: CodedOutcome | None = None

    @property
    def bare_columns(self) -> list[str]:
        """The columns that the formula uses as they are, or only marks as categorical."""
        variables = [self.parsed.outcome, *self.parsed.right.variables] if self.parsed else []
        return [v.columns[0] for v in variables if _is_bare(v)]


def _is_bare(variable: Expression) -> bool:
    return variable.source is None or variable.source.replace(" ", "") in ("C(_0)", "factor(_0)")


def _quoted(name: str) -> str:
    plain = name.isascii() and name.isidentifier() and not keyword.iskeyword(name)
    return name if plain and name != "Intercept" else f"Q({name!a})"


def _patsy_sides(
    formula: Formula, columns: Collection[str], not_in_dot: Collection[str]
) -> tuple[str, str]:
    """Respell what patsy would refuse or misread: ``.``, odd names, ``^``, a computed outcome.

    The second side starts with the ``~``.
    """
    left, text, end, depth, computed = "", "", 0, 0, False
    tokens = tokenize(formula.text, columns)
    for token, following in itertools.pairwise(tokens):
        word = formula.text[token.start : token.end]
        depth += (token.kind in OPENERS) - (token.kind in CLOSERS)
        named = token.kind == "name" and word in columns and following.kind not in ("(", "=")
        if token.kind == "column" or named:
            word = _quoted(token.text)
        elif token.kind == "^":
            word = "**"
        elif token.kind == "." and (not depth or following.kind != "name"):
            skipped = {*formula.outcome.columns, *not_in_dot}
            word = f"({' + '.join(_quoted(c) for c in columns if c not in skipped) or '1'})"
        elif token.kind == "~" and not depth:
            left, text = f"I({text})" if computed else text, ""
        computed |= not depth and token.kind in _COMPUTING
        text += formula.text[end : token.start] + word
        end = token.end
    return left, text


def _coded_outcome(
    outcome: Expression, values: Values | None, left: str, right: str
) -> CodedOutcome | None:
    """Return the formula with its outcome's levels as 0, 1, ..., if it has levels."""
    if not isinstance(values, Coded):
        return None
    is_bool = values.origin == "bool"
    levels = values.levels if len(values.levels) == 2 else values.used()
    if _is_bare(outcome) and all(type(level) in (str, bool, int) for level in levels):
        codes = {level: code for code, level in enumerate(levels)}
        left = f"{_quoted(outcome.columns[0])}.astype(object).map({codes!a}).astype(float)"
    elif is_bool:
        left = f"1.0 * ({left})"
    else:
        return None
    return CodedOutcome(f"I({left}){right}", outcome.label, levels, is_bool)


def _needed(formula: Formula, values: dict[Expression, Values], table: Table) -> list[str]:
    """Return the columns with gaps that a term does not fill, as ``x.fillna(0)`` does."""
    needed = []
    for variable in (formula.outcome, *formula.right.variables):
        for name in variable.columns:
            if (gaps := table.values(name).gaps) is not None:
                left = gaps if variable.learns else values[variable].gaps
                needed += [name] * bool(left is not None and left[gaps].all())
    return needed


def _lost_baselines(
    formula: Formula, values: list[Values], data: Grouped, strict: bool
) -> list[tuple[str, Bools]]:
    gaps = any_gaps(values)
    groups, notes = data.groups if gaps is None else data.groups.keeping(~gaps), []
    for coded in (value for value in values if isinstance(value, Coded)):
        if strict:
            check_not_measurements(coded)
        local = LocalLevels.learn(with_reference(coded), groups, data.table.fixed)
        if formula.right.intercept and local.baseline_changed.any():
            message = f"No row has the baseline {listing(local.levels[:1])} of {local.label}."
            notes.append((message, np.broadcast_to(local.baseline_changed, groups.count)))
    return notes


def read_requests(data: Grouped, formulas: Sequence[str], strict: bool) -> list[Request]:
    """Read each formula. With `strict`, one that cannot be read is an error at once."""
    parser, requests = Parser(data.table.names, data.not_in_dot), []
    for given in formulas:
        try:
            parsed = parser.parse(given)
            variables = (parsed.outcome, *parsed.right.variables)
            values = {v: evaluate(v, data.table) for v in variables if not v.learns}
            changed = _lost_baselines(parsed, list(values.values()), data, strict)
        except (FormulaError, NotFoundError) as error:
            if strict:
                raise
            requests.append(Request(given, given, doubt=error))
        else:
            left, right = _patsy_sides(parsed, parser.columns, data.not_in_dot)
            coded = _coded_outcome(parsed.outcome, values.get(parsed.outcome), left, right)
            # Any other callable may fill the gaps itself.
            needed = _needed(parsed, values, data.table) if strict else []
            requests.append(Request(given, left + right, parsed, None, changed, needed, coded))
    return requests


def plain_frame(table: Table, requests: Sequence[Request], strict: bool) -> pd.DataFrame:
    """Return the frame with a unique index, and the formulas' columns in dtypes that patsy reads.

    patsy stumbles on ``pd.NA``, overflows small integers, and takes numbers held as objects for
    levels. It does that to dates too, so with `strict` they become days, as in the built-in models.
    """
    frame = table.frame.copy(deep=False)
    if not frame.index.is_unique:
        frame.index = pd.RangeIndex(len(frame))
    formulas = [request.parsed for request in requests if request.parsed]
    variables = [v for f in formulas for v in (f.outcome, *f.right.variables)]
    bare = {variable.columns[0] for variable in variables if variable.source is None}
    for name in {column for variable in variables for column in variable.columns}:
        series, values = table.series(name), table.values(name)
        if table.names[name] not in frame.columns:  # a level of the index
            frame[table.names[name]] = series.array
        dtype, native = series.dtype, isinstance(series.dtype, np.dtype)
        if isinstance(dtype, pd.CategoricalDtype):
            continue
        if dtype.kind in "iub" and values.gaps is None:
            column = series.to_numpy(dtype=bool if dtype.kind == "b" else None)
            column = (
                column.astype(np.int64)
                if column.dtype.kind in "iu" and column.itemsize < 8
                else column
            )
        elif isinstance(values, Numbers):
            dated = dtype.kind in "mM" or pd.api.types.infer_dtype(series).startswith(
                ("date", "time")
            )
            if (dated and not (strict and name in bare)) or (native and dtype.kind == "f"):
                continue
            column = values.arrays[0]
        else:
            column = series.to_numpy(dtype=object, na_value=np.nan)
        frame[table.names[name]] = pd.Series(column, frame.index, dtype=column.dtype)
    return frame
