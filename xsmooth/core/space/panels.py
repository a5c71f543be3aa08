"""Move rows between flat arrays and panels, which are float64 and of shape (rows, width)."""

import numpy as np

from ..simd import LANES, compiled, element, inline, load, load_run, splat, store, store_run, where


@inline
def _adjacent(columns: np.ndarray, x: int) -> bool:
    """Whether a vector's columns lie side by side in memory."""
    first = load(columns, x)
    return first >= 0 and load(columns, x + 1) == first + 1 and load(columns, x + 7) == first + 7


@compiled
def gather(
    flat: np.ndarray, base: int, rows: np.ndarray, columns: np.ndarray, panel: np.ndarray
) -> None:
    """Copy `flat[base + rows + columns]`; NaN where a column is -1."""
    like, width = splat(panel, 0.0), len(columns)
    for row in range(len(rows)):
        start = base + load(rows, row)
        for x in range(0, width, LANES):
            if _adjacent(columns, x):
                store_run(panel, row * width + x, load_run(flat, start + load(columns, x), like))
                continue
            for lane in range(x, x + LANES):
                column = load(columns, lane)
                value = load(flat, start + column) if column >= 0 else np.nan
                store_run(panel, row * width + lane, value)


@compiled
def mark_valid(
    values: np.ndarray, robust: bool, scale: float, weights: np.ndarray, valid: np.ndarray
) -> None:
    """Clear and scale the weights. With `robust`, a sample of weight zero is still valid."""
    for at in range(len(values)):
        weight = load(weights, at)
        counts = (abs(load(values, at)) < np.inf) & ((weight > 0.0) | robust)
        store(weights, at, where(counts, weight * scale, 0.0))
        store(valid, at, where(counts, 1.0, 0.0))


@compiled
def weigh(values: np.ndarray, weights: np.ndarray, products: np.ndarray) -> None:
    for at in range(len(values)):
        weight = load(weights, at)
        store(products, at, where(weight > 0.0, weight * load(values, at), 0.0))


@compiled
def combine(coefficients: np.ndarray, sums: np.ndarray, count: int) -> None:
    """Leave the sum of the products of the first `count` vectors in `sums[0]`."""
    for at in range(count):
        total = load(coefficients, at) * load(sums, at)
        for term in range(1, len(coefficients)):
            coefficient = load(coefficients, term * coefficients.shape[1] + at)
            total += coefficient * load(sums, term * sums.shape[1] + at)
        store(sums, at, total)


@compiled
def keep_in_range(means: np.ndarray, witnesses: np.ndarray, values: np.ndarray) -> None:
    """A mean that is one of its window's samples, but for rounding, becomes that sample.

    Rounding can push a mean out of its window's range only where the window is all but constant.
    """
    for at in range(len(witnesses)):
        mean, sample = element(means, at), element(values, load(witnesses, at))
        store_run(means, at, sample if abs(mean - sample) < 2e-13 * abs(sample) else mean)


@compiled
def scatter(
    results: np.ndarray, flat: np.ndarray, base: int, rows: np.ndarray, columns: np.ndarray
) -> None:
    """The reverse of `gather`."""
    width = len(columns)
    for row in range(len(rows)):
        start = base + load(rows, row)
        for x in range(0, width, LANES):
            if _adjacent(columns, x):
                store_run(flat, start + load(columns, x), load(results, (row * width + x) // LANES))
                continue
            for lane in range(x, x + LANES):
                if load(columns, lane) >= 0:
                    store(flat, start + load(columns, lane), element(results, row * width + lane))
