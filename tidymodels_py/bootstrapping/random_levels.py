"""Resample a mixed model by whole clusters, and make each copy of a cluster a new one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..arrays import Ints
from ..design.design import Design
from ..design.parts import Grouping
from ..errors import ArgumentError, DataError, listing
from ..fitting.fitted import FormulaFits
from .prepare import CLUSTER, Sampler


def _lies_within(grouping: Grouping, design: Design, units: Ints) -> bool:
    """Return whether each level of a factor has all its rows in one of the rows' units."""
    cells = grouping.within(design.sample.weighted).rows
    codes, own = cells.codes[cells.member], units[cells.member]
    example = np.empty(cells.count, dtype=units.dtype)
    example[codes] = own
    return bool((example[codes] == own).all())


def _groupings(by_formula: Sequence[FormulaFits]) -> list[tuple[Grouping, Design]]:
    return [(t.grouping, own.design) for own in by_formula for t in own.design.parts.random]


def outermost_clusters(by_formula: Sequence[FormulaFits]) -> list[str] | None:
    """Return the columns of the grouping factor that holds all others, if there are any."""
    groupings = _groupings(by_formula)
    for outer, _ in groupings:
        if all(_lies_within(*inner, outer.codes) for inner in groupings):
            return list(outer.columns)
    if groupings:
        raise ArgumentError(
            f"The grouping factors {listing(dict.fromkeys(own.label for own, _ in groupings))} are "
            "crossed, so no cluster holds all the rows that depend on each other. Name with "
            "cluster= the one to draw; the intervals then take the others' levels as given."
        )
    return None


def _prepared_clusters(design: Design) -> Ints:
    """Return the drawn cluster of each row that a ``prepare`` step made."""
    if CLUSTER not in design.table.names:
        raise DataError(
            f"A mixed model is resampled by clusters: pass cluster=, and let prepare keep the "
            f"column {CLUSTER!r}."
        )
    return design.table.coded(CLUSTER).codes


def drawn_terms(design: Design, sampler: Sampler) -> list[bool]:
    """Return whether the levels of each random term of a full fit are drawn whole."""
    if not design.parts.random:
        return []
    if sampler.step is None:
        units = np.full(design.table.rows, -1)
        units[sampler.units.rows] = sampler.units.of_row
    else:
        units = _prepared_clusters(design)
    drawn = [_lies_within(term.grouping, design, units) for term in design.parts.random]
    if not any(drawn):
        label = design.parts.random[0].grouping.label
        raise ArgumentError(
            f"The clusters that are drawn split the levels of {label}, whose rows depend on each "
            "other. Pass a grouping factor of the model as cluster=."
        )
    return drawn


def with_new_levels(design: Design, drawn: Sequence[bool], copies: Ints | None) -> Design:
    """Give the `drawn` terms new levels in each copy of a cluster.

    `copies` says which copy each row is; None if the rows came from ``prepare``.
    """
    terms, copies = design.parts.random, _prepared_clusters(design) if copies is None else copies
    factors = {term.grouping for term, own in zip(terms, drawn, strict=True) if own}
    copied = {grouping: grouping.copied(design.sample.groups, copies) for grouping in factors}
    terms = tuple(replace(t, grouping=copied.get(t.grouping, t.grouping)) for t in terms)
    return replace(design, parts=replace(design.parts, random=terms))
