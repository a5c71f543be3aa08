"""Moments of single windows, about their own means. Nothing cancels, but the cost is the width."""

import numpy as np

from ..simd import compiled, element, load, splat, where
from ..tiles import Tiles, any_marked, kernel_of, read_targets, write_targets


@compiled
def central_products(
    tiles: Tiles,
    first: np.ndarray,
    second: np.ndarray,
    weights: np.ndarray,
    marks: np.ndarray,
    spare: np.ndarray,
    out: np.ndarray,
) -> None:
    """The weighted covariance at each marked target.

    first, second, weights : (series, samples), contiguous; the weight of an invalid sample is 0.
    marks, out : (series, targets), contiguous.
    spare : (1, LANES), workspace.
    """
    zero = splat(spare, 0.0)
    for series in range(len(tiles.sources)):
        base = load(tiles.sources, series)
        for tile in range(len(tiles.starts) - 1):
            if not any_marked(tiles, tile, series, marks):
                continue
            # Offsets from the heaviest sample are exact zeros in a constant window.
            heaviest = x0 = y0 = zero
            for term in range(tiles.starts[tile], tiles.starts[tile + 1]):
                at = base + load(tiles.samples, term)
                weight = kernel_of(tiles, tile, term) * element(weights, at)
                x0 = where(weight > heaviest, element(first, at), x0)
                y0 = where(weight > heaviest, element(second, at), y0)
                heaviest = where(weight > heaviest, weight, heaviest)
            total = x = y = xy = zero
            inverse = 1.0 / heaviest
            for term in range(tiles.starts[tile], tiles.starts[tile + 1]):
                at = base + load(tiles.samples, term)
                weight = kernel_of(tiles, tile, term) * element(weights, at) * inverse
                dx = where(weight > 0.0, element(first, at) - x0, 0.0)
                dy = where(weight > 0.0, element(second, at) - y0, 0.0)
                total, x, y = total + weight, x + weight * dx, y + weight * dy
                xy += weight * dx * dy
            marked = read_targets(tiles, tile, series, marks, spare) > 0.0
            known = read_targets(tiles, tile, series, out, spare)
            found = where(marked, (xy - x * (y / total)) / total, known)
            write_targets(tiles, tile, series, found, out, spare)
