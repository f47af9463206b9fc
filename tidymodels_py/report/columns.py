"""Read models into the columns of a regression table: one for each fit."""

import itertools
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..adapters import Adapter
from ..arrays import Ints
from ..bootstrapping.result import Bootstrap
from ..captions import (
    UNDETERMINED,
    against_rest,
    coefficient_keys,
    each_result,
    fits_of,
    full_fit,
    has_components,
    has_designs,
    random_rows,
    split,
    value_text,
    versus,
    with_undetermined,
)
from ..errors import DataError, UnsupportedModelError
from ..fitting.fitted import BatchFits, FormulaFits
from ..verbs.glance import glance
from ..verbs.tidy import tidy
from .names import Name, Namer

THRESHOLDS, RANDOM = "Thresholds", "Random effects"
_COMPONENT = ".component"


class Coefficient(NamedTuple):
    """One row of `tidy`, placed in a block of the table."""

    block: str
    name: Name
    reference: bool
    undetermined: bool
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
    #: The factors whose effects were absorbed.
    absorbed: list[str] = field(default_factory=list)


def _facts(model: BatchFits, position: int) -> dict[str, str]:
    """Name the outcome, the kind of model and the covariance of one formula."""
    fitted = model.by_formula[position]
    outcome = fitted.design.outcome
    about = outcome.label
    if len(outcome.levels) == 2 and outcome.local is None and not against_rest(model):
        about += f" = {value_text(outcome.levels[1])}"
    kind = str(fitted.fits.model_type).replace(" model", "")
    kind = re.sub(",? with absorbed effects", "", kind)  # they have rows of their own
    errors = fitted.fits.cov_type if fitted.fits.model_type.has_information else ""
    return {"Outcome": about, "Model": kind, "Standard errors": errors}


def _sizes(fitted: FormulaFits, group: int) -> dict[str, float]:
    """Return a fit's observations, and its rows if weights count as frequencies, as in its BIC."""
    if not fitted.fits.model_type.predicts_levels or fitted.fits.failed[group]:
        return {}
    return {"nobs": fitted.fits.weight[group], "rows": fitted.design.sample.weighted.sizes[group]}


def _imputed(model: BatchFits, fitted: FormulaFits) -> dict[str, Ints]:
    """Count, for each predictor and group, the gaps that `impute` or `preprocess` filled."""
    estimator, table = fitted.estimator, model.data.table
    if estimator is None or (estimator.impute is None and estimator.preprocess is None):
        return {}
    names = list(fitted.design.encoder.predictors)
    if estimator.preprocess is None and isinstance(estimator.impute, Mapping):
        names = [name for name in names if name in map(str, estimator.impute)]
    gaps = {name: table.values(name).gaps for name in names}
    rows = fitted.design.sample.weighted
    return {name: rows.keeping(own).sizes for name, own in gaps.items() if own is not None}


def _with_references(model: Any) -> dict[str, bool]:
    """Ask for reference rows, unless the model has only a `tidy` method of the user's."""
    return {"reference_rows": True} if fits_of(model) else {}


def _coefficients(model: Any, options: Mapping[str, Any]) -> tuple[pd.DataFrame, dict[str, str]]:
    """Return `tidy` with reference rows, and a fact about its errors if they are not the fit's."""
    if not isinstance(model, Bootstrap):
        return tidy(model, **options, **_with_references(model)), {}
    drawn = tidy(model, **options)
    ratios = {"exponentiate": True} if "exponentiate" in options else {}
    table = tidy(model.model, **ratios, **_with_references(full_fit(model)))
    if "reference_row" in table:
        drawn.index = table.index[~table["reference_row"].isin([True])]
    table = table.assign(p_value=math.nan, **drawn[["std_error", "conf_low", "conf_high"]])
    return table, {"Standard errors": f"bootstrap of {model.times:,}"}


def read_columns(
    model: Any, options: Mapping[str, Any], namer: Namer
) -> tuple[list[Column], list[str]]:
    """Return a column for each fit of a model, and the formulas that their headings number."""
    table, errors = _coefficients(model, options)
    table = with_undetermined(table, model)
    keys = coefficient_keys(table)
    fits = split(table, keys)
    formulas = list(fits.keys["formula"].unique()) if "formula" in fits.keys else []
    if formulas:
        numbers = {formula: f"({i + 1})" for i, formula in enumerate(formulas)}
        fits.keys["formula"] = fits.keys["formula"].map(numbers)
    columns = [Column(name) for name in fits.names(titled=True)] or [Column("")]
    _add_summaries(columns, full_fit(model), len(keys), errors)
    table[_COMPONENT] = table["component"] if has_components(table) else None
    if (random := random_rows(table)) is not None:
        named = table["group"].astype(str) + ": " + table["term"].astype(str)
        table = table.assign(term=table["term"].mask(random, named), coef_type=table["effect"])
    for fit, row in zip(fits.codes, _records(table), strict=True):
        if not pd.isna(row.get("term")):
            columns[fit].coefficients.append(_placed(row, namer, columns[fit].versus))
    return columns, formulas


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    names = table.columns.tolist()
    return [dict(zip(names, row, strict=True)) for row in table.to_numpy(dtype=object).tolist()]


def _add_summaries(columns: list[Column], model: Any, keys: int, errors: dict[str, str]) -> None:
    """Give each column its `glance`, whose first `keys` columns name the fit, and its facts."""
    try:
        summary = glance(model)
    except (UnsupportedModelError, DataError):  # a type may have coefficients alone
        summary, keys = pd.DataFrame(index=range(len(columns))), 0
    which = range(len(summary)) if not keys else split(summary, summary.columns[:keys]).codes
    places = itertools.chain(_places(model), itertools.repeat((model, 0, 0, {})))
    for i, row, (fits, formula, group, imputed) in zip(
        which, _records(summary), places, strict=False
    ):
        column = columns[min(i, len(columns) - 1)]
        column.summaries[value_text(row["y_level"]) if "y_level" in row else ""] = row
        if isinstance(fits, Adapter):
            column.facts = fits.facts() | errors
        elif has_designs(fits):
            column.facts = _facts(fits, formula) | errors
            column.versus = versus(fits, formula, group)
            column.absorbed = [own.label for own in fits.by_formula[formula].design.parts.absorbed]
            column.imputed = {name: own[group] for name, own in imputed.items() if own[group]}
            row.update(_sizes(fits.by_formula[formula], group))


def _places(model: Any) -> Iterator[tuple[Any, int, int, dict[str, Ints]]]:
    """Yield for each row of `glance` its fits, formula and group, and their imputed counts."""
    for fits in each_result(model):
        if not has_designs(fits):
            yield fits, 0, 0, {}
            continue
        imputed = [_imputed(fits, fitted) for fitted in fits.by_formula]
        for group, formula in zip(*np.divmod(fits.positions, len(imputed)), strict=True):
            yield fits, formula, group, imputed[formula]


def _placed(row: dict[str, Any], namer: Namer, versus: str) -> Coefficient:
    """Give a row of `tidy` its label and its block: an outcome level, thresholds or variances."""
    name, block = namer(str(row["term"])), ""
    label = name.label
    if row.get("coef_type") == "scale":
        label, block = label.replace("|", " / ") if label.count("|") == 1 else label, THRESHOLDS
    elif row.get("coef_type") == "ran_pars":
        label = label.replace(": sd__", ": SD of ").replace(": cor__", ": correlation of ")
        block = RANDOM
    elif not pd.isna(row.get("y_level")):
        block = value_text(row["y_level"]) + versus
    elif not pd.isna(row[_COMPONENT]):
        block = row[_COMPONENT]
    numbers = (row.get(column, math.nan) for column in Coefficient._fields[4:])
    kinds = row.get("reference_row") is True, row[UNDETERMINED]
    return Coefficient(block, name._replace(label=label), *kinds, *numbers)
