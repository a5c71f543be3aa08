"""Gram-Schmidt over the samples of one window, which the QR fallbacks repeat until it settles.

A window's samples fill `count` vectors. Spare lanes repeat one of them, with weight 0.
"""

import numpy as np

from ..simd import inline, lane_sum, largest, load, splat, store, where

#: Two sweeps nearly always do. Each further one copes with 15 more decades among the weights.
MOST_SWEEPS = 24


@inline
def sweep(
    basis: np.ndarray, j: int, weights: np.ndarray, count: int, overlaps: np.ndarray
) -> tuple[float, float, float]:
    """Take from polynomial `j` its overlap with each of the orthonormal ones before it.

    Returns the sum of the absolute overlaps, the squared norm that is left, and its largest value.

    basis : (polynomials, at least `count`, LANES), their values at the samples.
    weights : (at least `count`, LANES).
    overlaps : (at least `j`,), receives them.
    """
    new, removed = j * basis.shape[1], 0.0
    for k in range(j):
        old, total = k * basis.shape[1], splat(basis, 0.0)
        for v in range(count):
            total += load(weights, v) * load(basis, new + v) * load(basis, old + v)
        overlap = lane_sum(total)
        for v in range(count):
            store(basis, new + v, load(basis, new + v) - overlap * load(basis, old + v))
        store(overlaps, k, overlap)
        removed += abs(overlap)
    norm = peak = splat(basis, 0.0)
    for v in range(count):
        value = abs(load(basis, new + v))
        norm, peak = norm + load(weights, v) * value * value, where(value > peak, value, peak)
    return removed, lane_sum(norm), largest(peak)


@inline
def is_settled(removed: float, norm: float, at_target: float) -> bool:
    """Whether a sweep that `removed` this much has left a polynomial orthogonal enough.

    What is left of the overlaps is multiplied by the polynomial's value at the target.
    """
    return (removed * removed * 1e4 <= norm) & (removed * abs(at_target) <= norm)


@inline
def add_to_row(
    basis: np.ndarray,
    j: int,
    weights: np.ndarray,
    count: int,
    scale: float,
    at_target: float,
    row: np.ndarray,
) -> float:
    """Normalise polynomial `j` by its `scale`, and add its part to a row of L; 0 starts the row.

    Returns the row's sum of squares. The arrays are as for `sweep`, and `row` is like `weights`.
    """
    new, squares = j * basis.shape[1], splat(basis, 0.0)
    for v in range(count):
        value = load(basis, new + v) * scale
        total = where(j > 0, load(row, v), 0.0) + load(weights, v) * value * at_target
        store(basis, new + v, value)
        store(row, v, total)
        squares += total * total
    return lane_sum(squares)
