"""The loops over residuals in a robust pass."""

import numpy as np

from .simd import LANES, bits, compiled, load, load_lanes, reassociating, store, store_run


@compiled
def pad_to_centre(magnitudes: np.ndarray, padded: np.ndarray, counts: np.ndarray) -> None:
    """Replace NaN by low and high values, so that each row's upper median is in the middle.

    magnitudes, padded : (series, samples); the input and the output.
    counts : (series,); receives the number of samples that are not NaN.
    """
    length = magnitudes.shape[1]
    for s in range(len(magnitudes)):
        row, to, count = magnitudes[s], padded[s], 0
        whole = 0  # Up to the first NaN, copy whole vectors.
        while whole + LANES <= length and bits(load_lanes(row, whole) >= 0.0) == (1 << LANES) - 1:
            store_run(to, whole, load_lanes(row, whole))
            whole = count = whole + LANES
        for i in range(whole, length):
            store(to, count, load(row, i))
            count += load(row, i) == load(row, i)
        low = count + length // 2 - count // 2
        for i in range(count, length):
            store(to, i, -1.0 - i if i < low else 1e300 * (1 + i * 1e-9))
        counts[s] = count


@compiled
def survey(
    values: np.ndarray,
    fitted: np.ndarray,
    residuals: np.ndarray,
    mean: np.ndarray,
    largest: np.ndarray,
) -> None:
    """Find the magnitudes of the residuals, with each row's mean and largest.

    values, fitted, residuals : (series, samples), contiguous, NaN where invalid; in, in, out.
    mean, largest : (series,); outputs.
    """
    for s in range(len(residuals)):
        mean[s], largest[s] = _survey_row(values[s], fitted[s], residuals[s])


@reassociating
def _survey_row(values: np.ndarray, fitted: np.ndarray, row: np.ndarray) -> tuple[float, float]:
    total, count, most = 0.0, 0.0, np.int64(0)
    for i in range(len(row)):
        magnitude = abs(load(values, i) - load(fitted, i))
        store(row, i, magnitude)
        known = magnitude if magnitude > 0 else 0.0
        total, count = total + known, count + (magnitude == magnitude)
        pattern = np.float64(known).view(np.int64)  # As integers, a maximum vectorises.
        most = pattern if pattern > most else most
    return total / max(count, 1.0), np.int64(most).view(np.float64)


@compiled
def reweigh(
    residuals: np.ndarray,
    active: np.ndarray,
    negligible: np.ndarray,
    scale: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Give the `active` series the bisquare weights of their residuals.

    residuals, weights : (series, samples); magnitudes, and the output.
    active, negligible, scale : (series,); residuals up to `negligible` weigh 1, from `scale` on 0.
    """
    for s in range(len(residuals)):
        row, to, zero, inverse = residuals[s], weights[s], negligible[s], 1.0 / scale[s]
        for i in range(len(row) if active[s] else 0):
            ratio = load(row, i) * inverse if load(row, i) > zero else 0.0
            root = 1.0 - ratio * ratio if ratio < 1 else 0.0
            store(to, i, root * root)
