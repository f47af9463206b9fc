"""Sandwich covariances: robust to unequal variances, to clusters, or to correlation over time.

The numbers are those of R's sandwich package, and for several ways of clustering of fixest.
"""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, Floats, dot, square_root, transposed
from ..data.values import Coded
from ..design.design import Design
from ..design.parts import Grouping
from ..errors import ArgumentError, check_choice
from ..fit_arrays import FitArrays, Status
from ..groups import Groups
from .clusters import MOST_WAYS, clustered_meat
from .newey_west import newey_west_meat, times_of
from .scores import Scores, outer

#: The covariances of independent rows.
HC_TYPES = ("HC0", "HC1", "HC2", "HC3")
COV_TYPES = (*HC_TYPES, "HAC")
# The power of (1 - leverage) that each residual is divided by.
_POWERS = {"HC2": 0.5, "HC3": 1.0}
# A negative eigenvalue with less than this share of the largest is rounding.
_ROUNDING = 1e-10


class _Meat(NamedTuple):
    """The (G, K, K) middle of a sandwich, its small-sample factor, and the df of its tests."""

    matrix: Floats
    factor: Floats
    df: Floats


def _keep_drift_uncertain(fits: FitArrays, meat: Floats) -> None:
    """Perfectly predicted rows have no residuals, which would make what runs away look certain."""
    ids = np.flatnonzero((fits.status == Status.SEPARATION) & fits.drift.any(axis=1))
    square = fits.root[ids] + np.eye(meat.shape[1]) * np.isnan(fits.coef[ids, None])
    drift: Array = np.linalg.solve(square, fits.drift[ids, :, None])
    meat[ids] += outer(drift) / dot(drift[..., 0], drift[..., 0])[:, None, None]


def _drop_negative_variances(fits: FitArrays, meat: Floats) -> None:
    """Where subtraction left the covariance a negative eigenvalue, make that 0, as fixest does."""
    assert fits.cov_root is not None
    values = np.linalg.eigvalsh(np.nan_to_num(meat))
    largest = np.abs(values).max(axis=1, initial=0)
    negative = (values.min(axis=1, initial=0) < -_ROUNDING * largest) & ~fits.failed
    nothing_left = negative & (values.max(axis=1, initial=0) <= _ROUNDING * largest)
    root = fits.root[negative]
    values, vectors = np.linalg.eigh(root @ meat[negative] @ transposed(root))
    fits.cov_root[negative] = vectors * np.sqrt(np.maximum(values, 0))[:, None]
    fits.cov_root[nothing_left] = np.nan  # errors of 0 would make every estimate certain
    fits.flag(
        nothing_left,
        Status.SINGULAR,
        "The multiway variances are all negative, so there are no standard errors; "
        "cluster in one way only.",
    )
    fits.flag(
        negative & ~nothing_left,
        Status.SINGULAR,
        "The multiway covariance had negative eigenvalues, which were set to 0; "
        "there may be too few clusters.",
    )


def _residual_df(fits: FitArrays) -> Floats:
    return np.where(fits.df_residual > 0, fits.df_residual, np.nan)


@dataclass(frozen=True)
class Sandwich:
    """A robust covariance. With a `cluster`, the default `kind` is the model's own, as in R.

    `cluster` names one or several columns of the design's table, or holds each row's cluster.
    `lags` and `order` belong to the kind "HAC".
    """

    kind: str | None = None
    cluster: str | Coded | tuple[str, ...] | None = None
    lags: int | None = None
    order: str | None = None

    @classmethod
    def from_options(cls, kind: Any, cluster: Any, lags: Any, order: Any) -> "Sandwich | None":
        """Check the options of `fit` that choose a covariance. None is the classical one."""
        check_choice("cov_type", kind, [None, *COV_TYPES])
        if kind == "HAC":
            return cls._newey_west(cluster, lags, order)
        if isinstance(cluster, list | tuple):
            if not 0 < len(cluster) <= MOST_WAYS:
                raise ArgumentError(
                    f"cluster must name 1 to {MOST_WAYS} columns; got a list of {len(cluster):,}."
                )
            names = list({repr(name): name for name in cluster}.values())
            cluster = names[0] if len(names) == 1 else tuple(names)
        return None if kind is None and cluster is None else cls(kind, cluster)

    @classmethod
    def _newey_west(cls, cluster: Any, lags: Any, order: Any) -> "Sandwich":
        if cluster is not None:
            raise ArgumentError(
                "cov_type='HAC' takes no cluster. For a series of each unit use by=; "
                "clusters alone already allow any correlation within a unit."
            )
        if isinstance(lags, bool) or not isinstance(lags, Integral) or not 0 <= int(lags) < 2**53:
            raise ArgumentError(
                f"cov_type='HAC' needs lags, a whole number of rows from 0 up; got {lags!r}. "
                "A usual choice for n rows is 4 * (n / 100) ** (2 / 9), rounded down."
            )
        return cls("HAC", None, int(lags), order)

    @property
    def ways(self) -> tuple[str | Coded, ...]:
        """Each way of clustering."""
        if self.cluster is None:
            return ()
        return self.cluster if isinstance(self.cluster, tuple) else (self.cluster,)

    def clusters(self, design: Design) -> list[Coded]:
        """Return each row's cluster, in each way."""
        table, rows = design.table, design.sample.groups.member
        return [
            way if isinstance(way, Coded) else table.labels("cluster", way, rows)
            for way in self.ways
        ]

    def _kind_for(self, fits: FitArrays) -> str:
        model_type, multiway = fits.model_type, len(self.ways) > 1
        # fixest corrects for the number of coefficients in GLMs too.
        usual = (
            "HC1" if multiway and model_type.corrects_for_clusters else model_type.clustered_type
        )
        kind = self.kind or usual
        if kind in _POWERS and multiway:
            raise ArgumentError(f"{kind} is not defined for several clusters; use HC0 or HC1.")
        if kind in _POWERS and not model_type.has_leverage:
            raise ArgumentError(
                f"{kind} needs leverages, which the {model_type} lacks; use HC0 or HC1."
            )
        return kind

    def _of_clusters(self, scores: Scores, fits: FitArrays, groups: Groups, kind: str) -> _Meat:
        model_type, clusters = fits.model_type, self.clusters(scores.design)
        matrix, counts = clustered_meat(scores, groups, clusters)
        fewest, factor = counts.min(axis=0), np.ones(len(fits))
        if kind == "HC1":
            ways = [Grouping.crossing(cluster.label, [cluster]) for cluster in clusters]
            factor = model_type.cluster_correction(fits, scores.design, ways)
        if model_type.corrects_for_clusters and not scores.power:
            factor = factor * fewest / (fewest - 1)
        for cluster, count in zip(clusters, counts, strict=True):
            fits.fail(count < 2, f"Clustering needs two clusters, and {cluster.label} has one.")
        return _Meat(matrix, factor, fewest - 1.0)

    def _over_time(self, scores: Scores, fits: FitArrays, groups: Groups) -> _Meat:
        assert self.lags is not None
        times = None if self.order is None else times_of(scores.design.table, self.order)
        matrix, tied = newey_west_meat(scores, groups, self.lags, times)
        fits.fail(
            tied,
            f"Some rows have the same {self.order}, so they are not one series. "
            "Use by= for a series of each unit, or cluster= for a panel.",
        )
        return _Meat(matrix, np.ones(len(fits)), _residual_df(fits))

    def apply(self, design: Design, fits: FitArrays, n_jobs: int | None = -1) -> None:
        """Give the fits this covariance."""
        kind, df = self._kind_for(fits), _residual_df(fits)
        scores = Scores(design, fits, _POWERS.get(kind, 0.0), n_jobs)
        groups = fits.fitted(design.sample.weighted)
        if self.ways:
            meat = self._of_clusters(scores, fits, groups, kind)
        elif kind == "HAC":
            meat = self._over_time(scores, fits, groups)
        else:
            factor = fits.nobs / df if kind == "HC1" else np.ones(len(fits))
            meat = _Meat(scores.meat(groups), factor, df)
        _keep_drift_uncertain(fits, meat.matrix)
        # Without residual degrees of freedom the scores are all 0, which is no estimate.
        matrix = (
            np.where(np.isnan(df) | fits.failed, np.nan, meat.factor)[:, None, None] * meat.matrix
        )
        fits.cov_root = fits.root @ square_root(matrix)
        if len(self.ways) > 1:
            _drop_negative_variances(fits, matrix)
        fits.cov_type = f"clustered {kind}" if self.ways else kind
        fits.df_test = meat.df if fits.model_type.estimates_scale else np.full(len(fits), np.inf)
