"""Mean residuals in bins of the fitted value or of a column."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..arrays import Array, Floats, Ints
from ..callables.each_result import answered
from ..data.table import named_column
from ..data.values import Coded
from ..errors import ArgumentError, DataError, DataWarning, check_count, public, warn
from ..fitting.fitted import BatchFits, FormulaFits
from ..fitting.result_index import TableRows
from ..groups import Groups
from ..stats.fitted import class_probabilities, linear_predictors
from ..stats.ranks import rising
from ..tables.columns import Labels
from ..verbs.alignment import check_same_rows


class _Bins(NamedTuple):
    """Rows in the order of their bins, where each bin starts among them, and its group."""

    rows: Ints
    starts: Ints
    group: Ints

    @property
    def sizes(self) -> Ints:
        return np.diff(self.starts, append=len(self.rows))

    def sum(self, values: Floats) -> Array:
        return np.add.reduceat(values, self.starts) if len(self.rows) else np.empty(0)


def _counts(fitted: FormulaFits, groups: Groups) -> Floats | None:
    """Return how many observations each row stands for, or None if one each.

    The whole weights of a model of classes or of a binomial count observations, unless a robust
    covariance says that they are of another kind.
    """
    sample = fitted.design.sample
    discrete = fitted.fits.model_type.weight_means in ("frequency", "trials")
    if sample.weights is None or not discrete:
        return sample.counts
    plain = sample.counts if sample.trials is None else sample.trials
    if fitted.fits.cov_type != "classical":
        return plain
    whole = ~groups.any(sample.weights != np.rint(sample.weights))
    return np.where(whole[groups.codes], sample.weights, 1 if plain is None else plain)


def _default_bins(size: Array) -> Floats:
    return np.where(size >= 100, np.floor(np.sqrt(size)), np.where(size > 10, 10, size // 2))


def _binned(
    x: Array, groups: Groups, counts: Floats | None, bins: int | None, by_value: bool, noise: float
) -> _Bins:
    """Cut each group into bins of equal count, or one a value. Equal values share a bin."""
    rows, values = rising(groups, x)
    new = np.ones(len(rows) + 1, dtype=bool)
    new[1:-1] = np.diff(values) > noise * np.abs(values[1:])
    new[groups.starts] = True
    edges = np.flatnonzero(new)  # of the runs of equal values
    if not by_value and len(rows):
        size = groups.sizes if counts is None else groups.sum(counts)
        runs = np.diff(np.searchsorted(edges, groups.starts), append=len(edges) - 1)
        # A run of equal values goes where its last row would.
        rank = edges[1:] if counts is None else np.cumsum(counts[rows])[edges[1:] - 1]
        rank = rank - (np.cumsum(size) - size).repeat(runs)
        wanted = _default_bins(size) if bins is None else np.minimum(min(bins, 2**53), size)
        place = np.ceil(rank * np.maximum(wanted, 1).repeat(runs) / size.repeat(runs))
        edges = np.union1d(
            edges[1:-1][place[1:] != place[:-1]], np.append(groups.starts, len(rows))
        )
    return _Bins(rows, edges[:-1], groups.codes[rows[edges[:-1]]])


def _summary(
    fitted: FormulaFits, cut: _Bins, x: Floats, y: Floats, mean: Floats, counts: Floats | None
) -> dict[str, Floats]:
    sample, rows, sizes = fitted.design.sample, cut.rows, cut.sizes
    x, y = x[rows], y[rows]
    resid = y - mean[rows]
    weight = 1 if sample.weights is None else sample.weights[rows]
    total = sizes if sample.weights is None else cut.sum(weight)  # type: ignore[arg-type]
    mean = cut.sum(weight * resid) / total
    squares, n = (resid - np.repeat(mean, sizes)) ** 2, sizes
    if counts is not None:
        n = cut.sum(counts[rows])
        if fitted.fits.model_type.predicts_probability:  # the spread among a row's own trials
            squares += y * (1 - y) * (counts[rows] > 1)
        squares /= counts[rows]
    return {
        "x_mean": cut.sum(weight * x) / total,
        "resid_mean": mean,
        "n": n,
        "x_low": x[cut.starts],
        "x_high": x[cut.starts + sizes - 1],
        "bound": 2
        * np.sqrt(cut.sum(weight**2 * squares) * np.where(n > 1, n / (n - 1), np.nan))
        / total,
    }


def _outcomes(fitted: FormulaFits, n_jobs: int | None) -> list[tuple[Floats, Floats]]:
    """Return the observed and fitted values of the outcome, or of each of its levels."""
    design, fits = fitted.design, fitted.fits
    y, local = design.outcome.values, design.outcome.local
    if local is None:
        eta = linear_predictors(design.rows, fits, n_jobs=n_jobs)[0][:, 0]
        return [(y, fits.model_type.link.inverse(eta).value)]
    mean = class_probabilities(design.rows, fits, design.outcome, n_jobs).T
    observed = design.outcome.observed(design.sample.groups)
    return [(observed == level, np.ascontiguousarray(own)) for level, own in enumerate(mean)]


def _column(
    model: BatchFits, fitted: FormulaFits, name: Any, groups: Groups
) -> tuple[Floats, Coded | None, Groups]:
    """Return a column's numbers, its levels if the model uses it so, and the rows that have it."""
    table = fitted.design.table
    name = named_column(table, "x", name)
    if model.data.borrowed:
        check_same_rows(model, table.frame, factors=False)
    values = table.values(name)
    if values.infinite is not None and (values.infinite & groups.member).any():
        raise DataError(f"{name} has infinite values, so its bins have no mean.")
    if values.gaps is not None and (gaps := int((values.gaps & groups.member).sum())):
        warn(DataWarning, f"{name} is missing in {gaps:,} fitted rows, which are in no bin.")
        groups = groups.keeping(~values.gaps)
    if isinstance(values, Coded):
        return np.full(table.rows, np.nan), values, groups
    marked = fitted.design.encoder.predictors.get(name)
    return values.arrays[0], table.coded(name) if marked else None, groups


def _sections(model: BatchFits, index: int, name: Any, bins: int | None) -> list[TableRows]:
    fitted = model.by_formula[index]
    fits, groups = fitted.fits, fitted.fits.fitted(fitted.design.sample.weighted)
    counts, cut, x, coded = _counts(fitted, groups), None, np.empty(0), None
    if name is not None:
        x, coded, groups = _column(model, fitted, name, groups)
        if coded is not None and bins is not None:
            raise ArgumentError(f"{name} holds levels, which get one bin each; leave bins out.")
        along = x if coded is None else coded.codes
        cut = _binned(along, groups, counts, bins, coded is not None, 0)
    sections, local = [], fitted.design.outcome.local
    for level, (y, mean) in enumerate(_outcomes(fitted, model.n_jobs)):
        # Equal rows can differ in the last digits of their fitted values.
        own = cut or _binned(mean, groups, counts, bins, False, 1e-13)
        columns: dict[str, Any] = {}
        if local is not None:
            columns["y_level"] = Labels(np.full(len(own.group), level), fits.levels)
        elif fitted.y_level is not None and not model.is_batch:
            columns["y_level"] = Labels(np.zeros_like(own.group), [fitted.y_level])
        if coded is not None:
            columns["x_level"] = Labels(coded.codes[own.rows[own.starts]], coded.levels)
        columns |= _summary(fitted, own, mean if cut is None else x, y, mean, counts)
        sections.append(TableRows(index, own.group, columns))
    if len(empty := np.flatnonzero(groups.sizes == 0)) or not sections:  # no fit is lost
        numbers = ["x_mean", "resid_mean", "n", "x_low", "x_high", "bound"]
        sections.append(TableRows(index, empty, dict.fromkeys(numbers, empty * np.nan)))
    return sections


@public
def binned_residuals(model: object, x: Hashable = None, bins: int | None = None) -> pd.DataFrame:
    """Return the mean of the outcome less its fitted value, in bins of equal count.

    If the model is right, about 95% of the means lie within `bound` of zero. The bins and bounds
    are those of R's ``arm::binnedplot``.

    Parameters
    ----------
    model : statsmodels result, Fit or Batch
        A linear, generalised linear, multinomial or ordinal model, without absorbed effects or
        instruments. An outcome of classes gets bins for each level.
    x : str, optional
        Any column of the data; by default the fitted mean or probability. A text, categorical or
        boolean column, or one in ``factor()``, gets one bin a level.
    bins : int, optional
        By default the root of the number of rows, or 10 for under 100 rows, or half of at most 10
        rows. Equal values share a bin, so there may be fewer.

    Returns
    -------
    DataFrame
        ``[y_level] [x_level] x_mean resid_mean n x_low x_high bound``. Means use the fit's
        weights. A bin of one row has no `bound`.

    Examples
    --------
    >>> import tidymodels_py as tm
    >>> model = tm.fit(tm.datasets.titanic(), "Survived ~ Age", family="binomial")
    >>> tm.binned_residuals(model, "Sex")[["x_level", "resid_mean", "n", "bound"]].round(3)
      x_level  resid_mean    n  bound
    0  female       0.344  261  0.054
    1    male      -0.198  453  0.038
    """
    if bins is not None:
        check_count("bins", bins)

    def table(own: BatchFits) -> pd.DataFrame:
        return own.table(
            [section for i in range(len(own.by_formula)) for section in _sections(own, i, x, bins)]
        )

    return answered(model, "binned_residuals", table)
