"""Encode a fit's own rows again, with other values in some columns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ..adapters.statsmodels.encoder import ResultEncoder
from ..arrays import Ints
from ..data.changed_table import ChangedTable
from ..data.values import Coded, Numbers, Values
from ..design.design import Design
from ..design.matrix import Column, Multiplicand, Rows, gather
from ..errors import DataError
from ..groups import Groups

#: Some columns' values, one for each group or one for each row.
Setting = Mapping[str, Values]

#: Settings are encoded together up to this many rows, because a call has a cost of its own.
STACKED_ROWS = 50_000


def _joined(values: Sequence[Any]) -> Values:
    if isinstance(values[0], Coded):
        return replace(values[0], codes=np.concatenate([own.codes for own in values]))
    return Numbers(values[0].label, [np.concatenate([own.arrays[0] for own in values])])


def _cut(column: Column, rows: slice) -> Column:
    return Column(tuple(Multiplicand(values[rows], level) for values, level in column.pieces))


class Reencoder:
    """Computes some of a design's columns, and its offset, on changed copies of its table."""

    def __init__(self, design: Design) -> None:
        self.design, self.table, self.groups = design, design.table, design.sample.groups

    @cached_property
    def offset_is_fixed(self) -> bool:
        """Whether no column can change the offset: there is none, or it is a bare array."""
        if self.design.sample.offset is None:
            return True
        if isinstance(self.design.encoder, ResultEncoder):
            try:
                self.design.encode(self.table.take(self.groups.order[:1]), Groups.single(1))
            except DataError:
                return True
        return False

    def _design(self, columns: list[int]) -> Design:
        """Return a design that encodes only these columns."""
        design, encoder = self.design, self.design.encoder
        kept = columns if design.kept is None else [design.kept[i] for i in columns]
        if isinstance(encoder, ResultEncoder):
            encoder = replace(encoder, offsets=[]) if self.offset_is_fixed else encoder
            if (narrow := encoder.of_columns(kept)) is not None:
                return replace(design, encoder=narrow, kept=None)
        return replace(design, encoder=encoder, kept=kept)

    def stacks(
        self,
        changes: Sequence[Setting],
        columns: list[int],
        rows: Ints | None = None,
        strict: bool = False,
    ) -> Iterator[tuple[Rows, list[slice]]]:
        """Encode all rows, or some, for several changes at a time; each has a slice of the result.

        All changes are of the same columns.
        """
        design, size = self._design(columns), self.table.rows if rows is None else len(rows)
        most = max(STACKED_ROWS // max(size, 1), 1)
        for start in range(0, len(changes), most):
            own = changes[start : start + most]
            table, groups, changed = self.table, self.groups, own[0]
            if rows is not None or len(own) > 1:
                stack = np.tile(np.arange(size) if rows is None else rows, len(own))
                table, groups = table.take(stack), Groups(groups.codes[stack], groups.count)
                changed = {name: _joined([change[name] for change in own]) for name in changed}
            made = design.encode(ChangedTable(table, changed), groups, strict)
            yield made, [slice(i * size, (i + 1) * size) for i in range(len(own))]

    def encoded(
        self, changes: Sequence[Setting], columns: list[int], strict: bool = False
    ) -> Iterator[Rows]:
        """Encode all rows once for each change."""
        for made, cuts in self.stacks(changes, columns, strict=strict):
            for cut in cuts:
                yield Rows(
                    [_cut(column, cut) for column in made.columns],
                    Groups(made.groups.codes[cut], made.groups.count),
                    None if made.offset is None else made.offset[cut],
                )

    def _disturbed(self, name: str, columns: list[int]) -> Rows:
        """Encode the sample with each row's value of a column taken from the row before."""
        source, order = np.arange(self.table.rows), self.groups.order
        later = np.append(False, np.diff(self.groups.codes[order]) == 0)[: len(order)]
        source[order] = order[np.arange(len(order)) - later]
        return next(self.encoded([{name: self.table.values(name).take(source)}], columns))

    def moves_design(self, name: str) -> bool:
        """Whether the terms read a column that a transformer is given; it may get them all."""
        rows, columns = self.groups.order, self.design.columns
        moved = self._disturbed(name, list(range(len(columns)))).columns
        pairs = (gather(list(pair), rows, rows.shape) for pair in zip(moved, columns, strict=True))
        return not all(np.allclose(new, old, 1e-9, 0) for new, old in pairs)

    def moves_offset(self, name: str) -> bool:
        """Whether the offset is computed from a column."""
        if self.offset_is_fixed or name not in self.table.names:
            return False
        values, rows = self.table.values(name), self.groups.order
        if isinstance(values, Coded):
            moved: Any = self._disturbed(name, []).offset
        else:
            moved = next(
                self.encoded([{name: Numbers(name, [2 * values.arrays[0] + 1])}], [])
            ).offset
        return not np.allclose(moved[rows], self.design.sample.offset[rows], 1e-9, 0)  # type: ignore[index]
