"""The formulas behind a subgroup table: that of a subgroup, and the two of each test."""

from collections.abc import Iterable
from typing import Any

from ..data.grouping import Grouped
from ..errors import ArgumentError, NotFoundError, listing, suggestion
from ..formula.environment import environment
from ..formula.expressions import Expression
from ..formula.parser import Parser
from ..formula.terms import Product, text_of
from ..formula.tokens import quote


def _is_constant(variable: Expression, column: str) -> bool:
    """Return whether a variable has one value in each level of a column."""
    return set(variable.columns) == {column}


class SubgroupFormulas:
    """A formula and the one term of it, called `label`, whose effect is wanted."""

    def __init__(self, text: str, data: Grouped, variable: Any, env: Any) -> None:
        names = data.table.names
        self._parser = Parser(names, data.not_in_dot, environment([text], names, env))
        self._formula = self._parser.parse(text, parts=True)
        self._variable = self._find(str(variable))
        self.label, self.outcome = self._variable.label, self._formula.outcome.label
        #: The columns that cannot give subgroups.
        self.reserved = {*self._formula.outcome.columns, *self._variable.columns}

    def _find(self, name: str) -> Expression:
        right = self._formula.right
        found = [v for v in right.variables if name in (v.label, v.text)]
        found = found or [v for v in right.variables if _is_constant(v, name)]
        if not found:
            hint = suggestion(name, [v.label for v in right.variables])
            raise NotFoundError(f"variable names {name!r}, which the formula lacks. {hint}")
        columns = set(found[0].columns)
        using = [term for term in right.terms if any(columns & set(v.columns) for v in term)]
        if len(using) > 1 or len(using[0]) > 1:
            raise ArgumentError(
                f"{name} has no one effect, since it is in {listing(map(text_of, using))}. Give it "
                "one term of its own, or use contrasts(model, variable, by=...)."
            )
        return found[0]

    def _is_random_term_of(self, text: str, column: str) -> bool:
        right = self._parser.parse(f"{self._formula.outcome.text} ~ {text}", parts=True).right
        return bool(right.random) and all(_is_constant(v, column) for v in right.groupings)

    def _written(
        self, column: str, terms: Iterable[Product], added: Iterable[str] = (), **parts: Any
    ) -> str:
        """Write some terms. The column's levels are fixed now, so it has no random effects."""
        texts = [*dict.fromkeys(text_of(term) for term in terms if term), *added]
        right = self._formula.right
        kept = tuple(own for own in right.special_texts if not self._is_random_term_of(own, column))
        right = right._replace(special_texts=kept, **parts)
        return f"{self._formula.outcome.text} ~ {right.written(texts)}"

    def within(self, column: str) -> str:
        """Return the formula for one level of a column, without what is constant there."""
        right = self._formula.right
        terms = [tuple(v for v in term if not _is_constant(v, column)) for term in right.terms]
        # A column that stood for the intercept leaves one behind.
        return self._written(column, terms, intercept=right.intercept or () in terms)

    def tested(self, column: str) -> tuple[str, str]:
        """Return the formula with the column as a factor, and then with its interaction too."""
        right, factor = self._formula.right, f"C({quote(column)})"
        terms = [t for t in right.terms if not all(_is_constant(v, column) for v in t)]
        product = f"{self._variable.text}:{factor}"
        return self._written(column, terms, [factor]), self._written(
            column, terms, [factor, product]
        )
