"""Translate the tokens of one variable, such as ``log(x^2)``, into Python and into a label."""

import keyword
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ..errors import MISSPELT, FormulaError, NotFoundError, TooLargeError, suggestion
from .environment import Environment, Refused, is_sequence
from .functions import R_SPELLINGS
from .program import FUNCTION_NAMES, KNOWN_NAMES, MODULES, Program, compiled
from .tokens import CLOSERS, OPENERS, OPERANDS, Token, column_prefix, quote

#: Python's own compiler sets this limit.
MOST_OPERATORS = 250

# Python's and, or and not bind as R's &, | and ! do: more loosely than comparisons.
_PYTHON = {"^": "**", "%%": "%", "%/%": "//", "%in%": "in", "!": "not"}
_PYTHON |= {"&": "and", "&&": "and", "|": "or", "||": "or"}
_WORDS = frozenset(["and", "or", "not", "in", "if", "else", "True", "False", "None"])
_SPECIAL = frozenset(["%%", "%/%", "%in%"])
_TIGHT = frozenset(["=", ".", ":"])


@dataclass(frozen=True, eq=False)
class Expression:
    """One variable of a formula.

    `text` can be pasted into a formula; `label` is for tables. `source` is None for a bare column.
    """

    text: str
    label: str
    columns: tuple[str, ...]
    source: str | None = None
    #: The caller's values that it uses, by their names in `source`.
    own: Environment = field(default_factory=Environment)

    @classmethod
    def of_column(cls, name: str) -> "Expression":
        """Return the variable that is just this column."""
        return cls(quote(name), "`Intercept`" if name == "Intercept" else name, (name,))

    @property
    def program(self) -> Program:
        """The compiled code. It is looked up and not stored, because code does not pickle."""
        return compiled(self.source or "_0")

    @cached_property
    def learns(self) -> bool:
        """Whether a row's value depends on other rows."""
        return self.source is not None and self.program.learns

    def calls(self, function: str) -> bool:
        """Return whether the expression starts with a call of this function."""
        return self.source is not None and self.source.startswith(f"{function} (")


def missing_column(name: str, columns: Collection[str]) -> NotFoundError:
    """Return the error for a name that is not a column."""
    unsplit = [c for c in columns if name in re.split(r'"?[;,\t|]"?', c.strip('"'))]
    hint = suggestion(name, columns)
    if unsplit and len(columns) == 1:
        hint = f"The only column is {unsplit[0][:80]!r}; was the file read with the right sep=?"
    return NotFoundError(f"There is no column {name!r}. {hint}")


def _spaced(tokens: list[Token], words: list[str]) -> str:
    """Join words with patsy's spacing."""
    text, glued, after_operand = "", True, False
    for token, word in zip(tokens, words, strict=True):
        kind = "word" if token.kind == "name" and word in ("and", "or", "not", "in") else token.kind
        follows = kind in OPENERS or (kind == "name" and word[0] == ".")
        tight = kind in CLOSERS or kind in _TIGHT or kind == "," or (follows and after_operand)
        text += word if glued or tight else " " + word
        unary = kind in ("+", "-", "~", "!") and not after_operand
        glued, after_operand = kind in OPENERS or kind in _TIGHT or unary, kind in OPERANDS
    return text


def _operand_end(tokens: list[Token], position: int, step: int) -> int:
    """Return the far end of the operand on one side of a ``:``, ``%%``, ``%/%`` or ``%in%``."""
    depth, binding = 0, {"^", "**", *OPENERS}
    if tokens[position].kind in _SPECIAL:
        binding |= {":", *_SPECIAL} if step < 0 else {":"}
    while 0 <= (ahead := position + step) < len(tokens):
        kind, word = tokens[ahead][:2]
        depth += step * ((kind in OPENERS) - (kind in CLOSERS))
        unary = kind in ("+", "-") and (not ahead or tokens[ahead - 1].kind not in OPERANDS)
        operand = kind in OPERANDS and not (kind == "name" and word in _WORDS and word.islower())
        if depth < 0 or not (depth or operand or unary or kind in binding):
            break
        position = ahead
    return position


def _picks_columns(tokens: list[Token], position: int) -> bool:
    """Return whether R's ``[, j]`` starts here."""
    return [token.kind for token in tokens[position : position + 2]] == ["[", ","]


def _ranges(tokens: list[Token]) -> list[int]:
    """Return the positions of the colons that are R's ranges, not Python's slices or dicts."""
    found, inside = [], []
    for position, token in enumerate(tokens):
        if token.kind in OPENERS:
            inside.append("(" if _picks_columns(tokens, position) else token.kind)
        elif token.kind in CLOSERS:
            del inside[-1:]
        elif token.kind == ":" and inside[-1:] == ["("]:
            found.append(position)
    return found


def _python_source(tokens: list[Token], words: list[str]) -> str:
    """Join Python's words, with brackets where R's ``:`` and ``%%`` bind tighter than ``*``."""
    special = _ranges(tokens) + [i for i, token in enumerate(tokens) if token.kind in _SPECIAL]
    if len(special) > MOST_OPERATORS:
        raise _too_long()
    for i in special:
        first, last = _operand_end(tokens, i, -1), _operand_end(tokens, i, 1)
        words[first] = "( " + words[first]
        if tokens[i].kind == ":":
            words[first], words[i] = "seq " + words[first], ","
        words[last] += " )"
    return " ".join(words)


def _too_long() -> TooLargeError:
    return TooLargeError(
        f"One term may chain about {MOST_OPERATORS} operators; compute it as a column first."
    )


class _Translator:
    """Resolves the names among one variable's tokens, and notes the columns and values used."""

    def __init__(
        self, tokens: list[Token], columns: Collection[str], env: Mapping[str, Any]
    ) -> None:
        self.tokens, self.columns, self.env = tokens, columns, env
        self.alone = len(tokens) == 1
        #: Each column's name in the Python source.
        self.used: dict[str, str] = {}
        self.own = Environment()

    def code(self, position: int) -> str:
        """Return the Python for one token."""
        kind, word = self.tokens[position][:2]
        if kind == "column":
            if word not in self.columns:
                raise missing_column(word, self.columns)
            return self._column(word, word)
        if kind == "name":
            return self._name(position)
        if kind == "stray":
            raise FormulaError(f"{word!r} is out of place. Put an unusual name in backticks")
        return "[ _all_rows" if _picks_columns(self.tokens, position) else _PYTHON.get(kind, word)

    def _column(self, column: str, word: str) -> str:
        """Return the code for a word that is a column's name, perhaps with attributes after it."""
        attributes = word[len(column) :]
        if self.alone and attributes and not attributes.startswith(".dt."):
            raise missing_column(word, self.columns)
        return self.used.setdefault(column, f"_{len(self.used)}") + attributes

    def _name(self, position: int) -> str:
        tokens, word = self.tokens, self.tokens[position].text
        following = tokens[position + 1].kind if position + 1 < len(tokens) else ""
        if following == "=":  # an argument's name
            return f"{word}_" if keyword.iskeyword(word) else word.replace(".", "_")
        after_operand = position > 0 and tokens[position - 1].kind in OPERANDS
        if after_operand and (word[0] == "." or word in _WORDS):  # an attribute or an operator
            return word
        called = following == "("
        ours = called and (word in R_SPELLINGS or word.partition(".")[0] in MODULES)
        column = None if ours else column_prefix(word, self.columns, called)
        if column is not None:
            return self._column(column, word)
        own = _own_name(word, called, self.columns, self.alone, self.env, self.own)
        return own or _known_name(word, called, self.columns, self.alone)


def translate(tokens: list[Token], columns: Collection[str], env: Mapping[str, Any]) -> Expression:
    """Resolve the names among a variable's tokens, and compile it to find mistakes early."""
    translator = _Translator(tokens, columns, env)
    python = list(map(translator.code, range(len(tokens))))
    used = tuple(translator.used)
    if python == ["_0"] and used:
        return Expression.of_column(used[0])
    labels = ["**" if token.kind == "^" else token.text for token in tokens]
    texts = [
        quote(token.text) if token.kind == "column" else label
        for token, label in zip(tokens, labels, strict=True)
    ]
    text, label = _spaced(tokens, texts), _spaced(tokens, labels)
    if not used:
        if constants := [t.text for t in tokens if t.text in env and not callable(env[t.text])]:
            raise missing_column(constants[0], columns)
        raise FormulaError(f"{label} uses no column")
    return _checked(Expression(text, label, used, _python_source(tokens, python), translator.own))


def _checked(expression: Expression) -> Expression:
    try:
        compiled(expression.source)
    except FormulaError:
        raise
    except (RecursionError, MemoryError):
        raise _too_long() from None
    except (SyntaxError, ValueError) as error:
        raise FormulaError(f"{expression.label[:200]} is not a valid expression") from error
    return expression


def _own_name(
    word: str,
    called: bool,
    columns: Collection[str],
    alone: bool,
    env: Mapping[str, Any],
    own: Environment,
) -> str | None:
    """Return the code for a name of the caller's, and add its value to `own`."""
    if word not in env or (called and word in KNOWN_NAMES and not callable(env[word])):
        return None
    if isinstance(value := env[word], Refused):
        said = f"Your own {word} is not used: {value.reason}"
        if called:
            raise FormulaError(said)
        raise NotFoundError(f"{missing_column(word, columns)} {said}.")
    if alone or (called and not callable(value)):
        return None
    code = f"{'_list' if is_sequence(value) else '_own'}{len(own)}"
    own[code] = value
    return code


#: What to write in place of the functions that R's packages have in formulas.
_IN_PLACE_OF = {
    **dict.fromkeys(
        ["lag", "lead", "l", "L"], "Write x.shift(1), or in a sorted panel x.groupby(id).shift(1)"
    ),
    **dict.fromkeys(["diff", "d"], "Write x.diff(), or in a sorted panel x.groupby(id).diff()"),
    **dict.fromkeys(["sw", "csw"], "List the formulas, or use each= or nested_formulas()"),
    **dict.fromkeys(["s", "rcs"], "For a smooth curve, write ns(x, 4)"),
    "i": "For i(year, ref=5) write C(year, Treatment(5)), and for i(year, x, ref=5) write "
    "x * C(year, Treatment(5))",
    "Error": "Write a random term instead, as in (1 | block) or (1 | block/plot)",
    "ave": "Write x.groupby(g).transform('mean')",
    "case_when": "Nest calls of ifelse",
    "grepl": "Write x.str.contains('text')",
    "unclass": "For the positions of ordered levels, write as.numeric(x)",
    "cluster": "Pass cluster= to fit instead",
    "frailty": "Frailties are not supported; pass cluster= to fit, or use strata()",
    "pspline": "Penalised splines are not supported; use ns(x, 4)",
    "tt": "Split the follow-up instead, and write Surv(start, stop, event)",
}


def _function_hint(word: str) -> str:
    if word in _IN_PLACE_OF:
        return _IN_PLACE_OF[word]
    if callable(vars(np).get(word)):
        return f"Did you mean 'np.{word}'?"
    hint = suggestion(word, FUNCTION_NAMES, MISSPELT)
    return hint if hint.endswith("?") else "Define it before the call, or pass it in env="


def _known_name(word: str, called: bool, columns: Collection[str], alone: bool) -> str:
    """Return the code for a name that is not a column."""
    if word in ("T", "F") and not alone:
        return str(word == "T")
    word = R_SPELLINGS.get(word, word)
    if not alone and (word.partition(".")[0] in KNOWN_NAMES or word in _WORDS):
        return word
    if called and ("." not in word or word[:3] in ("as.", "is.")) and not keyword.iskeyword(word):
        raise FormulaError(f"there is no function {word!r}. {_function_hint(word)}")
    raise missing_column(word.rpartition(".")[0] if called and "." in word else word, columns)
