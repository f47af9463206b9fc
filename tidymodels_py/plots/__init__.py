"""Plots of the tidy tables. They need matplotlib, which loads on first use."""

from .auto import autoplot
from .balance import plot_balance
from .binned import plot_binned_residuals
from .coefficients import plot_coefficients
from .comparison import plot_comparison
from .confusion import plot_confusion
from .influence import plot_cooks_distance
from .predictions import plot_predictions
from .roc import plot_roc

__all__ = [
    "autoplot",
    "plot_balance",
    "plot_binned_residuals",
    "plot_coefficients",
    "plot_comparison",
    "plot_confusion",
    "plot_cooks_distance",
    "plot_predictions",
    "plot_roc",
]
