"""Each row's score, alone or added up within units of rows.

Scores are multiplied in the coordinates where the fit's information is the identity, so that
correlated columns cost no more digits here than in the fit.
"""

import numpy as np

from ..arrays import Array, Floats, Ints, row_products, sums_by, transposed
from ..design.blocks import Span, totals
from ..design.design import Design
from ..design.matrix import Column, gather
from ..fit_arrays import FitArrays, Status
from ..groups import Groups
from ..parallel import thread_map
from ..stats.fitted import linear_predictors
from ..stats.influence import leverage

# From this many rows on, adding a column up is worth a thread.
_ROWS_FOR_THREADS = 100_000


def outer(values: Floats) -> Floats:
    """Return the sum of the outer products of (..., K, rows) values."""
    return row_products(values, values)


def _values(column: Column, rows: int) -> Floats:
    """Return a column in every row, without copying one that is an array already."""
    if len(column.pieces) == 1 and column.pieces[0].level is None:
        return column.pieces[0].values
    return gather([column], slice(None), (rows,))[0]


class Scores:
    """Each row's score is its `columns` times its `residual`, which is (equations, rows).

    With a `power`, as for HC2 and HC3, it also has each row's working `weight` and leverage `hat`.
    """

    def __init__(self, design: Design, fits: FitArrays, power: float, n_jobs: int | None) -> None:
        self.design, self.power, self.n_jobs = design, power, n_jobs
        self.whitening = transposed(fits.layout.in_runs(fits.root))
        self.separated = fits.status == Status.SEPARATION
        self.columns, self.residual = fits.model_type.score_rows(design, fits, n_jobs)
        if power:
            sample, model_type = design.sample, fits.model_type.for_rows(fits, design.sample.groups)
            eta, spread = linear_predictors(design.rows, fits, fits.root, n_jobs)
            self.weight = model_type.working_weights(eta[:, 0])
            if sample.weights is not None:
                self.weight = self.weight * sample.weights
            each = self.weight if sample.counts is None else self.weight / sample.counts
            self.hat = leverage(each, spread)

    def whitened(self, fit: Ints, span: Span, factors: Floats) -> Floats:
        """Return the (fits, K, rows) columns times the factors; `fit` is each one's fit."""
        own = factors[:, span.rows].reshape(-1, *span.shape)
        own = (own if span.real is None else own * span.real).swapaxes(0, 1)
        x = span.gather(self.columns).swapaxes(0, 1)
        whitening = self.whitening if len(self.whitening) == 1 else self.whitening[fit]
        return whitening @ (own[:, :, None] * x[:, None]).reshape(len(x), -1, x.shape[-1])

    def sums(self, units: Groups, factors: Floats) -> Floats:
        """Add the columns times the factors up, as (equations * columns, units), unwhitened."""
        rows = len(units.codes)
        codes = units.codes if units.complete else np.where(units.member, units.codes, units.count)

        def one(column: Column) -> list[Array]:
            values = _values(column, rows)
            products = (own * values for own in factors)
            return [sums_by(codes, own, units.count + 1)[:-1] for own in products]

        n_jobs = self.n_jobs if rows >= _ROWS_FOR_THREADS else 1
        sums = np.array(list(thread_map(one, self.columns, n_jobs)))
        by_equation = sums.reshape(len(self.columns), len(factors), units.count).swapaxes(0, 1)
        return by_equation.reshape(self.whitening.shape[2], units.count)

    def meat(self, groups: Groups) -> Floats:
        """Return the sum of the outer products of the rows' scores."""
        factors, (_, size, cells) = self.residual, self.whitening.shape
        if (counts := self.design.sample.counts) is not None:  # each copy has a score of its own
            factors = factors / np.sqrt(counts)
        if self.power:
            # A row that separation fits perfectly has no residual to enlarge.
            alone = np.where(self.separated[groups.codes], np.inf, np.nan)
            factors = factors / np.where(self.hat < 1, 1 - self.hat, alone) ** self.power

        def meat(ids: Ints, span: Span) -> Floats:
            return outer(self.whitened(ids, span, factors))

        return totals(groups, size + 2 * cells, (size, size), meat, self.n_jobs)


def influences(
    design: Design, fits: FitArrays, units: Groups, fit: Ints, n_jobs: int | None
) -> Floats:
    """Return (units, K): how far each unit of rows moves the coefficients of its `fit`."""
    scores, own = Scores(design, fits, 0, n_jobs), slice(None) if len(fits) == 1 else fit
    sums = scores.sums(units, scores.residual).T[..., None]
    return (fits.root[own] @ (scores.whitening[own] @ sums))[..., 0]
