"""The caller's own functions and constants that formulas name, kept as they were at the fit."""

import functools
import keyword
from collections import ChainMap
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

import pandas as pd

from ..errors import ArgumentTypeError, FormulaWarning, users_frames, warn
from .functions import R_SPELLINGS
from .program import KNOWN_NAMES, MODULES
from .tokens import column_prefix, names_in

_OURS = KNOWN_NAMES | {*R_SPELLINGS, "Q"}
_ABSENT = object()


class Refused(NamedTuple):
    """Stands for a value of the caller's that a formula may not use."""

    reason: str


ONE_A_ROW = Refused("it has a value for each row, so add it to the frame")


class Environment(dict[str, Any]):
    """Values by the names that formulas give them. It pickles even if it holds a lambda."""

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle

        return _loaded, (cloudpickle.dumps(dict(self)),)


def _loaded(pickled: bytes) -> Environment:
    import cloudpickle

    return Environment(cloudpickle.loads(pickled))


def is_sequence(value: Any) -> bool:
    """Return whether a value is several values in order, such as a list or an array."""
    return pd.api.types.is_list_like(value, allow_sets=False) and not isinstance(value, Mapping)


def _calling_scope() -> Mapping[str, Any]:
    """Return the names that the user's line can see."""
    frames = users_frames()
    caller = inner = next(frames)
    scopes = [caller.f_locals]
    # A lambda or a comprehension keeps only the outer names that its own code mentions.
    for frame in frames:
        if any(constant is inner.f_code for constant in frame.f_code.co_consts):
            scopes.append(frame.f_locals)
            inner = frame
    return ChainMap(*scopes, caller.f_globals)


def _looked_up(name: str, scope: Mapping[str, Any]) -> Any:
    """Return a name's value. Of ``settings.knots``, only the knots are wanted."""
    head, *attributes = [name] if name in scope else name.split(".")
    if head not in scope:
        return _ABSENT
    return functools.reduce(lambda of, part: getattr(of, part, _ABSENT), attributes, scope[head])


def _yields_to_ours(name: str, value: Any, called: bool, scope: Mapping[str, Any]) -> bool:
    """Return whether a name keeps its usual meaning, as ``log`` must after importing math's."""
    if name not in _OURS:
        return False
    if called and callable(value) and getattr(value, "__module__", "") == scope.get("__name__"):
        warn(FormulaWarning, f"{name}() is the built-in one. For yours, rename it or use env=.")
    return called or callable(value)


def _kept(value: Any, rows: int | None) -> Any:
    """Return a copy that later changes do not reach, also those to a function's globals."""
    import cloudpickle

    if is_sequence(value) and hasattr(value, "__len__") and len(value) == rows:
        return ONE_A_ROW
    try:
        return cloudpickle.loads(cloudpickle.dumps(value))
    except Exception as error:  # pickling runs the value's own code
        return Refused(f"it cannot be copied, to be kept with the fit ({error})")


def environment(
    texts: Iterable[str], columns: Collection[str], env: Any = None, rows: int | None = None
) -> Environment:
    """Look up the names that are not columns, in `env` or else in the calling scope."""
    if env is not None and not isinstance(env, Mapping):
        raise ArgumentTypeError(
            f"env must be a dict of names and values; got {type(env).__name__}."
        )
    wanted = [
        (name, called)
        for name, called in names_in("\n".join(texts))
        if column_prefix(name, columns, called) is None
        and name.partition(".")[0] not in MODULES
        and not keyword.iskeyword(name)
    ]
    found = Environment()
    scope = _calling_scope() if wanted and env is None else env or {}
    for name, called in wanted:
        value = _looked_up(name, scope)
        if value is not _ABSENT and not (
            env is None and _yields_to_ours(name, value, called, scope)
        ):
            found[name] = _kept(value, rows)
    return found
