"""Conditional logit and Poisson models, whose groups' intercepts are conditioned away."""

import numpy as np

from ...stats.summaries import criteria
from ..base import Columns
from .reported import Reported, attribute


class Conditional(Reported):
    """``nobs`` counts the rows of the groups whose outcome varies; the others tell nothing."""

    def __init__(self, source: object) -> None:
        super().__init__(source)
        self.ratio_name = "Rate ratio" if str(self) == "ConditionalPoisson" else "Odds ratio"

    def converged(self) -> bool:
        """The result does not say, so Newton's next step must be small beside the errors."""
        result = self.source
        if attribute(result, "bse") is None:
            return True
        step = result.cov_params() @ result.model.score(result.params)
        return bool((np.abs(step) < 1e-2 * result.bse).all())

    def summary(self) -> Columns:
        result = self.source
        values = criteria(result.llf, len(result.params), result.nobs)
        return {**values, "n_clusters": result.n_groups, "nobs": result.nobs}
