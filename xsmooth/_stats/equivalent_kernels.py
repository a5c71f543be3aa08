"""The weight of every sample in each estimate, in any geometry."""

import math

import numpy as np

from .._model.geometry import Geometry
from .._model.options import Fit
from .samples import Samples, fill_by_batch


def dense_rows(
    values: np.ndarray, weights: np.ndarray | None, geometry: Geometry, fit: Fit, threads: int = 1
) -> np.ndarray:
    """L, of shape (targets, *values.shape); NaN where there is no estimate."""
    series, shape = values.shape[: -geometry.ndim], values.shape[-geometry.ndim :]
    out = np.full((*series, math.prod(geometry.target_shape), *shape), np.nan)

    def find(samples: Samples) -> dict[str, np.ndarray]:
        robustness = None
        if fit.iterations:
            robustness = samples.shaped(np.nan_to_num(samples.robustness(fit), nan=1.0))
        rows = samples.smoother(fit).rows(robustness)
        missing = np.isnan(rows).any(axis=-1) | ~rows.any(axis=-1)
        if fit.iterations:  # A median's row is written whether or not it has an estimate.
            missing |= np.isnan(samples.smooth(fit))
        rows[missing] = np.nan
        return {"rows": rows}

    fill_by_batch(find, {"rows": out}, values, weights, geometry, threads)
    return np.moveaxis(out, len(series), 0)
