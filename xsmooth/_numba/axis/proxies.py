"""Proxy points, which make a window's cost almost independent of its width.

Across a block of samples that lies inside a window, the weights are a polynomial of position (to
rounding, for the Gaussian and cosine kernels). Their sum over the block therefore equals their sum
over a few proxy samples at the block's Chebyshev points, whatever the spacing. Blocks double in
size from level to level. Nothing is ever subtracted, so no sample affects another window.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._model.options import Fit
from ..linalg.sparse import Operator
from ..simd import (
    LANES,
    compiled,
    element,
    inline,
    load,
    load_lanes,
    plain,
    splat,
    store,
    store_run,
    transpose,
    vectors,
    where,
)

# What forming proxy points costs a sample, in terms summed, for each point of a block. Eight series
# in a panel share the interpolation weights; a matrix has to store them; one series bears them
# alone, though its influence uses them for several sums.
COST_IN_PANELS, COST_IN_MATRIX, COST_IN_INFLUENCE, COST_IN_SERIES = 1.5, 3.0, 3.0, 4.0


class ProxyTree(NamedTuple):
    """Samples, followed in every panel by the proxy points of each block, level by level."""

    #: (samples,), ascending.
    positions: np.ndarray
    #: (levels + 1,), the first row of each level; the last entry is the number of rows.
    levels: np.ndarray
    #: Blocks of the first level have 2 ** shift samples.
    shift: int
    #: (rank,), where in a block, from 0 to 1, its proxy points lie.
    points: np.ndarray
    #: The widest block, in reaches, across which the kernel is a polynomial.
    smooth_width: float
    #: The kernel has a corner at the target, which no block may span.
    kinked: bool

    @property
    def rows(self) -> int:
        return int(self.levels[-1])


def _leaf_shift(rank: int) -> int:
    return max(3, math.ceil(math.log2(1.75 * max(rank, 1))))


@functools.cache
def _chebyshev_points(rank: int) -> np.ndarray:
    return (1 - np.cos(np.pi * (np.arange(rank) + 0.5) / max(rank, 1))) / 2


def terms_with_proxies(fit: Fit, power: int, width: int) -> float:
    """About how many terms a tile of windows of `width` samples sums with proxy points."""
    kernel = fit.window.kernel
    rank = kernel.rank + power
    leaf = 1 << _leaf_shift(rank)
    pieces = 1 + kernel.kinked
    if not kernel.rank or width < 3 * leaf * pieces:
        return np.inf
    largest = width * min(kernel.smooth_width / 2, 1 / pieces)
    if largest < leaf:
        return np.inf
    blocks = pieces * math.log2(largest / leaf) + 1.4 * (width / largest - pieces)
    return pieces * (leaf + LANES) + LANES + rank * blocks


def plan_tree(
    positions: np.ndarray, fit: Fit, power: int, width: int, cost_per_rank: float
) -> ProxyTree:
    """Proxy points for the kernel times polynomials up to `power`, if they would pay.

    width : the samples in the widest window.
    cost_per_rank : one of the costs above.
    """
    kernel = fit.window.kernel
    rank = kernel.rank + power
    shift = _leaf_shift(rank)
    levels = [len(positions)]
    if terms_with_proxies(fit, power, width) + cost_per_rank * (rank + 2) < width + LANES:
        size = 1 << shift
        while size <= min(width * kernel.smooth_width * 0.6, width, len(positions)):
            levels.append(levels[-1] + len(positions) // size * rank)
            size *= 2
    points = _chebyshev_points(rank)
    positions = plain(positions)
    return ProxyTree(positions, np.array(levels), shift, points, kernel.smooth_width, kernel.kinked)


def proxy_operator(tree: ProxyTree) -> Operator | None:
    """The operator that fills in a panel's proxy points, each as a mean over its block."""
    if len(tree.levels) == 1:
        return None
    rank = len(tree.points)
    strips = -(-rank // LANES)
    blocks = np.diff(tree.levels) // rank
    terms = np.repeat([1 << tree.shift] + [2 * rank] * (len(blocks) - 1), blocks * strips)
    starts = np.concatenate([[0], terms.cumsum()])
    firsts = np.arange(tree.levels[0], tree.rows, rank)[:, None] + LANES * np.arange(strips)
    operator = Operator(
        starts, np.append(firsts, tree.rows), np.empty(starts[-1], np.int64), vectors(starts[-1])
    )
    _interpolate(tree, *_interpolation_space(rank), operator.rows, operator.weights, vectors(0))
    return operator


def fill_proxies(tree: ProxyTree, series: np.ndarray) -> None:
    """Apply that operator in place to contiguous `series`, of shape (series, rows + LANES or more).

    It is never stored, since it takes some forty times the memory of a series.
    """
    if len(tree.levels) > 1:
        space = _interpolation_space(len(tree.points))
        _interpolate(tree, *space, np.empty(0, np.int64), vectors(0), series)


def with_proxies(tree: ProxyTree, *series: np.ndarray) -> Sequence[np.ndarray]:
    """Each 1-D series followed by its proxy points."""
    if len(tree.levels) == 1:
        return series
    extended = np.empty((len(series), tree.rows + LANES))
    for row, one in zip(extended, series, strict=True):
        row[: len(one)] = one
    fill_proxies(tree, extended)
    return list(extended)


def _interpolation_space(rank: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The `factors`, `offsets` and `basis` of `_interpolate`."""
    basis = vectors(-(-rank // LANES) * LANES)
    basis[:] = 0
    return _lagrange_factors(rank), np.zeros(2 * rank + LANES), basis


@functools.cache
def _lagrange_factors(rank: int) -> np.ndarray:
    points = _chebyshev_points(rank)
    return 1 / (points[:, None] - points + np.eye(rank)).prod(axis=1)


@inline
def _lagrange_basis(
    places: Any, points: np.ndarray, factors: np.ndarray, scale: float, out: np.ndarray
) -> None:
    """Write `scale` times each point's Lagrange polynomial, at a vector of places, to `out`."""
    before = after = splat(out, 1.0)
    for j in range(len(points)):
        store(out, j, before * (load(factors, j) * scale))
        before *= places - load(points, j)
    for j in range(len(points) - 1, -1, -1):
        store(out, j, load(out, j) * after)
        after *= places - load(points, j)


@inline
def _columns(array: np.ndarray, k: int) -> Any:
    """The transpose of the eight vectors from row `k` on."""
    return transpose((
        load(array, k), load(array, k + 1), load(array, k + 2), load(array, k + 3),
        load(array, k + 4), load(array, k + 5), load(array, k + 6), load(array, k + 7),
    ))  # fmt: skip


@compiled
def _interpolate(
    tree: ProxyTree,
    factors: np.ndarray,
    offsets: np.ndarray,
    basis: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    series: np.ndarray,
) -> None:
    """Share each sample, or proxy point of a half, among a block's points; eight at a time.

    factors : (rank,), for each point, one over the product of its differences from the others.
    offsets : (2 * rank + LANES,), zeros; space for how far into a block its halves' points lie.
    basis : (rank in whole vectors, LANES), zeros; space for `_lagrange_basis`.
    rows, weights : those of an `Operator`, which receive the shares; or empty.
    series : (series, tree.rows + LANES or more), whose proxy points are filled in; or empty.
    """
    x, rank, term = tree.positions, len(tree.points), 0
    for level in range(len(tree.levels) - 1):
        size = 1 << (tree.shift + level)
        sources, mean = 2 * rank if level else size, 0.5 if level else 1.0 / size
        for block in range(len(x) // size):
            first = block * size
            origin, width = load(x, first), load(x, first + size - 1) - load(x, first)
            for half in range(2 if level else 0):
                start = first + half * (size // 2)
                shift, span = (
                    load(x, start) - origin,
                    load(x, start + size // 2 - 1) - load(x, start),
                )
                for j in range(rank):
                    store(offsets, half * rank + j, shift + span * load(tree.points, j))
            row = (load(tree.levels, level - 1) if level else 0) + block * sources
            for source in range(0, sources, LANES):
                places = (
                    load_lanes(offsets, source) if level else load_lanes(x, row + source) - origin
                )
                places *= 1.0 / width if width > 0 else 0.0
                # Only a block that straddles two series is out of range, and none uses it.
                places = where(places > 0.0, where(places < 1.0, places, 1.0), 0.0)
                _lagrange_basis(places, tree.points, factors, mean, basis)
                for j in range(0, rank, LANES):
                    shares, count = _columns(basis, j), min(sources - source, LANES)
                    at = term + j // LANES * sources + source
                    for lane in range(LANES):
                        if lane < count and len(rows):
                            store(weights, at + lane, shares[lane])
                            store(rows, at + lane, row + source + lane)
                    for s in range(len(series)):
                        base = s * series.shape[1]
                        to = base + load(tree.levels, level) + block * rank + j
                        total = load_lanes(series, to) if source else splat(basis, 0.0)
                        for lane in range(LANES):
                            if lane < count:
                                total += shares[lane] * element(series, base + row + source + lane)
                        store_run(series, to, total)
            term += len(basis) // LANES * sources
