"""Filters by period, and trailing fits: float32 cubes with time first."""

import numpy as np
import xarray as xr
from scipy.signal import fftconvolve, firwin

import xsmooth

from harness import at_least, at_most, check, main, per_sample, race, row


def noise(steps: int, series: float) -> xr.DataArray:
    shape = steps, max(round(series / 64), 1), 64
    values = np.random.default_rng(0).standard_normal(shape, np.float32)
    return xr.DataArray(values, {"time": xr.date_range("1900", periods=steps)}, ["time", "y", "x"])


def lanczos(count: int, cutoff: float) -> np.ndarray:
    return firwin(count, 1 / cutoff, window="lanczos", fs=1)


def against_fft(what, ours, cube: xr.DataArray, taps: np.ndarray, target: float, gaps=0.0) -> None:
    """The peer gets complete data, since one gap would spoil its whole series."""
    gappy = cube.where(np.random.default_rng(1).random(cube.shape) >= gaps) if gaps else cube
    column, inside = taps.astype(np.float32)[:, None, None], slice(len(taps), -len(taps))
    timed = race(
        ours=lambda: ours(gappy), fftconvolve=lambda: fftconvolve(cube.values, column, "same", 0)
    )
    found, series = timed["ours"].result[:, 0, 0], gappy[:, 0, 0]
    bridged = np.convolve(series.interpolate_na("time"), taps, "same")
    check(found[inside], np.where(series.notnull(), bridged, np.nan)[inside], 1e-5)
    seconds = {name: one.seconds / cube.size for name, one in timed.items()}
    at_least(what, seconds["fftconvolve"] / seconds["ours"], target, per_sample(**seconds))


@row
def bandpass(scale: float) -> None:
    def ours(cube: xr.DataArray) -> xr.DataArray:
        return xsmooth.bandpass(cube, "time", "20D", "100D")

    cube, taps = noise(3650, 4096 * scale), lanczos(201, 20) - lanczos(201, 100)
    against_fft("201 taps: speed-up", ours, cube, taps, 2.5)
    against_fft("the same, 10% missing", ours, cube, taps, 1.5, gaps=0.1)


@row
def lowpass(scale: float) -> None:
    def ours(cube: xr.DataArray) -> xr.DataArray:
        return xsmooth.lowpass(cube, "time", "1825D")

    against_fft("3651 taps: speed-up", ours, noise(40_000, 384 * scale), lanczos(3651, 1825), 1.5)


@row
def trailing(scale: float) -> None:
    cube = noise(3650, 4096 * scale)
    gappy = cube.where(np.random.default_rng(1).random(cube.shape) > 0.25)
    for what, data in ("no gaps", cube), ("25% missing", gappy):
        timed = race(
            trailing=lambda data=data: xsmooth.local_poly(data, "time", "91D", align="trailing"),
            centred=lambda data=data: xsmooth.local_poly(data, "time", "46D"),
        )
        last = xsmooth.local_poly(data[:1000, 0], "time", "91D")[-1]
        check(timed["trailing"].result[999, 0], last, 1e-5)
        seconds = {name: one.seconds / cube.size for name, one in timed.items()}
        ratio = seconds["trailing"] / seconds["centred"]
        at_most(f"91 samples, {what}: time", ratio, 1.2, per_sample(**seconds))


if __name__ == "__main__":
    main()
