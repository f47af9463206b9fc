"""The columns of tidy, glance, augment and batches."""

from .entry import Entry

COLUMNS = {
    "name": Entry("value", "The formula's key, when the formulas are a dict."),
    "formula": Entry("text", "The formula, as given."),
    "response": Entry("text", "The outcome, when `cbind` gives least squares several."),
    "y_level": Entry("value", "The outcome level that the row is about."),
    "term": Entry("text", "The coefficient or term, spelled as patsy spells it."),
    "estimate": Entry("float", "The estimated value; NaN for an aliased term."),
    "std_error": Entry("float", "The standard error of the estimate."),
    "statistic": Entry("float", "The test statistic: t, z, F or chi-squared."),
    "p_value": Entry("float", "The p-value of the statistic; two-sided for t and z."),
    "conf_low": Entry("float", "The lower confidence limit."),
    "conf_high": Entry("float", "The upper confidence limit."),
    "p_adjusted": Entry("float", "The p-value adjusted for multiple tests.", "adj.p.value"),
    "r_squared": Entry("float", "The share of variance explained; uncentred without an intercept."),
    "adj_r_squared": Entry("float", "R squared, adjusted for the degrees of freedom."),
    "sigma": Entry("float", "The residual standard deviation."),
    "df": Entry("count", "The degrees of freedom of the test or term."),
    "edf": Entry("count", "The number of estimated coefficients."),
    "null_deviance": Entry("float", "The deviance of the model with only the intercept, if any."),
    "df_null": Entry("count", "The residual degrees of freedom of the null model."),
    "log_lik": Entry("float", "The log-likelihood; NaN for a quasi family.", "logLik"),
    "aic": Entry("float", "Akaike's criterion; an estimated scale counts as a parameter.", "AIC"),
    "bic": Entry("float", "The Bayesian information criterion.", "BIC"),
    "deviance": Entry("float", "The deviance; for a linear model, the residual sum of squares."),
    "df_residual": Entry("count", "The residual degrees of freedom."),
    "nobs": Entry(
        "count",
        "The number of complete rows with a positive weight. An ordinal model's weights, as in R, "
        "and frequency weights count as rows.",
    ),
    "pseudo_r_squared": Entry("float", "1 - deviance / null deviance."),
    "fit_status": Entry("text", "`ok`, or the gravest thing to know about the fit."),
    "fit_message": Entry("text", "The reasons for the status; empty when it is `ok`."),
    ".fitted": Entry("float", "The fitted value, on the scale that `type_predict` names."),
    ".lower": Entry("float", "The lower limit of the interval around `.fitted`."),
    ".upper": Entry("float", "The upper limit of the interval around `.fitted`."),
    ".se_fit": Entry("float", "The standard error of `.fitted`."),
    ".resid": Entry("float", "The residual; for a GLM, of the type that `type_residuals` names."),
    ".hat": Entry("float", "The leverage."),
    ".sigma": Entry("float", "The residual standard deviation without this row."),
    ".cooksd": Entry("float", "Cook's distance."),
    ".std_resid": Entry("float", "The residual divided by its standard error."),
    ".pred": Entry("float", "The predicted mean, on the outcome's scale."),
    ".pred_class": Entry("value", "The most probable outcome level."),
    ".pred_<level>": Entry("float", "The predicted probability of an outcome level."),
    ".resid_<level>": Entry("float", "1 or 0 for having the level, minus its probability."),
}

#: The columns of glance, in order, for each kind of model.
GLANCE = {
    "linear": "r_squared adj_r_squared sigma statistic p_value df log_lik aic bic deviance "
    "df_residual nobs",
    "glm": "null_deviance df_null log_lik aic bic deviance df_residual nobs pseudo_r_squared",
    "multinomial": "edf deviance aic nobs log_lik bic null_deviance pseudo_r_squared statistic "
    "df p_value",
    "ordinal": "edf log_lik aic bic deviance df_residual nobs null_deviance pseudo_r_squared "
    "statistic df p_value",
}
