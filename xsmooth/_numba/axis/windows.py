"""The window rule: which samples each target uses, and whether it gets a value at all."""

from typing import Any, NamedTuple

import numpy as np

from ..._model.axis import AxisGeometry, SharedAxis, span_anchor, span_range
from ..._model.options import NOISE_LIMIT, RESOLUTION, Fit
from ..simd import LANES, bits, compiled, inline, leading, load, load_lanes, plain, store, where

_FOUR_ULP = 2.0**-51
# How many samples beyond a gap's ends an interpolant may reach, if robust passes rejected those.
_SPARE_SAMPLES = 8


class Windows(NamedTuple):
    """Arrays of shape (targets,). Ranges count the samples that `find_windows` kept."""

    #: The target's position.
    target: np.ndarray
    #: One over the reach; 0 where all samples weigh the same.
    inverse: np.ndarray
    #: Samples this many reaches away, or more, are on the edge.
    edge: np.ndarray
    #: The fewest valid samples that give a value, at least 1.
    needed: np.ndarray
    #: 1, or 0 if the target lies in a gap that is not to be filled or has no bandwidth. As uint8,
    #: since booleans cannot be loaded into vectors.
    wanted: np.ndarray
    #: For a derivative, samples that spread less than this count as tied; else 0.
    resolution: np.ndarray
    #: The samples in the window.
    start: np.ndarray
    stop: np.ndarray
    #: The samples at the target's own position.
    own_start: np.ndarray
    own_stop: np.ndarray
    #: The window, and the ends of the gap that the target fills, which `neighbors` may not reach.
    outer_start: np.ndarray
    outer_stop: np.ndarray

    def pick(self, targets: np.ndarray | slice) -> "Windows":
        return Windows(*(field[targets] for field in self))

    def cut(self, first: int, last: int) -> "Windows":
        return self.pick(slice(first, last))

    def padded_rows(self, length: int, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each target's samples, out of `count`; which are in its window; which are not padding.

        All have the shape (targets, length).
        """
        rows = self.outer_start[:, None] + np.arange(length)
        inside = (self.start[:, None] <= rows) & (rows < self.stop[:, None])
        return np.minimum(rows, count - 1), inside, rows < self.outer_stop[:, None]

    def localised(self) -> tuple["Windows", slice]:
        """The samples that these windows use, and the windows counted from the first of them."""
        low = int(self.outer_start.min())
        shifted = (field - low for field in self[6:])
        return Windows(*self[:6], *shifted), slice(low, max(int(self.outer_stop.max()), low))

    def coarsest(self) -> float:
        """The largest `resolution`, in reaches."""
        return float((self.resolution * self.inverse).max(initial=0))

    def widest(self) -> int:
        return int((self.outer_stop - self.outer_start).max(initial=0))


class Rules(NamedTuple):
    """What the compiled code needs to know of a `Fit`."""

    degree: int
    deriv: int
    unit: float
    fill: bool
    enclose: bool
    #: Above this sum of squared weights, a filled value is blended with an interpolant.
    noise_limit: float

    @classmethod
    def of(cls, fit: Fit, geometry: AxisGeometry | None = None) -> "Rules":
        limit = NOISE_LIMIT if fit.guard and not fit.deriv else np.finfo(float).max
        # An adaptive window's enclosure is the series', which `find_windows` has settled.
        enclose = fit.enclose and not fit.window.adaptive
        unit = 1.0 if geometry is None else float(geometry.unit)
        return cls(fit.degree, fit.deriv, unit, fit.fill, enclose, float(limit))


@inline
def noise_allowed(wanted: Any, own: Any, below: Any, total: Any, needed: Any, rules: Rules) -> Any:
    """The largest sum of squared weights that an estimate may have, for scalars or vectors.

    It is unbounded at a valid sample and `rules.noise_limit` in a gap that is filled. Elsewhere it
    is 0: no sample may have weight, so there is no estimate.

    wanted : whether the target may have a value at all.
    own, below, total : the valid samples at the target, below it, and in its whole window.
    """
    enclosed = ((below > 0.0) & (total > below)) | (not rules.enclose)
    filled = where(enclosed & rules.fill, rules.noise_limit, 0.0)
    return where((total >= needed) & wanted, where(own > 0.0, np.inf, filled), 0.0)


@inline
def leverage_limit(allowed: Any, heaviest: Any, peak: float) -> Any:
    """The (M^-1)_00 up to which the sum of squared weights is surely `allowed`.

    That sum is at most (M^-1)_00 times the `heaviest` weight of a sample and the kernel's `peak`.
    """
    return allowed * (1.0 / ((heaviest + 1e-300) * peak))


@inline
def rests_on_counts(allowed: Any, needed: Any) -> int:
    """A bit for each lane whose `noise_allowed` could change if fewer of its samples counted."""
    return bits((allowed < np.inf) | (needed > 1))


class Concatenation(NamedTuple):
    """The ascending positions and targets of some series, laid end to end."""

    #: (positions,), valid or not, and (series + 1,), where each series' begin.
    positions: np.ndarray
    bounds: np.ndarray
    #: Indices of the valid positions.
    kept: np.ndarray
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
    size = len(batch.targets)
    floats, indices = np.empty((5, size)), np.empty((4, size), np.int64)
    floats[0], floats[3], floats[4] = batch.targets, batch.needed, 0
    start, stop = indices[0], indices[1]
    windows = Windows(
        floats[0], floats[1], floats[2], floats[3], np.ones(size, np.uint8), floats[4],
        start, stop, indices[2], indices[3], start, stop,
    )  # fmt: skip
    bandwidths = np.array(batch.bandwidth, float, ndmin=1)
    complete = len(batch.kept) == len(batch.positions)
    positions = plain(batch.positions) if complete else batch.positions[batch.kept]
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
def _first_past(x: np.ndarray, low: int, high: int, guess: int, target: float, by: float) -> int:
    """The first index in [low, high] of ascending `x` that lies more than `by` above the target."""
    if low + 2 <= guess <= high - LANES:  # Nearly always, with no branch to mispredict.
        within = leading(load_lanes(x, guess - 2) - target <= by)
        guess += within - 2
        if 0 < within < LANES:
            return guess
    while guess < high and load(x, guess) - target <= by:
        guess += 1
    while guess > low and load(x, guess - 1) - target > by:
        guess -= 1
    return guess


@inline
def _is_alone(x: np.ndarray, low: int, high: int, i: int, target: float, by: float) -> bool:
    """Whether `i` is the only index in [low, high) of ascending `x` within `by` of the target."""
    if not (low < i < high - 1 and -by < load(x, i) - target <= by):
        return False
    return load(x, i - 1) - target <= -by and load(x, i + 1) - target > by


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
    """Fill in each window from its `target`, moving its ends along the series.

    x : (samples,), the valid positions.
    bounds, target_bounds : (series + 1,), where each series begins in `x` and in `windows`.
    bandwidths : (targets,), or (1,) for all; NaN where the user gave none.
    neighbors : (series,), how many samples the radius must reach.
    tolerances : (series,), the distance within which positions are equal.
    support, closed : the kernel's reach in bandwidths, and whether it has weight on its edge.
    side : see `AxisGeometry`.
    """
    for series in range(len(neighbors)):
        low, high = bounds[series], bounds[series + 1]
        k, tolerance = neighbors[series], tolerances[series]
        run = start = stop = own_start = own_stop = low
        first, last = target_bounds[series], target_bounds[series + 1]
        are_samples = last - first == high - low  # Most likely; that spares two searches.
        for j in range(first, last):
            target, bandwidth = (
                load(windows.target, j),
                load(bandwidths, min(j, len(bandwidths) - 1)),
            )
            if np.isnan(bandwidth):
                bandwidth, windows.wanted[j] = 0.0, 0
            own = j - first + low
            if are_samples and _is_alone(x, low, high, own, target, tolerance):
                own_start, own_stop = own, own + 1
            else:
                own_start = _first_past(x, low, high, own_start, target, -tolerance)
                own_stop = _first_past(x, low, high, own_stop, target, tolerance)
            radius = 0.0
            if k and side < 0:
                radius = target - load(x, max(own_stop - k, low)) if own_stop > low else 0.0
            elif k and side > 0:
                radius = load(x, min(own_start + k, high) - 1) - target if own_start < high else 0.0
            elif k:
                if run + k + LANES <= high:
                    run += leading(load_lanes(x, run + k) - target <= target - load_lanes(x, run))
                while run + k < high and load(x, run + k) - target <= target - load(x, run):
                    run += 1
                radius = max(target - load(x, run), load(x, run + k - 1) - target)
            reach = support * max(radius, bandwidth)
            inverse = 1.0 / reach if reach > 2 * tolerance else 0.0
            slack = max(tolerance, _FOUR_ULP * radius)  # A far target rounds more than the samples.
            # A one-sided window is open at its far edge, unless the last neighbour lies there.
            has_edge = closed and (side == 0 or radius >= bandwidth - slack)
            limit = reach + slack if has_edge else max(reach - slack, tolerance)
            start = _first_past(x, low, high, start, target, -tolerance if side > 0 else -limit)
            stop = _first_past(x, low, high, stop, target, tolerance if side < 0 else limit)
            if k and start == stop:  # All the neighbours are on the edge.
                inverse = 0.0
                if side <= 0:
                    start = _first_past(x, low, high, start, target, -reach - slack)
                if side >= 0:
                    stop = _first_past(x, low, high, stop, target, reach + slack)
            store(windows.inverse, j, inverse)
            store(windows.edge, j, 1.0 - slack * inverse)
            store(windows.start, j, start)
            store(windows.stop, j, stop)
            store(windows.own_start, j, own_start)
            store(windows.own_stop, j, own_stop)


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
