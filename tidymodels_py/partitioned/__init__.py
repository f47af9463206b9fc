"""`batch_fit` on a Dask frame: survey the partitions, shuffle by key, and fit each partition."""
