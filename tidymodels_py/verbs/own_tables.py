"""The verbs' tables of an object whose adapter makes them itself."""

import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..adapters import Adapter, Columns
from ..errors import ArgumentError
from ..tables.columns import GLOSSARY, Labels, typed


def adapter_options(adapter: Adapter, verb: str) -> list[str]:
    """Return the options that an adapter adds to a verb."""
    if verb not in ("tidy", "glance", "augment"):
        return []
    arguments = inspect.signature(getattr(adapter, verb)).parameters.values()
    return [one.name for one in arguments if one.kind is one.KEYWORD_ONLY]


@np.errstate(all="ignore")
def own_table(adapter: Adapter, verb: str, *args: Any, options: Mapping[str, Any]) -> pd.DataFrame:
    """Return an adapter's table for a verb. Of the `options`, None means not given."""
    given = {name: value for name, value in options.items() if value is not None}
    for name in given.keys() - adapter_options(adapter, verb):
        raise ArgumentError(f"{verb}() of {adapter} has no option {name}; leave it out.")
    made: Columns | pd.DataFrame = getattr(adapter, verb)(*args, **given)
    if isinstance(made, pd.DataFrame):
        return made.reset_index(drop=True)
    return pd.DataFrame({name: _column(name, values) for name, values in made.items()})


def _column(name: Any, values: Any) -> Any:
    if isinstance(values, pd.Series):
        values = (
            values.array if isinstance(values.dtype, pd.CategoricalDtype) else values.to_numpy()
        )
    elif not isinstance(values, Labels) and not pd.api.types.is_list_like(values):
        values = np.atleast_1d(values)
    return typed(name, values) if name in GLOSSARY or isinstance(values, Labels) else values
