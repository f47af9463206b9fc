"""A MixedLM's random effects and variance components, as the random terms of our own model."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag

from ...arrays import Floats, Ints, square_root
from ...design.matrix import column_of
from ...design.parts import Grouping, RandomEffects
from ...groups import Groups
from .designs import on_all_rows


class RandomTerms:
    """The `terms` of a model whose rows are these of a table.

    The effects of ``exog_re`` come first, if there are any. A variance component is a factor within
    the groups if no row has two of its effects, and else a term of several columns that share one
    variance. `widths` are the most effects that each term has in one group.
    """

    def __init__(self, model: Any, rows: Groups, label: str, names: list[str]) -> None:
        self.rows, count = rows, len(model.group_labels)
        order = np.concatenate([model.row_indices[key] for key in model.group_labels])
        sizes = [len(model.row_indices[key]) for key in model.group_labels]
        group = np.arange(count).repeat(sizes)[np.argsort(order)]
        groups = self._grouping(label, group, count)
        self.terms = [self._term(groups, model.exog_re, names)] if names else []
        self.widths = [len(names)] if names else []
        for name, blocks in zip(model.exog_vc.names, model.exog_vc.mats, strict=True):
            width = max(block.shape[1] for block in blocks)
            pieces = [sparse.coo_array(block) for block in blocks]
            padded = [
                sparse.coo_array((p.data, (p.row, p.col)), (p.shape[0], width)) for p in pieces
            ]
            z = sparse.csr_array(sparse.vstack(padded))[np.argsort(order)]
            if np.diff(z.indptr).max() > 1:
                self.terms.append(self._term(groups, z.toarray(), [name] * width))
            else:
                level = group * width + (z.astype(bool) @ np.arange(width))
                within = self._grouping(label, level, count * width)
                self.terms.append(self._term(within, (z @ np.ones(width))[:, None], [name]))
            self.widths.append(width)

    def _grouping(self, label: str, codes: Ints, count: int) -> Grouping:
        levels = np.arange(count)
        return Grouping(
            label, on_all_rows(self.rows, codes, -1), (levels.tolist(),), levels[:, None]
        )

    def _term(self, grouping: Grouping, z: Floats, names: list[str]) -> RandomEffects:
        columns = [column_of(on_all_rows(self.rows, values)) for values in z.T]
        return RandomEffects(columns, names, np.arange(len(names))[None], grouping)

    def root(self, cov_re: Floats, vcomp: Floats, scale: float) -> Floats:
        """Return the (Q, Q) root of all the terms' covariance over the scale."""
        components = zip(self.terms[len(self.terms) - len(vcomp) :], np.sqrt(vcomp), strict=True)
        blocks = [sd * np.eye(len(term.columns)) for term, sd in components]
        shared = [square_root(np.asarray(cov_re))] if np.size(cov_re) else []
        return block_diag(*shared, *blocks) / np.sqrt(scale)


def boundaries(result: Any) -> Iterator[tuple[Floats, Floats]]:
    """Yield the variances with each free one at zero, and with the nearest perfect correlation."""
    cov, vcomp, free = np.asarray(result.cov_re), np.asarray(result.vcomp), result.freepat
    for j, others in enumerate(1 - np.eye(len(cov))):
        if free is None or free.cov_re[j, j]:
            yield cov * np.outer(others, others), vcomp
    for j, others in enumerate(1 - np.eye(len(vcomp))):
        if free is None or free.vcomp[j]:
            yield cov, vcomp * others
    sd = np.sqrt(np.diag(cov))
    if np.tril(cov, -1).any() and sd.all():
        values, vectors = np.linalg.eigh(cov / np.outer(sd, sd))
        yield cov - values[0] * np.outer(sd * vectors[:, 0], sd * vectors[:, 0]), vcomp
