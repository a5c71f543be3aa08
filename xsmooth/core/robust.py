"""Cleveland's robustness passes."""

from collections.abc import Callable

import numpy as np

from .simd import compiled, load, store


def robustness_weights(
    values: np.ndarray, refit: Callable[[np.ndarray | None], np.ndarray], iterations: int
) -> np.ndarray | None:
    """The bisquare weights of the last pass, or None if no residual needed one.

    values : float64 or complex128, of shape (series, samples), NaN where invalid.
    refit : the fit at every sample, under the given robustness weights.
    """
    size = _median(np.abs(values))
    scale = np.full(len(values), np.inf)
    weights, differences = None, np.empty(values.shape, values.dtype)
    residuals = np.empty(values.shape) if values.dtype.kind == "c" else differences
    for _ in range(iterations):
        np.abs(np.subtract(values, refit(weights), out=differences), out=residuals)
        negligible = np.empty(len(values))
        largest = np.empty(len(values))
        _survey(residuals, size, negligible, largest)
        active = largest > negligible
        if not active.any():
            break
        median = _median(residuals)
        stuck = active & (median <= negligible)
        if stuck.any():
            others = np.where(residuals[stuck] > negligible[stuck, None], residuals[stuck], np.nan)
            median[stuck] = np.minimum(_median(others), scale[stuck] / 6)
        scale = np.where(active, 6 * median, scale)
        weights = np.ones(values.shape) if weights is None else weights
        _reweigh(residuals, active, negligible, scale, weights)
    return weights


def _median(magnitudes: np.ndarray) -> np.ndarray:
    """The median of each row, skipping NaN, by one partition for all rows."""
    middle = magnitudes.shape[1] // 2
    padded = np.empty(magnitudes.shape)
    counts = np.empty(len(magnitudes), np.int64)
    _pad_to_centre(magnitudes, padded, counts)
    padded.partition(middle)
    upper = padded[:, middle]
    if (counts % 2).all() or not middle:
        return upper.copy()
    return np.where(counts % 2, upper, (upper + padded[:, :middle].max(axis=1)) / 2)


@compiled
def _pad_to_centre(magnitudes: np.ndarray, padded: np.ndarray, counts: np.ndarray) -> None:
    """Replace NaN by low and high values, so that each row's upper median is in the middle."""
    length = magnitudes.shape[1]
    for s in range(len(magnitudes)):
        row, to, count = magnitudes[s], padded[s], 0
        for i in range(length):
            store(to, count, load(row, i))
            count += load(row, i) == load(row, i)
        low = count + length // 2 - count // 2
        for i in range(count, length):
            store(to, i, -1.0 - i if i < low else 1e300 * (1 + i * 1e-9))
        counts[s] = count


@compiled
def _survey(
    residuals: np.ndarray, size: np.ndarray, negligible: np.ndarray, largest: np.ndarray
) -> None:
    for s in range(len(residuals)):
        total, count, most = 0.0, 0, 0.0
        for residual in residuals[s]:
            count += residual == residual
            known = residual if residual > 0 else 0.0
            total, most = total + known, known if known > most else most
        negligible[s] = max(1e-7 * total / max(count, 1), 1e-11 * size[s], 0.0) / 6
        largest[s] = most


@compiled
def _reweigh(
    residuals: np.ndarray,
    active: np.ndarray,
    negligible: np.ndarray,
    scale: np.ndarray,
    weights: np.ndarray,
) -> None:
    for s in range(len(residuals)):
        row, to, zero, inverse = residuals[s], weights[s], negligible[s], 1.0 / scale[s]
        for i in range(len(row) if active[s] else 0):
            ratio = load(row, i) * inverse if load(row, i) > zero else 0.0
            root = 1.0 - ratio * ratio if ratio < 1 else 0.0
            store(to, i, root * root)
