"""Notice numbers and dates that were saved as text."""

import re
from typing import Any

import pandas as pd

from ..arrays import Bools
from ..errors import DataError, listing
from .labels import GAP_MARKS, check_labels
from .values import FEW_LEVELS, Coded

# A currency's sign or common name; or any three capitals, before an amount with cents.
_CURRENCY = (
    r"[A-Z]{0,3}[$\u00a2-\u00a5\u0e3f\u20a0-\u20c0]|[A-Z]{3}(?=\s*-?[\d.,' ]+[.,]\d\d$)"
    r"|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|BRL|MXN|ZAR|KRW|SGD|HKD"
    r"|(?:[Kk]r|S?Fr|Rs|Rp|RM)\.?"
)
_MEASURE = re.compile(
    rf"[<>~]?\s*[-+\u2212(]?(?:{_CURRENCY})?\s*-?(\d[\d.,'\u2019\s]*|[.,]\d+)([eE][-+]?\d+)?"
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
_WITH_UNIT = re.compile(r"[-+\u2212<>\u2264\u2265~']?\s*\d[\d.,]*\s*([^\d\s.,]\D{0,14}[23]?|,-)")
# Text of this form, such as 2024-03-31, 2024Q1 or 09:30, sorts by time if all is equally long.
_LARGEST_FIRST = re.compile(r"\d{4}([-/.: TQWM]{1,2}\d+)+|\d\d(:\d\d)+")
# No leading zero, which would make it a code.
_NUMERAL = re.compile(r"-?(0|[1-9]\d{0,17})(\.\d+)?")
_AMONG_NUMBERS = {*map(str.lower, GAP_MARKS), "-", "--", "\u2013", "\u2014"}
_TRUTHS = {"true": True, "false": False}
# Among many levels, this many are looked at, spread over all.
_CHECKED_LEVELS = 2000


def unreadable(words: list[Any]) -> Any:
    """Return the first value that does not read as a number, or else the first."""
    return words[pd.to_numeric(pd.Series(words, dtype=object), errors="coerce").isna().argmax()]


def _as_typed(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if numeral := _NUMERAL.fullmatch(value.strip()):
        return float(value) if numeral[2] else int(value)
    return _TRUTHS.get(value.strip().lower(), value)


def unmixed(series: pd.Series) -> pd.Series:
    """Read "4" as 4 and "TRUE" as True where a spreadsheet holds some cells as text, some not."""
    if series.dtype != object or not pd.api.types.infer_dtype(series).startswith("mixed"):
        return series
    cells = series.tolist()
    if not any(isinstance(cell, int | float) and cell == cell for cell in cells):
        return series
    return pd.Series(list(map(_as_typed, cells)), series.index, dtype=object, name=series.name)


def sorts_by_time(words: list[str]) -> bool:
    """Return whether the alphabet puts dates or times in their order."""
    return len(set(map(len, words))) == 1 and all(map(_LARGEST_FIRST.fullmatch, words))


def _matches(pattern: re.Pattern[str], words: list[str]) -> list[re.Match[str]]:
    return [match for word in words if (match := pattern.fullmatch(word.strip()))]


def _misread_number(words: list[str]) -> str | None:
    """Return an example that does not read as a number, if the words look like measurements."""
    numeric = [match.string for match in _matches(_MEASURE, words)]
    others = [word for word in words if not _MEASURE.fullmatch(word.strip())]
    decimals = [word for word in numeric if re.search(r"[.,]\d", word)]
    marks = [word for word in others if word.strip().lower() in _AMONG_NUMBERS]
    mostly = len(numeric) > max(1, len(others) - len(marks))
    if mostly and (len(numeric) > FEW_LEVELS or decimals or marks):
        return unreadable(marks or others or decimals + numeric)
    return None


def _misread(words: list[str]) -> tuple[str, str, str] | None:
    """Return what the words look like, an example, and the function that would read them."""
    many = max(FEW_LEVELS, len(words) / 2)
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


def _some_words(values: Coded) -> list[str]:
    return [str(level) for level in values.levels[:: len(values.levels) // _CHECKED_LEVELS + 1]]


def check_ranked(values: Coded) -> None:
    """Raise if dates that are text would be compared by the alphabet, and so wrongly."""
    dates = [word for word in _some_words(values) if reader_of(word) == "pd.to_datetime"]
    if dates and not sorts_by_time(dates):
        raise DataError(
            f"{values.label} is text, such as {dates[0]!r}, which does not sort by time. "
            "Convert it with pd.to_datetime."
        )


def check_not_measurements(values: Coded) -> None:
    """Raise if a factor looks like numbers or dates that were read as text."""
    if values.origin == "labelled":
        labels = [level for level in values.levels if isinstance(level, str)]
        raise DataError(
            f"{values.label} is categorical, but holds measurements beside {listing(labels, 3)}. "
            "Convert it with pd.to_numeric(..., errors='coerce'), which makes such labels gaps, "
            "or say that levels are meant with C()."
        )
    if values.origin != "text":
        return
    if found := _misread(_some_words(values)):
        kind, example, reader = found
        raise DataError(
            f"{values.label} is text but looks like {kind}; it holds {example!r}. Convert "
            f"it with {reader}, or say that levels are meant with C() or a category dtype."
        )


def check_factor(values: Coded, rows: Bools | None = None) -> None:
    """Check that a predictor's or an outcome's text is sound as levels, in some rows."""
    check_not_measurements(values)
    check_labels(values, rows, shown=True)
