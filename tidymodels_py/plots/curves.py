"""The tables of a curve along one predictor: of predictions, or of contrasts with a reference."""

import re
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..display.models import fits_of, full_fit
from ..effects.contrasts import contrasts
from ..effects.marginal_means import marginal_means
from ..effects.scenarios import Scenarios, no_predictor
from ..errors import ArgumentError, DataError, UnsupportedModelError
from ..fitting.fitted import FormulaFits
from ..formula.survival import DATES
from ..tables.columns import free_name
from .canvas import MOST_LINES

#: The points of a curve, and of each of very many curves.
POINTS, FEW_POINTS = 100, 20
_CONTRAST = re.compile(r"(\S+) [-/] (\S+)")


class Predictors:
    """The columns that a model's fits read, with the values that they have in the fitted rows."""

    def __init__(self, model: Any) -> None:
        self.fits: list[FormulaFits] = fits_of(full_fit(model))
        if not self.fits:
            raise UnsupportedModelError(
                "plot_predictions() needs a model that keeps its rows and formula; "
                "see docs/models.md."
            )
        self.scenarios = [Scenarios(fitted) for fitted in self.fits]
        self.names = list(dict.fromkeys(n for own in self.scenarios for n in own.predictors))

    def _users(self, argument: str, name: Any) -> list[Scenarios]:
        if users := [own for own in self.scenarios if str(name) in own.predictors]:
            return users
        raise no_predictor(argument, name, self.scenarios)

    def numbers(self, argument: str, name: Any) -> Floats | None:
        """Return a number's values in the fitted rows, or None for a column of levels."""
        users = self._users(argument, name)
        if all(own.has_levels(str(name)) for own in users):
            return None
        found = [own.table.numbers(str(name)).arrays[0][own.groups.member] for own in users]
        return (values := np.concatenate(found))[np.isfinite(values)]

    def is_date(self, name: Any) -> bool:
        """Return whether a column holds dates, timestamps or periods."""
        column = self._users("x", name)[0].table.series(str(name))
        return column.dtype.kind == "M" or pd.api.types.infer_dtype(column) in DATES

    def along(self, name: Any) -> list[float] | None:
        """Return even steps over a number's range."""
        if (values := self.numbers("x", name)) is None:
            return None
        many = sum(len(fitted.fits) for fitted in self.fits) > MOST_LINES
        return np.linspace(values.min(), values.max(), FEW_POINTS if many else POINTS).tolist()

    def across(self, names: Sequence[Any], keys: Sequence[Any]) -> dict[Any, list[float] | None]:
        """Return the predictors that get lines or panels: a number at its quartiles."""
        chosen: dict[Any, list[float] | None] = {}
        for name in (name for name in names if name not in (*keys, "y_level")):
            chosen[name] = None
            if (values := self.numbers("color or panel", name)) is not None:
                quartiles = np.quantile(values, [0.25, 0.5, 0.75])
                decimals = 2 - int(np.log10(np.ptp(quartiles) or np.ptp(values)))
                chosen[name] = np.unique(quartiles.round(decimals)).tolist()
        return chosen


def _keys(model: Any) -> list[Any]:
    """Return the columns with which a batch's tables start."""
    fits, none = full_fit(model), np.zeros(0, dtype=np.intp)
    return list(fits.front(none, none).columns) if fits.is_batch else []


def _from_reference(x: Any, values: list[float] | None, reference: Any) -> list[float]:
    """Return the values to contrast, the reference first."""
    if values is None:
        raise ArgumentError(
            f"reference needs a number along the axis, and {x} has levels. Use "
            f"plot_coefficients(contrasts(model, {x!r}, method='baseline'))."
        )
    if isinstance(reference, bool) or not isinstance(reference, Real):
        raise ArgumentError(f"reference must be a value of {x}; got {reference!r}.")
    return [float(reference), *values]


def curve(
    model: Any, x: Any, others: Sequence[Any], reference: Any, conf_level: float
) -> tuple[pd.DataFrame, str]:
    """Return the table along `x` for each value of the `others`, and a note on the rest."""
    predictors = Predictors(model)
    values, by = predictors.along(x), predictors.across([n for n in others if n != x], _keys(model))
    rest = [name for name in predictors.names if name not in map(str, (x, *by))]
    if reference is None:
        table = marginal_means(model, {x: values}, by or None, conf_level=conf_level)
        table = table[table[str(x)].notna()].infer_objects()  # a formula may lack it
        if values is not None and predictors.is_date(x):  # which count as days since 1970
            table[str(x)] = pd.to_datetime(table[str(x)], unit="D")
    else:
        chosen = {x: _from_reference(x, values, reference)}
        table = contrasts(model, chosen, by or None, "baseline", conf_level=conf_level)
        # The other predictors cancel, unless they interact with this one.
        read = [own.inputs for own in predictors.scenarios]
        rest = [n for n in rest if any({*r.columns([n])} & {*r.columns([str(x)])} for r in read)]
    note = "Other numbers are at their means, and other factors' levels weigh equally."
    return table, note if rest else ""


def along_contrasts(table: pd.DataFrame, x: Any) -> tuple[pd.DataFrame, Any, float]:
    """Turn contrasts with one value into a curve through it; return its column and that value."""
    table = table[table["contrast"].notna()]
    codes, texts = pd.factorize(table["contrast"])
    try:
        pairs = np.array([_CONTRAST.findall(str(text))[0] for text in texts], dtype=float)
    except (ValueError, IndexError):
        pairs = np.zeros((0, 2))
    if len(references := np.unique(pairs[:, 1:])) != 1:
        raise DataError(
            "A curve needs contrasts of a number with one of its values, as from contrasts(model, "
            "{'x': [0, 1, 2]}, method='baseline'). Draw others with plot_coefficients()."
        )
    x, reference = free_name("Value" if x is None else x, " ", table.columns), float(references[0])
    keys = list(table.columns[: table.columns.get_loc("contrast")])
    table = table.rename(columns={"contrast": x})
    table[x] = pairs[codes, 0]
    table = table[table[x] != reference]
    known = table[table["estimate"].notna()]
    through = (known.drop_duplicates(keys) if keys else known[:1]).copy()
    through[x] = reference
    through[table.columns.intersection(["estimate", "conf_low", "conf_high"])] = 0.0
    return pd.concat([table, through], ignore_index=True), x, reference
