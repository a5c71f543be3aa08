"""What the terms are like among the valid samples. Arrays have shape (terms, samples, width)."""

from typing import NamedTuple

import numpy as np

from ..axis.windows import Windows
from ..simd import LANES, allocating, compiled, element, load, splat, store, store_run, where
from .cross_products import Columns

# Samples, evenly spread, whose median and quartiles stand for a term's: enough to outvote outliers.
_PICKS = 9
# A term this many interquartile ranges from zero would lose digits unless it were centred.
_FAR_FROM_ZERO = 4


class Levels(NamedTuple):
    """Where one term is constant. Both arrays have shape (targets, width)."""

    #: Whether the term has one value at all valid samples of the window.
    constant: np.ndarray
    #: That value, where it has.
    value: np.ndarray


@allocating
def pick_centres(terms: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each term and design, a typical value if that is far from zero, as in kelvins; else 0.

    terms, weights : (terms, samples, width) and (samples, width). The result is (terms, width).
    """
    count, samples, width = terms.shape
    out, picks = np.zeros((count, width)), np.empty(_PICKS)
    for design in range(width):
        for k in range(count):
            found = row = 0
            while row < samples and found < _PICKS:
                if weights[row, design] > 0:
                    place, value = found, terms[k, row, design]
                    while place and picks[place - 1] > value:
                        picks[place], place = picks[place - 1], place - 1
                    picks[place], found = value, found + 1
                    row += samples // _PICKS
                row += 1
            quartile = found // 4
            if found and abs(picks[found // 2]) > _FAR_FROM_ZERO * (
                picks[found - 1 - quartile] - picks[quartile]
            ):
                out[k, design] = picks[found // 2]
    return out


def measure_scales(columns: Columns, count: int, width: int) -> np.ndarray:
    """How far each of the first `count` columns strays from its centre, in each design; or 1."""
    peaks = np.empty((count, LANES))
    _find_peaks(columns, peaks)
    peaks = peaks.reshape(count, LANES // width, width).max(axis=1)
    return np.where(peaks > 1e-300, peaks, 1)


@compiled
def _find_peaks(columns: Columns, out: np.ndarray) -> None:
    """Fill `out` (columns, LANES) with each lane's largest distance from the column's centre."""
    weights, values, centres, _ = columns
    for k in range(len(out)):
        peak = splat(out, 0.0)
        for i in range(len(weights)):
            size = abs(load(values, k * values.shape[1] + i) - load(centres, k))
            peak = where((load(weights, i) > 0.0) & (size > peak), size, peak)
        store(out, k, peak)


def find_levels(terms: np.ndarray, weights: np.ndarray, windows: Windows) -> dict[int, Levels]:
    """The terms that are constant in some windows, as steps are, by their number."""
    found = {}
    for k, term in enumerate(terms):
        # A term whose neighbouring samples all differ is constant only in the thinnest windows.
        if (term[1:] == term[:-1]).any():
            shape = len(windows.start), weights.shape[1]
            levels = Levels(np.empty(shape, np.uint8), np.empty(shape))
            space = np.empty(len(term) + 1), np.empty(len(term) + 1, np.int64)
            if _find_levels(term, weights, windows, *space, levels):
                found[k] = Levels(levels.constant.view(bool), levels.value)
    return found


@compiled
def _find_levels(
    term: np.ndarray,
    weights: np.ndarray,
    windows: Windows,
    next_value: np.ndarray,
    next_change: np.ndarray,
    out: Levels,
) -> int:
    """Fill `out`, and return the number of windows in which the term is constant.

    term, weights : (samples, width).
    next_value, next_change : (samples + 1,), workspace: from each sample on, the first valid value,
        and the first valid sample that differs from it.
    """
    (samples, width), count = term.shape, 0
    for design in range(width):
        value, row, change, end = 0.0, samples, samples, 0
        next_value[samples], next_change[samples] = value, change
        for i in range(samples - 1, -1, -1):
            if element(weights, i * width + design) > 0:
                own = element(term, i * width + design)
                value, row, change = own, i, change if own == value else row
                end = max(end, i + 1)
            store(next_value, i, value)
            store(next_change, i, change)
        for j in range(len(windows.start)):
            start = load(windows.start, j)
            constant = (start < end) & (load(next_change, start) >= load(windows.stop, j))
            store_run(out.constant, j * width + design, constant)
            store_run(out.value, j * width + design, load(next_value, start))
            count += constant
    return count
