"""A fit's sample as it would be with some columns set to given values."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats, Ints, distinct_rows
from ..data.table import Table
from ..data.values import Coded, Numbers, Values
from ..design.factors import LocalLevels
from ..design.matrix import Column, Multiplicand, Rows, gather
from ..errors import NotFoundError, suggestion
from ..fitting.fitted import FormulaFits
from ..groups import Groups
from .fitted_means import ZERO
from .reencoding import STACKED_ROWS, Reencoder, Setting
from .term_inputs import TermInputs


def _spread(values: Floats, ids: Ints, cells: Groups) -> Multiplicand:
    """Give each row its cell's value, in little memory: a wide factor has many such columns."""
    if (values == values[0]).all():
        return Multiplicand(np.broadcast_to(values[0], cells.codes.shape))
    whole = np.zeros(cells.count, dtype=bool if (values * (1 - values) == 0).all() else float)
    whole[ids] = values
    return Multiplicand(whole[cells.codes])


def _crossed(groups: Groups, keys: list[Ints]) -> Groups:
    """Divide each group by the codes of some factors."""
    if not keys:
        return groups
    members, cell = groups.order, np.full(len(groups.codes), -1)
    cell[members] = distinct_rows(np.array([groups.codes, *keys])[:, members].T)[1]
    return Groups(cell, int(cell.max()) + 1)


class Scenarios(Reencoder):
    """One formula's sample under settings, each of which has one value for each group."""

    def __init__(self, fitted: FormulaFits) -> None:
        super().__init__(fitted.design)
        self.inputs, self.offset = TermInputs(self.design), fitted.estimator.offset

    @cached_property
    def predictors(self) -> dict[str, bool]:
        """The columns that the terms read, and whether each is used as levels."""
        used = self.moves_design if self.inputs.transformed else self.inputs.terms
        known = self.design.encoder.predictors
        return {name: levels for name, levels in known.items() if used(name)}

    def reads(self, name: str, in_offset: bool) -> bool:
        """Return whether the terms read a column, or with `in_offset` the offset does."""
        return name in self.predictors or (in_offset and self.moves_offset(name))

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
        names, inputs, design = list(settings[0]), self.inputs, self.design
        if not names or not self.groups.sizes.any():
            yield from [design.rows] * len(settings)
            return
        positions = inputs.columns(names)
        products = inputs.multiplied(positions, self.predictors) if self.offset_is_fixed else None
        for made in (
            self._by_rows(settings, positions)
            if products is None
            else self._by_cells(settings, positions, products)
        ):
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

    def _by_cells(
        self, settings: Sequence[Setting], positions: list[int], products: list[list[str]]
    ) -> Iterator[Rows]:
        """Encode one row for each combination of group and levels; numbers only multiply it."""
        groups, table = self.groups, self.table
        others = {name for own in products for name in own} - set(settings[0])
        numbers = {
            name: table.numbers(name).arrays[0] for name in others if not self.predictors[name]
        }
        keys = [table.coded(name).codes for name in others - numbers.keys()]
        cells = _crossed(groups, keys)
        ids = np.flatnonzero(cells.sizes)
        first = cells.order[cells.starts[ids]]
        ones: Setting = {name: Numbers(name, [np.ones(len(ids))]) for name in numbers}
        changes = [
            {**ones, **{name: values.take(groups.codes[first]) for name, values in setting.items()}}
            for setting in settings
        ]
        for made, cuts in self.stacks(changes, positions, first):
            for cut in cuts:
                columns, usable = [ZERO] * len(products), np.zeros(cells.count, dtype=bool)
                values = gather(made.columns, cut, ids.shape)
                for i in np.flatnonzero(values.any(axis=1)).tolist():
                    factors = (
                        Multiplicand(numbers[name]) for name in products[i] if name in numbers
                    )
                    columns[i] = Column((_spread(values[i], ids, cells), *factors))
                usable[ids] = known = made.groups.member[cut]
                yield Rows(columns, groups if known.all() else groups.keeping(usable[cells.codes]))

    def has_levels(self, name: str) -> bool:
        """Return whether a column is used as levels, or is a number with only two values."""
        if self.predictors[name]:
            return True
        values = self.table.numbers(name).arrays[0][self.groups.order]
        return len(pd.unique(values[~np.isnan(values)])) <= 2

    def at_levels(self, name: str, coded: Coded, codes: Ints) -> Values:
        """Return some of the `levels` of a column, as the values that the design reads."""
        if isinstance(self.table.values(name), Coded):
            return replace(coded, codes=codes)
        levels = Table(pd.DataFrame({name: pd.Series(coded.levels, dtype=object)}))
        return levels.numbers(name).take(codes)

    def levels(self, name: str, rows: Groups | None = None) -> tuple[Coded, LocalLevels]:
        """Return a column as levels, and each group's own with the model's baseline first.

        They are those of the sample, or of some of its `rows`.
        """
        values = self.table.values(name)
        coded = values if isinstance(values, Coded) else self.table.coded(name)
        spelled = {str(float(level)): level for level in coded.levels if type(level) is int}
        spelled |= {str(level): level for level in coded.levels}
        own = {text.replace("`", "") for text in self.inputs.variables(name)}
        for label, factor in self.design.encoder.factors.items():
            if label.replace("`", "") in own and set(factor.levels) <= spelled.keys():
                order = [spelled[level] for level in factor.levels]
                if factor.baseline is not None and (factor.baseline >= 0).any():
                    order.insert(0, order.pop(factor.baseline[factor.baseline >= 0].min()))
                coded = coded.on_levels(list(dict.fromkeys([*order, *coded.levels])))
                break
        # A gap that the formula or a transformer fills is no level.
        rows = self.groups if rows is None else rows
        groups = rows if coded.gaps is None else rows.keeping(~coded.gaps)
        return coded, LocalLevels.learn(coded, groups, fixed=True)


def no_predictor(argument: str, name: Any, scenarios: Sequence[Scenarios]) -> NotFoundError:
    """Return the error for an argument that names a column which no formula reads."""
    known = dict.fromkeys(column for own in scenarios for column in own.predictors)
    return NotFoundError(
        f"{argument} names {name!r}, which is not a column that the model predicts from. "
        f"{suggestion(name, known)}"
    )
