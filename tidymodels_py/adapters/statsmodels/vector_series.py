"""Models of several time series: VAR and VECM."""

import itertools

import numpy as np

from ..base import Adapter, Coefficients, Columns
from .reported import Reported


class Vector(Reported):
    """VAR. Each outcome's equation is a component."""

    def coefficients(self) -> Coefficients:
        result = self.source
        names, terms = list(map(str, result.names)), result.exog_names
        errors = np.ravel(result.stderr, "F")
        own = Coefficients(np.tile(terms, len(names)), np.ravel(result.params, "F"), None, errors)
        own.component = np.repeat(names, len(terms)).tolist()
        return own

    def summary(self) -> Columns:
        """Its own criteria are per row and lack a constant, so they would compare with nothing."""
        result = self.source
        return {"log_lik": result.llf, "df_residual": result.df_resid, "nobs": result.nobs}


class Cointegrated(Adapter):
    """VECM. A component is an outcome's equation, or a long-run relation such as ``ec1``."""

    @np.errstate(all="ignore")
    def coefficients(self) -> Coefficients:
        result, names = self.source, [str(name) for name in self.source.names]
        relations = [f"ec{i + 1}" for i in range(result.coint_rank)]
        lags = [f"L{lag}.{name}" for lag in range(1, result.k_ar) for name in names]
        # The terms of each block; the name of its (components, terms) matrix; its components.
        blocks = [(relations, "alpha", names), (lags, "gamma", names), (names, "beta", relations)]
        blocks.append((_numbered(result.det_coef.shape[-1]), "det_coef", names))
        blocks.append((_numbered(len(result.det_coef_coint)), "det_coef_coint", relations))
        rows = []
        for terms, name, components in (block for block in blocks if block[0]):
            both = np.array([getattr(result, name), getattr(result, f"stderr_{name}")])
            both = both.transpose(0, 2, 1) if components is relations else both
            labels = itertools.product(components, terms)
            rows += [
                (*label, *pair) for label, pair in zip(labels, both.reshape(2, -1).T, strict=True)
            ]
        component, term, estimate, error = zip(*rows, strict=True)
        # A relation's first coefficients are set, and not estimated.
        errors = np.where(np.equal(error, 0), np.nan, error)
        return Coefficients(term, estimate, std_errors=errors, component=component)

    def glance(self) -> Columns:
        return {"log_lik": self.source.llf, "nobs": self.source.nobs}


def _numbered(count: int) -> list[str]:
    """Name constants, seasons, trends and further columns, which the result does not."""
    return [f"deterministic{i + 1}" for i in range(count)]
