"""Read a whole right side: its terms, and the strata, random terms, effects and instruments."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from ..errors import FormulaError
from .expressions import Expression
from .terms import Product, RandomTerm, RightSide, Sum, Summand, TermReader
from .tokens import CLOSERS, OPENERS, OPERANDS, Token

if TYPE_CHECKING:
    from .parser import Parser

#: Each absorbed factor or random term costs a pass over the rows in every iteration of a fit.
MOST_GROUPINGS = 100


def _alone(term: Product) -> RightSide:
    return RightSide((term,), False, (), term)


def _uncorrelated(effects: RightSide) -> list[RightSide]:
    """Split the left of ``||`` as lme4 does: ``1 + x`` becomes ``1`` and ``0 + x``."""
    intercept = [RightSide((), True, (), ())] if effects.intercept else []
    return [*intercept, *map(_alone, effects.terms)]


def _check_count(count: int) -> None:
    if count > MOST_GROUPINGS:
        raise FormulaError(f"it may have {MOST_GROUPINGS} grouping factors or random terms")


def check_roles(right: RightSide) -> None:
    """Raise if a term has two of the roles that two-stage least squares keeps apart."""
    if right.instruments is None:
        return
    roles: dict[frozenset[Expression], str] = {}
    for role, terms in (
        ("exogenous", right.terms[len(right.endogenous) :]),
        ("endogenous", right.endogenous),
        ("an instrument", right.instruments.terms),
    ):
        for term in terms:
            if roles.setdefault(frozenset(term), role) != role:
                label = ":".join(variable.label for variable in term)
                raise FormulaError(
                    f"{label} is both {roles[frozenset(term)]} and {role}; write it once, as in "
                    "'y ~ exogenous | endogenous ~ instruments'"
                )


class RightSideReader(TermReader):
    """Reads ``terms | absorbed | endogenous ~ instruments``; the last two are optional."""

    def __init__(
        self, parser: "Parser", text: str, tokens: list[Token], not_in_dot: Collection[str]
    ) -> None:
        super().__init__(parser, tokens, not_in_dot)
        self.text = text
        self.random: dict[object, RandomTerm] = {}
        self.strata: list[Expression] = []
        self.written: list[str] = []
        self.first_stage: Product = ()

    def right_side(self) -> RightSide:
        """Read to the end of the formula."""
        right = self.terms(self.special_term)._replace(
            random=tuple(self.random.values()),
            strata=tuple(dict.fromkeys(self.strata)),
            special_texts=tuple(self.written),
        )
        bar = self.accept("|")
        if bar and not self.at_instruments():
            start = self.position
            if absorbed := self.absorbed():
                right = right._replace(absorbed=absorbed, absorbed_text=self.text_since(start))
            bar = self.accept("|")
        if bar:
            right = self.with_instruments(right)
        self.expect("end")
        return right

    def text_since(self, start: int) -> str:
        return self.text[self.tokens[start].start : self.tokens[self.position - 1].end]

    def summand(self) -> Sum:
        """Read one piece of the outermost sum, and keep it if it means the same anywhere."""
        start, outer, self.mentioned = self.position, self.mentioned, {}
        part, mentioned = self.crossing(), self.mentioned
        self.mentioned = outer
        outer.update(mentioned)
        whole = not start or self.tokens[start - 1].kind == "+"
        whole = whole and self.tokens[self.position].kind in ("+", "end")
        plain = part.intercept is None and not self.used_dot
        if whole and plain and (text := self.text_since(start)) not in self.parser.summands:
            used = frozenset[Expression]().union(*part.terms)
            if len(used) == len(mentioned) and not any(v.calls("offset") for v in used):
                self.parser.summands[text] = Summand(list(part.terms.items()), mentioned)
        return part

    def special_term(self, sign: str) -> bool:
        """Read a random term or ``strata()`` if one starts here, and return whether one did."""
        start, is_random = self.position, self.at_random_term()
        if not is_random and not self.at_strata():
            return False
        if is_random:
            self.random_term()
        else:
            self.strata += self.strata_arguments()
        self.written.append(self.text_since(start))
        if sign == "-" or self.tokens[self.position].kind in ("*", ":", "/", "^", "**", "%in%"):
            raise self.not_added(is_random)
        return True

    def inner_terms(self, place: str) -> RightSide:
        """Read the terms of a random term or of a first stage."""
        used_dot, self.used_dot = self.used_dot, False
        side = self.terms()
        if side.offsets or self.used_dot:
            raise FormulaError(f"{place} must be named, and cannot be offsets or '.'")
        self.used_dot = used_dot
        return side

    def random_term(self) -> None:
        self.expect("(")
        effects = self.inner_terms("random slopes")
        bar = self.accept("|", "||")
        if bar is None:
            raise self.out_of_place()
        if not effects.terms and not effects.intercept:
            raise FormulaError("a random term needs an intercept or a slope, as in (1 | g)")
        factors = [self.grouping(":")]
        while self.accept("/"):  # lme4 names the inner factor first
            factors.append(tuple(dict.fromkeys(self.grouping(":") + factors[-1])))
            _check_count(len(factors))
        if not self.accept(")"):
            raise FormulaError(
                "the groups of a random term are written (1 | a), (1 | a:b) or (1 | a/b); "
                "crossed factors each have a term, as in (1 | a) + (1 | b), and a computed one "
                "needs I() around it"
            )
        for factor in factors:
            for own in [effects] if bar == "|" else _uncorrelated(effects):
                key = frozenset(factor), own.intercept, frozenset(map(frozenset, own.terms))
                self.random.setdefault(key, RandomTerm(own, factor))
                _check_count(len(self.random))

    def grouping(self, *joins: str) -> Product:
        """Read a grouping factor: variables that are crossed by one of the `joins`."""
        variables: list[Expression] = []
        while not variables or self.accept(*joins):
            if self.tokens[self.position].kind not in ("name", "column"):
                raise FormulaError(
                    "'|' must be followed by grouping factors, as in 'y ~ x | firm + year' or "
                    "(1 | g). For 'or', write I(a | b)"
                )
            if self.tokens[self.position + 1].kind == "[":
                raise FormulaError(
                    "slopes cannot be absorbed, as in firm[x]; put C(firm):x among the terms"
                )
            variable = self.parser.variable(self.call_chain())
            if variable.calls("offset"):
                raise FormulaError("an offset belongs among the terms, before any '|'")
            variables.append(self.parser.as_levels(variable))
            _check_count(len(variables))
        return tuple(dict.fromkeys(variables))

    def strata_arguments(self) -> list[Expression]:
        tokens, depth = self.call_chain(), 0
        arguments: list[list[Token]] = [[]]
        for token in tokens[2:-1]:
            depth += (token.kind in OPENERS) - (token.kind in CLOSERS)
            if depth < 0 or (depth == 0 and token.kind == "="):
                arguments.append([])
                break
            if depth == 0 and token.kind == ",":
                arguments.append([])
            else:
                arguments[-1].append(token)
        if not all(arguments) or tokens[-1].kind != ")":
            raise FormulaError("strata() takes columns and no options, as in strata(sex, site)")
        _check_count(len(self.strata) + len(arguments))
        return [self.parser.as_levels(self.parser.variable(own)) for own in arguments]

    def absorbed(self) -> tuple[Product, ...]:
        if self.tokens[self.position][:2] == ("number", "0"):  # fixest's way to say "none"
            self.position += 1
            return ()
        factors: dict[frozenset[Expression], Product] = {}
        while not factors or self.accept("+"):
            factor = self.grouping("^", ":")
            factors.setdefault(frozenset(factor), factor)
            _check_count(len(factors))
        return tuple(factors.values())

    def at_instruments(self) -> bool:
        """Return whether a ``~`` comes before the next ``|``."""
        depth = 0
        for position in range(self.position, len(self.tokens)):
            kind = self.tokens[position].kind
            depth += (kind in OPENERS) - (kind in CLOSERS)
            if depth == 0 and kind in ("|", "~"):
                return kind == "~" and self.tokens[position - 1].kind in OPERANDS
        return False

    def with_instruments(self, right: RightSide) -> RightSide:
        """Read ``endogenous ~ instruments``. As in fixest, the endogenous terms come first."""
        form = "'y ~ exogenous | firm + year | endogenous ~ instruments'"
        if not self.at_instruments():
            raise FormulaError(f"a second '|' starts the instruments, as in {form}")
        endogenous = self.inner_terms("endogenous terms")
        self.expect("~")
        instruments = self.inner_terms("instruments")
        if not all(side.terms and side.intercept for side in (endogenous, instruments)):
            raise FormulaError(
                f"both sides of the second ~ need terms, as in {form}; a 0 or -1 belongs among "
                "the exogenous terms"
            )
        self.first_stage = endogenous.variables + instruments.variables
        return right._replace(
            terms=endogenous.terms + right.terms,
            variables=tuple(dict.fromkeys(endogenous.variables + right.variables)),
            endogenous=endogenous.terms,
            instruments=instruments,
        )
