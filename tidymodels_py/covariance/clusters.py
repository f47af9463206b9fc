"""The meat of a sandwich whose rows are clustered, in one way or in several."""

import itertools
from collections.abc import Sequence

import numpy as np

from ..arrays import Bools, Floats, Ints, transposed
from ..data.values import Coded
from ..design.blocks import BLOCK_CELLS, Span, totals
from ..design.matrix import column_of
from ..design.parts import Cells, Grouping
from ..errors import DataError
from ..groups import Groups
from .scores import Scores, outer

#: Each further way doubles the work.
MOST_WAYS = 4
# A leverage this close to 0, or to 1, is that.
_NO_LEVERAGE, _FULL_LEVERAGE = 1e-12, 1 - 1e-10


def _enlarged(hat: Floats, right: Floats, power: float, separated: Bools) -> Floats:
    """Return ``g(hat) @ right``. A leverage of 1 gives NaN, unless it is a separated fit's."""
    h, vectors = np.linalg.eigh(np.nan_to_num(hat))
    g = np.where(h > _NO_LEVERAGE, np.expm1(-power * np.log1p(-h)) / h, power)
    g = np.where(h < _FULL_LEVERAGE, g, np.where(separated, 0, np.nan)[:, None])
    return vectors @ (g[..., None] * (transposed(vectors) @ right))


def _corrected(scores: Scores, units: Groups, fit: Ints) -> Floats:
    """Apply R's (I - H)^-power, with H = V V' W, to each cluster's weighted residuals.

    That is I + V g(A'A) A' W^0.5, for A = W^0.5 V and g(h) = ((1 - h)^-power - 1) / h. With
    fewer rows than columns, A' g(A A') is the cheaper form of g(A'A) A'.
    """
    result, size = scores.residual.copy(), scores.whitening.shape[1]
    gathered = 0 if len(scores.whitening) == 1 else size * size
    for rows in np.unique(units.sizes).tolist():
        alike = np.flatnonzero(units.sizes == rows)
        pieces = -(-len(alike) * (4 * rows * size + gathered) // BLOCK_CELLS)
        for ids in np.array_split(alike, min(pieces, len(alike))):
            span = Span(units.order[units.starts[ids, None] + np.arange(rows)], (len(ids), rows))
            v = scores.whitened(fit[ids], span, np.broadcast_to(1.0, result.shape))
            root = np.sqrt(span.take(scores.weight))[:, None]
            a, right = v * root, transposed(root * span.take(scores.residual[0])[:, None])
            separated = scores.separated[fit[ids]]
            if rows < size:
                inner = a @ _enlarged(transposed(a) @ a, right, scores.power, separated)
            else:
                inner = _enlarged(outer(a), a @ right, scores.power, separated)
            result[0, span.rows] += (transposed(v) @ inner)[..., 0]
    return result


def _meat_of_cells(scores: Scores, cells: Cells) -> Floats:
    """Return the sum of the outer products of the clusters' scores."""
    count, size, width = scores.whitening.shape
    factors = _corrected(scores, cells.rows, cells.group) if scores.power else scores.residual
    columns = list(map(column_of, scores.sums(cells.rows, factors)))

    def meat(ids: Ints, span: Span) -> Floats:
        sums = span.gather(columns) * (1 if span.real is None else span.real)
        return outer(scores.whitening[ids] @ sums.swapaxes(0, 1))

    return totals(Groups(cells.group, count), size + 2 * width, (size, size), meat, scores.n_jobs)


def clustered_meat(
    scores: Scores, groups: Groups, clusters: Sequence[Coded]
) -> tuple[Floats, Ints]:
    """Return the meat, and the (ways, G) number of clusters of each way in each group.

    Two rows count together once if they share any cluster: each way is added, each pair of ways
    is taken off again, and so on (Cameron, Gelbach and Miller, 2011).
    """
    for cluster in clusters:
        if cluster.gaps is not None and (lost := int((cluster.gaps & groups.member).sum())):
            raise DataError(
                f"The cluster {cluster.label} is missing in {lost} rows; drop or fill them."
            )
    meat, counts = np.zeros(1), []
    for ways in range(1, len(clusters) + 1):
        for crossed in itertools.combinations(clusters, ways):
            cells = Grouping.crossing("", crossed).within(groups)
            meat = meat + (-1) ** (ways - 1) * _meat_of_cells(scores, cells)
            if ways == 1:
                counts.append(np.bincount(cells.group, minlength=groups.count))
    return meat, np.array(counts)
