"""A column of a regression table, and what it says of its fit besides the coefficients."""

import itertools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..adapters import Adapter
from ..arrays import Array, Ints
from ..bootstrapping.result import Bootstrap
from ..captions import split, value_text
from ..covariance.sandwich import Sandwich
from ..design.parts import Grouping
from ..display.models import each_result, full_fit, has_designs, versus
from ..display.names import Name
from ..errors import DataError, UnsupportedModelError, held_warnings
from ..fitting.fitted import BatchFits, FormulaFits
from ..formula.tokens import outcome_text
from ..pooling.estimates import statuses
from ..verbs.glance import glance

CLUSTERS, GROUPS, IMPUTED = "Clusters", "Groups", "Imputed values"
OWN_LEVEL = "The intervals are as given, at their own level."
#: The columns of a tidy table that describe a fit and not one of its terms.
_OF_A_FIT = ("nobs", "nevent", "n_imputations", "fit_status", "fit_message")


class Coefficient(NamedTuple):
    """One row of `tidy`, placed in a block of the table, at a `place` among the chosen terms."""

    block: str
    name: Name
    place: int
    reference: bool
    undetermined: bool
    estimate: float
    std_error: float
    p_value: float
    conf_low: float
    conf_high: float


@dataclass
class Column:
    """One fit, or a screen. A one-vs-rest model is one, with a row of `glance` for each level."""

    heading: str
    #: What kind of model it is: its outcome, family and standard errors.
    facts: dict[str, str] = field(default_factory=dict)
    versus: str = ""
    coefficients: list[Coefficient] = field(default_factory=list)
    #: A coefficient of each term that is in the model and not in the table.
    hidden: list[Name] = field(default_factory=list)
    summaries: dict[str, dict[str, Any]] = field(default_factory=dict)
    #: How many clusters, groups or imputed values it has, by that word and the variable.
    counts: dict[tuple[str, str], Any] = field(default_factory=dict)
    #: The factors whose effects were absorbed, and those that have a baseline hazard each.
    absorbed: list[str] = field(default_factory=list)
    strata: list[str] = field(default_factory=list)
    #: Whether all its terms are known. A table need not list what its model allowed for.
    knows_terms: bool = True
    #: What a reader must know of this column alone.
    remarks: list[str] = field(default_factory=list)


class _Formula:
    """What the fits of one formula say of themselves, worked out once for all its groups."""

    def __init__(self, model: BatchFits, fitted: FormulaFits) -> None:
        self.fitted = fitted
        self.rows, self.outcome = fitted.design.sample.weighted, fitted.design.outcome
        self.events = fitted.design.events
        covariance = getattr(fitted.estimator.covariance, "sandwich", fitted.estimator.covariance)
        self.sandwich = covariance if isinstance(covariance, Sandwich) else Sandwich()
        self.facts, self.sizes = self._facts(), self._sizes()
        self.counts = self._levels() | _imputed(model, fitted)

    def _facts(self) -> dict[str, str]:
        """Name the outcome, the kind of model and the covariance."""
        about, fits = self.outcome.label, self.fitted.fits
        if self.events is not None and not self.fitted.estimator.model_type.splits_levels:
            about += f" = {value_text(self.outcome.levels[1])}"
        kind = str(fits.model_type).replace(" model", "")
        kind = re.sub(",? with absorbed effects", "", kind)  # they have rows of their own
        errors = fits.cov_type if fits.model_type.has_information else ""
        if self.sandwich.lags is not None:
            errors = f"Newey-West, lag {self.sandwich.lags}"
        return {"Outcome": about, "Model": kind, "Standard errors": errors}

    def _sizes(self) -> dict[str, Array]:
        """Count events; and rows, if weights count as frequencies, as they do in the BIC."""
        sizes: dict[str, Array] = {}
        if self.events is not None:
            sizes["nevent"] = self.events
        if self.fitted.fits.model_type.predicts_levels:
            sizes |= {"nobs": self.fitted.fits.weight, "rows": self.rows.sizes}
        return sizes

    def _levels(self) -> dict[tuple[str, str], Ints]:
        """Count each group's clusters, and the levels that its random effects vary over."""
        design = self.fitted.design
        factors = {(GROUPS, own.grouping.label): own.grouping for own in design.parts.random}
        for way, coded in zip(self.sandwich.ways, self.sandwich.clusters(design), strict=True):
            factors[CLUSTERS, way if isinstance(way, str) else ""] = Grouping.crossing("", [coded])
        return {
            key: np.bincount(factor.within(self.rows).group, minlength=self.rows.count)
            for key, factor in factors.items()
        }

    def describe(self, column: Column, summary: dict[str, Any], group: int) -> None:
        """Fill in the column, and the row of `glance`, of one group's fit."""
        parts = self.fitted.design.parts
        column.facts, column.versus = dict(self.facts), versus(self.fitted, group)
        column.absorbed = [factor.label for factor in parts.absorbed]
        column.strata = [] if parts.strata is None else [", ".join(parts.strata.columns)]
        if not self.fitted.fits.failed[group]:
            column.counts = {key: own[group] for key, own in self.counts.items() if own[group]}
            summary.update({name: own[group] for name, own in self.sizes.items()})


def _imputed(model: BatchFits, fitted: FormulaFits) -> dict[tuple[str, str], Ints]:
    """Count, for each predictor and group, the gaps that `impute` or `preprocess` filled."""
    estimator, table = fitted.estimator, model.data.table
    if estimator.impute is None and estimator.preprocess is None:
        return {}
    names = list(fitted.design.encoder.predictors)
    if estimator.preprocess is None and isinstance(estimator.impute, Mapping):
        names = [name for name in names if name in map(str, estimator.impute)]
    gaps = {name: table.values(name).gaps for name in names}
    rows = fitted.design.sample.weighted
    return {(IMPUTED, n): rows.keeping(own).sizes for n, own in gaps.items() if own is not None}


def _places(model: Any) -> Iterator[tuple[_Formula | Adapter | None, int]]:
    """Yield for each row of `glance` what describes its fit, and its group."""
    for fits in each_result(model):
        if has_designs(fits):
            formulas = [_Formula(fits, fitted) for fitted in fits.by_formula]
            for group, formula in zip(*np.divmod(fits.positions, len(formulas)), strict=True):
                yield formulas[formula], group
        elif isinstance(fits, Adapter):
            yield from ((member, 0) for member in fits.members())
        else:
            yield None, 0


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Return a table's rows as dicts."""
    names = table.columns.tolist()
    return [dict(zip(names, row, strict=True)) for row in table.to_numpy(dtype=object).tolist()]


def _glance(model: Any, quietly: bool) -> pd.DataFrame:
    if not quietly:
        return glance(model)
    with held_warnings():  # of AICs that do not compare, which a screen does not show
        return glance(model)


def describe_fits(columns: list[Column], model: Any, keys: int, in_screen: bool) -> None:
    """Give each column its `glance`, whose first `keys` columns name the fit, and its facts."""
    full = full_fit(model)
    try:
        summary = _glance(full, in_screen)
    except (UnsupportedModelError, DataError):  # a type may have coefficients alone
        summary, keys = pd.DataFrame(index=range(len(columns))), 0
    which = range(len(summary)) if not keys else split(summary, summary.columns[:keys]).codes
    last = full if isinstance(full, Adapter) else None
    places = itertools.chain(_places(full), itertools.repeat((last, 0)))
    for i, row, (about, group) in zip(which, records(summary), places, strict=False):
        column = columns[min(i, len(columns) - 1)]
        column.summaries["" if pd.isna(row.get("y_level")) else value_text(row["y_level"])] = row
        if isinstance(about, Adapter):
            column.facts, column.absorbed = dict(about.facts()), about.absorbed()
            column.counts = {(CLUSTERS, name): count for name, count in about.clusters().items()}
        elif about is not None:
            about.describe(column, row, group)
        if isinstance(model, Bootstrap):
            drawn = "" if model.scheme == "rows" else f", drawing {model.scheme}"
            column.facts["Standard errors"] = f"bootstrap of {model.times:,}{drawn}"


def describe_table(columns: list[Column], table: pd.DataFrame, fit: Ints) -> None:
    """Give each column what the rows of a tidy table say of their fit, by its gravest row."""
    order = np.lexsort((-statuses(table), fit))
    first = table.take(order[np.diff(fit[order], prepend=-1) > 0])
    for column, row in zip(columns, records(first), strict=False):
        column.knows_terms = False
        column.summaries[""] = {name: row[name] for name in _OF_A_FIT if name in row}
        column.facts = {"Outcome": own} if (own := outcome_text(row.get("formula"))) else {}
        if pd.notna(times := row.get("n_imputations")):
            column.remarks.append(f"Pooled over {times:,.0f} imputations by Rubin's rules.")
        if "p_adjusted" in row:
            column.remarks.append("Any p-values and stars are adjusted for multiple tests.")
