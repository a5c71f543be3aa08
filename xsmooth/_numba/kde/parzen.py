"""Sums of a product kernel over samples, at a grid of targets, one cell at a time."""

import numba
import numpy as np

from ..._model.kernels import EXPONENTIAL
from ..kernel_weights import shape
from ..simd import LANES, allocating, inline, inner, load, load_run, splat, store, store_run, where

# A centroid errs by at most K'' / (8 * 128^2) of the kernel's peak: 2.4e-4 for the uncut Gaussian.
# The exponential's K'' is 8 times as large, and takes 3 times as many stretches.
_STRETCHES_PER_REACH, _STRETCHES_PER_EXPONENTIAL = 128, 384
# So many that most buckets hold one cut or none, and a sample finds its stretch with no search.
_BUCKETS_PER_CUT = 8
# With fewer samples for each target, laying out the stretches costs more than they save.
_CONDENSE_ABOVE = 8
# A target is known to this share of its size.
_ROUNDING = 4 * np.finfo(float).eps


@inline
def _count_up_to(ascending: np.ndarray, low: int, high: int, value: float) -> int:
    """How many entries of a 1-D array are at most `value`, given that `low` to `high` are."""
    while low < high:
        middle = (low + high) >> 1
        under = load(ascending, middle) <= value
        low, high = where(under, middle + 1, low), where(under, high, middle)
    return low


@inline
def _count_again(ascending: np.ndarray, size: int, last: int, value: float) -> int:
    """`_count_up_to` for `size` entries, then missing ones; quick if the `last` count holds."""
    if last and load(ascending, last - 1) > value or load(ascending, last) <= value:
        return _count_up_to(ascending, 0, size, value)
    return last


def margin(targets: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """How far a sample may lie beyond a target's reach and still be on the edge."""
    return _ROUNDING * np.abs(targets) + 1e-12 * reach


_margin = numba.njit(margin)


@allocating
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
    """Add each cell's kernels to its row of `out`.

    samples : (cells, variables, samples); those of weight zero may hold anything.
    weights : (cells, samples).
    reaches : (cells, variables); a cell whose reach is missing (NaN) is skipped.
    targets : (variables, room), ascending, then a vector or more of missing ones (NaN).
    sizes : (variables,), the number of targets of each.
    out : (cells, points + LANES), the flattened grid and room for a vector.
    """
    factors, like = np.empty_like(targets), np.empty((1, LANES))
    ranges = np.zeros((len(sizes), 2), np.int64)
    for cell in range(len(samples)):
        reach = reaches[cell].reshape(-1, 1)
        if np.isnan(reach).any():
            continue
        limit = reach + _margin(targets, reach)
        lows, highs = targets - limit, targets + limit
        x, w = samples[cell], weights[cell]
        if len(sizes) == 1 and len(w) > _CONDENSE_ABOVE * sizes[0]:
            edges = _merge(lows[0, : sizes[0]], highs[0, : sizes[0]])
            cuts = _merge(edges, targets[0, : sizes[0] * kinked])
            stretches = _STRETCHES_PER_EXPONENTIAL if code == EXPONENTIAL else _STRETCHES_PER_REACH
            x, w = _condense(x, w, cuts, reach[0, 0], stretches)
        grid = targets, lows, highs, sizes
        _spread(x, w, reaches[cell], grid, code, factors, ranges, like, out[cell])


@numba.njit
def _merge(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Two ascending 1-D arrays as one. Quicksort is at its slowest on these."""
    out, i = np.empty(len(first) + len(second)), 0
    for at in range(len(out)):
        from_first = at - i == len(second) or (i < len(first) and first[i] <= second[at - i])
        out[at] = first[i] if from_first else second[at - i]
        i += from_first
    return out


@numba.njit(error_model="numpy")
def _condense(
    samples: np.ndarray, weights: np.ndarray, cuts: np.ndarray, reach: float, stretches: int
) -> tuple[np.ndarray, np.ndarray]:
    """Replace the samples in each short stretch by their centroid, if that makes them fewer.

    No stretch spans one of the `cuts`, where some target's kernel has an edge or a kink. An
    interval that is out of every target's reach is a single stretch, so outliers cost nothing.

    samples, weights : (1, samples) and (samples,), as are the centroids and masses returned.
    cuts : (cuts,), ascending.
    stretches : how many there are to a reach.
    """
    widths = cuts[1:] - cuts[:-1]
    scales = np.where(widths > 3 * reach, 0.0, stretches / reach)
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

    # Two loops: a store to a place that takes long to find holds up the loads after it.
    places, offsets = np.empty(len(weights), np.int64), np.empty(len(weights))
    _find_stretches(samples[0], cuts, firsts, scales, before, per_value, places, offsets)
    sums = np.zeros(2 * firsts[-1] + 2)
    for i in range(len(weights)):
        at, weight = 2 * load(places, i), load(weights, i)
        mass, moment = load(sums, at) + weight, load(sums, at + 1) + weight * load(offsets, i)
        store(sums, at, mass)
        store(sums, at + 1, moment)
    centroids, masses, count = np.empty((1, firsts[-1])), np.empty(firsts[-1]), 0
    for k in range(len(widths)):
        last = np.nextafter(cuts[k + 1], -np.inf)
        for at in range(firsts[k], firsts[k + 1]):
            mass, moment = load(sums, 2 * at), load(sums, 2 * at + 1)
            centroids[0, count], masses[count] = min(cuts[k] + moment / mass, last), mass
            count += mass > 0
    return centroids, masses[:count]


@inner
def _find_stretches(
    values: np.ndarray,
    cuts: np.ndarray,
    firsts: np.ndarray,
    scales: np.ndarray,
    before: np.ndarray,
    per_value: float,
    places: np.ndarray,
    offsets: np.ndarray,
) -> None:
    """Find the stretch that each value lies in.

    values : (samples,).
    cuts, firsts : (cuts,), ascending, and the number of the first stretch after each.
    scales : (cuts - 1,), stretches per unit of value between each cut and the next.
    before : (buckets + 2,), the cuts below each even bucket; there are `per_value` to a unit.
    places : (samples,), filled with the stretch; values beyond the cuts share a spare last one.
    offsets : (samples,), filled with the distance above the cut below.
    """
    lowest, highest = cuts[0], cuts[-1]
    for i in range(len(values)):
        value, place, offset = load(values, i), firsts[-1], 0.0
        if lowest <= value < highest:
            bucket = int((value - lowest) * per_value)
            k = load(before, bucket) - 1
            k += load(cuts, k + 1) <= value  # With no branch: most buckets have one cut or none.
            if load(cuts, k + 1) <= value:
                k = _count_up_to(cuts, k, load(before, bucket + 1), value) - 1
            offset = value - load(cuts, k)
            place = load(firsts, k) + int(offset * load(scales, k))
        store(places, i, place)
        store(offsets, i, offset)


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
    """Add the product kernel of each sample of one cell to the targets within its reach.

    samples, weights, reaches : (variables, samples), (samples,) and (variables,).
    grid : `targets` as in `add_kernels`, the lowest and highest value that each reaches, `sizes`.
    factors : (variables, room), workspace: one sample's kernel along each variable.
    ranges : (variables, 2), the first target that the last sample reached, and how many.
    like : any array of float64 vectors.
    out : (points + LANES,), the flattened grid.
    """
    targets, lows, highs, sizes = grid
    last, room, zero = len(sizes) - 1, targets.shape[1], splat(like, 0.0)
    for i in range(len(weights)):
        rows = 1 if weights[i] > 0 else 0
        for v in range(len(sizes) * rows):
            value, inverse = samples[v, i], 1.0 / reaches[v]
            start = _count_again(highs[v], sizes[v], ranges[v, 0], value)
            count = _count_again(lows[v], sizes[v], ranges[v, 0] + ranges[v, 1], value) - start
            ranges[v, 0], ranges[v, 1] = start, count
            rows *= count if v < last else 1
            for k in range(0, count, LANES):
                at = v * room + start + k
                distance = abs(load_run(targets, at, zero) - value) * inverse
                factor = shape(code, where(distance < 1.0, distance, 1.0))
                store_run(
                    factors, v * room + k, where(load_run(lows, at, zero) <= value, factor, 0)
                )
        for row in range(rows):
            weight, to, stride = weights[i], ranges[last, 0], sizes[last]
            for v in range(last - 1, -1, -1):
                row, k = divmod(row, ranges[v, 1]) if v else (0, row)
                weight, to = weight * factors[v, k], to + (ranges[v, 0] + k) * stride
                stride *= sizes[v]
            for k in range(0, ranges[last, 1], LANES):
                share = load_run(factors, last * room + k, zero) * weight
                store_run(out, to + k, load_run(out, to + k, zero) + share)
