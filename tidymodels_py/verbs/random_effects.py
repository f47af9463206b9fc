"""The rows that random and absorbed effects add to `tidy`, laid out as in R's broom.mixed."""

from typing import Any

import numpy as np

from ..arrays import Ints
from ..errors import check_choice
from ..fitting.fitted import BatchFits
from ..fitting.result_index import TableRows
from ..tables.columns import Labels

EFFECTS = ("fixed", "ran_pars", "ran_vals", "absorbed")


def _blank(count: int) -> Labels:
    return Labels(np.full(count, -1), [])


def _other_rows(
    model: BatchFits, effect: str, level: float | None, exponentiate: bool
) -> list[TableRows]:
    sections = []
    for position, fitted in enumerate(model.by_formula):
        fits = fitted.fits
        if effect in fits.model_type.other_effects:
            rows = fits.model_type.effect_rows(effect, fits, fitted.design, level, model.n_jobs)
            if exponentiate and effect == "absorbed":
                rows[1]["estimate"] = np.exp(rows[1]["estimate"])
            sections.append(TableRows(position, *rows))
    return sections


def _failed_rows(model: BatchFits) -> TableRows:
    """Return a row of NaN for each fit that failed, so that none drops out of a table."""
    formula, group = np.nonzero([fitted.fits.failed for fitted in model.by_formula])
    return TableRows(formula, group, {})


def _labelled(section: TableRows, effect: str, front: list[str]) -> TableRows:
    rows: Ints = section.group
    columns: dict[str, Any] = {"effect": Labels(np.zeros_like(rows), [effect])}
    columns |= {name: _blank(len(rows)) for name in front}
    return TableRows(section.formula, rows, columns | section.columns)


def _wanted(model: BatchFits, effects: Any) -> list[str]:
    """Check the option `effects`, and return its names in the table's order."""
    wanted = EFFECTS[:2] if effects is None else effects
    wanted = list(wanted) if isinstance(wanted, list | tuple) and wanted else [wanted]
    offered = {own for fitted in model.by_formula for own in fitted.fits.model_type.other_effects}
    for effect in wanted:
        check_choice("effects", effect, [own for own in EFFECTS if own in {"fixed", *offered}])
    return [effect for effect in EFFECTS if effect in wanted]


def with_random_effects(
    model: BatchFits, fixed: list[TableRows], effects: Any, level: float | None, exponentiate: bool
) -> list[TableRows]:
    """Return the rows of the `effects` that are asked for, given those of the coefficients."""
    wanted = _wanted(model, effects)
    parts = {
        e: fixed if e == "fixed" else _other_rows(model, e, level, exponentiate) for e in wanted
    }
    front = [] if wanted == ["fixed"] else ["group"]
    if "fixed" not in wanted:
        parts[wanted[0]].append(_failed_rows(model))
    has_levels = "fixed" in wanted and "reference_row" in fixed[0].columns
    if has_levels:
        for section in (section for effect in wanted[1:] for section in parts[effect]):
            section.columns["reference_row"] = np.zeros(len(section.group), dtype=bool)
    elif {"ran_vals", "absorbed"} & set(wanted):
        front.append("level")
    return [_labelled(own, effect, front) for effect in wanted for own in parts[effect]]
