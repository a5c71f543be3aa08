"""The estimator in several dimensions, on arrays whose last axes are smoothed."""
