"""broom for Python: tidy, glance and augment fitted models, and fit many at once."""

import importlib
from typing import TYPE_CHECKING, Any

from . import datasets
from .api import batch_fit, fit
from .errors import (
    ArgumentError,
    ArgumentTypeError,
    DataError,
    DataWarning,
    FitError,
    FitWarning,
    FormulaError,
    FormulaWarning,
    MissingExtraError,
    NotFoundError,
    TidyModelsError,
    TidyModelsWarning,
    TooLargeError,
    UnsupportedModelError,
)
from .formula.builders import nested_formulas, subset_formulas
from .results import Batch, Fit
from .tables.columns import broom_names
from .verbs.augment import augment
from .verbs.glance import glance
from .verbs.tidy import tidy

if TYPE_CHECKING:
    from .bootstrapping.bootstrap import bootstrap
    from .comparison.anova import anova, drop1
    from .comparison.information_criteria import compare_models
    from .comparison.selection import select_terms
    from .comparison.subgroups import subgroups
    from .cross_validation.cross_validate import cross_validate
    from .diagnostics.binned_residuals import binned_residuals
    from .diagnostics.iia import iia_test
    from .diagnostics.sensitivity import sensitivity
    from .diagnostics.vif import vif
    from .effects.averages import average_effects, average_predictions
    from .effects.contrasts import contrasts
    from .effects.grid import grid
    from .effects.hypothesis import hypothesis
    from .effects.marginal_means import marginal_means
    from .effects.predictions import predictions
    from .evaluation import choose_threshold, confusion_matrix, metrics, roc_auc, roc_curve
    from .matching.balance import balance
    from .matching.propensity import match_propensity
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
        plot_survival,
        plot_volcano,
    )
    from .pooling.impute import impute
    from .pooling.meta_analysis import meta_analysis
    from .pooling.pool import pool
    from .report import regression_table
    from .survival.curves import survival_curves
    from .survival.logrank import logrank_test
    from .survival.proportional_hazards import ph_test

__version__ = "0.2.0"

__all__ = [
    "ArgumentError",
    "ArgumentTypeError",
    "Batch",
    "DataError",
    "DataWarning",
    "Fit",
    "FitError",
    "FitWarning",
    "FormulaError",
    "FormulaWarning",
    "MissingExtraError",
    "NotFoundError",
    "TidyModelsError",
    "TidyModelsWarning",
    "TooLargeError",
    "UnsupportedModelError",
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
    "contrasts",
    "cross_validate",
    "datasets",
    "drop1",
    "fit",
    "glance",
    "grid",
    "hypothesis",
    "iia_test",
    "impute",
    "logrank_test",
    "marginal_means",
    "match_propensity",
    "meta_analysis",
    "metrics",
    "nested_formulas",
    "ph_test",
    "plot_balance",
    "plot_binned_residuals",
    "plot_coefficients",
    "plot_comparison",
    "plot_confusion",
    "plot_cooks_distance",
    "plot_predictions",
    "plot_roc",
    "plot_survival",
    "plot_volcano",
    "pool",
    "predictions",
    "regression_table",
    "roc_auc",
    "roc_curve",
    "select_terms",
    "sensitivity",
    "subgroups",
    "subset_formulas",
    "survival_curves",
    "tidy",
    "vif",
]

# These load on first use, so that importing the package stays quick.
_LAZY = {
    "comparison.anova": ["anova", "drop1"],
    "comparison.information_criteria": ["compare_models"],
    "comparison.subgroups": ["subgroups"],
    "comparison.selection": ["select_terms"],
    "diagnostics.binned_residuals": ["binned_residuals"],
    "diagnostics.sensitivity": ["sensitivity"],
    "diagnostics.iia": ["iia_test"],
    "diagnostics.vif": ["vif"],
    "effects.contrasts": ["contrasts"],
    "effects.grid": ["grid"],
    "effects.hypothesis": ["hypothesis"],
    "effects.marginal_means": ["marginal_means"],
    "effects.predictions": ["predictions"],
    "effects.averages": ["average_effects", "average_predictions"],
    "evaluation": ["choose_threshold", "confusion_matrix", "metrics", "roc_auc", "roc_curve"],
    "bootstrapping.bootstrap": ["bootstrap"],
    "cross_validation.cross_validate": ["cross_validate"],
    "matching.balance": ["balance"],
    "matching.propensity": ["match_propensity"],
    "survival.curves": ["survival_curves"],
    "survival.logrank": ["logrank_test"],
    "survival.proportional_hazards": ["ph_test"],
    "pooling.impute": ["impute"],
    "pooling.pool": ["pool"],
    "pooling.meta_analysis": ["meta_analysis"],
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
