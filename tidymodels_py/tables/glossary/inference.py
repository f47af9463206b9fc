"""The columns of inference and diagnostics."""

from .entry import Entry

COLUMNS: dict[str, Entry] = {
    "test": Entry(
        "text", "The kind of test: `F`, `likelihood ratio`, or `Wald` and its covariance."
    ),
    "deviance_change": Entry("float", "How much lower the deviance is with the term than without."),
    "delta_aic": Entry("float", "`aic` less the lowest among the formulas."),
    "aic_weight": Entry("float", "exp(-`delta_aic` / 2), scaled to sum to 1 over the formulas."),
    "change": Entry(
        "float", "How far a coefficient moves, as a share of its size; never negative."
    ),
    "decision": Entry("text", "`dropped` or `kept`."),
    "moved_level": Entry("value", "The outcome level of `moved_term`."),
    "moved_term": Entry("text", "The coefficient that moves most when the term is left out."),
    "estimate_without": Entry("float", "The estimate without the term or rows in question."),
    "p_value_without": Entry("float", "The p-value without the rows in question."),
    "n_dropped": Entry("count", "The number of the fit's rows that were left out."),
    "rows_dropped": Entry("text", "The index labels of the first rows that were left out."),
    "dropped": Entry("value", "The outcome level whose rows were left out."),
    "gvif": Entry("float", "The generalised variance inflation factor.", "GVIF"),
    "gvif_adjusted": Entry(
        "float", "`gvif ** (1 / (2 * df))`: the inflation of a standard error.", "GVIF^(1/(2*Df))"
    ),
}
