"""Heteroskedasticity-consistent and clustered covariances, with the numbers of R's sandwich.

Scores are multiplied in the coordinates where the fit's information is the identity, so that
correlated columns cost no more digits here than in the fit.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..arrays import Array, Bools, Floats, Ints, dot, row_products, square_root, transposed
from ..data.table import named_column
from ..data.values import Coded
from ..design.blocks import BLOCK_CELLS, Span, totals
from ..design.design import Design
from ..design.matrix import column_of
from ..errors import ArgumentError, DataError
from ..fit_arrays import FitArrays, Status
from ..groups import Groups
from ..stats.fitted import all_predictors, linear_predictors
from ..stats.influence import leverage

COV_TYPES = ("HC0", "HC1", "HC2", "HC3")
# The power of (1 - leverage) that each residual is divided by.
_POWERS = {"HC2": 0.5, "HC3": 1.0}


def _outer(values: Floats) -> Floats:
    return row_products(values, values)


class _Scores:
    """Each row's score is its columns times its `residual`, which is (equations, rows)."""

    def __init__(self, design: Design, fits: FitArrays, power: float, n_jobs: int | None) -> None:
        model_type, rows, sample = fits.model_type, design.rows, design.sample
        weight = np.ones(1) if sample.weights is None else sample.weights
        self.design, self.n_jobs = design, n_jobs
        self.whitening = transposed(fits.layout.in_runs(fits.root))
        self.separated = fits.status == Status.SEPARATION
        eta = all_predictors(rows, fits, design.outcome, n_jobs)
        self.residual = model_type.scores(design.outcome.values, eta) * weight
        if power:
            self.weight = weight * model_type.working_weights(eta[0])
            each = self.weight if sample.counts is None else self.weight / sample.counts
            self.hat = leverage(each, linear_predictors(rows, fits, fits.root, n_jobs)[1])

    def _read(self, span: Span, factors: Floats) -> tuple[Floats, Floats]:
        """Return (fits, columns, rows) values, and (fits, equations, rows) factors or 0."""
        own = factors[:, span.rows].reshape(-1, *span.shape)
        x = span.gather(self.design.columns)
        return x.swapaxes(0, 1), (own if span.real is None else own * span.real).swapaxes(0, 1)

    def whitened(self, fit: Ints, span: Span, factors: Floats) -> Floats:
        """Return the (fits, K, rows) columns times the factors; `fit` is each one's fit."""
        x, own = self._read(span, factors)
        whitening = self.whitening if len(self.whitening) == 1 else self.whitening[fit]
        return whitening @ (own[:, :, None] * x[:, None]).reshape(len(x), -1, x.shape[-1])

    def sums(self, units: Groups, factors: Floats) -> Floats:
        """Add the columns times the factors up within units of rows, without whitening."""

        def one(_: Ints, span: Span) -> Floats:
            x, own = self._read(span, factors)
            return (own @ transposed(x)).reshape(len(x), -1)

        cells = len(self.design.columns) + len(factors)
        return totals(units, cells, self.whitening.shape[2:], one, self.n_jobs)

    def meat_of_rows(self, groups: Groups, power: float) -> Floats:
        """Return the sum of the outer products of the rows' scores."""
        factors, (_, size, cells) = self.residual, self.whitening.shape
        if (counts := self.design.sample.counts) is not None:  # each copy has a score of its own
            factors = factors / np.sqrt(counts)
        if power:
            # A row that separation fits perfectly has no residual to enlarge.
            alone = np.where(self.separated[groups.codes], np.inf, np.nan)
            factors = factors / np.where(self.hat < 1, 1 - self.hat, alone) ** power

        def meat(ids: Ints, span: Span) -> Floats:
            return _outer(self.whitened(ids, span, factors))

        return totals(groups, size + 2 * cells, (size, size), meat, self.n_jobs)

    def meat_of_clusters(self, units: Groups, fit: Ints, power: float) -> Floats:
        """Return the sum of the outer products of the clusters' scores."""
        count, size, cells = self.whitening.shape
        factors = self._corrected(units, fit, power) if power else self.residual
        columns = [column_of(column) for column in self.sums(units, factors).T]

        def meat(ids: Ints, span: Span) -> Floats:
            sums = span.gather(columns) * (1 if span.real is None else span.real)
            return _outer(self.whitening[ids] @ sums.swapaxes(0, 1))

        return totals(Groups(fit, count), size + 2 * cells, (size, size), meat, self.n_jobs)

    def _corrected(self, units: Groups, fit: Ints, power: float) -> Floats:
        """Apply R's (I - H)^-power, with H = V V' W, to each cluster's weighted residuals.

        That is I + V g(A'A) A' W^0.5, for A = W^0.5 V and g(h) = ((1 - h)^-power - 1) / h. With
        fewer rows than columns, A' g(A A') is the cheaper form of g(A'A) A'.
        """
        result, size = self.residual.copy(), self.whitening.shape[1]
        gathered = 0 if len(self.whitening) == 1 else size * size
        for rows in np.unique(units.sizes).tolist():
            alike = np.flatnonzero(units.sizes == rows)
            pieces = -(-len(alike) * (4 * rows * size + gathered) // BLOCK_CELLS)
            for ids in np.array_split(alike, min(pieces, len(alike))):
                span = Span(
                    units.order[units.starts[ids, None] + np.arange(rows)], (len(ids), rows)
                )
                v = self.whitened(fit[ids], span, np.broadcast_to(1.0, result.shape))
                root = np.sqrt(span.take(self.weight))[:, None]
                a, right = v * root, transposed(root * span.take(self.residual[0])[:, None])
                separated = self.separated[fit[ids]]
                if rows < size:
                    inner = a @ _enlarged(transposed(a) @ a, right, power, separated)
                else:
                    inner = _enlarged(_outer(a), a @ right, power, separated)
                result[0, span.rows] += (transposed(v) @ inner)[..., 0]
        return result


def _enlarged(hat: Floats, right: Floats, power: float, separated: Bools) -> Floats:
    """Return ``g(hat) @ right``. A leverage of 1 gives NaN, unless it is a separated fit's."""
    h, vectors = np.linalg.eigh(np.nan_to_num(hat))
    g = np.where(h > 1e-12, np.expm1(-power * np.log1p(-h)) / h, power)
    g = np.where(h < 1 - 1e-10, g, np.where(separated, 0, np.nan)[:, None])
    return vectors @ (g[..., None] * (transposed(vectors) @ right))


def influences(
    design: Design, fits: FitArrays, units: Groups, fit: Ints, n_jobs: int | None
) -> Floats:
    """Return (units, K): how far each unit of rows moves the coefficients of its `fit`."""
    scores, own = _Scores(design, fits, 0, n_jobs), slice(None) if len(fits) == 1 else fit
    sums = scores.sums(units, scores.residual)[..., None]
    return (fits.root[own] @ (scores.whitening[own] @ sums))[..., 0]


def _clusters(groups: Groups, cluster: Coded) -> tuple[Groups, Ints]:
    """Return the rows of each cluster of each group, and that group."""
    if cluster.gaps is not None and (lost := int((cluster.gaps & groups.member).sum())):
        raise DataError(
            f"The cluster {cluster.label} is missing in {lost} rows; drop or fill them."
        )
    size, codes = len(cluster.levels), np.full(len(groups.codes), -1)
    codes[groups.member], pairs = pd.factorize((groups.codes * size + cluster.codes)[groups.member])
    return Groups(codes, len(pairs)), pairs // size


def _keep_drift_uncertain(fits: FitArrays, meat: Floats) -> None:
    """Perfectly predicted rows have no residuals, which would make what runs away look certain."""
    ids = np.flatnonzero((fits.status == Status.SEPARATION) & fits.drift.any(axis=1))
    square = fits.root[ids] + np.eye(meat.shape[1]) * np.isnan(fits.coef[ids, None])
    drift: Array = np.linalg.solve(square, fits.drift[ids, :, None])
    meat[ids] += _outer(drift) / dot(drift[..., 0], drift[..., 0])[:, None, None]


@dataclass(frozen=True)
class Sandwich:
    """A robust covariance. With a `cluster`, the default `kind` is the model's own, as in R.

    `cluster` names a column of the design's table, or holds each row's cluster.
    """

    kind: str | None = None
    cluster: str | Coded | None = None

    def clusters(self, design: Design) -> Coded | None:
        """Return each row's cluster."""
        if self.cluster is None or isinstance(self.cluster, Coded):
            return self.cluster
        return design.table.coded(named_column(design.table, "cluster", self.cluster))

    def apply(self, design: Design, fits: FitArrays, n_jobs: int | None = -1) -> None:
        """Give the fits this covariance."""
        model_type, cluster = fits.model_type, self.clusters(design)
        kind = self.kind or model_type.clustered_type
        power = _POWERS.get(kind, 0.0)
        if power and not model_type.has_leverage:
            raise ArgumentError(
                f"{kind} needs leverages, which a {model_type} lacks; use HC0 or HC1."
            )
        scores, groups = _Scores(design, fits, power, n_jobs), fits.fitted(design.sample.weighted)
        df = np.where(fits.df_residual > 0, fits.df_residual, np.nan)
        if cluster is None:
            meat = scores.meat_of_rows(groups, power)
            factor = fits.nobs / df if kind == "HC1" else df / df
        else:
            units, fit = _clusters(groups, cluster)
            meat = scores.meat_of_clusters(units, fit, power)
            count = np.bincount(fit, minlength=len(fits))
            factor = (fits.nobs - 1) / df if kind == "HC1" else df / df
            factor, df = factor * (1 if power else count / (count - 1)), count - 1.0
            fits.fail(count < 2, f"Clustering needs two clusters, and {cluster.label} has one.")
        _keep_drift_uncertain(fits, meat)
        fits.cov_root = fits.root @ square_root(factor[:, None, None] * meat)
        fits.cov_type = kind if cluster is None else f"clustered {kind}"
        fits.df_test = df if model_type.estimates_scale else np.full(len(fits), np.inf)
