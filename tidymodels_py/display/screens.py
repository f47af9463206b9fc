"""Recognise a screen: fits that each add a variable of their own, and so read as one model."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..arrays import Bools, Ints
from ..captions import MODEL_KEYS, coefficient_keys, split
from ..errors import ArgumentError
from ..fitting.specifications import OPTION_COLUMNS
from ..formula.tokens import outcome_text
from .sources import Source
from .terms import Terms


class Screen(NamedTuple):
    """The rows of each fit's own variable, and the keys that are left to tell screens apart."""

    own: Bools
    keys: list[Any]


def _of_slot(values: pd.Series, terms: Terms, fit: Ints) -> Bools | None:
    """Return the rows about the column that a key names, if it names a predictor of each fit."""
    codes, distinct = pd.factorize(values)
    place = {str(value): i for i, value in enumerate(distinct)}
    pairs = [
        i * len(place) + place[column]
        for i, name in enumerate(terms.names)
        for column in name.columns
        if column in place
    ]
    own = np.isin(terms.codes * len(place) + codes, pairs) & terms.slopes & (codes >= 0)
    # A factor of one level has no coefficient, so a few fits may lack theirs.
    having = len(np.unique(fit[own]))
    return own if having and 2 * having > len(np.unique(fit[terms.slopes])) else None


def _of_formulas(table: pd.DataFrame, terms: Terms, strictly: bool) -> Bools | None:
    """Return the rows of the terms that only one formula has, if all others are in every one.

    `strictly` asks for formulas of one variable each.
    """
    formula, slopes = pd.factorize(table["formula"])[0], terms.slopes
    term = terms.term_numbers
    pairs = pd.DataFrame({"formula": formula, "term": term})[slopes].drop_duplicates()
    having = np.bincount(pairs["term"], minlength=len(terms.names) + 1)[term]
    count, own = pairs["formula"].nunique(), slopes & (having == 1)
    if count < 2 or not own.any() or (slopes & ~own & (strictly | (having < count))).any():
        return None
    if strictly:
        columns = terms.of_rows([name.columns for name in terms.names], None)
        read = pd.DataFrame({"formula": formula, "columns": columns})[own].drop_duplicates()
        if read["formula"].duplicated().any():
            return None
    return own


def _is_one_model(table: pd.DataFrame, terms: Terms, screen: Screen) -> bool:
    """Return whether each screen has one outcome, and one estimate of each of its terms."""
    family = split(table, screen.keys).codes
    codes, formulas = pd.factorize(table["formula"])
    outcome = pd.factorize(np.array([*map(outcome_text, formulas), ""]))[0][codes]
    if pd.Series(outcome).groupby(family).nunique().max() > 1:
        return False
    equation = split(table, ["y_level", "component"]).codes
    rows = pd.DataFrame({"family": family, "equation": equation, "term": terms.codes})
    return not rows[screen.own].duplicated().any()


def _by_slots(table: pd.DataFrame, keys: list[Any], terms: Terms) -> Screen | None:
    """Return the screen of ``each=``, whose keys name the fits' own columns."""
    fits = split(table, keys)
    names = [key for key in fits.keys if key not in (*MODEL_KEYS, *OPTION_COLUMNS)]
    found = {key: _of_slot(table[key], terms, fits.codes) for key in names}
    if not (slots := {key: rows for key, rows in found.items() if rows is not None}):
        return None
    own = np.logical_or.reduce(list(slots.values()))
    return Screen(own, [key for key in keys if key not in (*slots, "formula")])


def screen_of(
    source: Source, table: pd.DataFrame, terms: Terms, shown: Bools, asked: bool | None
) -> Screen | None:
    """Return the screen in a source's table, if it is one or is `asked` to be, as a list is.

    Unasked, the fits of ``each=`` are one, and so are one-variable formulas that were named as one
    model; but not if the terms to be `shown` are only those that the fits share.
    """
    asked, keys = len(source.models) > 1 or asked, coefficient_keys(table)
    if (asked is not None and not asked) or "formula" not in keys or table["formula"].nunique() < 2:
        return None
    screen = _by_slots(table, keys, terms)
    if screen is None and (asked or source.name):
        own = _of_formulas(table, terms, strictly=not asked)
        screen = None if own is None else Screen(own, [k for k in keys if k not in MODEL_KEYS])
    if screen is not None and _is_one_model(table, terms, screen):
        only_shared = not (screen.own & shown).any() and (terms.slopes & shown).any()
        return None if only_shared and not asked else screen
    if asked:
        raise ArgumentError(
            "These fits are no screen: they must have one outcome, and each term must be in one "
            "of them or in all. Pass them as separate models."
        )
    return None
