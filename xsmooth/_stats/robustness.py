"""Cleveland's robustness passes."""

import functools
from collections.abc import Callable

import numpy as np

from .._numba.bisquare import pad_to_centre, reweigh, survey


def robustness_weights(
    values: np.ndarray, refit: Callable[[np.ndarray | None], np.ndarray], iterations: int
) -> np.ndarray | None:
    """The bisquare weights of the last pass, or None if no residual needed one.

    values : float64 or complex128, of shape (series, samples), NaN where invalid.
    refit : the fit at every sample, under the given robustness weights.
    """
    values = np.ascontiguousarray(values)
    parts = values.view(float)
    peak = 2 * np.fmax(np.fmax.reduce(parts, axis=1), -np.fmin.reduce(parts, axis=1))
    space = np.empty(values.shape)
    size = functools.cache(lambda: _median(np.abs(values), space))
    scale = np.full(len(values), np.inf)
    weights, residuals = None, np.empty(values.shape)
    for _ in range(iterations):
        mean, largest = np.empty((2, len(values)))
        fitted = np.ascontiguousarray(refit(weights), values.dtype)
        assert fitted.shape == values.shape
        if values.dtype.kind == "c":
            survey(np.abs(values - fitted), np.zeros(values.shape), residuals, mean, largest)
        else:
            survey(values, fitted, residuals, mean, largest)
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
        reweigh(residuals, active, negligible, scale, weights)
    return weights


def _median(magnitudes: np.ndarray, space: np.ndarray) -> np.ndarray:
    """The median of each row, skipping NaN, by one partition for all rows."""
    middle = magnitudes.shape[1] // 2
    padded = space[: len(magnitudes)]
    counts = np.empty(len(magnitudes), np.int64)
    pad_to_centre(magnitudes, padded, counts)
    padded.partition(middle)
    upper = padded[:, middle]
    if (counts % 2).all() or not middle:
        return upper.copy()
    return np.where(counts % 2, upper, (upper + padded[:, :middle].max(axis=1)) / 2)
