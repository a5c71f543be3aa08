"""Seasonal-trend decomposition by loess (Cleveland, Cleveland, McRae and Terpenning 1990).

Work arrays are float64 with the steps of the grid first and the series last, so that the same
step of every cycle is a view.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from .._model.arrange import arrange
from .._model.axis import AxisGeometry, PerSeriesAxis
from .._model.decomposition import COMPONENTS, Decomposition
from .._model.kernels import KERNELS
from .._model.options import Fit, Window, result_dtype
from .._numba.axis.axis_smoother import AxisSmoother
from .._numba.batching import Batch, for_each_batch, series_per_thread
from .._numba.stl_loops import bridge_gaps, moving_average

_INNER_PASSES = 2
# The original fits a constant where a window's weighted spread is below this share of the axis,
# and rounds robustness weights to 1 or 0 this near to either end of their scale.
_LEAST_SPREAD, _ROUNDED = 1e-3, 1e-3
# A residual below this share of the largest value is rounding.
_EXACT = 1e-12
# A batch is long enough to repay planning its fits, and fills the lanes of a vector.
_BATCH_SAMPLES, _FEWEST_SERIES = 1 << 19, 8
# From this many steps on, a series is worth three calls for each fit.
_LONG_SERIES = 1 << 14


def decompose(
    values: np.ndarray, geometry: AxisGeometry, asked: Decomposition, threads: int
) -> dict[str, np.ndarray]:
    """The components, shaped as the values are: the axis is last."""
    dtype, length = result_dtype(values.dtype), values.shape[-1]
    out = {name: np.empty_like(values, dtype, subok=False) for name in COMPONENTS}
    placed = asked.steps >= 0
    is_grid = np.array_equal(asked.steps, np.arange(length))

    def work(batch: Batch, values: np.ndarray, *_: object) -> None:
        moved = np.moveaxis(values, -1, 0)
        samples = moved.astype(float, order="C").reshape(length, -1)
        np.putmask(samples, np.isinf(samples), np.nan)
        with np.errstate(all="ignore"):
            grid = samples if is_grid else _average_by_step(samples[placed], asked.steps[placed])
            parts = _split_any(grid, asked)
        if not is_grid:
            parts = [np.where(placed[:, None], part[asked.steps], np.nan) for part in parts]
        samples -= parts[0]
        samples -= parts[1]
        for name, part in zip(COMPONENTS, [*parts, samples], strict=True):
            np.moveaxis(out[name][batch], -1, 0)[...] = part.reshape(moved.shape)

    most = max(_BATCH_SAMPLES // asked.length, _FEWEST_SERIES if asked.length < 1 << 20 else 1)
    most = min(most, series_per_thread(values, geometry, threads))
    for_each_batch(work, values, None, geometry, most, threads)
    return out


def _average_by_step(samples: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """The mean of the valid samples at each step of the grid."""
    members = sparse.csr_array((np.ones(len(steps)), (steps, np.arange(len(steps)))))
    valid = samples == samples
    return (members @ np.where(valid, samples, 0)) / (members @ valid.astype(float))


def _split_any(values: np.ndarray, asked: Decomposition) -> list[np.ndarray]:
    """The trend and the seasonal part, from the first valid sample of each series to its last."""
    valid = values == values
    if valid.all():
        return _split(values, asked, complete=True)
    parts = [np.full(values.shape, np.nan) for _ in range(2)]
    starts, stops = valid.argmax(axis=0), len(valid) - valid[::-1].argmax(axis=0)
    whole = valid.all(axis=0)
    long_enough = valid.any(axis=0) & (stops - starts > 2 * asked.period)
    for chosen, complete in (whole, True), (~whole & long_enough, False):
        if chosen.any():
            found = _split(values.compress(chosen, axis=1), asked, complete)
            for part, one in zip(parts, found, strict=True):
                part[:, chosen] = one
    steps = np.arange(len(values))[:, None]
    for part in parts:
        np.putmask(part, (steps < starts) | (steps >= stops), np.nan)
    return parts


def _split(values: np.ndarray, asked: Decomposition, complete: bool) -> list[np.ndarray]:
    length, period = len(values), asked.period
    trend, seasonal, weights = np.zeros(values.shape), np.empty(values.shape), None
    scale: np.ndarray | float = np.inf
    for remaining in range(asked.iterations, -1, -1):
        for _ in range(_INNER_PASSES):
            cycles = _smooth_subseries(values - trend, weights, asked, complete)
            _loess(_low_pass(cycles, period), None, period | 1, True, seasonal)
            np.subtract(cycles[period : period + length], seasonal, out=seasonal)
            _loess(values - seasonal, weights, asked.trend, complete, trend)
            if not complete:
                bridge_gaps(trend)
        if remaining:
            weights, scale = _robustness(values, np.abs(values - trend - seasonal), scale)
    return [trend, seasonal]


def _smooth_subseries(
    values: np.ndarray, weights: np.ndarray | None, asked: Decomposition, complete: bool
) -> np.ndarray:
    """Each step of the cycle smoothed from cycle to cycle, with one more cycle at each end."""
    period = asked.period
    cycles, rest = divmod(len(values), period)
    out = np.empty((len(values) + 2 * period, values.shape[1]))

    def subseries(array: np.ndarray, phases: range, count: int) -> np.ndarray:
        """A view of shape (cycles, phases x series)."""
        row, item = array.strides
        shape = count, len(phases) * array.shape[1]
        return np.ndarray(shape, float, array, phases.start * row, (period * row, item))

    for phases, count in (range(rest), cycles + 1), (range(rest, period), cycles):
        if phases:
            own = None if weights is None else subseries(weights, phases, count)
            found = subseries(out, phases, count + 2)
            _loess(subseries(values, phases, count), own, asked.seasonal, complete, found)
    if not complete:  # A step of the cycle that was never observed lies between its neighbours.
        bridge_gaps(out)
    return out


def _low_pass(values: np.ndarray, period: int) -> np.ndarray:
    for length in period, period, 3:
        out = np.empty((len(values) - length + 1, values.shape[1]))
        moving_average(values, length, out)
        values = out
    return values


def _loess(
    values: np.ndarray, weights: np.ndarray | None, window: int, complete: bool, out: np.ndarray
) -> None:
    """Local lines over the `window` nearest samples.

    If `out` reaches one step past each end, gaps get estimates too; otherwise they stay NaN.
    """
    length, beyond, half = len(values), (len(out) - len(values)) // 2, window // 2
    least = _LEAST_SPREAD * (length - 1)
    if beyond or not complete or length < max(_LONG_SERIES, 4 * window):
        radii = _radii(length, window, beyond)
        _fit_lines(values, weights, radii, 0 if complete else min(window, length), least, out)
        return
    # With one radius for all, the stretches of a long series share their sums. So the ends, whose
    # windows slide inward, are fitted apart.
    _fit_lines(values, weights, np.full(1, half, float), 0, least, out)
    end = np.empty((window, out.shape[1]))
    for samples, own in (slice(window), slice(half)), (slice(-window, None), slice(-half, None)):
        given = None if weights is None else weights[samples]
        _fit_lines(values[samples], given, _radii(window, window, 0), 0, least, end)
        out[own] = end[own]


def _radii(length: int, window: int, beyond: int) -> np.ndarray:
    """The original's radius at each target; those run `beyond` steps past each end."""
    targets, held = np.arange(-beyond, length + beyond, dtype=float), min(window, length)
    first = (targets - window // 2).clip(0, length - held)
    return np.maximum(targets - first, first + held - 1 - targets) + (window - held) // 2


def _fit_lines(
    values: np.ndarray,
    weights: np.ndarray | None,
    radii: np.ndarray,
    neighbors: int,
    least: float,
    out: np.ndarray,
) -> None:
    """Lines under the tricube; in complete series, means where the spread is at most `least`.

    radii : one for each target, or one for all.
    neighbors : the valid samples that a window is widened to hold; 0 for complete series, which
        keep their radii under any weights.
    """
    length, beyond, complete = len(values), (len(out) - len(values)) // 2, not neighbors
    steps, targets = np.arange(float(length)), np.arange(-beyond, length + beyond, dtype=float)
    rule = Window(KERNELS["tricube"], neighbors=neighbors)
    fit = Fit(rule, fill=complete or bool(beyond), enclose=False, guard=not complete)
    axis = PerSeriesAxis(
        positions=steps, at=targets if beyond else None, size=len(out), period=0.0,
        tolerance=np.zeros(1), bandwidth=radii[None] if len(radii) > 1 else float(radii[0]),
    )  # fmt: skip
    line = arrange(axis, fit)

    def smooth(values: np.ndarray, degree: int, out: np.ndarray) -> np.ndarray:
        given = None if weights is None else weights.T
        AxisSmoother(values.T, given, line, replace(fit, degree=degree)).apply(None, out.T)
        return out

    only_means = complete and least >= radii.max()
    smooth(values, 0 if only_means else 1, out)
    if not complete:
        return
    # Equal weights spread over a third of the radius, and only at the ends is a line not a mean.
    if not only_means and (weights is not None or (len(radii) > 1 and least > radii.min() / 4)):
        shape = length, 1 if weights is None else values.shape[1]
        centre, square = (
            smooth(np.broadcast_to(power[:, None], shape), 0, np.empty((len(out), shape[1])))
            for power in (steps, steps**2)
        )
        if (narrow := square - centre**2 <= least**2).any():
            np.copyto(out, smooth(values, 0, np.empty(out.shape)), where=narrow)
    if weights is not None:  # A window without weight gives its own sample, or the next estimate.
        inner = out[beyond : beyond + length]
        np.copyto(inner, values, where=np.isnan(inner))
        for end in (0, -1) if beyond else ():
            np.copyto(out[end], inner[end], where=np.isnan(out[end]))


def _robustness(
    values: np.ndarray, residuals: np.ndarray, last: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray]:
    """Bisquare weights from the size of each residual, and each series' scale, given its `last`."""
    # What is fitted to rounding, as under a stuck sensor, says nothing of the noise.
    exact = residuals <= _EXACT * np.fmax.reduce(np.abs(values), axis=0)
    ordered = np.where(exact, np.nan, residuals).T.copy()
    ordered.sort()
    count = np.count_nonzero(ordered == ordered, axis=1)
    middle = np.take_along_axis(ordered, np.c_[(count - 1) // 2, count // 2], 1)
    scale = 3 * middle.sum(axis=1)
    # Once nothing but the outliers is left, they must not set their own scale.
    scale = np.where(exact.sum(axis=0) > count, np.fmin(scale, last), scale)
    ratio = residuals / scale
    weights = np.where(ratio <= 1 - _ROUNDED, (1 - ratio**2) ** 2, 0)
    np.putmask(weights, (ratio <= _ROUNDED) | exact, 1)
    return weights, scale
