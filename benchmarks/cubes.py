"""Synthetic daily cubes, and the plain fits and peers that several benchmarks compare with."""

from collections.abc import Callable

import numpy as np
import xarray as xr

from harness import Timed, check, time_r

#: The documented float32 bound, 3e-6 times the largest value, for these cubes.
TOLERANCE = 2e-5


def days(steps: int) -> np.ndarray:
    return (np.datetime64("1950-01-01") + np.arange(steps)).astype("datetime64[s]")


def day_numbers(cube: xr.DataArray) -> np.ndarray:
    return ((cube.time - cube.time[0]) / np.timedelta64(1, "D")).values


def make_cube(
    scale: float, *, steps: int = 3650, rows: int = 64, missing: float = 0.0
) -> xr.DataArray:
    """A seasonal cycle plus noise in float32: `steps` days of `scale * rows` x 64 series."""
    rng = np.random.default_rng(0)
    values = rng.standard_normal((steps, max(1, round(scale * rows)), 64), np.float32)
    values += np.sin(np.arange(steps, dtype=np.float32) * (2 * np.pi / 365))[:, None, None]
    if missing:
        values[rng.random(values.shape, np.float32) < missing] = np.nan
    return xr.DataArray(values, {"time": days(steps)}, ("time", "y", "x"))


def time_last(cube: xr.DataArray) -> xr.DataArray:
    """The same cube, with time as the last axis in memory."""
    moved = cube.transpose(..., "time")
    return moved.copy(data=np.ascontiguousarray(moved.values))


def some_series(cube: xr.DataArray, count: int) -> np.ndarray:
    """The first few series as columns, for peers that are too slow for the whole cube."""
    return cube.isel(y=0, x=slice(count)).transpose("time", "x").values.astype(float)


def epanechnikov(u: np.ndarray) -> np.ndarray:
    return np.maximum(1 - u**2, 0)


def tricube(u: np.ndarray) -> np.ndarray:
    return np.maximum(1 - np.abs(u) ** 3, 0) ** 3


def gaussian(u: np.ndarray) -> np.ndarray:
    return np.exp(-(u**2) / 2) * (np.abs(u) <= 4)


def equivalent_kernel(radius: int, degree: int) -> np.ndarray:
    """The weights of an Epanechnikov fit away from the ends, as a float32 convolution kernel."""
    u = np.arange(1 - radius, radius) / radius
    root = np.sqrt(epanechnikov(u))
    design = root[:, None] * np.vander(u, degree + 1, increasing=True)
    return (np.linalg.pinv(design)[0] * root).astype(np.float32)


def check_fit(
    result: xr.DataArray,
    cube: xr.DataArray,
    bandwidth: float,
    degree: int,
    kernel: Callable[[np.ndarray], np.ndarray] = epanechnikov,
    positions: xr.DataArray | None = None,
) -> None:
    """Compare the first and the last series with `np.polyfit`, at targets from end to end."""
    for corner in ({"y": 0, "x": 0}, {"y": -1, "x": -1}):
        y = cube.isel(corner).values.astype(float)
        x = day_numbers(cube) if positions is None else positions.isel(corner).values
        valid = np.flatnonzero(np.isfinite(y))
        targets = valid[np.linspace(0, valid.size - 1, 25).astype(int)]
        expected = []
        for target in targets:
            u = (x[valid] - x[target]) / bandwidth
            expected.append(np.polyfit(u, y[valid], degree, w=np.sqrt(kernel(u)))[-1])
        check(result.isel(corner).values[targets], expected, TOLERANCE)


def r_lowess(x: np.ndarray, y: np.ndarray, neighbors: int, passes: int, repeats: int = 3) -> Timed:
    """R's exact `lowess` of each column of `y`, in seconds per sample. `x` may have columns too."""
    seconds, fitted = time_r(
        f"""sapply(seq_len(ncol(y)), function(j) {{
            fit <- y[, j]
            ok <- is.finite(fit)
            f <- ({neighbors} + 0.5) / sum(ok)
            fit[ok] <- lowess(x[ok, j], fit[ok], f = f, iter = {passes}, delta = 0)$y
            fit
        }})""",
        x=np.broadcast_to(x.reshape(len(y), -1), y.shape),
        y=y,
        repeats=repeats,
    )
    return Timed(seconds / y.size, fitted)
