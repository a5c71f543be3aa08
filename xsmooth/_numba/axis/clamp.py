"""Keep a weighted mean inside the range of its window, which rounding alone would not."""

import numpy as np

from ..simd import compiled, load, splat, store, vectors, where
from .windows import Windows


def clamp(windows: Windows, values: np.ndarray, out: np.ndarray) -> None:
    """Clamp `out`, given panels or single series. NaN values are skipped."""
    room = 2 * windows.widest()
    if values.ndim == 1:
        _clamp(windows, values, 0, out, 0, 1, np.empty(room))
    else:
        extremes = vectors(room, values.dtype)
        _clamp(windows, values, values.shape[1], out, out.shape[1], len(values), extremes)


@compiled
def _clamp(
    windows: Windows,
    values: np.ndarray,
    stride: int,
    out: np.ndarray,
    out_stride: int,
    count: int,
    extremes: np.ndarray,
) -> None:
    """Extremes are kept from each sample up to a pivot, and from there on: any width is O(1).

    values, out : contiguous, (count, rows, lanes) with `stride` and `out_stride` rows; or one
        series each, (samples,) and (targets,).
    extremes : space for twice the widest window's rows: from each sample to the pivot, the least
        value and the greatest.
    """
    for vector in range(count):
        base = vector * stride
        first = pivot = reached = 0
        low, high = splat(values, np.inf), splat(values, -np.inf)
        for j in range(len(windows.start)):
            start, stop = load(windows.start, j), load(windows.stop, j)
            if start == stop:
                continue
            if not first <= start < pivot or stop < reached:
                first, pivot, reached = start, stop, stop
                low, high = splat(values, np.inf), splat(values, -np.inf)
                for i in range(stop - 1, start - 1, -1):
                    value = load(values, base + i)
                    low, high = where(value < low, value, low), where(value > high, value, high)
                    store(extremes, 2 * (i - first), low)
                    store(extremes, 2 * (i - first) + 1, high)
                low, high = splat(values, np.inf), splat(values, -np.inf)
            while reached < stop:
                value = load(values, base + reached)
                low, high = where(value < low, value, low), where(value > high, value, high)
                reached += 1
            least, most = (
                load(extremes, 2 * (start - first)),
                load(extremes, 2 * (start - first) + 1),
            )
            least, most = where(low < least, low, least), where(high > most, high, most)
            mean = load(out, vector * out_stride + j)
            mean = where(least > mean, least, mean)
            store(out, vector * out_stride + j, where(most < mean, most, mean))
