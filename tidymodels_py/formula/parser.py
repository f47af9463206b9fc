"""Read a formula into an outcome and a right side."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from ..errors import FormulaError, FormulaWarning, NotFoundError, held_warnings, warn
from .expressions import Expression, translate
from .parts import Part
from .right_side import RightSideReader, check_roles
from .terms import MOST_TERMS, Product, RightSide, Summand
from .tokens import CLOSERS, OPENERS, OPERANDS, Token, quote, tokenize

T = TypeVar("T")

# A plus sign that is not evidently in brackets. A wrong cut only gives pieces that are not known.
_PLUS = re.compile(r"\+(?![^()]{0,50}\))")
# A longer text is always read in full, which checks its limits.
_MOST_RECALLED = 10_000


class Formula(NamedTuple):
    """A parsed formula."""

    text: str
    outcome: Expression
    right: RightSide

    @property
    def parts(self) -> Part:
        """What it has that only some models take."""
        parts = self.right.parts
        return parts | Part.SURVIVAL if self.outcome.calls("Surv") else parts

    @property
    def variables(self) -> list[Expression]:
        """Every variable that it reads, the outcome first."""
        right = self.right
        if not right.has_parts:
            return [self.outcome, *right.variables, *right.offsets]
        return [self.outcome, *right.predictors, *right.offsets, *right.groupings]


class Parser:
    """Parses formulas over one set of columns. Equal variables are the same object.

    ``.`` stands for every column but the outcome's and those in `not_in_dot`. `env` holds the
    caller's own names, as `environment` finds them.
    """

    def __init__(
        self,
        columns: Iterable[str],
        not_in_dot: Collection[str] = (),
        env: Mapping[str, Any] | None = None,
    ) -> None:
        self.env = env or {}
        self.columns = dict.fromkeys(columns)
        self.not_in_dot = not_in_dot
        self._by_tokens: dict[tuple[tuple[str, str], ...], Expression] = {}
        self._by_text: dict[str, Expression] = {}
        self._as_levels: dict[Expression, Expression] = {}
        self._right_sides: dict[str, RightSide] = {}
        #: The outcomes, and the plain terms between two plus signs, that were read from each text.
        self._outcomes: dict[str, Expression] = {}
        self.summands: dict[str, Summand] = {}

    def parse(self, text: str, parts: bool = False) -> Formula:
        """Parse one formula. Errors quote it. A `Part` is refused, unless `parts` are expected."""
        read = self._parse if parts else self._parse_plain
        return self._recalled(text) or self._quoting(read, "formula", text)

    def terms(self, text: str) -> tuple[Product, ...]:
        """Parse terms that stand alone, such as ``a * b``."""
        return self._quoting(self._terms, "terms", text)

    def expression(self, text: str) -> Expression:
        """Parse one value, such as the condition of a subset."""
        return self._quoting(self._expression, "expression", text)

    def _quoting(self, read: Callable[[str], T], kind: str, text: str) -> T:
        shown = f"the {kind} {text if len(text) < 200 else text[:200] + '...'!r}"
        try:
            return read(text)
        except FormulaError as error:
            odd = [c for c in self.columns if c and c in text and quote(c) not in text]
            hint = f" To use the column {odd[0]!r}, put its name in backticks." if odd else ""
            said = f"{error}.".replace("?.", "?")
            raise FormulaError(f"Cannot read {shown}: {said}{hint}") from error
        except NotFoundError as error:
            raise NotFoundError(f"In {shown}: {error}") from None

    def _terms(self, text: str) -> tuple[Product, ...]:
        return RightSideReader(self, text, tokenize(text, self.columns), ()).right_side().terms

    def _expression(self, text: str) -> Expression:
        if text in self.columns:
            return self.column(text)
        return self.variable(tokenize(f"({text})", self.columns)[:-1])

    def variable(self, tokens: list[Token]) -> Expression:
        """Return the variable that these tokens spell."""
        key = tuple([token[:2] for token in tokens])
        if key not in self._by_tokens:
            expression = translate(tokens, self.columns, self.env)
            self._by_tokens[key] = self._by_text.setdefault(expression.text, expression)
        return self._by_tokens[key]

    def column(self, name: str) -> Expression:
        """Return the variable that is one column."""
        return self.variable([Token("column", name, 0, 0)])

    def as_levels(self, variable: Expression) -> Expression:
        """Return a variable under its own name, but read as levels even if it holds numbers."""
        source = f"_as_levels ( {variable.source or '_0'} )"
        return self._as_levels.setdefault(variable, replace(variable, source=source))

    def _parse_plain(self, text: str) -> Formula:
        formula = self._parse(text)
        if formula.parts:
            raise FormulaError(f"{formula.parts.described} cannot be used here")
        return formula

    def _right_side(self, text: str, tokens: list[Token], outcome: Expression) -> RightSide:
        """Read the tokens from the ``~`` on. Formulas that end alike share the result."""
        key = text[tokens[0].end :]
        if key in self._right_sides:
            return self._right_sides[key]
        reader = RightSideReader(self, text, tokens[1:], outcome.columns)
        right = reader.right_side()
        if reader.used_dot and right.parts:
            # Only now is it known which columns have another role, and so are not in '.'.
            others = [outcome, *right.groupings, *reader.first_stage]
            skipped = [name for variable in others for name in variable.columns]
            right = RightSideReader(self, text, tokens[1:], skipped).right_side()
        check_roles(right)
        if not reader.used_dot:
            self._right_sides[key] = right
        return right

    def _recalled(self, text: str) -> Formula | None:
        """Return a sum whose pieces were all read before, as those of a search are."""
        left, _, right = text.partition("~")
        if (outcome := self._outcomes.get(left)) is None or len(text) > _MOST_RECALLED:
            return None
        pieces = _PLUS.split(right) if "(" in right else right.split("+")
        terms: dict[frozenset[Expression], Product] = {}
        variables: dict[Expression, None] = {}
        for piece in pieces:
            if (summand := self.summands.get(piece.strip())) is None:
                return None
            for key, term in summand.terms:
                terms.setdefault(key, term)
            variables |= summand.variables
        if outcome in variables or len(terms) > MOST_TERMS:
            return None
        in_order = tuple(sorted(terms.values(), key=len))
        return Formula(text, outcome, RightSide(in_order, True, (), tuple(variables)))

    def _parse(self, text: str) -> Formula:
        tokens = tokenize(text, self.columns)
        # A ~ that follows no value is Python's "not".
        after_value = (i + 1 for i, token in enumerate(tokens) if token.kind in OPERANDS)
        tilde = next((i for i in after_value if tokens[i].kind == "~"), 0)
        if not tilde:
            raise FormulaError("it needs an outcome, a ~ and the predictors, as in 'y ~ x'")
        outcome = self._outcomes[text[: tokens[tilde].start]] = self.variable(tokens[:tilde])
        right = self._right_side(text, tokens[tilde:], outcome)
        if right.absorbed or outcome.calls("Surv"):
            # The effects or the baseline hazard hold the intercept, so factors keep contrasts.
            right = right._replace(intercept=True)
        if (outcome,) in right.terms:
            warn(FormulaWarning, f"The outcome {outcome.label} was dropped from the right side.")
            terms = tuple(term for term in right.terms if term != (outcome,))
            used = tuple(v for v in right.variables if any(v in term for term in terms))
            right = right._replace(terms=terms, variables=used)
        return Formula(text, outcome, right)


class _Outline(Parser):
    """Reads the shape of formulas, without looking their names up."""

    def variable(self, tokens: list[Token]) -> Expression:
        words = " ".join(token.text for token in tokens)
        source = None if len(tokens) == 1 else words
        return self._by_text.setdefault(words, Expression(words, words, (words,), source))


def parts_of(text: str, columns: Collection[str]) -> Part:
    """Return the parts of a formula, although some of its columns may not be made yet."""
    if "|" not in text and "Surv" not in text and "strata" not in text:
        return Part.NONE
    with held_warnings():  # they are given when its design is made
        return _Outline(columns).parse(text, parts=True).parts


def bound_outcomes(text: str, columns: Collection[str]) -> tuple[list[tuple[str, str]], str]:
    """Split ``cbind(a, b) ~ x`` into each outcome's name and text, and the text from the ``~`` on.

    Any other formula has no such outcomes.
    """
    tokens, outcomes, depth, first = tokenize(text, columns), [], 0, 2
    if [token.text for token in tokens[:2]] != ["cbind", "("]:
        return [], text
    for position, token in enumerate(tokens[1:-1], 1):
        depth += (token.kind in OPENERS) - (token.kind in CLOSERS)
        if depth == 0 or (depth == 1 and token.kind == ","):
            own, first = tokens[first:position], position + 1
            if not own:
                break
            named = len(own) > 2 and own[1].kind == "="
            written = text[own[2 if named else 0].start : own[-1].end]
            outcomes.append((own[0].text if named or len(own) == 1 else written, written))
        if depth == 0:
            return (
                (outcomes, text[tokens[first].start :]) if tokens[first].kind == "~" else ([], text)
            )
    return [], text
