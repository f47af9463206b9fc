"""Statistics derived from a record of fits. Arrays in, arrays out."""
