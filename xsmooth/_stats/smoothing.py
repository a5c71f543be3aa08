"""The local polynomial estimate of one block, in any geometry."""

from typing import Any

import numpy as np

from .._model.options import Fit
from .._model.space import SpatialGeometry
from .._numba.axis import axis_smoother
from .._numba.spatial import spatial_smoother


def smooth(
    values: np.ndarray, weights: np.ndarray | None, geometry: Any, fit: Fit, threads: int = 1
) -> np.ndarray:
    """The estimate at each target. Other arrays have the values' axes, or length 1 for them."""
    engine = spatial_smoother if isinstance(geometry, SpatialGeometry) else axis_smoother
    return engine.smooth(values, weights, geometry, fit, threads)
