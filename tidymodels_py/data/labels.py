"""Refuse text in which a gap's mark, or a second spelling, would count as a label of its own."""

import functools
import re
import unicodedata
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from ..arrays import Bools
from ..errors import DataError, DataWarning, warn
from ..formula.operators import as_text
from .values import FEW_LEVELS, Coded, Values

#: What people, spreadsheets, Stata files and ``astype(str)`` write for a gap. A dash and "None"
#: are as often an answer.
GAP_MARKS = {"", ".", "..", "?", "NA", "N/A", "n/a", "n.a.", "N.A.", "NULL", "null", "nan", "NaN"}
GAP_MARKS |= {"NaT", "<NA>", "#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NULL!"}
_CODE = re.compile(r"(?!(YES|NO|TRUE|FALSE|MALE|LOW|HIGH)$)[A-Z]{2,5}")
# In other labels this short, case may matter: Aa and AA are genotypes.
_SHORT_ANSWERS = frozenset(["no", "y", "n", "m", "f"])
_REMEDY = "Spell them alike, or say that they differ with a category dtype."


def _case_matters(words: Sequence[str]) -> bool:
    """Return whether labels are codes such as "dQw4w9WgXcQ", and not words that people typed."""
    some = words[:: len(words) // 500 + 1]
    odd = [w for w in some if w not in (w.lower(), w.upper(), w.title(), w.capitalize())]
    return sum(" " not in word for word in odd) > max(3, len(some) / 3)


def _bare(words: Sequence[str]) -> list[str]:
    """Return labels without what is most likely an accident of typing or of saving."""
    bare = [" ".join(unicodedata.normalize("NFKC", word).split()) for word in words]
    if not _case_matters(words):
        short = _SHORT_ANSWERS if len(words) <= FEW_LEVELS else ()
        bare = [w.lower().rstrip(".") if len(w) > 2 or w.lower() in short else w for w in bare]
    return [w[:-2] if w.endswith(".0") and w[:-2].isdigit() else w for w in bare]


@functools.lru_cache(maxsize=8)  # each formula, fold and draw asks about the same labels
def _suspects(levels: tuple[Any, ...]) -> tuple[list[str], list[list[str]]]:
    """Return the marks of gaps among some levels, and each set of spellings of one label."""
    words = [level for level in levels if isinstance(level, str)]
    marks = [word for word in words if word.strip() in GAP_MARKS]
    if "NA" in marks and 2 * sum(bool(_CODE.fullmatch(word)) for word in words) > len(words) + 1:
        marks.remove("NA")  # a code among codes: Namibia, North America or a ticker
    # Nearly always there are no twins, and one pass over the joined text shows it.
    joined = "".join(unicodedata.normalize("NFKC", "\0".join([*words, ""])).casefold().split())
    spellings: dict[str, list[str]] = {}
    if len(set(joined.replace(".0\0", "\0").replace(".", "").split("\0")[:-1])) < len(words):
        for key, word in zip(_bare(words), words, strict=True):
            spellings.setdefault(key, []).append(word)
    return marks, [twins for twins in spellings.values() if len(twins) > 1]


def _held(values: Coded, rows: Bools | None) -> set[Any]:
    return set((values if rows is None else values.take(np.flatnonzero(rows))).used())


def _refuse_marks(label: str, marks: list[str]) -> None:
    if marks:
        raise DataError(
            f"{label} has {marks[0]!r}, which looks like a mark for a missing value. Make it a gap "
            f"with replace({marks[0]!r}, None), or say that it is a level with a category dtype."
        )


def _both(label: str, twins: list[str], kind: str) -> str:
    return f"{label} has both {twins[0]!a} and {twins[1]!a}, which count as different {kind}. "


def warn_of_twins(label: str, keys: list[str]) -> None:
    """Warn of keys that differ only in spacing, case, an accent's encoding or a last ".0"."""
    if spellings := _suspects(tuple(keys))[1]:
        warn(DataWarning, _both(label, spellings[0], "groups") + _REMEDY)


def check_labels(values: Values, rows: Bools | None = None, shown: bool = False) -> None:
    """Raise if some rows of text have a gap's mark, or one label in two spellings.

    Spellings that the result has `shown`, each with its own numbers, get a warning instead.
    """
    if not isinstance(values, Coded) or values.origin != "text":
        return
    marks, spellings = _suspects(tuple(values.levels))
    if not (marks or spellings):
        return
    held = _held(values, rows)
    _refuse_marks(values.label, [mark for mark in marks if mark in held])
    spellings = [[word for word in twins if word in held] for twins in spellings]
    if twins := next((twins for twins in spellings if len(twins) > 1), None):
        message = _both(values.label, twins, "levels") + _REMEDY
        if not shown:
            raise DataError(message)
        warn(DataWarning, message)


def check_against(values: Coded, known: Collection[Any], rows: Bools | None = None) -> None:
    """Raise if text misses a known label only by its spelling, or some rows have a gap's mark."""
    if values.origin != "text":
        return
    spelled = dict.fromkeys(map(as_text, known))
    marks, spellings = _suspects(tuple(spelled | dict.fromkeys(values.levels)))
    if not (marks or spellings):
        return
    held = set(values.used()).difference(spelled)
    for first, *others in spellings:
        if first in spelled and (missed := [word for word in others if word in held]):
            raise DataError(f"{values.label} has {missed[0]!a}, which is not {first!a}. {_REMEDY}")
    held &= _held(values, rows)
    _refuse_marks(values.label, [mark for mark in marks if mark in held])
