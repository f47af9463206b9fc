"""The effects of the grouping factors other than the main one, and how they meet its clusters.

Once the clusters are eliminated, these effects form a dense system. It falls into *sets* that share
no cluster: one if factors are crossed, and one for each outermost level if they are nested. Every
set has places for the same number of effects, by factor, then random column, then level.

E stands for U'Z: the products of these effects' columns with each cluster's basis U.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...arrays import Array, Floats, Ints, transposed
from ...errors import TooLargeError

#: The most effects in one set. Each step inverts a matrix of this size, which takes seconds.
MOST_EFFECTS = 5_000
# The most numbers that E may hold, in either form: about 2 GB with what is made from it.
_MOST_CELLS = 80_000_000
# A product in a sparse matrix takes about as long as this many in a dense one.
_SPARSE_COST = 40


@dataclass(eq=False)
class Factor:
    """A grouping factor: the (fits, rows) levels, from 0 to `count`, and its columns among Z's."""

    codes: Ints
    count: int
    columns: Ints


class DenseOverlap(NamedTuple):
    """E as (fits, effects, q, J), for one set. It suits batches and factors that meet often."""

    values: Floats

    def take(self, ids: Ints) -> "DenseOverlap":
        """Return that of some fits."""
        return DenseOverlap(self.values[ids])

    def gram(self, middle: Floats) -> Floats:
        """Return E' M E as (fits, sets, effects, effects), for M as (q, q, fits, J)."""
        weighted = np.einsum("abfj,febj->feaj", middle, self.values)
        return self.to_effects(weighted)[:, None]

    def by_cluster(self, middle: Floats) -> Floats:
        """Return each cluster's block of E M E' as (q, q, fits, J), for M shaped like `gram`."""
        return np.einsum("feaj,febj->abfj", self.to_clusters(middle[:, 0]), self.values)

    def to_effects(self, values: Floats) -> Floats:
        """Multiply (fits, m, q, J) by E, giving (fits, m, effects)."""
        flat = self.values.reshape(*self.values.shape[:2], -1)
        return values.reshape(*values.shape[:2], -1) @ transposed(flat)

    def to_clusters(self, values: Floats) -> Floats:
        """Multiply (fits, m, effects) by E', giving (fits, m, q, J)."""
        flat = self.values.reshape(*self.values.shape[:2], -1)
        return (values @ flat).reshape(*values.shape[:2], *self.values.shape[2:])


class SparseOverlap:
    """E for one large fit, with the methods of `DenseOverlap`.

    E' M E is linear in M. The matrix of that map, `pairs`, has an entry for each two effects that
    meet in a cluster, and its transpose gives the blocks of E M E'.
    """

    def __init__(
        self, values: Floats, cluster: Ints, effect: Ints, shape: tuple[int, int, int]
    ) -> None:
        """Take the (q, entries) values of E, sorted by cluster and then by effect."""
        from scipy import sparse

        q, (count, sets, size) = len(values), shape
        self.clusters, self.square = (q, count), (1, sets, size, size)
        sizes, entries = np.bincount(cluster, minlength=count), np.arange(len(cluster))
        index = np.tile(effect, q), _starts(np.tile(sizes, q))
        self.matrix = sparse.csr_array((values.ravel(), *index), (q * count, sets * size))
        # Each entry pairs with itself and the later ones of its cluster: half of a symmetric whole.
        partners = np.cumsum(sizes)[cluster] - entries
        own = _starts(partners)
        second = np.arange(own[-1]) - (own[:-1] - entries).repeat(partners)
        products = values.repeat(partners, axis=1)[:, None] * values.take(second, axis=1)
        products[..., own[:-1]] /= 2
        places = (effect * size).repeat(partners) + (effect % size)[second]
        index = np.tile(places, q * q), _starts(np.tile(sizes * (sizes + 1) // 2, q * q))
        self.pairs = sparse.csr_array((products.ravel(), *index), (q * q * count, sets * size**2))

    def take(self, ids: Ints) -> "SparseOverlap":
        return self

    def gram(self, middle: Floats) -> Floats:
        half = (self.pairs.T @ middle.ravel()).reshape(self.square)
        return half + transposed(half)

    def by_cluster(self, middle: Floats) -> Floats:
        q, count = self.clusters
        half = (self.pairs @ middle.ravel()).reshape(q, q, 1, count)
        return half + half.swapaxes(0, 1)

    def to_effects(self, values: Floats) -> Floats:
        return (values.reshape(values.shape[1], -1) @ self.matrix)[None]

    def to_clusters(self, values: Floats) -> Floats:
        return (self.matrix @ values[0].T).T.reshape(1, -1, *self.clusters)


def _starts(sizes: Ints) -> Ints:
    return np.concatenate([[0], np.cumsum(sizes)])


@dataclass(eq=False)
class Crossing:
    """The other factors' products.

    Attributes
    ----------
    factors, sets
        The factors, with their levels numbered within sets, and each row's set.
    within, with_columns
        What the clusters' bases leave of Z'Z, as (fits, sets, effects, effects), and of [X y]'Z,
        as (fits, columns, sets * effects).
    """

    factors: Sequence[Factor]
    sets: Ints
    overlap: DenseOverlap | SparseOverlap
    within: Floats
    with_columns: Floats

    def take(self, ids: Ints) -> "Crossing":
        """Return the products of some fits."""
        own = self.overlap.take(ids), self.within[ids], self.with_columns[ids]
        return Crossing(self.factors, self.sets, *own)

    def by_factor(self, values: Floats) -> list[Floats]:
        """Cut a last axis of one set's effects into (..., columns, levels) for each factor."""
        edges = _starts(np.array([len(own.columns) * own.count for own in self.factors]))
        return [
            values[..., start:stop].reshape(*values.shape[:-1], len(own.columns), own.count)
            for own, start, stop in zip(self.factors, edges, edges[1:], strict=False)
        ]

    def times(self, values: Floats, root: Floats) -> Floats:
        """Multiply (fits, sets, m, effects) by the matrix that has `root` for every level."""
        result = np.empty(values.shape)
        pieces = zip(self.factors, self.by_factor(values), self.by_factor(result), strict=True)
        for factor, piece, target in pieces:
            own = root[:, factor.columns[:, None], factor.columns]
            np.einsum("fsmal,fab->fsmbl", piece, own, out=target)
        return result


def _effects(factors: Sequence[Factor]) -> int:
    return sum(factor.count * len(factor.columns) for factor in factors)


def _in_sets(main: Factor, others: Sequence[Factor]) -> tuple[Ints, Sequence[Factor]]:
    """Return the set of each row of one fit, and the factors with levels numbered within sets."""
    from scipy.sparse import coo_array, csgraph

    first = _starts(np.array([factor.count for factor in (main, *others)]))
    ends = np.concatenate([own.codes[0] + first[i + 1] for i, own in enumerate(others)])
    links = np.ones(len(ends)), (np.tile(main.codes[0], len(others)), ends)
    count, labels = csgraph.connected_components(coo_array(links, (first[-1],) * 2), directed=False)
    renumbered = []
    for factor, own in zip(others, np.split(labels, first[1:-1])[1:], strict=True):
        order, sizes = np.argsort(own, kind="stable"), np.bincount(own)
        within = np.argsort(order) - _starts(sizes)[own]
        renumbered.append(Factor(within[factor.codes], int(sizes.max()), factor.columns))
    if count * _effects(renumbered) ** 2 >= _effects(others) ** 2:  # one set has nearly all
        return np.zeros_like(main.codes), others
    return labels[main.codes], renumbered


def _places(sets: Ints, factors: Sequence[Factor]) -> Ints:
    """Return each row's effects among those of all sets, as (random columns, fits, rows)."""
    codes = [factor.codes for factor in factors for _ in factor.columns]
    first = _starts(np.array([factor.count for factor in factors for _ in factor.columns]))
    return np.array(codes, dtype=np.intp) + first[:-1, None, None] + sets * first[-1]


def _check_size(factors: Sequence[Factor], cells: float) -> None:
    if (effects := _effects(factors)) > MOST_EFFECTS or cells > _MOST_CELLS:
        raise TooLargeError(
            f"The crossed grouping factors other than the largest have {effects:,} random effects. "
            f"The limit is {MOST_EFFECTS:,}, and lower if most levels of one meet most of another. "
            "Use fewer levels or slopes, or absorb the factors: 'y ~ x | a + b'."
        )


def _sparse_overlap(
    main: Factor, basis: Floats, others: Sequence[Factor], z: Floats
) -> tuple[SparseOverlap, Ints, Sequence[Factor]] | None:
    """Return one fit's E, with its sets and factors, unless the dense form is quicker."""
    sets, factors = _in_sets(main, others)
    q, shape = len(basis), (main.count, int(sets.max()) + 1, _effects(factors))
    total = shape[1] * shape[2]
    keys = (main.codes.astype(np.intp) * total + _places(sets, factors)).ravel()
    keys, entry = np.unique(keys, return_inverse=True)
    cluster, effect = np.divmod(keys, total)
    pairs = q * q * float((np.bincount(cluster) ** 2).sum()) / 2
    dense = q * main.count * _effects(others)
    if pairs * _SPARSE_COST > dense * _effects(others) and dense <= _MOST_CELLS:
        return None
    _check_size(factors, max(pairs, total * shape[2]))
    values: Array = np.array([np.bincount(entry, (own * z).ravel()) for own in basis])
    return SparseOverlap(values, cluster, effect, shape), sets, factors


def _dense_overlap(
    main: Factor, basis: Floats, others: Sequence[Factor], z: Floats
) -> tuple[DenseOverlap, Ints, Sequence[Factor]]:
    _check_size(others, 0)
    sets, fits, size = np.zeros_like(main.codes), len(main.codes), _effects(others)
    keys = (_places(sets, others) + size * np.arange(fits)[:, None]) * main.count + main.codes
    sums = [np.bincount(keys.ravel(), (own * z).ravel(), fits * size * main.count) for own in basis]
    values: Array = np.stack([own.reshape(fits, size, -1) for own in sums], axis=2)
    return DenseOverlap(values), sets, others


def crossing(
    main: Factor, basis: Floats, others: Sequence[Factor], z: Floats, left: Floats
) -> Crossing:
    """Reduce the rows, given the clusters' (q, fits, rows) bases and what they leave of [X y]."""
    z, (fits, _, width) = z[np.concatenate([factor.columns for factor in others])], left.shape
    found: Any = _sparse_overlap(main, basis, others, z) if fits == 1 else None
    overlap, sets, factors = found or _dense_overlap(main, basis, others, z)
    count, size, q = int(sets.max()) + 1, _effects(factors), len(basis)
    total = fits * count * size
    places = _places(sets, factors) + count * size * np.arange(fits)[:, None]
    whole = sum(
        np.bincount((place * size + places % size).ravel(), (own * z).ravel(), total * size)
        for place, own in zip(places, z, strict=True)
    )
    identity = np.broadcast_to(np.eye(q)[..., None, None], (q, q, fits, main.count))
    within = np.reshape(whole, (fits, count, size, size)) - overlap.gram(identity)
    sums = [np.bincount(places.ravel(), (left[..., k] * z).ravel(), total) for k in range(width)]
    with_columns: Array = np.stack([own.reshape(fits, -1) for own in sums], axis=1)
    return Crossing(factors, sets, overlap, within, with_columns)
