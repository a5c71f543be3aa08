"""Running variances and covariances, and the medians of Hampel's test."""
