"""Moments of single windows, about their own means. Nothing cancels, but the cost is the width."""

from typing import Any

import numpy as np

from ..simd import compiled, element, inline, load, splat, where
from ..tiles import Tiles, any_marked, kernel_of, read_targets, write_targets
from .products import Request, finish, valid_weight


@inline
def _sample(x: np.ndarray, y: np.ndarray, weights: np.ndarray, weighted: bool, at: int) -> Any:
    first, second = element(x, at), element(y, at)
    return first, second, valid_weight(first, second, element(weights, at) if weighted else 1.0)


@compiled
def sum_centrally(
    first: np.ndarray,
    second: np.ndarray,
    weights: np.ndarray,
    request: Request,
    marks: np.ndarray,
    spare: np.ndarray,
    out: np.ndarray,
    tiles: Tiles,
) -> None:
    """The moment at each marked target.

    first, second, weights : all the samples, contiguous and 1-D.
    marks, out : all the targets, likewise.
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
                a, b, mass = _sample(first, second, weights, request.weighted, at)
                weight = kernel_of(tiles, tile, term) * mass
                x0, y0 = where(weight > heaviest, a, x0), where(weight > heaviest, b, y0)
                heaviest = where(weight > heaviest, weight, heaviest)
            total = squares = x = y = xx = yy = xy = zero
            inverse = 1.0 / heaviest
            for term in range(tiles.starts[tile], tiles.starts[tile + 1]):
                at = base + load(tiles.samples, term)
                a, b, mass = _sample(first, second, weights, request.weighted, at)
                weight = kernel_of(tiles, tile, term) * mass * inverse
                dx, dy = where(weight > 0.0, a - x0, 0.0), where(weight > 0.0, b - y0, 0.0)
                wx, wy = weight * dx, weight * dy
                total, squares, x, y = total + weight, squares + weight * weight, x + wx, y + wy
                xx, yy, xy = xx + wx * dx, yy + wy * dy, xy + wx * dy
            inverse = 1.0 / total
            x, y = x * inverse, y * inverse
            xx, yy, xy = xx * inverse - x * x, yy * inverse - y * y, xy * inverse - x * y
            found = finish(xx, yy, xy, squares * inverse * inverse, request)
            marked = read_targets(tiles, tile, series, marks, spare) > 0.0
            known = read_targets(tiles, tile, series, out, spare)
            write_targets(tiles, tile, series, where(marked, found, known), out, spare)
