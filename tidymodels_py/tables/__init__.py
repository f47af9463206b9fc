"""How results become DataFrames."""
