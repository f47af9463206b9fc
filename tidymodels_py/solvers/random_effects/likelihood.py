"""The deviance of mixed models at given variances, its gradient, and the conditional modes.

With V = I + Z L L' Z', the fixed effects and the scale have closed forms, which leave

    deviance = log|V| + log|X' V^-1 X| + df * (1 + log(2 pi * squares / df))

where `squares` is the residuals' e' V^-1 e. REML has df = n - p; ML has df = n and no second term.
No covariance of random effects is inverted, so a variance may be zero.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...arrays import Bools, Floats, Ints, diagonal, row_products, transposed
from ...parallel import thread_map
from ..small_matrices import cholesky, upper_inverse
from .crossings import Crossing
from .products import Products

# From this size on, inverting one matrix by its Cholesky factor repays a call of its own.
_LARGE = 100


class Point(NamedTuple):
    """Each fit at one `root`: the gradient is in it, and `cov_root` factors the coefficients'."""

    deviance: Floats
    gradient: Floats
    coef: Floats
    cov_root: Floats
    scale: Floats


def _product(a: Floats, b: Floats) -> Floats:
    """Multiply the matrices on the first two axes: quick for very many that are very small."""
    result = np.empty((len(a), b.shape[1], *np.broadcast_shapes(a.shape[2:], b.shape[2:])))
    return np.einsum("ab...,bc...->ac...", a, b, out=result)


def _for_each_cluster(matrices: Floats, count: int) -> Floats:
    """Repeat (fits, q, q) as (q, q, fits, J). NumPy is slow to broadcast along a short axis."""
    return np.moveaxis(matrices, 0, -1)[..., None].repeat(count, axis=-1)


def _small_inverses(matrices: Floats) -> tuple[Floats, Floats]:
    """Invert positive definite (q, q, fits, J) matrices in place. Add each fit's log|.| up."""
    log_determinant = np.zeros(matrices.shape[2])
    for k in range(len(matrices)):  # the sweep operator
        pivot, column = matrices[k, k].copy(), matrices[k].copy()
        log_determinant += np.log(pivot).sum(axis=-1)
        ratio = column / pivot
        matrices -= ratio[:, None] * column
        matrices[k], matrices[:, k], matrices[k, k] = ratio, ratio, -1 / pivot
    return np.negative(matrices, out=matrices), log_determinant


def _inverses(matrices: Floats) -> tuple[Floats, Floats]:
    """Invert positive definite (fits, sets, m, m) matrices. Add each fit's log|.| up."""
    if matrices.shape[:2] == (1, 1) and matrices.shape[-1] >= _LARGE:
        from scipy.linalg import lapack

        lower, failed = lapack.dpotrf(matrices[0, 0].T, lower=True, overwrite_a=True)
        log_determinant = np.nan if failed else 2 * np.log(diagonal(lower)).sum()
        half = lapack.dpotri(lower, lower=True, overwrite_c=True)[0]
        diagonal(half)[...] /= 2
        return np.add(half, half.T, order="C")[None, None], np.array([log_determinant])
    lower, exact = cholesky(matrices)
    half, logs = upper_inverse(transposed(lower)), np.log(diagonal(lower)).sum(axis=-1)
    return half @ transposed(half), 2 * np.where(exact, logs, np.nan).sum(axis=-1)


class _Crossed:
    """The other factors' effects, eliminated after the clusters.

    Given the fixed effects, they have the covariance `spread` over the scale. `modes` are those of
    each column of [X y] taken as an outcome, and `sums` are Z' V^-1 times the column.
    """

    def __init__(self, crossing: Crossing, root: Floats, middle: Floats, weighted: Floats) -> None:
        gram = crossing.overlap.gram(middle)
        gram += crossing.within
        self.crossing, self.root, self.half = crossing, root, crossing.times(gram, root)
        system = crossing.times(transposed(self.half), root)
        diagonal(system)[...] += 1
        self.inverse, self.log_determinant = _inverses(system)
        back = transposed(root)
        self.spread = crossing.times(transposed(crossing.times(self.inverse, back)), back)
        self.shared = crossing.with_columns + crossing.overlap.to_effects(weighted)
        by_set = self.shared.reshape(*self.shared.shape[:2], *gram.shape[1:3]).swapaxes(1, 2)
        modes = by_set @ self.spread
        self.sums = by_set - modes @ gram
        self.modes = modes.swapaxes(1, 2).reshape(self.shared.shape)

    def add_gradient(self, gradient: Floats, scores: Floats) -> None:
        """Fill in these factors' blocks. `scores` are as in `Likelihood.at`."""
        cut = self.crossing.by_factor
        pieces = cut(transposed(self.half)), cut(self.inverse), cut(scores[:, None] @ self.sums)
        for factor, half, inverse, sums in zip(self.crossing.factors, *pieces, strict=True):
            block = slice(None), factor.columns[:, None], factor.columns
            fitted = np.einsum("fsmal,fsmbl->fab", sums, sums) @ self.root[block]
            gradient[block] = 2 * (np.einsum("fsmal,fsmbl->fab", half, inverse) - fitted)


class _Eliminated:
    """What is left of [X y] without the random effects: its products `gram` in V^-1, and log|V|.

    `middle` is each cluster's (I + R L L' R')^-1, and `between` what the other factors' effects
    leave of `Products.between`.
    """

    def __init__(self, products: Products, root: Floats) -> None:
        self.root = root[:, products.main[:, None], products.main]
        half = _product(products.r, _for_each_cluster(self.root, products.r.shape[-1]))
        middle = _product(half, half.swapaxes(0, 1))
        middle += np.eye(len(middle))[..., None, None]
        self.middle, self.log_determinant = _small_inverses(middle)
        self.between, self.crossed = products.between, None
        weighted = np.einsum("abfj,fmbj->fmaj", self.middle, self.between)
        flat = (*weighted.shape[:2], -1)
        self.gram = row_products(weighted.reshape(flat), self.between.reshape(flat))
        self.gram += products.within
        if products.crossing is not None:
            self.crossed = own = _Crossed(products.crossing, root, self.middle, weighted)
            self.gram -= own.shared @ transposed(own.modes)
            self.log_determinant += own.log_determinant
            self.between = self.between - products.crossing.overlap.to_clusters(own.modes)

    def uncertainty(self) -> Floats | float:
        """Return what the other factors' effects add to the covariance of each cluster's U'y."""
        own = self.crossed
        return 0.0 if own is None else own.crossing.overlap.by_cluster(own.spread)


@dataclass(eq=False)
class Likelihood:
    """The profiled likelihood of some fits, each with `df` as in the formula above.

    `idle` marks the (fits, Q) random columns that are all zero. A penalty draws their variances to
    zero, where it vanishes.
    """

    products: Products
    df: Floats
    reml: bool
    idle: Bools
    n_jobs: int | None = 1

    def take(self, ids: Ints) -> "Likelihood":
        """Return that of some fits, given in order."""
        return replace(self, products=self.products.take(ids), df=self.df[ids], idle=self.idle[ids])

    def at_each(self, roots: Sequence[Floats]) -> Iterator[Point]:
        """Evaluate the fits at several roots each, in threads."""
        return thread_map(self.at, roots, self.n_jobs)

    def at(self, root: Floats) -> Point:
        """Evaluate each fit at its (Q, Q) root. The deviance is NaN where rounding has won."""
        products, left = self.products, _Eliminated(self.products, root)
        lower, exact = cholesky(left.gram)
        inverse, lengths = upper_inverse(transposed(lower)), diagonal(lower)
        scale = lengths[:, -1] ** 2 / self.df
        deviance = left.log_determinant + self.df * (1 + np.log(2 * np.pi * scale))
        if self.reml:
            deviance += 2 * np.log(lengths[:, :-1]).sum(axis=1)

        # The gradient in L L' is Z' V^-1 Z less the squares of Z' V^-1 times some combinations
        # of [X y]: the standardised residuals, and for REML an orthonormal basis of X.
        scores = transposed(inverse)[:, 0 if self.reml else -1 :].copy()
        scores[:, -1] *= np.sqrt(self.df)[:, None]
        sums = scores @ left.between.reshape(*left.between.shape[:2], -1)
        sums = sums.reshape(*sums.shape[:2], *left.between.shape[2:]).transpose(1, 2, 0, 3).copy()
        squares = _product(sums.swapaxes(0, 1), sums) + left.uncertainty()
        weighted = _product(left.middle, products.r)
        in_variance = np.einsum(
            "abfj,acfj->fbc", weighted, products.r - _product(squares, weighted)
        )
        gradient = np.zeros(root.shape)
        gradient[:, products.main[:, None], products.main] = 2 * in_variance @ left.root
        if left.crossed is not None:
            left.crossed.add_gradient(gradient, scores)
        unused = root * self.idle[..., None]
        deviance += (unused * unused).sum(axis=(1, 2))
        gradient += 2 * unused
        coef = -inverse[:, :-1, -1] * lengths[:, -1:]
        cov_root = inverse[:, :-1, :-1] * np.sqrt(scale)[:, None, None]
        return Point(np.where(exact, deviance, np.nan), gradient, coef, cov_root, scale)


def conditional_modes(products: Products, root: Floats, codes: Ints) -> tuple[Floats, Floats]:
    """Return each row's (Q, fits, rows) predicted effects, and their variances over the scale.

    `products` are of the residuals from the fixed effects alone, which are taken as known, as in
    lme4. `codes` are the rows' clusters.
    """
    left, fit = _Eliminated(products, root), np.arange(len(root))[:, None]
    modes, variances = np.empty((2, root.shape[1], *codes.shape))
    prior = np.moveaxis(left.root @ transposed(left.root), 0, -1)[..., None]
    shared = _product(products.r, prior)
    gain = _product(left.middle, shared)
    modes[products.main] = np.einsum("abfj,faj->bfj", gain, left.between[:, 0])[:, fit, codes]
    if left.crossed is not None:
        shared -= _product(np.asarray(left.uncertainty()), gain)
    learned = np.einsum("abfj,abfj->bfj", gain, shared)
    variances[products.main] = (np.einsum("aafj->afj", prior) - learned)[:, fit, codes]
    if (own := left.crossed) is not None:
        crossing, spread = own.crossing, diagonal(own.spread)
        for target, values in (modes, own.modes.reshape(spread.shape)), (variances, spread):
            for factor, piece in zip(crossing.factors, crossing.by_factor(values), strict=True):
                at_rows = piece[fit, crossing.sets, :, factor.codes]
                target[factor.columns] = np.moveaxis(at_rows, -1, 0)
    return modes, np.maximum(variances, 0)
