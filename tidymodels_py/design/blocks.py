"""Cut groups into padded, cache-sized blocks, and run work on them in threads."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from ..arrays import Array, Floats, Ints
from ..groups import Groups
from ..parallel import thread_map
from .matrix import Column, gather

T = TypeVar("T")
R = TypeVar("R")

# Numbers held by one block: small enough for the cache, and large enough that threads spend
# their time inside NumPy rather than passing the interpreter lock.
BLOCK_CELLS = 1_600_000
# Padding this many rows costs less than another block does.
_FREE_PADDING = 2_000
# A group of this many spans is worth all the threads.
_MANY_SPANS = 8


class Span(NamedTuple):
    """Rows of a block: positions of `shape` (fits, rows), and 1 or 0 for real or padding.

    Padding repeats a group's first row, so it is always a valid row.
    """

    rows: Ints | slice
    shape: tuple[int, int]
    real: Floats | None = None

    def take(self, values: Floats) -> Floats:
        """Return one array's values at these rows."""
        if isinstance(self.rows, slice) or not values.flags.c_contiguous:  # take would copy all
            return values[self.rows].reshape(self.shape)
        return values.take(self.rows).reshape(self.shape)

    def gather(self, columns: list[Column]) -> Floats:
        """Return the columns' values at these rows, as (columns, fits, rows)."""
        return gather(columns, self.rows, self.shape)

    def of_fit(self, fit: int) -> "Span":
        """Return the rows of one fit, its padding included."""
        rows = self.rows if isinstance(self.rows, slice) else self.rows[[fit]]
        return Span(rows, (1, self.shape[1]), None if self.real is None else self.real[[fit]])

    def weights(self, weights: Floats | None) -> Floats | None:
        """Return the rows' weights with 0 for padding, or None if all are 1."""
        if weights is None:
            return self.real
        return self.take(weights) if self.real is None else self.take(weights) * self.real

    def put(self, target: Array, values: Array) -> None:
        """Write (fits, rows, ...) values to these rows of an array. Padding rewrites its row."""
        target[self.rows] = values[0] if isinstance(self.rows, slice) else values


@dataclass(eq=False)
class Block:
    """Groups of similar size, or one large group that is read `span_rows` at a time."""

    groups: Groups
    ids: Ints
    span_rows: int
    n_jobs: int | None = 1

    @property
    def span_count(self) -> int:
        """The number of spans."""
        return -(-int(self.groups.sizes[self.ids[-1]]) // self.span_rows)

    def first_rows(self) -> Span:
        """Return the first row of each group."""
        groups = self.groups
        if groups.count == 1 and groups.complete:
            return Span(slice(0, 1), (1, 1))
        return Span(groups.order[groups.starts[self.ids, None]], (len(self.ids), 1))

    def spans(self) -> list[Span]:
        """Return the rows of the block."""
        groups, ids = self.groups, self.ids
        sizes = groups.sizes[ids]
        longest = int(sizes[-1])
        if len(ids) == 1:
            edges = np.linspace(0, longest, self.span_count + 1).astype(int).tolist()
            cuts = [slice(a, b) for a, b in itertools.pairwise(edges)]
            if groups.count == 1 and groups.complete:
                return [Span(cut, (1, cut.stop - cut.start)) for cut in cuts]
            rows = groups.rows(ids[0])[None]
            return [Span(rows[:, cut], (1, cut.stop - cut.start)) for cut in cuts]
        within, real = np.arange(longest), None
        if sizes[0] < longest:
            is_real = within < sizes[:, None]
            within, real = within * is_real, is_real.astype(float)
        rows = groups.order.take(groups.starts[ids, None] + within)
        return [Span(rows, (len(ids), longest), real)]

    def map(self, function: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """Apply a function to one item a span, in threads if this block has them to itself."""
        return list(thread_map(function, items, self.n_jobs))


def plan(
    groups: Groups,
    row_cells: int,
    fit_cells: int = 0,
    least_rows: int = 256,
    reads_rows: bool = True,
) -> list[Block]:
    """Cut the non-empty groups into blocks, given the numbers held per row and per fit."""
    span_rows = max(BLOCK_CELLS // row_cells, least_rows)
    ids = np.argsort(groups.sizes, kind="stable")
    sizes = groups.sizes[ids]
    if reads_rows and (groups.count > 1 or not groups.complete):
        _ = groups.order, groups.starts  # computed here once, not by several threads
    blocks, start = [], int(np.searchsorted(sizes, 1))
    while start < len(ids):
        most = span_rows * row_cells // (int(sizes[start]) * row_cells + fit_cells)
        own = sizes[start : start + max(most, 1)]
        padded = own * np.arange(1, len(own) + 1)
        fitting = (padded <= span_rows) & (padded <= 1.2 * np.cumsum(own) + _FREE_PADDING)
        count = len(own) if fitting.all() else max(int(fitting.argmin()), 1)
        blocks.append(Block(groups, ids[start : start + count], span_rows))
        start += count
    return blocks


def run(jobs: Sequence[tuple[Callable[[Block], R], Block]], n_jobs: int | None) -> Iterator[R]:
    """Run each function on its block, and yield the results in no set order."""
    shared = []
    for function, block in jobs:
        if len(jobs) == 1 or block.span_count >= _MANY_SPANS:
            block.n_jobs = n_jobs
            yield function(block)
        else:
            shared.append((function, block))
    yield from thread_map(lambda job: job[0](job[1]), shared, n_jobs)


def scan(
    groups: Groups, row_cells: int, visit: Callable[[Ints, Span], None], n_jobs: int | None = -1
) -> None:
    """Call ``visit(group_ids, span)`` on every span, in threads."""

    def job(block: Block) -> None:
        block.map(lambda span: visit(block.ids, span), block.spans())

    for _ in run([(job, block) for block in plan(groups, row_cells, row_cells**2)], n_jobs):
        pass


def totals(
    groups: Groups,
    row_cells: int,
    shape: tuple[int, ...],
    function: Callable[[Ints, Span], Floats],
    n_jobs: int | None = -1,
) -> Floats:
    """Add ``function(group_ids, span)`` up over each group's spans; NaN for an empty group.

    The function returns (fits, *shape), and must give padding no weight.
    """
    result = np.full((groups.count, *shape), np.nan)

    def job(block: Block) -> None:
        parts = thread_map(lambda span: function(block.ids, span), block.spans(), block.n_jobs)
        result[block.ids] = sum(parts)

    # A span is long enough that adding its result up costs little beside making it.
    size, row_cells = math.prod(shape), max(row_cells, 1)  # a model may have no columns
    blocks = plan(groups, row_cells, 3 * size, least_rows=max(16, 2 * size // row_cells))
    for _ in run([(job, block) for block in blocks], n_jobs):
        pass
    return result
