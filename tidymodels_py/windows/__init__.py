"""Fits in rolling and expanding windows, and their tables."""
