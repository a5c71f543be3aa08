"""Sums of a product kernel over samples, at a grid of targets, one cell at a time."""

from typing import NamedTuple

import numpy as np

from ..._model.kernels import EXPONENTIAL
from ..kernel_weights import shape
from ..simd import LANES, compiled, inline, inner, load, load_run, splat, store, store_run, where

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
    return _ROUNDING * abs(targets) + 1e-12 * reach


_margin = inline(margin)


class _Stretches(NamedTuple):
    """Space to condense the samples of one cell. `_find_stretches` explains most arrays."""

    #: (2 * targets,), where the targets' kernels end.
    edges: np.ndarray
    #: (cuts,) each: the edges, and the targets too if the kernel has a kink.
    cuts: np.ndarray
    firsts: np.ndarray
    scales: np.ndarray
    #: (buckets + 2,).
    before: np.ndarray
    #: (samples,) each.
    places: np.ndarray
    offsets: np.ndarray
    #: (samples + 2,), each stretch's mass and moment, side by side.
    sums: np.ndarray
    #: (1, samples / 2) and (samples / 2,), the result.
    centroids: np.ndarray
    masses: np.ndarray

    @classmethod
    def of(cls, targets: int, samples: int, kinked: bool) -> "_Stretches":
        cuts, buckets = (2 + kinked) * targets, _BUCKETS_PER_CUT * (2 + kinked) * targets
        return cls(
            np.empty(2 * targets), np.empty(cuts), np.zeros(cuts, np.int64), np.empty(cuts),
            np.empty(buckets + 2, np.int64), np.empty(samples, np.int64), np.empty(samples),
            np.empty(samples + 2), np.empty((1, samples // 2)), np.empty(samples // 2),
        )  # fmt: skip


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
    condenses = len(sizes) == 1 and weights.shape[1] > _CONDENSE_ABOVE * sizes[0]
    space = _Stretches.of(sizes[0] * condenses, weights.shape[1] * condenses, kinked)
    lows, highs, factors = np.empty((3, *targets.shape))
    ranges, like = np.zeros((len(sizes), 2), np.int64), np.empty((1, LANES))
    grid = targets, lows, highs, sizes
    _add_cells(samples, weights, reaches, grid, code, space, factors, ranges, like, out)


@compiled
def _add_cells(
    samples: np.ndarray,
    weights: np.ndarray,
    reaches: np.ndarray,
    grid: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    code: int,
    space: _Stretches,
    factors: np.ndarray,
    ranges: np.ndarray,
    like: np.ndarray,
    out: np.ndarray,
) -> None:
    """See `add_kernels` and `_spread` for the arrays. Condenses if `space` has room for cuts."""
    targets, lows, highs, sizes = grid
    stretches = _STRETCHES_PER_EXPONENTIAL if code == EXPONENTIAL else _STRETCHES_PER_REACH
    for cell in range(len(samples)):
        x, w, reach, is_missing = samples[cell], weights[cell], reaches[cell], False
        for v in range(len(sizes)):
            is_missing |= np.isnan(reach[v])
            for k in range(targets.shape[1]):
                limit = reach[v] + _margin(targets[v, k], reach[v])
                lows[v, k], highs[v, k] = targets[v, k] - limit, targets[v, k] + limit
        if is_missing:
            continue
        if len(space.cuts):
            _merge(lows[0], highs[0], sizes[0], space.edges)
            _merge(targets[0], space.edges, len(space.cuts) - len(space.edges), space.cuts)
            is_condensed, count = _condense(x[0], w, reach[0], stretches, space)
            if is_condensed:
                x, w = space.centroids, space.masses[:count]
        _spread(x, w, reach, grid, code, factors, ranges, like, out[cell])


@inner
def _merge(first: np.ndarray, second: np.ndarray, count: int, out: np.ndarray) -> None:
    """Fill `out` with `count` entries of `first` and the rest from `second`, all 1-D, ascending."""
    i = 0
    for at in range(len(out)):
        from_first = at - i == len(out) - count or (i < count and first[i] <= second[at - i])
        out[at] = first[i] if from_first else second[at - i]
        i += from_first


@inner
def _condense(
    values: np.ndarray, weights: np.ndarray, reach: float, stretches: int, space: _Stretches
) -> tuple[bool, int]:
    """Replace the samples in each short stretch by their centroid, if that makes them fewer.

    Returns whether it does, and the number of centroids.

    No stretch spans one of `space.cuts`, where some target's kernel has an edge or a kink. An
    interval that is out of every target's reach is a single stretch, so outliers cost nothing.

    values, weights : (samples,).
    stretches : how many there are to a reach.
    """
    _, cuts, firsts, scales, before, places, offsets, sums, centroids, masses = space
    for k in range(len(cuts) - 1):
        width = cuts[k + 1] - cuts[k]
        scales[k] = 0.0 if width > 3 * reach else stretches / reach
        firsts[k + 1] = firsts[k] + int(width * scales[k]) + 1
    per_value = (len(before) - 2) / (cuts[-1] - cuts[0])
    if not (0 < firsts[-1] <= len(masses) and 0 < per_value < np.inf):
        return False, 0
    for bucket in range(len(before)):
        store(before, bucket, 0)
    for cut in cuts:
        before[int((cut - cuts[0]) * per_value) + 1] += 1
    for bucket in range(1, len(before)):
        store(before, bucket, load(before, bucket) + load(before, bucket - 1))

    # Two loops: a store to a place that takes long to find holds up the loads after it.
    _find_stretches(values, cuts, firsts, scales, before, per_value, places, offsets)
    for at in range(2 * firsts[-1] + 2):
        store(sums, at, 0.0)
    for i in range(len(weights)):
        at, weight = 2 * load(places, i), load(weights, i)
        mass, moment = load(sums, at) + weight, load(sums, at + 1) + weight * load(offsets, i)
        store(sums, at, mass)
        store(sums, at + 1, moment)
    count = 0
    for k in range(len(cuts) - 1):
        last = np.nextafter(cuts[k + 1], -np.inf)
        for at in range(firsts[k], firsts[k + 1]):
            mass, moment = load(sums, 2 * at), load(sums, 2 * at + 1)
            centroids[0, count], masses[count] = min(cuts[k] + moment / mass, last), mass
            count += mass > 0
    return True, count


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
    scales : (cuts,), stretches per unit of value between each cut and the next.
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
