"""Least squares for a block of fits. All tasks of a bundle share one factorisation."""

import numpy as np

from ..arrays import dot, transposed
from ..design.blocks import Block, plan
from ..design.matrix import column_of
from .bundles import Bundle
from .measures import Measures, row_totals
from .triangles import basis, compress, loader

# As in R's lm: a column is aliased if less than this share of its length is its own.
TOLERANCE = 1e-7


class LeastSquaresSolver:
    """Solves the blocks of one bundle."""

    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        offset = bundle.sample.offset
        outcomes = [o.values if offset is None else o.values - offset for o in bundle.outcomes]
        self.columns = bundle.columns + [column_of(values) for values in outcomes]

    def working_cells(self) -> int:
        """Return about how many numbers the solver holds at a time."""
        return 12 * self.bundle.width**2

    def blocks(self) -> list[Block]:
        """Return the blocks to solve."""
        bundle, cells = self.bundle, len(self.columns)
        per_fit = 3 * cells * len(bundle.columns) + 3 * len(bundle.designs) * bundle.width**2
        return plan(bundle.sample.weighted, cells + 2, per_fit, least_rows=max(4 * cells, 2048))

    def __call__(self, block: Block) -> Measures:
        bundle, sample, spans = self.bundle, self.bundle.sample, block.spans()
        load, shift = loader(block, self.columns, sample.weights)
        triangle = compress(block, spans, load, shift, len(bundle.columns))
        active = bundle.active(block.ids)
        q, inverse, kept = basis(triangle, bundle.picks, active, TOLERANCE, bundle.uses_everything)

        qty = transposed(triangle.qty)[:, bundle.outcome_of]
        rss = triangle.rss[:, bundle.outcome_of]
        along = q @ qty[..., None]
        left = qty - (transposed(q) @ along)[..., 0]
        deviance = rss + dot(left, left)
        centred = rss + dot(qty[..., 1:], qty[..., 1:])
        totals = [row_totals(bundle, span, None) for span in spans]
        nobs, weight, constant = np.sum(totals, axis=0)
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
