"""Cut one group's design out of a batch's."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..arrays import Floats
from ..groups import Groups
from .design import Design, Encoder, Factor, Sample
from .matrix import Column, Piece, Rows
from .table import Table, TakenTable


@dataclass(eq=False)
class _GroupEncoder:
    """Sends every new row to one group of a batch's encoder."""

    batch: Encoder
    group: int
    count: int

    @property
    def factors(self) -> dict[str, Factor]:
        return {
            label: Factor(levels, base if base is None or len(base) == 1 else base[[self.group]])
            for label, (levels, base) in self.batch.factors.items()
        }

    @property
    def predictors(self) -> dict[str, bool]:
        return self.batch.predictors

    def _in_batch(self, groups: Groups) -> Groups:
        return Groups(np.where(groups.member, self.group, -1), self.count)

    def encode(self, table: Table, groups: Groups, strict: bool) -> Rows:
        rows = self.batch.encode(table, self._in_batch(groups), strict)
        return replace(rows, groups=groups.keeping(rows.groups.member))

    def outcome(self, table: Table, groups: Groups) -> Floats | None:
        return self.batch.outcome(table, self._in_batch(groups))


def one_group(design: Design, group: int, table: TakenTable) -> Design:
    """Return the design of one group, given the table of its rows."""

    def of_rows(values: Floats | None) -> Any:
        return None if values is None else values[table.positions]

    def of_group(values: Floats | None) -> Any:
        return values if values is None or len(values) == 1 else values[[group]]

    def column(whole: Column) -> Column:
        pieces = tuple(Piece(of_rows(values), level) for values, level in whole.pieces)
        return Column(pieces) if pieces else whole

    old, local = design.sample, design.outcome.local
    groups = Groups.single(table.rows).keeping(of_rows(old.groups.member))
    per_row = map(of_rows, (old.weights, old.offset, old.trials, old.counts))
    if local is not None:
        local = replace(local, table=of_group(local.table))
    return replace(
        design,
        table=table,
        sample=Sample(groups, *per_row, failure=of_group(old.failure)),  # type: ignore[misc]
        outcome=replace(design.outcome, values=of_rows(design.outcome.values), local=local),
        columns=[column(whole) for whole in design.columns],
        slots=of_group(design.slots),
        encoder=_GroupEncoder(design.encoder, group, old.groups.count),
        changed=[(message, of_group(where)) for message, where in design.changed],
    )
