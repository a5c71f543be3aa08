"""The size of a vector, and memory for vectors."""

import numpy as np
from numpy.typing import DTypeLike

VECTOR_BYTES = 64
#: Lanes in a vector of float64.
LANES = VECTOR_BYTES // 8


def vectors(count: int, dtype: DTypeLike = np.float64) -> np.ndarray:
    """Uninitialised space for `count` vectors, one per row, each on its own cache line."""
    raw = np.empty((count + 1) * VECTOR_BYTES, np.uint8)
    skip = -raw.__array_interface__["data"][0] % VECTOR_BYTES
    lanes = VECTOR_BYTES // np.dtype(dtype).itemsize
    return raw[skip : skip + count * VECTOR_BYTES].view(dtype).reshape(count, lanes)
