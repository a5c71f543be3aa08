"""The two steps of STL that are no local fit. Arrays are float64, of shape (steps, series)."""

import numpy as np

from .simd import compiled


@compiled
def moving_average(values: np.ndarray, length: int, out: np.ndarray) -> None:
    """Put the mean of each `length` steps in a row into `out`, which is `length - 1` shorter."""
    share, first = 1 / length, out[0]
    for series in range(len(first)):
        first[series] = 0.0
    for step in range(length):
        entering = values[step]
        for series in range(len(first)):
            first[series] += entering[series] * share
    for step in range(1, len(out)):
        mean, last = out[step], out[step - 1]
        entering, leaving = values[step + length - 1], values[step - 1]
        for series in range(len(mean)):
            mean[series] = last[series] + (entering[series] - leaving[series]) * share


@compiled
def bridge_gaps(values: np.ndarray) -> None:
    """Replace NaN by straight lines between the known values, and by constants beyond them."""
    steps = len(values)
    for series in range(values.shape[1]):
        known = -1
        for step in range(steps + 1):
            if step < steps and np.isnan(values[step, series]):
                continue
            if step > known + 1 and (known >= 0 or step < steps):
                low = values[known if known >= 0 else step, series]
                high = values[step if step < steps else known, series]
                for gap in range(known + 1, step):
                    values[gap, series] = low + (high - low) * (gap - known) / (step - known)
            known = step
