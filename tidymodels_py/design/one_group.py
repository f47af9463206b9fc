"""Cut one group's design out of a batch's, so that it holds nothing of the other groups."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np

from ..arrays import Array, Floats
from ..data.grouping import Grouped
from ..data.table import GroupTable
from ..groups import Groups
from .design import Design, Encoder, Sample
from .factors import Coding, LocalLevels
from .imputation import Filling
from .matrix import Column, Multiplicand
from .preparation import Preparation, PreparedEncoder
from .term_columns import FormulaEncoder, Use
from .variables import Memory


def _of_group(values: Any, group: int) -> Any:
    """Cut an array that has a row for each group, or one for all."""
    return values if values is None or len(values) == 1 else values[[group]]


def _entry(by_group: dict[int, Any], group: int) -> dict[int, Any]:
    return {0: by_group[group]} if group in by_group else {}


def _levels(local: LocalLevels, group: int) -> LocalLevels:
    return replace(local, table=_of_group(local.table, group))


def _coding(coding: Coding, group: int) -> Coding:
    own = copy.copy(coding)
    own.local, own.slots = _levels(coding.local, group), _of_group(coding.slots, group)
    if coding.matrices is not None:
        own.matrices = coding.matrices[_of_group(coding.pattern, group)]
        own.pattern = np.zeros(1, dtype=np.intp)
    return own


def _state(learned: Any, group: int) -> Any:
    """Cut what a term learned for all groups at once: arrays by group, in any containers."""
    if isinstance(learned, dict):
        return {key: _state(value, group) for key, value in learned.items()}
    if isinstance(learned, list | tuple):
        return [_state(value, group) for value in learned]
    return learned[[group]] if isinstance(learned, np.ndarray) else learned


def _memory(memory: Memory, per_group: bool, group: int) -> Memory:
    states = _entry(memory.states, group) if per_group else _state(memory.states, group)
    return Memory(states, _entry(memory.failures, group))


def _preparation(whole: Preparation, group: int, table: GroupTable) -> Preparation:
    fillings = {n: Filling(f.values.take(np.array([group]))) for n, f in whole.fillings.items()}
    if (step := whole.preprocessor) is not None:
        step = replace(step, fitted=_entry(step.fitted, group), failures={})
    filled, data = (GroupTable(own, table.positions) for own in (whole.filled, whole.data.table))
    return Preparation(fillings, step, filled, Grouped.whole(data))


def _encoder(whole: Encoder, group: int, table: GroupTable) -> Encoder:
    if isinstance(whole, PreparedEncoder):
        inner = _encoder(whole.inner, group, table)
        return PreparedEncoder(inner, _preparation(whole.preparation, group, table))
    assert isinstance(whole, FormulaEncoder)
    codings = {use.coding for uses in whole.terms for use in uses}
    cut = {coding: coding and _coding(coding, group) for coding in codings}
    return replace(
        whole,
        terms=[tuple(Use(use.variable, cut[use.coding]) for use in uses) for uses in whole.terms],
        memories={v: _memory(m, v.program.per_group, group) for v, m in whole.memories.items()},
        table=table if whole.table is table.source else GroupTable(whole.table, table.positions),
    )


def one_group(design: Design, group: int, table: GroupTable) -> Design:
    """Return the design of one group, given the table of its rows."""
    taken: dict[int, Floats] = {}  # the columns of a factor share its codes

    def of_rows(values: Array | None) -> Any:
        return None if values is None else taken.setdefault(id(values), values[table.positions])

    def column(whole: Column) -> Column:
        pieces = tuple(Multiplicand(of_rows(values), level) for values, level in whole.pieces)
        return Column(pieces) if pieces else whole

    old, local = design.sample, design.outcome.local
    groups = Groups.single(table.rows).keeping(of_rows(old.groups.member))
    per_row = map(of_rows, (old.weights, old.offset, old.trials, old.counts))
    local = local and _levels(local, group)
    return replace(
        design,
        table=table,
        sample=Sample(groups, *per_row, failure=_of_group(old.failure, group)),  # type: ignore[misc]
        outcome=replace(design.outcome, values=of_rows(design.outcome.values), local=local),
        columns=[column(whole) for whole in design.columns],
        slots=_of_group(design.slots, group),
        encoder=_encoder(design.encoder, group, table),
        changed=[(message, _of_group(where, group)) for message, where in design.changed],
    )
