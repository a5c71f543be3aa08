"""Run an estimator over blocks, in memory or as a Dask graph."""
