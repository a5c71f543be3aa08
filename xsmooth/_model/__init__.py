"""Options, kernels and geometries, in plain NumPy."""
