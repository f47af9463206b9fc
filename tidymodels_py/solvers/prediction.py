"""Apply each group's coefficients to its rows."""

import numpy as np

from ..arrays import Floats, Ints, transposed
from ..design.blocks import Span, scan
from ..design.matrix import Rows
from ..families import Classes
from ..fits import Fits


def equation_map(fits: Fits) -> Floats | None:
    """Return the (M * columns, K) matrix from coefficients to one run a linear predictor.

    It is None where the coefficients are those runs already. An ordinal model's predictors are
    each threshold less the shared slopes.
    """
    if not fits.thresholds:
        return None
    slopes = fits.coef.shape[1] - fits.thresholds
    mapping = np.zeros((fits.thresholds, slopes + 1, fits.coef.shape[1]))
    mapping[:, 0, slopes:], mapping[:, 1:, :slopes] = np.eye(fits.thresholds), -np.eye(slopes)
    return mapping.reshape(-1, fits.coef.shape[1])


def equation_coefficients(fits: Fits) -> Floats:
    """Return the (G, M, columns) coefficients of each linear predictor; an aliased one is 0."""
    coef, mapping = np.nan_to_num(fits.coef), equation_map(fits)
    coef = coef if mapping is None else coef @ mapping.T
    return coef.reshape(len(fits), fits.equations, coef.shape[1] // fits.equations)


def linear_predictors(
    rows: Rows, fits: Fits, factor: Floats | None = None, n_jobs: int | None = -1
) -> tuple[Floats, Floats]:
    """Return each row's (rows, M) linear predictors, and the squared length of ``x @ factor``.

    `factor` is (G, columns, any), such as `Fits.root`. An aliased coefficient counts as 0. A row
    in no group, or of a failed fit, gets NaN.
    """
    size, total = len(rows.columns), len(rows.groups.codes)
    coef = equation_coefficients(fits)
    eta = np.full((total, fits.equations), np.nan)
    spread = np.full(0 if factor is None else total, np.nan)

    def visit(ids: Ints, span: Span) -> None:
        x = span.gather(rows.columns).transpose(1, 0, 2)
        span.put(eta, transposed(coef[ids] @ x))
        if factor is not None:
            scaled = transposed(factor[ids]) @ x
            span.put(spread, np.einsum("fkr,fkr->fr", scaled, scaled))

    groups = rows.groups.keeping_groups(~fits.failed) if fits.failed.any() else rows.groups
    scan(groups, 2 * size + fits.equations + 1, visit, n_jobs)
    if rows.offset is not None:
        eta += fits.family.offset_sign * rows.offset[:, None]
    return eta, spread


def _levels_of_rows(rows: Rows, table: Ints) -> Ints:
    table = np.pad(table, ((0, 0), (0, table.shape[1] < 2)), constant_values=-1)
    if len(table) > 1:
        return table[rows.groups.codes]
    return np.broadcast_to(table, (len(rows.groups.codes), table.size))


def class_predictors(rows: Rows, fits: Fits, table: Ints, n_jobs: int | None = -1) -> Floats:
    """Return the (rows, M) linear predictors, infinite for a level that the row's group lacks.

    `table` is the outcome's `LocalLevels.table`.
    """
    assert isinstance(fits.family, Classes)
    eta = linear_predictors(rows, fits, n_jobs=n_jobs)[0]
    lacking = _levels_of_rows(rows, table)[:, 1:] < 0
    return np.where(lacking & ~np.isnan(eta), fits.family.absent, eta)


def class_probabilities(rows: Rows, fits: Fits, table: Ints, n_jobs: int | None = -1) -> Floats:
    """Return the (rows, levels) probabilities; 0 for a level that the row's group lacks."""
    assert isinstance(fits.family, Classes)
    eta = class_predictors(rows, fits, table, n_jobs)
    local = fits.family.probabilities(np.ascontiguousarray(eta.T)).T
    result = np.zeros((len(eta), len(fits.levels) + 1))
    # The -1 of a lacking level lands in the spare column.
    np.put_along_axis(result, _levels_of_rows(rows, table), local, axis=1)
    result[np.isnan(eta[:, 0])] = np.nan
    return result[:, :-1]
