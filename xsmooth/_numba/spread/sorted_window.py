"""Each window's median and median absolute deviation, from a sorted copy that slides along."""

from typing import Any

import numpy as np

from ..._model.axis import AxisGeometry
from ..._model.options import Fit
from ..axis.window_batches import WindowBatch, for_each_window_batch
from ..axis.windows import Windows
from ..simd import (
    LANES,
    bits,
    compiled,
    element,
    inline,
    keep_rolled,
    lanes_after,
    lanes_before,
    load,
    load_lanes,
    popcount,
    splat,
    store,
    vectors,
    where,
)
from ..views import View

# Up to so many vectors, rewriting them all is quicker than finding those that change.
_REWRITTEN = 64


def medians_and_deviations(values: np.ndarray, geometry: AxisGeometry, fit: Fit) -> np.ndarray:
    """Both, of shape (2, series, targets), for float64 values that are NaN where invalid."""
    out = np.full((2, len(values), geometry.size), np.nan)

    def work(batch: WindowBatch) -> None:
        window = vectors(batch.windows.widest() // LANES + 2)
        _slide(batch.samples(values), batch.windows, window, *map(batch.targets, out))

    for_each_window_batch(work, values, None, geometry, fit, threads=1)
    return out


@inline
def _vector_of(window: np.ndarray, used: int, value: float) -> int:
    """The first of the `used` vectors that reaches the value."""
    first = 0
    while used > 1:
        half = used >> 1
        first += half if element(window, (first + half) * LANES - 1) < value else 0
        used -= half
    return first


@inline
def _exchange(window: np.ndarray, count: int, old: float, new: float) -> None:
    """Take `old` out of the `count` values and put `new` in. Either is inf if there is none."""
    low, high = 0, count // LANES + 1
    if high > _REWRITTEN:
        low = _vector_of(window, high, min(old, new))
        high = _vector_of(window, high, max(old, new)) + 1
    before, own = splat(window, -np.inf), load(window, low)
    for vector in range(low, high):
        keep_rolled()
        following = load(window, vector + 1)
        kept = where(own < old, own, lanes_after(own, following))
        lower, upper = lanes_before(before, kept), where(kept < new, kept, new)
        store(window, vector, where(lower > upper, lower, upper))
        before, own = kept, following


@inline
def _median_and_deviation(window: np.ndarray, count: int) -> tuple[Any, Any]:
    lower, upper = element(window, (count - 1) >> 1), element(window, count >> 1)
    median = lower if lower == upper else lower * 0.5 + upper * 0.5
    # The nearer half of the values is a run of the window. Bisect for its start, but count
    # the last choices, where branches would be mispredicted.
    length = (count >> 1) + 1
    first, choices = 0, count - length + 1
    while choices > LANES:
        half = choices >> 1
        left, right = element(window, first + half - 1), element(window, first + half - 1 + length)
        first += half if median - left > right - median else 0
        choices -= half
    lefts, rights = load_lanes(window, first), load_lanes(window, first + length)
    first += popcount(bits(median - lefts > rights - median))
    last = first + length - 1
    left, right = median - element(window, first), element(window, last) - median
    if count & 1:
        return median, max(left, right)
    inner = max(median - element(window, first + 1), element(window, last - 1) - median)
    return median, max(left, right) * 0.5 + max(min(left, right), inner) * 0.5


@compiled
def _slide(
    values: View, windows: Windows, window: np.ndarray, medians: View, deviations: View
) -> None:
    """Write both at the targets that have enough samples.

    window : (widest window // LANES + 2, LANES), space for its valid values, ascending, then inf.
    """
    for series in range(len(values.series)):
        base, start, stop, count = load(values.series, series), 0, 0, 0
        for vector in range(len(window)):
            store(window, vector, np.inf)
        for j in range(len(windows.start)):
            first, last = load(windows.start, j), load(windows.stop, j)
            if first >= stop or last <= start:
                for vector in range(count // LANES + 1):
                    store(window, vector, np.inf)
                start, stop, count = first, first, 0
            while start != first or stop != last:
                old = new = np.nan
                if start < first:
                    old, start = load(values.flat, base + load(values.rows, start)), start + 1
                elif stop > last:
                    old, stop = load(values.flat, base + load(values.rows, stop - 1)), stop - 1
                if stop < last:
                    new, stop = load(values.flat, base + load(values.rows, stop)), stop + 1
                elif start > first:
                    new, start = load(values.flat, base + load(values.rows, start - 1)), start - 1
                old, new = old if old < np.inf else np.inf, new if new < np.inf else np.inf
                _exchange(window, count, old, new)
                count += int(new < np.inf) - int(old < np.inf)
            if count >= load(windows.needed, j) and load(windows.wanted, j):
                at = load(medians.series, series) + load(medians.rows, j)
                median, deviation = _median_and_deviation(window, count)
                store(medians.flat, at, median)
                store(deviations.flat, at, deviation)
