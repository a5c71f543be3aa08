"""Arrays only: kernels, windows, weighted sums, the solve and robustness."""
