"""Which terms of a design read which columns of the data, and how."""

import itertools
import re
from collections.abc import Iterable
from typing import Any

from ..adapters.statsmodels.specs import clean_name
from ..design.design import Design
from ..formula.tokens import quote

_WORD = re.compile(r"\w+")
_MARKED = r"(?:C|factor|as[._]factor|relevel)\((?:{})(?:,.*)?\)"


class TermInputs:
    """Goes by the text of the terms. It may take a term to read a column that it does not."""

    def __init__(self, design: Design) -> None:
        self.design = design
        encoder: Any = getattr(design.encoder, "batch", design.encoder)
        #: Whether a transformer stands between the columns and the terms.
        self.transformed = bool(getattr(encoder, "transformed", None))
        self._texts = [[clean_name(text) for text in term.variables] for term in design.terms]
        self._term_of_column = design.term_of_column.tolist()
        self._starts = [0, *itertools.accumulate(term.width for term in design.terms)]
        self._having: dict[str, set[int]] = {}
        for position, texts in enumerate(self._texts):
            for word in _WORD.findall(" ".join(texts)):
                self._having.setdefault(word, set()).add(position)
        self._found: dict[str, dict[int, list[str]]] = {}

    def terms(self, name: str) -> dict[int, list[str]]:
        """Return the positions of the terms that read a column, each with its variables that do."""
        if name not in self._found:
            spellings, found = (name, quote(name)), {}
            candidates: Iterable[int] = range(len(self._texts))
            if not self.transformed and _WORD.fullmatch(name):  # a wide model has many to search
                candidates = sorted(self._having.get(name, ()))
            for position in candidates:
                texts = self._texts[position]
                own = [t for t in texts if self.transformed or any(_has(t, s) for s in spellings)]
                if own:
                    found[position] = own
            self._found[name] = found
        return self._found[name]

    def variables(self, name: str) -> set[str]:
        """Return the texts of the variables that read a column."""
        return {text for texts in self.terms(name).values() for text in texts}

    def columns(self, names: Iterable[str]) -> list[int]:
        """Return the positions of the design's columns that read any of these."""
        terms = {term for name in names for term in self.terms(name)}
        return [
            self._starts[t] + i for t in sorted(terms) for i in range(self.design.terms[t].width)
        ]

    def as_it_is(self, name: str) -> bool:
        """Whether no function is applied to a column."""
        return not self.transformed and self.variables(name) <= {name, quote(name)}

    def as_it_is_or_marked(self, name: str) -> bool:
        """Whether no function is applied to a column but one that marks it as levels."""
        return not self.transformed and all(_is_plain(t, name) for t in self.variables(name))

    def is_banded(self, name: str) -> bool:
        """Whether a factor is made of a column, as by ``cut``. ``I(x > 3)`` is only a condition."""
        if self.transformed:
            return False
        factors = {label.replace("`", "") for label in self.design.encoder.factors}
        texts = (text.replace("`", "") for text in self.variables(name))
        return any(text in factors and not text.startswith(("I(", "(")) for text in texts)

    def multiplied(self, positions: Iterable[int], known: Iterable[str]) -> list[list[str]] | None:
        """Return the columns of the data whose product each of some columns of the design is.

        It is None unless each variable of their terms is a `known` column, marked or not.
        """
        terms = [self._term_of_column[position] for position in positions]
        texts = {text for term in terms for text in self._texts[term]}
        source = {
            t: name for name in known for t in texts & self.variables(name) if _is_plain(t, name)
        }
        if self.transformed or len(source) < len(texts):
            return None
        return [[source[text] for text in self._texts[term]] for term in terms]

    def alone(self, name: str) -> bool:
        """Whether a column is in no interaction."""
        return all(len(self._texts[term]) == 1 for term in self.terms(name))


def _is_plain(text: str, name: str) -> bool:
    spellings = (name, quote(name))
    if text in spellings:
        return True
    return bool(re.fullmatch(_MARKED.format("|".join(map(re.escape, spellings))), text))


def _has(text: str, word: str) -> bool:
    return word in text and bool(re.search(rf"(?<!\w){re.escape(word)}(?!\w)", text))
