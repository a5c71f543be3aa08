"""Densities, quantiles, climatologies and regression, on 30 years of days in 512 cells."""

from functools import partial

import bottleneck
import numpy as np
import xarray as xr
from KDEpy import FFTKDE
from scipy.stats import gaussian_kde
from xclim.core.calendar import percentile_doy

import xsmooth

from cubes import TOLERANCE, make_cube, time_last
from harness import at_least, at_most, check, main, per_sample, race, row

DAYS = 10957


def thirty_years(scale: float, missing: float = 0.0) -> xr.DataArray:
    return make_cube(scale, steps=DAYS, rows=8, missing=missing).assign_attrs(units="K")


def faster(what: str, target: float, ours: float, peer: float) -> None:
    at_least(what, peer / ours, target, per_sample(xsmooth=ours, peer=peer))


@row
def kde(scale: float) -> None:
    cube, at = thirty_years(scale), np.linspace(-8, 8, 128)
    series = time_last(cube).values.reshape(-1, DAYS)
    times = race(
        ours=lambda: cube.smooth.kde("time", at=at),
        peer=lambda: [FFTKDE(bw=x.std() * DAYS**-0.2).fit(x).evaluate(at) for x in series],
    )
    exact = gaussian_kde(series[0])(at)
    check(times["ours"].result[0, 0], exact, 5e-4 * exact.max())
    ours, peer = (each.seconds / cube.size for each in times.values())
    faster("128 points, against a loop of FFTKDE", 4, ours, peer)


@row
def quantile(scale: float) -> None:
    cube = thirty_years(scale)
    few, inner = cube[:, :1, :16], slice(45, -45)
    times = race(
        uniform=lambda: cube.smooth.quantile("time", "45D", q=0.9, kernel="uniform"),
        epanechnikov=lambda: cube.smooth.quantile("time", "46D", q=0.9),
        peer=lambda: few.rolling(time=91, center=True).construct("w").quantile(0.9, "w"),
    )
    windows = np.lib.stride_tricks.sliding_window_view(cube.values[:, 0, 0], 91)
    shares = {"uniform": np.ones(91), "epanechnikov": 1 - (np.arange(-45, 46) / 46) ** 2}
    for (kernel, weights), target in zip(shares.items(), (40, 10), strict=True):
        exact = np.quantile(windows, 0.9, axis=1, weights=weights, method="inverted_cdf")
        check(times[kernel].result[inner, 0, 0], exact, 0)
        ours, peer = times[kernel].seconds / cube.size, times["peer"].seconds / few.size
        faster(f"{kernel}, against rolling.construct", target, ours, peer)


@row
def median(scale: float) -> None:
    cube = thirty_years(scale)
    for name, data, half in (
        ("window 91", cube, 45),
        ("window 91, time last", time_last(cube), 45),
        ("window 1825, time last", time_last(cube), 912),
    ):
        axis = data.get_axis_num("time")
        times = race(
            ours=lambda data=data, half=half: data.smooth.quantile(
                "time", f"{half}D", q=0.5, kernel="uniform"
            ),
            peer=lambda data=data, half=half, axis=axis: bottleneck.move_median(
                data.values, 2 * half + 1, axis=axis
            ),
        )
        trailing = times["peer"].result.take(range(2 * half, DAYS), axis)
        check(times["ours"].result.isel(time=slice(half, -half)), trailing, 0)
        ours, peer = (each.seconds / cube.size for each in times.values())
        faster(f"{name}, against move_median", 1.5, ours, peer)


def kernel_by_day(cube: xr.DataArray, day: int) -> np.ndarray:
    offsets = (cube.time.dt.dayofyear.values - day + 182) % 365.2425 - 182
    return np.maximum(1 - (offsets / 15) ** 2, 0)


@row
def climatology_mean(scale: float) -> None:
    complete, gappy = thirty_years(scale), thirty_years(scale, missing=0.05)
    for name, cube in {
        "complete": complete,
        "5% gaps": gappy,
        "time last": time_last(complete),
    }.items():
        times = race(
            repeats=7,
            ours=lambda cube=cube: cube.smooth.climatology(),
            peer=lambda cube=cube: cube.groupby("time.dayofyear").mean(),
        )
        first = {dim: 0 for dim in cube.dims if dim != "time"}
        offsets, values = cube.time.dt.dayofyear.values - 100, cube.isel(first).values
        valid, roots = np.isfinite(values), np.sqrt(kernel_by_day(cube, 100))
        exact = np.polyfit(offsets[valid], values[valid].astype(float), 1, w=roots[valid])[1]
        check(times["ours"].result.sel(dayofyear=100).isel(first), exact, TOLERANCE)
        ours, peer = (each.seconds / cube.size for each in times.values())
        faster(f"{name}, against groupby with flox", 2, ours, peer)


@row
def climatology_spread(scale: float) -> None:
    cube = thirty_years(scale)
    times = race(
        ours=lambda: cube.smooth.climatology(statistic="std"),
        peer=lambda: cube.groupby("time.dayofyear").std(),
    )
    squares = cube.astype(float).smooth.anomalies() ** 2
    exact = squares.weighted(xr.DataArray(kernel_by_day(cube, 1), dims="time")).mean("time") ** 0.5
    check(times["ours"].result.sel(dayofyear=1), exact, TOLERANCE)
    faster("against groupby with flox", 2, *(each.seconds / cube.size for each in times.values()))


@row
def climatology_quantile(scale: float) -> None:
    cube = thirty_years(scale)
    few = cube[:, :1, :32]
    times = race(
        ours=lambda: cube.smooth.climatology(q=0.9),
        peer=lambda: percentile_doy(few, window=29, per=90),
    )
    passed = cube > times["ours"].result.sel(dayofyear=cube.time.dt.dayofyear)
    at_most("q=0.9, days above it: off 10% by", abs(100 * float(passed.mean()) - 10), 0.5, unit="%")
    ours, peer = times["ours"].seconds / cube.size, times["peer"].seconds / few.size
    faster("q=0.9, against percentile_doy", 5, ours, peer)


def check_first_fit(
    fit: xr.Dataset, cube: xr.DataArray, index: xr.DataArray, days: int, harmonics: int
) -> None:
    values = cube.values[:, 0, 0]
    first = np.isfinite(values).argmax()
    t = np.flatnonzero(np.isfinite(values[: first + days]))
    angles = 2 * np.pi * t / 365.2425 * np.arange(1, harmonics + 1)[:, None]
    columns = np.vstack([t**0, t, index[t], np.sin(angles), np.cos(angles)]).T
    roots = np.sqrt(1 - ((t - first) / days) ** 2)
    fitted = np.linalg.lstsq(columns * roots[:, None], values[t] * roots)[0]
    check(fit.estimate[first, 0, 0], columns[0] @ fitted, TOLERANCE)


@row
def regression(scale: float) -> None:
    cube = thirty_years(scale)
    index = xr.DataArray(np.random.default_rng(1).standard_normal(DAYS), {"time": cube.time})
    for days, harmonics in ((46, 0), (730, 0), (730, 2)):
        times = race(
            ours=lambda days=days, harmonics=harmonics: cube.smooth.local_regression(
                "time", f"{days}D", terms=index, harmonics=harmonics
            ),
            peer=lambda days=days: cube.smooth.local_poly("time", f"{days}D"),
        )
        check_first_fit(times["ours"].result, cube, index, days, harmonics)
        outputs = 3 + 2 * harmonics
        ours, peer = times["ours"].seconds / cube.size / outputs, times["peer"].seconds / cube.size
        detail = per_sample(output=ours, local_poly=peer)
        at_most(f"{outputs} outputs, {days} days, time over local_poly's", ours / peer, 2, detail)


@row
def regression_with_gaps(scale: float) -> None:
    complete, gappy = thirty_years(scale / 2), thirty_years(scale / 2, missing=0.05)
    index = xr.DataArray(np.random.default_rng(1).standard_normal(DAYS), {"time": gappy.time})
    step = index.copy(data=np.arange(DAYS) > 100)
    for name, term, harmonics in (("a term", index, 0), ("a term", index, 2), ("a step", step, 2)):
        fit = partial(
            xsmooth.local_regression, dim="time", bandwidth="730D", terms=term, harmonics=harmonics
        )
        times = race(gaps=partial(fit, gappy), complete=partial(fit, complete))
        check_first_fit(times["gaps"].result, gappy, term, 730, harmonics)
        gaps, none = (each.seconds / gappy.size for each in times.values())
        what = f"{name}, {harmonics} harmonics, time over that of complete data"
        at_most(what, gaps / none, 10, per_sample(gaps=gaps, complete=none))


if __name__ == "__main__":
    main()
