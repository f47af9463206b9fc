"""Refuse a function for a type of model that gives it no meaning."""

from ..errors import UnsupportedModelError
from ..models.base import ModelType

#: What a function needs of a type of model, beyond coefficients and their covariance.
NEEDS = {
    **dict.fromkeys(["anova", "sensitivity", "iia_test", "select_terms"], "can_refit"),
    **dict.fromkeys(["predictions", "average_predictions", "average_effects"], "predicts_mean"),
    "subgroups": "can_refit",
    "marginal_means": "predicts_mean",
    **dict.fromkeys(["plot_predictions", "plot_roc", "plot_confusion"], "predicts_mean"),
    **dict.fromkeys(["binned_residuals", "plot_binned_residuals"], "has_independent_residuals"),
    **dict.fromkeys(["ph_test", "survival_curves"], "has_baseline_hazard"),
}
_LACKING = {
    "can_refit": "it cannot be fitted again on other terms or rows",
    "has_baseline_hazard": "it is no Cox model",
    "predicts_mean": "it does not predict the outcome's mean",
    "has_independent_residuals": "its residuals are not independent with a mean of zero",
}
_WITHOUT_EFFECTS = (
    "it needs the errors of the absorbed effects, which are not computed. Write the factors as "
    "terms, as in 'y ~ x + factor(firm)', or use augment() for predictions without errors"
)
_REMEDIES = {
    "anova": ". With type=2 or type=3, its terms get Wald tests",
    "plot_predictions": ". Give x= and reference= for a curve against one value",
}


def check_suits(model_type: ModelType, verb: str) -> None:
    """Raise if a type lacks what one of the functions in `NEEDS` asks of it."""
    if getattr(model_type, need := NEEDS[verb]):
        return
    reason, of_means = _LACKING[need], need in ("predicts_mean", "has_independent_residuals")
    if model_type.has_baseline_hazard and need == "predicts_mean":
        reason += "; survival_curves() gives survival, and augment() relative risks"
    elif "absorbed" in model_type.other_effects and of_means:
        reason = _WITHOUT_EFFECTS
    remedy = _REMEDIES.get(verb, "")
    raise UnsupportedModelError(f"{verb}() does not support {model_type}: {reason}{remedy}.")
