"""The columns of further model types and of test results."""

from .entry import Entry

COLUMNS: dict[str, Entry] = {}
