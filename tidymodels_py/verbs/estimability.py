"""Tell the rows that a fit with aliased terms can predict from those that it cannot."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Bools, Floats, Ints, dot, transposed
from ..design.blocks import Span, plan, scan
from ..design.matrix import INTERCEPT, Rows
from ..fitting.fitted import FormulaFits
from ..solvers.triangles import basis, compress, loader

#: Some of a design's columns.
Positions = list[int] | slice


@dataclass(eq=False)
class Dependencies:
    """The combinations of columns that were zero in all of a fit's rows.

    A prediction is estimable if they are zero in its row too. `place` is each group's position
    in the other arrays, or -1; `null` is (fits, combinations, columns), and `slack` says how far
    from zero each combination may be. `constant` is its share of an intercept that has no column.
    """

    place: Ints
    null: Floats
    slack: Floats
    constant: Floats

    @classmethod
    def of(cls, fitted: FormulaFits) -> "Dependencies | None":
        """Find them from the fitted rows; None if no term is aliased."""
        fits, design = fitted.fits, fitted.design
        hidden = int(fits.model_type.absorbs_intercept)
        size, aliased = len(design.columns) + hidden, fits.aliased_columns
        affected = np.asarray(aliased.any(axis=1))
        if not affected.any():
            return None
        aliased = np.pad(aliased, ((0, 0), (hidden, 0)))
        place = np.where(affected, np.cumsum(affected) - 1, -1)
        most = int(aliased.sum(axis=1).max())
        null, slack = np.zeros((affected.sum(), most, size)), np.zeros((affected.sum(), most, 1))
        columns = [INTERCEPT, *design.columns[design.intercept :]]
        picks = np.arange(len(columns) - size, len(columns))
        for block in plan(design.sample.weighted.keeping_groups(affected), size + 1, size * size):
            triangle = compress(block, block.spans(), *loader(block, columns, None), len(columns))
            own, r = aliased[block.ids], triangle.r[..., picks]
            kept = basis(triangle, picks[None], ~own[:, None], 1e-13, everything=False)
            shares = transposed(kept.inverse[:, 0] @ kept.q[:, 0] @ r)
            first = np.argsort(~own, axis=1, kind="stable")[:, :most, None]
            found = np.take_along_axis((np.eye(size) - shares) * own[..., None], first, axis=1)
            lengths = np.sqrt(dot(transposed(r), transposed(r)))[..., None]
            # Without its mean, so that a date or another large number gets no more slack.
            spreads = np.sqrt(dot(transposed(r[:, 1:]), transposed(r[:, 1:])))[..., None]
            # A share that is only rounding must not tie its column to the aliased one.
            sizes = np.abs(found) * transposed(lengths)
            found[sizes < 1e-9 * sizes.max(axis=2, keepdims=True)] = 0
            null[place[block.ids]] = found
            left = np.linalg.norm(found @ transposed(r), axis=2, keepdims=True)
            slack[place[block.ids]] = 2 * left + np.abs(found) @ (1e-6 * spreads + 1e-12 * lengths)
        return cls(place, null[..., hidden:], slack, null[..., :hidden].sum(axis=2, keepdims=True))

    def broken(self, ids: Ints, x: Floats, positions: Positions, slopes: bool = False) -> Bools:
        """Return which of (fits, columns, rows) values, or slopes, are not estimable, by row.

        The values are those of the columns at `positions`; the others are zero.
        """
        place = self.place[ids]
        null = self.null[place][..., positions] * (place >= 0)[:, None, None]
        size = np.abs(null) @ np.abs(x)
        allowed = 1e-4 * size if slopes else self.slack[place] + 1e-12 * size
        constant = 0 if slopes else self.constant[place] * (place >= 0)[:, None, None]
        return (np.abs(null @ x + constant) > allowed).any(axis=1)

    def broken_rows(self, rows: Rows, n_jobs: int | None) -> Bools:
        """Return which rows are not estimable by their group's fit."""
        result = np.zeros(len(rows.groups.codes), dtype=bool)

        def visit(ids: Ints, span: Span) -> None:
            x = span.gather(rows.columns).transpose(1, 0, 2)
            span.put(result, self.broken(ids, x, slice(None)))

        scan(rows.groups.keeping_groups(self.place >= 0), 3 * len(rows.columns), visit, n_jobs)
        return result
