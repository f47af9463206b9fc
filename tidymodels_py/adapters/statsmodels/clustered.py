"""Further models of clustered rows: GEE for classes, QIF, and Bayesian mixed models."""

from typing import Any

import numpy as np

from ..base import Coefficients, Columns
from .reported import Reported
from .specs import clean_name, level_named


class Equations(Reported):
    """OrdinalGEE, NominalGEE and QIF, which have no likelihood."""

    def coefficients(self) -> Coefficients:
        own = super().coefficients()
        if str(self) == "NominalGEE":  # whose terms are named "x[level]"
            names = [name.removesuffix("]").rpartition("[") for name in own.terms]
            own.terms = [term for term, _, _ in names]
            own.labels = {"y_level": [level_named(level) for _, _, level in names]}
        return own

    def summary(self) -> Columns:
        model = self.source.model
        # A GEE for classes holds each row once for each level but one.
        groups = getattr(model, "groups_orig", model.groups)
        return {"n_clusters": len(np.unique(groups)), "nobs": len(groups)}


class Posterior(Reported):
    """A Bayesian mixed GLM: means and standard deviations of the normal approximation."""

    is_restricted = True

    def coefficients(self) -> Coefficients:
        result, model = self.source, self.source.model
        terms = [*map(clean_name, model.fep_names), *(f"log_sd__{n}" for n in model.vcp_names)]
        kinds = np.repeat(["fixed", "random"], [model.k_fep, model.k_vcp]).tolist()
        mean, sd = (
            np.append(result.fe_mean, result.vcp_mean),
            np.append(result.fe_sd, result.vcp_sd),
        )
        return Coefficients(terms, mean, std_errors=sd, component=kinds)

    def converged(self) -> bool:
        # The optimiser often ends with a loss of precision, which is harmless.
        return getattr(self.source.optim_retvals, "status", 0) != 1

    def tidy(self, conf_int: bool, conf_level: float) -> Columns:
        columns: dict[str, Any] = super().tidy(conf_int, conf_level)
        del columns["statistic"], columns["p_value"]  # a posterior has no tests
        return columns
