"""Move rows between flat arrays and panels, which are float64 and of shape (rows, width)."""

from typing import Any

import numpy as np

from ..simd import LANES, compiled, element, inline, load, load_run, splat, store, store_run, where
from .lattice import ABSENT

#: A factor for all weights, exact in binary, that keeps the sums of huge values finite.
WEIGHT_SCALE = 2.0**-20
# A mean this close to a sample, relative to its size, differs from it only by rounding.
_MEAN_ROUNDING = 2e-13


@inline
def _adjacent(columns: np.ndarray, x: int) -> bool:
    """Whether the flat offsets `columns[x : x + LANES]` lie side by side in memory."""
    first = load(columns, x)
    return (
        first != ABSENT and load(columns, x + 1) == first + 1 and load(columns, x + 7) == first + 7
    )


@compiled
def read_panel(
    flat: np.ndarray,
    base: int,
    rows: np.ndarray,
    columns: np.ndarray,
    weighted: bool,
    weights: np.ndarray,
    panel: np.ndarray,
) -> None:
    """Copy `flat[base + rows[:, None] + columns]` into a panel. `ABSENT` columns are missing: NaN.

    flat : 1-D, all series; the one to read begins at `base`.
    rows, columns : (rows,) and (width,), flat offsets.
    weights : a panel. If `weighted`, the copy is multiplied by it, and is 0 wherever it is.
    panel : receives the copy; its blank row is left alone.
    """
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
                    value = load(flat, start + column) if column != ABSENT else np.nan
                    store_run(panel, at * LANES + lane, value)
                values = load(panel, at)
            if weighted:
                weight = load(weights, at)
                values = where(weight > 0.0, weight * values, 0.0)
            store(panel, at, values)


@compiled
def mark_valid(values: np.ndarray, robust: bool, weights: np.ndarray, valid: np.ndarray) -> None:
    """Find the valid samples. With `robust`, a sample of weight zero is still valid.

    values : a panel.
    weights : a panel; scaled in place, and set to 0 where the sample is not valid.
    valid : a panel, receives 1 or 0.
    """
    for at in range(len(values)):
        weight = load(weights, at)
        counts = (abs(load(values, at)) < np.inf) & ((weight > 0.0) | robust)
        store(weights, at, where(counts, weight * WEIGHT_SCALE, 0.0))
        store(valid, at, where(counts, 1.0, 0.0))


@inline
def _snap(mean: Any, sample: Any) -> Any:
    """The sample in place of a mean that equals it but for rounding; vectors or scalars."""
    return where(abs(mean - sample) < abs(sample) * _MEAN_ROUNDING, sample, mean)


@compiled
def write_estimates(
    coefficients: np.ndarray,
    sums: np.ndarray,
    snap: bool,
    references: np.ndarray,
    values: np.ndarray,
    flat: np.ndarray,
    base: int,
    rows: np.ndarray,
    columns: np.ndarray,
    spare: np.ndarray,
) -> None:
    """Write the sums times their coefficients to `flat[base + rows[:, None] + columns]`.

    Rounding can push a mean out of its window's range only where the window is all but constant.
    So with `snap`, a mean that equals a sample of its window but for rounding becomes that sample.

    coefficients, sums : (terms, vectors of targets, LANES); further `sums` are ignored.
    references : (targets,), with `snap` the place of a sample in each window.
    values : with `snap`, the panel of the samples.
    flat : 1-D, all results; the one to write begins at `base`.
    rows, columns : (rows,) and (columns,), flat offsets. `ABSENT` columns are skipped.
    spare : (at least 1, LANES), scratch.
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
            for lane in range(1, LANES if snap else 0):
                whole &= load(references, at * LANES + lane) == load(references, at * LANES) + lane
            if whole:
                if snap:
                    total = _snap(total, load_run(values, load(references, at * LANES), total))
                store_run(flat, start + load(columns, x), total)
                continue
            store(spare, 0, total)
            for lane in range(LANES):
                result, column = element(spare, lane), load(columns, x + lane)
                if snap:
                    result = _snap(result, element(values, load(references, at * LANES + lane)))
                if column != ABSENT:
                    store(flat, start + column, result)
