"""Read the rows of a design's random terms a block at a time, and predict their effects."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...arrays import Floats, Ints
from ...design import blocks
from ...design.blocks import Block, Span
from ...design.matrix import Column, column_of
from ...design.parts import RandomEffects
from ...groups import Groups
from .crossings import Factor
from .likelihood import conditional_modes
from .products import products


def term_slices(terms: Sequence[RandomEffects]) -> list[slice]:
    """Return where each term's columns stand among the Q of all."""
    ends = np.cumsum([len(term.columns) for term in terms]).tolist()
    return [slice(end - len(term.columns), end) for term, end in zip(terms, ends, strict=True)]


class Modes(NamedTuple):
    """One term's predicted effects, and their variances over the scale, as (cells, columns)."""

    values: Floats
    variances: Floats


class RandomRows:
    """Random terms on some rows.

    Attributes
    ----------
    cells, levels
        For each term, its factor's levels in each group, and the (terms, G) number of them.
    """

    def __init__(self, terms: Sequence[RandomEffects], groups: Groups, weights: Floats | None):
        self.terms, self.slices = terms, term_slices(terms)
        self.groups, self.weights = groups, weights
        found = {term.grouping: None for term in terms}
        cells = {grouping: grouping.within(groups) for grouping in found}
        self.cells = [cells[term.grouping] for term in terms]
        self.levels = np.array([np.bincount(c.group, minlength=groups.count) for c in self.cells])
        self.widths = np.array([len(term.columns) for term in terms])
        # Terms on one factor are eliminated together. Each factor is known by its first term.
        first = np.array([[t.grouping for t in terms].index(term.grouping) for term in terms])
        owner = first.repeat(self.widths)
        self._factors = {term: np.flatnonzero(owner == term) for term in np.unique(first)}
        self._first_cells = np.cumsum(self.levels, axis=1) - self.levels

    def blocks(self, width: int) -> list[Block]:
        """Cut the groups into blocks of one span each, for `width` fixed columns."""
        sizes = sorted(len(own) * self.levels[term].max() for term, own in self._factors.items())
        main, others = int(sizes[-1]), int(sum(sizes[:-1]))
        row_cells, longest = width + int(self.widths.sum()), max(int(self.groups.sizes.max()), 1)
        planned = blocks.plan(self.groups, row_cells, others * (main + 2 * others))
        return [replace(block, span_rows=longest) for block in planned]

    def weighted(self, span: Span, columns: list[Column]) -> Floats:
        """Return (columns, fits, rows) times the roots of the weights, and so 0 in the padding."""
        values, weights = span.gather(columns), span.weights(self.weights)
        return values if weights is None else np.multiply(values, np.sqrt(weights), out=values)

    def read(self, ids: Ints, span: Span) -> tuple[Floats, list[Factor]]:
        """Return Z as (Q, fits, rows), weighted, and the factors, the largest first."""
        z = self.weighted(span, [column for term in self.terms for column in term.columns])
        for term, own in zip(self.terms, self.slices, strict=True):
            if (term.slots < 0).any():
                z[own] *= (term.slots[ids % len(term.slots)] >= 0).T[..., None]
        factors = []
        for first, columns in self._factors.items():
            codes = span.take(self.cells[first].rows.codes) - self._first_cells[first, ids, None]
            factors.append(Factor(codes, int(self.levels[first, ids].max()), columns))
        return z, sorted(factors, key=lambda factor: -factor.count * len(factor.columns))

    def modes(self, residuals: Floats, root: Floats, n_jobs: int | None) -> list[Modes]:
        """Predict each term's effects from the rows' residuals, given (G, Q, Q) roots."""
        shapes = zip(self.levels.sum(axis=1), self.widths, strict=True)
        found = [Modes(np.empty(shape), np.empty(shape)) for shape in shapes]

        def job(block: Block) -> None:
            (span,) = block.spans()
            z, factors = self.read(block.ids, span)
            outcome = self.weighted(span, [column_of(residuals)])[0, ..., None]
            reduced = products(outcome, z, factors)
            at_rows = conditional_modes(reduced, root[block.ids], factors[0].codes)
            for targets, cells, own in zip(found, self.cells, self.slices, strict=True):
                for target, values in zip(targets, at_rows, strict=True):
                    target[cells.rows.codes[span.rows].reshape(span.shape)] = np.moveaxis(
                        values[own], 0, -1
                    )

        for _ in blocks.run([(job, block) for block in self.blocks(1)], n_jobs):
            pass
        return found
