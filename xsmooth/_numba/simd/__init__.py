"""A 64-byte vector type for Numba, and the decorators that compile the inner loops.

LLVM maps the type onto the machine's registers (AVX-512, AVX2, NEON). Numba's own vectoriser
cannot keep a tile of sums in registers, which is where the speed of a weighted sum comes from.
The helpers also take scalars, so a rule can be written once for both.

With NUMBA_DISABLE_JIT=1 they are plain NumPy and check every index, so that a debugger reaches
the loops and a stray access raises IndexError.
"""

from typing import Any

import numba
import numpy as np
from numba.core.codegen import get_host_cpu_features

from . import interpreted, intrinsics
from .decorators import allocating as allocating
from .decorators import compiled as compiled
from .decorators import inline as inline
from .decorators import inner as inner
from .decorators import reassociating as reassociating
from .storage import LANES as LANES
from .storage import VECTOR_BYTES as VECTOR_BYTES
from .storage import plain as plain
from .storage import vectors as vectors

_features = numba.config.CPU_FEATURES
#: Whether a vector fits one register. If not, eight sums do not fit the registers either.
HAS_WIDE_REGISTERS = "+avx512f" in (get_host_cpu_features() if _features is None else _features)

_operations: Any = interpreted if numba.config.DISABLE_JIT else intrinsics
bits = _operations.bits
element = _operations.element
highest_bit = _operations.highest_bit
keep_rolled = _operations.keep_rolled
keep_small = _operations.keep_small
lane_sum = _operations.lane_sum
lanes_after = _operations.lanes_after
lanes_before = _operations.lanes_before
lanes_of = _operations.lanes_of
largest = _operations.largest
load = _operations.load
load_eight = _operations.load_eight
load_lanes = _operations.load_lanes
load_run = _operations.load_run
popcount = _operations.popcount
splat = _operations.splat
sqrt = _operations.sqrt
store = _operations.store
store_run = _operations.store_run
transpose = _operations.transpose
where = _operations.where


@inline
def smallest(vector: Any) -> Any:
    """The smallest lane of a vector that holds no NaN."""
    return -largest(0.0 - vector)


@inline
def load_tile(array: np.ndarray, tile: int, space: np.ndarray) -> Any:
    """One vector's worth of a 1-D array. Spare lanes repeat the last, by way of `space`."""
    first = tile * LANES
    if first + LANES <= len(array):
        return load_lanes(array, first)
    for lane in range(space.shape[1]):  # A constant count would be unrolled at every use.
        keep_rolled()
        store_run(space, lane, load(array, min(first + lane, len(array) - 1)))
    return load(space, 0)
