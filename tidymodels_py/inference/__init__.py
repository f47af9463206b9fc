"""Compare, simplify, interpret and check fitted models."""
