"""Hampel's test: a sample against its window's median and median absolute deviation."""

import numpy as np

from .._model.axis import AxisGeometry
from .._model.options import Fit, result_dtype
from .._numba.batching import Batch
from .._numba.spread.rounding import find_steps
from .._numba.spread.sorted_window import medians_and_deviations
from .bursts import spare_bursts
from .samples import Samples, for_each_samples

#: The standard deviation of normal noise, in median absolute deviations.
SIGMA_PER_MAD = 1.4826
# The test holds about so many float64 copies of a batch.
_COPIES = 8
# Changes that a series' step is judged by. With fewer than the second, chance could fake one.
_CHANGES, _FEWEST_CHANGES = 256, 60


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
    spare_bursts(values, threshold, side != 0, found)
    # Rounding hides a deviation of up to half a step.
    fewest_steps = max(cutoff / 2, 1.5)
    if not side:
        found &= departure > fewest_steps * _coarse_steps(values)[:, None]
    series, places = np.divmod(np.flatnonzero(found & (deviation == 0)), values.shape[1])
    if len(series):
        steps = _grid_steps(values, series, places, side != 0, epsilon)
        digits = _last_digits(values[series, places], median[series, places], epsilon)
        least = np.where(steps > 0, steps, digits) * fewest_steps
        found[series, places] = departure[series, places] > least
    return found[:, order]


def _coarse_steps(values: np.ndarray) -> np.ndarray:
    """Each series' step if it is rounded, but with finer corrections on top; else 0.

    Most changes from one reading to the next are then a step or more, and the others far less.
    """
    every = max(values.shape[1] // _CHANGES, 1)
    changes = np.sort(np.abs(values[:, 1::every] - values[:, :-1:every]))
    counts = np.count_nonzero(changes == changes, axis=1)
    if counts.max() < _FEWEST_CHANGES:
        return np.zeros(len(values))
    step = np.take_along_axis(changes, counts[:, None] // 2, 1)
    between = np.count_nonzero((changes > step / 5) & (changes < step / 1.5), axis=1)
    return np.where((counts >= _FEWEST_CHANGES) & (between <= counts / 100), step[:, 0], 0)


def _grid_steps(
    values: np.ndarray, series: np.ndarray, places: np.ndarray, trailing: bool, epsilon: float
) -> np.ndarray:
    """The step of some samples' series; for a `trailing` window, as far as it shows there."""
    rows, series = np.unique(series, return_inverse=True)
    steps = np.empty((len(rows), values.shape[1]))
    find_steps(np.ascontiguousarray(values[rows]), epsilon, steps)
    return steps[series, places if trailing else -1]


def _last_digits(first: np.ndarray, second: np.ndarray, epsilon: float) -> np.ndarray:
    """The unit of the last decimal digit that each pair of readings needs, at most 1."""
    pairs, units = np.stack([first, second]), np.ones(len(first))
    left = np.arange(len(first))
    while len(left):
        scaled = pairs[:, left] / units[left]
        left = left[(np.abs(scaled - scaled.round()) > 8 * epsilon * np.abs(scaled)).any(axis=0)]
        units[left] /= 10
    return units
