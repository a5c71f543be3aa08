"""Number the distinct indices in a list, without the sort of `np.unique`."""

import numpy as np

from .simd import compiled, load, store


def number_distinct(indices: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """For 1-D `indices` below `size`: the number of each, and the distinct ones as they appear."""
    numbers, distinct = np.empty((2, len(indices)), np.int64)
    return numbers, distinct[: _number(indices, np.empty(size, np.int64), numbers, distinct)]


@compiled
def _number(
    indices: np.ndarray, slots: np.ndarray, numbers: np.ndarray, distinct: np.ndarray
) -> int:
    """Fill `numbers` and the start of `distinct`, and return how many are distinct.

    slots : (size,), the number of each index that was seen. It need not be cleared.
    """
    count = 0
    for i in range(len(indices)):
        index = load(indices, i)
        slot = load(slots, index)
        if not (0 <= slot < count and load(distinct, slot) == index):
            slot, count = count, count + 1
            store(slots, index, slot)
            store(distinct, slot, index)
        store(numbers, i, slot)
    return count
