"""Precondition the equations of a badly connected factor.

They are the Laplacian of a graph whose nodes are the levels, such as firms, and whose edges are
what links them, such as workers who moved. A graph that is nearly a tree, or a long band, makes
conjugate gradients crawl, but is cheap to factorise. Of any other graph, only the strongest
spanning tree is factorised: that settles its thin ends, and its core needs few steps anyway.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...arrays import Array, Floats

# Ends and chains are eliminated for free, which leaves at most two nodes for each cycle.
_MOST_CYCLES = 3_000
# The most products that factorising a band may take.
_MOST_BANDED_WORK = 2e9
# This share of each level's weight keeps the rounding in links of next to no weight from growing.
_RIDGE = 1e-13


def _banded_work(matrix: Any) -> float:
    """Return the products that a banded factorisation takes. SuperLU's order seldom needs more."""
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    place: Array = np.argsort(reverse_cuthill_mckee(matrix, symmetric_mode=True))
    widths = place - np.minimum.reduceat(place[matrix.indices], matrix.indptr[:-1]).astype(float)
    return float(widths @ widths)


def approximate_inverse(laplacian: Any, weights: Floats) -> Callable[[Floats], Floats]:
    """Return a function that nearly solves a sparse Laplacian, given its levels' total weights."""
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
    from scipy.sparse.linalg import splu

    edges = sparse.triu(laplacian, 1, "csr")  # negative, so the minimum tree is the strongest
    # A fit whose numbers overflowed must not stop the others of its block.
    edges.data[~np.isfinite(edges.data)] = 0
    count, part = connected_components(edges, directed=False)
    # Holding one level of each connected set in place makes the matrix regular.
    share = np.full(len(weights), _RIDGE)
    share[np.unique(part, return_index=True)[1]] = 1
    diagonal = laplacian.diagonal() + share * weights
    diagonal = sparse.diags(np.where(np.isfinite(diagonal) & (diagonal > 0), diagonal, 1))
    matrix = (edges + edges.T + diagonal).tocsr()
    if edges.nnz - len(weights) + count > _MOST_CYCLES and _banded_work(matrix) > _MOST_BANDED_WORK:
        edges = minimum_spanning_tree(edges)
        matrix = edges + edges.T + diagonal
    options = {"SymmetricMode": True}
    return splu(matrix.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options=options).solve
