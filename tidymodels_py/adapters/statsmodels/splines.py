"""Extend a formula's B-splines beyond their end knots, as R and `fit` do. Both engines refuse."""

import functools
from types import SimpleNamespace
from typing import Any

import numpy as np

from ...arrays import Floats
from ...formula.scope import Scope
from ...formula.splines import bs
from ...groups import Groups


def _basis(
    all_knots: Any,
    x: Any,
    df: int | None = None,
    knots: Any = None,
    degree: int = 3,
    include_intercept: bool = False,
    *bounds: Any,
    **others: Any,
) -> Floats:
    """Evaluate a call of ``bs`` on the knots that it placed at the fit."""
    scope = Scope(Groups.single(len(x)), {0: np.asarray(all_knots)[None]}, learning=False)
    return bs(scope, np.asarray(x), degree=degree, include_intercept=include_intercept)


def extended_design(source: Any) -> Any:
    """Return a copy of a patsy ``DesignInfo`` whose B-splines take any value."""
    from patsy import DesignInfo, FactorInfo
    from patsy.splines import BS

    def extended(transform: Any) -> Any:
        if not isinstance(transform, BS):
            return transform
        # patsy has no public way to the knots.
        return SimpleNamespace(transform=functools.partial(_basis, transform._all_knots))

    infos = dict(source.factor_infos)
    for factor, info in infos.items():
        if own := info.state.get("transforms"):
            state = {**info.state, "transforms": {name: extended(t) for name, t in own.items()}}
            infos[factor] = FactorInfo(factor, info.type, state, info.num_columns, info.categories)
    return DesignInfo(source.column_names, infos, source.term_codings)


def extended_bs() -> Any:
    """Return a ``bs`` for formulaic that takes any value, unless the formula says what to do."""
    from formulaic.transforms import basis_spline, stateful_transform

    @stateful_transform
    def extended(x: Any, *args: Any, _state: Any, **options: Any) -> Any:
        if "extrapolation" in options:
            return basis_spline(x, *args, _state=_state, **options)
        columns = basis_spline(x, *args, extrapolation="clip", _state=_state, **options)
        for key, values in zip(
            columns, _basis(_state["knots"], x, *args, **options).T, strict=True
        ):
            columns[key] = values
        return columns

    return extended
