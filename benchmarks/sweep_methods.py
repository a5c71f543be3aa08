"""A narrow and a wide case of the sweep for every row of the tests' table of methods."""

import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import bottleneck
import numbagg
import numpy as np
import xarray as xr
from statsmodels.tsa.seasonal import STL

from sweep_cases import Case, by_day, by_fastlowess, convolutions, decades, noise

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from methods import METHODS, Method

#: Half-widths of the windows, in steps.
WINDOWS = {"narrow": 6, "wide": 130}
#: Away from the ends these are convolutions, which is how their peers compute them.
CONVOLUTIONS = {"local_poly", "nadaraya_watson", "gaussian", "knn", "savgol", "running_mean"}
CONVOLUTIONS |= {"lowpass", "highpass", "bandpass", "convolve"}
#: Fewer series for the methods that are slow, or whose peers are.
SERIES = dict.fromkeys(["quantile", "outliers", "despike", "fit", "select_bandwidth"], 256)
SERIES |= {"lowess": 48, "decompose": 48}

Peers = dict[str, Callable[[xr.DataArray], Any]]


def as_convolution(call: Callable[[Any], Any], steps: int) -> Peers:
    @cache
    def ways() -> Peers:
        impulse = 0 * noise(1, 16 * steps + 1, 1, "f8")
        impulse[8 * steps] = 1
        response = np.nan_to_num(call(impulse).values[:, 0])
        reach = np.abs(np.flatnonzero(np.abs(response) > 1e-12) - 8 * steps).max()
        return convolutions(response[8 * steps - reach : 8 * steps + reach + 1])

    names = convolutions(np.ones(1))
    return {name: lambda data, name=name: ways()[name](data) for name in names}


def two_medians(data: xr.DataArray, count: int) -> np.ndarray:
    """The usual shortcut for Hampel's test, which takes deviations from each sample's median."""
    deviations = np.abs(data.values - bottleneck.move_median(data.values, count, axis=0))
    return deviations > 1.4826 * bottleneck.move_median(deviations, count, min_count=1, axis=0)


def nearest_jobs(steps: int) -> dict[str, Peers]:
    """By method, the peers that do the same job though by other rules, such as with no kernel."""
    count = 2 * steps - 1

    def moving(function: Callable[..., np.ndarray], variables: int = 1) -> Callable[..., Any]:
        return lambda data: function(*[data.values] * variables, window=count, axis=0)

    def line(data: xr.DataArray) -> xr.DataArray:
        return data.polyfit("time", 1).polyfit_coefficients

    def stl(data: xr.DataArray) -> list[np.ndarray]:
        return [STL(y, steps, 13).fit(2, 0).trend for y in data.values.T.astype(float, order="C")]

    hampel = {"bottleneck": partial(two_medians, count=count)}
    rolling = {"bottleneck": lambda data: data - data.rolling(time=count, center=True).mean()}
    groups = by_day["groupby"]
    return {
        "lowess": {"fastlowess": partial(by_fastlowess, window=count)},
        "quantile": {"bottleneck": moving(bottleneck.move_median)},
        "std": {"numbagg": moving(numbagg.move_std), "bottleneck": moving(bottleneck.move_std)},
        "var": {"numbagg": moving(numbagg.move_var), "bottleneck": moving(bottleneck.move_var)},
        "cov": {"numbagg": moving(numbagg.move_cov, 2)},
        "corr": {"numbagg": moving(numbagg.move_corr, 2)},
        "outliers": hampel,
        "despike": hampel,
        "detrend": rolling,
        "decompose": {"statsmodels": stl},
        "trend": {"polyfit": line},
        "climatology": by_day,
        "anomalies": {"groupby": lambda data: data.groupby("time.dayofyear") - groups(data)},
    }


def case(method: Method, steps: int) -> Case:
    name, call = method.name, partial(method, dim="time", steps=steps)
    if name == "convolve":  # Symmetric, since some peers correlate; and rough, like a user's own.
        taps = np.random.default_rng(0).random(2 * steps - 1) / steps
        call = partial(call, taps=taps + taps[::-1])
    data = decades if method.needs_dates else partial(noise, series=SERIES.get(name, 1500))
    if name in CONVOLUTIONS:
        return Case(data, call, as_convolution(call, steps))
    return Case(data, call, nearest_jobs(steps).get(name, {}), agrees=False)


METHOD_CASES = {
    f"{method.name}, {width}": case(method, steps)
    for method in METHODS
    for width, steps in WINDOWS.items()
    # A method that has no window has one case.
    if width == "narrow" or method.name not in ("trend", "kde")
}
