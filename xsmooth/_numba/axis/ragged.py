"""Series whose windows are their own: their valid samples are laid end to end and fitted as one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..._model.axis import (
    AxisGeometry,
    PerSeriesAxis,
    SharedAxis,
    count_cycles,
    merge_ties,
    rounding,
)
from ..._model.options import Fit
from ..allowance import Rules
from ..medians import Medians, write_medians
from ..views import View
from .rejected import rejected_windows
from .serial import fit_serially
from .window_search import Concatenation, find_windows
from .windows import Windows

#: Samples laid end to end at a time: enough to spare calls from Python, yet still in cache.
RAGGED_SAMPLES = 1 << 16


@dataclass
class Ragged:
    """Some series, ready to be fitted under any robustness weights."""

    fit: Fit
    rules: Rules
    windows: Windows
    #: (samples,), for the valid samples of one series after another.
    positions: np.ndarray
    values: np.ndarray
    weights: np.ndarray | None
    #: Which series of the batch these are.
    series: np.ndarray
    #: Where the samples and the targets are in flat arrays of shape (series, axis).
    sources: np.ndarray
    outputs: np.ndarray

    def __call__(self, robust_weights: View | None, out: View) -> None:
        weights = self.weights
        if robust_weights is not None:
            weights = robust_weights.pick(self.series).take(self.sources)
        if len(self.values) and len(self.outputs):
            result = fit_serially(
                self.positions, self.values, weights, self.windows, self.fit, self.rules
            )
        else:
            result = np.full(len(self.outputs), np.nan)
        out.pick(self.series).put(self.outputs, result)

    def medians(self, robustness: np.ndarray) -> Iterator[Medians]:
        """Those of the mostly rejected windows. `robustness` has the shape (series, axis)."""
        rejected = (robustness == 0).take(self.sources, mode="clip")[None]
        if rejected.any():
            weights = np.ones(len(self.values)) if self.weights is None else self.weights
            samples = self.positions, self.values[None], weights[None], rejected
            yield from rejected_windows(*samples, self.windows, self.fit.window.kernel)

    def take_medians(self, robustness: np.ndarray, out: View) -> None:
        whole = len(self.series) == len(robustness)
        for found in self.medians(robustness if whole else robustness[self.series]):
            series, rows = np.divmod(self.outputs[found.window], len(out.rows))
            places = out.series[self.series[series]] + out.rows[rows]
            write_medians(self.values, found, self.fit.deriv, out.flat, places)


class BatchViews(NamedTuple):
    """A batch's arrays, each with a row for every series, and the fit that is asked of it."""

    values: View
    weights: View | None
    #: At the targets, if the bandwidth is an array.
    bandwidth: View | None
    #: If they differ from series to series.
    positions: View | None
    geometry: AxisGeometry
    fit: Fit

    @classmethod
    def of(
        cls, values: np.ndarray, weights: np.ndarray | None, geometry: AxisGeometry, fit: Fit
    ) -> "BatchViews":
        """From arrays of floats, smoothed axis last, that broadcast against the values."""

        def view(array: object, length: int = values.shape[-1]) -> View | None:
            if not isinstance(array, np.ndarray):
                return None
            return View.of(np.broadcast_to(array, (*values.shape[:-1], length)))

        positions = None
        if isinstance(geometry, PerSeriesAxis):
            positions = geometry.positions
            tolerance = np.broadcast_to(geometry.tolerance, (*values.shape[:-1], 1))
            geometry = replace(geometry, tolerance=tolerance.reshape(-1))
        bandwidth = view(geometry.bandwidth, geometry.size)
        return cls(View.of(values), view(weights), bandwidth, view(positions), geometry, fit)

    @property
    def all_series(self) -> np.ndarray:
        return np.arange(len(self.values.series))

    def end_to_end(self, series: np.ndarray) -> Iterator[Ragged]:
        """Lay out these series, a few at a time."""
        step = max(RAGGED_SAMPLES // max(len(self.values.rows), self.geometry.size), 1)
        for first in range(0, len(series), step):
            yield lay_out(self, series[first : first + step])


def lay_out_series(
    values: np.ndarray, weights: np.ndarray | None, geometry: AxisGeometry, fit: Fit
) -> Ragged:
    """`lay_out` for all the series of an array of shape (series, axis)."""
    views = BatchViews.of(values, weights, geometry, fit)
    return lay_out(views, views.all_series)


def lay_out(views: BatchViews, series: np.ndarray) -> Ragged:
    """Find the windows of some series of a batch."""
    values, weights, bandwidth, positions, geometry, fit = views
    count, length = len(series), len(values.rows)
    original: np.ndarray | None  # Which positions are no periodic images; None if all.
    if isinstance(geometry, SharedAxis):
        x, rows, original = geometry.positions[None].repeat(count, 0), geometry.rows, None
        if geometry.originals != slice(0, len(rows)):
            original = np.zeros(x.shape, bool)
            original[:, geometry.originals] = True
        at, at_rows, copies = geometry.at, geometry.outputs, geometry.copies
        tolerance = np.full(count, geometry.tolerance)
    else:
        assert isinstance(geometry, PerSeriesAxis) and positions is not None
        tolerance = geometry.tolerance.reshape(-1)[series]
        tolerance = np.maximum(tolerance, rounding(2 * geometry.period))
        x, rows, original, copies = _sort(positions.pick(series).read(), tolerance, geometry, fit)
        at, at_rows = _sort_targets(geometry, series)
    starts = np.arange(count + 1)
    sources = (starts[:-1, None] * length + rows).reshape(-1)
    bounds = starts * x.shape[1]
    x = x.reshape(-1)
    original = None if original is None else original.reshape(-1)
    if isinstance(geometry, PerSeriesAxis) and not (finite := np.isfinite(x)).all():
        placed = np.flatnonzero(finite)
        x, sources, bounds = x[placed], sources[placed], placed.searchsorted(bounds)
        original = None if original is None else original[placed]

    y = values.pick(series).take(sources)
    w = None if weights is None else weights.pick(series).take(sources)
    valid = np.isfinite(y) if w is None else np.isfinite(y) & (w > 0)
    kept = valid.nonzero()[0]
    samples, places, own = _take_ascending(x, kept), _take_ascending(sources, kept), None
    if at is None:
        if original is None:
            own = np.arange(len(x)) if fit.fill else kept
        else:
            own = np.flatnonzero(original if fit.fill else original & valid)
        targets, outputs, target_bounds = samples, places, own.searchsorted(bounds)
        if own is not kept:
            targets, outputs = _take_ascending(x, own), _take_ascending(sources, own)
        if geometry.size != length:  # Only part of a line: the targets are a run of its samples.
            assert isinstance(geometry, SharedAxis)
            shifts = outputs // length * (geometry.size - length) - geometry.originals.start
            outputs = outputs + shifts
    else:
        targets = np.broadcast_to(at, (count, at.shape[-1])).reshape(-1)
        target_bounds = starts * at.shape[-1]
        outputs = (starts[:-1, None] * geometry.size + at_rows).reshape(-1)

    needed = geometry.needed
    if isinstance(needed, np.ndarray):
        assert isinstance(geometry, SharedAxis)
        by_output = np.empty(geometry.size)
        by_output[geometry.outputs] = needed
        needed = by_output[outputs % geometry.size]
    radii = geometry.bandwidth if bandwidth is None else bandwidth.pick(series).take(outputs)
    batch = Concatenation(
        x, bounds, kept, samples, targets, target_bounds, own, radii, needed, tolerance, copies
    )
    windows = find_windows(batch, geometry, fit)
    y, w = _take_ascending(y, kept), None if w is None else _take_ascending(w, kept)
    return Ragged(fit, Rules.of(fit, geometry), windows, samples, y, w, series, places, outputs)


def _take_ascending(array: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """`array[indices]` for distinct ascending indices, with no copy if they are all there are."""
    return array if len(indices) == len(array) else array.take(indices, mode="clip")


def _sort(
    x: np.ndarray, tolerance: np.ndarray, geometry: PerSeriesAxis, fit: Fit
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None, int]:
    """Each series' ascending positions, NaN last; their rows; which are not images; the copies."""
    length = x.shape[1]
    cycles = 0
    if geometry.period:
        reach = max(geometry.reach(fit), geometry.period if geometry.max_gap < np.inf else 0)
        cycles = count_cycles(reach, geometry.period, length, fit)
        shifts = geometry.period * np.arange(-cycles, cycles + 1)
        x = ((x % geometry.period)[:, None] + shifts[:, None]).reshape(len(x), -1)
    rows = np.arange(x.shape[1])
    if not ((x[:, 1:] >= x[:, :-1]) | np.isnan(x[:, 1:])).all():
        rows = np.argsort(x, kind="stable")
        x = np.take_along_axis(x, rows, 1)
    x = merge_ties(x, tolerance[:, None])
    if not cycles:
        return x, rows, None, 1
    return x, rows % length, np.broadcast_to(rows // length == cycles, x.shape), 2 * cycles + 1


def _sort_targets(
    geometry: PerSeriesAxis, series: np.ndarray
) -> tuple[np.ndarray | None, np.ndarray]:
    if geometry.at is None:
        return None, series[:0]
    at = geometry.at % geometry.period if geometry.period else geometry.at
    rows = np.argsort(at, kind="stable")[: np.count_nonzero(np.isfinite(at))]
    return at[rows], rows
