"""Cost against the window's width: a float32 cube of 40,000 x 8 x 64, with 91 and 3651 steps."""

from collections.abc import Callable

import numpy as np
import xarray as xr
from scipy.signal import fftconvolve

import xsmooth

from cubes import (
    TOLERANCE,
    check_fit,
    epanechnikov,
    equivalent_kernel,
    gaussian,
    make_cube,
    tricube,
)
from harness import at_least, at_most, check, main, per_sample, race, row, time_r

NARROW, WIDE = 46, 1826


@row
def complete(scale: float) -> None:
    cube = make_cube(scale, steps=40_000, rows=8)
    weights = equivalent_kernel(WIDE, 2)[:, None, None]
    timed = race(
        wide=lambda: xsmooth.local_poly(cube, "time", f"{WIDE}D", degree=2),
        narrow=lambda: xsmooth.local_poly(cube, "time", f"{NARROW}D", degree=2),
        fft=lambda: fftconvolve(cube.values, weights, "same", axes=0),
    )
    check_fit(timed["wide"].result, cube, WIDE, 2)
    check(timed["wide"].result[WIDE:-WIDE], timed["fft"].result[WIDE:-WIDE], TOLERANCE)
    wide, narrow, fft = (seconds / cube.size for seconds, _ in timed.values())
    at_least(
        "3651 steps: speed-up on fftconvolve", fft / wide, 2, per_sample(ours=wide, fftconvolve=fft)
    )
    at_most("time against 91 steps", wide / narrow, 3, per_sample(narrow=narrow))


def with_gaps(scale: float, kernel: Callable[[np.ndarray], np.ndarray], reach: int) -> None:
    """`reach` is the window's half-width in bandwidths."""
    cube = make_cube(scale, steps=40_000, rows=8, missing=0.25)

    def smooth(radius: int) -> xr.DataArray:
        return xsmooth.local_poly(cube, "time", f"{24 * radius // reach}h", kernel=kernel.__name__)

    timed = race(wide=lambda: smooth(WIDE), narrow=lambda: smooth(NARROW))
    check_fit(timed["wide"].result, cube, WIDE / reach, 1, kernel)
    check_fit(timed["narrow"].result, cube, NARROW / reach, 1, kernel)
    wide, narrow = (seconds / cube.size for seconds, _ in timed.values())
    at_most(
        "25% missing: time at 3651 against 91 steps",
        wide / narrow,
        4,
        per_sample(wide=wide, narrow=narrow),
    )


@row
def gaps_tricube(scale: float) -> None:
    with_gaps(scale, tricube, reach=1)


@row
def gaps_gaussian(scale: float) -> None:
    with_gaps(scale, gaussian, reach=4)


def check_last_pass(result: xr.DataArray, series: xr.DataArray) -> None:
    """Redo the third robustness pass of a default `lowess` with `np.polyfit`, at a few targets."""
    x, y = series.x.values, series.values
    residuals = y - xsmooth.lowess(series, "x", iterations=2).values
    robustness = epanechnikov(residuals / (6 * np.median(np.abs(residuals)))) ** 2
    for target in np.linspace(0, x.size - 1, 10).astype(int):
        offsets = x - x[target]
        u = offsets / np.sort(np.abs(offsets))[2 * x.size // 3 - 1]
        check(result[target], np.polyfit(u, y, 1, w=np.sqrt(robustness * tricube(u)))[-1], 1e-8)


@row
def default_lowess(scale: float) -> None:
    def series(size: int) -> xr.DataArray:
        rng = np.random.default_rng(0)
        x = np.sort(rng.uniform(0, 10, size))
        return xr.DataArray(np.sin(x) + rng.standard_normal(size), {"x": x})

    short, long = series(round(10_000 * scale)), series(round(100_000 * scale))
    timed = race(short=lambda: xsmooth.lowess(short, "x"), long=lambda: xsmooth.lowess(long, "x"))
    r = time_r("lowess(x, y, delta = 0)$y", x=short.x.values, y=short.values, repeats=1)
    check(timed["short"].result, r.result, 1e-6)
    check_last_pass(timed["long"].result, long)  # R would take minutes.
    growth = timed["long"].seconds / timed["short"].seconds
    detail = ", ".join(
        f"{result.size} samples {seconds:.3f} s" for seconds, result in timed.values()
    )
    at_most("time for ten times the samples", growth, 20, detail)


if __name__ == "__main__":
    main()
