"""A block's rows, held whole as (columns, fits, rows), and what is computed from them in spans."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from ...arrays import Array, Floats, dot
from ...design.blocks import Block, Span
from ...design.design import Sample
from ...design.matrix import INTERCEPT, Column
from ...design.parts import Cells, Grouping
from ...groups import Groups
from ..triangles import Shifted, Triangle, compress

R = TypeVar("R")


class BlockRows:
    """The rows of some fits. Shorter fits are padded with rows of weight zero."""

    def __init__(self, block: Block, sample: Sample) -> None:
        self.block, self.spans = block, block.spans()
        edges = np.cumsum([0] + [span.shape[1] for span in self.spans]).tolist()
        self.cuts = list(map(slice, edges, edges[1:]))
        self.shape = (len(block.ids), edges[-1])
        self._whole = replace(block, span_rows=edges[-1]).spans()[0]
        #: The prior weights, or None if all are 1.
        self.weights = self._whole.weights(sample.weights)

    def take(self, values: Array) -> Array:
        """Return the (fits, rows) values of an array that has one for each row of the table."""
        return self._whole.take(values)

    def each_cut(self, function: Callable[[slice], R]) -> list[R]:
        """Call a function on pieces of the rows that fit in the cache, in threads."""
        return self.block.map(function, self.cuts)

    def gather(self, columns: Sequence[Column]) -> Floats:
        """Return a column of ones, followed by these."""
        values = np.empty((1 + len(columns), *self.shape))

        def fill(piece: tuple[Span, slice]) -> None:
            values[..., piece[1]] = piece[0].gather([INTERCEPT, *columns])

        self.block.map(fill, list(zip(self.spans, self.cuts, strict=True)))
        return values

    def cells(self, grouping: Grouping | None) -> Cells:
        """Cross a factor with the fits, on the flattened rows. None is a factor of one level."""
        fits, rows = self.shape
        own = np.broadcast_to(np.arange(fits)[:, None], self.shape).reshape(-1)
        groups = Groups.of_sizes(own, np.full(fits, rows))
        if grouping is None:
            return Cells(groups, np.arange(fits), np.zeros(fits, dtype=np.intp))
        if not isinstance(self._whole.rows, slice):  # else they are all the table's rows
            grouping = replace(grouping, codes=self.take(grouping.codes).ravel())
        cells = grouping.within(groups)
        codes = cells.rows.codes.astype(index_type(fits * rows))
        return cells._replace(rows=Groups.of_sizes(codes, cells.rows.sizes))

    def centre(self, values: Floats, weights: Floats | None) -> Floats:
        """Take each fit's mean out of the columns, and return the (columns, fits) means."""
        total = self.shape[1] if weights is None else weights.sum(axis=1)

        def one(column: Floats) -> Floats:
            mean = (column.sum(axis=1) if weights is None else dot(column, weights)) / total
            column -= mean[:, None]
            return mean

        return np.reshape(self.block.map(one, list(values)), values.shape[:2])

    def triangle(self, values: Floats, weights: Floats | None, means: Floats | None) -> Triangle:
        """Factorise what `gather` gave, with the outcome last. `means` are put back first."""
        cut_of = {id(span): cut for span, cut in zip(self.spans, self.cuts, strict=True)}

        def load(span: Span) -> Shifted:
            cut = cut_of[id(span)]
            own = None if weights is None else weights[:, cut]
            return Shifted(values[..., cut], own, own is not None)

        shift = np.zeros((self.shape[0], len(values)))
        if means is not None:
            shift[:, 1:] = means.T
        return compress(self.block, self.spans, load, shift, len(values) - 1)


def index_type(count: int) -> Any:
    """Return the narrower of the two types of SciPy's indexes that can count so far."""
    return np.int32 if count < 2**31 else np.int64


def squares(values: Floats, weights: Floats | None) -> Floats:
    """Return the weighted sums of squares over the last axis."""
    if weights is None:
        return dot(values, values)
    return np.einsum("...i,...i,...i->...", values, values, weights)
