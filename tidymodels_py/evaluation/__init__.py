"""Judge predictions: ROC curves, thresholds, confusion matrices and metrics."""

from .auc import roc_auc
from .roc import choose_threshold, roc_curve
from .tables import confusion_matrix, metrics

__all__ = ["choose_threshold", "confusion_matrix", "metrics", "roc_auc", "roc_curve"]
