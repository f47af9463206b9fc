"""The columns that augment adds for one formula: predictions, residuals and influence."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Floats
from ..columns import Labels, free_name
from ..design.matrix import Rows
from ..errors import ArgumentError, check_choice, check_fraction
from ..fits import Fits
from ..model import Part
from ..solvers.prediction import class_probabilities, linear_predictors
from ..stats.coefficients import dispersion, test_df
from ..stats.distributions import critical_value
from ..stats.influence import RESIDUAL_TYPES, influence, leverage, residuals


@dataclass(frozen=True)
class RowOptions:
    """The options of `augment`."""

    type_predict: str = "link"
    type_residuals: str = "deviance"
    se_fit: bool = False
    interval: str | None = None
    conf_level: float = 0.95
    n_jobs: int | None = -1

    def __post_init__(self) -> None:
        check_choice("type_predict", self.type_predict, ["link", "response"])
        check_choice("type_residuals", self.type_residuals, RESIDUAL_TYPES)
        check_choice("interval", self.interval, [None, "none", "confidence", "prediction"])
        check_fraction("conf_level", self.conf_level)

    @property
    def has_interval(self) -> bool:
        """Whether ``.lower`` and ``.upper`` are wanted."""
        return self.interval not in (None, "none")


def _class_columns(part: Part, rows: Rows, options: RowOptions, training: bool) -> dict[str, Any]:
    if options.se_fit or options.has_interval:
        raise ArgumentError(
            "se_fit and interval have no single meaning for an outcome of classes; "
            "predictions() gives each level's standard error and interval."
        )
    outcome, levels = part.design.outcome, part.fits.levels
    assert outcome.local is not None
    table = outcome.local.table
    p = class_probabilities(rows, part.fits, table, options.n_jobs)
    lacking = np.isnan(p).all(axis=1)
    best = np.where(lacking, -1, p.argmax(axis=1) if len(levels) else -1)
    columns: dict[str, Any] = {".pred_class": Labels(best, levels)}
    for i, level in enumerate(levels):
        columns[free_name(f".pred_{level}", "_level", columns)] = p[:, i]
    if training:
        own = table[rows.groups.codes * (len(table) > 1), outcome.values]
        observed = np.where(outcome.values < 0, -1, own)
        for i, level in enumerate(levels):
            columns[free_name(f".resid_{level}", "_level", columns)] = (observed == i) - p[:, i]
    return columns


def _fitted_columns(
    fits: Fits, rows: Rows, eta: Floats, variance: Floats, weight: Any, options: RowOptions
) -> dict[str, Floats]:
    """Return ``.fitted`` with its interval and standard error."""
    link, as_mean = fits.family.link, options.type_predict == "response"
    columns = {".fitted": link.inverse(eta).value if as_mean else eta}
    if options.has_interval:
        total = variance
        if options.interval == "prediction":
            if fits.family.name != "gaussian" or str(link) != "identity":
                raise ArgumentError(
                    f"interval='prediction' needs a linear model, not a {fits.family}; "
                    "use 'confidence'."
                )
            total = variance + rows.groups.spread(dispersion(fits)) / weight
        margin = rows.groups.spread(critical_value(options.conf_level, test_df(fits))) * total**0.5
        ends = eta - margin, eta + margin
        if as_mean:
            ends = link.interval(*ends)
        columns[".lower"], columns[".upper"] = ends
    if options.se_fit:
        slope = np.abs(link.inverse(eta).slope) if as_mean else 1
        columns[".se_fit"] = np.sqrt(variance) * slope
    return columns


def row_columns(
    part: Part,
    rows: Rows,
    options: RowOptions,
    training: bool,
    y: Floats | None = None,
    weight: Any = 1.0,
) -> dict[str, Any]:
    """Return the columns for the training rows, or for new rows and their `weight`.

    `y` is the outcome of new rows, if it is known.
    """
    fits, design, family = part.fits, part.design, part.fits.family
    if family.has_classes:
        return _class_columns(part, rows, options, training)
    uncertain = options.se_fit or options.has_interval
    root = fits.root if training or (uncertain and fits.cov_root is None) else None
    eta, spread = linear_predictors(rows, fits, root, options.n_jobs)
    eta, variance = eta[:, 0], spread
    if uncertain and fits.cov_root is None:
        variance = spread * rows.groups.spread(dispersion(fits))
    elif uncertain:
        variance = linear_predictors(rows, fits, fits.cov_root, options.n_jobs)[1]
    if training and design.sample.weights is not None:
        weight = design.sample.weights
    columns: dict[str, Any] = _fitted_columns(fits, rows, eta, variance, weight, options)
    mean, linear = family.link.inverse(eta), family.kind == "linear"
    if training:
        y, kind = design.outcome.values, options.type_residuals
        found = {"pearson": residuals(family, "pearson", y, mean, weight)}
        found["deviance"] = (
            found["pearson"] if linear else residuals(family, "deviance", y, mean, weight)
        )
        shown = "response" if linear else kind
        columns[".resid"] = (
            found[shown] if shown in found else residuals(family, shown, y, mean, weight)
        )
        hat = leverage(family, mean, weight, spread)
        columns.update(influence(fits, rows.groups, hat, found["deviance"], found["pearson"], kind))
    elif linear and y is not None:
        columns[".resid"] = y - eta
    if not linear:
        columns[".pred"] = mean.value
        if design.outcome.levels and family.name == "binomial":
            chosen = np.where(np.isnan(eta), -1, mean.value > 0.5)
            columns[".pred_class"] = Labels(chosen, design.outcome.levels)
    return columns
