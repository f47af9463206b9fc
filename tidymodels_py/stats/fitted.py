"""Apply each group's coefficients to its rows: linear predictors, fitted values and errors."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Bools, Floats, Ints, transposed
from ..data.table import Table
from ..design.blocks import Span, scan
from ..design.design import Design, Outcome
from ..design.matrix import Rows
from ..errors import ArgumentError, check_choice, check_fraction
from ..fit_arrays import DRIFTING, FitArrays
from .coefficients import covariance_root, dispersion, test_df
from .distributions import critical_value

GLM_RESIDUALS = ("deviance", "pearson", "response", "working")
RESIDUAL_TYPES = (*GLM_RESIDUALS, "martingale")
# `FitArrays.drift` moves a perfectly predicted row by 20 or more.
_PERFECT = 19.9


@dataclass(frozen=True)
class RowOptions:
    """The options of `augment`."""

    type_predict: str = "link"
    type_residuals: str | None = None
    se_fit: bool = False
    interval: str | None = None
    conf_level: float = 0.95
    n_jobs: int | None = -1

    def __post_init__(self) -> None:
        check_choice("type_predict", self.type_predict, ["link", "response"])
        check_choice("type_residuals", self.type_residuals, [None, *RESIDUAL_TYPES])
        check_choice("interval", self.interval, [None, "none", "confidence", "prediction"])
        check_fraction("conf_level", self.conf_level)

    def residuals_among(self, kinds: tuple[str, ...]) -> str:
        """Return the type of residuals, which must be among a model's; by default its first."""
        check_choice("type_residuals", kind := self.type_residuals or kinds[0], kinds)
        return kind

    @property
    def has_interval(self) -> bool:
        """Whether ``.lower`` and ``.upper`` are wanted."""
        return self.interval not in (None, "none")


class NewRows(NamedTuple):
    """Rows that were not fitted, and their weights in a prediction interval."""

    table: Table
    weight: Floats | float = 1.0


def equation_coefficients(fits: FitArrays) -> Floats:
    """Return the (G, M, columns) coefficients of each linear predictor; an aliased one is 0."""
    runs = fits.layout.in_runs(np.nan_to_num(fits.coef)[..., None])
    return runs.reshape(len(fits), fits.layout.equations, fits.layout.width)


def linear_predictors(
    rows: Rows, fits: FitArrays, factor: Floats | None = None, n_jobs: int | None = -1
) -> tuple[Floats, Floats]:
    """Return each row's (rows, M) linear predictors, and the squared length of ``x @ factor``.

    `factor` is (G, columns, any), such as `FitArrays.root`. An aliased coefficient counts as 0.
    A row in no group, or of a failed fit, gets NaN.
    """
    size, total = len(rows.columns), len(rows.groups.codes)
    coef = equation_coefficients(fits)
    eta = np.full((total, fits.layout.equations), np.nan)
    spread = np.full(0 if factor is None else total, np.nan)

    def visit(ids: Ints, span: Span) -> None:
        x = span.gather(rows.columns).transpose(1, 0, 2)
        span.put(eta, transposed(coef[ids] @ x))
        if factor is not None:
            scaled = transposed(factor[ids]) @ x
            span.put(spread, np.einsum("fkr,fkr->fr", scaled, scaled))

    groups = fits.fitted(rows.groups)
    scan(groups, 2 * size + fits.layout.equations + 1, visit, n_jobs)
    if rows.offset is not None:
        eta += rows.offset[:, None] * fits.layout.offset.T
    return eta, spread


def _levels_of_rows(rows: Rows, outcome: Outcome) -> Ints:
    assert outcome.local is not None
    table = outcome.local.table
    if table.shape[1] < 2:  # even a lone level has a predictor
        table = np.pad(table, ((0, 0), (0, 1)), constant_values=-1)
    if len(table) > 1:
        return table[rows.groups.codes]
    return np.broadcast_to(table, (len(rows.groups.codes), table.size))


def all_predictors(
    rows: Rows, fits: FitArrays, outcome: Outcome, n_jobs: int | None = -1
) -> Floats:
    """Return the (M, rows) linear predictors, infinite for a level that the row's group lacks."""
    eta = linear_predictors(rows, fits, n_jobs=n_jobs)[0]
    if outcome.local is not None:
        lacking = _levels_of_rows(rows, outcome)[:, 1:] < 0
        eta = np.where(lacking & ~np.isnan(eta), fits.model_type.absent, eta)
    return np.ascontiguousarray(eta.T)


def class_probabilities(
    rows: Rows, fits: FitArrays, outcome: Outcome, n_jobs: int | None = -1
) -> Floats:
    """Return the (rows, levels) probabilities; 0 for a level that the row's group lacks."""
    eta = all_predictors(rows, fits, outcome, n_jobs)
    result = np.zeros((eta.shape[1], len(fits.levels) + 1))
    # The -1 of a lacking level lands in the spare column.
    np.put_along_axis(result, _levels_of_rows(rows, outcome), fits.model_type.mean(eta).T, axis=1)
    result[np.isnan(eta[0])] = np.nan
    return result[:, :-1]


def drift_of_rows(rows: Rows, fits: FitArrays, n_jobs: int | None) -> Floats:
    """Return how far `FitArrays.drift` moves each row's first linear predictor; 0 for rounding."""
    plain, drifting = Rows(rows.columns, rows.groups, None), replace(fits, coef=fits.drift)
    moved = linear_predictors(plain, drifting, n_jobs=n_jobs)[0][:, 0]
    return np.where(np.abs(moved) > DRIFTING, moved, 0)


def at_limits(columns: dict[str, Any], running: Bools, limits: Floats) -> dict[str, Any]:
    """Show the fitted values that run away under separation at their limits, with no error."""
    running = running & ~np.isnan(columns[".fitted"])
    return {
        name: np.where(running, limits if name == ".fitted" else np.nan, own)
        for name, own in columns.items()
    }


def fitted_columns(
    fits: FitArrays,
    design: Design,
    rows: Rows,
    options: RowOptions,
    new: NewRows | None,
    eta: Floats | None = None,
) -> tuple[Floats, dict[str, Any]]:
    """Return the first linear predictor, and ``.fitted`` with its interval and standard error.

    `eta` is the (rows, M) linear predictors, if the caller has them.
    """
    link, as_mean = fits.model_type.link, options.type_predict == "response"
    if options.se_fit or options.has_interval:
        root = fits.layout.in_runs(covariance_root(fits))[:, : fits.layout.width]
        eta, variance = linear_predictors(rows, fits, root, options.n_jobs)
    elif eta is None:
        eta = linear_predictors(rows, fits, n_jobs=options.n_jobs)[0]
    eta = eta[:, 0]
    columns = {".fitted": link.inverse(eta).value if as_mean else eta}
    if options.has_interval:
        total = variance
        if options.interval == "prediction":
            if not fits.model_type.has_prediction_interval:
                raise ArgumentError(
                    f"interval='prediction' needs a linear model, not a {fits.model_type}; "
                    "use 'confidence'."
                )
            weight = design.sample.weights if new is None else new.weight
            noise = rows.groups.spread(dispersion(fits))
            total = variance + (noise if weight is None else noise / weight)
        margin = rows.groups.spread(critical_value(options.conf_level, test_df(fits))) * total**0.5
        ends = eta - margin, eta + margin
        columns[".lower"], columns[".upper"] = link.interval(*ends) if as_mean else ends
    if options.se_fit:
        columns[".se_fit"] = np.sqrt(variance) * (np.abs(link.inverse(eta).slope) if as_mean else 1)
    # Without an intercept of its own, a model has no boundary that rows are measured from.
    if not as_mean and not fits.model_type.absorbs_intercept and np.nan_to_num(fits.drift).any():
        moved = drift_of_rows(rows, fits, options.n_jobs)
        # A new row between the separated ones could lie on either side of the boundary.
        limits = np.where(np.abs(moved) < _PERFECT, np.nan, moved * np.inf)
        columns = at_limits(columns, moved != 0, limits)
    return eta, columns
