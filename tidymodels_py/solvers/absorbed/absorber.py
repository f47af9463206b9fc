"""Take the effects of some factors out of columns, by weighted least squares.

Each column is summed by each factor once. The effects are found from those sums, and the rows are
visited again only to subtract them.
"""

import itertools
import math
import operator
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from ...arrays import Bools, Floats, Ints, dot, sums_by
from ...design.parts import Cells
from ...groups import Groups
from .block_rows import BlockRows, index_type, squares
from .equations import Equations

# The share of a column's length that the effects may leave unexplained. Adding up a level's rows
# loses up to one rounding a row, so that is allowed besides.
_TOLERANCE = 1e-12
_ROUNDING = float(np.finfo(float).eps)
# If less than this share of a column's squares is left, so are too few digits. It goes round again.
_LITTLE_LEFT = 1e-6
# Rows are added up in pieces to save memory, but in few, as each gives a sum for every level.
_MOST_PIECES = 6
# The tolerance for the early steps of a GLM, whose errors the next step corrects.
_ROUGH = 1e-5


class Absorbed(NamedTuple):
    """What was taken out of some columns.

    Attributes
    ----------
    effects
        (columns, cells), the cells of one factor after those of another.
    before, after
        Each column's (columns, fits) sum of squares.
    converged
        Whether each fit's effects were found to full accuracy.
    """

    effects: Floats
    before: Floats
    after: Floats
    converged: Bools


def _sorted(keys: Ints, size: int) -> tuple[Ints, Ints]:
    """Sort keys below `size`, which it may overwrite, and say where each came from."""
    shift = len(keys).bit_length()
    if size.bit_length() + shift > 63:
        order = np.argsort(keys)
        return keys[order], order
    # Sorting each key with its position in one integer is several times faster than argsort.
    keys <<= shift
    keys |= np.arange(len(keys))
    keys.sort()
    order = keys & ((1 << shift) - 1)
    keys >>= shift
    return keys, order


class _Crossing:
    """The pairs of cells of two factors that have rows. They stay while the weights change."""

    def __init__(self, first: Groups, second: Groups) -> None:
        self.first, self.second, self.shape = first, second, (first.count, second.count)

    def _keys(self, dtype: Any) -> Ints:
        keys: Ints = np.multiply(self.first.codes, self.second.count, dtype=dtype)
        keys += self.second.codes
        return keys

    def _places(self, keys: Ints) -> tuple[Ints, Ints]:
        """Return the columns of distinct, sorted keys, and where each row of them starts."""
        (rows, width), index = self.shape, index_type(len(keys))
        starts = np.searchsorted(keys, np.arange(rows + 1, dtype=keys.dtype) * width)
        columns = keys - keys // width * width  # faster than %
        return columns.astype(index, copy=False), starts.astype(index)

    @cached_property
    def pairs(self) -> tuple[Ints, tuple[Ints, Ints]]:
        """Each row's pair, and the pairs' `_places`."""
        keys, order = _sorted(self._keys(np.int64), math.prod(self.shape))
        is_new, index = np.append(True, keys[1:] != keys[:-1]), index_type(len(order))
        keys, pair = keys[is_new], np.empty(len(order), dtype=index)
        pair[order] = np.cumsum(is_new, dtype=index) - 1
        return pair, self._places(keys)

    def table(self, weights: Floats | None) -> Any:
        """Return the weight of each pair, as a sparse matrix."""
        from scipy import sparse

        if weights is not None:
            pair, places = self.pairs
            return sparse.csr_array((sums_by(pair, weights, len(places[0])), *places), self.shape)
        # To count the rows of a pair, it need not be known which they are.
        keys = self._keys(index_type(math.prod(self.shape)))
        keys.sort()
        edges = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1], [True]]))
        counts = np.subtract(edges[1:], edges[:-1], dtype=float)
        return sparse.csr_array((counts, *self._places(keys.take(edges[:-1]))), self.shape)


class Absorber:
    """Some factors on the rows of a block, each crossed with the block's fits."""

    def __init__(self, rows: BlockRows, factors: Sequence[Cells]) -> None:
        self.rows, self.factors = rows, factors
        counts = [cells.rows.count for cells in factors]
        edges = np.cumsum([0, *counts]).tolist()
        #: Where each factor's cells are among all, and the fit of every cell.
        self.places = list(map(slice, edges, edges[1:]))
        self.fit = np.concatenate([cells.group for cells in factors])
        self.largest = int(np.argmax(counts))
        self.others = [i for i in range(len(factors)) if i != self.largest]
        self.other_cells = np.delete(np.arange(edges[-1]), self.places[self.largest])
        longest = max(cells.rows.sizes.max() for cells in factors)
        self.tolerance = _TOLERANCE + _ROUNDING * longest
        self._codes = [cells.rows.codes.reshape(rows.shape) for cells in factors]
        step = max(-(-rows.shape[1] // _MOST_PIECES), rows.cuts[0].stop)
        self._pieces = [slice(start, start + step) for start in range(0, rows.shape[1], step)]
        self._crossings = {
            (i, j): _Crossing(factors[i].rows, factors[j].rows)
            for i, j in itertools.combinations([self.largest, *self.others], 2)
        }

    @property
    def rank(self) -> Floats:
        """The number of effects as fixest counts them: each further factor loses one level."""
        return np.bincount(self.fit).astype(float) - (len(self.factors) - 1)

    def prepare_for_weights(self) -> None:
        """Find each row's pairs of cells, as the first `absorb` with weights would."""
        for crossing in self._crossings.values():
            _ = crossing.pairs

    def absorb(self, values: Floats, weights: Floats | None, rough: bool = False) -> Absorbed:
        """Replace (columns, fits, rows) values by their residuals from the effects."""
        first = self._absorb_once(values, weights, _ROUGH if rough else self.tolerance)
        if not (first.after < _LITTLE_LEFT * first.before).any():
            return first
        again = self._absorb_once(values, weights, self.tolerance)
        converged = first.converged & again.converged
        return Absorbed(first.effects + again.effects, first.before, again.after, converged)

    def add(self, column: Floats, effects: Floats) -> None:
        """Add to each of a column's (fits, rows) values the effects of its row."""
        for cut in self.rows.cuts:
            for codes, place in zip(self._codes, self.places, strict=True):
                column[:, cut] += effects[place].take(codes[:, cut], mode="wrap")

    def _absorb_once(self, values: Floats, weights: Floats | None, tolerance: float) -> Absorbed:
        def summed(column: Floats) -> tuple[Floats, Floats]:
            sums, size = np.zeros(len(self.fit)), np.zeros(len(column))
            for piece in self._pieces:
                own = column[:, piece]
                weighted = own if weights is None else own * weights[:, piece]
                size += dot(own, weighted)
                for codes, place in zip(self._codes, self.places, strict=True):
                    count = place.stop - place.start
                    sums[place] += sums_by(codes[:, piece].ravel(), weighted.ravel(), count)
            return sums, size

        def subtracted(i: int) -> Floats:
            self.add(values[i], -effects[i])
            return squares(values[i], weights)

        # The table of weights takes as long as several columns, so it is made beside them.
        jobs: list[Any] = [partial(self._equations, weights), *(partial(summed, v) for v in values)]
        (totals, equations), *found = self.rows.block.map(operator.call, jobs)
        effects, before = (np.array(own) for own in zip(*found, strict=True))
        largest, converged = effects[:, self.places[self.largest]], np.ones(values.shape[1], bool)
        largest /= totals
        if equations is not None:
            right = effects[:, self.other_cells].T - equations.shared_with(largest.T)
            allowed = tolerance**2 * before.T
            others, converged = equations.solve(np.ascontiguousarray(right), allowed)
            effects[:, self.other_cells] = others.T
            largest -= equations.means_of(others).T
        after = self.rows.block.map(subtracted, range(len(values)))
        return Absorbed(effects, before, np.array(after), converged)

    def _equations(self, weights: Floats | None) -> tuple[Floats, Equations | None]:
        """Return the weights of the largest factor's cells, and the other factors' equations."""
        from scipy import sparse

        rows = [cells.rows for cells in self.factors]
        flat = None if weights is None else weights.ravel()
        totals: list[Any] = [
            (own.sizes if flat is None else sums_by(own.codes, flat, own.count)) * 1.0
            for own in rows
        ]
        if not self.others:
            return totals[self.largest], None

        shared = {pair: own.table(flat) for pair, own in self._crossings.items()}
        blocks = {(i, i): sparse.diags(totals[i]) for i in self.others}
        for i, j in itertools.combinations(self.others, 2):
            blocks[i, j] = shared[i, j]
            blocks[j, i] = blocks[i, j].T
        own = sparse.bmat([[blocks[i, j] for j in self.others] for i in self.others], "csr")
        tables = [shared[self.largest, i] for i in self.others]
        table = sparse.hstack(tables, "csr") if len(tables) > 1 else tables[0]
        sizes = [rows[i].count for i in self.others]
        fit, fits = self.fit[self.other_cells], self.rows.shape[0]
        largest = totals[self.largest]
        return largest, Equations(table, own, largest, sizes, fit, fits, self.rows.block.map)
