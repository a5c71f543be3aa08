"""Densities, running quantiles and climatologies of arrays."""
