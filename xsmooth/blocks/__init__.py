"""Dask: which chunks each output needs, then one task layer."""
