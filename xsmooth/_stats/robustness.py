"""Cleveland's robustness passes."""

from collections.abc import Callable

import numpy as np

from .._numba.bisquare import reweigh


def robustness_weights(
    values: np.ndarray, refit: Callable[[np.ndarray | None], np.ndarray], iterations: int
) -> np.ndarray | None:
    """The bisquare weights of the last pass, or None if no residual needed one.

    values : float64 or complex128, of shape (series, samples), NaN where invalid.
    refit : the fit at every sample, under the given robustness weights.
    """
    reals, residuals = _as_reals(values), np.empty(values.shape, values.dtype)
    scales, space = np.full(len(values), np.inf), np.empty(values.shape[1])
    weights, last = np.ones(values.shape), None
    for _ in range(iterations):
        np.subtract(values, refit(last), out=residuals)
        if not reweigh(reals, _as_reals(residuals), scales, weights, space):
            break
        last = weights
    return last


def _as_reals(array: np.ndarray) -> np.ndarray:
    """A contiguous real array with the same magnitudes."""
    return np.ascontiguousarray(np.abs(array) if array.dtype.kind == "c" else array)
