"""Sums of a product kernel over samples, at a grid of targets, one cell at a time."""

import numpy as np

from ..._model.kernels import EXPONENTIAL
from ..kernel_weights import shape
from ..simd import LANES, compiled, inline, inner, load, load_run, splat, store_run, where
from .condensing import Stretches, condense, count_up_to, merge

# A centroid errs by at most K'' / (8 * 128^2) of the kernel's peak: 2.4e-4 for the uncut Gaussian.
# The exponential's K'' is 8 times as large, and takes 3 times as many stretches.
_STRETCHES_PER_REACH, _STRETCHES_PER_EXPONENTIAL = 128, 384
# With fewer samples for each target, laying out the stretches costs more than they save.
_CONDENSE_ABOVE = 8
# A target is known to this share of its size.
_ROUNDING = 4 * np.finfo(float).eps


@inline
def _count_again(ascending: np.ndarray, size: int, last: int, value: float) -> int:
    """`count_up_to` for `size` entries, then missing ones; quick if the `last` count holds."""
    if last and load(ascending, last - 1) > value or load(ascending, last) <= value:
        return count_up_to(ascending, 0, size, value)
    return last


def margin(targets: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """How far a sample may lie beyond a target's reach and still be on the edge."""
    return _ROUNDING * abs(targets) + 1e-12 * reach


_margin = inline(margin)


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
    space = Stretches.of(sizes[0] * condenses, weights.shape[1] * condenses, kinked)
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
    space: Stretches,
    factors: np.ndarray,
    ranges: np.ndarray,
    like: np.ndarray,
    out: np.ndarray,
) -> None:
    """See `add_kernels` and `_add_samples` for the arrays. Condenses if `space` has room."""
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
            merge(lows[0], highs[0], sizes[0], space.edges)
            merge(targets[0], space.edges, len(space.cuts) - len(space.edges), space.cuts)
            is_condensed, count = condense(x[0], w, reach[0], stretches, space)
            if is_condensed:
                x, w = space.centroids, space.masses[:count]
        _add_samples(x, w, reach, grid, code, factors, ranges, like, out[cell])


@inner
def _add_samples(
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
