"""Models that a user's ``(formula, data)`` function fits, one call a group and formula."""
