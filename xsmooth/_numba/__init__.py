"""The compiled sums and solves."""
