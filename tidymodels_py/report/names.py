"""Turn coefficient names into labels for a reader."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from ..captions import fits_of

INTERCEPT = frozenset(["Intercept"])
_AS_FACTOR = re.compile(r"(?:C|factor|as\.factor|relevel)\(([^(),]+)(?:,.*)?\)", re.DOTALL)


class Name(NamedTuple):
    """A coefficient's label, its term, and what it is in any model, whatever the spelling."""

    label: str
    term: frozenset[str]
    identity: frozenset[str]


class Namer:
    """Labels one model's coefficients: ``C(cyl)[T.6]`` is ``cyl: 6``."""

    def __init__(self, model: Any, labels: Mapping[str, str]) -> None:
        designs = [fitted.design for fitted in fits_of(model)]
        self.labels = labels
        self.factors: dict[str, set[str]] = {}
        for design in designs:
            for name, factor in design.encoder.factors.items():
                self.factors.setdefault(name, set()).update(factor.levels)
        # Only the model's own variables split a name, so a column called "a:b" stays whole.
        known: set[str] = set()
        for design in designs:
            known.update(design.encoder.predictors)
            for term in design.terms:
                known.update([term.label] if len(term.variables) == 1 else term.variables)
        names = "|".join(map(re.escape, sorted({*known, *self.factors}, key=len, reverse=True)))
        self.piece = re.compile(rf"({names or '(?!)'})(\[.*?\]|\.\w+)?(?::|\Z)", re.DOTALL)
        self.known: dict[str, Name] = {}
        #: Every key of `labels` that would have an effect.
        self.keys: set[str] = set()

    def __call__(self, coefficient: str) -> Name:
        if coefficient not in self.known:
            self.known[coefficient] = self._name(coefficient)
        return self.known[coefficient]

    def _name(self, coefficient: str) -> Name:
        pieces = list(self.piece.finditer(coefficient))
        parts = [(piece[1], piece[2] or "") for piece in pieces]
        if "".join(piece[0] for piece in pieces) != coefficient:
            parts = [(coefficient, "")]
        variables, plain, shown = [], [], []
        for written, suffix in parts:
            bare = _AS_FACTOR.fullmatch(written) if written in self.factors else None
            variable = bare[1].strip().strip("`") if bare else written
            if written in self.factors and suffix.startswith("["):
                level = suffix[1:-1]
                treated = level.startswith("T.") and level[2:] in self.factors[written]
                suffix = f": {level[2:] if treated else level}"
            variables.append(variable)
            plain.append(variable + suffix)
            shown.append(f"{self.labels.get(written, self.labels.get(variable, variable))}{suffix}")
            self.keys.update([written, variable])
        self.keys.add(coefficient)
        label = self.labels.get(coefficient, " \N{MULTIPLICATION SIGN} ".join(shown))
        if coefficient == "const":  # as statsmodels' add_constant() names it
            return Name(str(label), INTERCEPT, INTERCEPT)
        return Name(str(label), frozenset(variables), frozenset(plain))
