"""A median for compiled loops. Numba's own takes over a second to compile."""

import numpy as np

from .simd import inner


@inner
def median_in_place(values: np.ndarray) -> float:
    """The median of a 1-D array with no NaN, by Hoare's selection, which reorders it."""
    if not len(values):
        return np.nan
    middle, low, high = len(values) // 2, 0, len(values) - 1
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
        low, high = i if j < middle else low, j if middle < i else high
    if len(values) % 2:
        return values[middle]
    below = values[0]
    for i in range(middle):
        below = max(below, values[i])
    return (below + values[middle]) / 2
