"""Cleveland's robustness passes."""

import functools
from collections.abc import Callable

import numpy as np

from .._numba.simd import compiled, load, reassociating, store


def robustness_weights(
    values: np.ndarray, refit: Callable[[np.ndarray | None], np.ndarray], iterations: int
) -> np.ndarray | None:
    """The bisquare weights of the last pass, or None if no residual needed one.

    values : float64 or complex128, of shape (series, samples), NaN where invalid.
    refit : the fit at every sample, under the given robustness weights.
    """
    parts = np.ascontiguousarray(values).view(float)
    peak = 2 * np.fmax(np.fmax.reduce(parts, axis=1), -np.fmin.reduce(parts, axis=1))
    space = np.empty(values.shape)
    size = functools.cache(lambda: _median(np.abs(values), space))
    scale = np.full(len(values), np.inf)
    weights, residuals = None, np.empty(values.shape)
    for _ in range(iterations):
        mean, largest = np.empty((2, len(values)))
        if values.dtype.kind == "c":
            np.abs(values - refit(weights), out=residuals)
        else:
            np.subtract(values, refit(weights), out=residuals)
        _survey(residuals, mean, largest)
        negligible = 1e-7 * mean / 6
        if (1e-11 * peak > 1e-7 * mean).any():  # Else the values' median cannot matter.
            negligible = np.fmax(negligible, 1e-11 * size() / 6)
        active = largest > negligible
        if not active.any():
            break
        median = _median(residuals, space)
        stuck = active & (median <= negligible)
        if stuck.any():
            others = np.where(residuals[stuck] > negligible[stuck, None], residuals[stuck], np.nan)
            median[stuck] = np.minimum(_median(others, space), scale[stuck] / 6)
        scale = np.where(active, 6 * median, scale)
        weights = np.ones(values.shape) if weights is None else weights
        _reweigh(residuals, active, negligible, scale, weights)
    return weights


def _median(magnitudes: np.ndarray, space: np.ndarray) -> np.ndarray:
    """The median of each row, skipping NaN, by one partition for all rows."""
    middle = magnitudes.shape[1] // 2
    padded = space[: len(magnitudes)]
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
def _survey(residuals: np.ndarray, mean: np.ndarray, largest: np.ndarray) -> None:
    """Take the residuals' magnitudes in place, with each row's mean and largest."""
    for s in range(len(residuals)):
        mean[s], largest[s] = _survey_row(residuals[s])


@reassociating
def _survey_row(row: np.ndarray) -> tuple[float, float]:
    total, count, most = 0.0, 0.0, np.int64(0)
    for i in range(len(row)):
        magnitude = abs(load(row, i))
        store(row, i, magnitude)
        known = magnitude if magnitude > 0 else 0.0
        total, count = total + known, count + (magnitude == magnitude)
        pattern = np.float64(known).view(np.int64)  # As integers, a maximum vectorises.
        most = pattern if pattern > most else most
    return total / max(count, 1.0), np.int64(most).view(np.float64)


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
