"""Proxy points, which make a window's cost almost independent of its width.

Across a block of samples that lies inside a window, the weights are a polynomial of position (to
rounding, for the Gaussian and cosine kernels). Their sum over the block therefore equals their sum
over a few proxy samples at the block's Chebyshev points, whatever the spacing. Blocks double in
size from level to level. Nothing is ever subtracted, so no sample affects another window.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from ..._model.options import Fit
from ..linalg.sparse import Operator
from ..simd import LANES, compiled, element, load, plain, store, vectors

# What forming proxy points costs a sample, in terms summed, for each point of a block. Eight series
# in a panel share the interpolation weights; a matrix has to store them; one series bears them
# alone, though its influence uses them for several sums.
COST_IN_PANELS, COST_IN_MATRIX, COST_IN_INFLUENCE, COST_IN_SERIES = 1.5, 3.0, 6.0, 10.0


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
    nodes = np.zeros((2, strips * LANES))
    nodes[0], nodes[0, :rank] = 2.0, tree.points
    angles = np.pi * (np.arange(rank) + 0.5) / rank
    nodes[1, :rank] = (-1.0) ** np.arange(rank) * np.sin(angles)
    _interpolate(tree, nodes.reshape(-1, LANES), operator, vectors(1))
    return operator


@compiled
def _interpolate(tree: ProxyTree, nodes: np.ndarray, operator: Operator, sums: np.ndarray) -> None:
    """Share each sample, or proxy point of a half, among a block's points (barycentric formula).

    nodes : (2 * strips, LANES), the points, padded to whole vectors with a place outside the block;
        then their barycentric weights, padded with zeros.
    operator : receives its `rows` and `weights`.
    sums : (1, LANES), workspace.
    """
    x, rank, strips = tree.positions, len(tree.points), len(nodes) // 2
    weights, term = operator.weights, 0
    for level in range(len(tree.levels) - 1):
        size = 1 << (tree.shift + level)
        sources = 2 * rank if level else size
        for block in range(len(x) // size):
            first = block * size
            width = x[first + size - 1] - x[first]
            scale = 1.0 / width if width > 0 else 0.0
            for source in range(sources):
                if level:
                    upper = source >= rank
                    half = first + upper * (size // 2)
                    along = (x[half + size // 2 - 1] - x[half]) * tree.points[source - upper * rank]
                    offset = x[half] - x[first] + along
                    row = tree.levels[level - 1] + block * sources + source
                else:
                    offset, row = x[first + source] - x[first], first + source
                # Only a block that straddles two series is out of range, and none uses it.
                place = min(max(offset * scale, 0.0), 1.0)
                store(sums, 0, 0.0)
                for strip in range(strips):
                    share = load(nodes, strips + strip) / (place - load(nodes, strip) + 1e-100)
                    store(weights, term + strip * sources + source, share)
                    store(sums, 0, load(sums, 0) + share)
                total = 0.0
                for lane in range(LANES):
                    total += element(sums, lane)
                mean = 1.0 / (total * (2 if level else size))
                for at in range(term + source, term + strips * sources, sources):
                    store(weights, at, load(weights, at) * mean)
                    store(operator.rows, at, row)
            term += strips * sources
