"""Every output column: its type, its meaning and its name in R."""
