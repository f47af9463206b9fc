"""Read models and tables into the rows that a forest or a volcano plot draws."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Ints
from ..captions import (
    check_known,
    checked_labels,
    coefficient_keys,
    has_components,
    row_name,
    split,
)
from ..display.models import (
    UNDETERMINED,
    full_fit,
    has_designs,
    versus,
    with_status,
    with_undetermined,
)
from ..display.ratios import as_logarithms, has_level, interval_ends, shows_ratios
from ..display.screens import screen_of
from ..display.sources import Source, ratio_name, read_sources
from ..display.terms import AUXILIARY, Choice, Terms
from ..errors import ArgumentError, DataError
from ..fitting.kept_estimates import KeptEstimates
from ..tables.columns import free_name
from ..tables.roles import WINDOW, roles_of
from ..verbs.tidy import tidy
from .inputs import status_note

#: Added columns: a row's place among the chosen terms, or -1; and whether it is no slope.
_PLACE, _CONSTANT = ".place", ".constant"
TWO_ERRORS = "± 2 standard errors"


@dataclass
class CoefficientRows:
    """Some sources as one table, on the scale of the link, whose ``term`` holds labels."""

    table: pd.DataFrame
    #: The positions of the rows to draw, in order.
    chosen: Ints
    ratios: bool
    #: What the estimates are called, and their intervals.
    what: str
    interval: str
    is_screen: bool
    notes: list[str]
    #: The column that says where each fit's window ends, in a list that is empty without windows.
    order: list[Any]


def common_baseline(model: Any) -> str:
    """Say what the outcome levels are compared with, if that is the same in every fit."""
    if not has_designs(model):
        return ""
    found = {
        versus(fitted, group)
        for fitted in model.by_formula
        for group in range(fitted.design.sample.groups.count)
    } - {""}
    return found.pop() if len(found) == 1 else ""


def _judged_by_limits(table: pd.DataFrame) -> pd.DataFrame:
    """Without designs, an undetermined term is told from an aliased one by having limits."""
    ends = interval_ends(table)
    has_limits = False if ends is None else ~np.isnan(ends).all(axis=0)
    return table.assign(**{UNDETERMINED: table["estimate"].isna() & has_limits})


def _table(model: Any, options: Mapping[str, Any]) -> pd.DataFrame:
    """Return a model's `tidy`, with its status and with what its levels are compared with."""
    if isinstance(model, pd.DataFrame):
        return _judged_by_limits(as_logarithms(model))
    table = tidy(model, **options)
    if isinstance(model, KeptEstimates):
        table = _judged_by_limits(table)
    else:
        table, model = with_undetermined(table, model), full_fit(model)
        table = with_status(table, model)
    if "y_level" in table and (against := common_baseline(model)):
        table["y_level"] = table["y_level"].astype(str) + against
    return table


def _with_intervals(table: pd.DataFrame, given: bool, level: float) -> tuple[pd.DataFrame, str]:
    """Name a table's intervals. One that has none gets two standard errors on each side."""
    if interval_ends(table) is not None:
        known = not given or has_level(table, level, ratios=False)
        return table, f"{100 * level:g}% interval" if known else "confidence interval"
    if "std_error" not in table:
        return table, ""
    estimate, margin = table["estimate"], 2 * table["std_error"]
    return table.assign(conf_low=estimate - margin, conf_high=estimate + margin), TWO_ERRORS


@dataclass
class _Reader:
    choice: Choice
    labels: Mapping[str, str]
    screen: bool | None
    ratios: bool
    #: The label of each term, which is the same in every source and unlike any other term's.
    texts: dict[frozenset[str], str] = field(default_factory=dict)
    taken: set[str] = field(default_factory=set)
    keys: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
    is_screen: bool = False

    def _texts(self, terms: Terms) -> list[str]:
        for name in terms.names:
            if name.identity not in self.texts:
                self.texts[name.identity] = text = free_name(name.label, " ", self.taken)
                self.taken.add(text)
        return [self.texts[name.identity] for name in terms.names]

    def labelled(self, source: Source, table: pd.DataFrame) -> pd.DataFrame:
        """Label a source's terms and place them; of a screen, keep each fit's own."""
        terms, keys = Terms.read(table, source.designs, self.labels), coefficient_keys(table)
        self.keys |= terms.keys
        left_out = terms.random | (terms.auxiliary & self.ratios)
        places = np.where(left_out, -1, self.choice.places(terms))
        screen = screen_of(source, table, terms, places >= 0, self.screen)
        if screen is not None:
            self.is_screen = True
            self.notes += [status_note(table), _screen_note(source.name, terms, screen.own)]
        table = table.rename(columns={row_name(table): "term"})
        if has_components(table):  # each equation gets a panel, as each outcome level does
            equation = table["component"].astype(object).mask(terms.auxiliary, AUXILIARY)
            table = table.assign(y_level=table.get("y_level", equation))
        codes, texts = pd.factorize(np.array(self._texts(terms), dtype=object))
        added = {"term": pd.Categorical.from_codes(terms.of_rows(codes, -1), texts), _PLACE: places}
        table = table.assign(**added, **{_CONSTANT: terms.constant})
        table = table.drop(columns="contrast", errors="ignore")
        if screen is None:
            return table
        return table[screen.own].drop(columns=[key for key in keys if key not in screen.keys])


def _screen_note(name: str, terms: Terms, own: Any) -> str:
    shared = np.unique(terms.codes[terms.slopes & ~own]).tolist()
    titles = list(dict.fromkeys(terms.names[code].title for code in shared))
    named = ", ".join(titles) if len(titles) <= 4 else f"{len(titles):,} terms"
    note = "Each variable has a model of its own" + (f", adjusted for {named}." if titles else ".")
    return f"{name}: {note}" if name else note


def _stacked(sources: Sequence[Source], tables: list[pd.DataFrame]) -> pd.DataFrame:
    """Join the tables under their names. Keys that not all of them have become part of those."""
    if len(sources) == 1 and not sources[0].name:
        return tables[0]
    keys = [coefficient_keys(table) for table in tables]
    common = [key for key in keys[0] if key != "name" and all(key in own for own in keys)]
    named = []
    for source, table, own in zip(sources, tables, keys, strict=True):
        others = [key for key in own if key not in common]
        fits = split(table, others)
        names = [", ".join(filter(None, [source.name, text])) for text in fits.names(True)]
        table = table.drop(columns=others)
        if "y_level" not in table and any("y_level" in other for other in tables):
            table = table.assign(y_level="")
        table.insert(0, "name", np.array(names, dtype=object)[fits.codes])
        named.append(table)
    return pd.concat(named, ignore_index=True)


def _chosen(table: pd.DataFrame, with_constants: bool) -> Ints:
    """Return the positions of the rows to draw. A model of constants alone shows those."""
    place = table[_PLACE].to_numpy()
    slopes = (place >= 0) & ~table[_CONSTANT].to_numpy()
    rows = np.flatnonzero(slopes if slopes.any() and not with_constants else place >= 0)
    if not len(rows):
        raise ArgumentError("There is nothing to plot: terms and drop leave no term.")
    return rows[np.argsort(place[rows], kind="stable")]


def read_rows(
    models: Any,
    function: str,
    options: Mapping[str, Any],
    *,
    exponentiate: bool,
    choice: Choice,
    intercept: bool,
    labels: Any,
    screen: bool | None,
) -> CoefficientRows:
    """Read what the public `function` was given. `options` are those of `tidy`."""
    level = options.get("conf_level", 0.95)
    sources = read_sources(models, function, level)
    ratios = shows_ratios(sources, exponentiate)
    reader = _Reader(choice, checked_labels(labels), screen, ratios)
    tables, intervals, orders = [], [], []
    for source in sources:
        table = source.joined([_table(model, options) for model in source.models])
        orders.append([name for name, role in roles_of(table).items() if role == WINDOW])
        table, interval = _with_intervals(table, source.is_table, level)
        tables.append(reader.labelled(source, table))
        intervals.append(interval)
    table = _stacked(sources, tables)
    if not table["term"].notna().any():
        raise DataError("There is nothing to plot: no row of the table has a 'term'.")
    choice.check(own.label for s in sources for d in s.designs for own in d.parts.absorbed)
    check_known("labels", reader.labels, {*reader.keys, *_subgroups(table)})
    chosen = _chosen(table, intercept or choice.terms is not None)
    if "confidence interval" in intervals:
        intervals = [own for own in intervals if not own[:1].isdigit()]
    return CoefficientRows(
        table.drop(columns=[_PLACE, _CONSTANT]),
        chosen,
        ratios,
        ratio_name(sources) if ratios else "Estimate",
        ", or ".join(filter(None, dict.fromkeys(intervals))),
        reader.is_screen,
        reader.notes,
        orders[0] if all(own == orders[0] for own in orders) else [],
    )


def _subgroups(table: pd.DataFrame) -> list[Any]:
    """Return the columns and levels that the table of `subgroups` divides its rows by."""
    return table[["subgroup", "level"]].to_numpy().ravel().tolist() if is_subgroups(table) else []


def is_subgroups(table: pd.DataFrame) -> bool:
    """Return whether a table is that of `subgroups`."""
    return {"subgroup", "level"} <= set(coefficient_keys(table))
