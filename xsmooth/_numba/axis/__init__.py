"""Sums along one axis."""
