"""Predictions and effects on the outcome's scale."""
