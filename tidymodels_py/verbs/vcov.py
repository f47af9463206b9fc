"""The covariance of the coefficients, as a labelled matrix."""

import functools
from typing import Any

import numpy as np
import pandas as pd

from ..adapters import Adapter, adapted
from ..arrays import transposed
from ..data.resampling_limits import check_memory
from ..stats.coefficients import covariance_root
from .tidy import coefficient_rows


def _index(table: pd.DataFrame) -> pd.Index:
    if table.shape[1] > 1:
        return pd.MultiIndex.from_frame(table)
    return pd.Index(table.iloc[:, 0].array)


def _own_matrix(adapter: Adapter) -> pd.DataFrame:
    own = adapter.coefficients()
    if own is None or own.covariance is None:
        raise adapter.refusal("vcov", "it has no covariance")
    table = pd.DataFrame(own.columns(None))
    index = _index(table.filter([*own.labels, "component", "term"]))
    return pd.DataFrame(np.asarray(own.covariance, dtype=float), index, index, copy=True)


@functools.singledispatch
def vcov(model: Any) -> pd.DataFrame:
    """Return a row for each coefficient of each fit, and a column for each distinct one."""
    model = adapted(model, "vcov")
    if isinstance(model, Adapter):
        return _own_matrix(model)
    sections, matrices, count = [], [], 0
    for fits, formula, group in model.stacks():
        # Numbering the coefficients shows where the table puts each of them.
        number = count + np.arange(fits.coef.size).reshape(fits.coef.shape)
        sections.append(coefficient_rows(model, fits, formula, group, {"estimate": number * 1.0}))
        root = np.where(np.isfinite(fits.estimates)[..., None], covariance_root(fits), np.nan)
        matrices.append((number, root @ transposed(root)))
        count += number.size
    table = model.table(sections).dropna(subset="term")
    keys = model.fit_columns(table)
    names = [name for name in ("y_level", "term") if name in table and name not in keys]
    column, columns = _index(table[names]).factorize()
    check_memory("The covariances", len(table) * len(columns), "Select fewer fits.")
    # What the table does not list goes to a spare last row and column.
    row_of, column_of = np.full((2, count), -1)
    listed = table["estimate"].to_numpy(np.intp)
    row_of[listed], column_of[listed] = np.arange(len(table)), column
    values = np.full((len(table) + 1, len(columns) + 1), np.nan)
    for number, matrix in matrices:
        values[row_of[number][:, :, None], column_of[number][:, None, :]] = matrix
    columns = columns.set_names(names) if len(names) > 1 else columns
    return pd.DataFrame(values[:-1, :-1], _index(table[[*keys, *names]]), columns)
