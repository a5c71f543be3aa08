"""Series that rest at zero between spells, as rain does. Their peaks are no outliers.

A window that is mostly dry knows nothing of how much a wet day may bring. The record does.
"""

import numpy as np

# Such a series has at least these shares: of its samples dry; of its wet ones flagged as peaks by
# Hampel's test, less those flagged as dips, which noise and passing clouds give as often; and of
# its wet ones after another, which the spikes of a stuck sensor are not.
_DRY, _PEAKS, _IN_SPELLS = 0.1, 0.05, 0.05
# Less than this share of the median amount is dry, since models drizzle and packing shifts zero.
_TRACE = 0.1
# What lies so far below this quantile of the amounts is a model's numerical noise, and no amount.
_RESIDUE, _HIGH = 1e-3, 0.98
# It has at least so many different amounts, and at most so many negative ones, which are codes.
_FEWEST_AMOUNTS, _MOST_CODES = 5, 2
# A trailing window knows the record as it was at one of these lengths, each so much longer.
_SHORTEST, _GROWTH = 16, 1.25


def spare_bursts(
    values: np.ndarray, median: np.ndarray, threshold: float, trailing: bool, found: np.ndarray
) -> None:
    """Clear in `found` the ordinary amounts of such series. Arrays are (series, samples)."""
    peaks, length = found & (values > median), values.shape[1]
    dips = found ^ peaks
    known = _SHORTEST if trailing else length
    while known <= length:
        later = max(int(known * _GROWTH), known + 1)
        judged = slice(known if trailing else 0, later)
        record = values[:, :known], peaks[:, :known], dips[:, :known]
        series, lowest, highest = _ordinary(*record, threshold)
        amounts = values[series, judged]
        found[series, judged] &= (amounts < lowest) | (amounts > highest)
        known = later


def _ordinary(
    values: np.ndarray, peaks: np.ndarray, dips: np.ndarray, threshold: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Which series come in spells, and as columns the range of their ordinary amounts.

    That ends at the first amount which is `threshold` times the next smaller, in the upper quarter.
    """
    wet = values > np.fmin.reduce(values, axis=1, keepdims=True).clip(0)
    count = _count(wet)
    in_spells = _count(wet[:, 1:] & wet[:, :-1]) >= _IN_SPELLS * count
    is_peaked = _count(wet & peaks) - _count(wet & dips) > _PEAKS * count
    series = np.flatnonzero(in_spells & is_peaked)
    # Most others need no sorting to show that they go well below zero.
    some = values if len(series) == len(values) else values[series]
    low = -_TRACE * np.fmax.reduce(some, axis=1, keepdims=True)
    series = series[_count(some < low)[:, 0] <= _DRY * values.shape[1]]

    levels = np.sort(values[series])
    rest = _pick(levels, _DRY * _count(levels == levels))
    # Each amount counts once, so that no number of 9999s can make them ordinary.
    levels[:, 1:][levels[:, 1:] == levels[:, :-1]] = np.nan
    levels.sort()
    high = _pick(levels, _count(levels <= 0) + _HIGH * (_count(levels > 0) - 1))
    residue = np.fmax(_RESIDUE * high, 0)
    first, amounts = _count(levels <= residue), _count(levels > residue)
    trace = _TRACE * _pick(levels, first + amounts // 2)
    rests = (np.abs(rest) <= trace) & (amounts >= _FEWEST_AMOUNTS)
    rests = (rests & (_count(levels < -trace) <= _MOST_CODES))[:, 0]

    # Few amounts lie further apart by chance.
    limits = levels * threshold ** (1 + _FEWEST_AMOUNTS / np.maximum(amounts, _FEWEST_AMOUNTS))
    is_last = levels >= _pick(levels, first + 0.75 * (amounts - 1))
    is_last[:, :-1] &= ~(levels[:, 1:] <= limits[:, :-1])
    highest = _pick(limits, is_last.argmax(axis=1, keepdims=True))
    return series[rests], -trace[rests], highest[rests]


def _count(marks: np.ndarray) -> np.ndarray:
    """The marks in each row, as a column."""
    return np.bitwise_count(np.packbits(marks, axis=1)).sum(axis=1, keepdims=True, dtype=int)


def _pick(rows: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Each row's element at a column of `places`, which are rounded down and may pass the end."""
    return np.take_along_axis(rows, np.minimum(places.astype(int), rows.shape[1] - 1), 1)
