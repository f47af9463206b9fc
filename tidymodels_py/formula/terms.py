"""Expand sums, crossings and nestings of variables into a list of terms, by R's rules."""

import itertools
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from ..errors import FormulaError, FormulaWarning, TooLargeError, warn
from .expressions import Expression
from .parts import Part
from .tokens import CLOSERS, OPENERS, Token

if TYPE_CHECKING:
    from .parser import Parser

MOST_TERMS = 10_000
_MOST_PRODUCTS = 2_000_000
#: Operators with no meaning for terms, so brackets around them hold a value: ``(x > 0)``.
_OF_VALUES = frozenset(["<", ">", "<=", ">=", "==", "!=", "&", "!", "%%", "%/%"])

#: The variables of one main effect or interaction, as written.
Product: TypeAlias = tuple[Expression, ...]


class RandomTerm(NamedTuple):
    """The columns on the left of ``(x | g)``, and the variables that are crossed on its right."""

    effects: "RightSide"
    grouping: Product


class RightSide(NamedTuple):
    """Terms in R's order: as written, main effects first. `variables` are in order of mention.

    The `endogenous` terms are among the `terms` too, ahead of all others.
    """

    terms: tuple[Product, ...]
    intercept: bool
    offsets: tuple[Expression, ...]
    variables: tuple[Expression, ...]
    absorbed: tuple[Product, ...] = ()
    strata: Product = ()
    random: tuple[RandomTerm, ...] = ()
    endogenous: tuple[Product, ...] = ()
    instruments: "RightSide | None" = None
    #: The random terms and strata, and the absorbed factors, as they were written.
    special_texts: tuple[str, ...] = ()
    absorbed_text: str = ""

    @property
    def has_parts(self) -> bool:
        """Whether it has anything besides terms and offsets."""
        return bool(self.absorbed or self.strata or self.random or self.endogenous)

    @property
    def parts(self) -> Part:
        """What it has besides terms and offsets."""
        if not self.has_parts:
            return Part.NONE
        parts = Part.NONE
        for part, own in (
            (Part.ABSORBED, self.absorbed),
            (Part.STRATA, self.strata),
            (Part.RANDOM, self.random),
            (Part.INSTRUMENTS, self.endogenous),
        ):
            if own:
                parts |= part
        return parts

    @property
    def groupings(self) -> list[Expression]:
        """The variables of the absorbed factors, the strata and the random terms' groups."""
        products = [*self.absorbed, self.strata, *(term.grouping for term in self.random)]
        return [variable for product in products for variable in product]

    @property
    def predictors(self) -> list[Expression]:
        """The variables that become columns: of terms, random slopes and instruments."""
        sides = [self, *(term.effects for term in self.random)]
        if self.instruments is not None:
            sides.append(self.instruments)
        return [variable for side in sides for variable in side.variables]

    def written(self, terms: Sequence[str]) -> str:
        """Write it with only some of its terms, given as text, and with all else that it has."""
        instrumented = set(map(text_of, self.endogenous))
        first = [] if self.intercept else ["0"]
        first += [term for term in terms if term not in instrumented]
        first += [*(offset.text for offset in self.offsets), *self.special_texts]
        pieces = [" + ".join(first) or "1"]
        if self.absorbed:
            pieces.append(self.absorbed_text)
        if self.instruments and (endogenous := [term for term in terms if term in instrumented]):
            instruments = map(text_of, self.instruments.terms)
            pieces.append(f"{' + '.join(endogenous)} ~ {' + '.join(instruments)}")
        return " | ".join(pieces)


class Summand(NamedTuple):
    """What stands between two plus signs: its terms by their variables, and those in order."""

    terms: list[tuple[frozenset[Expression], Product]]
    variables: dict[Expression, None]


def text_of(term: Product) -> str:
    """Write a term so that it can be pasted into a formula."""
    return ":".join(variable.text for variable in term)


@dataclass
class Sum:
    """An ordered set of terms. `intercept` is None until the text mentions 0 or 1."""

    terms: dict[frozenset[Expression], Product] = field(default_factory=dict)
    intercept: bool | None = None

    def add(self, products: Iterable[Product]) -> "Sum":
        for product in products:
            self.terms.setdefault(frozenset(product), product)
            if len(self.terms) > MOST_TERMS:
                raise TooLargeError(f"A formula may have {MOST_TERMS:,} terms; this has more.")
        return self

    def join(self, sign: str, part: "Sum") -> None:
        """Add or subtract another sum."""
        if part.intercept is not None:
            self.intercept = part.intercept == (sign == "+")
        if sign == "+":
            self.add(part.terms.values())
            return
        for key, term in part.terms.items():
            if term[0].calls("offset") and key not in self.terms:
                raise FormulaError("an offset is subtracted as + offset(-x)")
            self.terms.pop(key, None)

    def merged(self) -> "Sum":
        """Return the one interaction of all the variables here."""
        return Sum().add([tuple(dict.fromkeys(v for t in self.terms.values() for v in t))])


class TermReader:
    """Recursive descent over one right side; each method reads operators that bind tighter."""

    def __init__(self, parser: "Parser", tokens: list[Token], not_in_dot: Collection[str]) -> None:
        self.parser, self.tokens, self.not_in_dot = parser, tokens, not_in_dot
        self.position = self.products = 0
        self.used_dot = False
        self.mentioned: dict[Expression, None] = {}

    def terms(self, special_term: Callable[[str], bool] | None = None) -> RightSide:
        """Read a sum. `special_term` may read any of its parts instead, given that part's sign."""
        outer, self.mentioned = self.mentioned, {}
        total = self.sum(special_term)
        mentioned, self.mentioned = self.mentioned, outer
        terms, offsets = [], []
        for term in sorted(total.terms.values(), key=len):
            if not any(variable.calls("offset") for variable in term):
                terms.append(term)
            elif len(term) == 1:
                offsets.append(term[0])
            else:
                raise FormulaError("an offset cannot be part of an interaction")
        used = {variable for term in terms for variable in term}
        variables = tuple(variable for variable in mentioned if variable in used)
        return RightSide(tuple(terms), total.intercept is not False, tuple(offsets), variables)

    def accept(self, *kinds: str) -> str | None:
        kind = self.tokens[self.position].kind
        if kind not in kinds:
            return None
        self.position += 1
        return kind

    def expect(self, kind: str) -> None:
        if not self.accept(kind):
            raise self.out_of_place()

    def out_of_place(self) -> FormulaError:
        token = self.tokens[self.position]
        if token.kind in ("|", "||"):
            return FormulaError(
                f"{token.text!r} at character {token.start + 1} is out of place. Write (1 | g) "
                "for a random term, 'y ~ x | g' to absorb g, or I(a | b) for 'or'"
            )
        if token.kind == "{":
            return FormulaError("a slot such as {x} needs its columns, as in each={'x': [...]}")
        if token.kind == "end":
            return FormulaError("it ends too early")
        hint = "; put I() around arithmetic or a condition" if token.kind in _OF_VALUES else ""
        return FormulaError(f"{token.text!r} at character {token.start + 1} is out of place{hint}")

    def not_added(self, is_random: bool) -> FormulaError:
        if is_random:
            return FormulaError(
                "a random term must be added on its own, as in 'y ~ x + (x | g)'. "
                "For 'or', write I(a | b)"
            )
        return FormulaError(
            "strata() must be added on its own. For a slope in each stratum, write "
            "x + x:C(s) + strata(s)"
        )

    def sum(self, special_term: Callable[[str], bool] | None = None) -> Sum:
        total = Sum()
        sign: str | None = self.accept("+", "-") or "+"
        while sign:
            if sign == "+":
                sign = self.accept("+", "-") or sign
            if special_term is None or not special_term(sign):
                total.join(sign, self.crossing() if special_term is None else self.summand())
            sign = self.accept("+", "-")
        return total

    def summand(self) -> Sum:
        """Read one piece of the outermost sum."""
        return self.crossing()

    def spend(self, products: int) -> None:
        """Count work, so that a short formula cannot run long even if few terms come of it."""
        self.products += products
        if self.products > _MOST_PRODUCTS:
            raise TooLargeError(f"A formula may have {MOST_TERMS:,} terms; this expands too far.")

    def interact(self, left: Sum, right: Sum) -> Iterable[Product]:
        if not left.terms or not right.terms:
            raise FormulaError("0 and 1 cannot be part of an interaction; for arithmetic use I()")
        self.spend(len(right.terms) * sum(map(len, left.terms)))
        pairs = itertools.product(left.terms.values(), right.terms.values())
        return (tuple(dict.fromkeys(a + b)) for a, b in pairs)

    def crossing(self) -> Sum:
        left = self.nesting()
        while operator := self.accept("*", "/"):
            right = self.nesting()
            if right.intercept is not None:
                left.intercept = right.intercept
            if operator == "*":
                left.add(itertools.chain(right.terms.values(), self.interact(left, right)))
            else:
                left.add(self.interact(left.merged() if left.terms else left, right))
        return left

    def nesting(self) -> Sum:
        left = self.interaction()
        while self.accept("%in%"):
            right = self.interaction()
            left = Sum().add(self.interact(left, right.merged() if right.terms else right))
        return left

    def interaction(self) -> Sum:
        left = self.power()
        while self.accept(":"):
            left = Sum().add(self.interact(left, self.power()))
        return left

    def power(self) -> Sum:
        base = self.atom()
        if not self.accept("^", "**"):
            return base
        exponent = self.tokens[self.position].text
        if not (exponent.isascii() and exponent.isdigit() and 0 < float(exponent) < 1e6):
            raise FormulaError("a power of terms must be a whole number; for arithmetic use I()")
        self.expect("number")
        if len(base.terms) == 1 and int(exponent) > 1:
            label = ":".join(variable.label for variable in next(iter(base.terms.values())))
            warn(
                FormulaWarning,
                f"As in R, {label}^{exponent} means {label}; the power is I({label}^{exponent}).",
            )
        result = base
        for _ in range(min(int(exponent), len(base.terms)) - 1):
            result = Sum(intercept=base.intercept).add(self.interact(base, result))
        return result

    def atom(self) -> Sum:
        token = self.tokens[self.position]
        if self.at_random_term() or self.at_strata():
            raise self.not_added(self.at_random_term())
        if token.kind == "(" and not self.at_value():
            self.position += 1
            inner = self.sum()
            self.expect(")")
            return inner
        if token.kind == "number" and token.text in ("0", "1"):
            self.position += 1
            return Sum(intercept=token.text == "1")
        if self.accept("."):
            self.used_dot = True
            self.spend(len(self.parser.columns))
            skipped = {*self.not_in_dot, *self.parser.not_in_dot}
            variables = [self.parser.column(c) for c in self.parser.columns if c not in skipped]
        elif token.kind in ("name", "column", "("):
            variables = [self.parser.variable(self.call_chain())]
        else:
            raise self.out_of_place()
        if variables and variables[0].calls("Surv"):
            raise FormulaError("Surv() is an outcome, so it stands before the ~")
        self.mentioned.update(dict.fromkeys(variables))
        return Sum().add([(variable,) for variable in variables])

    def operators_inside(self) -> set[str]:
        """Return the kinds of token that stand directly in a bracket that opens here."""
        depth, kinds = 0, set()
        for position in range(self.position, len(self.tokens)):
            kind = self.tokens[position].kind
            depth += (kind in OPENERS) - (kind in CLOSERS)
            if depth <= 0:
                break
            if depth == 1:
                kinds.add(kind)
        return kinds

    def at_value(self) -> bool:
        """Return whether a bracket opens here that holds a value rather than terms."""
        return not _OF_VALUES.isdisjoint(self.operators_inside())

    def at_random_term(self) -> bool:
        if self.tokens[self.position].kind != "(":
            return False
        # No "or" starts with an intercept, so (1 | id %% 3) must not pass for one.
        start = [token.text for token in self.tokens[self.position + 1 : self.position + 3]]
        starts_with_intercept = start[0] in ("0", "1") and start[-1] in ("|", "||", "+")
        has_bar = not self.operators_inside().isdisjoint(["|", "||"])
        return has_bar and (starts_with_intercept or not self.at_value())

    def at_strata(self) -> bool:
        named = self.tokens[self.position][:2] == ("name", "strata")
        return named and self.tokens[self.position + 1].kind == "("

    def call_chain(self) -> list[Token]:
        """Read a name or a bracket with the calls, subscripts and attributes that follow it."""
        start, depth = self.position, int(self.tokens[self.position].kind == "(")
        while True:
            self.position += 1
            token = self.tokens[self.position]
            if token.kind == "end" and depth:
                raise FormulaError("a bracket is not closed")
            attribute = token.kind == "name" and token.text[0] == "."
            if not depth and token.kind not in OPENERS and not attribute:
                return self.tokens[start : self.position]
            depth += (token.kind in OPENERS) - (token.kind in CLOSERS)
