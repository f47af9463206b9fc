"""Cut some groups' design out of a batch's, so that it holds nothing of the other groups."""

import copy
import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from ..arrays import Array, Floats, Ints
from ..data.grouping import Grouped
from ..data.table import GroupTable, Table
from .design import Design, Encoder, Sample
from .factors import Coding, LocalLevels
from .imputation import Filling
from .matrix import Column, Multiplicand
from .parts import Columns, Parts
from .preparation import Preparation, PreparedEncoder
from .term_columns import FormulaEncoder, Use
from .variables import Memory

C = TypeVar("C", bound=Columns)


def _of_groups(values: Any, groups: Ints) -> Any:
    """Cut an array that has a row for each group, or one for all."""
    return values if values is None or len(values) == 1 else values[groups]


def _entry(by_group: dict[int, Any], groups: Ints) -> dict[int, Any]:
    return {i: by_group[group] for i, group in enumerate(groups.tolist()) if group in by_group}


def _levels(local: LocalLevels, groups: Ints) -> LocalLevels:
    return replace(local, table=_of_groups(local.table, groups))


def _coding(coding: Coding, groups: Ints) -> Coding:
    own = copy.copy(coding)
    own.local, own.slots = _levels(coding.local, groups), _of_groups(coding.slots, groups)
    if coding.matrices is not None:
        used, own.pattern = np.unique(_of_groups(coding.pattern, groups), return_inverse=True)
        own.matrices = coding.matrices[used]
    return own


def _state(learned: Any, groups: Ints) -> Any:
    """Cut what a term learned for all groups at once: arrays by group, in any containers."""
    if isinstance(learned, dict):
        return {key: _state(value, groups) for key, value in learned.items()}
    if isinstance(learned, list | tuple):
        return [_state(value, groups) for value in learned]
    return learned[groups] if isinstance(learned, np.ndarray) else learned


def _memory(memory: Memory, per_group: bool, groups: Ints) -> Memory:
    states = _entry(memory.states, groups) if per_group else _state(memory.states, groups)
    return Memory(states, _entry(memory.failures, groups))


def _rows_of(whole: Table, data: Grouped) -> GroupTable:
    assert isinstance(data.table, GroupTable)
    return data.table if whole is data.table.source else GroupTable(whole, data.table.positions)


def _preparation(whole: Preparation, groups: Ints, data: Grouped) -> Preparation:
    fillings = {n: Filling(f.values.take(groups)) for n, f in whole.fillings.items()}
    if (step := whole.preprocessor) is not None:
        step = replace(step, fitted=_entry(step.fitted, groups), failures={})
    filled, table = (_rows_of(own, data) for own in (whole.filled, whole.data.table))
    return Preparation(fillings, step, filled, replace(data, table=table))


def _encoder(whole: Encoder, groups: Ints, data: Grouped) -> Encoder:
    if isinstance(whole, PreparedEncoder):
        inner = _encoder(whole.inner, groups, data)
        return PreparedEncoder(inner, _preparation(whole.preparation, groups, data))
    assert isinstance(whole, FormulaEncoder)
    cut = functools.cache(lambda coding: coding and _coding(coding, groups))

    def recoded(terms: list[tuple[Use, ...]]) -> list[tuple[Use, ...]]:
        return [tuple(Use(use.variable, cut(use.coding)) for use in uses) for uses in terms]

    return replace(
        whole,
        terms=recoded(whole.terms),
        part_terms=list(map(recoded, whole.part_terms)),
        memories={v: _memory(m, v.program.per_group, groups) for v, m in whole.memories.items()},
        table=_rows_of(whole.table, data),
    )


def _parts(whole: Parts, groups: Ints, rows: Ints, column: Callable[[Column], Column]) -> Parts:
    grouping = functools.cache(lambda own: own and replace(own, codes=own.codes[rows]))

    def columns(own: C) -> C:
        cut = list(map(column, own.columns))
        return replace(own, columns=cut, slots=_of_groups(own.slots, groups))

    return replace(
        whole,
        absorbed=tuple(map(grouping, whole.absorbed)),
        strata=grouping(whole.strata),
        random=tuple(replace(columns(t), grouping=grouping(t.grouping)) for t in whole.random),
        instruments=whole.instruments and columns(whole.instruments),
    )


def some_groups(design: Design, groups: Ints, data: Grouped) -> Design:
    """Return the design of some groups, given their `data` from `Grouped.of_groups`."""
    table = data.table
    assert isinstance(table, GroupTable)
    taken: dict[int, Floats] = {}  # the columns of a factor share its codes

    def of_rows(values: Array | None) -> Any:
        return None if values is None else taken.setdefault(id(values), values[table.positions])

    def column(whole: Column) -> Column:
        pieces = tuple(Multiplicand(of_rows(values), level) for values, level in whole.pieces)
        return Column(pieces) if pieces else whole

    old, outcome = design.sample, design.outcome
    complete = data.groups.keeping(of_rows(old.groups.member))
    per_row = map(of_rows, (old.weights, old.offset, old.trials, old.counts))
    outcome = replace(
        outcome,
        values=of_rows(outcome.values),
        local=outcome.local and _levels(outcome.local, groups),
        time=of_rows(outcome.time),
        entry=of_rows(outcome.entry),
    )
    return replace(
        design,
        table=table,
        sample=Sample(complete, *per_row, failure=_of_groups(old.failure, groups)),  # type: ignore[misc]
        outcome=outcome,
        columns=[column(whole) for whole in design.columns],
        slots=_of_groups(design.slots, groups),
        encoder=_encoder(design.encoder, groups, data),
        changed=[(message, _of_groups(where, groups)) for message, where in design.changed],
        parts=_parts(design.parts, groups, table.positions, column),
    )
