"""Split formula text into tokens, and quote column names so that they stay names."""

import ast
import re
from collections.abc import Container
from typing import NamedTuple

from ..errors import FormulaError, TooLargeError

MOST_CHARACTERS = 1_000_000
MOST_NESTING = 50

_NAME = r"(?:[^\W\d]|\.(?=[^\W\d]))[\w.]*"
_TOKEN = re.compile(
    rf"""(?:(?:base|stats|splines|survival)::)?(?P<name>{_NAME})
    |(?P<column>`(?:[^`\\]|\\.)*`)
    |(?P<string>'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*")
    |(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)(?:L\b)?
    |(?P<symbol>%in%|%%|%/%|\*\*|//|[<>=!]=|&&|\|\||[-+*/^:~()\[\]{{}},=<>&|!%.])
    |(?P<stray>\\[`'"]|\S)  # so that an unclosed quote is scanned once
    """,
    re.VERBOSE | re.DOTALL,
)
_NAME_IN_USE = re.compile(
    rf"""`(?:[^`\\]|\\.)*`|'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*"|\\[`'"]|[0-9][\w.]*
    |({_NAME})\s*(\(|=(?!=)|)""",
    re.VERBOSE | re.DOTALL,
)
_PLAIN_NAME = re.compile(_NAME)
OPENERS, CLOSERS = frozenset("([{"), frozenset(")]}")
#: The kinds of token that end a value.
OPERANDS = frozenset(["name", "column", "string", "number", *CLOSERS])


class Token(NamedTuple):
    """`kind` is the symbol itself for a symbol. A column's `text` is its name, unquoted."""

    kind: str
    text: str
    start: int
    end: int


def quote(name: str) -> str:
    """Write a column's name so that a formula reads it as that column and nothing else."""
    if _PLAIN_NAME.fullmatch(name):
        return name
    return "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"


def column_prefix(name: str, columns: Container[str], called: bool) -> str | None:
    """Return the longest column that starts a dotted name: ``Sepal.Length`` in its ``.mean``."""
    if name in columns and not called:
        return name
    parts = name.split(".")
    for count in range(min(len(parts) - called, 50), 0, -1):
        if (prefix := ".".join(parts[:count])) in columns:
            return prefix
    return None


def names_in(text: str) -> list[tuple[str, bool]]:
    """Return the names of values and functions, and whether each is called. It makes no tokens."""
    if not any(mark in text for mark in "`'\""):  # many formulas repeat a few pieces
        text = "+".join(dict.fromkeys(text.split("+")))
    found = dict.fromkeys(_NAME_IN_USE.findall(text))
    return [(name, after == "(") for name, after in found if name and after != "="]


def split(text: str) -> list[Token]:
    """Return the tokens of a text, whether or not they make sense."""
    if len(text) > MOST_CHARACTERS:
        raise TooLargeError(
            f"A formula may have {MOST_CHARACTERS:,} characters; got {len(text):,}."
        )
    tokens = []
    for match in _TOKEN.finditer(text):
        kind = match.lastgroup or ""
        word = match.group(kind)  # without R's package prefix or integer suffix
        if kind == "symbol":
            kind = word
        elif kind == "column":
            word = re.sub(r"\\([\\`])", r"\1", word[1:-1])
        tokens.append(Token(kind, word, *match.span()))
    return tokens


def tokenize(text: str, columns: Container[str]) -> list[Token]:
    """Return a formula's tokens. A term spelled exactly as a column's name is that column."""
    tokens: list[Token] = []
    depth = begin = 0
    for token in [*split(text), Token("end", "", len(text), len(text))]:
        kind = token.kind
        if kind == "end" or (depth == 0 and kind in ("+", "~")):
            _prefer_column(tokens, begin, text, columns)
            begin = len(tokens) + 1
        elif kind in OPENERS:
            depth += 1
            if depth > MOST_NESTING:
                raise TooLargeError(f"A formula may nest {MOST_NESTING} brackets deep; got more.")
        elif kind in CLOSERS:
            depth -= 1
        tokens.append(token)
        if kind == ")" and [t.kind for t in tokens[-4:-1]] == ["name", "(", "string"]:
            _fold_quoted_name(tokens)
    return tokens


def _prefer_column(tokens: list[Token], begin: int, text: str, columns: Container[str]) -> None:
    """Replace the tokens from `begin` on with one column token, if they spell a column's name."""
    if begin == len(tokens):
        return
    first, end = tokens[begin], tokens[-1].end
    written = text[first.start : end]
    # A lone token keeps its meaning if it has one: 1 is the intercept, and `a` is the column a.
    quoted = written[0] == "`" and first.text in columns
    clear = first.end == end and (quoted or written == first.text)
    if not clear and written in columns and written != "-1":
        tokens[begin:] = [Token("column", written, first.start, end)]


def _fold_quoted_name(tokens: list[Token]) -> None:
    """Replace patsy's ``Q("name")`` at the end of the list with a column token."""
    function, _, name, close = tokens[-4:]
    if function.text == "Q":
        try:
            tokens[-4:] = [Token("column", ast.literal_eval(name.text), function.start, close.end)]
        except (SyntaxError, ValueError) as error:
            raise FormulaError(f"Cannot read the quoted name {name.text}: {error}.") from error


def outcome_text(formula: object) -> str:
    """Return the outcome as a formula spells it, or "" if this is no formula."""
    left, tilde, _ = str(formula).partition("~")
    return left.strip().strip("`") if tilde else ""
