"""One robust pass: from the residuals of each series to its bisquare weights."""

import numpy as np

from .quickselect import select_in_place
from .simd import (
    LANES,
    bits,
    compiled,
    inner,
    keep_rolled,
    load,
    load_lanes,
    reassociating,
    smallest,
    store,
    where,
)

# Cleveland's scale, in median residuals.
_SCALE = 6.0
# A scale is rounding if it is below this share of the mean residual, or of the values' median size.
_OF_RESIDUALS, _OF_VALUES = 1e-7, 1e-11
# The search for a median counts until so few candidates are left, or so many times.
_FEW_CANDIDATES, _MOST_COUNTS = 32, 12


@compiled
def reweigh(
    values: np.ndarray,
    residuals: np.ndarray,
    scales: np.ndarray,
    weights: np.ndarray,
    space: np.ndarray,
) -> bool:
    """Weigh the series that have a residual above rounding; return whether there are any.

    values, residuals : (series, samples), contiguous, NaN where invalid. Signs do not matter.
    scales : (series,), the residual that weighed 0 in the last pass, or inf; updated.
    weights : (series, samples), contiguous; updated.
    space : (samples + LANES,).
    """
    changed = False
    for s in range(len(values)):
        samples, row, to = values[s], residuals[s], weights[s]
        count, known = _count_up_to(row, np.inf), _count_up_to(samples, np.inf)
        mean = _nansum(row) / max(count, 1)
        negligible = _OF_RESIDUALS * mean / _SCALE
        large = _OF_RESIDUALS / _OF_VALUES * mean
        if 2 * _count_up_to(samples, large) <= known and known:  # Else their median cannot matter.
            size = _median_above(samples, -1.0, 0, known, _nansum(samples) / known, space)
            negligible = max(negligible, _OF_VALUES * size / _SCALE)
        exact = _count_up_to(row, negligible)
        if exact == count:
            continue
        median = _median_above(row, -1.0, 0, count, mean, space)
        scale = _SCALE * median
        if median <= negligible:  # Most are fitted exactly, as under a stuck sensor.
            others = _median_above(row, negligible, exact, count, mean, space)
            scale = min(_SCALE * others, scales[s])
        scales[s], inverse, changed = scale, 1.0 / scale, True
        for i in range(len(row)):
            ratio = abs(load(row, i)) * inverse if abs(load(row, i)) > negligible else 0.0
            root = 1.0 - ratio * ratio if ratio < 1 else 0.0
            store(to, i, root * root)
    return changed


@reassociating
def _nansum(row: np.ndarray) -> float:
    """The sum of the magnitudes in a 1-D array, skipping NaN."""
    total = 0.0
    for i in range(len(row)):
        total += abs(load(row, i)) if abs(load(row, i)) > 0 else 0.0
    return total


@inner
def _count_up_to(row: np.ndarray, limit: float) -> int:
    """How many magnitudes in a 1-D array are at most the `limit`."""
    count = 0
    for i in range(len(row)):
        count += abs(load(row, i)) <= limit
    return count


@inner
def _median_above(
    row: np.ndarray, low: float, below: int, count: int, guess: float, space: np.ndarray
) -> float:
    """The median of those magnitudes in a 1-D array that are above `low`.

    Counting takes a small part of the time that moving values does. So the secant method first
    closes in on the median's rank, and only the values left in its bracket are selected from.

    below, count : how many are at most `low`; how many are not NaN.
    guess : where to start; it affects only the speed.
    space : as long as `row`, and LANES more.
    """
    rank = (below + count - 1) / 2
    high, up_to_high = np.inf, count
    last, up_to_last = max(low, 0.0), below
    for _ in range(_MOST_COUNTS):
        if up_to_high - below <= _FEW_CANDIDATES:
            break
        if not low < guess < high:
            guess = (max(low, 0.0) + high) / 2 if high < np.inf else 2 * low
        found = _count_up_to(row, guess)
        if found <= rank:
            low, below = guess, found
        elif found >= rank + 1:
            high, up_to_high = guess, found
        # Aim a little past the rank, on the side where the bracket is wider.
        aim = rank + (_FEW_CANDIDATES if up_to_high - rank > rank - below else -_FEW_CANDIDATES) / 4
        slope = (guess - last) / (found - up_to_last)
        last, up_to_last, guess = guess, found, guess + (aim - found) * slope
    taken = 0
    for first in range(0, len(row), LANES):
        if first + LANES <= len(row):
            some = abs(load_lanes(row, first))
            if not bits((some > low) & (some <= high)):
                continue
        for i in range(first, min(first + LANES, len(row))):
            store(space, taken, abs(load(row, i)))
            taken += (abs(load(row, i)) > low) & (abs(load(row, i)) <= high)
    if taken > _FEW_CANDIDATES:  # Ties, most likely.
        return select_in_place(space, taken, rank - below)
    return _select_among_few(space, taken, rank - below)


@inner
def _select_among_few(values: np.ndarray, count: int, rank: float) -> float:
    """`select_in_place` with no branch to mispredict: compare all pairs.

    values : 1-D, with LANES spare elements.
    """
    for i in range(count, count + LANES):
        store(values, i, np.inf)
    lower = upper = load_lanes(values, count)
    for first in range(0, count, LANES):
        some = load_lanes(values, first)
        ranks = where(some == some, -1.0, 0.0)  # The last rank among each one's ties.
        for i in range(count):
            keep_rolled()
            ranks = where(some >= load(values, i), ranks + 1.0, ranks)
        lower = where((ranks >= rank - 0.5) & (some < lower), some, lower)
        upper = where((ranks >= rank) & (some < upper), some, upper)
    return (smallest(lower) + smallest(upper)) / 2
