"""Turn coefficient names into labels for a reader."""

import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ..design.design import Design

INTERCEPT = frozenset(["Intercept"])
TIMES = " \N{MULTIPLICATION SIGN} "
_AS_FACTOR = re.compile(r"(?:C|factor|as\.factor|relevel)\(([^(),]+)(?:,.*)?\)", re.DOTALL)
#: In an expression: quoted text, or a name that is not that of a function, attribute or keyword.
_COLUMN = re.compile(r"""'[^']*'|"[^"]*"|`([^`]+)`|(?<![\w.])([^\W\d][\w.]*+)(?!\s*(?:\(|=[^=]))""")
_MARK, _LEVEL = re.compile(r"[():\[]"), re.compile(r"(\[.*?\])(?::|\Z)", re.DOTALL)
#: An interaction of more variables is known only in the order of its formula.
_MOST_REORDERED = 4


class Name(NamedTuple):
    """A coefficient's label, its term, and what it is in any model, whatever the spelling."""

    label: str
    term: frozenset[str]
    identity: frozenset[str]
    #: The label of its term, without levels.
    title: str
    #: What a user may call it: by its own name, its term, or the column of a main effect.
    names: frozenset[str]
    #: The data's columns that it is computed from.
    columns: frozenset[str]
    #: Whether it is a level of a factor's main effect.
    is_level: bool


def _pieces(coefficient: str) -> list[tuple[str, str]]:
    """Split ``a[T.1]:f(b)`` into variables and their suffixes, knowing nothing of the model."""
    pieces, start, depth = [], 0, 0
    for mark in _MARK.finditer(coefficient):
        if mark.start() < start:
            continue
        depth += {"(": 1, ")": -1}.get(mark[0], 0)
        if not depth and mark[0] == ":":
            pieces.append((coefficient[start : mark.start()], ""))
            start = mark.end()
        elif not depth and (level := _LEVEL.match(coefficient, mark.start())):
            pieces.append((coefficient[start : mark.start()], level[1]))
            start = level.end()
    if start < len(coefficient):
        pieces.append((coefficient[start:], ""))
    return pieces if pieces and all(variable for variable, _ in pieces) else [(coefficient, "")]


class Namer:
    """Labels one model's coefficients: ``C(cyl)[T.6]`` is ``cyl: 6``.

    Its `designs` say how the names are made. Those of another library, or of a table, are read
    by their spelling and by the other `coefficients`.
    """

    def __init__(
        self, designs: Sequence[Design], coefficients: Iterable[str], labels: Mapping[str, str]
    ) -> None:
        self.labels, self.coefficients = labels, set(coefficients)
        self.factors: dict[str, set[str]] = {}
        self.predictors: set[str] = set()
        # The model's own variables split a name, so a column called "a:b" stays whole.
        self.variables: set[str] = set()
        for design in designs:
            for name, factor in design.encoder.factors.items():
                self.factors.setdefault(name, set()).update(factor.levels)
            self.predictors.update(design.encoder.predictors)
            for term in design.terms:
                self.variables.update([term.label] if len(term.variables) == 1 else term.variables)
        self.variables |= {*self.predictors, *self.factors}
        names = "|".join(map(re.escape, sorted(self.variables, key=len, reverse=True)))
        self.piece = re.compile(rf"({names or '(?!)'})(\[.*?\]|\.\w+)?(?::|\Z)", re.DOTALL)
        self.known: dict[str, Name] = {}
        #: Every key of `labels` that would have an effect.
        self.keys: set[str] = set()

    def __call__(self, coefficient: str) -> Name:
        if coefficient not in self.known:
            self.known[coefficient] = self._name(coefficient, self._parts(coefficient))
        return self.known[coefficient]

    def whole(self, text: str) -> Name:
        """Name a row that is no coefficient of a formula, such as a contrast or a variance."""
        self.keys.add(text)
        label, own = self.labels.get(text, text), frozenset([text])
        return Name(label, own, own, label, own, frozenset(), False)

    def _parts(self, coefficient: str) -> list[tuple[str, str]]:
        """Return each variable of a coefficient, with its level or the number of its column."""
        if coefficient in self.variables or coefficient.isidentifier():
            return [(coefficient, "")]
        found = list(self.piece.finditer(coefficient))
        if "".join(piece[0] for piece in found) == coefficient:
            return [(piece[1], piece[2] or "") for piece in found]
        parts = [self._with_polynomial(*part) for part in _pieces(coefficient)]
        is_term = any(suffix or variable in self.coefficients for variable, suffix in parts)
        return parts if is_term else [(coefficient, "")]

    def _with_polynomial(self, variable: str, suffix: str) -> tuple[str, str]:
        """Take ``.L``, ``.Q`` or ``.C`` off an ordered factor."""
        if variable[-2:] in (".L", ".Q", ".C") and f"{variable[:-2]}.L" in self.coefficients:
            return variable[:-2], variable[-2:]
        return variable, suffix

    def _level(self, written: str, suffix: str) -> str | None:
        """Return the level that a suffix names, if it names one."""
        level = suffix[1:-1]
        if not suffix.startswith("["):
            return None
        if written in self.factors:
            treated = level.startswith("T.") and level[2:] in self.factors[written]
            return level[2:] if treated else level
        if written in self.variables or not (level.startswith("T.") or _AS_FACTOR.match(written)):
            return None
        return level.removeprefix("T.")

    def _columns(self, variable: str) -> set[str]:
        """Return the columns in an expression such as ``ns(age, df=3)``."""
        if variable in self.predictors or "(" not in variable:
            return {variable}
        found = {quoted or plain for quoted, plain in _COLUMN.findall(variable)} - {""}
        return found & self.predictors or found - {"True", "False", "None", "TRUE", "FALSE"}

    def _title(self, written: str, variable: str, columns: set[str]) -> str:
        """Label a variable, or else the columns within it."""
        if (label := self.labels.get(written, self.labels.get(variable))) is not None:
            return label
        own = {name: self.labels[name] for name in columns if name in self.labels}
        return _COLUMN.sub(lambda m: own.get(m[1] or m[2], m[0]), variable) if own else variable

    def _name(self, coefficient: str, parts: list[tuple[str, str]]) -> Name:
        variables, plain, titles, shown, columns = [], [], [], [], set[str]()
        is_factor = False
        for written, suffix in parts:
            if (level := self._level(written, suffix)) is not None:
                suffix = f": {level}"
            is_factor = level is not None or written in self.factors
            bare = _AS_FACTOR.fullmatch(written) if is_factor else None
            variables.append(variable := bare[1].strip().strip("`") if bare else written)
            columns |= (own := self._columns(variable))
            titles.append(self._title(written, variable, own))
            plain.append(variable + suffix)
            shown.append(titles[-1] + suffix)
            self.keys.update([written, variable], own)
        self.keys.add(coefficient)
        label = self.labels.get(coefficient, TIMES.join(shown))
        if coefficient in ("Intercept", "const"):  # as statsmodels' add_constant() names it
            own_names = INTERCEPT | {coefficient}
            return Name(label, INTERCEPT, INTERCEPT, label, own_names, frozenset(), False)
        names = {coefficient, ":".join(written for written, _ in parts), ":".join(variables)}
        if len(parts) == 1:
            names |= columns
        elif len(parts) <= _MOST_REORDERED:
            names.update(map(":".join, itertools.permutations(variables)))
        term, identity, title = frozenset(variables), frozenset(plain), TIMES.join(titles)
        is_level = is_factor and len(parts) == 1
        return Name(label, term, identity, title, frozenset(names), frozenset(columns), is_level)
