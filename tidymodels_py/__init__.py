"""broom for Python: tidy, glance and augment fitted models, and fit many at once."""

import importlib
from typing import TYPE_CHECKING, Any

from . import datasets
from .batch import batch_fit, fit
from .columns import broom_names
from .errors import (
    DataWarning,
    FitWarning,
    FormulaWarning,
    TidyModelsError,
    TidyModelsWarning,
)
from .formula.builders import nested_formulas, subset_formulas
from .results import Batch, Fit
from .verbs.augment import augment
from .verbs.glance import glance
from .verbs.tidy import tidy

if TYPE_CHECKING:
    from .evaluation import choose_threshold, confusion_matrix, metrics, roc_curve
    from .inference.anova import anova, drop1
    from .inference.averages import average_effects, average_predictions
    from .inference.binned import binned_residuals
    from .inference.collinearity import vif
    from .inference.comparison import compare_models
    from .inference.iia import iia_test
    from .inference.predictions import grid, predictions
    from .inference.selection import select_terms
    from .inference.sensitivity import sensitivity
    from .plots import (
        autoplot,
        plot_balance,
        plot_binned_residuals,
        plot_coefficients,
        plot_comparison,
        plot_confusion,
        plot_cooks_distance,
        plot_predictions,
        plot_roc,
    )
    from .report import regression_table
    from .resampling.bootstrap import bootstrap
    from .resampling.cross_validation import cross_validate
    from .resampling.matching import balance, match_propensity

__version__ = "0.1.0"

__all__ = [
    "Batch",
    "DataWarning",
    "Fit",
    "FitWarning",
    "FormulaWarning",
    "TidyModelsError",
    "TidyModelsWarning",
    "anova",
    "augment",
    "autoplot",
    "average_effects",
    "average_predictions",
    "balance",
    "batch_fit",
    "binned_residuals",
    "bootstrap",
    "broom_names",
    "choose_threshold",
    "compare_models",
    "confusion_matrix",
    "cross_validate",
    "datasets",
    "drop1",
    "fit",
    "glance",
    "grid",
    "iia_test",
    "match_propensity",
    "metrics",
    "nested_formulas",
    "plot_balance",
    "plot_binned_residuals",
    "plot_coefficients",
    "plot_comparison",
    "plot_confusion",
    "plot_cooks_distance",
    "plot_predictions",
    "plot_roc",
    "predictions",
    "regression_table",
    "roc_curve",
    "select_terms",
    "sensitivity",
    "subset_formulas",
    "tidy",
    "vif",
]

# These load on first use, so that importing the package stays quick.
_LAZY = {
    "inference.anova": ["anova", "drop1"],
    "inference.comparison": ["compare_models"],
    "inference.selection": ["select_terms"],
    "inference.binned": ["binned_residuals"],
    "inference.sensitivity": ["sensitivity"],
    "inference.iia": ["iia_test"],
    "inference.collinearity": ["vif"],
    "inference.predictions": ["grid", "predictions"],
    "inference.averages": ["average_effects", "average_predictions"],
    "evaluation": ["choose_threshold", "confusion_matrix", "metrics", "roc_curve"],
    "resampling.bootstrap": ["bootstrap"],
    "resampling.cross_validation": ["cross_validate"],
    "resampling.matching": ["balance", "match_propensity"],
    "plots": [name for name in __all__ if "plot" in name],
    "report": ["regression_table"],
}


def __getattr__(name: str) -> Any:
    for module, names in _LAZY.items():
        if name in names:
            value = globals()[name] = getattr(importlib.import_module(f".{module}", __name__), name)
            return value
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
