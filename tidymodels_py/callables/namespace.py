"""The names that a callable model's formula can see, in any process."""

import functools
import importlib
from collections.abc import Callable, Iterable
from types import FunctionType, MethodType
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..formula.learned import poly, scale
from ..formula.scope import Scope
from ..formula.tokens import split
from ..groups import Groups


def innermost(model: Any) -> Any:
    """Return the function inside any `functools.partial`."""
    return innermost(model.func) if isinstance(model, functools.partial) else model


@functools.lru_cache(maxsize=1024)
def _words(formula: str) -> frozenset[str]:
    return frozenset(t.text.partition(".")[0] for t in split(formula) if t.kind == "name")


def formula_names(model: Any, formulas: Iterable[str], columns: Iterable[str]) -> dict[str, Any]:
    """Return the globals of a function that its formulas mention."""
    own = getattr(innermost(model), "__globals__", {})
    words = {word for text in formulas for word in _words(text)}
    return {name: own[name] for name in (words & own.keys()).difference(columns)}


def _stateful(learned: Callable[..., Floats]) -> Callable[..., Floats]:
    """Offer one of our functions that learn from the data to patsy."""
    from patsy import stateful_transform

    class Transform:
        def memorize_chunk(self, x: Any, *args: Any, **options: Any) -> None:
            self.memory: dict[int, Any] = {}
            learned(Scope(Groups.single(len(x)), self.memory, True), x, *args, **options)

        def memorize_finish(self) -> None:
            """A frame is one chunk, so all is learned by now."""

        def transform(self, x: Any, *args: Any, **options: Any) -> Floats:
            return learned(Scope(Groups.single(len(x)), self.memory, False), x, *args, **options)

    return stateful_transform(Transform)


@functools.cache
def _engine_functions(engine: str) -> dict[str, Any]:
    """Return R's functions that a formula engine lacks or computes otherwise."""
    names = {name: getattr(np, name) for name in ("log", "log2", "log10", "log1p", "exp", "sqrt")}
    if engine == "patsy":
        names |= {"scale": _stateful(scale), "poly": _stateful(poly)}
    module = importlib.import_module(
        "patsy.builtins" if engine == "patsy" else "formulaic.transforms"
    )
    return {**names, "np": np, "numpy": np, "pd": pd, "factor": module.C}


def _functions() -> dict[str, Any]:
    import statsmodels.formula

    options = getattr(statsmodels.formula, "options", None)
    return _engine_functions(getattr(options, "formula_engine", "patsy"))


def with_functions(model: Any, formula: str) -> Any:
    """Return the callable, or a copy whose globals also hold the R functions of a formula.

    statsmodels looks a formula's names up in the function that calls it.
    """
    if isinstance(model, functools.partial):
        return functools.partial(with_functions(model.func, formula), *model.args, **model.keywords)
    if isinstance(model, MethodType):
        return MethodType(with_functions(model.__func__, formula), model.__self__)
    if not isinstance(model, FunctionType) or str(model.__module__).startswith("statsmodels."):
        return model
    functions, own = _functions(), model.__globals__
    lacking = {name: functions[name] for name in (_words(formula) & functions.keys()) - own.keys()}
    if not lacking:
        return model
    twin = FunctionType(model.__code__, own | lacking, None, model.__defaults__, model.__closure__)
    twin.__kwdefaults__ = model.__kwdefaults__
    return twin


def in_namespace(call: Callable[..., Any], names: dict[str, Any], *args: Any) -> Any:
    """Call a function from frames that hold only what a formula may name.

    statsmodels looks names up a few frames above itself, both to fit and to unpickle a result.
    """
    return eval(_NESTED_CALL, {**_functions(), **names, "__call": call, "__args": args})


_NESTED_CALL = compile("(lambda: (lambda: (lambda: __call(*__args))())())()", "<model>", "eval")
