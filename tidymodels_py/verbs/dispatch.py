"""Generic functions whose methods are picked by the model's type."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from ..errors import check_options, public

R = TypeVar("R")


def options_of(function: Callable[..., Any]) -> list[str]:
    """Return the names of a function's arguments after the first."""
    return list(inspect.signature(function).parameters)[1:]


def generic(default: Callable[..., R]) -> "functools._SingleDispatchCallable[R]":
    """Make a `functools.singledispatch` generic whose default method checks its options."""
    known = options_of(default)

    @functools.wraps(default)
    def checked(model: Any, *args: Any, **options: Any) -> R:
        check_options(default.__name__, options, known)
        return default(model, *args, **options)

    return functools.singledispatch(public(checked))
