"""Kernel smoothing and local regression for xarray. Importing it registers `.smooth`."""

from .accessor import SmoothAccessor
from .inference import equivalent_kernel, fit, select_bandwidth
from .presets import gaussian, knn, lowess, nadaraya_watson, running_mean, savgol
from .smoothers import local_poly

__all__ = [
    "SmoothAccessor",
    "equivalent_kernel",
    "fit",
    "gaussian",
    "knn",
    "local_poly",
    "lowess",
    "nadaraya_watson",
    "running_mean",
    "savgol",
    "select_bandwidth",
]
