"""A fit's own rows with some columns set to other values, and how a column moves its design."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ..adapters.encoder import ResultEncoder
from ..arrays import Bools, Floats, Ints
from ..design.changed_table import ChangedTable
from ..design.factors import LocalLevels
from ..design.matrix import INTERCEPT, Column, Piece, Rows, column_of, gather
from ..design.values import Coded, Numbers, Values
from ..errors import DataError, held_warnings
from ..groups import Groups
from ..model import Part
from .differences import Stencil
from .readers import Readers
from .responses import Derivative

#: Some columns' values, one for each group or one for each row.
Setting = Mapping[str, Values]

# Settings are encoded together up to this many rows, because a call has a cost of its own.
_STACKED_ROWS = 50_000


def _joined(values: Sequence[Any]) -> Values:
    if isinstance(values[0], Coded):
        return replace(values[0], codes=np.concatenate([own.codes for own in values]))
    return Numbers(values[0].label, [np.concatenate([own.arrays[0] for own in values])])


def _cut(column: Column, rows: slice) -> Column:
    return Column(tuple(Piece(values[rows], level) for values, level in column.pieces))


class Scenarios:
    """Encodes one part's sample again with other values."""

    def __init__(self, part: Part) -> None:
        self.design, self.table = part.design, part.design.table
        self.readers, self.groups = Readers(self.design), self.design.sample.groups

    @cached_property
    def predictors(self) -> dict[str, bool]:
        """The columns that the terms read, and whether each is used as levels."""
        used = self._moves_design if self.readers.transformed else self.readers.terms
        return {
            name: levels for name, levels in self.design.encoder.predictors.items() if used(name)
        }

    def _shuffled(self, name: str) -> Rows:
        """Encode the sample with one column's values on other rows of their groups."""
        source, order = np.arange(self.table.rows), self.groups.order
        firsts = np.zeros(len(order), dtype=bool)
        firsts[self.groups.starts[self.groups.sizes > 0]] = True
        source[order] = order[np.arange(len(order)) - ~firsts]  # each takes the one before it
        return next(self._encoded([{name: self.table.values(name).take(source)}]))

    def _moves_design(self, name: str) -> bool:
        """Whether the terms read a column that a transformer is given; it may get them all."""
        rows = self.groups.order
        return not np.allclose(
            self._shuffled(name).dense(rows), self.design.rows.dense(rows), 1e-9, 0
        )

    def moves_offset(self, name: str) -> bool:
        """Whether the offset is computed from a column."""
        offset, rows = self.design.sample.offset, self.groups.order
        if offset is None or name not in self.table.names or self._offset_is_fixed:
            return False
        values = self.table.values(name)
        if isinstance(values, Coded):
            moved: Any = self._shuffled(name).offset
        else:
            other = Numbers(name, [2 * values.arrays[0] + 1])
            moved = next(self._encoded([{name: other}])).offset
        return not np.allclose(moved[rows], offset[rows], 1e-9, 0)

    @cached_property
    def _offset_is_fixed(self) -> bool:
        """Whether no column can change the offset: there is none, or it is a bare array."""
        if self.design.sample.offset is None:
            return True
        if isinstance(self.design.encoder, ResultEncoder):
            try:
                self.design.encode(self.table.take(self.groups.order[:1]), Groups.single(1))
            except DataError:
                return True
        return False

    def seen(self, name: str) -> list[Any]:
        """Return the values that a column has in the sample."""
        return self.table.coded(name).take(self.groups.order).used()

    def _by_row(self, setting: Setting) -> dict[str, Values]:
        return {name: values.take(self.groups.codes) for name, values in setting.items()}

    def _encoded(
        self, changes: Sequence[Setting], rows: Ints | None = None, strict: bool = False
    ) -> Iterator[Rows]:
        """Encode all rows, or some, once for each change. All changes are of the same columns."""
        design = self.design
        if self._offset_is_fixed and design.sample.offset is not None:
            design = replace(design, encoder=replace(design.encoder, offsets=[]))  # type: ignore[type-var]
        size = self.table.rows if rows is None else len(rows)
        most = max(_STACKED_ROWS // max(size, 1), 1)
        for start in range(0, len(changes), most):
            own = changes[start : start + most]
            table, groups, changed = self.table, self.groups, own[0]
            if rows is not None or len(own) > 1:
                stack = np.tile(np.arange(size) if rows is None else rows, len(own))
                table, groups = table.take(stack), Groups(groups.codes[stack], groups.count)
                changed = {name: _joined([change[name] for change in own]) for name in changed}
            made = design.encode(ChangedTable(table, changed), groups, strict)
            for cut in (slice(i * size, (i + 1) * size) for i in range(len(own))):
                yield Rows(
                    [_cut(column, cut) for column in made.columns],
                    Groups(made.groups.codes[cut], groups.count),
                    None if made.offset is None else made.offset[cut],
                )

    def rows(self, settings: Sequence[Setting]) -> Iterator[Rows]:
        """Yield the sample under each setting, all of which are of the same columns.

        A row that cannot have the setting is in no group.
        """
        names, readers = list(settings[0]), self.readers
        if not names:
            yield from [self.design.rows] * len(settings)
            return
        positions = readers.columns(names)
        simple = all(readers.as_it_is_or_marked(name) and readers.alone(name) for name in names)
        if simple and self._offset_is_fixed:
            yield from self._alike(settings, positions)
            return
        step = max(_STACKED_ROWS // self.table.rows, 1)
        for start in range(0, len(settings), step):
            for made in self._encoded([self._by_row(s) for s in settings[start : start + step]]):
                yield self._with(
                    positions, [made.columns[i] for i in positions], made.groups, made.offset
                )

    def _with(
        self,
        positions: list[int],
        changed: list[Column],
        groups: Groups,
        offset: Floats | None = None,
    ) -> Rows:
        columns = list(self.design.columns)
        for position, column in zip(positions, changed, strict=True):
            columns[position] = column
        return Rows(columns, groups, self.design.sample.offset if offset is None else offset)

    def _alike(self, settings: Sequence[Setting], positions: list[int]) -> Iterator[Rows]:
        """Do as `rows` from one row a group, as the columns that change are alike in all."""
        groups = self.groups
        ids = np.flatnonzero(groups.sizes)
        changes = [{name: values.take(ids) for name, values in s.items()} for s in settings]
        for made in self._encoded(changes, groups.order[groups.starts[ids]]):
            values = np.zeros((len(positions), groups.count))
            values[:, ids] = gather([made.columns[i] for i in positions], slice(None), ids.shape)
            columns = [
                column_of(
                    own[groups.codes] if groups.count > 1 else np.broadcast_to(own, self.table.rows)
                )
                for own in values
            ]
            usable = made.groups.sizes > 0
            yield self._with(
                positions,
                columns,
                groups if made.groups.complete else groups.keeping_groups(usable),
            )

    def levels(self, name: str) -> tuple[Coded, LocalLevels]:
        """Return a column as levels, and each group's own with the model's baseline first."""
        values = self.table.values(name)
        coded = values if isinstance(values, Coded) else self.table.coded(name)
        spelled = {str(float(level)): level for level in coded.levels if type(level) is int}
        spelled |= {str(level): level for level in coded.levels}
        own = {text.replace("`", "") for text in self.readers.variables(name)}
        for label, factor in self.design.encoder.factors.items():
            if label.replace("`", "") in own and set(factor.levels) <= spelled.keys():
                order = [spelled[level] for level in factor.levels]
                if factor.baseline is not None and (factor.baseline >= 0).any():
                    order.insert(0, order.pop(factor.baseline[factor.baseline >= 0].min()))
                coded = coded.on_levels(list(dict.fromkeys([*order, *coded.levels])))
                break
        # A gap that the formula or a transformer fills is no level.
        groups = self.groups if coded.gaps is None else self.groups.keeping(~coded.gaps)
        return coded, LocalLevels.learn(coded, groups, fixed=True)

    def derivative(self, name: str, setting: Setting) -> tuple[Derivative, Bools]:
        """Return the slopes of the design in a column, and the groups in which it has none."""
        readers, nowhere = self.readers, np.zeros(self.groups.count, dtype=bool)
        positions = readers.columns([name])
        if readers.as_it_is(name) and not self.moves_offset(name):
            columns = [INTERCEPT] * len(positions)
            if not readers.alone(name):  # a product is linear in each of its variables
                ones = Numbers(name, [np.ones(self.groups.count)])
                made = next(self.rows([{**setting, name: ones}]))
                columns = [made.columns[i] for i in positions]
            return Derivative(positions, columns), nowhere
        try:
            with held_warnings():
                return self._by_differences(name, self._by_row(setting), positions)
        except DataError:
            if not readers.transformed:
                raise
            return Derivative([], []), ~nowhere  # the transformer takes the numbers as levels

    def _by_differences(
        self, name: str, changed: Setting, positions: list[int]
    ) -> tuple[Derivative, Bools]:
        groups, fitted = self.groups, self.table.numbers(name)
        x = fitted.arrays[0]
        if fitted.gaps is not None:  # the formula or a transformer fills any that are in the sample
            x = np.where(fitted.gaps, groups.spread(groups.keeping(~fitted.gaps).mean(x)), x)
        stencil = Stencil(changed[name].arrays[0] if name in changed else x, x, groups)  # type: ignore[union-attr]
        changes = [{**changed, name: Numbers(name, [at])} for at in stencil.points]
        points = list(self._encoded(changes, strict=self.readers.transformed))
        usable = np.logical_and.reduce([rows.groups.member for rows in points])
        slopes, moved = {}, np.zeros(groups.count, dtype=bool)
        for i in [*positions, None] if points[0].offset is not None else positions:
            if i is None:
                values: Any = [rows.offset for rows in points]
            else:
                values = gather([rows.columns[i] for rows in points], slice(None), x.shape)
            slope = np.where(usable, stencil.slope(*values), np.nan)
            if (some := groups.any(slope != 0)).any():
                slopes[i], moved = slope, moved | some
        offset = slopes.pop(None, None)
        return Derivative(list(slopes), list(map(column_of, slopes.values())), offset), ~moved  # type: ignore[arg-type]
