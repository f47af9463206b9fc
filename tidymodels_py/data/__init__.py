"""Frames, their columns and groups, and samples of their rows."""
