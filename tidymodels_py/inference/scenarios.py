"""A fit's own rows with some columns set to other values, and how a variable moves its design."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ..adapters.encoder import ResultEncoder
from ..adapters.specs import clean_name
from ..arrays import Bools, Floats
from ..design.changed_table import ChangedTable
from ..design.factors import LocalLevels
from ..design.matrix import INTERCEPT, Column, Piece, Rows, column_of, gather
from ..design.values import Coded, Numbers, Values
from ..errors import DataError
from ..formula.tokens import quote
from ..groups import Groups
from ..model import Part
from .differences import Stencil
from .responses import Derivative

_MARKED = r"(?:C|factor|as[._]factor|relevel)\((?:{})(?:,.*)?\)"


class Scenarios:
    """Encodes one part's rows again with other values. A setting has one value for each group."""

    def __init__(self, part: Part) -> None:
        self.design, self.table = part.design, part.design.table
        self.groups = self.design.sample.groups
        self.predictors = self.design.encoder.predictors

    @cached_property
    def _transformed(self) -> bool:
        """Whether a transformer stands between the columns and the terms."""
        encoder: Any = self.design.encoder
        return bool(getattr(getattr(encoder, "batch", encoder), "transformed", None))

    @cached_property
    def _offset_is_fixed(self) -> bool:
        """Whether the offset is no column's, as a statsmodels model's may be."""
        if self.design.sample.offset is None or not isinstance(self.design.encoder, ResultEncoder):
            return False
        try:
            self.design.encode(self.table.take(self.groups.order[:1]), Groups.single(1))
        except DataError:
            return True
        return False

    def _uses(self, name: str) -> dict[int, list[str]]:
        """Return the terms that may read a column, each with the variables that may."""
        word = re.compile(rf"(?<![\w.]){re.escape(name)}(?!\w)|{re.escape(quote(name))}(?<=`)")
        uses = {}
        for position, term in enumerate(self.design.terms):
            texts = (clean_name(text) for text in term.variables)
            if own := [text for text in texts if self._transformed or word.search(text)]:
                uses[position] = own
        return uses

    def _positions(self, terms: Any) -> list[int]:
        return np.flatnonzero(np.isin(self.design.term_of_column, list(terms))).tolist()

    def _is_simple(self, name: str, marked: bool = False) -> bool:
        """Whether a column is read only as it is or, if `marked`, as levels, and by no offset."""
        pattern = "|".join(map(re.escape, (name, quote(name))))
        pattern = f"{pattern}|{_MARKED.format(pattern)}" if marked else pattern
        texts = (text for own in self._uses(name).values() for text in own)
        steady = self.design.sample.offset is None or self._offset_is_fixed or marked
        return steady and not self._transformed and all(re.fullmatch(pattern, t) for t in texts)

    def _is_alone(self, name: str) -> bool:
        return all(len(self.design.terms[term].variables) == 1 for term in self._uses(name))

    def only_as_levels(self, name: str) -> bool:
        """Whether the terms know a column only by the levels that it had."""
        return self.predictors[name] and self._is_simple(name, marked=True)

    def seen(self, name: str) -> list[Any]:
        """Return the values that a column has in the sample."""
        return self.table.coded(name).take(self.groups.order).used()

    def moves_offset(self, name: str) -> bool:
        """Whether the offset is computed from a column."""
        if self.design.sample.offset is None or name not in self.table.names:
            return False
        values = self.table.values(name)
        if isinstance(values, Coded):
            return False
        moved = self.encode({name: Numbers(name, [2 * values.arrays[0] + 1])}).offset
        rows = self.groups.order
        return moved is not None and not np.allclose(moved[rows], self.design.sample.offset[rows])

    def by_row(self, setting: Mapping[str, Values]) -> dict[str, Values]:
        """Give each row its group's values."""
        return {name: values.take(self.groups.codes) for name, values in setting.items()}

    def encode(self, changed: Mapping[str, Values], strict: bool = False) -> Rows:
        """Encode the sample with some columns replaced. `strict` refuses an unseen level."""
        return self._encode(ChangedTable(self.table, changed), self.groups, strict)

    def _encode(self, table: Any, groups: Groups, strict: bool) -> Rows:
        design = self.design
        if not self._offset_is_fixed:
            return design.encode(table, groups, strict)
        design = replace(design, encoder=replace(design.encoder, offsets=[]))  # type: ignore[type-var]
        return replace(design.encode(table, groups, strict), offset=design.sample.offset)

    def rows(self, setting: Mapping[str, Values]) -> Rows:
        """Return the sample's rows under a setting. Those that it cannot have are in no group."""
        design = self.design
        if not setting:
            return design.rows
        easy = (
            name in self.predictors
            and self._is_simple(name, self.predictors[name])
            and self._is_alone(name)
            for name in setting
        )
        if not all(easy) or design.sample.offset is not None:
            return self.encode(self.by_row(setting))
        # The columns that change are the same in all rows of a group, so one row tells them.
        ids = np.flatnonzero(self.groups.sizes)
        first = self.table.take(self.groups.order[self.groups.starts[ids]])
        changed = {name: values.take(ids) for name, values in setting.items()}
        few = self._encode(ChangedTable(first, changed), Groups(ids, self.groups.count), False)
        columns, usable = list(design.columns), few.groups.sizes > 0
        positions = self._positions(term for name in setting for term in self._uses(name))
        values = np.zeros((len(positions), self.groups.count))
        values[:, ids] = gather([few.columns[i] for i in positions], slice(None), ids.shape)
        for position, own in zip(positions, values, strict=True):
            columns[position] = self._constant(own)
        return Rows(
            columns, self.groups if usable[ids].all() else self.groups.keeping_groups(usable)
        )

    def _constant(self, values: Floats) -> Column:
        """Return the column that has one value in each group."""
        if (values == values[0]).all():
            return Column((Piece(np.broadcast_to(values[0], self.table.rows)),))
        return column_of(values[self.groups.codes])

    def levels(self, name: str) -> tuple[Coded, LocalLevels]:
        """Return a column as levels, and each group's own with its baseline first."""
        values = self.table.values(name)
        coded = values if isinstance(values, Coded) else self.table.coded(name)
        spelled = {str(level): level for level in coded.levels}
        spelled |= {str(float(v)): v for v in coded.levels if type(v) is int}
        own = {text for texts in self._uses(name).values() for text in texts}
        for label, factor in self.design.encoder.factors.items():
            if label in {t.replace("`", "") for t in own} and set(factor.levels) <= spelled.keys():
                order = [spelled[level] for level in factor.levels]
                if factor.baseline is not None and (factor.baseline >= 0).any():
                    order.insert(0, order.pop(factor.baseline[factor.baseline >= 0].min()))
                if len(order) >= len(self.seen(name)):
                    coded = coded.on_levels(list(dict.fromkeys([*order, *coded.levels])))
                    break
        # A gap that the formula or a transformer fills is no level.
        groups = self.groups if coded.gaps is None else self.groups.keeping(~coded.gaps)
        return coded, LocalLevels.learn(coded, groups, fixed=True)

    def derivative(self, name: str, setting: Mapping[str, Values]) -> tuple[Derivative, Bools]:
        """Return the slopes of the design in a column, and the groups in which it has none."""
        positions = self._positions(self._uses(name))
        if self._is_simple(name):
            columns = [INTERCEPT] * len(positions)
            if not self._is_alone(name):  # a product is linear in each of its variables
                ones = Numbers(name, [np.ones(self.table.rows)])
                encoded = self.encode(self.by_row(setting) | {name: ones}).columns
                columns = [encoded[i] for i in positions]
            return Derivative(positions, columns), np.zeros(self.groups.count, dtype=bool)

        changed, fitted = self.by_row(setting), self.table.numbers(name).arrays[0]
        x = changed[name].arrays[0] if name in changed else fitted  # type: ignore[union-attr]
        stencil = Stencil(x, fitted, self.groups)
        points = [self.encode(changed | {name: Numbers(name, [at])}) for at in stencil.points]
        usable = np.logical_and.reduce([rows.groups.member for rows in points])

        def slope(values: Any) -> Floats:
            return np.where(usable, stencil.slope(*values), np.nan)

        slopes, moved = {}, np.zeros(self.groups.count, dtype=bool)
        for i in positions:
            own = slope(gather([rows.columns[i] for rows in points], slice(None), x.shape))
            if (some := self.groups.any(own != 0)).any():
                slopes[i], moved = column_of(own), moved | some
        offset = None
        if points[0].offset is not None:
            offset = slope([rows.offset for rows in points])
            moved |= self.groups.any(offset != 0)
        return Derivative(list(slopes), list(slopes.values()), offset), ~moved
