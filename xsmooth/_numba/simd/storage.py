"""The size of a vector, and memory for vectors."""

import ctypes

import numpy as np
from numpy.typing import DTypeLike

VECTOR_BYTES = 64
#: Lanes in a vector of float64.
LANES = VECTOR_BYTES // 8


def vectors(count: int, dtype: DTypeLike = np.float64) -> np.ndarray:
    """Uninitialised space for `count` vectors, one per row, each on its own cache line."""
    raw = np.empty((count + 1) * VECTOR_BYTES, np.uint8)
    skip = -ctypes.addressof(ctypes.c_char.from_buffer(raw.data)) % VECTOR_BYTES
    return np.ndarray((count, VECTOR_BYTES // np.dtype(dtype).itemsize), dtype, raw, skip)


def plain(array: np.ndarray) -> np.ndarray:
    """A contiguous, writeable array: any other kind would have its loops compiled again."""
    return array if array.flags.carray else array.copy()
