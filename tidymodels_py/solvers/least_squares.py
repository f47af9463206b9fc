"""Least squares for a block of fits. All tasks of a bundle share one factorisation."""

from dataclasses import replace

import numpy as np

from ..arrays import Floats, dot, transposed
from ..design.blocks import Block, plan
from ..design.matrix import column_of
from .bundles import Bundle
from .measures import Measures, row_totals
from .sweep import Swept, is_worth_sweeping, sweep
from .triangles import Triangle, basis, compress, from_cross_products, loader

# As in R's lm: a column is aliased if less than this share of its length is its own.
TOLERANCE = 1e-7


class LeastSquaresSolver:
    """Solves the blocks of one bundle."""

    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        offset = bundle.sample.offset
        outcomes = [o.values if offset is None else o.values - offset for o in bundle.outcomes]
        self.columns = bundle.columns + [column_of(values) for values in outcomes]
        self.swept: Swept | None = None

    def working_cells(self) -> int:
        """Return about how many numbers the solver holds at a time."""
        return 12 * self.bundle.width**2

    def blocks(self) -> list[Block]:
        """Return the blocks to solve, after the sweep that they share, if one pays."""
        bundle, cells = self.bundle, len(self.columns)
        per_fit = 3 * cells * len(bundle.columns) + 3 * len(bundle.designs) * bundle.width**2
        groups = bundle.sample.weighted
        if bundle.sample.weights is None and is_worth_sweeping(groups, cells):
            self.swept = sweep(groups, self.columns, len(bundle.columns), bundle.n_jobs)
        return plan(groups, cells + 2, per_fit, max(4 * cells, 2048), reads_rows=self.swept is None)

    def _from_rows(self, block: Block) -> tuple[Triangle, Floats]:
        """Return a block's triangle and `row_totals`."""
        bundle, spans = self.bundle, block.spans()
        load, shift = loader(block, self.columns, bundle.sample.weights)
        totals = np.sum([row_totals(bundle, span, None) for span in spans], axis=0)
        return compress(block, spans, load, shift, len(bundle.columns)), totals

    def _from_sweep(self, block: Block, swept: Swept) -> tuple[Triangle, Floats]:
        """Return the same, reading the rows of only the ill-conditioned fits."""
        own = (np.moveaxis(sums.take(block.ids, axis=-1), -1, 0) for sums in swept)
        triangle = from_cross_products(block, *own)
        if (hard := ~triangle.regular).any():
            better = self._from_rows(replace(block, ids=block.ids[hard]))[0]
            for whole, part in zip(triangle, better, strict=True):
                whole[hard] = part
        rows = block.groups.sizes[block.ids, None]
        return triangle, np.array([rows, rows, 0 * rows], dtype=float)

    def __call__(self, block: Block) -> Measures:
        bundle, swept = self.bundle, self.swept
        triangle, (nobs, weight, constant) = (
            self._from_rows(block) if swept is None else self._from_sweep(block, swept)
        )
        active = bundle.active(block.ids)
        q, inverse, kept = basis(triangle, bundle.picks, active, TOLERANCE, bundle.uses_everything)

        qty = transposed(triangle.qty)[:, bundle.outcome_of]
        rss = triangle.rss[:, bundle.outcome_of]
        along = q @ qty[..., None]
        left = qty - (transposed(q) @ along)[..., 0]
        deviance = rss + dot(left, left)
        centred = rss + dot(qty[..., 1:], qty[..., 1:])
        deviance = np.where(kept.sum(axis=-1) == nobs, 0 * deviance, deviance)
        return Measures(
            coef=np.where(kept, (inverse @ along)[..., 0], np.nan),
            root=inverse,
            deviance=deviance,
            null_deviance=np.where(bundle.intercepts, centred, centred + qty[..., 0] ** 2),
            pearson=deviance,
            nobs=nobs,
            weight=weight,
            constant=constant,
            status=np.zeros(deviance.shape, dtype=np.int8),
        )
