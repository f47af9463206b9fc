"""Linear models with random effects: ``y = X beta + Z b + e``, with Var(b) = sigma^2 L L'.

`products` reduces the rows to each cluster's cross products, and `crossings` holds those between
grouping factors. `likelihood` turns them into the deviance at any L, `search` finds the best L,
and `solver` does all that for a block of fits.

All Q random columns of a formula share one (fits, Q, Q) matrix L, here called `root`, with a block
on its diagonal for each random term.
"""
