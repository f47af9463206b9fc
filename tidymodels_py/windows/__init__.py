"""Fits in rolling and expanding windows, and their tables."""

# It registers the verbs, which a batch that has only been unpickled needs too.
from . import tables

__all__ = ["tables"]
