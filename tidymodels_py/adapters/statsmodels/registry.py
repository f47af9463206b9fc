"""Which adapter each of statsmodels' objects has."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...errors import DataError, DataWarning, TidyModelsError, warn
from ...fitting.fitted import FormulaFits
from ..base import Adapter, Coefficients, Unfitted
from . import (
    analyses,
    beta,
    clustered,
    conditional,
    contingency,
    counts,
    cox,
    gam,
    gee,
    gls_and_rlm,
    hypotheses,
    imputation,
    mixed,
    negative_binomial,
    ordinal,
    quantile,
    regularised,
    rolling,
    survival,
    time_series,
    vector_series,
)
from .edits import EDITED
from .reconcile import RowsEditedError
from .regression import read_discrete, read_glm, read_linear, read_multinomial
from .reported import Reported, attribute, unwrapped_result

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
    ("PHReg", "PHRegResults"): cox.read_hazards,
}

#: The adapters of other objects, by the name of their class or of one that it inherits from.
BY_CLASS: dict[str, type[Adapter]] = {
    "ZeroInflatedResults": counts.ZeroInflated,
    "HurdleCountResults": counts.Hurdle,
    "TruncatedLFGenericResults": counts.Counts,
    "GeneralizedPoissonResults": counts.Overdispersed,
    "NegativeBinomialPResults": counts.Overdispersed,
    "BetaResults": beta.Beta,
    "GLMGamResults": gam.Additive,
    "ConditionalResults": conditional.Conditional,
    "OrdinalGEEResults": clustered.Equations,
    "NominalGEEResults": clustered.Equations,
    "QIFResults": clustered.Equations,
    "BayesMixedGLMResults": clustered.Posterior,
    "MICEResults": imputation.Pooled,
    "MIResults": imputation.Pooled,
    "RollingRegressionResults": rolling.Rolling,
    "TimeSeriesModelResults": time_series.Series,
    "StateSpaceMLEResults": time_series.Series,
    "AutoRegResults": time_series.Series,
    "MarkovSwitchingResults": time_series.Series,
    "HoltWintersResults": time_series.Smoothing,
    "VARResults": vector_series.Vector,
    "VECMResults": vector_series.Cointegrated,
    "PredictionResults": time_series.Forecast,
    "PredictionResultsBase": time_series.Forecast,
    "DecomposeResult": time_series.Decomposition,
    "SurvfuncRight": survival.Curve,
    "CumIncidenceRight": survival.Incidence,
    "Table": contingency.Association,
    "Table2x2": contingency.TwoByTwo,
    "StratifiedTable": contingency.Stratified,
    "KappaResults": contingency.Kappa,
    "CombineResults": analyses.MetaAnalysis,
    "MediationResults": analyses.Mediation,
    "PCA": analyses.Components,
    "MANOVA": analyses.Manova,
    "MultivariateTestResults": analyses.Manova,
}
#: The adapters of penalised and constrained fits, by the model's class.
RESTRICTED: dict[str, type[Adapter]] = {
    **dict.fromkeys(["OLS", "WLS", "GLS", "GLM", "GEE"], regularised.Restricted),
    **dict.fromkeys(["Logit", "Probit", "Poisson", "NegativeBinomial"], regularised.Restricted),
    "MixedLM": regularised.RestrictedMixed,
}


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


def _own_class(value: Any) -> str:
    kind = type(value)
    return kind.__name__ if kind.__module__.startswith("statsmodels.") else ""


def _classes(result: Any) -> tuple[str, str]:
    return _own_class(result.model), _own_class(result)


def _of_regression(result: Any) -> Adapter | None:
    model = _own_class(result.model)
    if regularised.is_restricted(result):
        return RESTRICTED.get(model, regularised.RestrictedEstimates)(result)
    if _classes(result) in WITH_ROWS:
        return Regression(result)
    if model == "GLSAR":
        return time_series.Autocorrelated(result)
    # Any other result, such as that of a user's own likelihood, if it names its parameters.
    names = attribute(attribute(result.model, "data"), "param_names")
    params = attribute(result, "params")
    if names is None or np.shape(params)[:1] != (len(names),):
        return None
    return Reported(result) if np.ndim(params) == 1 or model.endswith("MNLogit") else None


def adapt(value: Any) -> Adapter | None:
    """Return the adapter of one of statsmodels' objects, if it has one."""
    result = unwrapped_result(value)
    for kind in type(result).__mro__:
        if kind.__module__.startswith("statsmodels.") and kind.__name__ in BY_CLASS:
            return BY_CLASS[kind.__name__](value)
    if hasattr(result, "model") and not hasattr(result, "fit"):
        return _of_regression(result)
    # A density, unlike a model, is fitted in place.
    is_model = hasattr(value, "fit") and "nonparametric" not in type(value).__module__
    return Unfitted(value) if is_model else hypotheses.adapt(value)
