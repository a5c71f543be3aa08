"""How well the default bandwidth, bands and p-values do on seeded series.

In the first two rows the noise is AR(1), of unit variance. Each line is one true curve, phi and
share of gaps. The bands use the bandwidth chosen for all series, and are held against the true
curve as that bandwidth smooths it.
"""

import itertools
import os
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import xarray as xr
from scipy.signal import fftconvolve, lfilter

import xsmooth

from harness import at_least, at_most, main, row

CURVES = {
    "sine": lambda t: 2 * np.sin(4 * np.pi * t),
    "upturn": lambda t: 4 * t**3,
    "bump": lambda t: 2 * t + 3 * np.exp(-(((t - 0.5) / 0.08) ** 2)),
    "chirp": lambda t: 2 * np.sin(6 * np.pi * t**2),
}
COLUMNS = ("value", "slope", "whole", "auto", "per series")


def ar1(rng: np.random.Generator, shape: tuple[int, int], phi: float) -> np.ndarray:
    shocks = rng.normal(size=(shape[0], shape[1] + 100))
    return lfilter([np.sqrt(1 - phi**2)], [1, -phi], shocks)[:, 100:]


def simulate(truth: np.ndarray, phi: float, gaps: float, count: int, seed: int) -> list[float]:
    """The figures of `COLUMNS`: three coverages, then two ratios of mean squared error."""
    rng = np.random.default_rng(seed)
    noise = ar1(rng, (count, len(truth)), phi)
    curve = xr.DataArray(np.where(rng.random(noise.shape) < gaps, np.nan, truth), dims=("s", "x"))
    data = curve + noise

    def error(bandwidth: xr.DataArray) -> float:
        return float(((xsmooth.local_poly(data, "x", bandwidth) - curve) ** 2).mean())

    def missed(deriv: int, interval: str) -> xr.DataArray:
        fit = xsmooth.fit(data, "x", chosen, deriv=deriv, interval=interval)
        smoothed = xsmooth.local_poly(curve, "x", chosen, deriv=deriv)
        return (abs(fit.estimate - smoothed) > fit.upper - fit.estimate).where(smoothed.notnull())

    chosen = xsmooth.select_bandwidth(data, "x").bandwidth
    each = xsmooth.select_bandwidth(data, "x", per_series=True)
    best = min(map(error, each.candidate))
    return [
        1 - float(missed(0, "pointwise").mean()),
        1 - float(missed(1, "pointwise").mean()),
        1 - float(missed(0, "simultaneous").max("x").mean()),
        error(chosen) / best,
        error(each.bandwidth) / best,
    ]


def tabulate(length: int, count: int) -> np.ndarray:
    warnings.simplefilter("ignore", UserWarning)  # Flagged series count like any other.
    print(f"  {'curve':<8} {'phi':>4} {'gaps':>5}", *(f"{name:>10}" for name in COLUMNS))
    table = []
    cases = itertools.product(CURVES, (0, 0.4, 0.6, 0.8), (0, 0.25))
    for seed, (name, phi, gaps) in enumerate(cases):
        table.append(simulate(CURVES[name](np.linspace(0, 1, length)), phi, gaps, count, seed))
        print(f"  {name:<8} {phi:4} {gaps:5}", *(f"{one:10.3f}" for one in table[-1]), flush=True)
    return np.array(table)


def between(what: str, coverages: np.ndarray, low: float, high: float) -> None:
    at_least(f"{what}, lowest", 100 * coverages.min(), low, unit="%")
    at_most(f"{what}, highest", 100 * coverages.max(), high, unit="%")


@row
def long_series(scale: float) -> None:
    table = tabulate(1000, round(400 * scale))
    between("n=1000: pointwise coverage", table[:, :2], 93, 97)
    between("n=1000: simultaneous coverage", table[:, 2], 90, 99)
    at_most("n=1000: error of auto over the best", table[:, 3].max(), 1.4)
    at_most("n=1000: the same, per series", table[:, 4].max(), 1.45)


@row
def short_series(scale: float) -> None:
    table = tabulate(150, round(1000 * scale))
    between("n=150: pointwise coverage", table[:, :2], 90, 99)
    print(f"  n=150: simultaneous coverage {table[:, 2].min():.1%} to {table[:, 2].max():.1%}")
    at_most("n=150: error of auto over the best", table[:, 3].max(), 1.6)
    at_most("n=150: the same, per series", table[:, 4].max(), 1.8)


@row
def true_curve(scale: float) -> None:
    """The bands against the curve itself, at the bandwidth that is chosen for degree 1."""
    warnings.simplefilter("ignore", UserWarning)
    table = []
    for seed, (name, phi) in enumerate(itertools.product(CURVES, (0, 0.6)), 16000):
        truth = CURVES[name](np.linspace(0, 1, 1000))
        noise = ar1(np.random.default_rng(seed), (round(200 * scale), 1000), phi)
        data = xr.DataArray(truth + noise, dims=("s", "x"))
        chosen = xsmooth.select_bandwidth(data, "x").bandwidth
        fits = (xsmooth.fit(data, "x", chosen, degree=degree) for degree in (1, 2))
        table.append([float(((one.lower < truth) & (truth < one.upper)).mean()) for one in fits])
    print(f"  degree 1 covers {np.min(table, 0)[0]:.1%} to {np.max(table, 0)[0]:.1%}")
    between("degree 2 covers the true curve", np.array(table)[:, 1], 92, 97)


def long_memory(rng: np.random.Generator, shape: tuple[int, int], d: float) -> np.ndarray:
    """Fractionally integrated noise, which remembers four times its own length."""
    lags = np.arange(1, 4 * shape[1])
    memory = np.r_[1, np.cumprod((lags - 1 + d) / lags)]
    return fftconvolve(rng.normal(size=(shape[0], 5 * shape[1] - 1)), memory[None], "valid", 1)


#: Each takes a generator, a shape and the samples' times in years.
SHORT_MEMORY: dict[str, Callable[..., np.ndarray]] = {
    "white": lambda rng, shape, years: ar1(rng, shape, 0),
    "AR(1) 0.5": lambda rng, shape, years: ar1(rng, shape, 0.5),
    "AR(1) 0.85": lambda rng, shape, years: ar1(rng, shape, 0.85),
    "AR(1) plus white": lambda rng, shape, years: ar1(rng, shape, 0.85) + ar1(rng, shape, 0),
    "a cycle left in": lambda rng, shape, years: (
        ar1(rng, shape, 0.5) + 8 * np.exp(np.sin(2 * np.pi * years + 1) / 2)
    ),
    "rain-like": lambda rng, shape, years: (
        (ar1(rng, shape, 0.6) > 0.5 + 0.5 * np.cos(2 * np.pi * years)) * rng.gamma(0.7, 6, shape)
    ),
}
LONG_MEMORY: dict[str, Callable[..., np.ndarray]] = {
    f"long memory {d}": lambda rng, shape, years, d=d: long_memory(rng, shape, d)
    for d in (0.15, 0.3)
}
PER_YEAR = {"YS": 1, "MS": 12, "D": 365}


def along_time(
    rng: np.random.Generator, values: np.ndarray, step: str, gaps: float
) -> xr.DataArray:
    time = xr.date_range("1950", periods=values.shape[1], freq=step, calendar="noleap")
    values = np.where(rng.random(values.shape) < gaps, np.nan, values)
    return xr.DataArray(values, {"time": time}, ("s", "time"))


def alarms(pvalue: xr.DataArray) -> float:
    return 100 * float((pvalue < 0.05).sum() / pvalue.count())


def false_slopes(
    noises: dict[str, Callable[..., np.ndarray]], length: int, step: str, window: str, count: int
) -> np.ndarray:
    """Percent significant at 5%: for `trend`, for `fit`'s slopes, and for those at the two ends."""
    warnings.simplefilter("ignore", UserWarning)
    print(f"  {f'n={length}, {window}':<22} gaps trend   fit  ends")
    table, years = [], np.arange(length) / PER_YEAR[step]
    for seed, (name, gaps) in enumerate(itertools.product(noises, (0, 0.25)), 17000 + length):
        rng = np.random.default_rng(seed)
        data = along_time(rng, noises[name](rng, (count, length), years), step, gaps)
        at = data.time.values[np.linspace(0, length - 1, 21).astype(int)]
        local = xsmooth.fit(data[: count // 2], "time", window, deriv=1, at=at, extrapolate=True)
        found = xsmooth.trend(data, "time").pvalue, local.pvalue, local.pvalue[:, [0, -1]]
        table.append([alarms(pvalue) for pvalue in found])
        print(f"  {name:<22} {gaps:4}", *(f"{one:5.1f}" for one in table[-1]), flush=True)
    return np.array(table)


@row
def slopes_in_months(scale: float) -> None:
    cases = 840, "MS", "8 years", round(3000 * scale)
    between("70 years of months: false slopes", false_slopes(SHORT_MEMORY, *cases) / 100, 2.5, 7.5)
    at_most("the same, long memory", false_slopes(LONG_MEMORY, *cases).max(), 12, unit="%")


@row
def slopes_in_days(scale: float) -> None:
    cases = 3650, "D", "1 year", round(1500 * scale)
    between("10 years of days: false slopes", false_slopes(SHORT_MEMORY, *cases) / 100, 2.5, 7.5)
    at_most("the same, long memory", false_slopes(LONG_MEMORY, *cases).max(), 12, unit="%")


@row
def slopes_in_short_records(scale: float) -> None:
    for length, step, window in (50, "YS", "12 years"), (240, "MS", "3 years"):
        table = false_slopes(SHORT_MEMORY | LONG_MEMORY, length, step, window, round(2000 * scale))
        at_most(f"n={length}: false slopes", table.max(), 12, unit="%")


@row
def slopes_in_shuffled_years(scale: float) -> None:
    """Canadian stations' daily records, from the folder in XSMOOTH_TEST_DATA."""
    if "XSMOOTH_TEST_DATA" not in os.environ:
        return print("  skipped: XSMOOTH_TEST_DATA is not set")
    path = Path(os.environ["XSMOOTH_TEST_DATA"], "series", "ahccd_stations_noleap.nc")
    stations, noises = xr.load_dataset(path), {}
    for name in ("tasmax", "pr"):
        years = stations[name].transpose("location", "time").values.reshape(3, -1, 365)
        noises[name] = lambda rng, shape, _, years=years: np.array(
            [years[k % 3, rng.permutation(years.shape[1])[:30]].ravel() for k in range(shape[0])]
        )
    table = false_slopes(noises, 30 * 365, "D", "4 years", round(900 * scale))
    return between("real years shuffled: false slopes", table / 100, 2.5, 7.5)


@row
def noisy_winters(scale: float) -> None:
    rates = []
    cases = ("D", 3650, "30D"), ("MS", 840, "4 months")
    for seed, ((step, length, window), gaps) in enumerate(
        itertools.product(cases, (0, 0.25)), 18000
    ):
        rng = np.random.default_rng(seed)
        spread = 3 + 2 * np.cos(2 * np.pi * np.arange(length) / PER_YEAR[step])
        data = along_time(rng, spread * ar1(rng, (round(200 * scale), length), 0.4), step, gaps)
        pvalue = xsmooth.fit(data, "time", window).pvalue
        rates.append([alarms(month) for _, month in pvalue.groupby("time.month")])
        print(f"  {step:<2} {gaps:4}", *(f"{one:4.1f}" for one in rates[-1]))
    between("false alarms by month", np.array(rates) / 100, 2.5, 8)


@row
def cost_in_width(scale: float) -> None:
    warnings.simplefilter("ignore", UserWarning)
    curves = {
        "flat": lambda t: 0 * t,
        "step": lambda t: 1.5 * np.tanh(12 * (t - 0.6)),
        "swell": lambda t: 2 * t * np.cos(5 * np.pi * t),
    }
    widths, errors = [], []
    cases = itertools.product(curves, (240, 840), (0, 0.5, 0.8), (0, 0.25))
    for seed, (name, length, phi, gaps) in enumerate(cases, 19000):
        rng = np.random.default_rng(seed)
        truth = curves[name](np.linspace(0, 1, length))
        data = along_time(rng, truth + ar1(rng, (round(100 * scale), length), phi), "MS", gaps)
        window = f"{length // 12} months"
        calls = [lambda **noise: xsmooth.fit(data, "time", window, **noise)]  # noqa: B023
        calls += [lambda **noise: xsmooth.trend(data, "time", **noise)] * (name == "flat")  # noqa: B023
        for call in calls:
            auto, plain = call(), call(noise="ar1")
            widths.append(
                float((auto.upper - auto.lower).mean() / (plain.upper - plain.lower).mean())
            )
        if name == "flat":
            raw = (
                data
                + 0.002 * np.arange(length)
                + 8 * np.exp(np.sin(np.pi * np.arange(length) / 6) / 2)
            )
            anomalies = raw.groupby("time.month") - raw.groupby("time.month").mean()
            under, alone = (xsmooth.trend(one, "time").stderr.mean() for one in (raw, anomalies))
            errors.append(100 * abs(float(under / alone) - 1))
    at_most('width over that of "ar1"', max(widths), 1.15)
    at_most("stderr under a cycle, off the anomalies'", max(errors), 10, unit="%")


if __name__ == "__main__":
    main()
