"""`local_poly` in memory: a float32 cube of 3650 x 64 x 64, with a window of 91 steps."""

import itertools
import os
import subprocess
import sys
import tempfile
import tracemalloc
from functools import partial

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


def rolling_mean(series: xr.DataArray) -> xr.DataArray:
    return series.rolling(time=2 * RADIUS - 1, center=True).mean()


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
    # More indexes than are remembered.
    shifts = np.arange(1, 51).astype("timedelta64[D]")
    others = itertools.cycle([series.assign_coords(time=series.time + one) for one in shifts])
    calls = {
        "rolling": lambda: rolling_mean(series),
        "same index": lambda: smooth(series, 1),
        "new index": lambda: smooth(next(others), 1),
    }
    # Calls this short are timed in runs of their own, as a loop over stations makes them.
    timed = {name: race(call=call, repeats=300)["call"] for name, call in calls.items()}
    rolling = timed.pop("rolling").seconds
    for name, (seconds, result) in timed.items():
        check_fit(series.copy(data=result.values).expand_dims(["y", "x"]), cube, RADIUS, 1)
        detail = f"ours {1e6 * seconds:.0f}, rolling {1e6 * rolling:.0f} us"
        at_most(f"1000 samples, {name}: time against rolling", seconds / rolling, 2, detail)


@row
def long_series(scale: float) -> None:
    size = int(scale * 10_000_000)
    values = np.random.default_rng(0).standard_normal(size, np.float32)
    series = xr.DataArray(values, {"time": xr.date_range("2001", periods=size, freq="min")})
    numbered = series.assign_coords(time=0.1 * np.arange(size))
    calls = {
        "local_poly": lambda one: xsmooth.local_poly(one, "time", f"{RADIUS}min"),
        "running_mean": lambda one: xsmooth.running_mean(one, "time", 2 * RADIUS - 1),
        "savgol": lambda one: xsmooth.savgol(one, "time", 2 * RADIUS - 1, 2),
        "knn": lambda one: xsmooth.knn(one, "time", 2 * RADIUS - 1),
        "gaussian": lambda one: xsmooth.gaussian(one, "time", "11min"),
        "lowpass": lambda one: xsmooth.lowpass(one, "time", "45min"),
    }
    timed = race(
        rolling=lambda: rolling_mean(series),
        numbers=lambda: xsmooth.local_poly(numbered, "time", 0.1 * RADIUS),
        **{name: partial(call, series) for name, call in calls.items()},
    )
    rolling, means = timed.pop("rolling")
    check(timed["running_mean"].result, means, 1e-3)  # The peer's running sum drifts in float32.
    check(timed["numbers"].result, timed["local_poly"].result, TOLERANCE)
    for name, call in calls.items():  # A short stretch takes another path.
        check(timed[name].result[-2000:], call(series[-3000:])[-2000:], TOLERANCE)
    for name, (seconds, _) in timed.items():
        detail = per_sample(ours=seconds / size, rolling=rolling / size)
        at_most(f"one long series, {name}: against rolling", seconds / rolling, 1, detail)


@row
def own_kernel(scale: float) -> None:
    def hann(u: np.ndarray) -> np.ndarray:
        return np.cos(np.pi / 2 * np.clip(u, -1, 1)) ** 2

    cube, weights = make_cube(scale), hann(np.arange(-100, 101) / 101)
    taps = (weights / weights.sum()).astype(np.float32)[:, None, None]
    timed = race(
        ours=lambda: xsmooth.local_poly(cube, "time", "101D", kernel=hann),
        fft=lambda: fftconvolve(cube.values, taps, "same", axes=0),
    )
    check_fit(timed["ours"].result, cube, 101, 1, hann)
    check(timed["ours"].result[100:-100], timed["fft"].result[100:-100], TOLERANCE)
    ours, fft = (seconds / cube.size for seconds, _ in timed.values())
    at_least("201 steps: speed-up on fftconvolve", fft / ours, 2, per_sample(ours=ours, fft=fft))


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
    at_most("import and first result, after installing", cold, 5, unit=" s")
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
