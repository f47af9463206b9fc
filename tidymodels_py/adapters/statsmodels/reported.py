"""Any result of statsmodels that has ``params``, with its own numbers."""

from typing import Any

import numpy as np
import pandas as pd

from ...errors import DataError
from ...fit_arrays import Status
from ..base import Adapter, Coefficients, Columns
from ..library_calls import status_columns
from .covariances import covariance_of
from .designs import NO_DATA
from .reconcile import STOPPED_EARLY, says_converged
from .specs import clean_name, level_named

# An error this small beside its estimate is rounding: a constraint has fixed the coefficient.
_FIXED = 1e-12


def attribute(owner: Any, name: str) -> Any:
    """Return an attribute, or None. Results inherit some that their models cannot compute."""
    try:
        return getattr(owner, name)
    except (AttributeError, NotImplementedError, TypeError, ValueError):
        return None


def unwrapped_result(value: Any) -> Any:
    """Return a result without the wrapper that labels its arrays."""
    return getattr(value, "_results", value)


def _flat(values: Any) -> Any:
    """Put the columns of a matrix, one for each equation, end to end."""
    return np.asarray(values, dtype=float).ravel("F")


def _has_redundant_columns(exog: Any) -> bool:
    if np.ndim(exog) != 2 or not np.size(exog) or not np.isfinite(exog).all():
        return False
    lengths = np.linalg.norm(exog, axis=0)
    return np.linalg.matrix_rank(exog / np.where(lengths > 0, lengths, 1)) < exog.shape[1]


class Reported(Adapter):
    """A result's estimates, errors, tests and intervals, as its ``summary`` has them."""

    #: Whether the result's ``llf``, ``aic`` and ``bic`` are those of a likelihood.
    has_likelihood = True
    #: Whether a penalty or a constraint may make the estimates of redundant columns unique.
    is_restricted = False

    def __init__(self, source: Any) -> None:
        super().__init__(unwrapped_result(source))
        #: Some models record their search on the wrapper alone.
        self.wrapper = source

    def __str__(self) -> str:
        return type(self.source.model).__name__

    def fits(self) -> None:
        """There are no fits; but every function asks, so a result without data is refused here."""
        if getattr(self.source.model, "endog", ()) is None:
            raise DataError(NO_DATA)

    def terms(self) -> list[str]:
        """Return the names of ``params``."""
        return list(self.source.model.data.param_names)

    def components(self) -> list[str] | None:
        """Return the equation of each term, if the model has several."""
        return None

    def auxiliary(self) -> list[bool]:
        """Mark the terms that are no coefficients, but a dispersion, say. They come last."""
        model, terms = self.source.model, self.terms()
        extra = len(attribute(model, "extra_params_names") or [])
        if attribute(model, "loglike_method") in ("nb1", "nb2"):
            extra = 1
        return [i >= len(terms) - extra for i in range(len(terms))]

    def levels(self) -> list[Any]:
        """Return the outcome level of each column, where ``params`` is a matrix."""
        model, columns = self.source.model, range(1, self.source.params.shape[1] + 1)
        return [level_named(str(model._ynames_map[j])) for j in columns]

    @np.errstate(all="ignore")
    def coefficients(self) -> Coefficients:
        result, terms = self.source, [clean_name(term) for term in self.terms()]
        own = Coefficients(terms, _flat(result.params), component=self.components())
        if np.ndim(result.params) == 2:
            levels = self.levels()
            own.terms = np.tile(terms, len(levels))
            own.labels = {"y_level": [level for level in levels for _ in terms]}
        if (errors := attribute(result, "bse")) is not None:
            own.std_errors, own.covariance = _flat(errors), covariance_of(result)
            # A coefficient that a lasso dropped, or a constraint fixed, has nothing to test.
            tested = _flat(errors) > _FIXED * np.abs(_flat(result.params))
            own.statistics = np.where(tested, _flat(result.tvalues), np.nan)
            own.p_values = np.where(tested, _flat(result.pvalues), np.nan)
            if result.use_t:
                own.df = attribute(result, "df_resid_inference") or result.df_resid
        return own

    def converged(self) -> bool:
        """Return whether the search for the estimates came to its end."""
        # Newton's method takes a step of NaN for a small one, and says that it converged.
        lost = pd.isna(np.ravel(getattr(self.source, "params", 0))).all()
        return says_converged(self.wrapper) and not lost

    def checked(self) -> Columns:
        """Return the fit's status and message, and warn unless it is ok."""
        status, message = Status.OK, ""
        if not self.is_restricted and _has_redundant_columns(attribute(self.source.model, "exog")):
            status = Status.ALIASED
            message = "Columns are redundant, so their estimates mean nothing; drop some and refit."
        elif not self.converged():
            status, message = Status.NOT_CONVERGED, STOPPED_EARLY
        return status_columns(status, message, f"{self}: ")

    def summary(self) -> Columns:
        """Return the columns of `glance`, but for the status."""
        result, values = self.source, {}
        if self.has_likelihood:
            values = {"log_lik": attribute(result, "llf"), "aic": attribute(result, "aic")}
            # A GLM's own bic comes from its deviance.
            values["bic"] = attribute(result, "bic_llf") or attribute(result, "bic")
        values["df_residual"] = attribute(result, "df_resid")
        values["nobs"] = attribute(result, "nobs") or len(result.model.endog)
        return {name: value for name, value in values.items() if value not in (None, np.inf)}

    def facts(self) -> dict[str, str]:
        outcome = attribute(self.source.model, "endog_names")
        facts = {"Outcome": clean_name(outcome)} if isinstance(outcome, str) else {}
        facts["Model"] = str(self)
        if attribute(self.source, "bse") is not None:
            kind = attribute(self.source, "cov_type") or "nonrobust"
            facts["Standard errors"] = "classical" if kind == "nonrobust" else kind
        return facts

    def tidy(self, conf_int: bool, conf_level: float) -> Columns:
        self.checked()
        columns = self.coefficients().columns(conf_level if conf_int else None)
        if any(auxiliary := self.auxiliary()):
            last = {"component": columns.pop("component")} if "component" in columns else {}
            columns |= {"coef_type": np.where(auxiliary, "auxiliary", "coefficient"), **last}
        return columns

    def glance(self) -> Columns:
        return self.summary() | self.checked()
