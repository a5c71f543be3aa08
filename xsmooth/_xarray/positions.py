"""From a coordinate and the options to a geometry. Lengths are interpreted here, once."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd

from .._model.arrange import arrange
from .._model.axis import AxisGeometry, PerSeriesAxis, SharedAxis
from .._model.options import Fit
from .._model.seams import across_the_seam, cut_open_if_regional
from .._model.window_counts import (
    mostly_lacks_rows,
    returns_its_samples,
    too_few_samples,
)
from .coordinate_values import CoordinateValues
from .durations import as_duration, is_fixed_length
from .encoding import CoordinateEncoding
from .keywords import Options
from .monthly import SPARSE_STEP
from .running_windows import (
    counts_steps,
    demand_complete,
    even_out,
    suits_even_steps,
)
from .scale import Scale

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
                axis = cut_open_if_regional(axis, 0)
            elif options.fit.window.adaptive and options.fit.fill:
                axis = cut_open_if_regional(axis, period / 2)
        if unwraps and positions.ndim == 1:
            axis = across_the_seam(axis, scale.turn)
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
            found.append(too_few_samples(f"along {dim!r}", fit))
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
        if not suits_even_steps(width, step):
            axis, width = even_out(self.axis, window, width, self.options)
            laid = replace(self, outline=axis, even=None)
        geometry = laid.geometry_for_length(width if self.outline.side else width / 2)
        return demand_complete(geometry, window) if self.options.min_periods is None else geometry


@dataclass(frozen=True)
class _Snapshot:
    """A copy of an array that compares by its bytes: for cftime dates, by their identity."""

    raw: bytes
    dtype: np.dtype
    #: It also keeps the dates alive, so that no others can take their addresses.
    values: np.ndarray = field(compare=False)

    def __hash__(self) -> int:
        return hash(self.raw[-16:])  # To compare the rest is quicker than to hash it.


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
