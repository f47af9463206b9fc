"""Tell a table of ratios from one of differences, so that none is exponentiated twice."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..data.table import numbers
from ..errors import ArgumentError
from ..pooling.scales import scale_of
from ..stats.distributions import critical_value
from ..verbs.ratios import never_ratios
from .sources import Source


def interval_ends(table: pd.DataFrame) -> Floats | None:
    """Return the (2, rows) limits of a table's intervals, if it has any."""
    if "conf_low" not in table or "conf_high" not in table:
        return None
    return np.array([numbers(table, "conf_low"), numbers(table, "conf_high")])


def holds_ratios(table: pd.DataFrame) -> bool:
    """Return whether a table holds ratios: `tidy` leaves ``std_error`` on the log scale."""
    return scale_of(table).ratios


def _rescaled(table: pd.DataFrame, function: np.ufunc) -> pd.DataFrame:
    own, names = ~never_ratios(table), table.filter(["estimate", "conf_low", "conf_high"])
    table = table.assign(**{name: table[name].mask(own, function(table[name])) for name in names})
    table.attrs = {**table.attrs, "exponentiated": function is np.exp}
    return table


def as_ratios(table: pd.DataFrame) -> pd.DataFrame:
    """Exponentiate a table's estimates and limits, unless that has been done."""
    return table if holds_ratios(table) else _rescaled(table, np.exp)


def as_logarithms(table: pd.DataFrame) -> pd.DataFrame:
    """Take a table of ratios back to the scale of its standard errors."""
    return _rescaled(table, np.log) if holds_ratios(table) else table


def has_level(table: pd.DataFrame, level: float, ratios: bool) -> bool:
    """Return whether a table says that its intervals have some level, or they are Wald's at it."""
    if "conf_level" in table.attrs:
        return bool(table.attrs["conf_level"] == level)
    if (ends := interval_ends(table)) is None or "std_error" not in table:
        return False
    reach = np.ptp(np.log(ends) if ratios else ends, axis=0) / 2
    df = numbers(table, "df") if "df" in table else np.full(len(table), np.inf)
    share = reach / numbers(table, "std_error") / critical_value(level, df)
    return bool(np.isfinite(share).any() and np.allclose(share[np.isfinite(share)], 1))


def _holds_average_effects(source: Source) -> bool:
    return source.is_table and {"term", "contrast"} <= set(source.models[0].columns)


def shows_ratios(sources: Sequence[Source], exponentiate: bool) -> bool:
    """Return whether ratios were asked for, or are all that was given."""
    held = [source.is_table and holds_ratios(source.models[0]) for source in sources]
    for source, ratios in zip(sources, held, strict=True):
        if (exponentiate or any(held)) and not ratios and _holds_average_effects(source):
            raise ArgumentError(
                f"{repr(source.name) if source.name else 'The table'} holds differences on the "
                "outcome's scale, whose exponentials are no ratios. Show it apart from any ratios, "
                "or use average_effects(..., comparison='ratio')."
            )
    if any(held) and not all(held) and not exponentiate:
        raise ArgumentError(
            f"{sources[held.index(True)].name!r} holds ratios, and "
            f"{sources[held.index(False)].name!r} does not. Pass exponentiate=True to show both "
            "as ratios."
        )
    return bool(exponentiate) or all(held)
