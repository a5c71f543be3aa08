"""The quickest other ways that we know to do each job of the sweep."""

from collections.abc import Callable
from functools import partial
from typing import Any

import bottleneck
import cv2
import numbagg
import numpy as np
import xarray as xr
from fastlowess import Lowess
from KDEpy import FFTKDE
from scipy import ndimage, signal, special
from statsmodels.tsa.seasonal import STL

from cubes import epanechnikov

#: By name, other ways to do a job on a DataArray. The fastest counts.
Peers = dict[str, Callable[[xr.DataArray], Any]]


def floats(data: xr.DataArray) -> np.ndarray:
    return data.values.astype(np.float32 if data.dtype == np.float32 else float, copy=False)


def each_series(data: xr.DataArray) -> np.ndarray:
    return data.transpose(..., "time").values.astype(float, order="C")


def by_fft(weights: np.ndarray, values: np.ndarray, axis: int) -> np.ndarray:
    shape = [-1 if other == axis else 1 for other in range(values.ndim)]
    return signal.oaconvolve(values, weights.astype(values.dtype).reshape(shape), "same", axes=axis)


def by_opencv(weights: np.ndarray, values: np.ndarray, axis: int) -> np.ndarray:
    one = np.ones(1)
    if values.ndim == 3:
        return np.stack([cv2.sepFilter2D(part, -1, one, weights) for part in values])
    if axis == 1:
        return cv2.sepFilter2D(values, -1, weights, one)
    if values.flags.f_contiguous:
        return by_opencv(weights, values.T, 1).T
    return cv2.sepFilter2D(values, -1, one, weights)


CONVOLUTIONS = {
    "oaconvolve": by_fft,
    "correlate1d": lambda weights, values, axis: ndimage.correlate1d(values, weights, axis),
    "OpenCV": by_opencv,
}


def convolutions(weights: np.ndarray, gaps: bool = False) -> Peers:
    """Fixed weights, which know nothing of ends or coordinates. `gaps` renormalises them."""

    def run(convolve: Callable[..., np.ndarray], data: xr.DataArray) -> np.ndarray:
        values, axis = floats(data), data.get_axis_num("time")
        if not gaps:
            return convolve(weights, values, axis)
        valid = values == values
        mass = convolve(np.abs(weights), valid.astype(values.dtype), axis)
        return convolve(weights, np.where(valid, values, 0), axis) / mass

    return {name: partial(run, convolve) for name, convolve in CONVOLUTIONS.items()}


def linear_fit_by_ffts(radius: int, data: xr.DataArray) -> np.ndarray:
    u, axis = np.arange(radius - 1, -radius, -1) / radius, data.get_axis_num("time")
    valid = data.notnull().values
    mask, values = valid.astype(data.dtype), np.where(valid, data.values, 0)
    s0, s1, s2 = (by_fft(epanechnikov(u) * u**k, mask, axis) for k in range(3))
    t0, t1 = (by_fft(epanechnikov(u) * u**k, values, axis) for k in range(2))
    return np.where(valid, (s2 * t0 - s1 * t1) / (s0 * s2 - s1**2), np.nan)


def judged(
    smooth: Callable[..., np.ndarray], weights: np.ndarray, band: bool
) -> Callable[..., Any]:
    """A convolution's GCV score, or its band and p-values: right only away from ends and gaps."""

    def run(data: xr.DataArray) -> Any:
        estimate, count = smooth(data), data.time.size
        residuals, left = floats(data) - estimate, count * (1 - weights.max())
        squares = np.nansum(residuals**2, data.get_axis_num("time"), keepdims=True)
        if not band:
            return squares * count / left**2
        stderr = np.sqrt(squares / left * (weights @ weights))
        pvalue = 2 * special.stdtr(left, -np.abs(estimate) / stderr)
        return estimate - 1.96 * stderr, estimate + 1.96 * stderr, pvalue

    return run


def by_fastlowess(count: int, data: xr.DataArray) -> list[np.ndarray]:
    def fit(y: np.ndarray) -> np.ndarray:
        x = np.flatnonzero(y == y)
        model = Lowess((count + 0.5) / len(x), iterations=3, delta=0.0, parallel=False)
        return model.fit(x.astype(float), y[x]).y

    return [fit(y) for y in each_series(data)]


def by_kdepy(grid: np.ndarray, data: xr.DataArray) -> np.ndarray:
    rule, series = data.time.size**-0.2, (x[x == x] for x in each_series(data))
    return np.array([FFTKDE(bw=x.std() * rule).fit(x).evaluate(grid) for x in series])


def along_time(steps: int) -> dict[str, Peers]:
    """By method, the peers that do the same job though by other rules, such as with no kernel."""
    count = 2 * steps - 1

    def moving(function: Callable[..., np.ndarray], variables: int = 1) -> Callable[..., Any]:
        return lambda data: function(
            *[data.values] * variables, window=count, min_count=1, axis=data.get_axis_num("time")
        )

    median = moving(bottleneck.move_median)

    def hampel(data: xr.DataArray) -> np.ndarray:
        """The usual shortcut, which takes deviations from each sample's own median."""
        deviations = abs(data - median(data))
        return deviations > 1.4826 * median(deviations)

    def stl(data: xr.DataArray) -> list[np.ndarray]:
        """It takes no gaps, so those are zeros."""
        return [STL(y, steps, 13).fit(2, 0).trend for y in np.nan_to_num(each_series(data))]

    def by_day(data: xr.DataArray) -> xr.DataArray:
        return data.groupby("time.dayofyear").mean()

    mean = moving(bottleneck.move_mean)
    return {
        "lowess": {"fastlowess": partial(by_fastlowess, count)},
        "quantile": {"bottleneck": median},
        "std": {"numbagg": moving(numbagg.move_std), "bottleneck": moving(bottleneck.move_std)},
        "var": {"numbagg": moving(numbagg.move_var), "bottleneck": moving(bottleneck.move_var)},
        "cov": {"numbagg": moving(numbagg.move_cov, 2)},
        "corr": {"numbagg": moving(numbagg.move_corr, 2)},
        "outliers": {"bottleneck": hampel},
        "despike": {"bottleneck": hampel},
        "detrend": {"bottleneck": lambda data: data - mean(data)},
        "decompose": {"statsmodels": stl},
        "trend": {"polyfit": lambda data: data.polyfit("time", 1)},
        "climatology": {"groupby": by_day},
        "anomalies": {"groupby": lambda data: data.groupby("time.dayofyear") - by_day(data)},
    }


def on_maps(steps: int) -> dict[str, Peers]:
    """The same for a stack of maps on the plane, in a disc of this radius."""
    y, x = np.ogrid[1 - steps : steps, 1 - steps : steps]
    disc = np.maximum(steps**2 - x**2 - y**2, 0).astype("f4")
    disc /= disc.sum()

    def mean(values: np.ndarray) -> np.ndarray:
        return np.stack([cv2.filter2D(one, -1, disc) for one in values])

    def covariance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        means = mean(a)
        return mean(a * b) - means * (means if a is b else mean(b))

    def correlation(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        p, q = mean(a), mean(b)
        return (mean(a * b) - p * q) / np.sqrt((mean(a * a) - p * p) * (mean(b * b) - q * q))

    def slopes(values: np.ndarray) -> np.ndarray:
        return np.gradient(mean(values), axis=1) + np.gradient(mean(values), axis=2)

    size = (8 * steps + 1,) * 2
    recipes: dict[str, Callable[[np.ndarray], Any]] = {
        "gaussian": lambda v: np.stack([cv2.GaussianBlur(one, size, steps) for one in v]),
        "var": lambda v: covariance(v, v),
        "std": lambda v: np.sqrt(covariance(v, v)),
        "cov": lambda v: covariance(v, v[::-1]),
        "corr": lambda v: correlation(v, v[::-1]),
    }
    recipes |= dict.fromkeys(["local_poly", "nadaraya_watson"], mean)
    recipes |= dict.fromkeys(["curl", "divergence"], slopes)
    peers: dict[str, Peers] = {
        name: {"OpenCV": lambda data, run=run: run(data.values)} for name, run in recipes.items()
    }
    median = partial(ndimage.median_filter, footprint=disc[None] > 0)
    return peers | {"quantile": {"median_filter": median}}
