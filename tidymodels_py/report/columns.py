"""Read models into the columns of a regression table: one for each fit, or for each screen."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Bools, Ints
from ..bootstrapping.result import Bootstrap
from ..captions import Split, coefficient_keys, has_components, split, value_text
from ..display.models import UNDETERMINED, fits_of, full_fit, with_undetermined
from ..display.ratios import as_ratios, has_level, interval_ends
from ..display.screens import screen_of
from ..display.sources import Source
from ..display.terms import AUXILIARY, Choice, Terms
from ..errors import ArgumentError
from ..verbs.tidy import tidy
from .facts import OWN_LEVEL, Coefficient, Column, describe_fits, describe_table
from .merging import merged

THRESHOLDS, RANDOM = "Thresholds", "Random effects"
#: The blocks that are never exponentiated.
NO_RATIOS = (RANDOM, AUXILIARY)


def _with_references(model: Any) -> dict[str, bool]:
    """Ask for reference rows, unless the model has only a `tidy` method of the user's."""
    return {"reference_rows": True} if fits_of(model) else {}


def _coefficients(model: Any, options: Mapping[str, Any]) -> pd.DataFrame:
    """Return `tidy` with reference rows; a bootstrap has its own errors, and no tests."""
    if isinstance(model, pd.DataFrame):
        return _given(model, options)
    if not isinstance(model, Bootstrap):
        return with_undetermined(tidy(model, **options, **_with_references(model)), model)
    drawn = tidy(model, **options)
    ratios = {"exponentiate": True} if "exponentiate" in options else {}
    table = tidy(model.model, **ratios, **_with_references(full_fit(model)))
    if "reference_row" in table:
        drawn.index = table.index[~table["reference_row"].isin([True])]
    table = table.assign(p_value=math.nan, **drawn[["std_error", "conf_low", "conf_high"]])
    return with_undetermined(table, model)


def _given(table: pd.DataFrame, options: Mapping[str, Any]) -> pd.DataFrame:
    """Put the user's table on the scale that is shown."""
    if "conf_int" in options and interval_ends(table) is None:
        raise ArgumentError(
            "The table has no conf_low and conf_high. Make it with conf_int=True, or show standard "
            "errors with conf_int=False."
        )
    table = as_ratios(table) if "exponentiate" in options else table
    if "p_adjusted" in table:
        table = table.assign(p_value=table["p_adjusted"])
    return table.assign(**{UNDETERMINED: False})


@dataclass
class Reader:
    """Reads each source with the same arguments, and keeps what the notes and checks need."""

    options: Mapping[str, Any]
    labels: Mapping[str, str]
    choice: Choice
    intercept: bool
    screen: bool | None
    #: The formulas that the headings number, and the keys of `labels` that have an effect.
    formulas: list[str] = field(default_factory=list)
    keys: set[str] = field(default_factory=set)

    def columns(self, source: Source) -> list[Column]:
        """Return a source's columns, headed by the keys that tell them apart."""
        table = source.joined([_coefficients(model, self.options) for model in source.models])
        terms, keys = Terms.read(table, source.designs, self.labels), coefficient_keys(table)
        self.keys |= terms.keys
        places = self.choice.places(terms)
        if not self.intercept and self.choice.terms is None:
            places[terms.constant] = -1
        screen = screen_of(source, table, terms, places >= 0, self.screen)
        fits = split(table, keys)
        columns = [Column("") for _ in range(max(fits.size, 1))]
        self._describe(columns, source, table, fits, screen is not None)
        own = terms.codes >= 0 if screen is None else screen.own
        _add_coefficients(columns, table, terms, fits.codes, np.where(own, places, -1))
        hidden = terms.slopes & ((places < 0) if screen is None else ~own)
        _add_hidden(columns, terms, fits.codes, hidden)
        if screen is None:
            return self._headed(columns, source.name, fits)
        families = split(table, screen.keys)
        members: list[dict[str, Column]] = [{} for _ in range(families.size)]
        first = np.unique(fits.codes, return_index=True)[1]
        for column, row, formula in zip(columns, first, table["formula"].take(first), strict=True):
            members[families.codes[row]][str(formula)] = column
        return self._headed(list(map(merged, members)), source.name, families)

    def _describe(
        self, columns: list[Column], source: Source, table: pd.DataFrame, fits: Split, screen: bool
    ) -> None:
        if source.is_table:
            describe_table(columns, table, fits.codes)
            level, ratios = self.options.get("conf_level"), "exponentiate" in self.options
            if level is not None and not has_level(table, level, ratios):
                for column in columns:
                    column.remarks.append(OWN_LEVEL)
        elif len(source.models) == 1:
            describe_fits(columns, source.models[0], len(coefficient_keys(table)), screen)
        else:
            for column, model in zip(columns, source.models, strict=False):
                describe_fits([column], model, 0, screen)
            if len({column.facts.get("Outcome") for column in columns} - {None}) > 1:
                raise ArgumentError(f"The models under {source.name!r} must have one outcome.")

    def _headed(self, columns: list[Column], name: str, fits: Split) -> list[Column]:
        if "formula" in fits.keys:
            numbers = {own: f"({i + 1})" for i, own in enumerate(fits.keys["formula"].unique())}
            self.formulas += [f"{name} {number} {own}".strip() for own, number in numbers.items()]
            fits.keys["formula"] = fits.keys["formula"].map(numbers)
        for column, own in zip(columns, fits.names(titled=True) or [""], strict=True):
            column.heading = ", ".join(filter(None, [name, own]))
        return columns


def _add_coefficients(
    columns: list[Column], table: pd.DataFrame, terms: Terms, fit: Ints, places: Ints
) -> None:
    """Give each row that is shown its block: an outcome level, thresholds or variances."""
    rows = np.flatnonzero(places >= 0)
    cells = dict(zip(table.columns, table.to_numpy(dtype=object)[rows].T, strict=True))

    def listed(name: str, blank: Any) -> list[Any]:
        return cells[name].tolist() if name in cells else [blank] * len(rows)

    kinds = zip(listed("coef_type", None), terms.random[rows], strict=True)
    equations = listed("component" if has_components(table) else "", None)
    numbers = zip(*(listed(name, math.nan) for name in Coefficient._fields[5:]), strict=True)
    marks = zip(listed("reference_row", False), listed(UNDETERMINED, False), strict=True)
    for row, (kind, random), level, equation, (reference, undetermined), values in zip(
        rows, kinds, listed("y_level", None), equations, marks, numbers, strict=True
    ):
        column, name, block = columns[fit[row]], terms.names[terms.codes[row]], ""
        if random:
            label = name.label.replace(": sd__", ": SD of ").replace(": cor__", ": correlation of ")
            name, block = name._replace(label=label), RANDOM
        elif terms.auxiliary[row]:
            block = AUXILIARY
        elif isinstance(kind, str) and kind == "scale":
            label = name.label.replace("|", " / ") if name.label.count("|") == 1 else name.label
            name, block = name._replace(label=label), THRESHOLDS
        elif not pd.isna(level):
            block = value_text(level) + column.versus
        elif not pd.isna(equation):
            block = str(equation)
        column.coefficients.append(
            Coefficient(block, name, places[row], reference is True, undetermined, *values)
        )


def _add_hidden(columns: list[Column], terms: Terms, fit: Ints, hidden: Bools) -> None:
    """List the terms of each fit of which every coefficient is hidden."""
    if not hidden.any():
        return
    term = terms.term_numbers
    pair = fit * len(terms.names) + term
    rows = np.flatnonzero(hidden & ~np.isin(pair, pair[terms.slopes & ~hidden]))
    for row in np.sort(rows[np.unique(pair[rows], return_index=True)[1]]):
        columns[fit[row]].hidden.append(terms.names[terms.codes[row]])
