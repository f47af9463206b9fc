"""The two forms that a column or an expression takes: numbers, or codes of levels."""

import re
import unicodedata
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ..arrays import Array, Bools, Floats, Ints
from ..errors import DataError, DataWarning, listing, warn
from ..formula.operators import as_number


@dataclass(eq=False)
class Numbers:
    """One or more float64 arrays with a value for each row; NaN is missing."""

    label: str
    arrays: list[Floats]
    #: It came as a matrix, so its columns are numbered even if there is only one.
    matrix: bool = False

    @cached_property
    def _finite(self) -> bool:
        return all(np.isfinite(np.einsum("i->", array)) for array in self.arrays)

    def _rows(self, test: Any) -> Bools | None:
        if self._finite:
            return None
        rows = np.logical_or.reduce([test(array) for array in self.arrays])
        return rows if rows.any() else None

    @cached_property
    def gaps(self) -> Bools | None:
        """The rows with a missing value, or None if there are none."""
        return self._rows(np.isnan)

    @cached_property
    def infinite(self) -> Bools | None:
        """The rows with an infinite value, or None if there are none."""
        return self._rows(np.isinf)

    def take(self, rows: Ints) -> "Numbers":
        """Pick rows; -1 gives a missing value."""
        arrays = [pd.api.extensions.take(a, rows, allow_fill=True) for a in self.arrays]
        return replace(self, arrays=arrays)


@dataclass(eq=False)
class Coded:
    """Each row's position among `levels`; -1 is missing."""

    label: str
    codes: Ints
    levels: list[Any]
    #: "text", "bool", or "category" when the user said that it is categorical. It is "labelled"
    #: for measurements that Stata's or SPSS's reader made categorical to hold a value label.
    origin: str = "category"
    contrast: Any = None
    #: The user gave the levels this order, so it is no accident of their spelling.
    ordered: bool = False
    infinite = None

    @cached_property
    def gaps(self) -> Bools | None:
        """The rows with a missing value, or None if there are none."""
        return self.codes < 0 if self.codes.min(initial=0) < 0 else None

    def take(self, rows: Ints) -> "Coded":
        """Pick rows; -1 gives a missing value."""
        return replace(self, codes=np.append(self.codes, -1)[rows])

    def used(self) -> list[Any]:
        """Return the levels that some row has."""
        counts = np.bincount(self.codes + 1, minlength=len(self.levels) + 1)[1:]
        return [self.levels[i] for i in np.flatnonzero(counts)]

    def on_levels(self, levels: list[Any]) -> "Coded":
        """Recode to other levels. A row whose level is not among them becomes missing."""
        if levels == self.levels:
            return self
        position = {level: i for i, level in enumerate(levels)}
        lookup = np.array([*(position.get(level, -1) for level in self.levels), -1])
        return replace(self, codes=lookup[self.codes], levels=levels)

    def with_baseline(self, level: Any) -> "Coded":
        """Move a level to the front. As in R, "4" names the level 4."""
        comparable = pd.api.types.is_hashable(level) and level is not pd.NA
        same = [v for v in self.levels if comparable and v == level] or [
            v for v in self.levels if str(v) == str(level)
        ]
        if not same:
            raise DataError(
                f"The reference {level!r} is not a level of {self.label}, "
                f"which has {listing(self.levels)}."
            )
        return self.on_levels([same[0], *(v for v in self.levels if v is not same[0])])


Values: TypeAlias = Numbers | Coded


def plain_levels(levels: Any) -> list[Any]:
    """Return levels as Python values, with 6.0 as 6, so that a gap does not rename them."""
    values = levels.tolist() if hasattr(levels, "tolist") else list(levels)
    if all(isinstance(v, float) and v.is_integer() and abs(v) < 1e16 for v in values):
        return [int(v) for v in values]
    return values


def _close_integers(numbers: Array) -> tuple[Ints, list[int]] | None:
    """Code whole numbers by a table of all possible ones, if that is faster than hashing."""
    if not len(numbers):
        return None
    low, high = numbers.min().item(), numbers.max().item()
    if not (high - low < len(numbers) and abs(low) < 1e15):
        return None
    codes: Array = numbers.astype(np.intp)
    if numbers.dtype.kind == "f" and (codes != numbers).any():
        return None
    codes -= (low := int(low))
    occurs = np.bincount(codes) > 0 if high - low > 1 else np.ones(int(high) - low + 1, dtype=bool)
    codes = codes if occurs.all() else (np.cumsum(occurs) - 1).take(codes)
    return codes, (np.flatnonzero(occurs) + low).tolist()


def factorized(series: pd.Series, label: str, origin: str = "category") -> Coded:
    """Code any column by its categories, or else by its sorted distinct values."""
    if isinstance(series.dtype, pd.CategoricalDtype):
        codes = series.array.codes.astype(np.intp)
        levels = plain_levels(series.dtype.categories)
        return Coded(label, codes, levels, ordered=bool(series.dtype.ordered))
    if series.dtype.kind == "f" and not isinstance(series.dtype, np.dtype):
        # Nullable and Arrow floats can hold NaN apart from their gaps.
        series = series.mask(np.isnan(as_number(series)))
    if series.dtype in (np.int64, np.float64) and (found := _close_integers(series.to_numpy())):
        return Coded(label, *found, origin)
    if series.dtype.kind in "iuf":  # an id may have many levels, which pandas sorts faster
        codes, distinct = pd.factorize(series, sort=True)
        return Coded(label, codes, plain_levels(distinct), origin)
    try:
        codes, distinct = pd.factorize(series)
    except (TypeError, NotImplementedError) as error:
        raise DataError(f"{label} holds values that cannot be levels: {error}.") from error
    levels = plain_levels(distinct)
    try:
        ordered = sorted(levels)
    except TypeError:
        ordered = sorted(levels, key=str)
    return Coded(label, codes, levels, origin).on_levels(ordered)


def _is_labelled(levels: list[Any]) -> bool:
    """Return whether levels are many numbers, or fractions, with a few words among them."""
    words = sum(isinstance(level, str) for level in levels)
    if not words:
        return False
    numbers = [level for level in levels if isinstance(level, int | float)]
    fractions = sum(number % 1 != 0 for number in numbers)
    return len(numbers) > words and (len(numbers) > _FEW_LEVELS or fractions > 1)


def read(series: pd.Series, label: str) -> Values:
    """Read a column of any pandas dtype."""
    kind = series.dtype.kind
    if isinstance(series.dtype, np.dtype) and kind in "iuf":
        return Numbers(label, [np.ascontiguousarray(series.to_numpy(), dtype=float)])
    held = pd.api.types.infer_dtype(series) if kind == "O" else ""
    if kind == "c" or held == "complex":
        raise DataError(f"{label} holds complex numbers; use their real or imaginary part.")
    if isinstance(series.dtype, pd.CategoricalDtype):
        coded = factorized(series, label)
        return replace(coded, origin="labelled") if _is_labelled(coded.levels) else coded
    if kind == "b" or held == "boolean":
        truth = np.nan_to_num(as_number(series).to_numpy(), nan=-1)
        return Coded(label, truth.astype(np.intp), [False, True], "bool")
    try:
        numbers = series if held == "string" else as_number(series)
    except (OverflowError, ValueError) as error:
        raise DataError(f"{label} holds a value that cannot be made a number: {error}.") from error
    if numbers.dtype == np.float64:
        return Numbers(label, [np.ascontiguousarray(numbers.to_numpy())])
    return factorized(series, label, "text")


def unreadable(words: list[Any]) -> Any:
    """Return the first value that does not read as a number, or else the first."""
    return words[pd.to_numeric(pd.Series(words, dtype=object), errors="coerce").isna().argmax()]


# A currency's sign or common name; or any three capitals, before an amount with cents.
_CURRENCY = (
    r"[A-Z]{0,3}[$\u00a2-\u00a5\u0e3f\u20a0-\u20c0]|[A-Z]{3}(?=\s*-?[\d.,' ]+[.,]\d\d$)"
    r"|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|BRL|MXN|ZAR|KRW|SGD|HKD"
    r"|(?:[Kk]r|S?Fr|Rs|Rp|RM)\.?"
)
_MEASURE = re.compile(
    rf"[<>~]?\s*[-+\u2212(]?(?:{_CURRENCY})?\s*-?(\d[\d.,'\u2019 \u00a0]*|[.,]\d+)([eE][-+]?\d+)?"
    rf"\)?(\s*(?:%|{_CURRENCY})|\s+[^\W\d]{{1,3}})?"
)
_MONTH = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_DATE = re.compile(
    r"\d{1,4}([-/.])\d\d?\1\d{1,4}([T ].*)?|\d\d?:\d\d(:[\d.]+)?( ?[ap]m)?"
    # A month's name with a day or a year, after any weekday and before any time.
    r"|((mon|tue|wed|thu|fri|sat|sun)[a-z]*\W+)?(\d{1,4}(st|nd|rd|th)?(\W*| of ))?"
    rf"({_MONTH})(\W*\d{{1,4}}(st|nd|rd|th)?(\W+\d{{2,4}})?([T\W]+\d\d?:\d\d.*)?)?",
    re.IGNORECASE,
)
_WITH_UNIT = re.compile(r"[-+]?\d[\d.,]*([^\W\d]{1,3})")
_MISSING_MARKS = frozenset(["", ".", "-", "--", "?", "na", "n/a", "n.a.", "#n/a", "nan", "null"])
# What a gap in text becomes in a Stata file, and in ``astype(str)`` before pandas 3.
_WRITTEN_GAPS = ("", " ", "nan", "<NA>")
# Up to this many values that look like numbers or dates may well be meant as levels.
_FEW_LEVELS = 12
# The levels that are checked, spread over all.
_CHECKED_LEVELS = 2000


def warn_of_twins(label: str, words: list[str], kind: str) -> None:
    """Warn of levels or groups that differ only in spacing, case or the encoding of an accent."""
    # Nearly always there are none, and one pass over the joined text shows it.
    bare = "".join(unicodedata.normalize("NFKC", "\0".join(words)).casefold().split())
    if len(set(bare.replace(".", "").split("\0"))) == len(words):
        return
    seen: dict[str, str] = {}
    for word in words:
        key = " ".join(unicodedata.normalize("NFKC", word).split())
        key = key.casefold().rstrip(".") if len(key) > 2 else key  # Aa and AA are genotypes
        if seen.setdefault(key, word) != word:
            warn(
                DataWarning,
                f"{label} has both {seen[key]!a} and {word!a}, which count as different {kind}. "
                "Spell them alike, or say that they differ with a category dtype.",
            )
            return


def _matches(pattern: re.Pattern[str], words: list[str]) -> list[re.Match[str]]:
    return [match for word in words if (match := pattern.fullmatch(word.strip()))]


def _misread_number(words: list[str]) -> str | None:
    """Return an example that does not read as a number, if the words look like measurements."""
    numeric = [match.string for match in _matches(_MEASURE, words)]
    others = [word for word in words if not _MEASURE.fullmatch(word.strip())]
    decimals = [word for word in numeric if re.search(r"[.,]\d", word)]
    marks = [word for word in others if word.strip().lower() in _MISSING_MARKS]
    mostly = len(numeric) > max(1, len(others) - len(marks))
    if mostly and (len(numeric) > _FEW_LEVELS or decimals or marks):
        return unreadable(marks or others or decimals + numeric)
    return None


def _misread(words: list[str]) -> tuple[str, str, str] | None:
    """Return what the words look like, an example, and the function that would read them."""
    many = max(_FEW_LEVELS, len(words) / 2)
    dates = [match.string for match in _matches(_DATE, words) if re.search(r"\d", match.string)]
    if len(dates) > many:
        return "dates or times", dates[0], "pd.to_datetime"
    units = _matches(_WITH_UNIT, words)
    one_unit = len(units) > many and len({match[1] for match in units}) == 1
    example = units[0].string if one_unit else _misread_number(words)
    return None if example is None else ("measurements", example, "pd.to_numeric")


def reader_of(word: Any) -> str:
    """Name the function of pandas that makes a number or a date of such a value."""
    is_date = isinstance(word, str) and re.search(r"\d", word) and _DATE.fullmatch(word.strip())
    return "pd.to_datetime" if is_date else "pd.to_numeric"


def check_not_measurements(values: Coded) -> None:
    """Raise if text looks like numbers or dates that were read as text; warn of misspelt levels."""
    if values.origin == "labelled":
        labels = [level for level in values.levels if isinstance(level, str)]
        raise DataError(
            f"{values.label} is categorical, but holds measurements beside {listing(labels, 3)}. "
            "Convert it with pd.to_numeric(..., errors='coerce'), which makes such labels gaps, "
            "or say that levels are meant with C()."
        )
    if values.origin != "text":
        return
    words = [str(level) for level in values.levels[:: len(values.levels) // _CHECKED_LEVELS + 1]]
    if found := _misread(words):
        kind, example, reader = found
        raise DataError(
            f"{values.label} is text but looks like {kind}; it holds {example!r}. Convert "
            f"it with {reader}, or say that levels are meant with C() or a category dtype."
        )
    warn_of_twins(values.label, words, "levels")
    if gaps := [word for word in _WRITTEN_GAPS if word in values.levels]:
        warn(
            DataWarning,
            f"{values.label} has {gaps[0]!r}, which counts as a level. If it stands for a gap, use "
            f"replace({gaps[0]!r}, None); if not, say so with C() or a category dtype.",
        )
