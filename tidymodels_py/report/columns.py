"""Read models into the columns of a regression table: one for each fit."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd

from ..captions import key_columns, split, value_text
from ..model import Model
from ..verbs.glance import glance
from ..verbs.tidy import tidy
from .names import Name, Namer

THRESHOLDS = "Thresholds"


class Coefficient(NamedTuple):
    """One row of `tidy`, placed in a block of the table."""

    block: str
    name: Name
    reference: bool
    estimate: float
    std_error: float
    p_value: float
    conf_low: float
    conf_high: float


@dataclass
class Column:
    """One fit. A one-vs-rest model is one column, with a row of `glance` for each level."""

    heading: str
    #: What kind of model it is: its outcome, family and standard errors.
    facts: dict[str, str] = field(default_factory=dict)
    versus: str = ""
    coefficients: list[Coefficient] = field(default_factory=list)
    summaries: dict[str, dict[str, Any]] = field(default_factory=dict)


def _facts(model: Model, position: int) -> dict[str, str]:
    part = model.parts[position]
    outcome = part.design.outcome
    about = outcome.label
    if len(outcome.levels) == 2 and outcome.local is None and not _against_rest(model):
        about += f" = {value_text(outcome.levels[1])}"
    return {"Outcome": about, "Model": str(part.fits.family), "Standard errors": part.fits.cov_type}


def _against_rest(model: Model) -> bool:
    return model.labels is not None and "y_level" in model.labels


def _versus(model: Model, position: int, group: int) -> str:
    """Say what an outcome level is compared with."""
    if _against_rest(model):
        return " vs the rest"
    local = model.parts[position].design.outcome.local
    if local is None or (baseline := local.table[group * (len(local.table) > 1), 0]) < 0:
        return ""
    return f" vs {value_text(local.levels[baseline])}"


def read_columns(
    model: Any, options: Mapping[str, Any], namer: Namer
) -> tuple[list[Column], list[str]]:
    """Return a column for each fit of a model, and the formulas that their headings number."""
    ours = isinstance(model, Model)
    table = tidy(model, **options, **({"reference_rows": True} if ours else {}))
    keys = key_columns(table, ["y_level", "term"])
    fits = split(table, keys)
    formulas = list(fits.keys["formula"].unique()) if "formula" in fits.keys else []
    if formulas:
        numbers = {formula: f"({i + 1})" for i, formula in enumerate(formulas)}
        fits.keys["formula"] = fits.keys["formula"].map(numbers)
    columns = [Column(name) for name in fits.names(titled=True)] or [Column("")]

    if ours or glance.dispatch(type(model)) is not glance.dispatch(object):
        summary = glance(model)
        which = split(summary, list(summary.columns[: len(keys)])).codes
        for i, (fit, row) in enumerate(zip(which, summary.to_dict("records"), strict=True)):
            column = columns[fit]
            column.summaries[value_text(row["y_level"]) if "y_level" in row else ""] = row
            if ours:
                group, position = divmod(i, len(model.parts))
                column.facts = _facts(model, position)
                column.versus = _versus(model, position, group)

    def listed(name: str, missing: Any) -> list[Any]:
        return table[name].tolist() if name in table else [missing] * len(table)

    values = zip(*(listed(name, math.nan) for name in Coefficient._fields[3:]), strict=True)
    labels = (listed(name, None) for name in ("term", "y_level", "coef_type", "reference_row"))
    for fit, term, level, kind, reference, row in zip(fits.codes, *labels, values, strict=True):
        if pd.isna(term):
            continue
        name, block = namer(str(term)), ""
        if kind == "scale":
            # LaTeX's default font prints "|" as a dash.
            label = name.label.replace("|", " / ") if name.label.count("|") == 1 else name.label
            name, block = name._replace(label=label), THRESHOLDS
        elif not pd.isna(level):
            block = value_text(level) + columns[fit].versus
        columns[fit].coefficients.append(Coefficient(block, name, reference is True, *row))
    return columns, formulas
