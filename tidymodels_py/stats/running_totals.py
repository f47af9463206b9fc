"""Totals over stretches of positions, found without a subtraction.

Taking one running total from another leaves no digits once the values differ greatly in size, as
relative risks do when a coefficient runs away.
"""

import numpy as np

from ..arrays import Floats, Ints


class Runs:
    """Consecutive runs of positions, with these positive `sizes`.

    A value counts from its own position to the end of its run.
    """

    def __init__(self, sizes: Ints) -> None:
        self.width = int(sizes[0]) if len(sizes) and (sizes == sizes[0]).all() else None
        #: For runs of about one length: their (runs, longest) positions, with -1 for padding.
        self.tables: list[Ints] = []
        starts, octave = np.cumsum(sizes) - sizes, np.frexp(sizes)[1]
        for alike in [] if self.width else [octave == own for own in np.unique(octave)]:
            within = np.arange(sizes[alike].max())
            self.tables.append(
                np.where(within < sizes[alike, None], starts[alike, None] + within, -1)
            )

    def totals(self, values: Floats) -> Floats:
        """Return at each position of the last axis the total of the values that count there."""
        return self._accumulated(values, 1)

    def received(self, values: Floats) -> Floats:
        """Return for each position the total of the values at those where it counts."""
        return self._accumulated(values, -1)

    def _accumulated(self, values: Floats, step: int) -> Floats:
        if self.width:
            table = values.reshape(*values.shape[:-1], values.shape[-1] // self.width, self.width)
            result = np.empty_like(table)
            np.cumsum(table[..., ::step], axis=-1, out=result[..., ::step])
            return result.reshape(values.shape)
        padded = np.concatenate([values, np.zeros((*values.shape[:-1], 1))], axis=-1)
        for cells in self.tables:
            positions = cells[:, ::step]
            padded[..., positions] = padded.take(positions, axis=-1).cumsum(axis=-1)
            padded[..., -1] = 0
        return padded[..., :-1]


class Intervals:
    """A value counts from its own position up to, but not including, its entry in `ends`.

    Each interval is cut into aligned pieces of 1, 2, 4 and so on positions. These are the nodes of
    a binary tree, in which node i has the children 2i and 2i + 1, and the positions are the leaves.
    """

    def __init__(self, ends: Ints) -> None:
        from scipy.sparse import csr_array

        self.depth = (len(ends) - 1).bit_length()
        self.leaves = slice(2**self.depth, 2**self.depth + len(ends))
        owner = np.arange(len(ends))
        low, high, owners, nodes = owner + self.leaves.start, ends + self.leaves.start, [], []
        while len(owner):
            for odd, node in ((low & 1 == 1, low), (high & 1 == 1, high - 1)):
                owners.append(owner[odd])
                nodes.append(node[odd])
            low, high = (low + 1) >> 1, high >> 1
            owner, low, high = (array[low < high] for array in (owner, low, high))
        places = np.concatenate(owners), np.concatenate(nodes)
        self.pieces = csr_array((np.ones(len(places[0])), places), (len(ends), 2 * 2**self.depth))

    def totals(self, values: Floats) -> Floats:
        """Return at each position of the last axis the total of the values that count there."""
        tree = self.pieces.T @ values.T
        for size in 2 ** np.arange(self.depth):
            tree[2 * size : 4 * size] += np.repeat(tree[size : 2 * size], 2, axis=0)
        return np.ascontiguousarray(tree[self.leaves].T)

    def received(self, values: Floats) -> Floats:
        """Return for each position the total of the values at those where it counts."""
        tree = np.zeros((self.pieces.shape[1], *values.shape[:-1]))
        tree[self.leaves] = values.T
        for size in 2 ** np.arange(self.depth)[::-1]:
            tree[size : 2 * size] = (
                tree[2 * size : 4 * size : 2] + tree[2 * size + 1 : 4 * size : 2]
            )
        return np.ascontiguousarray((self.pieces @ tree).T)
