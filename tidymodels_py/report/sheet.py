"""The finished text of a table, which each format then sets in its own way."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd

from ..tables.columns import free_name
from .layout import Row

P_VALUE = "p-value"
#: The lines that surely fit on a page of an article.
_PAGE = 42
#: A heading or a description of up to so many letters stays on one line.
_UNBROKEN = 16
#: XML, and so Word, cannot hold these, and LaTeX stops at them.
_UNPRINTABLE = re.compile("[\x00-\x08\x0e-\x1f\x7f\ud800-\udfff\ufffe\uffff]")
_BREAKS = re.compile("[\t-\r\x85\u2028\u2029]+")


def printable(text: str) -> str:
    """Return text on one line, with a mark in place of each control character."""
    return text if text.isprintable() else _UNPRINTABLE.sub("?", _BREAKS.sub(" ", text))


class Line(NamedTuple):
    """A line as it is printed. Its `kind` is ``heading``, ``block`` or the `part` of a row."""

    kind: str
    cells: list[str]


@dataclass
class Sheet:
    """A heading for each fit, and the rows, title and notes."""

    headings: list[str]
    rows: list[Row]
    p_values: bool
    title: str | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def is_long(self) -> bool:
        """Whether it may not fit on one page."""
        return len(self.rows) + len(self.notes) > _PAGE

    def _with_tests(self, cells: list[str], tests: list[str] | None) -> list[str]:
        if not self.p_values:
            return cells
        pairs = zip(cells, tests or [""] * len(cells), strict=True)
        return [text for pair in pairs for text in pair]

    def frame(self) -> pd.DataFrame:
        """Return the rows under ``block``, ``term``, ``part`` and the headings, made distinct."""
        alone = len(self.headings) == 1
        tests = [P_VALUE if alone else f"{heading} {P_VALUE}" for heading in self.headings]
        names = dict.fromkeys(["block", "term", "part"])
        for heading in self._with_tests(self.headings, tests):
            names[free_name(heading, " ", names)] = None
        cells = [[*row[:3], *self._with_tests(row.cells, row.tests)] for row in self.rows]
        return pd.DataFrame(cells, columns=list(names))

    def lines(self) -> Iterator[Line]:
        """Yield the headings, and then the rows, each block but the first under its name."""
        headings = self._with_tests(self.headings, [P_VALUE] * len(self.headings))
        yield Line("heading", ["", *headings])
        block = ""
        for row in self.rows:
            if row.block != block:
                yield Line("block", [block := row.block] + [""] * len(headings))
            label = "" if row.part == "uncertainty" else row.label
            yield Line(row.part, [label, *self._with_tests(row.cells, row.tests)])

    def printable(self) -> "Sheet":
        """Return the sheet with text that any file can hold."""
        rows = [
            Row(printable(block), printable(label), part, list(map(printable, cells)), tests)
            for block, label, part, cells, tests in self.rows
        ]
        title = None if self.title is None else printable(self.title)
        headings, notes = (list(map(printable, own)) for own in (self.headings, self.notes))
        return Sheet(headings, rows, self.p_values, title, notes)


def widths(lines: list[Line]) -> list[int]:
    """Return the letters that each column needs. Only headings and descriptions may wrap."""

    def needs(line: Line) -> list[int]:
        if line.kind not in ("heading", "statistic"):
            return list(map(len, line.cells))
        words = (
            max([min(len(text), _UNBROKEN), *map(len, text.split())]) for text in line.cells[1:]
        )
        return [len(line.cells[0]), *words]

    return [max(own) for own in zip(*map(needs, lines), strict=True)]
