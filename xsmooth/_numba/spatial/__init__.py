"""Sums across several dimensions, on the plane and the sphere."""
