"""Apply each group's coefficients to its rows."""

import numpy as np

from ..arrays import Floats, Ints, transposed
from ..design.blocks import Span, scan
from ..design.matrix import Rows
from ..families import MULTINOMIAL
from ..fits import Fits


def linear_predictors(
    rows: Rows, fits: Fits, factor: Floats | None = None, n_jobs: int | None = -1
) -> tuple[Floats, Floats]:
    """Return each row's (rows, M) linear predictors, and the squared length of ``x @ factor``.

    `factor` is (G, columns, any), such as `Fits.root`. An aliased coefficient counts as 0. A row
    in no group, or of a failed fit, gets NaN.
    """
    size, total = len(rows.columns), len(rows.groups.codes)
    coef = np.nan_to_num(fits.coef).reshape(len(fits), -1 if size else 1, size)
    eta = np.full((total, coef.shape[1]), np.nan)
    spread = np.full(0 if factor is None else total, np.nan)

    def visit(ids: Ints, span: Span) -> None:
        x = span.gather(rows.columns).transpose(1, 0, 2)
        span.put(eta, transposed(coef[ids] @ x))
        if factor is not None:
            scaled = transposed(factor[ids]) @ x
            span.put(spread, np.einsum("fkr,fkr->fr", scaled, scaled))

    groups = rows.groups.keeping_groups(~fits.failed) if fits.failed.any() else rows.groups
    scan(groups, 2 * size + coef.shape[1] + 1, visit, n_jobs)
    if rows.offset is not None:
        eta += rows.offset[:, None]
    return eta, spread


def class_probabilities(rows: Rows, fits: Fits, table: Ints, n_jobs: int | None = -1) -> Floats:
    """Return the (rows, levels) probabilities; 0 for a level that the row's group lacks.

    `table` is the outcome's `LocalLevels.table`.
    """
    eta, _ = linear_predictors(rows, fits, n_jobs=n_jobs)
    if table.shape[1] < 2:
        return np.full((len(eta), len(fits.levels)), np.nan)
    own = (
        table[rows.groups.codes]
        if len(table) > 1
        else np.broadcast_to(table, (len(eta), table.size))
    )
    local = MULTINOMIAL.probabilities(np.where(own[:, 1:] < 0, -np.inf, eta).T).T
    result = np.zeros((len(eta), len(fits.levels) + 1))
    np.put_along_axis(result, own, local, axis=1)  # the -1 of a lacking level lands in the spare
    result[np.isnan(eta[:, 0])] = np.nan
    return result[:, :-1]
