"""Memory for panels: arrays of shape (batches, rows, lanes), with a series in each lane."""

import numpy as np
from numpy.typing import DTypeLike

from .simd import LANES, vectors


class PanelBuffer:
    """Memory for one panel after another: fresh pages would cost as much as the work on them."""

    def __init__(self) -> None:
        self._space = vectors(0)

    def panel(self, batches: int, rows: int, dtype: DTypeLike = np.float64) -> np.ndarray:
        """Space for `rows` rows and a tile's overhang, odd so batches use different cache sets."""
        rows = (rows + LANES) | 1
        if len(self._space) < batches * rows:
            self._space = vectors(batches * rows * 9 // 8)
        return self._space[: batches * rows].view(dtype).reshape(batches, rows, -1)


def new_panel(batches: int, rows: int, dtype: DTypeLike = np.float64) -> np.ndarray:
    return PanelBuffer().panel(batches, rows, dtype)
