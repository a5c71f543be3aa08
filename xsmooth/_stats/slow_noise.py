"""Noise of any colour, whose variance may change: what `noise="auto"` learns from residuals.

AR(1) noise gives the spectrum's shape. Its level is then set by the power that the residuals have
in the slowest cosines that the fit leaves alone.
"""

from typing import NamedTuple

import numpy as np
from scipy import fft

from .._numba.bins import spread_seasons, sum_bins, sum_seasons
from .._numba.slow_noise import CAP, judge_series

# The variance along the axis is measured in at most so many stretches, of at least so many samples.
_MOST_STRETCHES, _SHORTEST_STRETCH = 32, 24
# The variance through a cycle is measured in so many seasons.
_SEASONS = 24
# A profile of the variance counts only by as much as it exceeds this many times its own error.
_SCEPTICISM = 2.0
# No stretch or season is taken to have less than this share of the mean variance.
_QUIETEST = 1e-3


class Colour(NamedTuple):
    """Arrays of shape (series,)."""

    #: The correlation of each valid sample with the next.
    lag: np.ndarray
    variance: np.ndarray
    #: The power of the slow noise, over that of AR(1) noise with that variance and correlation.
    excess: np.ndarray
    #: The degrees of freedom of `excess`.
    freedom: np.ndarray


def highest_phi(count: np.ndarray) -> np.ndarray:
    """The cap on the correlation, which a longer series can tell more closely from 1."""
    return np.maximum(CAP, 1 - 10 / count)


def is_capped(phi: np.ndarray, count: np.ndarray) -> np.ndarray:
    return phi >= highest_phi(count) - 1e-6


def cosine_sums(values: np.ndarray, bounds: np.ndarray, bins: int) -> np.ndarray:
    """Each series' sums against cosines of rank, with its samples gathered into `bins`."""
    return fft.dct(sum_bins(values, bounds, bins, False), overwrite_x=True) / 2


def cosine_powers(values: np.ndarray, bounds: np.ndarray, bins: int) -> np.ndarray:
    return np.square(cosine_sums(values, bounds, bins))


def judge_colour(
    residuals: np.ndarray,
    bounds: np.ndarray,
    removed: np.ndarray,
    first: np.ndarray,
    gains: np.ndarray,
    bins: int,
    lags: np.ndarray | None = None,
) -> Colour:
    """See `judge_series`. `lags` has the lag-1 correlations that are known already, else NaN."""
    lags = np.full(len(removed), np.nan) if lags is None else lags
    powers = np.ascontiguousarray(cosine_powers(residuals, bounds, bins)[:, : gains.shape[1]])
    gains, first = np.ascontiguousarray(gains), first.astype(np.int64)
    return Colour(
        *judge_series(residuals, bounds, removed, first, powers, gains, lags == lags, lags)
    )


def count_stretches(length: int) -> int:
    return min(max(length // _SHORTEST_STRETCH, 1), _MOST_STRETCHES)


def variance_by_stretch(residuals: np.ndarray, bounds: np.ndarray, stretches: int) -> np.ndarray:
    """The variance in runs of equally many samples, over the series' own: (series, stretches)."""
    halves = 2 * stretches
    edges = (np.arange(halves + 1) * (np.diff(bounds) / halves)[:, None] + 0.5).astype(int)
    squares = sum_bins(residuals, bounds, halves, True)
    shape = len(squares), stretches, 2
    return variance_profile(squares.reshape(shape), np.diff(edges).reshape(shape), "edge")


def variance_by_season(residuals: np.ndarray, bounds: np.ndarray, turns: np.ndarray) -> np.ndarray:
    """Each sample's variance at its phase, over its series' own. `turns` is its time in cycles."""
    squares, counts = sum_seasons(residuals, bounds, turns, _SEASONS)
    return spread_seasons(variance_profile(squares, counts, "wrap"), bounds, turns)


def variance_profile(squares: np.ndarray, counts: np.ndarray, ends: str) -> np.ndarray:
    """The variance in each bin over the mean, drawn towards 1 as far as chance explains it.

    squares, counts : (series, bins, 2), summed over two independent halves of each bin. How far
        the halves disagree gives the error, whatever the noise's memory and tails.
    ends : "wrap" if the last bin adjoins the first, else "edge".
    """
    bins = np.arange(squares.shape[1])
    before, after = (
        (bins + shift) % len(bins) if ends == "wrap" else (bins + shift).clip(0, len(bins) - 1)
        for shift in (-1, 1)
    )
    blur = np.eye(len(bins)) * 2 + np.eye(len(bins))[before] + np.eye(len(bins))[after]
    shares = counts.sum(axis=2) / counts.sum(axis=(1, 2))[:, None]
    sums = np.moveaxis(squares, 2, 0) @ blur
    sizes = np.moveaxis(counts, 2, 0).astype(float) @ blur
    level = (sums[0] + sums[1]) / (sizes[0] + sizes[1])

    def mean(array: np.ndarray) -> np.ndarray:
        return np.einsum("sb,sb->s", np.where(shares > 0, array, 0), shares)[:, None]

    floor = _QUIETEST * mean(level)
    logs, halves = np.log(np.fmax(level, floor)), np.log(np.fmax(sums / sizes, floor))
    logs -= mean(logs)
    error = mean(((halves[0] - halves[1]) / 2) ** 2)
    profile = np.exp(logs * np.fmax(1 - _SCEPTICISM * error / mean(logs * logs), 0))
    profile /= mean(profile)
    return np.where(np.isfinite(profile), profile, 1.0)
