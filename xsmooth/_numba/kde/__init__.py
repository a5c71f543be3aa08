"""Kernel density sums."""
