"""Hampel's test: a sample against its window's median and median absolute deviation."""

import numpy as np

from .._model.axis import AxisGeometry
from .._model.options import Fit, result_dtype
from .._numba.batching import Batch
from .._numba.spread.sorted_window import medians_and_deviations
from .bursts import spare_bursts
from .rounding import spare_rounding
from .samples import Samples, for_each_samples

#: The standard deviation of normal noise, in median absolute deviations.
SIGMA_PER_MAD = 1.4826
# The test holds about so many float64 copies of a batch.
_COPIES = 8


def find_outliers(
    values: np.ndarray,
    geometry: AxisGeometry,
    fit: Fit,
    threads: int,
    threshold: float,
    remove: bool,
) -> np.ndarray:
    """True at each outlier or, to `remove` them, the values with NaN there."""
    out = np.empty_like(values, result_dtype(values.dtype) if remove else bool, subok=False)
    epsilon = float(np.finfo(values.dtype if values.dtype.kind == "f" else float).eps)
    factors = np.array([1, np.nan], result_dtype(values.dtype))  # Quicker than a choice.

    def work(batch: Batch, samples: Samples) -> None:
        found, result = _test(samples, fit, threshold, epsilon), out[batch]
        result[...] = (factors.take(found.view(np.uint8)) if remove else found).reshape(
            result.shape
        )
        if remove:
            result *= values[batch]
        np.putmask(result, np.isinf(values[batch]), np.nan if remove else True)

    for_each_samples(work, values, None, geometry, threads, _COPIES)
    return out


def _test(samples: Samples, fit: Fit, threshold: float, epsilon: float) -> np.ndarray:
    side, cutoff = samples.geometry.side, threshold * SIGMA_PER_MAD
    # A window on one side may use only what its series has shown by then.
    order = slice(None, None, -1 if side > 0 else 1)
    median, deviation = medians_and_deviations(samples.values, samples.geometry, fit)[..., order]
    values = samples.values[:, order]
    departure = values - median
    found = np.abs(departure, out=departure) > np.multiply(deviation, cutoff, out=deviation)
    spare_bursts(values, median, threshold, side != 0, found)
    spare_rounding(values, median, departure, deviation == 0, cutoff, epsilon, side != 0, found)
    return found[:, order]
