"""Hampel's test: a sample against its window's median and median absolute deviation."""

import numpy as np

from .._model.axis import AxisGeometry
from .._model.options import Fit
from .._numba.batching import Batch
from .._numba.simd import vectors
from .._numba.spread.deviations import compare_deviations, find_steps
from .._numba.tiles import Tiles
from .samples import Samples, for_each_samples
from .window_statistics import for_each_tiles, window_quantiles

#: The standard deviation of normal noise, in median absolute deviations.
SIGMA_PER_MAD = 1.4826
# More than half of a window lies at or beyond these two quantiles, however ties fall.
_QUARTILES = (0.25 + 1e-9, 0.5, 0.75 - 1e-9)
# Changes that a series' step is judged by. With fewer than the second, chance could fake one.
_CHANGES, _FEWEST_CHANGES = 256, 60


def find_outliers(
    values: np.ndarray, geometry: AxisGeometry, fit: Fit, threads: int, threshold: float
) -> np.ndarray:
    """True at each outlier. The kernel is uniform."""
    out = np.zeros_like(values, bool, subok=False)
    epsilon = float(np.finfo(values.dtype if values.dtype.kind == "f" else float).eps)

    def work(batch: Batch, samples: Samples) -> None:
        found = _test(samples, fit, threshold * SIGMA_PER_MAD, epsilon)
        out[batch] = found.reshape(out[batch].shape)

    for_each_samples(work, values, None, geometry, threads)
    return out


def _test(samples: Samples, fit: Fit, cutoff: float, epsilon: float) -> np.ndarray:
    values, geometry = samples.values, samples.geometry
    lower, median, upper = window_quantiles(values, None, geometry, fit, 1, _QUARTILES)
    departure = np.abs(values - median)
    limits = departure / cutoff
    # The deviation is at least the distance to the nearer quartile, which clears most samples.
    suspect = limits > np.minimum(median - lower, upper - median)
    below, stuck = np.zeros((2, *values.shape), np.float32)

    def compare(tiles: Tiles) -> None:
        marks = suspect.view(np.uint8)
        compare_deviations(tiles, values, median, limits, marks, vectors(1), below, stuck)

    for_each_tiles(compare, samples, fit, suspect)
    found = suspect & (below > 0)
    # Rounding hides a deviation of up to half a step.
    fewest_steps = max(cutoff / 2, 1.5)
    if not geometry.side:  # Later samples would change what a trailing window knows of the step.
        found &= departure > fewest_steps * _coarse_steps(values)[:, None]
    series, places = np.nonzero(found & (stuck > 0))
    if len(series):
        steps = _grid_steps(values, series, places, geometry.side, epsilon)
        digits = _last_digits(values[series, places], median[series, places], epsilon)
        least = np.where(steps > 0, steps, digits) * fewest_steps
        found[series, places] = departure[series, places] > least
    return found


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
    values: np.ndarray, series: np.ndarray, places: np.ndarray, side: int, epsilon: float
) -> np.ndarray:
    """The step of some samples' series; for a window on one `side`, as far as it shows there."""
    rows, series = np.unique(series, return_inverse=True)
    order = slice(None, None, -1 if side > 0 else 1)
    ordered = np.ascontiguousarray(values[rows][:, order])
    steps = np.empty_like(ordered)
    find_steps(ordered, epsilon, steps)
    return steps[:, order][series, places] if side else steps[series, -1]


def _last_digits(first: np.ndarray, second: np.ndarray, epsilon: float) -> np.ndarray:
    """The unit of the last decimal digit that each pair of readings needs, at most 1."""
    pairs, units = np.stack([first, second]), np.ones(len(first))
    left = np.arange(len(first))
    while len(left):
        scaled = pairs[:, left] / units[left]
        left = left[(np.abs(scaled - scaled.round()) > 8 * epsilon * np.abs(scaled)).any(axis=0)]
        units[left] /= 10
    return units
