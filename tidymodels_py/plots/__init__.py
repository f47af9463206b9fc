"""Plots of the tidy tables. They need matplotlib, which loads on first use."""

from .auto import autoplot as autoplot
from .balance import plot_balance as plot_balance
from .binned import plot_binned_residuals as plot_binned_residuals
from .coefficients import plot_coefficients as plot_coefficients
from .comparison import plot_comparison as plot_comparison
from .confusion import plot_confusion as plot_confusion
from .influence import plot_cooks_distance as plot_cooks_distance
from .predictions import plot_predictions as plot_predictions
from .roc import plot_roc as plot_roc
from .survival import plot_survival as plot_survival
from .volcano import plot_volcano as plot_volcano
