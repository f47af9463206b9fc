"""The verbs for a list, dict or Series of models: their tables, stacked under their names."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..data.grouping import Grouped
from ..data.table import Table, as_frame
from ..errors import ArgumentError, TidyModelsError, held_warnings, listing, public, warn
from ..groups import Groups
from ..stats.adjust import check_method
from ..tables.columns import free_name, giving_way
from .augment import augment, check_one_frame
from .glance import glance
from .ratios import with_records
from .tidy import finish_coefficients, tidy


def is_collection(value: Any) -> bool:
    """Return whether a value holds several models. Some libraries' own results are dicts too."""
    plain = type(value).__module__ in ("builtins", "collections")
    return isinstance(value, pd.Series) or (plain and isinstance(value, list | dict))


def members(models: Any) -> tuple[pd.DataFrame, list[Any]]:
    """Return the columns that name the models of a collection, and the models."""
    if not len(models):
        raise ArgumentError(f"The {type(models).__name__} of models is empty.")
    if isinstance(models, list):
        return pd.DataFrame({"model": np.arange(len(models)) + 1}), models
    if isinstance(models, dict):
        return pd.DataFrame({"model": list(models)}), list(models.values())
    keys: dict[Any, Any] = {}
    for level, name in enumerate(models.index.names):
        name = free_name("model" if name is None else name, "_group", keys)
        keys[name] = models.index.get_level_values(level)
    return pd.DataFrame(keys), list(models.array)


def merged_columns(tables: Sequence[pd.DataFrame]) -> list[Any]:
    """Return all the columns, each after the one that it follows in a table that has it."""
    merged: list[Any] = []
    for names in dict.fromkeys(tuple(table.columns) for table in tables):
        place = 0
        for name in names:
            if name not in merged:
                merged.insert(place, name)
            place = merged.index(name) + 1
    return merged


def _each(keys: pd.DataFrame, tabulate: Callable[[int], pd.DataFrame]) -> list[pd.DataFrame]:
    """Return each model's table. Errors and warnings say which model they are about."""
    tables = []
    for i in range(len(keys)):
        with held_warnings() as notes:
            try:
                tables.append(tabulate(i))
            except TidyModelsError as error:
                raise type(error)(f"{_where(keys, i)}: {error}") from None
        for kind, messages in notes.items():
            warn(kind, f"{_where(keys, i)}: {' '.join(dict.fromkeys(messages))}")
    return tables


def _where(keys: pd.DataFrame, i: int) -> str:
    return "For " + ", ".join(f"{name}={listing([key.iloc[i]])}" for name, key in keys.items())


def _stacked(keys: pd.DataFrame, tables: list[pd.DataFrame]) -> pd.DataFrame:
    """Stack the tables, with their index, after their keys. The status stays last."""
    names = merged_columns(tables)
    names.sort(key=lambda name: name in ("fit_status", "fit_message"))
    body = giving_way(pd.concat(tables)[names], keys.columns, "_data")
    front = keys.take(np.repeat(np.arange(len(tables)), [len(table) for table in tables]))
    both = [part.reset_index(drop=True) for part in (front, body)]
    return pd.concat(both, axis=1).set_axis(body.index)


def _table(verb: Any, models: Any, options: dict[str, Any]) -> pd.DataFrame:
    keys, listed = members(models)
    tables = _each(keys, lambda i: verb(listed[i], **options))
    keys = giving_way(keys, merged_columns(tables), "_group")
    return with_records(_stacked(keys, tables).reset_index(drop=True), tables)


def _tidy(
    models: Any, *, p_adjust: str | None = None, p_adjust_by: Any = None, **options: Any
) -> pd.DataFrame:
    check_method(p_adjust)
    table = _table(tidy, models, options)
    families = [] if p_adjust_by is None and p_adjust is not None else p_adjust_by
    return finish_coefficients(table, False, p_adjust, families)


def _glance(models: Any, **options: Any) -> pd.DataFrame:
    return _table(glance, models, options)


def _augment(models: Any, data: Any = None, *, newdata: Any = None, **options: Any) -> pd.DataFrame:
    """Each model of a Series by group gets its group's rows, and any other model gets all."""
    keys, listed = members(models)
    check_one_frame(data, newdata)
    argument, given = ("data", data) if newdata is None else ("newdata", newdata)
    if given is None:
        return _stacked(keys, _each(keys, lambda i: augment(listed[i], **options)))
    frame = as_frame(given, argument)
    by_group = isinstance(models, pd.Series) and None not in models.index.names
    if not (by_group and models.index.is_unique and set(keys) <= set(frame.columns)):
        return _stacked(
            keys, _each(keys, lambda i: augment(listed[i], **{argument: frame}, **options))
        )
    groups = Grouped(Table(frame), Groups.single(0), keys).route(frame)
    present = np.flatnonzero(groups.sizes)

    def of_group(i: int) -> pd.DataFrame:
        rows = groups.rows(present[i])
        return augment(listed[present[i]], **{argument: frame.take(rows)}, **options).set_axis(rows)

    stray = np.flatnonzero(~groups.member)
    tables = [*_each(keys.take(present), of_group), frame.take(stray).set_axis(stray)]
    table = pd.concat([own for own in tables if len(own)] or tables).sort_index()
    return table[[*keys, *table.columns.drop(keys.columns)]].set_axis(frame.index)


def _register(verb: Any, method: Callable[..., pd.DataFrame]) -> None:
    def either(models: Any, *args: Any, **options: Any) -> pd.DataFrame:
        return (method if is_collection(models) else verb.dispatch(object))(
            models, *args, **options
        )

    for kind in (list, dict, pd.Series):
        verb.register(kind, public(either))


_register(tidy, _tidy)
_register(glance, _glance)
_register(augment, _augment)
