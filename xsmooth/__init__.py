"""Kernel smoothing and local regression for xarray. Importing it registers `.smooth`."""

from .accessor import SmoothAccessor
from .climatologies import anomalies, climatology
from .densities import kde
from .inference import equivalent_kernel, fit, select_bandwidth
from .presets import gaussian, knn, lowess, nadaraya_watson, running_mean, savgol
from .quantiles import quantile
from .regression import local_regression
from .smoothers import local_poly

__all__ = [
    "SmoothAccessor",
    "anomalies",
    "climatology",
    "equivalent_kernel",
    "fit",
    "gaussian",
    "kde",
    "knn",
    "local_poly",
    "local_regression",
    "lowess",
    "nadaraya_watson",
    "quantile",
    "running_mean",
    "savgol",
    "select_bandwidth",
]
