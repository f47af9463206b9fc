"""The formula that a callable gets: our own terms to patsy, and text to any other reader."""

import itertools
import keyword
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import patsy

from ..adapters.library_calls import is_a
from ..arrays import Floats
from ..data.table import Table, as_numbers
from ..design.term_columns import total_offset
from ..design.variables import Memory, evaluate
from ..errors import FormulaError, NotFoundError, TidyModelsError
from ..formula.environment import ONE_A_ROW, Refused
from ..formula.parser import Formula, Parser
from ..formula.program import KNOWN_NAMES
from ..formula.tokens import CLOSERS, OPENERS, Token, names_in, split, tokenize
from ..groups import Groups
from .variables import Reading

#: On the left side, these are arithmetic in R, and formula algebra or an error elsewhere.
_COMPUTING = ("-", "*", "/", "^", "**", "<", "<=", ">", ">=", "==", "!=")


class CallableFormula(str):
    """A formula's text, which patsy does not parse but asks for its terms. ``+`` keeps that.

    A callable may add columns, or have a formula language of its own. So why the formula cannot
    be read here is only a `doubt`, and `parsed` may be None.
    """

    given: str
    parser: Parser
    parsed: Formula | None
    doubt: TidyModelsError | None
    #: The unknown names, which are taken for columns that the callable adds.
    added: tuple[str, ...]
    outcome_levels: list[Any]
    #: patsy's uses of it in one call of the model.
    readings: list[Reading]

    @classmethod
    def read(cls, given: str, parser: Parser) -> "CallableFormula":
        """Parse a formula if that can be done."""
        added, doubt, parsed = tuple[str, ...](), None, None
        try:
            parsed = parser.parse(given)
        except (FormulaError, NotFoundError) as error:
            added, doubt = _unknown_names(given, parser), error
            with suppress(FormulaError, NotFoundError):
                wider = Parser([*parser.columns, *added], parser.not_in_dot, parser.env)
                parsed = wider.parse(given)
        made = cls(_respelled(given, parser, parsed))
        made.given, made.parser, made.parsed, made.doubt = given, parser, parsed, doubt
        made.added, made.outcome_levels, made.readings = added, [], []
        return made

    def for_one_call(self) -> "CallableFormula":
        """Return a copy with no readings. The result keeps it, so it leaves the parser's memory."""
        twin, parser = CallableFormula(self), self.parser
        vars(twin).update(vars(self), readings=[], doubt=None)
        twin.parser = Parser(parser.columns, parser.not_in_dot, parser.env)
        return twin

    def __add__(self, more: str) -> "CallableFormula":
        if ("offset", True) in names_in(more):
            raise FormulaError("A model cannot add offset() to its formula; pass offset= instead.")
        longer = self.read(self.given + more, self.parser)
        longer.outcome_levels, longer.readings = self.outcome_levels, self.readings
        return longer

    def __patsy_get_model_desc__(self, eval_env: Any) -> patsy.ModelDesc:
        # An array of the caller's would not follow the rows, so patsy must not pick it up.
        own = set(self.added) - _stray_arrays(self.parser)
        if self.parsed is None or any(name in eval_env.namespace for name in own):
            return patsy.ModelDesc.from_formula(str(self))
        self.readings.append(Reading(self.parsed, self.outcome_levels))
        return self.readings[-1].terms()

    def offset(self, table: Table) -> Floats | None:
        """Return the sum of the formula's offsets, if it has any."""
        offsets = self.parsed.right.offsets if self.parsed else ()
        return total_offset([evaluate(offset, table) for offset in offsets])

    def check_text(self, rows: pd.DataFrame, model: Any) -> None:
        """Refuse a term that means something else to a library that has read the text.

        `model` is the statsmodels model that was made, if any.
        """
        by_statsmodels = model is not None
        # patsy gives such an outcome a column for each level, which only MNLogit reads as R does.
        outcome = getattr(getattr(model, "data", None), "orig_endog", ())
        if self.outcome_levels and np.shape(outcome)[1:] > (1,) and not is_a(model, "MNLogit"):
            raise FormulaError(
                "statsmodels would model the outcome's first level. Code it 0 and 1."
            )
        table, names = Table(rows), {"I": lambda x: x, "Q": rows.get, "np": np, "numpy": np}
        names |= {name: getattr(np, name) for name in ("log", "log10", "log2", "exp", "sqrt")}
        if by_statsmodels:
            names["scale"] = patsy.builtins.scale
        for code in _calls(self):
            try:
                variable = self.parser.expression(code)
                ours = evaluate(variable, table, Groups.single(len(rows)), Memory(), True)
                theirs = np.asarray(eval(code, names, rows), dtype=float)
                same = np.allclose(as_numbers(ours).arrays[0], theirs, 1e-6, 0, equal_nan=True)
            except Exception:  # the library's own function, whose meaning is the library's
                continue
            # statsmodels' results refuse by themselves to learn a term anew from new rows.
            if not same or (variable.learns and not by_statsmodels):
                raise FormulaError(
                    f"The model reads the formula's text itself, and would not compute "
                    f"{variable.label} as R does: it may hide a gap, overflow, take + for 'or', or "
                    "learn from new rows. Make it a column first."
                )


def _stray_arrays(parser: Parser) -> set[str]:
    return {
        name for name, own in parser.env.items() if isinstance(own, Refused) and own == ONE_A_ROW
    }


def _unknown_names(text: str, parser: Parser) -> tuple[str, ...]:
    usable = parser.env.keys() - _stray_arrays(parser)
    known = {*parser.columns, *usable, *KNOWN_NAMES, *keyword.kwlist, "T", "F"}
    names = (name for name, called in names_in(text) if not called and name.isidentifier())
    return tuple(name for name in names if name not in known)


def _calls(text: str) -> Iterator[str]:
    """Yield the outermost calls in a text, with ``C(x > 0)`` as ``I(x > 0)``."""
    start, depth = None, 0
    for before, token in itertools.pairwise(split(text)):
        if start is None and (before.kind, token.kind) == ("name", "("):
            start = before.start
        if start is not None:
            depth += (token.kind in OPENERS) - (token.kind in CLOSERS)
            if not depth:
                code, start = text[start : token.end], None
                yield "I" + code[1:] if code.startswith("C(") else code


def _quoted(name: str) -> str:
    plain = name.isascii() and name.isidentifier() and not keyword.iskeyword(name)
    return name if plain and name != "Intercept" else f"Q({name!a})"


def _respelled(given: str, parser: Parser, parsed: Formula | None) -> str:
    """Respell what patsy and formulaic would misread: ``.``, odd names, ``^``, a computed outcome.

    In a formula that is not `parsed`, only ``^`` inside brackets is safe to change.
    """
    text, end, depth, computed = "", 0, 0, False
    for token, following in itertools.pairwise(tokenize(given, parser.columns)):
        word = given[token.start : token.end]
        depth += (token.kind in OPENERS) - (token.kind in CLOSERS)
        if token.kind == "^" and (parsed or depth):
            word = "**"
        elif parsed and token.kind == "~" and computed and not depth:
            text = f"I({text})"
        elif parsed:
            word = _spelled_columns(token, following, parser, parsed) or word
        computed |= not depth and token.kind in _COMPUTING
        text += given[end : token.start] + word
        end = token.end
    return text + given[end:]


def _spelled_columns(token: Token, following: Token, parser: Parser, parsed: Formula) -> str | None:
    """Return the column or columns that a token stands for, if it does."""
    if token.kind == "." and following.kind != "name":
        skipped = {*parsed.outcome.columns, *parser.not_in_dot}
        return f"({' + '.join(_quoted(c) for c in parser.columns if c not in skipped) or '1'})"
    named = token.kind == "name" and token.text in parser.columns
    is_column = token.kind == "column" or (named and following.kind not in ("(", "="))
    return _quoted(token.text) if is_column else None
