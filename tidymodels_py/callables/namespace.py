"""The names that a callable model's formula can see, in any process."""

import functools
from collections.abc import Callable, Iterable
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


def formula_names(model: Any, formulas: Iterable[str], columns: Iterable[str]) -> dict[str, Any]:
    """Return the globals of a function that its formulas mention."""
    own = getattr(innermost(model), "__globals__", {})
    words = {t.text.partition(".")[0] for text in formulas for t in split(text) if t.kind == "name"}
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
def _functions(engine: str) -> dict[str, Any]:
    """Return R's functions that a formula engine lacks or computes otherwise."""
    from patsy.builtins import C

    names = {name: getattr(np, name) for name in ("log", "log2", "log10", "log1p", "exp", "sqrt")}
    if engine == "patsy":
        names |= {"scale": _stateful(scale), "poly": _stateful(poly)}
    return {**names, "np": np, "numpy": np, "pd": pd, "factor": C}


def in_namespace(call: Callable[..., Any], names: dict[str, Any], *args: Any) -> Any:
    """Call a function from frames that hold only what a formula may name.

    statsmodels looks names up a few frames above itself, both to fit and to unpickle a result.
    """
    import statsmodels.formula

    engine = getattr(getattr(statsmodels.formula, "options", None), "formula_engine", "patsy")
    return eval(_NESTED_CALL, {**_functions(engine), **names, "__call": call, "__args": args})


_NESTED_CALL = compile("(lambda: (lambda: (lambda: __call(*__args))())())()", "<model>", "eval")
