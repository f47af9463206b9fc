"""Resample random effects and strata by whole clusters, and make each copy of one a new one."""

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


def _matched_sets(design: Design) -> list[Grouping]:
    """Return the strata if they outnumber their average size, as matched sets do.

    Drawing rows would break such sets up, and overstate the errors.
    """
    strata, rows = design.parts.strata, design.sample.weighted
    if strata is None:
        return []
    count = design.strata.count
    if count**2 <= rows.sizes.sum() * np.count_nonzero(rows.sizes):
        return []
    if not all(
        name in design.table.names and _lies_within(strata, design, design.table.coded(name).codes)
        for name in strata.columns
    ):
        raise ArgumentError(
            f"The many small strata of {strata.label} must be drawn whole. Make them a column, "
            "and name it in cluster=."
        )
    return [strata]


def _groupings(by_formula: Sequence[FormulaFits]) -> list[tuple[Grouping, Design]]:
    return [
        (grouping, design)
        for design in (fitted.design for fitted in by_formula)
        for grouping in [term.grouping for term in design.parts.random] + _matched_sets(design)
    ]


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


def _factors(design: Design) -> list[Grouping]:
    """Return the factors within whose levels a likelihood ties rows together."""
    strata = design.parts.strata
    return [term.grouping for term in design.parts.random] + ([] if strata is None else [strata])


def drawn_factors(design: Design, sampler: Sampler) -> list[int]:
    """Return the positions of the random terms and strata whose levels are drawn whole."""
    has_clusters = sampler.clustered and (sampler.step is None or CLUSTER in design.table.names)
    if not design.parts.random and (design.parts.strata is None or not has_clusters):
        return []
    if sampler.step is None:
        units = np.full(design.table.rows, -1)
        units[sampler.units.rows] = sampler.units.of_row
    else:
        units = _prepared_clusters(design)
    drawn = [i for i, own in enumerate(_factors(design)) if _lies_within(own, design, units)]
    if design.parts.random and not drawn:
        label = design.parts.random[0].grouping.label
        raise ArgumentError(
            f"The clusters that are drawn split the levels of {label}, whose rows depend on each "
            "other. Pass a grouping factor of the model as cluster=."
        )
    return drawn


def with_new_levels(design: Design, drawn: Sequence[int], copies: Ints | None) -> Design:
    """Give the `drawn` factors new levels in each copy of a cluster.

    `copies` says which copy each row is; None if the rows came from ``prepare``.
    """
    parts, copies = design.parts, _prepared_clusters(design) if copies is None else copies
    factors = {_factors(design)[i] for i in drawn}
    copied = {grouping: grouping.copied(design.sample.groups, copies) for grouping in factors}
    terms = tuple(replace(t, grouping=copied.get(t.grouping, t.grouping)) for t in parts.random)
    strata = parts.strata and copied.get(parts.strata, parts.strata)
    return replace(design, parts=replace(parts, random=terms, strata=strata))
