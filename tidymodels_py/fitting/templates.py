"""``each=``: make a formula for each combination of columns in a template such as ``y ~ {x}``."""

import itertools
import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..data.resampling_limits import check_memory
from ..data.table import column_names
from ..errors import ArgumentError, ArgumentTypeError, FormulaError, TooLargeError, listing
from ..formula.expressions import missing_column
from ..formula.tokens import quote, split
from .specifications import OPTION_COLUMNS, read_formulas

#: Each formula has a row of labels and its text, about 200 bytes before anything is fitted.
MOST_FORMULAS = 2_000_000
#: The combinations are numbered as the cells of an array, which has an axis for each slot.
MOST_SLOTS = 20
_RESERVED = ("formula", "name", "response", "y_level", *OPTION_COLUMNS)
# Beside these, a name would become part of another name, a function, an attribute or a keyword.
_JOINS_BEFORE, _JOINS_AFTER = (
    re.compile(r"(?:[\w`}]|\.\s*)\Z"),
    re.compile(r"[\w`{]|\s*(?:\(|=[^=])"),
)


def _read_columns(key: Any, given: Any, columns: Collection[str]) -> list[Any]:
    """Check one entry of `each`."""
    if not (isinstance(key, str) and key.isidentifier()) or key in _RESERVED:
        raise ArgumentError(f"each cannot have the key {key!r}; use a plain word such as 'x'.")
    if isinstance(given, pd.DataFrame | set | frozenset | Mapping):
        raise ArgumentTypeError(
            f"each[{key!r}] must list names of columns in order; got a {type(given).__name__}."
        )
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    texts = pd.Index(list(map(str, names)), dtype=object)
    if not names:
        raise ArgumentError(f"each[{key!r}] is empty; give at least one column.")
    if missing := [text for text in texts.tolist() if text not in columns]:
        raise missing_column(missing[0][:200], columns)
    if texts.has_duplicates:
        raise ArgumentError(f"each[{key!r}] has {listing(texts[texts.duplicated()][:1])} twice.")
    return names


def _pattern(text: str, keys: list[str]) -> tuple[str, set[str]]:
    """Return a template as a string for `str.format`, and the keys that it uses."""
    pattern, end, used, tokens = "", 0, set(), split(text)
    for opening, name, closing in zip(tokens, tokens[1:], tokens[2:], strict=False):
        if (opening.kind, name.kind, closing.kind) != ("{", "name", "}"):
            continue
        if name.text not in keys:
            raise ArgumentError(f"The formula has {{{name.text}}}, but each has {listing(keys)}.")
        before = text[end : opening.start]
        if _JOINS_BEFORE.search(before[-20:]) or _JOINS_AFTER.match(text, closing.end):
            raise FormulaError(f"In {text[:200]!r}, {{{name.text}}} must stand for a whole column.")
        pattern += literal(before) + f"{{{keys.index(name.text)}}}"
        end = closing.end
        used.add(name.text)
    return pattern + literal(text[end:]), used


def literal(text: str) -> str:
    """Return a text that `str.format` leaves as it is."""
    return text.replace("{", "{{").replace("}", "}}")


@dataclass
class Templates:
    """Formulas with slots, and the columns for each slot.

    `labels` has a row for each template, and `patterns` their texts for `str.format`.
    """

    labels: pd.DataFrame
    patterns: list[str]
    each: dict[str, list[Any]]

    @classmethod
    def read(cls, formulas: Any, each: Any, columns: Collection[str]) -> "Templates":
        """Check the option `each` against the formulas and the data's columns."""
        if not isinstance(each, Mapping) or not each:
            raise ArgumentTypeError(
                f"each must be a dict such as {{'x': ['age', 'bmi']}}; got {type(each).__name__}."
            )
        if len(each) > MOST_SLOTS:
            raise TooLargeError(
                f"each may have {MOST_SLOTS} keys; got {len(each):,}. Write the columns that do "
                "not change into the formula."
            )
        labels = read_formulas(formulas)
        each = {key: _read_columns(key, given, columns) for key, given in each.items()}
        patterns, used = zip(*(_pattern(t, list(each)) for t in labels["formula"]), strict=True)
        for key in each:
            if not any(key in own for own in used):
                raise ArgumentError(f"each has the key {key!r}, but no formula has {{{key}}}.")
            if key in labels:
                raise ArgumentError(f"{key!r} is both a key of each and a column of formulas.")
        made = cls(labels, list(patterns), each)
        if (count := len(labels) * made.count) > MOST_FORMULAS:
            raise TooLargeError(
                f"each may give {MOST_FORMULAS:,} formulas; this gives {count:,}. Split the call."
            )
        words = made.count * sum(map(len, patterns)) // 4  # each text is held twice
        check_memory(f"The texts of {count:,} formulas", words, "Split the call.")
        return made

    @property
    def shape(self) -> list[int]:
        """The number of columns for each slot."""
        return [len(names) for names in self.each.values()]

    @property
    def count(self) -> int:
        """The number of combinations."""
        return math.prod(self.shape)

    def expanded(self) -> pd.DataFrame:
        """Return a frame of formulas: by template, and then with the first key changing slowest."""
        template, *choices = np.indices([len(self.labels), *self.shape]).reshape(
            len(self.each) + 1, -1
        )
        labels = self.labels.drop(columns="formula").take(template).reset_index(drop=True)
        for (key, names), choice in zip(self.each.items(), choices, strict=True):
            labels[key] = pd.Series(names).array.take(choice)
        quoted: Sequence[list[str]] = [[quote(str(n)) for n in own] for own in self.each.values()]
        labels["formula"] = [
            pattern.format(*names)
            for pattern in self.patterns
            for names in itertools.product(*quoted)
        ]
        labels.attrs["each"] = list(self.each)  # which makes them the keys of a batch
        return labels


def filled_in(formulas: Any, options: dict[str, Any], data: Any) -> Any:
    """Take `each` out of the options of `fit`, and return the formulas that it stands for."""
    each = options.pop("each", None)
    return (
        formulas if each is None else Templates.read(formulas, each, column_names(data)).expanded()
    )
