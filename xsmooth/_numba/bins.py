"""Sums by stretch and by season, and back to the samples, of series laid end to end."""

import numpy as np

from .simd import allocating, reassociating
from .whole_series import dot


@reassociating
def total_of(a: np.ndarray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i]
    return total


@allocating
def sum_bins(values: np.ndarray, bounds: np.ndarray, bins: int, squared: bool) -> np.ndarray:
    """The sums of each series' values, or squares, in `bins` runs of equal length: (series, bins).

    values : (samples,). bounds : (series + 1,); where each series starts.
    """
    out = np.zeros((len(bounds) - 1, bins))
    for s in range(len(out)):
        start, step = bounds[s], (bounds[s + 1] - bounds[s]) / bins
        for b in range(bins):
            stop = bounds[s] + int((b + 1) * step + 0.5)
            run = values[start:stop]
            out[s, b], start = dot(run, run) if squared else total_of(run), stop
    return out


@allocating
def spread_bins(bins: np.ndarray, bounds: np.ndarray, interpolate: bool) -> np.ndarray:
    """A value for each sample from those of the runs of `sum_bins`, which are (series, runs)."""
    out, runs = np.empty(bounds[-1]), bins.shape[1]
    for s in range(len(bins)):
        count = bounds[s + 1] - bounds[s]
        for i in range(count):
            place = min(max((i + 0.5) * runs / count - 0.5, 0.0), runs - 1.0)
            low = int(place if interpolate else place + 0.5)
            rise = (bins[s, min(low + 1, runs - 1)] - bins[s, low]) * interpolate
            out[bounds[s] + i] = bins[s, low] + (place - low) * rise
    return out


@allocating
def sum_seasons(
    residuals: np.ndarray, bounds: np.ndarray, turns: np.ndarray, seasons: int
) -> np.ndarray:
    """The squares and counts by season, in even and odd cycles: (2, series, seasons, 2).

    turns : (samples,), each sample's time in cycles. Season k is centred on k / seasons.
    """
    out = np.zeros((2, len(bounds) - 1, seasons, 2))
    for s in range(len(bounds) - 1):
        for i in range(bounds[s], bounds[s + 1]):
            place = int((turns[i] / 2 - np.floor(turns[i] / 2)) * 2 * seasons + 0.5)
            place = 0 if place == 2 * seasons else place
            odd = int(place >= seasons)
            out[0, s, place - odd * seasons, odd] += residuals[i] ** 2
            out[1, s, place - odd * seasons, odd] += 1
    return out


@allocating
def spread_seasons(levels: np.ndarray, bounds: np.ndarray, turns: np.ndarray) -> np.ndarray:
    """Each sample's value, between those of its series' seasons in `levels`, (series, seasons)."""
    out, seasons = np.empty(len(turns)), levels.shape[1]
    for s in range(len(levels)):
        for i in range(bounds[s], bounds[s + 1]):
            place = (turns[i] - np.floor(turns[i])) * seasons
            low = min(int(place), seasons - 1)
            high = 0 if low + 1 == seasons else low + 1
            out[i] = levels[s, low] + (place - low) * (levels[s, high] - levels[s, low])
    return out
