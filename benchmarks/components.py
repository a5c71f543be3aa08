"""`decompose` and `detrend` on float32 cubes of 75 years of months, and of 30 years of days."""

import numpy as np
import xarray as xr

import xsmooth

from harness import at_least, check, main, per_sample, race, row, time_r


def seasonal_cube(steps: int, period: int, cells: int) -> xr.DataArray:
    time = xr.date_range(
        "1950", periods=steps, freq="MS" if period == 12 else "D", calendar="noleap"
    )
    years = np.arange(steps)[:, None] / period
    noise = np.random.default_rng(0).normal(size=(steps, cells))
    values = 0.02 * years + 5 * np.sin(2 * np.pi * years) + noise
    return xr.DataArray(values.astype(np.float32), {"time": time}, ("time", "cell"))


def against_stl(cube: xr.DataArray, period: int, iterations: int, target: int, gaps: bool) -> None:
    """R takes no gaps, so it always gets the complete series, and only some of them."""
    holes = np.random.default_rng(1).random(cube.shape) < 0.25
    data = cube.where(~holes) if gaps else cube
    ours = race(ours=lambda: xsmooth.decompose(data, "time", iterations=iterations))["ours"]
    some = cube.values[:, : 90_000 // len(cube)]
    call = f"stl(ts(v, frequency={period}), 13, inner=2, outer={iterations}%s)$time.series[, 2]"
    peer = time_r(f"apply(y, 2, function(v) {call % ''})", y=some)
    exact = call % ", s.degree=1, s.jump=1, t.jump=1, l.jump=1"
    expected = time_r(exact, v=some[:, 0], repeats=1).result
    # With gaps the noise in the trend differs; in robust passes R's median may be a neighbour's.
    check(
        ours.result.trend[12:-12, 0], expected[12:-12], 1 if gaps else 2e-3 if iterations else 1e-5
    )
    mine, theirs = ours.seconds / cube.size, peer.seconds / some.size
    at_least("against R's stl", theirs / mine, target, per_sample(ours=mine, stl=theirs))


@row
def decompose_months(scale: float) -> None:
    against_stl(seasonal_cube(900, 12, round(4096 * scale)), 12, 0, 8, gaps=False)


@row
def decompose_robust(scale: float) -> None:
    against_stl(seasonal_cube(900, 12, round(2048 * scale)), 12, 2, 2, gaps=False)


@row
def decompose_gaps(scale: float) -> None:
    against_stl(seasonal_cube(900, 12, round(2048 * scale)), 12, 0, 2, gaps=True)


@row
def decompose_days(scale: float) -> None:
    against_stl(seasonal_cube(10950, 365, round(256 * scale)), 365, 0, 2, gaps=False)


def against_polyfit(scale: float, missing: float) -> None:
    cube = seasonal_cube(10950, 365, round(512 * scale)).drop_vars("time")
    cube = cube.where(np.random.default_rng(1).random(cube.shape) >= missing)
    cube["time"] = xr.date_range("1990", periods=len(cube))

    def by_polyfit() -> xr.DataArray:
        return cube - xr.polyval(cube.time, cube.polyfit("time", 1).polyfit_coefficients)

    timed = race(ours=lambda: xsmooth.detrend(cube, "time"), peer=by_polyfit, repeats=2)
    check(xsmooth.detrend(cube, "time", harmonics=0), timed["peer"].result, 1e-5)
    ours, peer = (seconds / cube.size for seconds, _ in timed.values())
    at_least("against polyfit and polyval", peer / ours, 2, per_sample(ours=ours, xarray=peer))


@row
def detrend_complete(scale: float) -> None:
    against_polyfit(scale, 0)


@row
def detrend_gaps(scale: float) -> None:
    against_polyfit(scale, 0.25)


if __name__ == "__main__":
    main()
