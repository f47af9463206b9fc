"""Which adapter each of statsmodels' objects has."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...errors import DataError, DataWarning, TidyModelsError, warn
from ...fitting.fitted import FormulaFits
from ..base import Adapter, Coefficients
from . import cox, gee, gls_and_rlm, hypotheses, mixed, negative_binomial, ordinal, quantile
from .edits import EDITED
from .reconcile import RowsEditedError
from .regression import read_discrete, read_glm, read_linear, read_multinomial

#: The models whose rows are used, by the classes of the model and its result. These match
#: exactly, because a subclass may have other mathematics than its parent.
WITH_ROWS: dict[tuple[str, str], Callable[[Any], FormulaFits]] = {
    ("OLS", "OLSResults"): read_linear,
    ("OLS", "RegressionResults"): read_linear,
    ("WLS", "OLSResults"): read_linear,
    ("WLS", "RegressionResults"): read_linear,
    ("GLM", "GLMResults"): read_glm,
    ("Logit", "LogitResults"): read_discrete,
    ("Probit", "ProbitResults"): read_discrete,
    ("Poisson", "PoissonResults"): read_discrete,
    ("MNLogit", "MultinomialResults"): read_multinomial,
    ("OrderedModel", "OrderedResults"): ordinal.read_ordered,
    ("NegativeBinomial", "NegativeBinomialResults"): negative_binomial.Overdispersed.read,
    ("NegativeBinomial", "CountResults"): negative_binomial.Overdispersed.read,
    ("GLS", "RegressionResults"): gls_and_rlm.Generalised.read,
    ("RLM", "RLMResults"): gls_and_rlm.Robust.read,
    ("QuantReg", "QuantRegResults"): quantile.Quantile.read,
    ("GEE", "GEEResults"): gee.Estimating.read,
    ("MixedLM", "MixedLMResults"): mixed.Mixed.read,
    ("PHReg", "PHRegResults"): cox.Hazards.read,
}


class Unfitted(Adapter):
    """A model whose ``fit`` was not called."""

    is_fitted = False


class Regression(Adapter):
    """A result of one of the models `WITH_ROWS`, unless those were edited after the fit."""

    stored: Coefficients | None = None

    def fits(self) -> FormulaFits | None:
        try:
            return WITH_ROWS[_classes(self.source)](self.source)
        except RowsEditedError as error:
            self.stored = error.coefficients
            return None

    def coefficients(self) -> Coefficients | None:
        warn(DataWarning, f"{EDITED}. Its own estimates are shown, and any stored errors.")
        return self.stored

    def refusal(self, verb: str, reason: str) -> TidyModelsError:
        return DataError(f"{EDITED}, but {verb}() needs the rows. Fit the model again.")


class Altered(Adapter):
    """A penalised or constrained fit."""

    def __str__(self) -> str:
        return f"a regularised or constrained {type(self.source.model).__name__}"


def _own_class(value: Any) -> str:
    kind = type(value)
    return kind.__name__ if kind.__module__.startswith("statsmodels.") else ""


def _classes(result: Any) -> tuple[str, str]:
    return _own_class(result.model), _own_class(result)


def _is_altered(result: Any) -> bool:
    """Return whether a fit was penalised or constrained. Each model records that its own way."""
    own, model = vars(result), result.model
    free = own.get("freepat")
    return (
        _own_class(result).startswith(("Regularized", "L1"))
        or any(own.get(name) is not None for name in ("regularized", "constraints", "cov_pen"))
        or any(getattr(model, name, None) is not None for name in ("constraint", "fe_pen"))
        or ("fe_params" in own and "reml" not in own)  # all that shows of a MixedLM's lasso
        or ("cov_robust" in own and "converged" not in own)  # and of a GEE's
        or (free is not None and not np.all(free.fe_params))
    )


def adapt(value: Any) -> Adapter | None:
    """Return the adapter of one of statsmodels' objects, if it has one."""
    result = getattr(value, "_results", value)  # without the wrapper that labels its arrays
    if not hasattr(result, "model"):
        return Unfitted(value) if hasattr(value, "fit") else hypotheses.adapt(value)
    if _is_altered(result):
        return Altered(result)
    return Regression(result) if _classes(result) in WITH_ROWS else None
