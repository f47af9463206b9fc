"""The package's errors and warnings, and helpers that word them."""

import difflib
import functools
import inspect
import itertools
import sys
import traceback
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral, Real
from types import FrameType
from typing import Any, ParamSpec, TypeVar

import numpy as np

P = ParamSpec("P")
R = TypeVar("R")

#: How alike two of our own names must be for a hint. Any less, and they mean different things.
MISSPELT = 0.8


class TidyModelsError(Exception):
    """Base of every error that the package raises."""


class ArgumentError(TidyModelsError, ValueError):
    """An argument has a value that cannot be used."""


class ArgumentTypeError(TidyModelsError, TypeError):
    """An argument has the wrong type or an unknown name."""


class FormulaError(TidyModelsError, ValueError):
    """A formula cannot be read or evaluated."""


class DataError(TidyModelsError, ValueError):
    """A column holds values that the model cannot use."""


class NotFoundError(TidyModelsError, KeyError, ValueError):
    """A column or a group does not exist."""

    __str__ = Exception.__str__  # KeyError would print the message in quotes


class FitError(TidyModelsError, ValueError):
    """A model could not be fitted."""


class UnsupportedModelError(TidyModelsError, TypeError):
    """The function has no meaning for this kind of model."""


class TooLargeError(TidyModelsError, MemoryError):
    """The request is beyond a stated limit or the machine's memory."""


class MissingExtraError(TidyModelsError, ImportError):
    """An optional dependency is not installed."""


class TidyModelsWarning(UserWarning):
    """Base of every warning that the package gives."""


class FitWarning(TidyModelsWarning):
    """A fit's status is not ``ok``, or it differs from what statsmodels reported."""


class DataWarning(TidyModelsWarning):
    """Rows were left out, or a column was read in a way that may surprise."""


class FormulaWarning(TidyModelsWarning):
    """A formula was changed to make sense."""


Notes = dict[type[TidyModelsWarning], list[str]]
_notes: ContextVar[Notes | None] = ContextVar("notes", default=None)


def _is_on_the_way(frame: FrameType) -> bool:
    """Return whether a frame is this package's, or that of dispatch or of a frame's ``pipe``."""
    library = frame.f_globals.get("__name__", "").partition(".")[0]
    return library in (__package__, "functools", "pandas", "polars", "dask")


def _frames() -> Iterator[FrameType]:
    return (frame for frame, _ in traceback.walk_stack(sys._getframe(2)))


def users_frames() -> Iterator[FrameType]:
    """Yield the frame of the user's line, and then those that called it."""
    return itertools.dropwhile(_is_on_the_way, _frames())


def _users_level() -> int:
    """Return the `stacklevel` of the user's line."""
    return 1 + len(list(itertools.takewhile(_is_on_the_way, _frames())))


def warn(kind: type[TidyModelsWarning], message: str) -> None:
    """Add a message to the one warning of this kind that the current public call gives."""
    notes = _notes.get()
    if notes is None:
        warnings.warn(message, kind, stacklevel=_users_level())
    else:
        notes.setdefault(kind, []).append(message)


@contextmanager
def held_warnings() -> Iterator[Notes]:
    """Collect the messages of `warn` without giving them, and turn NumPy's off."""
    notes: Notes = {}
    token = _notes.set(notes)
    try:
        with np.errstate(all="ignore"):
            yield notes
    finally:
        _notes.reset(token)


def _check_call(function: Callable[..., Any], args: Any, kwargs: Mapping[str, Any]) -> None:
    """Raise if the arguments do not fit the function, and say which it takes."""
    signature = inspect.signature(function)
    try:
        signature.bind(*args, **kwargs)
    except TypeError as error:
        name, arguments = function.__name__, signature.parameters.values()
        named = [a for a in arguments if a.name != "self" and a.kind is not a.VAR_KEYWORD]
        if not any(a.kind is a.VAR_KEYWORD for a in arguments):
            check_options(name, kwargs, [a.name for a in named if a.kind is not a.VAR_POSITIONAL])
        in_order = ", ".join(a.name for a in named if a.kind is not a.KEYWORD_ONLY)
        raise ArgumentTypeError(
            f"{name}(): {error}. Call it as {name}({in_order}), with any other option by name."
        ) from None


def public(function: Callable[P, R]) -> Callable[P, R]:
    """Make a function give at most one warning of each kind, at its caller's line.

    NumPy's floating-point warnings are off inside: NaN is how a batch marks a missing result.
    """

    @functools.wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> R:
        if _notes.get() is not None:
            return function(*args, **kwargs)
        with held_warnings() as notes:
            try:
                result = function(*args, **kwargs)
            except TypeError as error:
                if not isinstance(error, TidyModelsError):
                    _check_call(function, args, kwargs)
                raise
        for kind, messages in notes.items():
            distinct = list(dict.fromkeys(messages))
            if len(distinct) > 5:
                distinct[5:] = [f"({len(distinct) - 5} more like these.)"]
            warnings.warn(" ".join(distinct), kind, stacklevel=_users_level())
        return result

    return wrapper


def listing(values: Iterable[Any], most: int = 8) -> str:
    """Quote the first few values for a message."""
    items = [v.item() if isinstance(v, np.generic) else v for v in values]
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(map(repr, items[:most])) + more


def suggestion(name: Any, known: Iterable[Any], cutoff: float = 0.6) -> str:
    """Name the nearest of the known names, or list them."""
    names = [str(k) for k in known]
    folded = {n.lower(): n for n in names}
    if near := difflib.get_close_matches(str(name).lower()[:200], folded, 1, cutoff):
        return f"Did you mean {folded[near[0]]!r}?"
    return f"The choices are {listing(names, 24) or 'none'}."


def check_choice(argument: str, value: Any, choices: Iterable[Any]) -> None:
    """Raise unless an argument is one of its allowed values."""
    allowed = list(choices)
    if not (value is None or isinstance(value, str)) or value not in allowed:
        raise ArgumentError(f"{argument} must be one of {listing(allowed, 20)}; got {value!r}.")


def check_fraction(argument: str, value: Any) -> None:
    """Raise unless an argument lies strictly between 0 and 1."""
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise ArgumentError(f"{argument} must be a number between 0 and 1; got {value!r}.")


def check_count(argument: str, value: Any, least: int = 1) -> None:
    """Raise unless an argument is a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ArgumentError(f"{argument} must be a whole number, {least} or more; got {value!r}.")


def generator(seed: Any) -> "np.random.Generator":
    """Check the argument `seed`, and return the generator that it stands for."""
    if seed is not None and not isinstance(seed, np.random.Generator):
        check_count("seed", seed, 0)
    return np.random.default_rng(seed)


def check_options(function: str, given: Iterable[str], known: Iterable[str]) -> None:
    """Raise if a keyword is not among those that a function takes."""
    allowed = list(known)
    for name in given:
        if name not in allowed:
            raise ArgumentTypeError(
                f"{function}() has no option {name!r}. {suggestion(name, allowed, MISSPELT)}"
            ) from None
