"""Kernel smoothing and local regression for xarray. Importing it registers `.smooth`."""

from ._api.climatologies import anomalies, climatology
from ._api.components import decompose, detrend
from ._api.densities import kde
from ._api.filters import bandpass, convolve, highpass, lowpass
from ._api.inference import equivalent_kernel, fit, select_bandwidth
from ._api.presets import gaussian, knn, lowess, nadaraya_watson, running_mean, savgol
from ._api.quantiles import quantile
from ._api.regression import local_regression
from ._api.significance import fdr
from ._api.smoothers import local_poly
from ._api.spread import corr, cov, despike, outliers, std, var
from ._api.trends import trend
from ._api.vectors import curl, divergence
from .accessor import SmoothAccessor

__all__ = [
    "SmoothAccessor",
    "anomalies",
    "bandpass",
    "climatology",
    "convolve",
    "corr",
    "cov",
    "curl",
    "decompose",
    "detrend",
    "despike",
    "divergence",
    "equivalent_kernel",
    "fdr",
    "fit",
    "gaussian",
    "highpass",
    "kde",
    "knn",
    "local_poly",
    "local_regression",
    "lowess",
    "lowpass",
    "nadaraya_watson",
    "outliers",
    "quantile",
    "running_mean",
    "savgol",
    "select_bandwidth",
    "std",
    "trend",
    "var",
]
