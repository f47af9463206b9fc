"""Lay columns out as rows of text: coefficients in blocks, then what describes the fits."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..captions import statistic_name
from ..display.names import INTERCEPT
from ..display.numbers import (
    DECIMALS,
    decimals_for,
    estimate_text,
    number,
    p_text,
    stars_for,
    statistic,
)
from .columns import NO_RATIOS, RANDOM, THRESHOLDS
from .facts import Coefficient, Column

FIT = "Fit"
FACTS = ("Outcome", "Model", "Standard errors")
COVARIATES = "Other covariates"


class Row(NamedTuple):
    """A line of the table. `part` is ``estimate``, ``uncertainty`` or ``statistic``."""

    block: str
    label: str
    part: str
    cells: list[str]
    #: The p-value beside each cell, in a row of estimates.
    tests: list[str] | None = None


@dataclass(frozen=True)
class Style:
    """How the coefficients are written."""

    exponentiate: bool
    conf_int: bool
    digits: int | None
    stars: Mapping[str, float]
    stacked: bool

    def decimals(self, column: Column) -> int:
        """Return the decimals of all the coefficients of a column."""
        if self.digits is not None:
            return self.digits
        return decimals_for(row.std_error for row in column.coefficients)

    def cells(self, row: Coefficient, decimals: int) -> tuple[str, str]:
        """Write an estimate and its uncertainty."""
        if row.reference:
            return "ref.", ""
        if math.isnan(row.estimate):
            return "undetermined" if row.undetermined else "aliased", ""
        how = decimals, row.std_error, self.exponentiate and row.block not in NO_RATIOS
        estimate, below = estimate_text(row.estimate, *how), ""
        if self.conf_int:
            if not (math.isnan(row.conf_low) and math.isnan(row.conf_high)):
                low, high = estimate_text(row.conf_low, *how), estimate_text(row.conf_high, *how)
                below = f"[{low}, {high}]"
        elif not math.isnan(row.std_error):
            below = f"({number(row.std_error, decimals)})"
        estimate += stars_for(row.p_value, self.stars)
        return (estimate, below) if self.stacked else (f"{estimate} {below}".strip(), "")


def coefficient_rows(columns: Sequence[Column], style: Style) -> list[Row]:
    """Return a row for each coefficient of any model, with a term's levels kept together."""
    blocks: dict[str, dict[Any, dict[Any, tuple[Row, Row]]]] = {}
    count = len(columns)
    for i, column in enumerate(columns):
        seen: Counter[Any] = Counter()
        decimals = style.decimals(column)
        for row in column.coefficients:
            seen[row.block, row.name.identity] += 1
            key = row.name.identity, seen[row.block, row.name.identity]
            term = blocks.setdefault(row.block, {}).setdefault((row.place, row.name.term), {})
            if key not in term:
                term[key] = (
                    Row(row.block, row.name.label, "estimate", [""] * count, [""] * count),
                    Row(row.block, row.name.label, "uncertainty", [""] * count),
                )
                if row.reference:  # an earlier model, such as a table, may have had no such row
                    blocks[row.block][row.place, row.name.term] = {key: term[key], **term}
            above, below = term[key]
            above.cells[i], below.cells[i] = style.cells(row, decimals)
            above.tests[i] = p_text(row.p_value)  # type: ignore[index]
    random = blocks.get(RANDOM, {})
    for residual in [own for own in random if "Residual: sd__Observation" in own[1]]:
        random[residual] = random.pop(residual)  # after the factors that later models add
    ordered = sorted(blocks, key=lambda block: (block != "", block in (THRESHOLDS, *NO_RATIOS)))
    pairs = (
        pair
        for block in ordered
        # As chosen, or as in R: the intercept, then the main effects, then the interactions.
        for term in sorted(blocks[block], key=lambda term: (term[0], len(term[1] - INTERCEPT)))
        for pair in blocks[block][term].values()
    )
    return [row for pair in pairs for row in pair if any(row.cells)]


def _yes_or_no(label: str, columns: Sequence[Column], having: Sequence[bool]) -> Row:
    otherwise = ["No" if column.knows_terms else "" for column in columns]
    cells = ["Yes" if own else no for own, no in zip(having, otherwise, strict=True)]
    return Row(FIT, label, "statistic", cells)


def _factors(column: Column) -> set[str]:
    """Return the factors that a fit has effects of: absorbed, hidden or shown."""
    names = [*column.hidden, *(row.name for row in column.coefficients)]
    return set(column.absorbed).union(*(name.term for name in names if name.is_level))


def _effect_rows(columns: Sequence[Column], labels: Mapping[str, str]) -> list[Row]:
    titles: dict[str, str] = {}
    for column in columns:
        titles |= {name: labels.get(name, name) for name in column.absorbed}
        titles |= {min(name.term): name.title for name in column.hidden if name.is_level}
    having = list(map(_factors, columns)) if titles else []
    return [
        _yes_or_no(f"{title} effects", columns, [name in own for own in having])
        for name, title in titles.items()
    ]


def _strata_rows(columns: Sequence[Column], labels: Mapping[str, str]) -> list[Row]:
    names = dict.fromkeys(name for column in columns for name in column.strata)
    if "" in names:  # statsmodels keeps the strata and not their name
        return [_yes_or_no("Stratified", columns, [bool(own.strata) for own in columns])]
    return [
        _yes_or_no(
            f"Stratified by {labels.get(name, name)}",
            columns,
            [name in own.strata for own in columns],
        )
        for name in names
    ]


def control_rows(columns: Sequence[Column], labels: Mapping[str, str]) -> list[Row]:
    """Say which fits allow for each factor that has no rows, and for any other hidden terms."""
    rows = _effect_rows(columns, labels) + _strata_rows(columns, labels)
    others = [any(not name.is_level for name in column.hidden) for column in columns]
    if any(others):
        rows.append(_yes_or_no(labels.get(COVARIATES, COVARIATES), columns, others))
    return rows


def fact_cells(columns: Sequence[Column], name: str, labels: Mapping[str, str]) -> list[str]:
    """Return what each column says of its outcome, model or errors; "" if that is not known."""
    cells = [column.facts.get(name, "") for column in columns]
    if name == "Outcome":
        # A table knows the outcome as its formula spells it, and not which level is the event.
        spelling: dict[str, str] = {}
        cells = [spelling.setdefault(_without_spacing(cell), cell) for cell in cells]
        full = {cell.partition(" = ")[0]: cell for cell in set(cells) if " = " in cell}
        if len(set(cells) - {"", *full}) == 1:
            cells = [full.get(cell, cell) for cell in cells]
        cells = [_relabelled(cell, labels) for cell in cells]
    return [labels.get(cell, cell) for cell in cells]


def _without_spacing(outcome: str) -> str:
    variable, sign, level = outcome.partition(" = ")
    return re.sub(r" *([^\w ]) *", r"\1", variable.replace("`", "")) + sign + level


def _relabelled(outcome: str, labels: Mapping[str, str]) -> str:
    variable, sign, level = outcome.partition(" = ")
    return outcome if outcome in labels else labels.get(variable, variable) + sign + level


def description_rows(columns: Sequence[Column], labels: Mapping[str, str]) -> list[Row]:
    """Describe the models where they differ. The notes say what they share."""
    cells = {name: fact_cells(columns, name, labels) for name in FACTS}
    return [Row(FIT, n, "statistic", own) for n, own in cells.items() if len(set(own) - {""}) > 1]


def _shown(columns: Sequence[Column], statistics: Sequence[str]) -> list[str]:
    """Add the status, and the number of rows if weights make it differ from the observations."""
    names = [*statistics, "fit_status"]
    summaries = [row for column in columns for row in column.summaries.values() if "rows" in row]
    if "nobs" in names and any(row["rows"] != row["nobs"] for row in summaries):
        names.insert(names.index("nobs") + 1, "rows")
    return names


def statistic_rows(
    columns: Sequence[Column], statistics: Sequence[str], style: Style, labels: Mapping[str, str]
) -> list[Row]:
    """Return the rows of fit statistics; a one-vs-rest model has them for each level."""
    rows, digits = [], DECIMALS if style.digits is None else style.digits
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


def count_rows(columns: Sequence[Column], labels: Mapping[str, str]) -> list[Row]:
    """Return a row for the clusters, groups or imputed values of each variable that has some."""
    rows = []
    for key in dict.fromkeys(key for column in columns for key in column.counts):
        cells = [statistic("nobs", column.counts.get(key), 0) for column in columns]
        label = ": ".join(filter(None, [key[0], labels.get(key[1], key[1])]))
        rows.append(Row(FIT, label, "statistic", cells))
    return rows
