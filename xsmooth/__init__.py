"""Kernel smoothing and local regression for xarray. Importing it registers `.smooth`."""

from .accessor import SmoothAccessor
from .presets import gaussian, knn, lowess, nadaraya_watson, running_mean, savgol
from .smoothers import local_poly

__all__ = [
    "SmoothAccessor",
    "gaussian",
    "knn",
    "local_poly",
    "lowess",
    "nadaraya_watson",
    "running_mean",
    "savgol",
]
