"""The named smoothers: a float32 cube of 3650 x 64 x 64, with about 91 samples to a window."""

from collections.abc import Callable

import fastlowess
import numpy as np
import xarray as xr
from scipy.ndimage import gaussian_filter1d, uniform_filter1d
from scipy.signal import savgol_filter
from statsmodels.nonparametric.smoothers_lowess import lowess as statsmodels_lowess

import xsmooth

from cubes import (
    TOLERANCE,
    check_fit,
    day_numbers,
    make_cube,
    r_lowess,
    some_series,
    time_last,
    tricube,
)
from harness import at_least, at_most, check, main, per_sample, race, row

WINDOW = 91


def robust_lowess(cube: xr.DataArray, target: float) -> None:
    x, y = day_numbers(cube), some_series(cube, 16)
    valid = np.isfinite(y[:, 0])
    one, frac = (x[valid], y[valid, 0]), (WINDOW + 0.5) / valid.sum()
    model = fastlowess.Lowess(frac, iterations=3, delta=0.0, parallel=False)
    timed = race(
        ours=lambda: xsmooth.lowess(cube, "time", neighbors=WINDOW, iterations=3),
        fastlowess=lambda: model.fit(*one),
        statsmodels=lambda: statsmodels_lowess(*one[::-1], frac=frac, it=3),
    )
    r = r_lowess(x, y, WINDOW, passes=3)
    check(some_series(timed["ours"].result, 16), r.result, TOLERANCE)
    ours = timed.pop("ours").seconds / cube.size
    others = {name: seconds / len(x) for name, (seconds, _) in timed.items()}
    at_least(
        "3 passes: speed-up on R",
        r.seconds / ours,
        target,
        per_sample(ours=ours, R=r.seconds, **others),
    )


@row
def lowess_complete(scale: float) -> None:
    robust_lowess(make_cube(scale), target=30)


@row
def lowess_gaps(scale: float) -> None:
    robust_lowess(make_cube(scale, missing=0.25), target=15)


@row
def positions_per_series(scale: float) -> None:
    cube = time_last(make_cube(scale, rows=16))
    steps = np.random.default_rng(1).uniform(0.5, 1.5, cube.shape)
    positions = cube.copy(data=steps.cumsum(axis=-1))
    options = {"kernel": "tricube", "use_coordinate": positions}
    seconds, result = race(ours=lambda: xsmooth.local_poly(cube, "time", WINDOW / 2, **options))[
        "ours"
    ]
    check_fit(result, cube, WINDOW / 2, 1, tricube, positions)
    ours = seconds / cube.size
    r = r_lowess(some_series(positions, 32), some_series(cube, 32), WINDOW, passes=0).seconds
    at_least("speed-up on R's plain fit", r / ours, 10, per_sample(ours=ours, R=r))


@row
def long_series(scale: float) -> None:
    rng = np.random.default_rng(0)
    size = max(2000, round(100_000 * scale))
    x = rng.uniform(0.5, 1.5, size).cumsum()
    series = xr.DataArray(np.sin(x / 2000) + rng.standard_normal(size), {"x": x})
    seconds, result = race(ours=lambda: xsmooth.lowess(series, "x", neighbors=1000))["ours"]
    r = r_lowess(x, series.values[:, None], 1000, passes=3, repeats=2)
    check(result, r.result[:, 0], 1e-6)
    ours = seconds / size
    at_least(
        "1000 neighbours, 3 passes: speed-up on R",
        r.seconds / ours,
        5,
        per_sample(ours=ours, R=r.seconds),
    )


def against_scipy(
    cube: xr.DataArray,
    preset: Callable[[xr.DataArray], xr.DataArray],
    scipy_filter: Callable[[np.ndarray], np.ndarray],
    compared: slice,
) -> None:
    few = np.ascontiguousarray(cube.values[:, :8])
    timed = race(
        ours=lambda: preset(cube),
        scipy=lambda: scipy_filter(few),
        local_poly=lambda: xsmooth.local_poly(cube, "time", "46D", degree=2),
    )
    check(timed["ours"].result[compared, :8], timed["scipy"].result[compared], TOLERANCE)
    ours, scipy, plain = (seconds / result.size for seconds, result in timed.values())
    at_least("speed-up on SciPy", scipy / ours, 2, per_sample(ours=ours, scipy=scipy))
    # "As fast as", with room for the noise between two timings.
    at_most("time against local_poly", ours / plain, 1.2, per_sample(local_poly=plain))


@row
def savgol(scale: float) -> None:
    against_scipy(
        make_cube(scale),
        lambda cube: xsmooth.savgol(cube, "time", WINDOW, 2),
        lambda values: savgol_filter(values, WINDOW, 2, axis=0),
        compared=slice(None),
    )


@row
def gaussian(scale: float) -> None:
    against_scipy(
        make_cube(scale),
        lambda cube: xsmooth.gaussian(cube, "time", "270h"),
        lambda values: gaussian_filter1d(values, 11.25, axis=0, radius=45),
        compared=slice(45, -45),
    )


@row
def running_mean_scipy(scale: float) -> None:
    against_scipy(
        make_cube(scale),
        lambda cube: xsmooth.running_mean(cube, "time", WINDOW),
        lambda values: uniform_filter1d(values, WINDOW, axis=0),
        compared=slice(45, -45),
    )


def against_rolling(cube: xr.DataArray) -> tuple[float, str]:
    """How many times faster `running_mean` is than the faster engine of `rolling().mean()`."""

    def rolling(numbagg: bool) -> xr.DataArray:
        with xr.set_options(use_numbagg=numbagg, use_bottleneck=not numbagg):
            return cube.rolling(time=WINDOW, center=True).mean()

    timed = race(
        ours=lambda: xsmooth.running_mean(cube, "time", WINDOW),
        bottleneck=lambda: rolling(numbagg=False),
        numbagg=lambda: rolling(numbagg=True),
    )
    check(timed["ours"].result, timed["numbagg"].result, TOLERANCE)
    times = {name: seconds / cube.size for name, (seconds, _) in timed.items()}
    return min(times["bottleneck"], times["numbagg"]) / times["ours"], per_sample(**times)


@row
def running_mean_rolling(scale: float) -> None:
    cube = make_cube(scale)
    speed_up, detail = against_rolling(cube)
    at_least("time first: speed-up on rolling().mean()", speed_up, 2, detail)
    speed_up, detail = against_rolling(time_last(cube))
    at_most("time last: time against rolling().mean()", 1 / speed_up, 1.5, detail)


@row
def fill_gaps(scale: float) -> None:
    cube = make_cube(scale, missing=0.25)
    timed = race(
        filled=lambda: xsmooth.local_poly(cube, "time", "46D", fill_gaps=True),
        plain=lambda: xsmooth.local_poly(cube, "time", "46D"),
    )
    check_fit(timed["filled"].result, cube, 46, 1)
    assert timed["filled"].result[46:-46].notnull().all()
    filled, plain = (seconds / cube.size for seconds, _ in timed.values())
    at_most(
        "25% missing: time against not filling",
        filled / plain,
        1.5,
        per_sample(filled=filled, plain=plain),
    )


if __name__ == "__main__":
    main()
