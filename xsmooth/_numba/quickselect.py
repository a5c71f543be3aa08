"""A median for compiled loops. Numba's own takes over a second to compile."""

import numpy as np

from .simd import inner


@inner
def median_in_place(values: np.ndarray) -> float:
    """The median of a 1-D array with no NaN, which it reorders."""
    return select_in_place(values, len(values), (len(values) - 1) / 2) if len(values) else np.nan


@inner
def select_in_place(values: np.ndarray, count: int, rank: float) -> float:
    """The value of this `rank`, from 0, among the first `count` of a 1-D array with no NaN.

    A rank that ends in a half gives the mean of two values. Hoare's selection reorders them all.
    """
    upper, low, high = int(rank + 0.5), 0, count - 1
    while low < high:
        first, last = values[low], values[high]
        pivot = max(min(first, last), min(max(first, last), values[(low + high) // 2]))
        i, j = low, high
        while i <= j:
            while values[i] < pivot:
                i += 1
            while values[j] > pivot:
                j -= 1
            if i <= j:
                values[i], values[j] = values[j], values[i]
                i, j = i + 1, j - 1
        low, high = i if j < upper else low, j if upper < i else high
    if upper == rank:
        return values[upper]
    below = values[0]
    for i in range(upper):
        below = max(below, values[i])
    return (below + values[upper]) / 2
