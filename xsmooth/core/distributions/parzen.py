"""Sums of a product kernel over samples, at a grid of targets, one cell at a time."""

import numba
import numpy as np

from ..shapes import shape
from ..simd import LANES, inline, inner, load, load_run, splat, store, store_run, where

# A centroid errs by at most K'' / (8 * 128^2) of the kernel's peak: 1.2e-4 for the Gaussian.
_STRETCHES_PER_REACH = 128
_BUCKETS_PER_CUT = 16
_ROUNDING = 4 * np.finfo(float).eps


@inline
def _count_up_to(ascending: np.ndarray, low: int, high: int, value: float) -> int:
    """How many entries are at most `value`, given that it is from `low` to `high`."""
    while low < high:
        middle = (low + high) >> 1
        under = load(ascending, middle) <= value
        low, high = where(under, middle + 1, low), where(under, high, middle)
    return low


def margin(targets: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """How far a sample may lie beyond a target's reach and still be on the edge."""
    return _ROUNDING * np.abs(targets) + 1e-12 * reach


_margin = numba.njit(margin)


@numba.njit(cache=True, nogil=True, error_model="numpy")
def add_kernels(
    samples: np.ndarray,
    weights: np.ndarray,
    reaches: np.ndarray,
    targets: np.ndarray,
    sizes: np.ndarray,
    code: int,
    kinked: bool,
    out: np.ndarray,
) -> None:
    """Add each cell's kernels to its row of `out`: the flattened grid, and room for a vector.

    samples : (cells, variables, samples); those of weight zero may hold anything.
    targets : (variables, room), ascending up to `sizes`, with room for a vector after that.
    """
    factors, like = np.empty_like(targets), np.empty((1, LANES))
    ranges = np.empty((len(sizes), 2), np.int64)
    for cell in range(len(samples)):
        reach = reaches[cell].reshape(-1, 1)
        if np.isnan(reach).any():
            continue
        limit = reach + _margin(targets, reach)
        lows, highs = targets - limit, targets + limit
        x, w = samples[cell], weights[cell]
        if len(sizes) == 1 and len(w) > 8 * sizes[0]:
            edges = (lows[0, : sizes[0]], highs[0, : sizes[0]], targets[0, : sizes[0] * kinked])
            x, w = _condense(x, w, np.sort(np.concatenate(edges)), reach[0, 0])
        grid = targets, lows, highs, sizes
        _spread(x, w, reaches[cell], grid, code, factors, ranges, like, out[cell])


@numba.njit(error_model="numpy")
def _condense(
    samples: np.ndarray, weights: np.ndarray, cuts: np.ndarray, reach: float
) -> tuple[np.ndarray, np.ndarray]:
    """Replace the samples in each short stretch by their centroid, if that makes them fewer.

    No stretch spans one of the `cuts`, where some target's kernel has an edge or a kink. An
    interval that is out of every target's reach is a single stretch, so outliers cost nothing.
    """
    widths = cuts[1:] - cuts[:-1]
    scales = np.where(widths > 3 * reach, 0.0, _STRETCHES_PER_REACH / reach)
    firsts = np.zeros(len(cuts), np.int64)
    firsts[1:] = np.cumsum((widths * scales).astype(np.int64) + 1)
    buckets = _BUCKETS_PER_CUT * len(cuts)
    per_value = buckets / (cuts[-1] - cuts[0])
    if 2 * firsts[-1] > len(weights) or not 0 < per_value < np.inf:
        return samples, weights
    before = np.zeros(buckets + 2, np.int64)
    for cut in cuts:
        before[int((cut - cuts[0]) * per_value) + 1] += 1
    before = np.cumsum(before)

    sums, values = np.zeros(2 * firsts[-1]), samples[0]
    lowest, highest = cuts[0], cuts[-1]
    for i in range(len(weights)):
        value, weight = load(values, i), load(weights, i)
        if lowest <= value < highest:
            bucket = int((value - lowest) * per_value)
            k = _count_up_to(cuts, load(before, bucket), load(before, bucket + 1), value) - 1
            offset = value - load(cuts, k)
            at = 2 * (load(firsts, k) + int(offset * load(scales, k)))
            store(sums, at, load(sums, at) + weight)
            store(sums, at + 1, load(sums, at + 1) + weight * offset)
    centroids = np.empty((1, firsts[-1]))
    for k in range(len(widths)):
        last = np.nextafter(cuts[k + 1], -np.inf)
        for at in range(firsts[k], firsts[k + 1]):
            centroids[0, at] = min(cuts[k] + sums[2 * at + 1] / sums[2 * at], last)
    return centroids, sums[::2].copy()


@inner
def _spread(
    samples: np.ndarray,
    weights: np.ndarray,
    reaches: np.ndarray,
    grid: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    code: int,
    factors: np.ndarray,
    ranges: np.ndarray,
    like: np.ndarray,
    out: np.ndarray,
) -> None:
    targets, lows, highs, sizes = grid
    last, room, zero = len(sizes) - 1, targets.shape[1], splat(like, 0.0)
    for i in range(len(weights)):
        rows = 1 if weights[i] > 0 else 0
        for v in range(len(sizes) * rows):
            value, inverse = samples[v, i], 1.0 / reaches[v]
            start = _count_up_to(highs[v], 0, sizes[v], value)
            count = _count_up_to(lows[v], start, sizes[v], value) - start
            ranges[v, 0], ranges[v, 1] = start, count
            rows *= count if v < last else 1
            for k in range(0, count, LANES):
                distance = abs(load_run(targets, v * room + start + k, zero) - value) * inverse
                store_run(factors, v * room + k, shape(code, where(distance < 1.0, distance, 1.0)))
            store_run(factors, v * room + count, zero)
        for row in range(rows):
            weight, to, stride = weights[i], ranges[last, 0], sizes[last]
            for v in range(last - 1, -1, -1):
                row, k = divmod(row, ranges[v, 1]) if v else (0, row)
                weight, to = weight * factors[v, k], to + (ranges[v, 0] + k) * stride
                stride *= sizes[v]
            for k in range(0, ranges[last, 1], LANES):
                share = load_run(factors, last * room + k, zero) * weight
                store_run(out, to + k, load_run(out, to + k, zero) + share)
