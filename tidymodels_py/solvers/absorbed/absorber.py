"""Take the effects of some factors out of columns, by weighted least squares.

Each column is summed by each factor once. The effects are found from those sums, and the rows are
visited again only to subtract them.
"""

import itertools
import operator
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...arrays import Array, Bools, Floats
from ...design.parts import Cells
from .block_rows import BlockRows, squares
from .equations import Equations

# The share of a column's length that the effects may leave unexplained. Adding up a level's rows
# loses up to one rounding a row, so that is allowed besides.
_TOLERANCE = 1e-12
_ROUNDING = float(np.finfo(float).eps)
# If less than this share of a column's squares is left, so are too few digits. It goes round again.
_LITTLE_LEFT = 1e-6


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

    @property
    def rank(self) -> Floats:
        """The number of effects as fixest counts them: each further factor loses one level."""
        return np.bincount(self.fit).astype(float) - (len(self.factors) - 1)

    def absorb(self, values: Floats, weights: Floats | None) -> Absorbed:
        """Replace (columns, fits, rows) values by their residuals from the effects."""
        first = self._absorb_once(values, weights)
        if not (first.after < _LITTLE_LEFT * first.before).any():
            return first
        again = self._absorb_once(values, weights)
        converged = first.converged & again.converged
        return Absorbed(first.effects + again.effects, first.before, again.after, converged)

    def add(self, column: Floats, effects: Floats) -> None:
        """Add to each of a column's (fits, rows) values the effects of its row."""
        for cut in self.rows.cuts:
            for cells, place in zip(self.factors, self.places, strict=True):
                codes = cells.rows.codes.reshape(self.rows.shape)[:, cut]
                column[:, cut] += effects[place].take(codes, mode="wrap")

    def _absorb_once(self, values: Floats, weights: Floats | None) -> Absorbed:
        def summed(column: Floats) -> tuple[Floats, Floats]:
            weighted = column if weights is None else column * weights
            sums = [np.bincount(cells.rows.codes, weighted.ravel()) for cells in self.factors]
            return np.concatenate(sums), np.einsum("fr,fr->f", column, weighted)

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
            right = effects[:, self.other_cells].T - equations.table.T @ largest.T
            allowed = self.tolerance**2 * before.T
            others, converged = equations.solve(np.ascontiguousarray(right), allowed)
            effects[:, self.other_cells] = others.T
            largest -= (equations.table @ others).T / totals
        after = self.rows.block.map(subtracted, range(len(values)))
        return Absorbed(effects, before, np.array(after), converged)

    def _equations(self, weights: Floats | None) -> tuple[Floats, Equations | None]:
        """Return the weights of the largest factor's cells, and the other factors' equations."""
        from scipy import sparse

        rows = [cells.rows for cells in self.factors]
        flat = np.ones(len(rows[0].codes)) if weights is None else weights.ravel()
        totals: list[Array] = [np.bincount(own.codes, flat) for own in rows]
        if not self.others:
            return totals[self.largest], None

        def shared(i: int, j: int) -> Any:
            shape = rows[i].count, rows[j].count
            return sparse.csr_array((flat, (rows[i].codes, rows[j].codes)), shape)

        blocks = {(i, i): sparse.diags(totals[i]) for i in self.others}
        for i, j in itertools.combinations(self.others, 2):
            blocks[i, j] = shared(i, j)
            blocks[j, i] = blocks[i, j].T
        own = sparse.bmat([[blocks[i, j] for j in self.others] for i in self.others], "csr")
        tables = [shared(self.largest, i) for i in self.others]
        table = sparse.hstack(tables, "csr") if len(tables) > 1 else tables[0]
        fit, fits = self.fit[self.other_cells], self.rows.shape[0]
        return totals[self.largest], Equations(table, own, totals[self.largest], fit, fits)
