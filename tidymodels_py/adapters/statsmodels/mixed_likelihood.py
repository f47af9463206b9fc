"""A linear mixed model's likelihood. No covariance is inverted, so a variance may be zero."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ...arrays import Floats, Ints
from .repeats import orthonormal

# A variance that adds less than this to the log-likelihood is as good as zero.
_NO_GAIN = 1e-6


class Cluster(NamedTuple):
    """One group's rows, its random columns, and their effects' conditional covariance / scale."""

    rows: Ints
    z: Floats
    spread: Floats
    #: Of the rows' covariance / scale.
    log_determinant: float


class Profile(NamedTuple):
    """The best fit for some ratios of variances. Like lme4's, `cov` takes those as known."""

    coef: Floats
    cov: Floats
    scale: float
    log_lik: float


def clusters(result: Any, cov_re: Floats, vcomp: Floats) -> Iterator[Cluster]:
    """Yield each group of a result's model, given the variances of its random effects."""
    model, size = result.model, result.k_re
    for position, label in enumerate(model.group_labels):
        rows = np.asarray(model.row_indices[label])
        blocks = [matrices[position] for matrices in model.exog_vc.mats]
        blocks = [block.toarray() if hasattr(block, "toarray") else block for block in blocks]
        z = np.hstack(([model.exog_re[rows]] if size else []) + blocks)
        variances = np.repeat(vcomp, np.array([b.shape[1] for b in blocks], dtype=np.intp))
        prior = np.diag(np.append(np.zeros(size), variances))
        prior[:size, :size] = cov_re
        prior /= result.scale
        inner = np.eye(len(prior)) + prior @ (z.T @ z)
        yield Cluster(rows, z, np.linalg.solve(inner, prior), np.linalg.slogdet(inner)[1])


def profile(result: Any, cov_re: Floats, vcomp: Floats) -> Profile:
    """Return the best fixed effects and scale, with these variances in their ratio to the scale."""
    x, y = result.model.exog, result.model.endog
    basis = orthonormal(x)
    plain = basis @ (y @ (x @ basis)) / len(y)
    columns = np.column_stack([x @ basis, y - x @ plain])
    products, log_determinant = columns.T @ columns, 0.0
    for own in clusters(result, cov_re, vcomp):
        shared = own.z.T @ columns[own.rows]
        products -= shared.T @ own.spread @ shared
        log_determinant += own.log_determinant
    information, toward = products[:-1, :-1], products[:-1, -1]
    inverse, df = np.linalg.inv(information), len(y)
    if result.reml:
        df -= len(basis)
        log_determinant += np.linalg.slogdet(information)[1] - 2 * np.linalg.slogdet(basis)[1]
    scale = (products[-1, -1] - toward @ inverse @ toward) / df
    log_lik = -(log_determinant + df * (1 + np.log(2 * np.pi * scale))) / 2
    return Profile(
        plain + basis @ inverse @ toward, scale * basis @ inverse @ basis.T, scale, log_lik
    )


def _boundaries(result: Any) -> Iterator[tuple[Floats, Floats]]:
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


def is_at_boundary(result: Any, log_lik: float) -> bool:
    """Return whether a singular covariance fits as well. statsmodels stops short of one."""
    return any(profile(result, *edge).log_lik > log_lik - _NO_GAIN for edge in _boundaries(result))
