"""Cleveland's robustness passes."""

import math
from collections.abc import Callable

import numpy as np

from .._numba.bisquare import reweigh
from .._numba.simd import LANES


def robustness_weights(
    values: np.ndarray,
    refit: Callable[[np.ndarray | None], np.ndarray],
    iterations: int,
    ndim: int = 1,
) -> np.ndarray | None:
    """The bisquare weights of the last pass, or None if no residual needed one.

    values : float64 or complex128, NaN where invalid. A series spans the last `ndim` axes.
    refit : the fit at every sample, under the given robustness weights.
    """
    length = math.prod(values.shape[-ndim:])
    samples, residuals = _as_rows(values, length), np.empty(values.shape, values.dtype)
    scales, space = np.full(len(samples), np.inf), np.empty(length + LANES)
    weights, last = np.ones(samples.shape), None
    for _ in range(iterations):
        np.subtract(values, refit(last), out=residuals)
        if not reweigh(samples, _as_rows(residuals, length), scales, weights, space):
            break
        last = weights.reshape(values.shape)
    return last


def _as_rows(array: np.ndarray, length: int) -> np.ndarray:
    """Real numbers with the same magnitudes, with a contiguous row for each series."""
    reals = np.abs(array) if array.dtype.kind == "c" else array
    return np.ascontiguousarray(reals).reshape(-1, length)
