"""Join the columns of a screen's fits into one."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import pandas as pd

from ..display.numbers import statistic
from .facts import Column

#: The statistics that the fits of a screen show together, as a range.
_SIZES = ("nobs", "nevent", "n_imputations")
_MOST_REASONS = 3


def _span(values: Iterable[Any]) -> str:
    """Write the one value of some counts, or their range."""
    known = [float(value) for value in values if isinstance(value, Real) and pd.notna(value)]
    ends = [min(known), max(known)] if known else []
    return " to ".join(dict.fromkeys(statistic("nobs", end, 1) for end in ends))


def _distinct(fits: Sequence[Column], attribute: str) -> list[Any]:
    """Return what any fit has in one of its lists, or among the keys of one of its dicts."""
    return list(dict.fromkeys(item for own in fits for item in getattr(own, attribute)))


def _sizes(rows: Sequence[dict[str, Any]]) -> dict[str, str]:
    sizes = {name: _span(row.get(name) for row in rows) for name in _SIZES}
    return {name: text for name, text in sizes.items() if text}


def _troubles(members: Mapping[str, Column]) -> dict[str, str]:
    """Count the fits that are not ok, and give the first reasons."""
    rows = ((formula, row) for formula, own in members.items() for row in own.summaries.values())
    bad = [(formula, row) for formula, row in rows if row.get("fit_status", "ok") != "ok"]
    counts = Counter(row["fit_status"] for _, row in bad)
    status = ", ".join(f"{name} in {count:,}" for name, count in counts.items())
    reasons = (f"{formula}: {row.get('fit_message', '')}" for formula, row in bad[:_MOST_REASONS])
    return {"fit_status": status or "ok", "fit_message": " ".join(reasons)}


def merged(members: Mapping[str, Column]) -> Column:
    """Return the fits of a screen, given by their formulas, as one column."""
    fits = list(members.values())
    column = Column("", coefficients=[row for own in fits for row in own.coefficients])
    for name in _distinct(fits, "facts"):
        said = dict.fromkeys(own.facts.get(name) for own in fits)
        column.facts[name] = "; ".join(filter(None, said))
    for key in _distinct(fits, "counts"):
        column.counts[key] = _span(own.counts.get(key) for own in fits)
    for level in _distinct(fits, "summaries"):
        column.summaries[level] = _sizes([own.summaries.get(level, {}) for own in fits])
    column.summaries.setdefault("", {}).update(_troubles(members))
    column.hidden = list({name.term: name for name in _distinct(fits, "hidden")}.values())
    column.absorbed, column.strata = _distinct(fits, "absorbed"), _distinct(fits, "strata")
    column.knows_terms = all(own.knows_terms for own in fits)
    column.remarks = ["Each variable has a model of its own.", *_distinct(fits, "remarks")]
    return column
