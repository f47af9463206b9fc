"""Lay columns out as rows of text: coefficients in blocks, then the fit statistics."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..captions import statistic_name
from .columns import RANDOM, THRESHOLDS, Coefficient, Column
from .names import INTERCEPT
from .numbers import decimals_for, number, stars_for, statistic

FIT = "Fit"


class Row(NamedTuple):
    """A line of the table. `part` is ``estimate``, ``uncertainty`` or ``statistic``."""

    block: str
    label: str
    part: str
    cells: list[str]


@dataclass(frozen=True)
class Style:
    """How the coefficients are written."""

    exponentiate: bool
    conf_int: bool
    digits: int
    stars: Mapping[str, float]
    stacked: bool

    def cells(self, row: Coefficient) -> tuple[str, str]:
        """Write an estimate and its uncertainty."""
        if row.reference:
            return "ref.", ""
        if math.isnan(row.estimate):
            return "undetermined" if row.undetermined else "aliased", ""
        error = row.std_error * (row.estimate if self.exponentiate else 1)
        decimals = decimals_for(error, self.digits)

        def written(value: float) -> str:
            # Only an unbounded ratio is 0, and a difference only beside a larger standard error.
            if self.exponentiate and row.block != RANDOM:
                return number(value, decimals, largest=1e5) if value else "0"
            return number(value, decimals, noise=math.inf if error >= 10**-decimals else 0)

        estimate, below = written(row.estimate), ""
        if self.conf_int:
            if not (math.isnan(row.conf_low) and math.isnan(row.conf_high)):
                below = f"[{written(row.conf_low)}, {written(row.conf_high)}]"
        elif not math.isnan(row.std_error):
            below = f"({number(row.std_error, decimals_for(row.std_error, self.digits))})"
        return estimate + stars_for(row.p_value, self.stars), below


def coefficient_rows(columns: Sequence[Column], style: Style, intercept: bool) -> list[Row]:
    """Return a row for each coefficient of any model, with a term's levels kept together."""
    blocks: dict[str, dict[Any, dict[Any, tuple[Row, Row]]]] = {}
    for i, column in enumerate(columns):
        seen: Counter[Any] = Counter()
        for row in column.coefficients:
            constant = row.block == THRESHOLDS or row.name.identity == INTERCEPT
            if constant and not intercept:
                continue
            seen[row.block, row.name.identity] += 1
            key = row.name.identity, seen[row.block, row.name.identity]
            term = blocks.setdefault(row.block, {}).setdefault(row.name.term, {})
            if key not in term:
                term[key] = (
                    Row(row.block, row.name.label, "estimate", [""] * len(columns)),
                    Row(row.block, row.name.label, "uncertainty", [""] * len(columns)),
                )
            above, below = style.cells(row)
            if not style.stacked:
                above, below = f"{above} {below}".strip(), ""
            term[key][0].cells[i], term[key][1].cells[i] = above, below
    ordered = sorted(blocks, key=lambda block: (block != "", block in (THRESHOLDS, RANDOM)))
    pairs = (
        pair
        for block in ordered
        # As in R: the intercept, then the main effects, then the interactions.
        for term in sorted(blocks[block], key=lambda term: len(term - INTERCEPT))
        for pair in blocks[block][term].values()
    )
    return [row for pair in pairs for row in pair if any(row.cells)]


def description_rows(
    columns: Sequence[Column], labels: Mapping[str, str]
) -> tuple[list[Row], list[str]]:
    """Describe the models: in rows where they differ, and in notes where they are all alike."""
    rows, notes = [], []
    for name in dict.fromkeys(name for column in columns for name in column.absorbed):
        cells = ["absorbed" if name in column.absorbed else "" for column in columns]
        rows.append(Row(FIT, f"{labels.get(name, name)} effects", "statistic", cells))
    for name in ("Outcome", "Model", "Standard errors"):
        cells = [column.facts.get(name, "") for column in columns]
        cells = [labels.get(cell, cell) for cell in cells]
        if set(cells) <= {"", "classical"}:
            continue
        if len(set(cells)) > 1:
            rows.append(Row(FIT, name, "statistic", cells))
        else:
            notes.append(f"{name}: {cells[0]}.")
    return rows, notes


def _shown(columns: Sequence[Column], statistics: Sequence[str]) -> list[str]:
    """Add the status, and the number of rows if weights make it differ from the observations."""
    names = [*statistics, "fit_status"]
    summaries = [row for column in columns for row in column.summaries.values() if "rows" in row]
    if "nobs" in names and any(row["rows"] != row["nobs"] for row in summaries):
        names.insert(names.index("nobs") + 1, "rows")
    return names


def statistic_rows(
    columns: Sequence[Column], statistics: Sequence[str], digits: int, labels: Mapping[str, str]
) -> list[Row]:
    """Return the rows of fit statistics; a one-vs-rest model has them for each level."""
    rows = []
    levels = dict.fromkeys(level for column in columns for level in column.summaries)
    for name in _shown(columns, statistics):
        found = {
            level: [statistic(name, c.summaries.get(level, {}).get(name), digits) for c in columns]
            for level in levels
        }
        if name in ("nobs", "rows"):  # the levels of a one-vs-rest model have the same rows
            found = {"": [max(cells) for cells in zip(*found.values(), strict=True)]}
        label = labels.get(name, statistic_name(name))
        for level, cells in found.items():
            if set(cells) - {"", "ok"}:
                rows.append(Row(FIT, f"{label} ({level})" if level else label, "statistic", cells))
    return rows


def imputation_rows(columns: Sequence[Column], labels: Mapping[str, str]) -> list[Row]:
    """Return a row for each predictor that was imputed, with each fit's number of such values."""
    rows = []
    for name in dict.fromkeys(name for column in columns for name in column.imputed):
        cells = [f"{c.imputed[name]:,}" if name in c.imputed else "" for c in columns]
        rows.append(Row(FIT, f"Imputed values: {labels.get(name, name)}", "statistic", cells))
    return rows


def fit_notes(columns: Sequence[Column], most: int = 5) -> list[str]:
    """Say what imputation means for the errors, and give the first reasons why fits are not ok."""
    notes = []
    if any(column.imputed for column in columns):
        notes.append("Imputed values are treated as observed, except by a bootstrap.")
    headings: dict[str, dict[str, None]] = {}
    for column in columns:
        for row in column.summaries.values():
            if isinstance(message := row.get("fit_message"), str) and message:
                headings.setdefault(message, {})[column.heading] = None
    for message, which in list(headings.items())[:most]:
        notes.append(f"{'; '.join(which)}: {message}" if len(columns) > 1 else message)
    return notes
