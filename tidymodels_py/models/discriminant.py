"""A starting guess for logit models that needs no pass of its own over the rows."""

import numpy as np

from ..arrays import Floats, transposed
from ..solvers.small_matrices import solve_symmetric

# Nearly separate classes would otherwise start the fit far out, where it is flat.
_DAMPING = 0.9
# A class with less than this share of the weight is empty, but for rounding.
_EMPTY = 1e-12


def discriminant(sums: Floats) -> Floats:
    """Return the logits of linear discriminant analysis, which are right for normal columns.

    `sums` is (..., classes, width): each class's weighted sums of orthonormal columns, the first
    of them constant. The result is (..., (classes - 1) * width); zero for an empty class.
    """
    root = sums[..., :1].sum(axis=-2, keepdims=True)  # of the total weight
    shares = sums[..., :1] / root
    present = shares > _EMPTY
    shares = np.where(present, shares, 1)
    means = np.where(present, sums[..., 1:] / (root * shares), 0)
    # The covariance within classes is I - B'B, and its inverse needs only a classes-sized solve.
    between = means * np.sqrt(_DAMPING * shares)
    inner = np.eye(sums.shape[-2]) - between @ transposed(between)
    gaps = means[..., 1:, :] - means[..., :1, :]
    slopes = gaps + gaps @ transposed(between) @ solve_symmetric(inner, between)
    middle = (means[..., 1:, :] + means[..., :1, :]) / 2
    log_odds = np.log(shares[..., 1:, :] / shares[..., :1, :])
    level = log_odds - (slopes * middle).sum(axis=-1, keepdims=True)
    guess = np.concatenate([level, slopes], axis=-1) * root * present[..., 1:, :]
    return guess.reshape(*sums.shape[:-2], -1)
