"""The sweep's cases: every method on an ordinary cube, and `local_poly` on unusual inputs."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import bottleneck
import cv2
import numpy as np
import xarray as xr
from fastlowess import Lowess
from KDEpy import FFTKDE
from scipy import ndimage, signal

from cubes import days, epanechnikov

RADIUS = 31
WINDOW = 2 * RADIUS - 1


class Case(NamedTuple):
    data: Callable[[float], xr.DataArray]
    call: Callable[[Any], Any]
    #: By name, other ways to do the job on a DataArray. The fastest counts.
    peers: dict[str, Callable[[xr.DataArray], Any]]
    #: Whether the peers give our answer away from the ends, so that the two can be compared.
    agrees: bool = True


def noise(scale: float, steps: int = 2900, series: int = 1500, dtype: str = "f4") -> xr.DataArray:
    """`scale` multiplies the number of series or, if there is one, its length."""
    shape = (round(steps * scale), 1) if series == 1 else (steps, max(round(series * scale), 1))
    values = 10 * np.random.default_rng(2).standard_normal(shape, np.float32)
    return xr.DataArray(values.astype(dtype), {"time": days(shape[0])}, ("time", "x"), name="a")


def middle_axis(scale: float) -> xr.DataArray:
    flat = noise(scale)
    values = flat.values[:, : flat.x.size // 25 * 25].reshape(flat.time.size, -1, 25)
    moved = np.ascontiguousarray(values.transpose(1, 0, 2))
    return xr.DataArray(moved, {"time": flat.time}, ("y", "time", "x"), name="a")


def fortran(scale: float) -> xr.DataArray:
    data = noise(scale)
    return data.copy(data=np.asfortranarray(data.values))


def model_calendar(scale: float) -> xr.DataArray:
    data = noise(scale)
    return data.assign_coords(time=xr.date_range("1950", periods=data.time.size, calendar="noleap"))


def outages(scale: float) -> xr.DataArray:
    """A fifth of each series is missing, in runs of 100 steps."""
    data = noise(scale)
    lost = np.random.default_rng(3).random((data.time.size // 100, data.x.size)) < 0.2
    return data.where(~np.repeat(lost, 100, axis=0))


def maps(scale: float) -> xr.DataArray:
    values = noise(scale, 200 * 300, 70).values.T.reshape(-1, 200, 300).copy()
    return xr.DataArray(values, {"time": days(len(values))}, ("time", "y", "x"), name="a")


def parabolic_squared(u: np.ndarray) -> np.ndarray:
    return (1 - u**2) ** 2


def taps(radius: int, degree: int, kernel: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    u = np.arange(1 - radius, radius) / radius
    root = np.sqrt(kernel(u))
    return np.linalg.pinv(root[:, None] * np.vander(u, degree + 1, increasing=True))[0] * root


def floats(data: xr.DataArray) -> np.ndarray:
    return data.values.astype(np.float32 if data.dtype == np.float32 else float, copy=False)


def by_fft(weights: np.ndarray, values: np.ndarray, axis: int) -> np.ndarray:
    shape = [-1 if other == axis else 1 for other in range(values.ndim)]
    return signal.oaconvolve(values, weights.astype(values.dtype).reshape(shape), "same", axes=axis)


def by_opencv(weights: np.ndarray, data: xr.DataArray) -> np.ndarray:
    one, values = np.ones(1), floats(data)
    if data.shape[1] == 1:
        return cv2.sepFilter2D(values.T, -1, weights, one).T
    if values.ndim == 3:
        return np.stack([cv2.sepFilter2D(part, -1, one, weights) for part in values])
    if values.flags.f_contiguous:
        return cv2.sepFilter2D(values.T, -1, weights, one).T
    return cv2.sepFilter2D(values, -1, one, weights)


def convolutions(weights: np.ndarray) -> dict[str, Callable[[xr.DataArray], np.ndarray]]:
    """Peers that apply fixed weights: they know nothing of ends, gaps or coordinates."""
    return {
        "oaconvolve": lambda d: by_fft(weights, floats(d), d.get_axis_num("time")),
        "correlate1d": lambda d: ndimage.correlate1d(floats(d), weights, d.get_axis_num("time")),
        "OpenCV": partial(by_opencv, weights),
    }


def linear_fit_by_ffts(data: xr.DataArray) -> np.ndarray:
    u = np.arange(RADIUS - 1, -RADIUS, -1) / RADIUS
    valid = data.notnull().values
    mask, values = valid.astype(data.dtype), np.where(valid, data.values, 0)
    s0, s1, s2 = (by_fft(epanechnikov(u) * u**k, mask, 0) for k in range(3))
    t0, t1 = (by_fft(epanechnikov(u) * u**k, values, 0) for k in range(2))
    with np.errstate(all="ignore"):
        return np.where(valid, (s2 * t0 - s1 * t1) / (s0 * s2 - s1**2), np.nan)


def by_fastlowess(data: xr.DataArray, window: int = WINDOW) -> np.ndarray:
    x = np.arange(data.time.size, dtype=float)
    model = Lowess((window + 0.5) / len(x), iterations=3, delta=0.0, parallel=False)
    return np.array([model.fit(x, y).y for y in data.values.T.astype(float, order="C")]).T


def by_kdepy(data: xr.DataArray) -> np.ndarray:
    rule = data.time.size**-0.2
    return np.array([FFTKDE(bw=x.std() * rule).fit(x).evaluate(GRID) for x in data.values.T])


def local_poly(data: Callable[[float], xr.DataArray], radius: int = RADIUS, **fit: Any) -> Case:
    weights = taps(radius, fit.get("degree", 1), fit.get("kernel", epanechnikov))
    return Case(data, along("local_poly", f"{radius}D", **fit), convolutions(weights))


def along(method: str, *args: Any, **keywords: Any) -> Callable[[Any], Any]:
    return lambda obj: getattr(obj.smooth, method)("time", *args, **keywords)


GRID = np.linspace(-90, 90, 128)
SIGMA = np.exp(-0.5 * (np.arange(-32, 33) / 8) ** 2)
REACH = f"{RADIUS}D"
narrow = partial(noise, series=256)
decades = partial(noise, steps=7305, series=600)
moving_mean = {"bottleneck": lambda d: d.rolling(time=WINDOW, center=True).mean()}
by_day = {"groupby": lambda d: d.groupby("time.dayofyear").mean()}

CASES = {
    "local_poly": local_poly(noise),
    "one short series": local_poly(partial(noise, steps=500, series=1)),
    "one long series": local_poly(partial(noise, steps=3_000_000, series=1)),
    "a million short series": local_poly(partial(noise, steps=24, series=1_000_000), 4),
    "float64": local_poly(partial(noise, dtype="f8")),
    "int16": local_poly(partial(noise, dtype="i2")),
    "middle axis": local_poly(middle_axis),
    "Fortran order": local_poly(fortran),
    "cftime": local_poly(model_calendar),
    "gaps in long runs": Case(outages, along("local_poly", REACH), {"5 FFTs": linear_fit_by_ffts}),
    "degree 3": local_poly(noise, degree=3),
    "degree 8": local_poly(noise, degree=8),
    "own kernel": local_poly(noise, kernel=parabolic_squared),
    "nadaraya_watson": Case(
        noise, along("nadaraya_watson", REACH), convolutions(taps(RADIUS, 0, epanechnikov))
    ),
    "gaussian": Case(noise, along("gaussian", "8D"), convolutions(SIGMA / SIGMA.sum())),
    "knn": Case(noise, along("knn", WINDOW), moving_mean),
    "savgol": Case(
        noise, along("savgol", WINDOW, 3), convolutions(signal.savgol_coeffs(WINDOW, 3))
    ),
    "running_mean": Case(noise, along("running_mean", WINDOW), moving_mean),
    "lowess": Case(
        partial(noise, series=64),
        along("lowess", neighbors=WINDOW),
        {"fastlowess": by_fastlowess},
        agrees=False,
    ),
    "gaussian on maps": Case(
        maps,
        lambda obj: obj.smooth.gaussian(["y", "x"], 3),
        {"gaussian_filter": lambda d: ndimage.gaussian_filter(d.values, 3, axes=(1, 2))},
    ),
    "quantile": Case(
        narrow,
        along("quantile", f"{RADIUS - 1}D", q=0.5, kernel="uniform"),
        {
            "bottleneck": lambda d: np.roll(
                bottleneck.move_median(d.values, WINDOW, axis=0), 1 - RADIUS, 0
            )
        },
    ),
    "kde": Case(noise, along("kde", at=GRID), {"KDEpy": by_kdepy}, agrees=False),
    "climatology": Case(decades, along("climatology"), by_day, agrees=False),
    "anomalies": Case(
        decades,
        along("anomalies"),
        {"groupby": lambda d: d.groupby("time.dayofyear") - by_day["groupby"](d)},
        agrees=False,
    ),
    "local_regression": Case(noise, along("local_regression", "1 year", harmonics=1), {}),
    "fit": Case(narrow, along("fit", REACH), {}),
    "select_bandwidth": Case(
        narrow,
        along("select_bandwidth", candidates=["9D", "30D", "90D"]),
        {},
    ),
    "equivalent_kernel": Case(narrow, along("equivalent_kernel", REACH, at=days(1500)[-3:]), {}),
}
