"""From data, formulas and options to fits, and from fits to refits."""
