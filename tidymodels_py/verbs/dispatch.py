"""Generic functions whose methods are picked by the model's type."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from ..adapters import adapter_of
from ..errors import check_options, public
from .own_tables import adapter_options

R = TypeVar("R")


def options_of(function: Callable[..., Any]) -> list[str]:
    """Return the names of a function's arguments after the first."""
    arguments = list(inspect.signature(function).parameters.values())[1:]
    return [one.name for one in arguments if one.kind is not one.VAR_KEYWORD]


def generic(default: Callable[..., R]) -> "functools._SingleDispatchCallable[R]":
    """Make a `functools.singledispatch` generic whose default method checks its options."""
    known = options_of(default)

    @functools.wraps(default)
    def checked(model: Any, *args: Any, **options: Any) -> R:
        adapter = adapter_of(model) if options else None
        added = [] if adapter is None else adapter_options(adapter, default.__name__)
        check_options(default.__name__, options, known + added)
        return default(model, *args, **options)

    return functools.singledispatch(public(checked))
