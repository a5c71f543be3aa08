"""Convolution along an even grid with gaps."""
