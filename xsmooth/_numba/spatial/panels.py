"""Move rows between flat arrays and panels, which are float64 and of shape (rows, width)."""

from typing import Any

import numpy as np

from ..simd import LANES, compiled, element, inline, load, load_run, splat, store, store_run, where

# A factor for all weights, exact in binary, that keeps the sums of huge values finite.
_SMALL = 2.0**-20


@inline
def _adjacent(columns: np.ndarray, x: int) -> bool:
    """Whether a vector's columns lie side by side in memory."""
    first = load(columns, x)
    return first >= 0 and load(columns, x + 1) == first + 1 and load(columns, x + 7) == first + 7


@compiled
def gather(
    flat: np.ndarray,
    base: int,
    rows: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray,
    panel: np.ndarray,
) -> None:
    """Copy `flat[base + rows + columns]`, NaN where a column is -1; times `weights`, if any."""
    like, width = splat(panel, 0.0), len(columns)
    for row in range(len(rows)):
        start = base + load(rows, row)
        for x in range(0, width, LANES):
            at = (row * width + x) // LANES
            if _adjacent(columns, x):
                values = load_run(flat, start + load(columns, x), like)
            else:
                for lane in range(LANES):
                    column = load(columns, x + lane)
                    value = load(flat, start + column) if column >= 0 else np.nan
                    store_run(panel, at * LANES + lane, value)
                values = load(panel, at)
            if len(weights):
                weight = load(weights, at)
                values = where(weight > 0.0, weight * values, 0.0)
            store(panel, at, values)


@compiled
def mark_valid(values: np.ndarray, robust: bool, weights: np.ndarray, valid: np.ndarray) -> None:
    """Clear and scale the weights. With `robust`, a sample of weight zero is still valid."""
    for at in range(len(values)):
        weight = load(weights, at)
        counts = (abs(load(values, at)) < np.inf) & ((weight > 0.0) | robust)
        store(weights, at, where(counts, weight * _SMALL, 0.0))
        store(valid, at, where(counts, 1.0, 0.0))


@inline
def _snap(mean: Any, sample: Any) -> Any:
    return where(abs(mean - sample) < abs(sample) * 2e-13, sample, mean)


@compiled
def scatter(
    coefficients: np.ndarray,
    sums: np.ndarray,
    witnesses: np.ndarray,
    values: np.ndarray,
    flat: np.ndarray,
    base: int,
    rows: np.ndarray,
    columns: np.ndarray,
    spare: np.ndarray,
) -> None:
    """Write the sums times their coefficients to where `gather` would read.

    Rounding can push a mean out of its window's range only where the window is all but constant.
    So a mean that equals its witness, a place in `values`, but for rounding becomes that sample.
    """
    width = len(columns)
    for row in range(len(rows)):
        start = base + load(rows, row)
        for x in range(0, width, LANES):
            at = (row * width + x) // LANES
            total = load(coefficients, at) * load(sums, at)
            for term in range(1, len(coefficients)):
                coefficient = load(coefficients, term * coefficients.shape[1] + at)
                total += coefficient * load(sums, term * sums.shape[1] + at)
            whole = _adjacent(columns, x)
            for lane in range(1, LANES if len(witnesses) else 0):
                whole &= load(witnesses, at * LANES + lane) == load(witnesses, at * LANES) + lane
            if whole:
                if len(witnesses):
                    total = _snap(total, load_run(values, load(witnesses, at * LANES), total))
                store_run(flat, start + load(columns, x), total)
                continue
            store(spare, 0, total)
            for lane in range(LANES):
                result, column = element(spare, lane), load(columns, x + lane)
                if len(witnesses):
                    result = _snap(result, element(values, load(witnesses, at * LANES + lane)))
                if column >= 0:
                    store(flat, start + column, result)
