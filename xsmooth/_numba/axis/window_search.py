"""The window rule: from positions, bandwidths and neighbours to each target's `Windows`."""

from typing import Any, NamedTuple

import numpy as np

from ..._model.axis import AxisGeometry, SharedAxis, span_anchor, span_range
from ..._model.options import RESOLUTION, Fit
from ..simd import (
    LANES,
    bits,
    compiled,
    inline,
    keep_rolled,
    load,
    load_lanes,
    plain,
    store,
    store_run,
    where,
)
from .windows import Windows

_FOUR_ULP = 2.0**-51
# How many samples beyond a gap's ends an interpolant may reach, if robust passes rejected those.
_SPARE_SAMPLES = 8
_LANE_NUMBERS = np.arange(float(LANES))


class Concatenation(NamedTuple):
    """The ascending positions and targets of some series, laid end to end."""

    #: (positions,), valid or not, and (series + 1,), where each series' begin.
    positions: np.ndarray
    bounds: np.ndarray
    #: Indices of the valid positions, and those positions.
    kept: np.ndarray
    samples: np.ndarray
    #: (targets,), and (series + 1,), where each series' begin.
    targets: np.ndarray
    target_bounds: np.ndarray
    #: Each target's index among the positions, if the targets are samples.
    own: np.ndarray | None
    #: One number, or one for each target.
    bandwidth: np.ndarray | float
    needed: np.ndarray | float
    #: (series,), the distance within which positions are equal.
    tolerance: np.ndarray
    #: How many times over the positions hold each sample, counting its periodic images.
    copies: int


def shared_windows(line: SharedAxis, fit: Fit, kept: np.ndarray | None = None) -> Windows:
    """The windows of series whose valid samples are `kept` (by default all) of the line's."""
    count, targets = len(line.positions), line.targets
    bandwidth = line.bandwidth
    if isinstance(bandwidth, np.ndarray):
        bandwidth = np.broadcast_to(bandwidth.reshape(-1), line.size)[line.outputs]
    batch = Concatenation(
        line.positions,
        np.array([0, count]),
        np.arange(count) if kept is None else kept,
        line.positions if kept is None else line.positions[kept],
        targets,
        np.array([0, len(targets)]),
        np.arange(line.originals.start, line.originals.stop) if line.at is None else None,
        bandwidth,
        line.needed,
        np.array([line.tolerance]),
        line.copies,
    )
    windows = find_windows(batch, line, fit)
    if batch.own is not None and not fit.fill:
        # A missing sample stays missing even if a valid one shares its position.
        windows.own_start[:] = _kept_before(batch, batch.own)
        windows.own_stop[:] = _kept_before(batch, batch.own + 1)
    return windows


def _kept_before(batch: Concatenation, index: np.ndarray) -> np.ndarray:
    return index if len(batch.kept) == len(batch.positions) else batch.kept.searchsorted(index)


def find_windows(batch: Concatenation, geometry: AxisGeometry, fit: Fit) -> Windows:
    """Each target's window among the kept samples of its series."""
    size, positions = len(batch.targets), plain(batch.samples)
    floats, indices = np.empty((5, size + LANES)), np.empty((4, size + LANES), np.int64)
    floats[0, :size], floats[3, :size], floats[4] = batch.targets, batch.needed, 0
    start, stop = indices[0], indices[1]
    windows = Windows(
        floats[0], floats[1], floats[2], floats[3], np.ones(size, np.uint8), floats[4],
        start, stop, indices[2], indices[3], start, stop,
    )  # fmt: skip
    if isinstance(batch.bandwidth, np.ndarray):
        bandwidths = np.append(batch.bandwidth, np.zeros(LANES))
        windows.wanted[:] = ~np.isnan(batch.bandwidth)
    else:
        bandwidths = np.full(LANES, batch.bandwidth, float)
    bounds = _kept_before(batch, batch.bounds)
    neighbors = np.zeros(len(bounds) - 1, np.int64)
    if fit.window.adaptive:
        valid, fraction = (bounds[1:] - bounds[:-1]) // batch.copies, fit.window.fraction
        wanted = np.maximum(fraction * valid + 1e-7, 2) if fraction else fit.window.neighbors
        neighbors[:] = np.minimum(wanted, valid)
    _sweep(
        positions, bounds, batch.target_bounds, bandwidths, neighbors, batch.tolerance,
        fit.window.kernel.support, fit.window.kernel.closed, geometry.side, windows,
    )  # fmt: skip
    windows = windows.cut(0, size)
    if fit.window.span:
        _count_positions(batch, fit.window.span, geometry.side, windows)
    if fit.fill and (geometry.max_gap < np.inf or (fit.window.adaptive and fit.enclose)):
        _refuse_gaps(
            plain(batch.positions), batch.bounds, positions, bounds,
            batch.target_bounds, geometry.max_gap + batch.tolerance,
            fit.window.adaptive and fit.enclose, geometry.side,
            windows,
        )  # fmt: skip
    if fit.deriv and len(batch.positions):
        ends = batch.positions.take([batch.bounds[:-1], batch.bounds[1:] - 1], mode="clip")
        extents = np.repeat(
            np.maximum(ends[1] - ends[0], geometry.extent), np.diff(batch.target_bounds)
        )
        if geometry.side:  # The axis grows as data is appended, so the bandwidth stands in for it.
            extents = 1 / np.maximum(windows.inverse * fit.window.kernel.support, 1e-300)
        windows.resolution[:] = RESOLUTION * extents / np.maximum(extents * windows.inverse, 1)
        windows.resolution[windows.inverse == 0] = 0
    if fit.fill and fit.guard and fit.degree and fit.window.adaptive and not geometry.side:
        windows = windows._replace(outer_start=windows.start.copy(), outer_stop=windows.stop.copy())
        spare = _SPARE_SAMPLES if fit.iterations else 0
        _reach_across_gaps(positions, bounds, batch.target_bounds, spare, windows)
    return windows


def _count_positions(batch: Concatenation, span: int, side: int, windows: Windows) -> None:
    """Replace the windows by runs of `span` positions."""
    sizes = batch.target_bounds[1:] - batch.target_bounds[:-1]
    low, high = batch.bounds[:-1].repeat(sizes), batch.bounds[1:].repeat(sizes)
    centre = batch.own
    if centre is None:
        positions = np.split(batch.positions, batch.bounds[1:-1])
        targets = np.split(batch.targets, batch.target_bounds[1:-1])
        each = zip(positions, targets, batch.tolerance, strict=True)
        centre = low + np.concatenate([span_anchor(*series, side) for series in each])
    start, stop = span_range(centre, span, side, low, high)
    ends = batch.positions.take([start, stop - 1], mode="clip")
    reach = np.abs(ends - batch.targets).max(axis=0)
    windows.inverse[:] = np.divide(1, reach, out=np.zeros_like(reach), where=reach > 0)
    windows.edge[:] = 1
    windows.start[:], windows.stop[:] = _kept_before(batch, start), _kept_before(batch, stop)
    for own in (windows.own_start, windows.own_stop):
        own.clip(windows.start, windows.stop, out=own)


@inline
def _first_past(x: np.ndarray, low: int, high: int, guess: int, targets: Any, by: Any) -> Any:
    """For a vector of targets, the first index in [low, high] where `x` is more than `by` above.

    Returns them as floats, and the largest, which is the next tile's `guess`. `x` ascends.
    """
    while guess > low and bits(load(x, guess - 1) - targets > by):
        guess -= 1
    found = where(targets == targets, float(guess), 0.0)
    while guess < high:
        within = load(x, guess) - targets <= by
        if not bits(within):
            break
        found, guess = where(within, found + 1.0, found), guess + 1
    return found, guess


@inline
def _run_radii(x: np.ndarray, run: int, k: int, side: int, targets: Any) -> Any:
    """How far from a vector of targets the `k` positions from `run` on extend, on that side."""
    below, above = targets - load(x, run), load(x, run + k - 1) - targets
    return below if side < 0 else above if side > 0 else where(below > above, below, above)


@inline
def _nearest_run(
    x: np.ndarray, run: int, high: int, k: int, side: int, tolerance: float, targets: Any
) -> Any:
    """The radii that reach `k` neighbours, from `run` on; and where the last target's begin."""
    radii = _run_radii(x, run, k, side, targets)
    while run + k < high:
        first, following = load(x, run) - targets, load(x, run + k) - targets
        if side:
            moves = following <= tolerance if side < 0 else first <= -tolerance
        else:
            moves = following <= 0.0 - first
        if not bits(moves):
            break
        run += 1
        radii = where(moves, _run_radii(x, run, k, side, targets), radii)
    return where(radii > 0.0, radii, 0.0), run


@inline
def _are_alone(x: np.ndarray, low: int, high: int, first: int, targets: Any, by: float) -> bool:
    """Whether each target has one position within `by`: those from `first` on, in [low, high)."""
    if not low < first < high - LANES:
        return False
    own = load_lanes(x, first) == targets
    before, after = load_lanes(x, first - 1) - targets, load_lanes(x, first + 1) - targets
    return bits(own & (before <= -by) & (after > by)) == (1 << LANES) - 1 and by > 0


@compiled
def _sweep(
    x: np.ndarray,
    bounds: np.ndarray,
    target_bounds: np.ndarray,
    bandwidths: np.ndarray,
    neighbors: np.ndarray,
    tolerances: np.ndarray,
    support: float,
    closed: bool,
    side: int,
    windows: Windows,
) -> None:
    """Fill in the windows from their `target`, a tile at a time, moving their ends along.

    x : (samples,), the valid positions.
    bounds, target_bounds : (series + 1,), where each series begins in `x` and in `windows`.
    bandwidths : (targets + LANES,), or (LANES,) for all; NaN where the user gave none.
    neighbors : (series,), how many samples the radius must reach.
    tolerances : (series,), the distance within which positions are equal.
    support, closed : the kernel's reach in bandwidths, and whether it has weight on its edge.
    side : see `AxisGeometry`.
    windows : with LANES spare targets. A series' last tile spills into what follows it.
    """
    lane_numbers = load_lanes(_LANE_NUMBERS, 0)
    for series in range(len(neighbors)):
        low, high = load(bounds, series), load(bounds, series + 1)
        first, last = load(target_bounds, series), load(target_bounds, series + 1)
        k, tolerance = load(neighbors, series), load(tolerances, series)
        run = start = stop = own_start = own_stop = low
        for j in range(first, last, LANES):
            spilt = lane_numbers >= float(last - j)
            targets = where(spilt, load(windows.target, last - 1), load_lanes(windows.target, j))
            own = j - first + low
            if _are_alone(x, low, high, own, targets, tolerance):  # That spares two searches.
                own_starts = lane_numbers + float(own)
                own_stops, own_start, own_stop = own_starts + 1.0, own + LANES, own + LANES
            else:
                own_starts, own_start = _first_past(x, low, high, own_start, targets, -tolerance)
                own_stops, own_stop = _first_past(x, low, high, own_stop, targets, tolerance)
            radius = lane_numbers * 0.0
            if k:
                radius, run = _nearest_run(x, run, high, k, side, tolerance, targets)
            bandwidth = load_lanes(bandwidths, j if len(bandwidths) > LANES else 0)
            reach = where(bandwidth > radius, bandwidth, radius) * support
            inverse = where(reach > 2 * tolerance, 1.0 / reach, 0.0)
            slack = radius * _FOUR_ULP  # A far target rounds more than the samples.
            slack = where(slack > tolerance, slack, tolerance)
            limit = where(reach - slack > tolerance, reach - slack, tolerance)
            if closed:  # A one-sided window is open at its far edge, unless a neighbour lies there.
                limit = where((bandwidth - slack > radius) & (side != 0), limit, reach + slack)
            for widened in range(2):
                keep_rolled()
                below = where(side > 0, -tolerance, 0.0 - limit)
                starts, start = _first_past(x, low, high, start, targets, below)
                above = where(side < 0, tolerance, limit)
                stops, stop = _first_past(x, low, high, stop, targets, above)
                on_edge = (starts == stops) & (k > 0)  # All the neighbours lie there.
                if widened or not bits(on_edge):
                    break
                inverse, limit = where(on_edge, 0.0, inverse), where(on_edge, reach + slack, limit)
            store_run(windows.inverse, j, inverse)
            store_run(windows.edge, j, 1.0 - slack * inverse)
            store_run(windows.start, j, starts)
            store_run(windows.stop, j, stops)
            store_run(windows.own_start, j, own_starts)
            store_run(windows.own_stop, j, own_stops)


@compiled
def _refuse_gaps(
    axis: np.ndarray,
    axis_bounds: np.ndarray,
    x: np.ndarray,
    bounds: np.ndarray,
    target_bounds: np.ndarray,
    longest: np.ndarray,
    enclose: bool,
    side: int,
    windows: Windows,
) -> None:
    """Deny a value to targets in long gaps, and with `enclose` to those beyond the samples.

    axis, x : all positions, and the valid ones.
    axis_bounds, bounds, target_bounds : (series + 1,), where each series begins in `axis`, in `x`
        and in `windows`.
    longest : (series,), the longest gap that is filled.
    side : see `AxisGeometry`. To a one-sided window, a gap ends at the target.
    """
    for series in range(len(longest)):
        low, high = bounds[series], bounds[series + 1]
        for j in range(target_bounds[series], target_bounds[series + 1]):
            after, target = load(windows.own_start, j), load(windows.target, j)
            if low == high or after < load(windows.own_stop, j):
                continue
            # As in interpolate_na, a gap at an end runs to the end of the axis.
            below = load(x, after - 1) if after > low else min(target, axis[axis_bounds[series]])
            above = (
                load(x, after) if after < high else max(target, axis[axis_bounds[series + 1] - 1])
            )
            below, above = target if side > 0 else below, target if side < 0 else above
            if above - below > longest[series] or (enclose and not low < after < high):
                windows.wanted[j] = 0


@compiled
def _reach_across_gaps(
    x: np.ndarray, bounds: np.ndarray, target_bounds: np.ndarray, spare: int, windows: Windows
) -> None:
    """Extend the outer ranges to the nearest position on each side, and `spare` samples more.

    x : (samples,), the valid positions.
    bounds, target_bounds : (series + 1,), where each series begins in `x` and in `windows`.
    """
    for series in range(len(bounds) - 1):
        low, high = bounds[series], bounds[series + 1]
        for j in range(target_bounds[series], target_bounds[series + 1]):
            after = load(windows.own_start, j)
            if after < load(windows.own_stop, j) or not low < after < high:
                continue
            first, last = max(after - 1 - spare, low), min(after + spare, high - 1)
            while first > low and load(x, first - 1) == load(x, first):
                first -= 1
            while last + 1 < high and load(x, last + 1) == load(x, last):
                last += 1
            store(windows.outer_start, j, min(first, load(windows.start, j)))
            store(windows.outer_stop, j, max(last + 1, load(windows.stop, j)))
