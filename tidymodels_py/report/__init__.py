"""Tables for publication."""

from .regression import regression_table

__all__ = ["regression_table"]
