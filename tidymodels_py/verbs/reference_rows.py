"""Split each coefficient into its variable and level, and add the baseline levels."""

import re
from typing import Any

import numpy as np

from ..arrays import Ints
from ..design.design import Design, Factor
from ..fitting.fitted import BatchFits
from ..fitting.result_index import TableRows
from ..tables.columns import Labels, taken


def _level(suffix: str, factor: Factor) -> str:
    """Return the level in ``[T.6]`` or ``[6]``; another contrast's column keeps its own name."""
    inner = suffix[1:-1] if suffix.startswith("[") else suffix.lstrip(".")
    return inner[2:] if inner.startswith("T.") and inner[2:] in factor.levels else inner


def _described(design: Design, factors: dict[str, Factor]) -> dict[str, tuple[str, str]]:
    """Return the variable and the level, or "", of each coefficient's name."""
    owner = np.full(len(design.names) + 1, -1)
    owner[design.slots] = design.term_of_column
    labels = "|".join(map(re.escape, sorted(factors, key=len, reverse=True)))
    within = re.compile(rf"(?:^|:)({labels})(\[.*?\]|\.\w+)(?=:|$)", re.DOTALL)
    found = {}
    for name, position in zip(design.names, owner.tolist(), strict=False):
        label = design.terms[position].label if position >= 0 else name
        if label in factors:
            by_formula = [(label, name[len(label) :])]
        else:
            by_formula = within.findall(name) if factors else []
        found[name] = label, ":".join(_level(suffix, factors[own]) for own, suffix in by_formula)
    return found


def _variables_and_baselines(
    model: BatchFits, section: TableRows, formula: Ints
) -> tuple[Ints, list[str]]:
    """Return each row's variable and level, and its baseline's term and level, as coded texts."""
    term, texts = section.columns["term"], {"": -1}

    def code(text: str) -> int:
        return texts.setdefault(text, len(texts) - 1)

    facts = np.full((4, len(formula)), -1)
    starts = np.flatnonzero(np.diff(formula, prepend=-1)).tolist()
    for start, stop in zip(starts, [*starts[1:], len(formula)], strict=False):
        design = model.by_formula[formula[start]].design
        factors = design.encoder.factors
        described, own, group = _described(design, factors), facts[:, start:stop], section.group
        distinct, which = np.unique(term.codes[start:stop], return_inverse=True)
        names = [term.values[i] if i >= 0 else "" for i in distinct.tolist()]
        pairs = [[code(text) for text in described.get(name, (name, ""))] for name in names]
        own[:2] = np.array(pairs)[which].T
        for label, (levels, baseline, _) in factors.items():
            if baseline is not None:
                rows = np.flatnonzero(own[0] == code(label))
                bases, which = np.unique(baseline, return_inverse=True)
                pairs = [
                    [code(f"{label}[T.{levels[i]}]"), code(levels[i])] for i in bases if i >= 0
                ]
                lookup = np.array([[-1, -1]] * (len(bases) - len(pairs)) + pairs)[which]
                own[2:, rows] = lookup[group[start + rows] * (len(baseline) > 1)].T
    return facts, list(texts)[1:]


def with_reference_rows(model: BatchFits, section: TableRows) -> TableRows:
    """Add ``variable`` and ``level``, and a row of estimate 0 before each factor's contrasts."""
    term, formula = section.columns["term"], np.broadcast_to(section.formula, section.group.shape)
    facts, known = _variables_and_baselines(model, section, formula)
    runs = [formula, section.group, facts[0]]
    runs += [section.columns["y_level"].codes] if "y_level" in section.columns else []
    first = (np.diff(runs, prepend=-2) != 0).any(axis=0) & (facts[2] >= 0)
    rows = np.repeat(np.arange(len(formula)), 1 + first)
    added = np.diff(rows, append=-1) == 0
    variable, level, base_name, base_level = (fact[rows] for fact in facts)
    columns: dict[str, Any] = {}
    for name, column in section.columns.items():
        columns[name] = column = taken(column, rows)
        if name == "term":
            codes = np.where(added, base_name + len(term.values), term.codes[rows])
            columns["term"] = Labels(codes, [*term.values, *known])
            columns["variable"] = Labels(variable, known)
            columns["level"] = Labels(np.where(added, base_level, level), known)
            columns["reference_row"] = added
        elif not isinstance(column, Labels):
            column[added] = 0 if name == "estimate" else np.nan
    return TableRows(formula[rows], section.group[rows], columns)
