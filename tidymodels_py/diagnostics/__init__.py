"""Residuals, influence, collinearity and tests of a model's assumptions."""
