"""Exponentiate a table, and keep a record by which its ratios can be known later."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Bools, Floats
from ..tables.roles import roles_of, with_roles

# The key in a table's ``attrs``, and the most estimates that it lists.
_RECORD, _MOST_RECORDED = "unexponentiated", 10_000


def rows_with(table: pd.DataFrame, column: str, values: list[Any]) -> Bools:
    """Mark the rows that have one of some values in a column, which the table may lack."""
    return table[column].isin(values).to_numpy() if column in table else np.zeros(len(table), bool)


def auxiliary_rows(table: pd.DataFrame) -> Bools:
    """Mark the parameters, such as a dispersion, whose exponential would be no ratio."""
    return rows_with(table, "coef_type", ["auxiliary"])


def never_ratios(table: pd.DataFrame) -> Bools:
    """Mark the rows that ``exponentiate`` leaves alone: those, and the random effects."""
    return auxiliary_rows(table) | rows_with(table, "effect", ["ran_pars", "ran_vals"])


def exponentiate_columns(columns: Any, but: Bools | bool = False) -> None:
    """Exponentiate the estimates and limits of a table or a dict, in place."""
    for name in ("null_value", "estimate", "conf_low", "conf_high"):
        if name in columns:
            columns[name] = np.where(but, columns[name], np.exp(columns[name]))


@np.errstate(all="ignore")
def recorded(table: pd.DataFrame, ratios: bool) -> pd.DataFrame:
    """Note in a table's ``attrs`` what its estimates are when they are not exponentiated.

    A flag would go on saying the same after the user had exponentiated them. The note is text,
    which pandas copies at no cost and writes to Parquet.
    """
    if "estimate" in table and (own := table["estimate"].to_numpy()).dtype.kind == "f":
        own = own[:_MOST_RECORDED]
        table.attrs[_RECORD] = (np.log(own) if ratios else own).astype("<f4").tobytes().hex()
    return table


def with_records(stacked: pd.DataFrame, tables: Iterable[pd.DataFrame | None]) -> pd.DataFrame:
    """Give a stack of tables their records and their columns' roles, which pandas drops."""
    given = [own for own in tables if own is not None and own.attrs]
    for own in given:
        with_roles(stacked, roles_of(own))
    if record := "".join(own.attrs.get(_RECORD, "") for own in given):
        stacked.attrs[_RECORD] = record
    return stacked


def ratios_by_record(table: pd.DataFrame, estimate: Floats) -> bool | None:
    """Return whether estimates are the exponentials of those recorded; None if they are neither."""
    record = np.frombuffer(bytes.fromhex(table.attrs.get(_RECORD, "")), "<f4")
    if not len(record):
        return None
    plain, logged = np.isin(np.array([estimate, np.log(estimate)], "<f4"), record).sum(axis=1)
    return None if plain == logged else bool(logged > plain)
