"""Running variances and covariances, and the deviations of Hampel's test."""
