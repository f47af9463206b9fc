"""The lines and columns of the forests that sum studies or subgroups up."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..captions import key_columns, row_name, split, value_text
from ..display.numbers import p_text, statistic
from ..display.ratios import holds_ratios, interval_ends
from ..pooling.estimates import ESTIMANDS
from ..pooling.meta_analysis import MetaAnalysis
from ..stats.distributions import critical_value
from .forest import Beside, Lines
from .inputs import repeats

#: The columns that `meta_table` adds.
STUDY, POOLED, SPREAD = "name", ".pooled", ".spread"


def _study_names(rows: pd.DataFrame, keys: list[Any]) -> Any:
    """Name the rows of each pool by their other labels, or else by their index."""
    labels = [name for name in key_columns(rows, ["estimate", "std_error"]) if name not in keys]
    if not labels:  # such as a name that stands after the numbers
        labels = [name for name in rows if name not in keys and rows[name].dtype.kind == "O"][:1]
    studies = split(rows, labels)
    if studies.size < 2 or repeats(studies, split(rows, keys)):
        return [f"Row {value_text(label)}" for label in rows.index]
    numbered = studies.keys.select_dtypes("number").shape[1] > 0
    return np.array(studies.names(titled=numbered))[studies.codes]


def meta_table(meta: MetaAnalysis, conf_level: float) -> pd.DataFrame:
    """Return the studies and then the pools, as one tidy table with intervals."""
    rows, pools = meta.augment(), meta.tidy(conf_int=True, conf_level=conf_level)
    if interval_ends(rows) is None:
        margin = critical_value(conf_level) * np.outer([-1, 1], rows["std_error"].astype(float))
        estimate = rows["estimate"].to_numpy(float)
        ends = estimate * np.exp(margin) if holds_ratios(pools) else estimate + margin
        rows = rows.assign(conf_low=ends[0], conf_high=ends[1])
    studies, ratio_name = _study_names(rows, meta.keys), rows.attrs.get("ratio_name", "")
    spread = [f"I² = {share:.0%}" if share >= 0 else "" for share in meta.glance()["i_squared"]]
    rows, pools = (own.rename(columns={STUDY: "model"}) for own in (rows, pools))
    later = (*ESTIMANDS, "group") if "effect" in pools else ESTIMANDS
    front = [STUDY, *(key for key in pools.columns[: len(meta.keys)] if key not in later)]
    pools = pools.assign(**{STUDY: "Pooled", POOLED: True, SPREAD: spread})
    rows = rows.filter([*pools.columns, "reference_row", "fit_status", ".weight"])
    table = pd.concat([rows.assign(**{STUDY: studies, POOLED: False}), pools], ignore_index=True)
    if row_name(table) not in table:
        table.insert(len(meta.keys), "term", "")
    table.attrs = {"ratio_name": ratio_name}
    return table[[*front, *table.columns.drop(front)]]


def meta_columns(table: pd.DataFrame) -> list[Beside]:
    """Return each study's share in the pooled estimate, and beside that the heterogeneity."""
    pairs = zip(table[".weight"], table[SPREAD], table[POOLED], strict=True)
    texts = [text if pooled else "" if pd.isna(w) else f"{w:.1%}" for w, text, pooled in pairs]
    return [Beside("Weight", texts)]


def subgroup_lines(table: pd.DataFrame, labels: Mapping[Any, str]) -> Lines:
    """Return a line for each level of the table of `subgroups`, under one for its column."""
    cells, names, headings = split(table, ["subgroup", "level"]), list[str](), list[int]()
    first = table[["subgroup", "level"]].take(np.unique(cells.codes, return_index=True)[1])
    columns: dict[Any, list[tuple[int, Any]]] = {}
    for cell, (column, level) in enumerate(first.to_numpy().tolist()):
        columns.setdefault(column, []).append((cell, level))
    line = np.zeros(cells.size, dtype=np.intp)
    for column, levels in columns.items():
        headings.append(len(names))
        if (column, levels[0][1]) != ("All", "All"):
            names.append(labels.get(column, value_text(column)))
        for cell, level in levels:
            line[cell] = len(names)
            names.append(labels.get(level, value_text(level)))
    return Lines(line[cells.codes], names, headings)


def subgroup_columns(table: pd.DataFrame, lines: Lines, fits: Any) -> tuple[list[Beside], ...]:
    """Return the counts, which stand before the estimates, and the tests, which stand after."""
    counts, tests = [], []
    if "nobs" in table:
        names = [name for name in ("nevent", "nobs") if name in table]
        rows = table[names].to_numpy(dtype=float, na_value=np.nan).round().tolist()
        texts = [" / ".join(filter(None, (statistic("nobs", n, 0) for n in row))) for row in rows]
        counts.append(Beside("Events / n" if "nevent" in table else "n", texts))
    if "p_interaction" in table:
        above = np.array(lines.headings)[np.searchsorted(lines.headings, lines.codes, "right") - 1]
        again = pd.DataFrame({"line": above, "fit": fits}).duplicated().to_numpy()
        values = np.where(again, np.nan, table["p_interaction"].to_numpy(float, na_value=np.nan))
        tests.append(Beside("p for\ninteraction", list(map(p_text, values)), above))
    return counts, tests
