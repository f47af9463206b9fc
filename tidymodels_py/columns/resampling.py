"""The columns of evaluation, cross-validation and matching."""

from .entry import Entry

COLUMNS: dict[str, Entry] = {}
