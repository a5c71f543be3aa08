"""Running quantiles."""
