"""`fit`, `trend` and `select_bandwidth` on float32 cubes with AR(1) noise.

Unless a row says otherwise, they have 3650 steps, 25% missing.
"""

import warnings
from functools import partial

import numpy as np
import xarray as xr
from scipy.signal import lfilter
from statsmodels.nonparametric.kernel_regression import KernelReg

import xsmooth

from cubes import check_fit, day_numbers, make_cube, some_series
from harness import at_least, at_most, check, main, per_sample, race, row, time_r

RADIUS, PHI = 46, 0.6
WINDOW = f"{RADIUS}D"


def correlated_cube(scale: float) -> xr.DataArray:
    cube = make_cube(scale, rows=16, missing=0.25)
    shocks = np.random.default_rng(1).normal(size=cube.shape)
    season = np.sin(2 * np.pi * day_numbers(cube) / 365)[:, None, None]
    values = season + lfilter([np.sqrt(1 - PHI**2)], [1, -PHI], shocks, axis=0)
    return cube.copy(data=values.astype(np.float32, order="C")).where(cube.notnull())


@row
def fit(scale: float) -> None:
    cube = correlated_cube(scale)
    timed = race(
        local_poly=lambda: xsmooth.local_poly(cube, "time", WINDOW),
        white=lambda: xsmooth.fit(cube, "time", WINDOW, noise="white"),
        ar1=lambda: xsmooth.fit(cube, "time", WINDOW, noise="ar1"),
    )
    white, ar1 = timed["white"].result, timed["ar1"].result
    check_fit(ar1.estimate, cube, RADIUS, 1)
    check([ar1.phi.mean(), ar1.sigma.mean()], [PHI, 1], 0.01)
    one = {"y": -1, "x": -1, "time": slice(200)}
    rows = xsmooth.equivalent_kernel(cube[:, -1, -1], "time", WINDOW, at=cube.time[:200])
    expected = white.sigma[-1, -1].values * np.sqrt((rows.values**2).sum(axis=1))
    check(white.stderr[one], np.where(cube[one].notnull(), expected, np.nan), 1e-6)
    base, white, ar1 = (seconds / cube.size for seconds, _ in timed.values())
    at_most("white noise, over local_poly", white / base, 15, per_sample(fit=white, base=base))
    at_most("AR(1) noise, over local_poly", ar1 / base, 40, per_sample(fit=ar1, base=base))


@row
def fit_against_r(scale: float) -> None:
    cube, neighbors = correlated_cube(scale), 68  # The valid samples among 91 steps.
    options = {"neighbors": neighbors, "kernel": "tricube", "noise": "white"}
    ours = race(fit=lambda: xsmooth.fit(cube, "time", **options))["fit"]
    y = some_series(cube, 1)[:, 0]
    valid = np.isfinite(y)
    # R's default, approximate statistics: its exact ones take far longer still.
    peer = time_r(
        f"""predict(loess(y ~ x, span = {neighbors + 0.5} / length(x), degree = 1,
            surface = "direct"), se = TRUE)$se.fit""",
        x=day_numbers(cube)[valid],
        y=y[valid],
        repeats=1,
    )
    check(ours.result.stderr[valid, 0, 0], peer.result, 1e-3)
    fit, loess = ours.seconds / cube.size, peer.seconds / len(y)
    at_least("white noise, against R's loess", loess / fit, 50, per_sample(fit=fit, loess=loess))


def thirty_years(series: int, missing: float, step: str = "D") -> xr.DataArray:
    time, rng = xr.date_range("1991", "2020-12-31", freq=step), np.random.default_rng(2)
    values = lfilter([np.sqrt(1 - PHI**2)], [1, -PHI], rng.normal(size=(len(time), series)), axis=0)
    values[rng.random(values.shape) < missing] = np.nan
    return xr.DataArray(values.astype(np.float32, order="C"), {"time": time}, ("time", "cell"))


@row
def fit_at_any_width(scale: float) -> None:
    for missing in (0, 0.25):
        cube = thirty_years(round(96 * scale), missing)
        timed = race(
            narrow=partial(xsmooth.fit, cube, "time", "45D"),
            wide=partial(xsmooth.fit, cube, "time", "10 years"),
            ar1=partial(xsmooth.fit, cube, "time", "45D", noise="ar1"),
            repeats=2,
        )
        check((timed["narrow"].result.stderr / timed["ar1"].result.stderr).mean(), 1, 0.05)
        check(timed["wide"].result.phi.mean(), PHI, 0.01)
        narrow, wide, ar1 = (seconds / cube.size for seconds, _ in timed.values())
        detail = per_sample(wide=wide, narrow=narrow, ar1=ar1)
        at_most(f"{missing:.0%} missing: 10 years over 45 days", wide / narrow, 3, detail)
        at_most(f'{missing:.0%} missing: 45 days over noise="ar1"', narrow / ar1, 1)


@row
def trend(scale: float) -> None:
    for step, series in ("D", 2000), ("MS", 20_000):
        for missing in (0, 0.25):
            cube = thirty_years(round(series * scale), missing, step)
            timed = race(
                ours=partial(xsmooth.trend, cube, "time"), peer=partial(cube.polyfit, "time", 1)
            )
            per_day = timed["peer"].result.polyfit_coefficients.sel(degree=1) * 86_400e9
            line = xsmooth.trend(cube[:, :50], "time", noise="white")
            check((line.slope - per_day[:50]) / line.stderr, np.zeros(50), 0.01)
            ours, peer = (seconds / cube.size for seconds, _ in timed.values())
            what = f"{len(cube)} steps, {missing:.0%} missing: against polyfit"
            at_least(what, peer / ours, 2, per_sample(ours=ours, polyfit=peer))


@row
def select(scale: float) -> None:
    cube = correlated_cube(scale)
    timed = race(
        local_poly=lambda: xsmooth.local_poly(cube, "time", WINDOW),
        select=lambda: xsmooth.select_bandwidth(cube, "time"),
        repeats=2,
    )
    choice = timed["select"].result
    assert np.timedelta64(40, "D") <= choice.bandwidth <= np.timedelta64(100, "D")
    base, whole = (seconds / cube.size for seconds, _ in timed.values())
    each = whole / choice.sizes["candidate"]
    at_most("a candidate, over local_poly", each / base, 3, per_sample(candidate=each, base=base))


@row
def select_against_statsmodels(scale: float) -> None:
    cube = correlated_cube(scale / 4)
    y = some_series(cube, 1)[:, 0]
    x, y = day_numbers(cube)[np.isfinite(y)], y[np.isfinite(y)]
    warnings.simplefilter("ignore")
    options = {"criterion": "loo", "noise": "white", "kernel": "gaussian", "per_series": True}
    timed = race(
        ours=lambda: xsmooth.select_bandwidth(cube, "time", **options),
        peer=lambda: KernelReg(y, x, "c", bw="cv_ls"),
        repeats=1,
    )
    model, scores = timed["peer"].result, timed["ours"].result.score[0, 0]
    six_days = np.argmin(abs(scores.candidate.values - np.timedelta64(6, "D")))
    sigma = scores.candidate.values[six_days] / np.timedelta64(1, "D")
    # Our Gaussian is cut at 4 sigma, and theirs is not.
    check(scores[six_days], np.squeeze(model.cv_loo(np.array([sigma]), model.est["ll"])), 1e-3)
    ours, peer = timed["ours"].seconds / cube.size, timed["peer"].seconds / len(cube)
    at_least("against KernelReg", peer / ours, 50, per_sample(ours=ours, statsmodels=peer))


if __name__ == "__main__":
    main()
