"""Series whose windows are their own: their valid samples are laid end to end and fitted as one."""

from dataclasses import dataclass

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
from ..views import View
from .serial import fit_serially
from .windows import Concatenation, Rules, Windows, find_windows


@dataclass
class Ragged:
    """A batch of series, ready to be fitted under any robustness weights."""

    fit: Fit
    rules: Rules
    windows: Windows
    positions: np.ndarray
    values: np.ndarray
    weights: np.ndarray | None
    #: The series of the slab that these are.
    series: np.ndarray
    #: Where the samples and the targets are in flat arrays of shape (series, axis).
    sources: np.ndarray
    outputs: np.ndarray

    def __call__(self, robust_weights: View | None, out: View) -> None:
        weights = self.weights
        if robust_weights is not None:
            weights = robust_weights.pick(self.series).read().take(self.sources)
        result = np.full((len(self.series), len(out.rows)), np.nan)
        if len(self.values) and len(self.outputs):
            result.reshape(-1)[self.outputs] = fit_serially(
                self.positions, self.values, weights, self.windows, self.fit, self.rules
            )
        out.pick(self.series).write(result)


def lay_out(
    values: View,
    weights: View | None,
    bandwidth: View | None,
    positions: View | None,
    series: np.ndarray,
    layout: AxisGeometry,
    fit: Fit,
) -> Ragged:
    """Find the windows of some series. `positions` goes with `PerSeriesAxis`."""
    count, length = len(series), len(values.rows)
    if isinstance(layout, SharedAxis):
        shape = count, len(layout.positions)
        x, rows = np.broadcast_to(layout.positions, shape), layout.rows
        original = np.zeros(shape[1], bool)
        original[layout.originals] = True
        at, at_rows, copies = layout.at, layout.outputs, layout.copies
        tolerance = np.full(count, layout.tolerance)
    else:
        assert isinstance(layout, PerSeriesAxis) and positions is not None
        tolerance = layout.tolerance.reshape(-1)[series]
        tolerance = np.maximum(tolerance, rounding(2 * layout.period))
        x, rows, original, copies = _sort(positions.pick(series).read(), tolerance, layout, fit)
        at, at_rows = _sort_targets(layout, series)
    starts = np.arange(count + 1)
    sources = (starts[:-1, None] * length + rows).reshape(-1)
    bounds = starts * x.shape[1]
    original = (
        np.ones(x.size, bool) if original.all() else np.broadcast_to(original, x.shape).ravel()
    )
    x = x.reshape(-1)
    if isinstance(layout, PerSeriesAxis) and not (finite := np.isfinite(x)).all():
        placed = np.flatnonzero(finite)
        x, original, sources = x[placed], original[placed], sources[placed]
        bounds = np.searchsorted(placed, bounds)

    y = values.pick(series).read().take(sources)
    w = None if weights is None else weights.pick(series).read().take(sources)
    valid = np.isfinite(y) if w is None else np.isfinite(y) & (w > 0)
    kept = np.flatnonzero(valid)
    own = None
    if at is None:
        own = np.flatnonzero(original if fit.fill else original & valid)
        targets, target_bounds = x.take(own), np.searchsorted(own, bounds)
        outputs = sources.take(own)
        if layout.size != length:  # Only part of a line: the targets are a run of its samples.
            assert isinstance(layout, SharedAxis)
            outputs += outputs // length * (layout.size - length) - layout.originals.start
    else:
        targets = np.broadcast_to(at, (count, at.shape[-1])).reshape(-1)
        target_bounds = starts * at.shape[-1]
        outputs = (starts[:-1, None] * layout.size + at_rows).reshape(-1)

    needed = layout.needed
    if isinstance(needed, np.ndarray):
        assert isinstance(layout, SharedAxis)
        by_output = np.empty(layout.size)
        by_output[layout.outputs] = needed
        needed = by_output[outputs % layout.size]
    radii = layout.bandwidth if bandwidth is None else bandwidth.pick(series).read().take(outputs)
    batch = Concatenation(
        x, bounds, kept, targets, target_bounds, own, radii, needed, tolerance, copies
    )
    windows = find_windows(batch, layout, fit)
    if len(kept) < len(x):
        x, y, sources = x.take(kept), y.take(kept), sources.take(kept)
        w = None if w is None else w.take(kept)
    return Ragged(fit, Rules.of(fit, layout), windows, x, y, w, series, sources, outputs)


def _sort(
    x: np.ndarray, tolerance: np.ndarray, tracks: PerSeriesAxis, fit: Fit
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """Each series' ascending positions, NaN last; their rows; which are not images; the copies."""
    length = x.shape[1]
    cycles = 0
    if tracks.period:
        reach = max(tracks.reach(fit), tracks.period if tracks.max_gap < np.inf else 0)
        cycles = count_cycles(reach, tracks.period, length, fit)
        shifts = tracks.period * np.arange(-cycles, cycles + 1)
        x = ((x % tracks.period)[:, None] + shifts[:, None]).reshape(len(x), -1)
    rows = np.arange(x.shape[1])
    if not ((x[:, 1:] >= x[:, :-1]) | np.isnan(x[:, 1:])).all():
        rows = np.argsort(x, kind="stable")
        x = np.take_along_axis(x, rows, 1)
    x = merge_ties(x, tolerance[:, None])
    if not cycles:
        return x, rows, np.ones(1, bool), 1
    return x, rows % length, rows // length == cycles, 2 * cycles + 1


def _sort_targets(
    tracks: PerSeriesAxis, series: np.ndarray
) -> tuple[np.ndarray | None, np.ndarray]:
    if tracks.at is None:
        return None, series[:0]
    at = tracks.at % tracks.period if tracks.period else tracks.at
    rows = np.argsort(at, kind="stable")[: np.count_nonzero(np.isfinite(at))]
    return at[rows], rows
