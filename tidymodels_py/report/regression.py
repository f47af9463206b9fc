"""Models side by side."""

import os
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from ..captions import check_known, checked_labels
from ..display.models import interval_options
from ..display.ratios import shows_ratios
from ..display.sources import ratio_name, read_sources
from ..display.terms import Choice
from ..errors import ArgumentError, check_choice, check_count, check_fraction, public
from .columns import Reader
from .export import checked_files, write
from .facts import Column
from .layout import (
    COVARIATES,
    Style,
    coefficient_rows,
    control_rows,
    count_rows,
    description_rows,
    statistic_rows,
)
from .notes import cell_notes, column_notes, key_note, shared_facts, star_note
from .render import as_gt
from .sheet import Sheet

STATISTICS = (
    "nobs",
    "nevent",
    "r_squared",
    "adj_r_squared",
    "within_r_squared",
    "pseudo_r_squared",
    "first_stage_f",
    "aic",
    "bic",
)
STARS = {"*": 0.05, "**": 0.01, "***": 0.001}
MOST_COLUMNS = 100
MOST_DIGITS = 20
File = str | os.PathLike[str]


@public
def regression_table(
    models: object,
    exponentiate: bool = False,
    *,
    terms: str | Sequence[str] | None = None,
    drop: str | Sequence[str] | None = None,
    intercept: bool = True,
    screen: bool | None = None,
    conf_int: bool | None = None,
    conf_level: float = 0.95,
    conf_method: str | None = None,
    p_values: bool = False,
    stars: bool | Mapping[str, float] = False,
    statistics: Sequence[str] | None = None,
    labels: Mapping[str, str] | None = None,
    heading: str | Sequence[str] | None = None,
    digits: int | None = None,
    stacked: bool = True,
    title: str | None = None,
    notes: str | Sequence[str] | None = None,
    file: File | Sequence[File] | None = None,
    output: str = "gt",
) -> Any:
    """Return a table of models side by side, for a paper or a report.

    It has a column for each fit and a block for each outcome level, shows each factor's reference
    level, and ends with fit statistics. A fit whose status is not ``ok`` is marked.

    Parameters
    ----------
    models : model, Batch, bootstrap, DataFrame, or a list or dict of them
        A dict's keys head the columns; a list is numbered. A DataFrame is a tidy table, such as
        that of `pool`, and keeps its own intervals.
    exponentiate : bool
        Show ratios, such as odds ratios. A table of ratios is not exponentiated again.
    terms, drop : str or list of str, optional
        What to show, in order, and what to hide: variables, terms such as ``"a:b"``, or single
        coefficients. To drop a variable drops its interactions too. Rows of Yes and No say
        which fits have what is hidden.
    intercept : bool
        Show the intercept, or an ordinal model's thresholds. With `terms`, name them instead.
    screen : bool, optional
        Whether a batch whose fits each add their own variable is one column. By default that of
        ``each=`` is, and so is a batch or list of one-variable models under one key of a dict.
    conf_int : bool, optional
        Show confidence intervals in place of standard errors. By default, ratios have them.
    conf_level, conf_method
        As in `tidy`.
    p_values : bool
        Put a column of p-values after each column of estimates.
    stars : bool or dict
        Mark p-values below 0.05, 0.01 and 0.001, or below thresholds of your own:
        ``{"+": 0.1, "*": 0.05}``.
    statistics : list of str, optional
        The columns of `glance` to show. By default ``nobs``, ``nevent``, the R-squareds, ``aic``
        and ``bic``.
    labels : dict, optional
        Names to show for variables, coefficients or statistics: ``{"wt": "Weight"}``.
    heading : str or list of str, optional
        What to call the estimates, such as ``"PR (95% CI)"``; or the heading of each column.
    digits : int, optional
        Decimals, up to 20. By default 3, or for a whole column more if an error needs them.
    stacked : bool
        Put the uncertainty below each estimate, not beside it.
    title : str, optional
        The line above the table.
    notes : str or list of str, optional
        Notes of your own, after the others.
    file : path or list of paths, optional
        Also write the table, as the name's ending says: ``.docx``, ``.xlsx``, ``.md``, ``.html``
        or ``.tex``.
    output : {"gt", "frame"}
        A great-tables ``GT``; or a DataFrame of the same text, which needs no extra.

    Returns
    -------
    GT or DataFrame
        The frame has ``block``, ``term`` and ``part``, then a column for each fit.

    Examples
    --------
    >>> import tidymodels_py as tm
    >>> model = tm.fit(tm.datasets.mtcars(), "mpg ~ wt + factor(am)")
    >>> table = tm.regression_table(model, stacked=False, statistics=["nobs"], output="frame")
    >>> table[["term", "Estimate"]]
               term        Estimate
    0     Intercept  37.322 (3.055)
    1            wt  -5.353 (0.788)
    2         am: 0            ref.
    3         am: 1  -0.024 (1.546)
    4  Observations              32
    """
    check_choice("output", output, ["gt", "frame"])
    check_fraction("conf_level", conf_level)
    files, choice, labels = checked_files(file), Choice.read(terms, drop), checked_labels(labels)
    sources = read_sources(models, "regression_table", conf_level)
    ratios = shows_ratios(sources, exponentiate)
    conf_int = ratios if conf_int is None else bool(conf_int)
    style = Style(ratios, conf_int, _checked_digits(digits), _checked_stars(stars), bool(stacked))
    options: dict[str, Any] = {"exponentiate": True} if ratios else {}
    if conf_int:
        options.update(interval_options(conf_level, conf_method))

    reader = Reader(options, labels, choice, bool(intercept), screen)
    columns = [column for source in sources for column in reader.columns(source)]
    _check_names(reader, columns)
    if output == "gt":
        _check_width(columns)
    what = ratio_name(sources) if ratios else "Estimate"
    headings = _headings(columns, heading, what)
    rows = coefficient_rows(columns, style)
    rows += control_rows(columns, labels) + description_rows(columns, labels)
    rows += statistic_rows(columns, _checked_statistics(statistics, columns), style, labels)
    sheet = Sheet(headings, rows + count_rows(columns, labels), bool(p_values))

    drawn = any(source.has_bootstrap for source in sources)
    below = [key_note(columns, None if isinstance(heading, str) else what, style, conf_level)]
    below += [shared_facts(columns, labels), star_note(style.stars, bool(p_values), drawn)]
    below += [*reader.formulas, *cell_notes(columns, style), *column_notes(columns, labels)]
    sheet.notes = list(filter(None, below + _texts("notes", notes)))
    sheet.title = None if title is None else str(title)
    for path in files:
        write(sheet, path)
    return sheet.frame() if output == "frame" else as_gt(sheet)


def _texts(argument: str, given: Any) -> list[str]:
    """Return an argument that is a text, or a list of them, as a list."""
    if not isinstance(given, str | list | tuple | None):
        raise ArgumentError(f"{argument} must be a text or a list of texts; got {given!r}.")
    return [given] if isinstance(given, str) else list(map(str, given or ()))


def _headings(columns: list[Column], heading: Any, what: str) -> list[str]:
    """Return the headings. Each column keeps the shorter one, by which the notes know it."""
    if isinstance(heading, str):
        return [": ".join(filter(None, [column.heading, heading])) for column in columns]
    given = _texts("heading", heading)
    if heading is not None and len(given) != len(columns):
        raise ArgumentError(
            f"heading has {len(given):,} texts, but the table has {len(columns):,} columns of "
            "estimates. Give one for each, or a single text for all."
        )
    for i, column in enumerate(columns):
        column.heading = given[i] if given else column.heading or what
    return [column.heading for column in columns]


def _check_width(columns: list[Column]) -> None:
    if len(columns) > MOST_COLUMNS:
        raise ArgumentError(
            f"The table would have {len(columns):,} columns; the most is {MOST_COLUMNS}. "
            "Pass some of the fits, or use output='frame' or plot_coefficients()."
        )


def _check_names(reader: Reader, columns: list[Column]) -> None:
    """Raise for a name in `terms`, `drop` or `labels` that no model has."""
    factors = {name for column in columns for name in (*column.absorbed, *column.strata)}
    reader.choice.check(factors)
    known = {*reader.keys, *factors, COVARIATES}
    for column in columns if reader.labels else ():
        outcome = column.facts.get("Outcome", "").partition(" = ")[0]
        known.update(column.facts.values(), [outcome], *column.summaries.values())
        known.update(variable for _, variable in column.counts)
    check_known("labels", reader.labels, known)


def _checked_digits(digits: int | None) -> int | None:
    if digits is not None:
        check_count("digits", digits, 0)
        if digits > MOST_DIGITS:
            raise ArgumentError(f"digits may be {MOST_DIGITS} at most; got {digits:,}.")
    return digits


def _checked_statistics(statistics: Sequence[str] | None, columns: list[Column]) -> Sequence[str]:
    if statistics is None:
        return STATISTICS
    statistics = [statistics] if isinstance(statistics, str) else list(statistics)
    found = {name for column in columns for row in column.summaries.values() for name in row}
    check_known("statistics", statistics, found)
    return statistics


def _checked_stars(stars: Any) -> dict[str, float]:
    """Return the argument `stars` as each symbol's threshold, from the highest down."""
    if stars is None or isinstance(stars, bool | np.bool_):
        return STARS if stars else {}
    valid = isinstance(stars, Mapping) and all(
        isinstance(symbol, str) and symbol.strip() and isinstance(p, Real) and 0 < float(p) < 1
        for symbol, p in stars.items()
    )
    if not valid or len(set(stars.values())) < len(stars):
        raise ArgumentError(
            "stars must be True, False or a dict that gives each symbol its own threshold between "
            f"0 and 1, such as {{'*': 0.1, '**': 0.05}}; got {stars!r}."
        )
    return {symbol: float(stars[symbol]) for symbol in sorted(stars, key=stars.get, reverse=True)}
