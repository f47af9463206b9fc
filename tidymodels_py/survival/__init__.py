"""Survival curves, the log-rank test, and the check of proportional hazards."""
