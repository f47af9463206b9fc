"""The columns of further model types and of test results."""

from .entry import Entry

COLUMNS = {
    "variable": Entry("text", "The term of the formula that a coefficient belongs to."),
    "level": Entry("text", "The level that a coefficient is about; `a:b` in an interaction."),
    "reference_row": Entry("bool", "Whether the row is a factor's baseline.", "reference_row"),
    "coef_type": Entry("text", "`coefficient`, or `scale` for an ordinal model's threshold."),
}
