"""From a coordinate and the options to a geometry. Lengths are interpreted here, once."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd

from .._model.arrange import arrange
from .._model.axis import AxisGeometry, PerSeriesAxis, SharedAxis
from .._model.even_grids import nearest_grid, nearest_grid_so_far
from .._model.options import Fit
from .._model.window_counts import demand_complete_windows, mostly_lacks_rows, returns_its_samples
from .coordinate_values import CoordinateValues
from .encoding import CoordinateEncoding
from .keywords import Options
from .scale import Scale
from .time import SPARSE_STEP, as_duration, is_fixed_length

# The last few short coordinates are remembered, since a loop over stations reads the same again.
_REMEMBERED, _REMEMBERED_VALUES = 8, 1 << 14
#: Options of these types cannot change, and compare by value.
_PLAIN = {str, int, float, bool, type(None), Fit}


@dataclass(frozen=True)
class AxisPositions:
    """A coordinate as numbers. It holds no labelled array, so it can travel to a task."""

    options: Options
    encoding: CoordinateEncoding
    #: The `axis` or, if that is even, the same with only its first and last position.
    outline: PerSeriesAxis
    #: The coordinate of the result, if `at` gives a new one.
    labels: Any
    #: The coordinate, if it is even. Most methods then never need its positions written out.
    even: CoordinateValues | None = None

    @classmethod
    def of(
        cls,
        options: Options,
        name: str,
        scale: Scale,
        sample: CoordinateValues | None,
        values: Any,
    ) -> "AxisPositions":
        """Read coordinate values whose last axis is smoothed.

        Positions that differ per series come with a `sample`, in case a block of them has none.
        """
        given = CoordinateValues.of(
            values if sample or values.ndim == 1 else values.reshape(-1), name
        )
        if sample and sample.calendar and pd.isna(values).all():
            given = replace(sample, values=values)
        by_month = not is_fixed_length(options.bandwidth)
        if not given.is_time and options.bandwidth is not None:
            # A plain number is as fixed a length, on undecoded dates, as "30D" is.
            by_month &= as_duration(options.bandwidth) is not None
        is_periodic = scale.turn if options.period is None else options.period is not False
        unwraps = options.unwrap and scale.turn
        ends = None if is_periodic or unwraps else _read_ends(given, name, by_month, scale)
        if ends is None:
            trailing = options.fit.window.trailing
            encoding, positions = CoordinateEncoding.read(given, name, by_month, scale, trailing)
            tolerance = encoding.tolerance(positions)
        else:
            encoding, positions, tolerance = ends
        labels, at = (None, None) if options.at is None else encoding.place(options.at)
        period = scale.turn if options.period is None else 0.0
        if options.period is not None and options.period is not False:
            period = encoding.length(options.period, "period")
        max_gap = np.inf if options.max_gap is None else encoding.length(options.max_gap, "max_gap")
        axis = PerSeriesAxis(
            positions=positions,
            at=at,
            period=period,
            tolerance=tolerance,
            max_gap=max_gap,
            unit=1 / encoding.per_derivative(options.datetime_unit),
            side=-options.fit.window.trailing,
            needed=float(options.min_periods or 1),
            size=given.values.shape[-1] if at is None else len(at),
        )
        if options.period is None and period and positions.ndim == 1:
            if options.fit.window.span or options.full_width:
                axis = _cut_open_if_regional(axis, 0)
            elif options.fit.window.adaptive and options.fit.fill:
                axis = _cut_open_if_regional(axis, period / 2)
        if unwraps and positions.ndim == 1:
            axis = _across_the_seam(axis, scale.turn)
        return cls(options, encoding, axis, labels, None if ends is None else given)

    @cached_property
    def axis(self) -> PerSeriesAxis:
        """The positions, with the bandwidth still to be set."""
        if self.even is None:
            return self.outline
        return replace(self.outline, positions=self.even.since(self.encoding.origin))

    @property
    def step(self) -> float:
        """The signed step of an even coordinate; else 0."""
        ends = self.outline.positions
        return 0.0 if self.even is None else float(ends[1] - ends[0]) / (len(self.even.values) - 1)

    @cached_property
    def geometry(self) -> AxisGeometry:
        """The geometry for the options' bandwidth, which must be a single length."""
        return self.geometry_for(self.options.bandwidth)

    @cached_property
    def warnings(self) -> list[str]:
        """What is amiss with the windows of `geometry`."""
        line, fit, dim = self.geometry, self.options.fit, self.options.dim
        found = []
        if isinstance(line, SharedAxis) and returns_its_samples(line, fit):
            outcome = "be NaN" if fit.deriv else "return its own sample"
            found.append(
                f"each window along {dim!r} holds so few samples that every fit will just "
                f"{outcome}; widen the window (bandwidth is a half-width) or lower the degree"
            )
        if isinstance(line, SharedAxis) and mostly_lacks_rows(line):
            found.append(
                f"rows are absent from most windows along {dim!r}, so their means will be "
                "NaN; say with min_periods how many samples are enough"
            )
        return found

    def geometry_for(self, bandwidth: Any) -> AxisGeometry:
        """The geometry for a bandwidth as the user gave it, or an array of them, axis last."""
        if self.options.full_width:
            return self._lay_out_running_mean(bandwidth)
        length = 0.0 if bandwidth is None else self.encoding.length(bandwidth, "bandwidth")
        return self.geometry_for_length(length)

    def geometry_for_length(self, length: float | np.ndarray) -> AxisGeometry:
        """The geometry for a bandwidth in the encoding's units."""
        axis = replace(self.outline, bandwidth=length)
        count = 0 if self.even is None else len(self.even.values)
        return axis if axis.positions.ndim > 1 else arrange(axis, self.options.fit, count)

    def _lay_out_running_mean(self, window: Any) -> AxisGeometry:
        step, laid = abs(self.step), self
        width = window * step if counts_steps(window) else self.encoding.length(window, "window")
        # Even positions stay as they are, unless the width just misses a whole number of steps.
        if not step or 1e-9 < abs(width / step - round(width / step)) < 0.2:
            if counts_steps(window):
                axis, step = _in_steps(self.axis, self.options)
                width = window * step
            else:
                axis, width = _without_jitter(self.axis, width)
            laid = replace(self, outline=axis, even=None)
        geometry = laid.geometry_for_length(width if self.outline.side else width / 2)
        if self.options.min_periods is not None:
            return geometry
        if isinstance(geometry, SharedAxis):
            return demand_complete_windows(geometry)
        return _complete(geometry, window)


@dataclass(frozen=True)
class _Snapshot:
    """A copy of an array that compares by its bytes: for cftime dates, by their identity."""

    #: Left out of the hash, since to compare them is quicker.
    raw: bytes = field(hash=False)
    dtype: np.dtype
    #: It also keeps the dates alive, so that no others can take their addresses.
    values: np.ndarray = field(compare=False)


def read_positions(
    options: Options, name: str, scale: Scale, sample: CoordinateValues | None, values: Any
) -> AxisPositions:
    """`AxisPositions.of`. The values are the key, since an index can be changed in place."""
    types = tuple(map(type, vars(options).values()))
    if (
        sample is None
        and isinstance(values, np.ndarray)
        and values.size <= _REMEMBERED_VALUES
        and _PLAIN.issuperset(types)
        and options.fit.window.kernel.function is None
    ):
        snapshot = _Snapshot(values.tobytes(), values.dtype, values.copy())
        return _remembered(options, types, name, scale, snapshot)
    return AxisPositions.of(options, name, scale, sample, values)


@lru_cache(_REMEMBERED)
def _remembered(
    options: Options, types: tuple[type, ...], name: str, scale: Scale, snapshot: _Snapshot
) -> AxisPositions:
    """types : those of the options, which tell 1 from True."""
    return AxisPositions.of(options, name, scale, None, snapshot.values)


def _read_ends(
    given: CoordinateValues, name: str, by_month: bool, scale: Scale
) -> tuple[CoordinateEncoding, np.ndarray, np.ndarray] | None:
    """If a coordinate is even: its encoding, its first and last position, and their tolerance."""
    values = given.values
    if values.ndim > 1 or len(values) < 2 or values.dtype.kind == "O":
        return None
    encoding, (first, last) = CoordinateEncoding(name, given.first(), scale=scale), given.ends()
    if not math.isfinite(last - first):
        return None
    if by_month and (given.is_date or scale.counts_dates):
        if abs(last - first) * encoding.seconds >= SPARSE_STEP * (len(values) - 1):
            return None
    tolerance = float(encoding.tolerance_up_to(max(abs(first), abs(last)), len(values)))
    if not given.is_even(tolerance):
        return None
    return encoding, np.array([first, last]), np.array([tolerance])


def counts_steps(window: Any) -> bool:
    """Whether a running mean's window is a number of steps, not a duration or a length."""
    return not isinstance(window, str) and as_duration(window) is None


def _cut_open_if_regional(axis: PerSeriesAxis, least_gap: float) -> PerSeriesAxis:
    """Windows must not count, nor samples enclose, across a part of the globe that is absent."""
    around = np.sort(axis.positions[np.isfinite(axis.positions)] % axis.period)
    gaps = np.diff(around, append=around[:1] + axis.period)
    if len(gaps) < 2 or gaps.max() <= max(2 * np.sort(gaps)[-2], least_gap):
        return axis
    cut = around[gaps.argmax()] + gaps.max() / 2

    def unwrapped(longitudes: np.ndarray) -> np.ndarray:
        return longitudes - axis.period * np.ceil((longitudes - cut) / axis.period)

    at = None if axis.at is None else unwrapped(axis.at)
    return replace(axis, positions=unwrapped(axis.positions), at=at, period=0.0)


def _across_the_seam(axis: PerSeriesAxis, turn: float) -> PerSeriesAxis:
    """The longitudes of a region, such as 350, 0, 10, as one stretch with no period."""
    known = axis.positions[np.isfinite(axis.positions)]
    if not len(known) or np.ptp(known) >= turn:  # They have been unwrapped already.
        return axis
    is_sorted = abs(np.sign(np.diff(known)).sum()) == len(known) - 1
    cut = _cut_open_if_regional(replace(axis, period=turn), turn / 2 if is_sorted else 0)
    return replace(cut, period=0.0)


def _in_steps(axis: PerSeriesAxis, options: Options) -> tuple[PerSeriesAxis, float]:
    """Positions that are evenly spaced, by ranking them if need be, and their step."""
    positions = axis.positions
    if positions.ndim == 1 and len(positions) > 1:
        steps = np.diff(np.sort(positions))
        if np.ptp(steps) <= 2 * axis.tolerance[0] and steps.min() > 0:
            return axis, float(np.ptp(positions)) / len(steps)
    needs_length = options.at is not None or options.max_gap is not None or options.period
    if needs_length and positions.shape != (1,):
        raise ValueError(
            "a window in steps has no length on an uneven coordinate, so at, max_gap and period "
            "cannot go with it; give window as a duration, or pass use_coordinate=False"
        )
    order = np.argsort(positions % axis.period if axis.period else positions, kind="stable")
    ranks = np.where(np.isfinite(positions), np.argsort(order), np.nan)
    period = float(np.isfinite(ranks).sum(axis=-1).max(initial=0)) if axis.period else 0.0
    tolerance = np.full_like(axis.tolerance, 1e-6)
    return replace(axis, positions=ranks, period=period, tolerance=tolerance), 1.0


def _without_jitter(axis: PerSeriesAxis, width: float) -> tuple[PerSeriesAxis, float]:
    """Nearly regular times, and a width of nearly whole steps, made exactly so.

    Else a clock change or a logger's jitter would move samples across the edge of the box.
    """
    times = np.unique(axis.positions[np.isfinite(axis.positions)])
    if axis.positions.ndim > 1 or len(times) < 3 or axis.period:
        return axis, width
    found = nearest_grid_so_far(times, width) if axis.side else nearest_grid(times)
    if found is None:
        return axis, width
    shifts, step = found[0] - times, found[1]
    positions = axis.positions + np.interp(axis.positions, times, shifts)
    at = None if axis.at is None else axis.at + np.interp(axis.at, times, shifts)
    steps = round(width / step)
    width = steps * step if steps and abs(width / step - steps) < 0.1 else width
    return replace(axis, positions=positions, at=at, tolerance=np.array([1e-6 * step])), width


def _complete(axis: AxisGeometry, window: Any) -> AxisGeometry:
    if not counts_steps(window):
        raise ValueError(
            f"with positions that differ per series, window={window!r} has no fixed number of "
            "samples; say with min_periods how many make it complete"
        )
    return replace(axis, needed=float(window if axis.side else window | 1))
