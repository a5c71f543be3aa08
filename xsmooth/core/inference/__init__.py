"""Choosing and judging a fit, on arrays.

`bands` and `criteria` need only residuals and summaries of L, whatever the geometry. The other
modules form those along one axis.
"""
