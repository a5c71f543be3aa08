"""The loops that measure slow noise, over series whose valid samples are laid end to end.

Samples count by rank. With gaps at random, what is left of an AR(1) series is again AR(1) in its
autocorrelation, so one spectrum serves for any gaps.
"""

import numpy as np

from .simd import allocating, inner, reassociating
from .whole_series import dot

#: The cap on the lag-1 correlation in a short series.
CAP = 0.99
# The cosines that measure the level: at least this many where the noise looks like AR(1), and
# down to this many where it does not, since then only the slowest speak for the window.
_MANY_COSINES, _FEW_COSINES = 16, 7
# The test of AR(1) takes this many times more, and tips over between these normal scores.
_TEST_WIDTH, _DOUBTED, _REJECTED = 3, 1.0, 2.5
# Noise that fails it is taken to go on rising to the window's own frequencies, by this power.
_REDDENING = 0.16


def cosines_needed(first: np.ndarray | int) -> np.ndarray:
    """How many cosines `judge_series` reads, from the constant on, given its `first`."""
    return first + _TEST_WIDTH * np.maximum(first, _MANY_COSINES)


@reassociating
def _sum(a: np.ndarray) -> float:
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
            out[s, b], start = dot(run, run) if squared else _sum(run), stop
    return out


@allocating
def correlated_squares(shares: np.ndarray, bounds: np.ndarray, lags: np.ndarray) -> np.ndarray:
    """l' R l for each series' `shares` l, where R is AR(1) with its correlation in `lags`."""
    out = np.zeros(len(lags))
    for s in range(len(lags)):
        row, a = shares[bounds[s] : bounds[s + 1]], lags[s]
        carried = cross = 0.0
        # Two samples a turn halve the chain of dependent operations.
        for i in range(0, len(row) - 1, 2):
            cross += row[i] * carried + row[i + 1] * a * (carried + row[i])
            carried = a * a * carried + a * (a * row[i] + row[i + 1])
        out[s] = dot(row, row) + 2 * (cross + (row[-1] * carried if len(row) % 2 else 0.0))
    return out


@inner
def _left_by_fit(a: float, count: int, cutoff: float) -> tuple[float, float]:
    """The variance and lag-1 correlation of unit AR(1) noise, less its frequencies to `cutoff`."""
    below = 2 * np.arctan((1 + a) / (1 - a) * np.tan(cutoff / 2))
    lagged = ((1 + a * a) * below - (1 - a * a) * cutoff) / (2 * a) if a else np.sin(cutoff)
    return 1 - below / np.pi, (a * np.pi - lagged) / (np.pi - below) * (count - 1) / count


@inner
def _match_lag(seen: float, count: int, cutoff: float) -> float:
    """The lag-1 correlation of noise whose residuals would show the one `seen`."""
    low, high = 0.0, max(CAP, 1 - 10 / count)
    under, over = _left_by_fit(low, count, cutoff)[1], _left_by_fit(high, count, cutoff)[1]
    if not under < seen < over:
        return high if seen >= over else low
    for _ in range(8):
        middle = 1 - np.sqrt((1 - low) * (1 - high))
        expected = _left_by_fit(middle, count, cutoff)[1]
        if expected < seen:
            low, under = middle, expected
        else:
            high, over = middle, expected
    return low + (high - low) * (seen - under) / (over - under)


@allocating
def judge_series(
    residuals: np.ndarray,
    bounds: np.ndarray,
    removed: np.ndarray,
    first: np.ndarray,
    powers: np.ndarray,
    gains: np.ndarray,
) -> np.ndarray:
    """Each series' lag-1 correlation, variance, excess over AR(1) and that one's freedom.

    residuals : (samples,). bounds : (series + 1,); where each series starts.
    removed : (series,), how many of the slowest cosines the fit has as good as taken out.
    first : (series,), the slowest cosine that measures the noise.
    powers : (series, cosines), the squared sum of the residuals times cos(pi j (i + 1/2) / n).
    gains : (series or 1, cosines), the share of white noise's power there that the fit leaves.
    """
    out = np.full((4, len(powers)), np.nan)
    for s in range(len(powers)):
        r, gain = residuals[bounds[s] : bounds[s + 1]], gains[s % len(gains)]
        count, squares = len(r), dot(r, r)
        if not count - removed[s] > 1 - 1e-9:
            continue
        cutoff = np.pi * removed[s] / count
        a = _match_lag(dot(r[1:], r[:-1]) / squares, count, cutoff)
        variance = squares / count / _left_by_fit(a, count, cutoff)[0]
        top = min(count, powers.shape[1])
        start = max(min(first[s], top - _FEW_COSINES), 1)
        many = max(start, _MANY_COSINES)
        top = min(top, start + _TEST_WIDTH * many)
        ratios, ends = np.empty(max(top - start, 0)), a**count
        for j in range(start, top):
            cosine = np.cos(np.pi * j / count)
            base = 1 / (1 - 2 * a * cosine + a * a)
            edge = 2 * a / count * (1 + ends if j % 2 else 1 - ends) * (1 + cosine)
            expected = base * (1 - a * a - edge * (1 - a) ** 2 * base)
            ratios[j - start] = powers[s, j] / (expected * variance * count / 2)
        seen = _sum(gain[start:top])
        score = (_sum(ratios) / seen - 1) * np.sqrt(seen / 2)
        doubt = min(max((score - _DOUBTED) / (_REJECTED - _DOUBTED), 0.0), 1.0)
        width = many + doubt * (max(start / 2, _FEW_COSINES) - many)
        power = weight = spread = centre = 0.0
        for j in range(start, top):
            share = min(max(start + width - j, 0.0), 1.0)
            power += share * ratios[j - start]
            weight, spread = weight + share * gain[j], spread + (share * gain[j]) ** 2
            centre += share * gain[j] * j
        rise = (centre / weight / max(start - 1, 1)) ** (_REDDENING * doubt)
        out[0, s], out[1, s], out[2, s], out[3, s] = a, variance, 1.0, count - removed[s]
        if squares > 0 and weight > 0:
            out[2, s], out[3, s] = power / weight * rise, min(weight**2 / spread, out[3, s])
    return out


@allocating
def correlation_per_step(steps: np.ndarray, bounds: np.ndarray, lags: np.ndarray) -> np.ndarray:
    """Each series' phi for which phi ** step averages to its lag-1 correlation.

    steps : (samples,), the distance from the sample before. lags : (series,).
    """
    out = lags.copy()
    for s in range(len(lags)):
        own = steps[bounds[s] + 1 : bounds[s + 1]]
        others = own[np.abs(own - 1) > 1e-9]
        if not (len(others) and lags[s] > 0):
            continue
        # The mean is convex in log phi, so Newton's steps from phi = 1 fall straight to the root.
        rate = np.log(lags[s]) * len(own) / _sum(own)
        for _ in range(50):
            total = slope = (len(own) - len(others)) * np.exp(rate)
            for step in others:
                link = np.exp(rate * step)
                total, slope = total + link, slope + step * link
            change = np.log(total / len(own) / lags[s]) * total / slope
            rate -= change
            if not change > -1e-3 * rate:
                break
        out[s] = np.exp(rate)
    return out
