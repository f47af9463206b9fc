"""The columns of inference and diagnostics."""

from .entry import Entry

COLUMNS: dict[str, Entry] = {}
