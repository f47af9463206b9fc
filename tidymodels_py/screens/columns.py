"""The columns of a screen, read many at a time, and the stand-ins that a template has for them."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Bools, Floats, Ints
from ..data.table import Table, TakenTable
from ..data.values import Numbers, Values
from ..errors import DataError
from ..fit_arrays import FitArrays
from ..fitting.templates import Templates, literal

#: A template is planned once, with a column of such a name in each slot.
STAND_IN = re.compile(r"_each_slot_(\d+)_")
# From here on, a float no longer tells neighbouring whole numbers apart.
_FIRST_ROUNDED = 2.0**53


class ScreenColumns:
    """The columns for each slot. A combination is known by its number, as in `Templates`."""

    def __init__(self, templates: Templates, table: Table) -> None:
        self.table, self.shape = table, templates.shape
        self.names = [np.array(list(map(str, own)), object) for own in templates.each.values()]
        self.stand_ins = [f"_each_slot_{slot}_" for slot in range(len(self.shape))]
        dtypes = table.frame.dtypes.tolist()
        texts = pd.Index(list(map(str, table.frame.columns.tolist())), dtype=object)
        plain = np.array([dtype.kind in "fiu" for dtype in dtypes], dtype=bool)
        plain &= ~texts.duplicated(keep=False) & (texts != "Intercept")
        places = np.append(np.flatnonzero(plain), -1)
        #: Where each column is in the frame, or -1 if it does not hold plain numbers.
        self.places = [places[texts[plain].get_indexer(names)] for names in self.names]
        self._nullable = not all(isinstance(dtype, np.dtype) for dtype in dtypes)
        varying = {name for names in self.names for name in names.tolist()}
        self._others = {k: v for k, v in table.names.items() if k not in varying}

    def _chosen(self, of_slots: Sequence[Any], combinations: Ints) -> list[Any]:
        choices = np.unravel_index(combinations, self.shape)
        return [own[choice] for own, choice in zip(of_slots, choices, strict=True)]

    def plain(self, combinations: Ints, mentioned: set[str]) -> Bools:
        """Return whether each combination is of numbers, none of which its formula has twice."""
        places = np.sort(self._chosen(self.places, combinations), axis=0)
        twice = [pd.Index(names).isin(mentioned) for names in self.names]
        distinct = (np.diff(places, axis=0) > 0).all(axis=0)
        return (places[0] >= 0) & distinct & ~np.any(self._chosen(twice, combinations), axis=0)

    def values(self, combinations: Ints) -> list[Floats]:
        """Return the (combinations, rows) values of each slot."""
        gaps: dict[str, Any] = {"na_value": np.nan} if self._nullable else {}
        values = []
        for places in self._chosen(self.places, combinations):
            which, distinct = pd.factorize(places)
            read = self.table.frame.take(distinct, axis=1).to_numpy(dtype=float, **gaps).T
            values.append(np.ascontiguousarray(read) if len(read) == len(which) else read[which])
        return values

    def table_with(self, rows: Ints, values: Sequence[Floats], mentioned: set[str]) -> Table:
        """Return some rows of the table, with these values as the stand-ins."""
        names = self._others | {k: self.table.names[k] for k in mentioned & self.table.names.keys()}
        return _WithStandIns(
            self.table, rows, names, dict(zip(self.stand_ins, values, strict=True))
        )

    def renamed(self, fits: FitArrays, combinations: Ints) -> FitArrays:
        """Name the terms of fits, equally many for each combination, after their own columns."""
        varying = [i for i, name in enumerate(fits.names) if STAND_IN.search(name)]
        patterns = [STAND_IN.sub(r"{\1}", literal(fits.names[i])) for i in varying]
        chosen = zip(*(own.tolist() for own in self._chosen(self.names, combinations)), strict=True)
        names = [pattern.format(*own) for own in chosen for pattern in patterns]
        rank = np.full(len(fits.names) + 1, -1)
        rank[varying] = np.arange(len(varying))
        own = np.arange(len(combinations)).repeat(len(fits) // len(combinations))[:, None]
        moved = len(fits.names) + own * len(varying) + rank[fits.term]
        term = np.where(rank[fits.term] < 0, fits.term, moved)
        return replace(fits, names=[*fits.names, *names], term=term)


class _WithStandIns(TakenTable):
    """Rows of a table, and further columns of numbers."""

    def __init__(
        self, source: Table, rows: Ints, names: dict[str, Any], added: dict[str, Floats]
    ) -> None:
        super().__init__(source, rows)
        self.added, self.fixed = added, source.fixed
        self.names = names | {name: name for name in added}

    def series(self, name: str) -> pd.Series:
        if name not in self.added:
            return super().series(name)
        # Levels and expressions need every digit, as of 64-bit identifiers. After this error the
        # formulas are fitted one by one, on the columns themselves.
        if (np.abs(self.added[name]) >= _FIRST_ROUNDED).any():
            raise DataError("A screened column has whole numbers too large for floats.")
        return pd.Series(self.added[name], copy=False)

    def _convert(self, name: str, as_levels: bool) -> Values:
        if name not in self.added:
            return super()._convert(name, as_levels)
        return Table._convert(self, name, True) if as_levels else Numbers(name, [self.added[name]])
