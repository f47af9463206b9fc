"""The two forms that a column or an expression takes: numbers, or codes of levels."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ..arrays import Array, Bools, Floats, Ints
from ..errors import DataError, listing
from ..formula.operators import as_number

#: Up to this many values that look like numbers or dates may well be meant as levels.
FEW_LEVELS = 12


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
    low, width = int(low), int(high - low) + 1
    codes -= low
    occurs = np.bincount(codes) > 0 if width > 2 else np.ones(width, dtype=bool)  # both ends do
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
    return len(numbers) > words and (len(numbers) > FEW_LEVELS or fractions > 1)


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
