"""One mixed model at variances that were found elsewhere, as by another library."""

from typing import NamedTuple

import numpy as np

from ...arrays import Floats
from ...design.design import Design
from ..small_matrices import upper_inverse
from .likelihood import Likelihood
from .products import products
from .rows import RandomRows
from .solver import log_volume, standard_columns


class Profile(NamedTuple):
    """The best fit for some ratios of variances. Like lme4's, `cov` takes those as known."""

    coef: Floats
    cov: Floats
    scale: float
    log_lik: float


class GivenVariances:
    """The likelihood of an unweighted design of one group, with `x` of full rank as its columns."""

    def __init__(self, design: Design, x: Floats, y: Floats, reml: bool) -> None:
        random = RandomRows(design.parts.random, design.sample.groups, None)
        (block,) = random.blocks(1)
        z, factors = random.read(block.ids, *block.spans())
        self.inverse = upper_inverse(np.asarray(np.linalg.qr(x, mode="r")))
        self.plain = self.inverse @ (y @ (x @ self.inverse))
        columns = standard_columns(x[None], y[None], self.plain[None], self.inverse[None])
        df = np.array([len(y) - x.shape[1] if reml else len(y)], dtype=float)
        idle = np.zeros((1, len(z)), dtype=bool)
        self.likelihood = Likelihood(products(columns, z, factors), df, reml, idle)

    def at(self, root: Floats) -> Profile:
        """Return the best fit for a (Q, Q) root of the covariance over the scale."""
        point = self.likelihood.at(root[None])
        deviance = point.deviance[0] + (log_volume(self.inverse) if self.likelihood.reml else 0)
        coef, factor = self.plain + self.inverse @ point.coef[0], self.inverse @ point.cov_root[0]
        return Profile(coef, factor @ factor.T, point.scale[0], -deviance / 2)
