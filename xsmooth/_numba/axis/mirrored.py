"""Moments on an even axis, where the two samples at each distance share their multiplications."""

from typing import Any, NamedTuple

import numpy as np

from ..._model.kernels import Kernel
from ..simd import HAS_WIDE_REGISTERS, LANES, compiled, element, inline, keep_rolled, load, splat
from .proxies import ProxyTree
from .tile_sums import store_sums
from .windows import Windows

# Targets whose sums are held in registers at once.
_TOGETHER = 2 if HAS_WIDE_REGISTERS else 1


class Mirrored(NamedTuple):
    """The tiles whose windows are all shifts of one symmetric window."""

    #: (tiles,) bool.
    tiles: np.ndarray
    #: (distances, moments), that window's kernel times each power of the offset.
    taps: np.ndarray

    @classmethod
    def find(cls, windows: Windows, tree: ProxyTree, kernel: Kernel, degree: int) -> "Mirrored":
        """None are found where a mean, or proxy points, would take fewer terms."""
        x, start, stop = tree.positions, windows.start, windows.stop
        tiles, middle = np.zeros(-(-len(start) // LANES), bool), len(start) // 2
        half, steps = (stop[middle] - start[middle]) // 2, x[1:] - x[:-1]
        if not (degree and half) or len(tree.levels) > 1 or (steps != steps[0]).any():
            return cls(tiles, np.empty((0, 0)))
        inverse, edge = windows.inverse[middle], windows.edge[middle]
        alike = (stop - start == 2 * half + 1) & (windows.inverse == inverse)
        alike &= (windows.target == x.take(start + half, mode="clip")) & (windows.edge == edge)
        whole = len(start) // LANES
        tiles[:whole] = alike[: whole * LANES].reshape(whole, LANES).all(axis=1)
        offsets = np.arange(half + 1) * steps[0] * inverse
        weights = kernel(np.where(offsets < edge, offsets, 1.0))
        weights[0] /= 2  # The target's own sample is both of its pair.
        return cls(tiles, weights[:, None] * np.vander(offsets, 2 * degree + 1, increasing=True))


@inline
def _add_pair(
    sums: Any, weights: np.ndarray, products: np.ndarray, below: int, above: int, taps: Any
) -> Any:
    """Add two rows to three moments and two right-hand sides, of which the first are even."""
    m0, m1, m2, b0, b1 = sums
    low, high = load(weights, below), load(weights, above)
    m0, m1, m2 = (
        m0 + (high + low) * taps[0],
        m1 + (high - low) * taps[1],
        m2 + (high + low) * taps[2],
    )
    low, high = load(products, below), load(products, above)
    return m0, m1, m2, b0 + (high + low) * taps[0], b1 + (high - low) * taps[1]


@compiled
def sum_mirrored(
    tiles: np.ndarray,
    taps: np.ndarray,
    starts: np.ndarray,
    weights: np.ndarray,
    products: np.ndarray,
    height: int,
    moments: np.ndarray,
    right: np.ndarray,
) -> None:
    """Sum the equations of the marked `tiles`, two powers at a time, from degree 1 on.

    tiles, taps : those of `Mirrored`.
    starts : (targets,), the first row of each window.
    weights, products : those of `Panels`.
    moments, right : those of `Equations`, with `height` rows for each vector of series.
    """
    zero, powers = splat(weights, 0.0), len(moments)
    for vector in range(len(weights)):
        base = vector * weights.shape[1] + len(taps) - 1
        for j in range(0, len(starts), _TOGETHER):
            for power in range(0, powers - 1 if load(tiles, j // LANES) else 0, 2):
                own, next_own = base + load(starts, j), base + load(starts, j + _TOGETHER - 1)
                first = second = zero, zero, zero, zero, zero
                for step in range(len(taps)):
                    keep_rolled()
                    at = step * powers + power
                    k = element(taps, at), element(taps, at + 1), element(taps, at + 2)
                    first = _add_pair(first, weights, products, own - step, own + step, k)
                    second = _add_pair(
                        second, weights, products, next_own - step, next_own + step, k
                    )
                store_sums(first, power, vector * height + j, moments, right)
                if _TOGETHER == 2:
                    store_sums(second, power, vector * height + j + 1, moments, right)
