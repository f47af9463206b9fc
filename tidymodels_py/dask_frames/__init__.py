"""`batch_fit` on a Dask frame."""
