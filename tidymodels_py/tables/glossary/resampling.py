"""The columns of evaluation, cross-validation and matching."""

from .entry import Entry

METRICS = {
    "accuracy": "The share of rows whose predicted class is the true one.",
    "sensitivity": "The share of events predicted as events; with more classes, their average.",
    "specificity": "The share of non-events predicted as such; with more classes, their average.",
    "fpr": "The false positive rate, 1 - specificity.",
    "fnr": "The false negative rate, 1 - sensitivity.",
    "roc_auc": "The area under the ROC curve; with more classes, its average over pairs of them.",
    "log_loss": "The mean of minus the logarithm of the probability given to the true class.",
    "brier": "The mean squared error of the probabilities; with more classes, half its sum.",
    "rmse": "The root of the mean squared error.",
    "mae": "The mean absolute error.",
    "concordance": "The share of pairs of rows in which the one with the higher risk fails first.",
}

_BALANCE = {
    "smd": "The treated mean less the control mean, over the treated rows' deviation in the data",
    "variance_ratio": "The variance of the treated over that of the controls",
    "mean_treated": "The mean of the treated",
    "mean_control": "The mean of the controls",
}

COLUMNS: dict[str, Entry] = {
    "threshold": Entry("float", "The lowest score that counts as positive."),
    "truth": Entry("value", "The actual class."),
    "predicted": Entry("value", "The predicted class."),
    "n": Entry("count", "The number of rows; in a confusion matrix with weights, their sum."),
    **{name: Entry("float", meaning) for name, meaning in METRICS.items()},
    **{
        f"{name}_std_error": Entry("float", f"The standard error of the mean `{name}` of folds.")
        for name in (*METRICS, "r_squared")
    },
    "repeat": Entry("count", "The round of cross-validation, from 1."),
    "fold": Entry("value", "The held-out fold: a number from 1, or the fold column's label."),
    "n_missing": Entry("count", "The rows left out because a value is missing."),
    "n_unscored": Entry("count", "The complete held-out rows that some formula cannot predict."),
    "n_folds": Entry("count", "The folds that the means are over."),
    "n_folds_failed": Entry("count", "The folds whose fit failed."),
    "n_folds_flagged": Entry("count", "The folds whose fit is usable but not `ok`."),
    "n_folds_partial": Entry(
        "count", "The folds that leave a metric undefined, as one class does."
    ),
    ".distance": Entry("float", "The propensity score: the fitted probability of treatment."),
    ".weights": Entry("float", "The matching weight: 1 if treated; the controls' average 1."),
    ".subclass": Entry("count", "The matched set, from 1; NaN when controls are reused."),
    **{
        f"{name}_{when}": Entry("float", f"{meaning}, {when} matching.")
        for name, meaning in _BALANCE.items()
        for when in ("before", "after")
    },
    **{
        f"n_{arm}_{when}": Entry("count", f"The number of {arm} rows {when} matching.")
        for arm in ("treated", "control")
        for when in ("before", "after")
    },
}
