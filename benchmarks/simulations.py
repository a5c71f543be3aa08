"""How well the default bandwidth and bands do on seeded series with AR(1) noise of unit variance.

Each line is one true curve, phi and share of gaps. The bands use the bandwidth chosen for all
series, and are held against the true curve as that bandwidth smooths it.
"""

import itertools
import warnings

import numpy as np
import xarray as xr
from scipy.signal import lfilter

import xsmooth

from harness import at_least, at_most, main, row

CURVES = {
    "sine": lambda t: 2 * np.sin(4 * np.pi * t),
    "upturn": lambda t: 4 * t**3,
    "bump": lambda t: 2 * t + 3 * np.exp(-(((t - 0.5) / 0.08) ** 2)),
    "chirp": lambda t: 2 * np.sin(6 * np.pi * t**2),
}
COLUMNS = ("value", "slope", "whole", "auto", "per series")


def simulate(truth: np.ndarray, phi: float, gaps: float, count: int, seed: int) -> list[float]:
    """The figures of `COLUMNS`: three coverages, then two ratios of mean squared error."""
    rng = np.random.default_rng(seed)
    shocks = rng.normal(size=(count, len(truth) + 100))
    noise = lfilter([np.sqrt(1 - phi**2)], [1, -phi], shocks)[:, 100:]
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


if __name__ == "__main__":
    main()
