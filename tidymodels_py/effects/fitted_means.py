"""A fit's predictions on the outcome's scale, and their derivatives in the coefficients."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Bools, Floats, Ints, dot, transposed
from ..design.blocks import Span, scan, totals
from ..design.matrix import Column, Multiplicand, Rows
from ..fitting.fitted import FormulaFits
from ..stats.coefficients import covariance_root, test_df
from ..stats.distributions import critical_value
from ..stats.fitted import equation_coefficients
from ..verbs.estimability import Dependencies, Positions

#: A column of zeros, which an average skips. Under one level, most of a factor's columns are this.
ZERO = Column((Multiplicand(np.broadcast_to(0.0, 2**48)),))


class Derivative(NamedTuple):
    """How a variable moves the design: which columns, their slopes, and the offset's slope."""

    positions: list[int]
    columns: list[Column]
    offset: Floats | None = None


class FittedMeans:
    """The mean, or each level's probability, as a function of one formula's coefficients.

    Methods run over spans of (fits, columns, rows). L is the number of a fit's own outcome levels,
    or 1 for a mean, and M that of its linear predictors. Without `uncertain`, no derivative or
    standard error is computed. What a fit cannot estimate is NaN.
    """

    def __init__(
        self, fitted: FormulaFits, n_jobs: int | None = -1, uncertain: bool = True
    ) -> None:
        self.fitted, self.n_jobs, self.uncertain = fitted, n_jobs, uncertain
        self.fits, self.model_type = fitted.fits, fitted.fits.model_type
        self.coef = equation_coefficients(self.fits)
        self.dependencies = Dependencies.of(fitted)
        self.width = self.fits.layout.equations + 1 if self.model_type.predicts_levels else 1
        #: (G, L) positions of each fit's own levels among all, -1 past its last.
        self.own = np.zeros((len(self.fits), 1), dtype=np.intp)
        if (local := fitted.design.outcome.local) is not None:
            self.own = np.full((len(self.fits), self.width), -1)
            self.own[:, : local.table.shape[1]] = local.table
        self.lacking = self.own[:, 1:, None] < 0

    @staticmethod
    def levels_of(fitted: FormulaFits) -> Sequence[Any] | None:
        """Return the outcome levels that each get a result, or None if there is one result."""
        return fitted.fits.levels if fitted.fits.model_type.predicts_levels else None

    @property
    def levels(self) -> Sequence[Any]:
        """The outcome levels that each get a result; none for a mean."""
        return self.levels_of(self.fitted) or ()

    @property
    def is_probability(self) -> bool:
        """Whether predictions lie between 0 and 1."""
        return self.model_type.predicts_probability

    @property
    def has_own_df(self) -> bool:
        """Whether each result gets degrees of freedom of its own, as ``df``."""
        return self.uncertain and self.fits.df_coef is not None

    @cached_property
    def factor(self) -> Floats:
        """The (G, M * columns, K) square root of the covariance of `coef`."""
        return self.fits.layout.in_runs(covariance_root(self.fits))

    def _read(
        self, rows: Rows, ids: Ints, span: Span, positions: Positions = slice(None)
    ) -> tuple[Floats, Floats]:
        """Return a span's columns and its (fits, M, rows) linear predictors.

        `positions` says which columns of the design `rows` has; the others are zero.
        """
        x = span.gather(rows.columns).transpose(1, 0, 2)
        offset = None if rows.offset is None else span.take(rows.offset)
        return x, self._predictors(ids, x, offset, positions)

    def _predictors(
        self, ids: Ints, x: Floats, offset: Floats | None, positions: Positions = slice(None)
    ) -> Floats:
        eta = self.coef[ids][..., positions] @ x
        if offset is not None:
            eta += self.fits.layout.offset * offset[:, None]
        if self.lacking[ids].any():
            eta = np.where(self.lacking[ids] & ~np.isnan(eta), self.model_type.absent, eta)
        if self.dependencies is not None:
            eta = np.where(self.dependencies.broken(ids, x, positions)[:, None], np.nan, eta)
        return eta

    def _values(self, eta: Floats, slopes: bool) -> tuple[Floats, Any]:
        """Return (fits, L, rows) predictions, and their (fits, L, M, rows) derivatives if asked."""
        return self.model_type.mean(eta), self.model_type.mean_slopes(eta) if slopes else None

    def _cells(self, columns: int, extra: int = 1) -> int:
        """Return about how many numbers are held for each row."""
        return 2 * columns + 4 * extra * self.width * self.fits.layout.equations

    def each(self, rows: Rows, shifts: Floats | None = None) -> dict[str, Floats]:
        """Return each row's (rows, L) ``estimate`` and ``std_error``.

        ``eta`` and ``eta_error`` are the same on the scale of the link, or of a level's logit. The
        (M, rows) `shifts` are added to the linear predictors.
        """
        names = ["estimate", "std_error", "eta", "eta_error"] if self.uncertain else ["estimate"]
        if self.has_own_df:
            names.append("df")
        result = {name: np.full((len(rows.groups.codes), self.width), np.nan) for name in names}
        _, equations, size = self.coef.shape
        factor = self.factor if self.uncertain else None

        def visit(ids: Ints, span: Span) -> None:
            x, eta = self._read(rows, ids, span)
            if shifts is not None:
                eta += np.stack([span.take(own) for own in shifts], axis=1)
            found = [self.model_type.mean(eta)]
            if factor is not None:
                own = factor[ids].reshape(len(ids), equations, size, factor.shape[-1])
                eta, error = self.model_type.link_errors(eta, x, own)
                error[np.isnan(own).any(axis=(1, 2, 3))] = np.nan
                scale = np.abs(self.model_type.interval_link.inverse(eta).slope)
                found += [error * scale, eta, error]
                if self.has_own_df:
                    fits, factors = self.fits.take(ids), transposed(x) @ own[:, 0]
                    found.append(self.model_type.combination_df(fits, factors)[:, None])
            for name, values in zip(names, found, strict=True):
                span.put(result[name], transposed(values))

        cells = 2 * size + 8 * self.width + (4 * equations * size if self.uncertain else 0)
        scan(self.fits.fitted(rows.groups), cells, visit, self.n_jobs)
        return result

    def _average(self, rows: Rows, count: int, function: Any) -> Floats:
        """Average ``function(ids, span, weights)`` over each fit's sample, by its weights."""
        sample = self.fitted.design.sample
        groups, size = self.fits.fitted(sample.weighted), len(rows.columns)
        shape = (count, self.width, 1 + self.uncertain * self.fits.layout.equations * size)

        def add(ids: Ints, span: Span) -> Floats:
            return function(ids, span, span.weights(sample.weights)).reshape(len(ids), *shape)

        # An average over fewer rows than the sample's would answer another question.
        if (lost := self._losing(rows)).any():
            groups = groups.keeping_groups(~lost)
        total = groups.sizes if sample.weights is None else groups.sum(sample.weights)
        sums = totals(groups, self._cells(len(rows.columns), count), shape, add, self.n_jobs)
        return sums / total.reshape(-1, 1, 1, 1)

    def _losing(self, rows: Rows) -> Bools:
        """Return the fits that have a row in their sample that is in no group of `rows`."""
        groups = self.fitted.design.sample.weighted
        if rows.groups.complete or rows.groups is groups:
            return np.zeros(groups.count, dtype=bool)
        return groups.any(~rows.groups.member)

    def mean(self, rows: Rows) -> Floats:
        """Return the (G, L, 1 + M * columns) average predictions, each followed by its gradient."""
        live = [i for i, column in enumerate(rows.columns) if column is not ZERO] or [0]
        rows = Rows([rows.columns[i] for i in live], rows.groups, rows.offset)

        def add(ids: Ints, span: Span, weights: Floats | None) -> Floats:
            x, eta = self._read(rows, ids, span, live)
            value, slope = self._values(eta, self.uncertain)
            value = _summed(value, weights)[..., None]
            if not self.uncertain:
                return value
            return np.append(value, _against(slope, weights, x).reshape(*value.shape[:2], -1), -1)

        found, (_, equations, size) = self._average(rows, 1, add)[:, 0], self.coef.shape
        if not self.uncertain or len(live) == size:
            return found
        result = np.zeros((*found.shape[:2], 1 + equations * size))
        result[..., np.append(0, 1 + size * np.arange(equations)[:, None] + live)] = found
        return result

    def cell_means(self, x: Floats, offset: Floats, shares: Floats, shifts: Floats) -> Floats:
        """Return the (G, cells, L, 1 + M * columns) averages of each cell's points, with gradients.

        The arguments are those of `ReferenceGrid.points`, and (G, M, cells * points) `shifts` to
        add to the linear predictors.
        """
        count, cells, points, size = x.shape
        flat = transposed(x.reshape(count, -1, size))
        eta = self._predictors(np.arange(count), flat, offset.reshape(count, -1)) + shifts
        eta = np.where(shares.reshape(count, 1, -1) > 0, eta, 0)
        value, slope = self._values(eta, self.uncertain)
        value = np.einsum("glip,gip->gil", value.reshape(count, -1, cells, points), shares)
        if not self.uncertain:
            return value[..., None]
        slope = slope.reshape(count, -1, cells, points).transpose(0, 2, 1, 3) * shares[:, :, None]
        return np.append(value[..., None], (slope @ x).reshape(*value.shape, -1), -1)

    def mean_slopes(self, rows: Rows, derivatives: Sequence[Derivative]) -> Floats:
        """Return the (G, variables, L, 1 + M * columns) average slopes with their gradients."""

        def add(ids: Ints, span: Span, weights: Floats | None) -> Floats:
            x, eta = self._read(rows, ids, span)
            slope = self.model_type.mean_slopes(eta)
            coef, moves = self.coef[ids], []
            change = np.empty((len(ids), len(derivatives), *eta.shape[1:]))
            for i, (positions, columns, offset) in enumerate(derivatives):
                moves.append(span.gather(columns).transpose(1, 0, 2))
                np.einsum("fmc,fcr->fmr", coef[..., positions], moves[i], out=change[:, i])
                if offset is not None:
                    change[:, i] += self.fits.layout.offset * span.take(offset)[:, None]
                if self.dependencies is not None:
                    broken = self.dependencies.broken(ids, moves[i], positions, slopes=True)
                    change[broken.any(axis=1), i] = np.nan
            weighted = slope if weights is None else slope * weights[:, None, None]
            flat = weighted.reshape(len(ids), self.width, -1)
            estimate = (change.reshape(*change.shape[:2], -1) @ transposed(flat))[..., None]
            if not self.uncertain:
                return estimate
            gradient = _against(self.model_type.mean_bends(eta, slope, change), weights, x)
            for i, derivative in enumerate(derivatives):
                gradient[:, i][..., derivative.positions] += _against(weighted, None, moves[i])
            return np.append(estimate, gradient.reshape(*estimate.shape[:3], -1), -1)

        return self._average(rows, len(derivatives), add)

    def summarise(self, averages: Floats) -> dict[str, Floats]:
        """Turn (G, any, L, 1 + M * columns) averages into ``estimate`` and ``std_error``."""
        result = {"estimate": averages[..., 0]}
        if self.uncertain:
            fits, count, width, size = averages.shape
            scaled = averages[..., 1:].reshape(fits, count * width, size - 1) @ self.factor
            result["std_error"] = np.sqrt(dot(scaled, scaled)).reshape(fits, count, width)
            if self.has_own_df:
                df = self.model_type.combination_df(self.fits, scaled)
                result["df"] = df.reshape(fits, count, width)
        return result

    def critical(self, level: float, found: dict[str, Floats], group: Ints) -> Floats:
        """Return the t or z multiplier of some results, given their fits, as a column."""
        if "df" in found:
            return critical_value(level, found["df"])
        return np.append(critical_value(level, test_df(self.fits)), np.nan).take(group)[:, None]

    def limits(self, found: dict[str, Floats], multiplier: Floats) -> tuple[Floats, Floats]:
        """Return the intervals of predictions: symmetric on the link scale, or a level's logit."""
        link, estimate = self.model_type.interval_link, found["estimate"]
        if "eta" in found:
            eta, margin = found["eta"], multiplier * found["eta_error"]
        else:
            inside = estimate.clip(1e-300, 1 - 2e-16) if link.limits == (0, 1) else estimate
            eta = link(inside)
            margin = multiplier * found["std_error"] / np.abs(link.inverse(eta).slope)
        low, high = link.interval(eta - margin, eta + margin)
        low, high = np.minimum(low, estimate), np.maximum(high, estimate)
        return (low.clip(0, 1), high.clip(0, 1)) if self.is_probability else (low, high)

    def on_all_levels(self, values: Floats, group: Ints, fill: float = 0) -> Floats:
        """Take (rows, L) values from each row's fit's own levels to (rows, all levels)."""
        if self.levels_of(self.fitted) is None:
            return values
        result = np.full((len(values), max(len(self.levels), 1) + 1), float(fill))
        if (self.own == np.arange(self.width)).all() and self.width == result.shape[1] - 1:
            return values
        np.put_along_axis(result, self.own[group], values, axis=1)  # -1 lands in the spare column
        result[np.isnan(values[:, 0])] = np.nan
        return result[:, :-1]


def _summed(values: Floats, weights: Floats | None) -> Floats:
    return values.sum(axis=-1) if weights is None else dot(values, weights[:, None])


def _against(values: Floats, weights: Floats | None, x: Floats) -> Floats:
    """Multiply (fits, ..., rows) values into (fits, columns, rows) ones, and add up the rows."""
    flat = values.reshape(len(values), -1, values.shape[-1])
    flat = flat if weights is None else flat * weights[:, None]
    return (flat @ transposed(x)).reshape(*values.shape[:-1], x.shape[1])
