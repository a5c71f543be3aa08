"""Moments on an even axis, where the two samples at each distance share their multiplications."""

from typing import Any

import numpy as np

from ..._model.kernels import Kernel
from ..simd import HAS_WIDE_REGISTERS, LANES, compiled, element, inline, keep_rolled, load, splat
from .tile_sums import store_sums
from .windows import Windows

# Targets whose sums are held in registers at once.
_TOGETHER = 2 if HAS_WIDE_REGISTERS else 1


def find_mirrored(
    x: np.ndarray, windows: Windows, kernel: Kernel, powers: int
) -> tuple[np.ndarray, np.ndarray]:
    """The tiles whose windows are all shifts of one symmetric window, and that window's `taps`."""
    tiles, j = np.zeros(-(-len(windows.start) // LANES), bool), len(windows.start) // 2
    start, stop, inverse, edge = windows.start, windows.stop, windows.inverse[j], windows.edge[j]
    half, steps = (stop[j] - start[j]) // 2, x[1:] - x[:-1]
    if not half or (steps != steps[0]).any():
        return tiles, np.empty((0, powers))
    alike = (stop - start == 2 * half + 1) & (windows.target == x.take(start + half, mode="clip"))
    alike &= (windows.inverse == inverse) & (windows.edge == edge)
    whole = len(start) // LANES
    tiles[:whole] = alike[: whole * LANES].reshape(whole, LANES).all(axis=1)
    offsets = np.arange(half + 1) * steps[0] * inverse
    taps = kernel(np.where(offsets < edge, offsets, 1.0))[:, None] * np.vander(
        offsets, powers, True
    )
    taps[0] /= 2  # The target's own sample is both of its pair.
    return tiles, taps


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

    taps : (distances, moments), the kernel times each power of the offset.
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
