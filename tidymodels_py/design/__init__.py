"""From a frame and formulas to the numeric columns that the solvers read."""
