"""Fits in which factors have effects but no columns, and two-stage least squares."""
