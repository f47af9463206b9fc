"""The columns of predictions, average effects and the bootstrap."""

from .entry import Entry

COLUMNS: dict[str, Entry] = {}
