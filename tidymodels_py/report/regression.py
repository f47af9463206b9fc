"""Models side by side."""

from collections.abc import Iterator, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from ..bootstrapping.result import Bootstrap
from ..captions import (
    check_known,
    checked_labels,
    full_fit,
    interval_options,
    named_models,
    ratio_name,
    read_once,
)
from ..errors import ArgumentError, check_choice, check_count, check_fraction, public
from .columns import RANDOM, Column, read_columns
from .layout import (
    Style,
    coefficient_rows,
    description_rows,
    fit_notes,
    imputation_rows,
    statistic_rows,
)
from .names import Namer
from .render import as_frame, as_gt

STATISTICS = (
    "nobs",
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


@public
def regression_table(
    models: object,
    exponentiate: bool = False,
    *,
    conf_int: bool | None = None,
    conf_level: float = 0.95,
    conf_method: str | None = None,
    labels: Mapping[str, str] | None = None,
    statistics: Sequence[str] | None = None,
    intercept: bool = True,
    digits: int = 3,
    stars: bool | Mapping[str, float] = False,
    stacked: bool = True,
    title: str | None = None,
    output: str = "gt",
) -> Any:
    """Return a table of models side by side, for a paper or a report.

    It has a column for each fit and a block for each outcome level, shows each factor's reference
    level, and ends with fit statistics. A fit whose status is not ``ok`` is marked.

    Parameters
    ----------
    models : model, Batch, bootstrap, list or dict
        A dict's keys head the columns; a list is numbered.
    exponentiate : bool
        Show ratios, such as odds ratios.
    conf_int : bool, optional
        Show confidence intervals in place of standard errors. By default, ratios have them.
    conf_level, conf_method
        As in `tidy`.
    labels : dict, optional
        Names to show for variables, coefficients or statistics: ``{"wt": "Weight"}``.
    statistics : list of str, optional
        The columns of `glance` to show. By default ``nobs``, the R-squareds, ``aic`` and ``bic``.
    intercept : bool
        Show the intercept, or an ordinal model's thresholds.
    digits : int
        Decimals, up to 20. A coefficient with a very small standard error gets more.
    stars : bool or dict
        Mark p-values below 0.05, 0.01 and 0.001, or below thresholds of your own:
        ``{"+": 0.1, "*": 0.05}``.
    stacked : bool
        Put the uncertainty below each estimate, not beside it.
    title : str, optional
        The table's heading.
    output : {"gt", "frame"}
        A great-tables ``GT``, which has ``.as_raw_html()`` and ``.as_latex()``; or a DataFrame
        of the same text, which needs no extra.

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
    check_count("digits", digits, 0)
    if digits > MOST_DIGITS:
        raise ArgumentError(f"digits may be {MOST_DIGITS} at most; got {digits:,}.")
    labels, stars = checked_labels(labels), _checked_stars(stars)
    conf_int = exponentiate if conf_int is None else conf_int
    style = Style(bool(exponentiate), bool(conf_int), digits, stars, bool(stacked))
    options: dict[str, Any] = {"exponentiate": True} if exponentiate else {}
    if conf_int:
        options.update(interval_options(conf_level, conf_method))

    named = [(name, read_once(model, "regression_table")) for name, model in named_models(models)]
    what = ratio_name(model for _, model in named) if exponentiate else "Estimate"
    columns, formulas = _columns(named, options, labels, what)
    if output == "gt" and len(columns) > MOST_COLUMNS:
        raise ArgumentError(
            f"The table would have {len(columns):,} columns; the most is {MOST_COLUMNS}. "
            "Pass some of the fits, or use output='frame' or plot_coefficients()."
        )
    described, common = description_rows(columns, labels)
    rows = coefficient_rows(columns, style, intercept) + described
    rows += statistic_rows(columns, _checked_statistics(statistics, columns), digits, labels)
    frame = as_frame(rows + imputation_rows(columns, labels), [c.heading for c in columns])
    if output == "frame":
        return frame
    notes = [_key(what, style, conf_level), " ".join(common), _star_key(stars, named), *formulas]
    notes += [*_separation_key(columns, style), *fit_notes(columns)]
    return as_gt(frame, list(filter(None, notes)), None if title is None else str(title))


def _columns(
    named: list[tuple[str, Any]], options: dict[str, Any], labels: dict[Any, str], what: str
) -> tuple[list[Column], list[str]]:
    """Return a column for each fit, headed `what` if it has no name, and the numbered formulas."""
    columns, numbered, known = [], [], set[str]()
    for name, model in named:
        namer = Namer(full_fit(model), labels)
        own, formulas = read_columns(model, options, namer)
        for column in own:
            column.heading = ", ".join(filter(None, [name, column.heading])) or what
            known.update(column.facts.values(), column.absorbed, *column.summaries.values())
        columns += own
        known.update(namer.keys)
        numbered += [f"{name} ({i + 1}) {formula}".strip() for i, formula in enumerate(formulas)]
    check_known("labels", labels, known)
    return columns, numbered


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


def _star_key(stars: dict[str, float], named: list[tuple[str, Any]]) -> str:
    """Say what the stars mean."""
    if not stars:
        return ""
    key = ", ".join(f"{symbol} p < {limit:g}" for symbol, limit in stars.items())
    if any(isinstance(model, Bootstrap) for _, model in named):
        key += "; a bootstrap has no p-values"
    return f"{key}."


def _separation_key(columns: list[Column], style: Style) -> Iterator[str]:
    """Explain the cells that hold no ordinary estimate."""
    rows = [row for column in columns for row in column.coefficients if row.block != RANDOM]
    ends = (0, np.inf) if style.exponentiate else (-np.inf, np.inf)
    if any(row.estimate in ends and np.isnan(row.std_error) for row in rows):
        words = "0 or Inf" if style.exponentiate else "-Inf or Inf"
        yield f"{words}: under separation, the fit goes on improving towards this limit."
    if any(row.undetermined for row in rows):
        yield "Undetermined: under separation, any value fits equally well."


def _key(what: str, style: Style, conf_level: float) -> str:
    """Say what the numbers are."""
    spread = "standard errors of their logarithms" if style.exponentiate else "standard errors"
    spread += " in parentheses"
    if style.conf_int:
        spread = f"{100 * conf_level:g}% confidence intervals in brackets"
    return f"{what}s, with {spread}."
