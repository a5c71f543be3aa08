"""Moments on an even axis, where the two samples at each distance share their multiplications."""

from typing import Any, NamedTuple

import numpy as np

from ..._model.kernels import Kernel
from ..simd import HAS_WIDE_REGISTERS, LANES, compiled, element, inline, keep_rolled, load, splat
from .proxies import ProxyTree
from .tile_sums import store_sums
from .windows import Windows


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


@inline
def _sum_pairs(
    taps: np.ndarray, power: int, weights: np.ndarray, products: np.ndarray, rows: tuple[int, int]
) -> Any:
    """The sums from this `power` on, for targets at two rows. The compiler drops those not used."""
    zero = splat(weights, 0.0)
    first = second = zero, zero, zero, zero, zero
    for step in range(len(taps)):
        keep_rolled()
        at = step * taps.shape[1] + power
        three = element(taps, at), element(taps, at + 1), element(taps, at + 2)
        first = _add_pair(first, weights, products, rows[0] - step, rows[0] + step, three)
        second = _add_pair(second, weights, products, rows[1] - step, rows[1] + step, three)
    return first, second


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
    for vector in range(len(weights)):
        base = vector * weights.shape[1] + len(taps) - 1
        for j in range(0, len(starts), 2):
            for power in range(0, len(moments) - 1 if load(tiles, j // LANES) else 0, 2):
                rows = base + load(starts, j), base + load(starts, j + 1)
                a, b = c, d = _sum_pairs(taps, power, weights, products, rows)
                if not HAS_WIDE_REGISTERS:  # Three loops, whose sums each fit the registers.
                    b = _sum_pairs(taps, power, weights, products, rows)[1]
                    c, d = _sum_pairs(taps, power, weights, products, rows)
                at = vector * height + j
                store_sums((a[0], a[1], a[2], c[3], c[4]), power, at, moments, right)
                store_sums((b[0], b[1], b[2], d[3], d[4]), power, at + 1, moments, right)
