"""A fit's sample as it would be with some columns set to given values."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import Floats
from ..design.factors import LocalLevels
from ..design.matrix import Column, Rows, column_of, gather
from ..design.values import Coded, Values
from ..model import Part
from .readers import Readers
from .reencoding import STACKED_ROWS, Reencoder, Setting


class Scenarios(Reencoder):
    """One part's sample under settings, each of which has one value for each group."""

    def __init__(self, part: Part) -> None:
        super().__init__(part.design)
        self.readers = Readers(self.design)

    @cached_property
    def predictors(self) -> dict[str, bool]:
        """The columns that the terms read, and whether each is used as levels."""
        used = self.moves_design if self.readers.transformed else self.readers.terms
        known = self.design.encoder.predictors
        return {name: levels for name, levels in known.items() if used(name)}

    def seen(self, name: str) -> list[Any]:
        """Return the values that a column has in the sample."""
        return self.table.coded(name).take(self.groups.order).used()

    def by_row(self, setting: Setting) -> dict[str, Values]:
        """Give each row its group's values."""
        return {name: values.take(self.groups.codes) for name, values in setting.items()}

    def rows(self, settings: Sequence[Setting]) -> Iterator[Rows]:
        """Yield the sample under each setting, all of which are of the same columns.

        A row that cannot have the setting is in no group.
        """
        names, readers, design = list(settings[0]), self.readers, self.design
        if not names or not self.groups.sizes.any():
            yield from [design.rows] * len(settings)
            return
        positions = readers.columns(names)
        simple = all(readers.as_it_is_or_marked(name) and readers.alone(name) for name in names)
        encode = self._by_group if simple and self.offset_is_fixed else self._by_rows
        for made in encode(settings, positions):
            changed = dict(zip(positions, made.columns, strict=True))
            columns = [changed.get(i, column) for i, column in enumerate(design.columns)]
            yield Rows(
                columns, made.groups, design.sample.offset if self.offset_is_fixed else made.offset
            )

    def _by_rows(self, settings: Sequence[Setting], positions: list[int]) -> Iterator[Rows]:
        step = max(STACKED_ROWS // self.table.rows, 1)
        for start in range(0, len(settings), step):
            yield from self.encoded(
                list(map(self.by_row, settings[start : start + step])), positions
            )

    def _by_group(self, settings: Sequence[Setting], positions: list[int]) -> Iterator[Rows]:
        """Encode one row a group, as the columns that change are alike in all its rows."""
        groups = self.groups
        ids = np.flatnonzero(groups.sizes)
        changes = [{name: values.take(ids) for name, values in s.items()} for s in settings]
        for made in self.encoded(changes, positions, groups.order[groups.starts[ids]]):
            values = np.zeros((len(positions), groups.count))
            values[:, ids] = gather(made.columns, slice(None), ids.shape)
            usable = (
                groups if made.groups.complete else groups.keeping_groups(made.groups.sizes > 0)
            )
            yield Rows([self._spread(own, own[ids]) for own in values], usable)

    def _spread(self, values: Floats, used: Floats) -> Column:
        """Return the column of each row's group's value, which takes no memory if all agree."""
        if (used == used[0]).all():
            return column_of(np.broadcast_to(used[0], self.table.rows))
        return column_of(values[self.groups.codes])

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
