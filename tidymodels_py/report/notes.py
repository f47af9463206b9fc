"""The notes below a regression table."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from .columns import NO_RATIOS
from .facts import IMPUTED, OWN_LEVEL, Coefficient, Column
from .layout import COVARIATES, FACTS, Style, fact_cells

#: A note names this many covariates, and the notes give this many reasons why fits are not ok.
_MOST_COVARIATES, _MOST_REASONS = 20, 5


def key_note(columns: Sequence[Column], what: str | None, style: Style, conf_level: float) -> str:
    """Say what the numbers are. Without `what`, the user's own heading does."""
    spread = "standard errors of their logarithms" if style.exponentiate else "standard errors"
    spread += " in parentheses"
    if style.conf_int:
        spread = "confidence intervals in brackets"
        if not all(OWN_LEVEL in column.remarks for column in columns):
            spread = f"{100 * conf_level:g}% {spread}"
    return f"Estimates, with {spread}." if what is None else f"{what}s, with {spread}."


def shared_facts(columns: Sequence[Column], labels: Mapping[str, str]) -> str:
    """Describe the models where they are alike, as far as is known."""
    notes = []
    for name in FACTS:
        cells = fact_cells(columns, name, labels)
        if len(known := set(cells) - {""}) == 1 and known != {"classical"}:
            some = [column.heading for column, cell in zip(columns, cells, strict=True) if cell]
            whose = f" ({'; '.join(some)})" if len(some) < len(columns) else ""
            notes.append(f"{name}{whose}: {known.pop()}.")
    return " ".join(notes)


def star_note(stars: Mapping[str, float], p_values: bool, has_bootstrap: bool) -> str:
    """Say what the stars mean, and why a column has none."""
    key = ", ".join(f"{symbol} p < {limit:g}" for symbol, limit in stars.items())
    if has_bootstrap and (stars or p_values):
        return f"{key}; a bootstrap has no p-values." if key else "A bootstrap has no p-values."
    return f"{key}." if key else ""


def cell_notes(columns: Sequence[Column], style: Style) -> Iterator[str]:
    """Explain the cells that hold no ordinary estimate."""
    every = [row for column in columns for row in column.coefficients]
    rows = [row for row in every if row.block not in NO_RATIOS and not row.reference]
    plain = sorted({row.block for row in every}.intersection(NO_RATIOS))
    if style.exponentiate and plain:
        yield f"{' and '.join(plain).capitalize()} are not exponentiated."
    yield from _separation_notes(rows, style)


def _separation_notes(rows: Sequence[Coefficient], style: Style) -> Iterator[str]:
    ends = (0, np.inf) if style.exponentiate else (-np.inf, np.inf)
    if any(row.estimate in ends and np.isnan(row.std_error) for row in rows):
        words = "0 or Inf" if style.exponentiate else "-Inf or Inf"
        yield f"{words}: under separation, the fit goes on improving towards this limit."
    if any(row.undetermined for row in rows):
        yield "Undetermined: under separation, any value fits equally well."


def _by_column(
    columns: Sequence[Column], texts: Iterable[Iterable[str]], always: bool = False
) -> list[str]:
    """Write each text once, after the headings of its columns unless it is about all of them."""
    whose: dict[str, dict[int, str]] = {}
    for i, (column, own) in enumerate(zip(columns, texts, strict=True)):
        for text in own:
            whose.setdefault(text, {})[i] = column.heading
    needs_heading = len(columns) > 1 and always
    return [
        f"{'; '.join(own.values())}: {text}" if needs_heading or len(own) < len(columns) else text
        for text, own in whose.items()
    ]


def _covariates(column: Column, labels: Mapping[str, str]) -> list[str]:
    titles = [name.title for name in column.hidden if not name.is_level]
    more = f" and {len(titles) - _MOST_COVARIATES:,} more" if titles[_MOST_COVARIATES:] else ""
    what = labels.get(COVARIATES, COVARIATES)
    return [f"{what}: {', '.join(titles[:_MOST_COVARIATES])}{more}."] if titles else []


def column_notes(columns: Sequence[Column], labels: Mapping[str, str]) -> list[str]:
    """Say how columns were made, what they hide, and the first reasons why fits are not ok."""
    notes = _by_column(columns, ([*c.remarks, *_covariates(c, labels)] for c in columns))
    if any(kind == IMPUTED for column in columns for kind, _ in column.counts):
        notes.append("Imputed values are treated as observed, except by a bootstrap.")
    messages = ([row.get("fit_message") for row in c.summaries.values()] for c in columns)
    reasons = ([text for text in own if isinstance(text, str) and text] for own in messages)
    return notes + _by_column(columns, reasons, always=True)[:_MOST_REASONS]
