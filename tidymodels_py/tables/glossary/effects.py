"""The columns of predictions, average effects, binned residuals and the bootstrap."""

from .entry import Entry

COLUMNS: dict[str, Entry] = {
    "hypothesis": Entry("text", "The hypothesis, as given."),
    "x_level": Entry("value", "The level that a bin of residuals holds."),
    "x_mean": Entry("float", "The mean of the fitted value, or of the column, in a bin."),
    "resid_mean": Entry("float", "The mean of the outcome less its fitted value in a bin."),
    "x_low": Entry("float", "The least value in a bin."),
    "x_high": Entry("float", "The greatest value in a bin."),
    "bound": Entry("float", "Two standard errors of `resid_mean`."),
}
