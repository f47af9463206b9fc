"""Check the tables that plots are given, and divide them into panels and series."""

from collections.abc import Iterator, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Ints
from ..captions import UNSETTLED, Split, key_columns, split
from ..data.table import as_frame, check_columns
from ..display.models import named_models
from ..display.sources import check_has_columns
from ..errors import ArgumentError, DataError, listing
from ..fit_arrays import STATUS_NAMES
from ..fitting.result_index import ResultIndex
from ..groups import Groups


def checked(table: Any, columns: Sequence[str], maker: str) -> pd.DataFrame:
    """Return a table that has rows and the columns that `maker` gives."""
    table = as_frame(table, "The table")
    check_has_columns(table, columns, maker)
    # A fit that failed keeps a row of NaN.
    if not table[columns[-1]].notna().any():
        raise DataError(f"There is nothing to plot: no row of the table has a {columns[-1]!r}.")
    return table


def named(table: pd.DataFrame, argument: str, columns: Any) -> list[Any]:
    """Return the column, or list of columns, that an argument names."""
    columns = [] if columns is None else columns if isinstance(columns, list) else [columns]
    check_columns(table, argument, columns)
    return columns


def check_threshold(threshold: Any) -> None:
    """Raise unless a threshold is a positive number."""
    if not isinstance(threshold, Real) or not float(threshold) > 0:
        raise ArgumentError(f"threshold must be a positive number; got {threshold!r}.")


def listed(models: Any) -> list[Any]:
    """Return the models of a list or a dict, or one model as a list."""
    return [model for _, model in named_models(models)]


def stacked(models: Any, tables: Sequence[pd.DataFrame], *first: str) -> pd.DataFrame:
    """Join the tables of a list or dict of models under their names; `first` follows the keys."""
    if listed(models)[0] is models:
        return tables[0]
    keys = [key_columns(table, first) for table in tables]
    if other := next(([*own, *keys[0]] for own in keys if own != keys[0]), None):
        raise DataError(
            f"Only some of the models are divided by {listing(dict.fromkeys(other))}, so they "
            "cannot share a plot. Draw them apart."
        )
    names = [name for name, _ in named_models(models)]
    table = pd.concat(tables, ignore_index=True)
    name = pd.Series(np.repeat(names, [len(own) for own in tables]), dtype=object)
    table.insert(
        0, "name", name + ", " + table.pop("name").astype(str) if "name" in table else name
    )
    return table


def batch_fits(table: pd.DataFrame) -> Split:
    """Divide a batch's table by the keys and the formula at its start."""
    batch = "fit_status" in table and "formula" in table
    return split(table, [*key_columns(table, ["formula"]), "formula"] if batch else [])


def status_note(source: Any) -> str:
    """Count the fits, of a model or of its table, that failed, separate or did not converge."""
    if models := [model for model in listed(source) if isinstance(model, ResultIndex)]:
        codes = np.concatenate([model.statuses()[0].T.ravel()[model.positions] for model in models])
        status = pd.Series(np.array(STATUS_NAMES)[codes])
    elif isinstance(source, pd.DataFrame) and "fit_status" in source:
        status = source["fit_status"].groupby(batch_fits(source).codes).first()
    else:
        return ""
    counts = {name: int((status == name).sum()) for name in ("failed", *UNSETTLED)}
    found = [name for name in counts if counts[name]]
    if len(status) > 1:
        found = [f"{name} in {counts[name]:,} of {len(status):,} fits" for name in found]
    return f"Fit status: {', '.join(found)}." if found else ""


def shares(by: Split) -> Iterator[Ints]:
    """Yield the positions of each group's rows."""
    groups = Groups(by.codes, by.size)
    return (groups.rows(group) for group in range(by.size))


def repeats(*splits: Split) -> bool:
    """Return whether two rows fall in the same group of every split."""
    return bool(pd.DataFrame({i: by.codes for i, by in enumerate(splits)}).duplicated().any())


def counted(count: int, noun: str) -> str:
    """Write a count with its noun."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
