"""A filter's result for one block: real, complex or angles."""

import numpy as np

from .._model.axis import SharedAxis
from .._model.filters import Filter
from .._model.options import Fit, result_dtype
from .._numba.convolution.filtering import filter_series
from .smoothing import as_angles, real_parts, unit_vectors


def apply_filter(
    values: np.ndarray, line: SharedAxis, design: Filter, fit: Fit, threads: int
) -> np.ndarray:
    """The result at each of the line's targets. Angles are filtered as unit vectors."""
    shape = (*values.shape[:-1], line.size)
    out = np.empty_like(values, result_dtype(values.dtype), shape=shape, subok=False)
    samples, found = values, out
    if fit.circular:
        values, found = unit_vectors(values, fit), np.empty_like(out, complex)
    if values.dtype.kind == "c":  # A sample is valid only if both its parts are.
        values = np.where(np.isfinite(values), values, complex(np.nan, np.nan))
    for part, result in zip(real_parts(values), real_parts(found), strict=True):
        filter_series(part, line, design, threads, result)
    if fit.circular:
        as_angles(found, samples, 1, fit, out)
    return out
