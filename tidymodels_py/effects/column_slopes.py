"""The slopes of a design's columns in one column of the data."""

from contextlib import suppress
from typing import Any

import numpy as np

from ..adapters.statsmodels.encoder import ResultEncoder
from ..arrays import Bools, Floats
from ..data.values import Numbers
from ..design.matrix import INTERCEPT, Rows, column_of, gather
from ..errors import DataError, FormulaError, held_warnings
from .finite_differences import Stencil
from .fitted_means import Derivative
from .reencoding import Setting
from .scenarios import Scenarios


def derivative(scenarios: Scenarios, name: str, setting: Setting) -> tuple[Derivative, Bools]:
    """Return the slopes under a setting, and the groups in which the design has none."""
    inputs, nowhere = scenarios.inputs, np.zeros(scenarios.groups.count, dtype=bool)
    positions = inputs.columns([name])
    if inputs.as_it_is(name) and not scenarios.moves_offset(name):
        columns = [INTERCEPT] * len(positions)
        if not inputs.alone(name):  # a product is linear in each of its variables
            ones = Numbers(name, [np.ones(len(nowhere))])
            made = next(scenarios.rows([{**setting, name: ones}]))
            columns = [made.columns[i] for i in positions]
        return Derivative(positions, columns), nowhere
    try:
        with held_warnings():
            return _by_differences(scenarios, name, scenarios.by_row(setting), positions)
    except DataError:
        if not inputs.transformed:
            raise
        return Derivative([], []), ~nowhere  # the transformer takes the numbers as levels


def _check_unedited(
    scenarios: Scenarios, name: str, again: Rows, positions: list[int], rows: Bools
) -> None:
    """Raise if the data no longer give the fitted columns; statsmodels keeps no copy of them."""
    if isinstance(scenarios.design.encoder, ResultEncoder):
        for position, column in zip(positions, again.columns, strict=True):
            new, old = gather([column, scenarios.design.columns[position]], slice(None), rows.shape)
            if (np.abs(new - old) > 1e-5 * np.abs(old[rows]).max(initial=0))[rows].any():
                raise DataError(
                    f"The column {name!r} was edited after the fit. Fit the model again."
                )


def _by_differences(
    scenarios: Scenarios, name: str, changed: Any, positions: list[int]
) -> tuple[Derivative, Bools]:
    groups, fitted = scenarios.groups, scenarios.table.numbers(name)
    x = fitted.arrays[0]
    if fitted.gaps is not None:  # the formula or a transformer fills any that are in the sample
        x = np.where(fitted.gaps, groups.spread(groups.keeping(~fitted.gaps).mean(x)), x)
    stencil = Stencil(changed[name].arrays[0] if name in changed else x, x, groups)
    changes = [{**changed, name: Numbers(name, [at])} for at in stencil.points]
    points = list(scenarios.encoded(changes, positions, strict=scenarios.inputs.transformed))
    usable = np.logical_and.reduce([rows.groups.member for rows in points])
    if not changed and fitted.gaps is None:
        _check_unedited(scenarios, name, points[1], positions, usable & (stencil.side == 0))
    with suppress(DataError, FormulaError):  # a function may refuse values outside the range
        changes = [{**changed, name: Numbers(name, [at])} for at in stencil.wide_points()]
        points += list(scenarios.encoded(changes, positions))
    flat = np.ones(groups.count, dtype=bool)

    def slope(values: Any) -> Floats | None:
        found = np.where(usable, stencil.slope(*values[:3]), np.nan)
        if len(values) > 3:
            found = stencil.sharpened(found, values[1], np.asarray(values[3:]))
        moved = groups.any(found != 0)
        flat[moved] = False
        return found if moved.any() else None

    result = Derivative(
        [], [], None if scenarios.offset_is_fixed else slope([p.offset for p in points])
    )
    for position, *columns in zip(positions, *(rows.columns for rows in points), strict=True):
        if (found := slope(gather(columns, slice(None), x.shape))) is not None:
            result.positions.append(position)
            result.columns.append(column_of(found))
    return result, flat
