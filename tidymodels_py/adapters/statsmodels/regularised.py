"""Penalised and constrained fits."""

from typing import Any

import numpy as np

from ...stats.summaries import criteria
from ..base import Coefficients, Columns
from .designs import outcome_names
from .edits import log_lik_of
from .outcomes import first_level
from .predicting import Predicting
from .reconcile import says_converged
from .reported import Reported, attribute

_RATIOS = {"Logit": "Odds ratio", "Poisson": "Rate ratio", "PHReg": "Hazard ratio"}


def is_restricted(result: Any) -> bool:
    """Return whether a fit was penalised or constrained. Each model records that its own way."""
    own, model = vars(result), result.model
    free = own.get("freepat")
    return (
        type(result).__name__.startswith(("Regularized", "L1"))
        or any(own.get(name) is not None for name in ("regularized", "constraints", "cov_pen"))
        or any(getattr(model, name, None) is not None for name in ("constraint", "fe_pen"))
        or ("fe_params" in own and "reml" not in own)  # all that shows of a MixedLM's lasso
        or ("cov_robust" in own and "converged" not in own)  # and of a GEE's
        or (free is not None and not np.all(free.fe_params))
    )


class RestrictedEstimates(Reported):
    """A penalised or constrained fit, with errors only where statsmodels gives them."""

    is_restricted = True

    def __init__(self, source: Any) -> None:
        super().__init__(source)
        # A GEE has no likelihood, and that of a lasso's refit ignores the choice of terms.
        self.has_likelihood = not vars(self.source).keys() & {"cov_robust", "regularized"}
        self.ratio_name = _RATIOS.get(type(self.source.model).__name__, "")

    def __str__(self) -> str:
        constrained = attribute(self.source, "constraints") or attribute(
            self.source.model, "constraint"
        )
        return f"{'constrained' if constrained else 'penalised'} {super().__str__()}"

    def converged(self) -> bool:
        """A constrained result is a wrapper, made with no iterations, around the real fit."""
        return says_converged(getattr(self.source, "results_constrained", self.source))


class Restricted(RestrictedEstimates, Predicting):
    """Such a fit of a linear or generalised linear model."""

    def coefficients(self) -> Coefficients:
        own, levels = super().coefficients(), outcome_names(self.source.model.endog_names)[1]
        if levels and self.predicts_probability():
            own.labels = {"y_level": [first_level(levels)] * len(self.source.params)}
        return own

    def summary(self) -> Columns:
        values, result = super().summary(), self.source
        if type(result.model).__name__ == "NegativeBinomial":  # whose own are wrong once unpickled
            values |= criteria(log_lik_of(result), np.count_nonzero(result.params), values["nobs"])
        return values

    def link(self) -> Any:
        model = self.source.model
        if type(model).__name__ in ("Poisson", "NegativeBinomial"):
            return np.log
        link = attribute(attribute(model, "family") or model, "link")
        return None if type(link).__name__.lower() == "identity" else link

    def predicts_probability(self) -> bool:
        model = self.source.model
        name = type(attribute(model, "family") or model).__name__
        return name in ("Binomial", "Logit", "Probit") and bool(np.isin(model.endog, (0, 1)).all())


class RestrictedMixed(RestrictedEstimates):
    """A penalised MixedLM's fixed effects. Its other ``params`` are on the optimiser's scale."""

    def coefficients(self) -> Coefficients:
        count = self.source.model.k_fe
        return Coefficients(self.terms()[:count], np.asarray(self.source.params)[:count])

    def summary(self) -> Columns:
        return {"nobs": len(self.source.model.endog), "n_clusters": self.source.model.n_groups}
