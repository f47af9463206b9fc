"""Propensity score matching, and the balance that it gives."""
