"""Heteroskedasticity-consistent and clustered covariances, with the numbers of R's sandwich."""

import numpy as np
import pandas as pd

from ..arrays import Floats, Ints, square_root, transposed
from ..design.blocks import Span, totals
from ..design.design import Design
from ..design.matrix import column_of
from ..design.values import Coded
from ..errors import ArgumentError, DataError
from ..families import Classes
from ..fits import Fits
from ..groups import Groups
from ..stats.influence import leverage
from .prediction import class_predictors, equation_map, linear_predictors

COV_TYPES = ("HC0", "HC1", "HC2", "HC3")
# The power of (1 - leverage) that each residual is divided by.
_POWERS = {"HC2": 0.5, "HC3": 1.0}


class _Scores:
    """Each row's score, in the coordinates where the fit's information is the identity."""

    def __init__(self, design: Design, fits: Fits, n_jobs: int | None) -> None:
        family, rows, y = fits.family, design.rows, design.outcome.values
        weight = np.ones(1) if design.sample.weights is None else design.sample.weights
        self.design, mapping = design, equation_map(fits)
        self.root = transposed(fits.root if mapping is None else mapping @ fits.root)
        if isinstance(family, Classes):
            assert design.outcome.local is not None
            eta = class_predictors(rows, fits, design.outcome.local.table, n_jobs).T
            each = np.arange(len(y))
            observed = family.probabilities(eta)[y, each]
            self.residual = (family.slopes(eta)[y, :, each] * (weight / observed)[:, None]).T
            return
        eta, spread = linear_predictors(rows, fits, fits.root, n_jobs)
        mean = family.link.inverse(eta[:, 0])
        ratio = weight * mean.slope / family.variance(mean)
        self.residual = (family.residual(y, mean) * ratio)[None]
        self.weight, self.hat = ratio * mean.slope, leverage(family, mean, weight, spread)

    def of(self, fit: Ints, span: Span, factors: Floats) -> Floats:
        """Return (fits, K, rows) columns times the (equations, rows) factors; 0 for padding."""
        x = span.gather(self.design.columns).transpose(1, 0, 2)
        own = np.stack([span.weights(factor) for factor in factors], axis=1)  # type: ignore[misc]
        return self.root[fit] @ (own[:, :, None] * x[:, None]).reshape(len(fit), -1, x.shape[-1])

    def sums(self, units: Groups, fit: Ints, factors: Floats, n_jobs: int | None) -> Floats:
        """Add `of` up within units of rows, as (units, K, 1); `fit` is each unit's fit."""

        def one(ids: Ints, span: Span) -> Floats:
            return self.of(fit[ids], span, factors).sum(axis=-1, keepdims=True)

        width = self.root.shape[1]
        return totals(units, 3 * width + 1, (width, 1), one, n_jobs)


def influences(design: Design, fits: Fits, units: Groups, fit: Ints, n_jobs: int | None) -> Floats:
    """Return (units, K): how far each unit of rows moves the coefficients of its `fit`."""
    scores = _Scores(design, fits, n_jobs)
    sums = scores.sums(units, fit, scores.residual, n_jobs)
    return ((fits.root if len(fits) == 1 else fits.root[fit]) @ sums)[..., 0]


def _outer(values: Floats) -> Floats:
    return values @ transposed(values)


def _clustered(
    scores: _Scores, groups: Groups, cluster: Coded, power: float, n_jobs: int | None
) -> tuple[Floats, Ints]:
    """Return the sum of the outer products of the clusters' scores, and the number of clusters."""
    if cluster.gaps is not None and (lost := int((cluster.gaps & groups.member).sum())):
        raise DataError(
            f"The cluster {cluster.label} is missing in {lost} rows; drop or fill them."
        )
    size, width = len(cluster.levels), scores.root.shape[1]
    codes = np.full(len(groups.codes), -1)
    codes[groups.member], pairs = pd.factorize((groups.codes * size + cluster.codes)[groups.member])
    units, fit = Groups(codes, len(pairs)), pairs // size
    cells = 3 * width + 1

    def sum_of(factors: Floats) -> Floats:
        return scores.sums(units, fit, factors, n_jobs)

    def gram_of(weights: Floats) -> Floats:
        root = np.sqrt(weights)[None]
        shape = (width, width)
        return totals(units, cells, shape, lambda i, s: _outer(scores.of(fit[i], s, root)), n_jobs)

    sums = sum_of(scores.residual)
    if power:
        # R applies (I - H)^-power to a cluster's weighted residuals, with H = V V' W. That is
        # I + V g(V'WV) V'W for g(h) = ((1 - h)^-power - 1) / h, which needs K x K matrices only.
        h, vectors = np.linalg.eigh(np.nan_to_num(gram_of(scores.weight)))
        g = np.where(h > 1e-12, np.expm1(-power * np.log1p(-h)) / h, power)
        g = np.where(h < 1 - 1e-10, g, np.nan)[..., None]
        inner = vectors @ (g * (transposed(vectors) @ sum_of(scores.residual * scores.weight)))
        sums = sums + gram_of(np.ones_like(scores.weight)) @ inner
    sums = sums[..., 0]
    columns, of_fit = [column_of(column) for column in sums.T], Groups(fit, groups.count)

    def meat(_: Ints, span: Span) -> Floats:
        real = 1 if span.real is None else span.real
        return _outer((span.gather(columns) * real).transpose(1, 0, 2))

    return totals(of_fit, cells, (width, width), meat, n_jobs), of_fit.sizes


def add_sandwich(
    design: Design, fits: Fits, cov_type: str | None, cluster: Coded | None, n_jobs: int | None = -1
) -> None:
    """Give the fits a sandwich covariance.

    With clusters the default type is HC1 for a linear model and HC0 otherwise, as in R.
    """
    linear = fits.family.kind == "linear"
    kind = cov_type or ("HC1" if linear else "HC0")
    power = _POWERS.get(kind, 0.0)
    if power and fits.family.has_classes:
        raise ArgumentError(f"{kind} needs leverages, which a {fits.family} lacks; use HC0 or HC1.")
    scores, groups = _Scores(design, fits, n_jobs), design.sample.weighted
    groups = groups.keeping_groups(~fits.failed) if fits.failed.any() else groups
    df = np.where(fits.df_residual > 0, fits.df_residual, np.nan)
    if cluster is None:
        factors = scores.residual
        if power:
            factors = factors / np.where(scores.hat < 1, 1 - scores.hat, np.nan) ** power
        size = fits.coef.shape[1]
        meat = totals(
            groups,
            3 * size + 1,
            (size, size),
            lambda i, s: _outer(scores.of(i, s, factors)),
            n_jobs,
        )
        factor = fits.nobs / df if kind == "HC1" else df / df
    else:
        meat, count = _clustered(scores, groups, cluster, power, n_jobs)
        factor = (fits.nobs - 1) / df if kind == "HC1" else df / df
        factor, df = factor * (1 if power else count / (count - 1)), count - 1.0
        fits.fail(count < 2, f"Clustering needs two clusters, and {cluster.label} has one.")
    fits.cov_root = fits.root @ square_root(factor[:, None, None] * meat)
    fits.cov_type = kind if cluster is None else f"clustered {kind}"
    fits.df_test = df if linear else np.full(len(fits), np.inf)
