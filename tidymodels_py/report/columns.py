"""Read models into the columns of a regression table: one for each fit."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd

from ..arrays import Ints
from ..captions import (
    against_rest,
    coefficient_keys,
    full_fit,
    has_parts,
    random_rows,
    split,
    value_text,
    versus,
)
from ..model import Model, Part
from ..resampling.bootstrapped import Bootstrap
from ..verbs.glance import glance
from ..verbs.tidy import tidy
from .names import Name, Namer

THRESHOLDS, RANDOM = "Thresholds", "Random effects"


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
    #: How many values of each predictor were filled in.
    imputed: dict[str, int] = field(default_factory=dict)


def _facts(model: Model, position: int) -> dict[str, str]:
    part = model.parts[position]
    outcome = part.design.outcome
    about = outcome.label
    if len(outcome.levels) == 2 and outcome.local is None and not against_rest(model):
        about += f" = {value_text(outcome.levels[1])}"
    kind, errors = str(part.fits.family).replace(" model", ""), part.fits.cov_type
    if errors == type(getattr(model.source, "model", None)).__name__:
        # A further statsmodels type, with its own estimator and covariance.
        kind, errors = errors if part.fits.family.kind == "linear" else f"{kind} ({errors})", ""
    return {"Outcome": about, "Model": kind, "Standard errors": errors}


def _sizes(part: Part, group: int) -> dict[str, float]:
    """Return a fit's observations, and its rows if weights count as frequencies, as in its BIC."""
    if not part.fits.family.has_classes or part.fits.failed[group]:
        return {}
    return {"nobs": part.fits.weight[group], "rows": part.design.sample.weighted.sizes[group]}


def _imputed(model: Model, part: Part) -> dict[str, Ints]:
    """Count, for each predictor and group, the gaps that `impute` or `preprocess` filled."""
    spec, table = part.spec, model.data.table
    if spec is None or (spec.impute is None and spec.preprocess is None):
        return {}
    names = list(part.design.encoder.predictors)
    if spec.preprocess is None and isinstance(spec.impute, Mapping):
        names = [name for name in names if name in map(str, spec.impute)]
    gaps = {name: table.values(name).gaps for name in names}
    rows = part.design.sample.weighted
    return {name: rows.keeping(own).sizes for name, own in gaps.items() if own is not None}


def _coefficients(model: Any, options: Mapping[str, Any]) -> tuple[pd.DataFrame, dict[str, str]]:
    """Return `tidy` with reference rows, and a fact about its errors if they are not the fit's."""
    if not isinstance(model, Bootstrap):
        return tidy(model, **options, **({"reference_rows": True} if has_parts(model) else {})), {}
    drawn = tidy(model, **options)
    table = tidy(model.model, exponentiate="exponentiate" in options, reference_rows=True)
    drawn.index = table.index[~table["reference_row"].isin([True])]
    table = table.assign(p_value=math.nan, **drawn[["std_error", "conf_low", "conf_high"]])
    return table, {"Standard errors": f"bootstrap of {model.times:,}"}


def read_columns(
    model: Any, options: Mapping[str, Any], namer: Namer
) -> tuple[list[Column], list[str]]:
    """Return a column for each fit of a model, and the formulas that their headings number."""
    table, errors = _coefficients(model, options)
    ours = has_parts(model := full_fit(model))
    keys = coefficient_keys(table)
    fits = split(table, keys)
    formulas = list(fits.keys["formula"].unique()) if "formula" in fits.keys else []
    if formulas:
        numbers = {formula: f"({i + 1})" for i, formula in enumerate(formulas)}
        fits.keys["formula"] = fits.keys["formula"].map(numbers)
    columns = [Column(name) for name in fits.names(titled=True)] or [Column("")]

    if ours or glance.dispatch(type(model)) is not glance.dispatch(object):
        summary = glance(model)
        names = summary.columns.tolist()
        which = split(summary, names[: len(keys)]).codes
        imputed = [_imputed(model, part) for part in model.parts] if ours else []
        for i, cells in enumerate(summary.to_numpy(dtype=object)):
            column, row = columns[which[i]], dict(zip(names, cells, strict=True))
            column.summaries[value_text(row["y_level"]) if "y_level" in row else ""] = row
            if ours:
                group, position = divmod(i, len(model.parts))
                column.facts = _facts(model, position) | errors
                column.versus = versus(model, position, group)
                column.imputed = {n: c[group] for n, c in imputed[position].items() if c[group]}
                row.update(_sizes(model.parts[position], group))

    if (random := random_rows(table)) is not None:
        named = table["group"].astype(str) + ": " + table["term"].astype(str)
        table = table.assign(term=table["term"].mask(random, named), coef_type=table["effect"])

    found = dict(zip(table.columns.tolist(), table.to_numpy(dtype=object).T.tolist(), strict=True))

    def listed(name: str, missing: Any) -> list[Any]:
        return found.get(name, [missing] * len(table))

    values = zip(*(listed(name, math.nan) for name in Coefficient._fields[3:]), strict=True)
    labels = (listed(name, None) for name in ("term", "y_level", "coef_type", "reference_row"))
    for fit, term, level, kind, reference, row in zip(fits.codes, *labels, values, strict=True):
        if pd.isna(term):
            continue
        name, block = namer(str(term)), ""
        if kind == "scale":
            label = name.label.replace("|", " / ") if name.label.count("|") == 1 else name.label
            name, block = name._replace(label=label), THRESHOLDS
        elif kind == "ran_pars":
            label = name.label.replace(": sd__", ": SD of ").replace(": cor__", ": correlation of ")
            name, block = name._replace(label=label), RANDOM
        elif not pd.isna(level):
            block = value_text(level) + columns[fit].versus
        columns[fit].coefficients.append(Coefficient(block, name, reference is True, *row))
    return columns, formulas
