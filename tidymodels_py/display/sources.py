"""What a table or a plot of coefficients is given: models, screens of them, or tidy tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..adapters import adapter_of
from ..bootstrapping.result import Bootstrap
from ..captions import ANY_RATIO, ROW_NAMES, coefficient_keys, key_columns, row_name, split
from ..data.table import as_frame, check_unique_columns, is_frame, numbers
from ..design.design import Design
from ..errors import ArgumentError, NotFoundError, listing
from ..fitting.kept_estimates import KeptEstimates
from ..fitting.result_index import unwrapped
from ..pooling.meta_analysis import MetaAnalysis
from ..screens.fits import ScreenFits
from .models import fits_of, full_fit, named_models, ratio_names, read_once

_NUMBERS = ("estimate", "std_error", "statistic", "df", "p_value", "conf_low", "conf_high")


@dataclass
class Source:
    """What stands under one name: a model or a table, or a list of the models of a screen."""

    name: str
    models: list[Any]

    @property
    def is_table(self) -> bool:
        """Whether it is a tidy table, which keeps its own intervals and may hold ratios."""
        return isinstance(self.models[0], pd.DataFrame)

    @property
    def has_bootstrap(self) -> bool:
        """Whether some of its estimates have no tests."""
        return any(isinstance(model, Bootstrap) for model in self.models)

    def _examples(self) -> list[Any]:
        """Return the models, but of a large screen only the fits that have their designs."""
        return [
            own.with_designs(np.flatnonzero(~own.quick)) if isinstance(own, ScreenFits) else own
            for own in map(full_fit, self.models)
        ]

    @property
    def designs(self) -> list[Design]:
        """The designs that say how its coefficients are named."""
        return [fitted.design for model in self._examples() for fitted in fits_of(model)]

    def ratio_names(self) -> set[str]:
        """Return what the exponentials of its coefficients are called; "" for no name."""
        if self.is_table:
            table = self.models[0]
            return {str(table.attrs.get("ratio_name") or ("Ratio" if "contrast" in table else ""))}
        return {name for model in self._examples() for name in ratio_names(model)}

    def joined(self, tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
        """Stack the tables of its models. Those of a list are numbered, as their ``formula``."""
        if len(tables) == 1:
            return tables[0]
        if any(coefficient_keys(table) for table in tables):
            raise ArgumentError(f"The list under {self.name!r} must hold single fits, not batches.")
        numbers = [f"({i + 1})" for i in range(len(tables))]
        table = pd.concat(tables, ignore_index=True)
        table.insert(0, "formula", np.repeat(numbers, [len(own) for own in tables]))
        return table


def ratio_name(sources: Sequence[Source]) -> str:
    """Name what the exponential of all these coefficients is."""
    names = set().union(*(source.ratio_names() for source in sources))
    return (names.pop() if len(names) == 1 else "") or ANY_RATIO


def _with_term(table: pd.DataFrame) -> pd.DataFrame:
    """Name the rows of a meta-analysis of bare studies, whose tables have no terms."""
    if any(name in table for name in ROW_NAMES) or not {"estimate", "std_error"} <= set(table):
        return table
    labels = key_columns(table, ["estimate", "std_error"])
    if not table.columns.is_unique or (".weight" not in table and (labels or len(table) > 1)):
        return table
    rows = split(table, labels)
    terms = np.array(rows.names())[rows.codes] if rows.size > 1 else "Estimate"
    table = table.drop(columns=labels)
    table.insert(0, "term", terms)
    return table


def check_has_columns(table: pd.DataFrame, columns: Sequence[str], maker: str) -> None:
    """Raise unless a table has these columns of what the function `maker` returns, each once."""
    if lacking := [name for name in columns if name not in table]:
        raise NotFoundError(
            f"The table has no column {listing(lacking)}; pass what {maker}() returns. "
            f"Its columns are {listing(table.columns)}."
        )
    check_unique_columns(table)


def checked_table(given: Any) -> pd.DataFrame:
    """Return a table that has a row for each estimate, with its numbers as floats."""
    table = _with_term(as_frame(given, "The table"))
    check_has_columns(table, ["estimate"], "tidy")
    check_has_columns(table, [row_name(table)], "tidy")
    table = table.reset_index(drop=True)
    for name in table.columns.intersection(_NUMBERS):
        table[name] = numbers(table, name)
    return table


def _read(model: Any, function: str, conf_level: float) -> Any:
    if isinstance(model, MetaAnalysis):
        return checked_table(model.tidy(conf_int=True, conf_level=conf_level))
    if is_frame(model) and adapter_of(model) is None:  # some of statsmodels' results are frames
        return checked_table(model)
    # To build every design of a screen or of windows would take far longer than fitting did.
    if isinstance(fits := unwrapped(model), KeptEstimates) and function != "regression_table":
        return fits
    return read_once(model, function)


def read_sources(models: Any, function: str, conf_level: float) -> list[Source]:
    """Read the first argument of a public `function`."""
    sources = []
    for name, given in named_models(models):
        is_list = isinstance(given, list | tuple) and adapter_of(given) is None
        members = [model for _, model in named_models(given)] if is_list else [given]
        if len(members) > 1 and any(map(is_frame, members)):
            raise ArgumentError(f"The list under {name!r} must hold models; stack tables first.")
        sources.append(Source(name, [_read(model, function, conf_level) for model in members]))
    return sources
