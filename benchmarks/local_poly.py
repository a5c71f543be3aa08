"""`local_poly` in memory: a float32 cube of 3650 x 64 x 64, with a window of 91 steps."""

import os
import subprocess
import sys
import tempfile
import tracemalloc

import cv2
import numpy as np
import xarray as xr
from scipy.signal import fftconvolve, savgol_filter

import xsmooth

from cubes import (
    TOLERANCE,
    check_fit,
    day_numbers,
    equivalent_kernel,
    make_cube,
    r_lowess,
    some_series,
    time_last,
)
from harness import at_least, at_most, check, main, per_sample, race, row, threads

RADIUS = 46  # The Epanechnikov kernel is zero at its edge, so 91 samples count.


def smooth(cube: xr.DataArray, degree: int, radius: int = RADIUS) -> xr.DataArray:
    return xsmooth.local_poly(cube, "time", f"{radius}D", degree=degree)


def linear_fit_by_fft(values: np.ndarray) -> np.ndarray:
    """The local linear fit of gappy data, from five convolutions."""
    u = (np.arange(RADIUS - 1, -RADIUS, -1, dtype=np.float32) / RADIUS)[:, None, None]
    valid = np.isfinite(values)
    mask, data = valid.astype(np.float32), np.where(valid, values, 0)
    s0, s1, s2 = (fftconvolve(mask, (1 - u**2) * u**k, "same", axes=0) for k in range(3))
    t0, t1 = (fftconvolve(data, (1 - u**2) * u**k, "same", axes=0) for k in range(2))
    return np.where(valid, (s2 * t0 - s1 * t1) / (s0 * s2 - s1**2), np.nan)


@row
def complete(scale: float) -> None:
    cube = make_cube(scale)
    values, weights = cube.values, equivalent_kernel(RADIUS, 2)
    few = np.ascontiguousarray(values[:, :4])
    timed = race(
        ours=lambda: smooth(cube, 2),
        savgol=lambda: savgol_filter(few, weights.size, 2, axis=0),
        fft=lambda: fftconvolve(values, weights[:, None, None], "same", axes=0),
        opencv=lambda: cv2.sepFilter2D(
            values.reshape(len(values), -1), -1, np.ones_like(weights[:1]), weights
        ),
    )
    check_fit(timed["ours"].result, cube, RADIUS, 2)
    inner = slice(RADIUS, -RADIUS)
    for peer in ("fft", "opencv"):
        check(timed["ours"].result[inner], timed[peer].result.reshape(cube.shape)[inner], TOLERANCE)
    ours, savgol, fft, opencv = (seconds / result.size for seconds, result in timed.values())
    at_least(
        "degree 2: speed-up on savgol_filter",
        savgol / ours,
        12,
        per_sample(ours=ours, savgol=savgol),
    )
    at_least(
        "speed-up on fftconvolve and sepFilter2D",
        min(fft, opencv) / ours,
        2,
        per_sample(fftconvolve=fft, sepFilter2D=opencv),
    )


@row
def narrow_window(scale: float) -> None:
    cube = make_cube(scale)
    timed = race(ours=lambda: smooth(cube, 2, radius=4), copy=cube.values.copy, repeats=5)
    check_fit(timed["ours"].result, cube, 4, 2)
    ours, copy = (seconds / cube.size for seconds, _ in timed.values())
    at_most("7 steps: time against one copy", ours / copy, 3, per_sample(ours=ours, copy=copy))


@row
def layouts(scale: float) -> None:
    cube = make_cube(scale)
    y, x = np.indices(cube.shape[1:])
    land = (np.sin(x / 5) * np.cos(y / 7) > 0.3) & (x < 63)  # Islands, about 30% of the cells.
    masked, moved = cube.where(xr.DataArray(~land, dims=("y", "x"))), time_last(cube)
    timed = race(
        plain=lambda: smooth(cube, 2),
        last=lambda: smooth(moved, 2),
        masked=lambda: smooth(masked, 2),
        repeats=5,
    )
    check_fit(timed["last"].result, moved, RADIUS, 2)
    check(timed["masked"].result, timed["plain"].result.where(masked.notnull()), TOLERANCE)
    plain, last, mask = (seconds / cube.size for seconds, _ in timed.values())
    at_most(
        "time last: time against time first", last / plain, 1.5, per_sample(last=last, first=plain)
    )
    at_most("land mask: time against none", mask / plain, 1.5, per_sample(masked=mask))


@row
def gaps(scale: float) -> None:
    cube = make_cube(scale, missing=0.25)
    few = np.ascontiguousarray(cube.values[:, :16])
    timed = race(ours=lambda: smooth(cube, 1), fft=lambda: linear_fit_by_fft(few))
    check_fit(timed["ours"].result, cube, RADIUS, 1)
    check(timed["ours"].result[:, :16], timed["fft"].result, 1e-4)  # The FFTs are in float32.
    ours, fft = (seconds / result.size for seconds, result in timed.values())
    # The same window holds three quarters as many valid samples.
    r = r_lowess(day_numbers(cube), some_series(cube, 32), neighbors=68, passes=0).seconds
    at_least(
        "25% missing: speed-up on five FFT convolutions",
        fft / ours,
        3,
        per_sample(ours=ours, fft=fft),
    )
    at_least("speed-up on R's lowess(iter=0, delta=0)", r / ours, 25, per_sample(R=r))


@row
def uneven_times(scale: float) -> None:
    cube = make_cube(scale, missing=0.25)
    jitter = np.random.default_rng(1).integers(0, 86400, cube.time.size).astype("timedelta64[s]")
    jittered = cube.assign_coords(time=cube.time.values + jitter)
    timed = race(uneven=lambda: smooth(jittered, 1), even=lambda: smooth(cube, 1))
    check_fit(timed["uneven"].result, jittered, RADIUS, 1)
    uneven, even = (seconds / cube.size for seconds, _ in timed.values())
    at_most(
        "25% missing: time against even times",
        uneven / even,
        1.3,
        per_sample(uneven=uneven, even=even),
    )


@row
def two_threads(scale: float) -> None:
    cube = make_cube(scale, missing=0.25)

    def on_two_threads() -> xr.DataArray:
        with threads(2):
            return smooth(cube, 1)

    timed = race(one=lambda: smooth(cube, 1), two=on_two_threads, repeats=5)
    check_fit(timed["two"].result, cube, RADIUS, 1)
    one, two = (seconds / cube.size for seconds, _ in timed.values())
    at_least("25% missing: speed-up on one thread", one / two, 1.7, per_sample(one=one, two=two))


@row
def short_series(scale: float) -> None:
    cube = make_cube(1, steps=1000, rows=1).isel(x=[0])
    series = cube.squeeze().copy()
    seconds, result = race(ours=lambda: smooth(series, 2), repeats=50)["ours"]
    check_fit(result.expand_dims(["y", "x"]), cube, RADIUS, 2)
    at_most("one series of 1000 samples, warm", 1e3 * seconds, 2, unit=" ms")


FIRST_RESULT = """
import time, numpy as np, xarray as xr
line = xr.DataArray(np.arange(1000.0), {"time": xr.date_range("2000", periods=1000)})
start = time.perf_counter()
import xsmooth
result = line.smooth.local_poly("time", "46D")
print(time.perf_counter() - start)
np.testing.assert_allclose(result, line, atol=1e-6)
"""


@row
def first_result(scale: float) -> None:
    with tempfile.TemporaryDirectory() as cache:
        command, env = [sys.executable, "-c", FIRST_RESULT], os.environ | {"NUMBA_CACHE_DIR": cache}
        cold, *later = (float(subprocess.check_output(command, env=env)) for _ in range(3))
    at_most("import and first result, after installing", cold, 10, unit=" s")
    at_most("in a later process", min(later), 1.5, unit=" s")


@row
def peak_memory(scale: float) -> None:
    cube = make_cube(scale, rows=1072)
    for name in ("no gaps", "with gaps"):
        smooth(cube[:, :1], 2)  # Keep the compiler's memory out of the count.
        tracemalloc.start()
        result = smooth(cube, 2)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        check_fit(result, cube, RADIUS, 2)
        at_most(
            f"{name}: peak memory against the input",
            peak / cube.nbytes,
            1.25,
            f"input {cube.nbytes / 1e9:.2f} GB",
        )
        cube.values.reshape(-1)[::11] = np.nan


if __name__ == "__main__":
    main()
