"""Read a hypothesis, such as ``a = 2 * b``. Names of coefficients are data, and never code."""

import ast
import bisect
import itertools
import re
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np

from ..errors import FormulaError, NotFoundError, TooLargeError, suggestion
from .tokens import Token, split

#: Python's own compiler cannot take many more.
MOST_TOKENS = 400
#: A joint test decomposes a matrix with a row and a column for each.
MOST_HYPOTHESES = 1_000

# Each is analytic, so that a tiny imaginary step gives its derivative.
_FUNCTIONS = {"exp": np.exp, "log": np.log, "sqrt": np.sqrt}
_SYMBOLS = {symbol: symbol for symbol in ("+", "-", "*", "/", "**", "(", ")", "=")}
_SYMBOLS |= {"^": "**", "==": "="}


class Hypothesis(NamedTuple):
    """The left side less the right, as Python code in ``b``, the coefficients, and ``c``."""

    text: str
    names: list[str]
    constants: list[float]
    source: str

    def __call__(self, coefficients: list[Any]) -> Any:
        """Return the value, given an array for each of `names`."""
        scope = {"b": coefficients, "c": np.array(self.constants), "__builtins__": {}}
        return eval(self.source, scope | _FUNCTIONS)


def _squeezed(text: str) -> str:
    return text.replace(" ", "").replace("^", "**")


def _calls(names: Collection[str]) -> dict[str, str]:
    """Index names like ``I(x ** 2)`` by their squeezed text, since users write ``I(x^2)``."""
    found: dict[str, list[str]] = {}
    for name in filter(re.compile(r"[\w.]+\(").match, names):
        found.setdefault(_squeezed(name), []).append(name)
    return {key: own[0] for key, own in found.items() if len(own) == 1}


def _with_names(text: str, names: Collection[str]) -> Iterator[Token]:
    """Yield the tokens, with the longest run that spells a coefficient's name as one."""
    tokens, position = split(text), 0
    if len(tokens) > 10 * MOST_TOKENS:
        raise _too_long()
    # Twice the longest name leaves room for spaces that it does not have.
    longest, calls = 2 * max(map(len, names), default=0), _calls(names)
    while position < len(tokens):
        token = tokens[position]
        beyond = bisect.bisect(tokens, token.start + longest, position, key=lambda own: own.end)
        for last in reversed(range(position, beyond)):
            written = text[token.start : tokens[last].end]
            if written not in names:
                written = calls.get(_squeezed(written), written)
            # A lone number or symbol keeps its meaning; such a name needs backticks.
            if written in names and (last > position or token.kind == "name"):
                token, position = Token("column", written, token.start, tokens[last].end), last
                break
        yield token
        position += 1


def _too_long() -> TooLargeError:
    return TooLargeError(f"A hypothesis may have {MOST_TOKENS} names, numbers and signs.")


def read_hypothesis(text: str, names: Collection[str]) -> Hypothesis:
    """Parse arithmetic of coefficients and numbers, with at most one ``=``."""
    tokens = list(itertools.islice(_with_names(text, names), MOST_TOKENS + 1))
    if len(tokens) > MOST_TOKENS:
        raise _too_long()
    used: dict[str, int] = {}
    constants: list[float] = []
    words = []
    for token, following in zip(tokens, [*(own.kind for own in tokens[1:]), ""], strict=False):
        if token.kind == "column" and token.text in names:
            words.append(f"b[{used.setdefault(token.text, len(used))}]")
        elif token.kind == "number":
            words.append(f"c[{len(constants)}]")
            constants.append(float(token.text))
        else:
            words.append(_sign_or_function(token, following, text, names))
    sides = [side.strip() for side in " ".join(words).split("=")]
    source = " - ".join(f"({side})" for side in sides)
    if not used or len(sides) > 2 or not all(map(_is_arithmetic, [*sides, source])):
        raise _unreadable(text)
    return Hypothesis(text, list(used), constants, source)


def _sign_or_function(token: Token, following: str, text: str, names: Collection[str]) -> str:
    """Return Python's spelling of a token that is neither a coefficient nor a number."""
    if token.kind in _SYMBOLS:
        return _SYMBOLS[token.kind]
    if token.text in _FUNCTIONS and following == "(":
        return token.text
    if token.kind in ("name", "column"):
        raise NotFoundError(
            f"The hypothesis {text[:200]!r} names {token.text[:200]!r}, which is no "
            f"coefficient. {suggestion(text[token.start :].split(' ')[0], names)}"
        )
    raise _unreadable(text)


def _is_arithmetic(source: str) -> bool:
    try:
        nodes = list(ast.walk(ast.parse(source, mode="eval")))
    except (SyntaxError, RecursionError, MemoryError):
        return False
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    proper = all(isinstance(call.func, ast.Name) and len(call.args) == 1 for call in calls)
    return proper and not any(
        isinstance(node, ast.Tuple | ast.Starred | ast.keyword) for node in nodes
    )


def _unreadable(text: str) -> FormulaError:
    return FormulaError(
        f"Cannot read the hypothesis {text[:200]!r}. Write coefficients and numbers with "
        "+ - * / ^, exp, log, sqrt and at most one =, as in 'a = 2 * b'."
    )
