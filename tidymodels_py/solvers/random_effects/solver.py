"""Fit a block of linear mixed models."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...arrays import Bools, Floats, Ints, Objects, diagonal, dot, transposed
from ...design.blocks import Block, Span
from ...design.parts import RandomEffects
from ...errors import TooLargeError
from ...fit_arrays import Status
from ...parallel import MANY_VALUES, one_blas_thread, thread_map
from ..bundles import Bundle
from ..least_squares import TOLERANCE, LeastSquaresSolver
from ..measures import Measures
from ..small_matrices import upper_inverse
from .crossings import Factor
from .likelihood import Likelihood
from .products import orthonormalise, products
from .rows import RandomRows
from .search import Peak, highest_peak

#: The most variances and covariances. Each costs an evaluation of the likelihood at every step.
MOST_VARIANCES = 250

_SINGULAR = "A singular fit: a variance is 0 or a correlation is perfect."
_FLAT = "The data cannot tell some of the variances apart, so others fit as well."
_NOT_CONVERGED = (
    "The variances did not converge; the random terms may explain the outcome almost exactly."
)
_EXACT = "The fixed terms explain the outcome exactly, so no variance is left to divide."
# Residuals below this share of the outcome's size are rounding.
_ROUNDING = 1e-14
# The search starts no nearer to zero, where the gradient vanishes.
_LEAST_START = 0.5


def _together(n_jobs: int | None, *jobs: Callable[[], Any]) -> list[Any]:
    """Do independent passes over the rows at the same time."""
    return list(thread_map(lambda job: job(), jobs, n_jobs))


class _Standard(NamedTuple):
    """Random columns that are orthogonal within terms, of length 1 in a typical cluster.

    The search then takes the same steps whatever a slope's origin and unit. `back` turns a root for
    these columns into one for the user's. An `idle` column is absent or redundant.
    """

    z: Floats
    back: Floats
    idle: Bools


def _standardised(z: Floats, terms: list[slice], levels: Ints) -> _Standard:
    r = np.zeros((z.shape[1], len(z), len(z)))
    for term, count in zip(terms, np.sqrt(levels), strict=True):
        own = orthonormalise(z[term], dot, np.s_[:, None], TOLERANCE)
        z[term] *= count[:, None]
        r[:, term, term] = np.moveaxis(own / count, -1, 0)
    idle = diagonal(r) == 0
    diagonal(r)[idle] = 1
    return _Standard(z, upper_inverse(r) * ~idle[:, None], idle)


def _moment_start(z: Floats, factors: list[Factor], residuals: Floats, df: Floats) -> Floats:
    """Return (fits, Q) standard deviations from a one-way analysis of variance for each column."""
    between, counts, sizes = np.zeros((3, *z.shape[:2]))
    fits = len(df)
    for factor in factors:
        cells = (factor.codes + factor.count * np.arange(fits)[:, None]).ravel()
        for column in factor.columns:
            sums, squares = (
                np.bincount(cells, (z[column] * other).ravel(), fits * factor.count).reshape(
                    fits, -1
                )
                for other in (residuals, z[column])
            )
            between[column] = (sums**2 / np.where(squares > 0, squares, 1)).sum(axis=1)
            counts[column], sizes[column] = (squares > 0).sum(axis=1), squares.sum(axis=1)
    total = dot(residuals, residuals)
    # Terms that overlap count some squares twice, so the residual variance is kept within reason.
    left = np.maximum(total - between.sum(axis=0), (total - between.max(axis=0)) / 2)
    scale = left / np.maximum(df - counts.sum(axis=0), df / 2)
    variances = np.nan_to_num((between / scale - counts) / sizes, posinf=0)
    return np.sqrt(np.maximum(variances, _LEAST_START**2)).T


def standard_columns(x: Floats, y: Floats, coef: Floats, inverse: Floats) -> Floats:
    """Return (fits, rows, columns): an orthonormal basis of X, then y's least squares residuals.

    `x` is (fits, rows, p). `coef` and `inverse`, which makes the basis, are from least squares.
    """
    turn = np.concatenate([inverse, -np.nan_to_num(coef)[..., None]], axis=2)
    columns = x @ turn
    columns[..., -1] += y
    return columns


def log_volume(inverse: Floats) -> Floats:
    """Return log|X'X|, which REML's criterion lacks when it is of an orthonormal basis."""
    lengths = np.abs(diagonal(inverse))
    return -2 * np.log(np.where(lengths > 0, lengths, 1)).sum(axis=-1)


def blank_extras(
    terms: Sequence[RandomEffects], shape: tuple[int, ...], width: int
) -> dict[str, Floats]:
    """Return, as NaN, what is measured of each fit besides its `width` coefficients.

    - ``sigma``, and ``random_root``: the (Q, Q) root over it, NaN in the row of an idle column.
    - ``variance_count``: the number of variances and covariances, the residual one included.
    - ``scale_df``, and ``cov_slopes`` as in `Peak` but in the coordinates of `FitArrays.root`,
      which give Satterthwaite's degrees of freedom.
    """
    sizes = np.array([len(term.columns) for term in terms])
    shapes = dict.fromkeys(["sigma", "variance_count", "scale_df"], ()) | {
        "random_root": (sizes.sum(), sizes.sum()),
        "cov_slopes": (sizes @ (sizes + 1) // 2, width, width),
    }
    return {name: np.full((*shape, *own), np.nan) for name, own in shapes.items()}


class MixedSolver:
    """Solves the blocks of one bundle.

    Its `Measures` have the deviance, or REML's criterion, and a `root` that includes the scale.
    """

    def __init__(self, bundle: Bundle, reml: bool) -> None:
        self.bundle, self.reml, self.plain = bundle, reml, LeastSquaresSolver(bundle)
        sample = bundle.sample
        self.random = RandomRows(bundle.designs[0].parts.random, sample.weighted, sample.weights)
        self.variances = int(self.random.widths @ (self.random.widths + 1)) // 2
        if self.variances > MOST_VARIANCES:
            raise TooLargeError(
                f"A mixed model may have {MOST_VARIANCES} variances and covariances, but "
                f"{bundle.designs[0].formula[:200]!r} has {self.variances:,}. For the levels of a "
                "factor f within g, write (1 | g:f) instead of (f | g)."
            )

    def working_cells(self) -> int:
        """Return about how many numbers the solver holds at a time."""
        width = len(self.bundle.columns) + 2 * int(self.random.widths.sum())
        bundle, groups = self.bundle, self.random.groups
        slopes = (groups.count * len(bundle.designs) + 4) * self.variances * bundle.width**2
        return 4 * width * int(groups.sizes.max()) + slopes + self.plain.working_cells()

    def blocks(self) -> list[Block]:
        """Return the blocks to solve."""
        return self.random.blocks(len(self.bundle.columns))

    def _unfit(self, ids: Ints, idle: Bools) -> Objects:
        """Say why each fit's random terms cannot be estimated, on the grounds that lme4 has."""
        random, reasons = self.random, np.full(len(ids), "", dtype=object)
        for term, own, levels in zip(random.terms, random.slices, random.levels, strict=True):
            label, effects = term.grouping.label, levels[ids] * (~idle[:, own]).sum(axis=1)
            reasons[effects >= random.groups.sizes[ids]] = (
                f"A random term of {label} has as many effects as there are rows, so its variance "
                "cannot be told from the residual one. Drop the term or its slopes."
            )
            reasons[levels[ids] < 2] = f"The grouping factor {label} has only one level."
        return reasons

    def _random_columns(self, ids: Ints, span: Span) -> tuple[_Standard, list[Factor]]:
        z, factors = self.random.read(ids, span)
        return _standardised(z, self.random.slices, self.random.levels[:, ids]), factors

    def __call__(self, block: Block) -> Measures:
        bundle, random, (span,) = self.bundle, self.random, block.spans()
        count = len(bundle.designs)
        n_jobs = block.n_jobs if math.prod(span.shape) >= MANY_VALUES else 1
        plain, (standard, factors), values = _together(
            n_jobs,
            lambda: self.plain(block),
            lambda: self._random_columns(block.ids, span),
            lambda: random.weighted(span, self.plain.columns),
        )
        sizes = np.array([(~standard.idle[:, own]).sum(axis=1) for own in random.slices])
        blank = np.full(plain.deviance.shape, np.nan)
        found = replace(
            plain,
            root=plain.root.copy(),
            deviance=blank.copy(),
            null_deviance=blank,
            pearson=blank,
            constant=np.zeros(1),
            extra=blank_extras(random.terms, blank.shape, bundle.width),
            message=self._unfit(block.ids, standard.idle)[:, None].repeat(count, axis=1),
        )
        found.extra["variance_count"][:] = 1 + (sizes * (sizes + 1) // 2).sum(axis=0)[:, None]
        # NumPy and SciPy each have BLAS threads, which get in each other's way if calls alternate.
        with one_blas_thread():
            for task in range(count):
                self._fit(found, task, values, standard, factors, n_jobs)
        found.deviance -= self._log_weights(span)
        return found

    def _log_weights(self, span: Span) -> Floats | float:
        if (weights := self.bundle.sample.weights) is None:
            return 0.0
        logs = np.log(span.take(weights))
        return (logs if span.real is None else logs * span.real).sum(axis=1, keepdims=True)

    def _fit(
        self,
        found: Measures,
        task: int,
        values: Floats,
        standard: _Standard,
        factors: list[Factor],
        n_jobs: int | None,
    ) -> None:
        """Replace one task's least squares fits in `found` with the mixed models."""
        bundle, coef, inverse = self.bundle, found.coef[:, task], found.root[:, task]
        x = values[: bundle.width] if bundle.uses_everything else values[bundle.picks[task]]
        y = values[len(bundle.columns) + bundle.outcome_of[task]]
        columns = standard_columns(x.transpose(1, 2, 0), y, coef, inverse)
        residuals, nobs = np.ascontiguousarray(columns[..., -1]), found.nobs[:, 0]
        spare = nobs - (~np.isnan(coef)).sum(axis=1)
        message = found.message[:, task]
        exact = (np.abs(residuals).max(axis=1) <= _ROUNDING * np.abs(y).max(axis=1)) | (spare == 0)
        message[exact & (message == "")] = _EXACT
        if not len(ids := np.flatnonzero(message == "")):
            return
        reduced, start = _together(
            n_jobs,
            lambda: products(columns, standard.z, factors),
            lambda: _moment_start(standard.z, factors, residuals, spare) * ~standard.idle,
        )
        df = spare if self.reml else nobs
        likelihood = Likelihood(reduced, df, self.reml, standard.idle, n_jobs)
        peak = highest_peak(likelihood.take(ids), start[ids], self.random.slices)

        inverse, idle, cell = inverse[ids], standard.idle[ids], (ids, task)
        found.coef[cell] += (inverse @ peak.coef[..., None])[..., 0]
        found.root[cell] = inverse @ peak.cov_root
        found.deviance[cell] = peak.deviance + (log_volume(inverse) if self.reml else 0)
        found.status[cell], message[ids] = _statuses(peak, idle)
        into = upper_inverse(peak.cov_root)[:, None]
        extra = {
            "sigma": np.sqrt(peak.scale),
            "scale_df": likelihood.df[ids],
            "random_root": np.where(idle[..., None], np.nan, standard.back[ids] @ peak.root),
            "cov_slopes": into @ peak.cov_slopes @ transposed(into),
        }
        for name, own in extra.items():
            found.extra[name][cell] = own


def _statuses(peak: Peak, idle: Bools) -> tuple[Ints, Objects]:
    singular = peak.rank.sum(axis=1) < (~idle).sum(axis=1)
    kind = np.select([~peak.converged, peak.is_flat, singular], [3, 2, 1], 0)
    kind[~np.isfinite(peak.deviance)] = 0  # `Measures` fails such a fit, in its own words
    status = np.array([Status.OK, Status.SINGULAR, Status.SINGULAR, Status.NOT_CONVERGED])
    return status[kind], np.array(["", _SINGULAR, _FLAT, _NOT_CONVERGED], dtype=object)[kind]
