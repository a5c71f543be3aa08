"""Lanczos filters and plain convolution: their checks, and their lengths in steps."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import xarray as xr

from .._model.axis import AxisGeometry, SharedAxis
from .._model.estimator import Block, Estimator, Output
from .._model.even_grids import EvenGrid
from .._model.filters import Filter, lanczos_reach, lanczos_taps
from .._model.options import result_dtype
from .._xarray.apply import Data, map_estimates
from .._xarray.arguments import odd_number, one_of, plain_length
from .._xarray.axis_domain import AxisDomain
from .._xarray.durations import as_duration
from .._xarray.keywords import parse_options
from .._xarray.problem import Problem
from .._xarray.results import Kind, as_estimate
from .checks import check_one_line

# By default, gaps are bridged up to this share of the shortest period or, with no period, steps.
_GAP_PER_PERIOD, _GAP_STEPS = 0.25, 3
# A length that jitter or rounding leaves this many steps short of a limit still reaches it.
_SLACK = 0.02
# Where most steps are absent, a period must span this many samples: the lines between them then
# keep 98% of a wave.
_SPARSE_SAMPLES = 12
# A window may wrap round a periodic axis this many times.
_MOST_TURNS = 4
# The most steps that a series may have, absent ones included, for each of its samples.
_STEPS_PER_SAMPLE = 64


@dataclass(frozen=True)
class _EvenDomain(AxisDomain):
    """A domain whose even coordinate has been read already."""

    line: AxisGeometry

    @cached_property
    def geometry(self) -> AxisGeometry:
        return self.line


@dataclass(frozen=True)
class _Axis:
    """A variable's even axis, which measures a call's lengths in steps."""

    domain: AxisDomain
    grid: EvenGrid

    @classmethod
    def of(cls, problem: Problem, name: str) -> "_Axis":
        domain, dim = problem.domain, problem.options.dim
        if not (isinstance(domain, AxisDomain) and domain.is_shared):
            raise ValueError(
                f"{name} needs one coordinate along {dim!r}, in memory and the same for all "
                "series; move the data to an even grid with local_poly(at=...), or count steps "
                "with use_coordinate=False"
            )
        if step := domain.encoded.step:
            return cls(domain, EvenGrid.complete(step, domain.coordinate.size))
        axis = domain.encoded.axis
        if np.count_nonzero(np.isfinite(axis.positions)) < 2:
            raise ValueError(f"{name} needs an axis, but {dim!r} has fewer than two positions")
        if (grid := EvenGrid.find(axis.positions, axis.period)) is None:
            raise ValueError(
                f"{name} needs even steps along {dim!r}; move the data to an even grid with "
                "local_poly(at=...), or count steps with use_coordinate=False"
            )
        return cls(domain, grid)

    def steps(self, length: Any, argument: str) -> float:
        length = plain_length(length)
        if np.ndim(length):
            raise TypeError(f"{argument} must be one length, not an array")
        return float(self.domain.encoded.encoding.length(length, argument) / self.grid.step)

    def check_density(self, shortest: float) -> None:
        """Refuse to filter down to a period of `shortest` steps if most steps are absent."""
        if (stride := self.grid.usual_stride) > 2 and shortest < _SPARSE_SAMPLES * stride:
            raise ValueError(
                f"most steps along {self.domain.dim!r} are {stride:g} times as long as the "
                "shortest; move the data to an even grid first, with local_poly(at=...)"
            )

    def year_to_remove(self, shortest: float) -> float:
        """A year in steps, if the axis holds its cycle and every cutoff is longer; else 0."""
        if not self.domain.encoded.encoding.takes_durations:
            return 0.0
        year = self.steps("1 year", "a year")
        return year if 3 < year < shortest else 0.0

    def check_width(self, width: int, advice: str) -> None:
        if width > self.grid.length * (_MOST_TURNS if self.grid.is_periodic else 1):
            raise ValueError(
                f"the window of {width:.10g} steps is longer than the {self.grid.length} along "
                f"{self.domain.dim!r}; {advice}"
            )

    def check_gaps(self, design: Filter) -> None:
        """Refuse an axis whose absent rows would leave the whole result missing."""
        if not design.reflect and self.grid.longest_stretch(design.longest_gap) < len(design.taps):
            raise ValueError(
                f"every window of {len(design.taps)} steps along {self.domain.dim!r} meets an end, "
                f"or a gap longer than max_gap, which is {design.longest_gap} in steps; give a "
                "longer max_gap or ends='reflect', or smooth uneven samples with local_poly"
            )

    def counting_steps(self, design: Filter) -> AxisDomain:
        """The domain whose positions are whole steps, and whose windows are the filter's halos."""
        size, dim = self.domain.coordinate.size, self.domain.dim
        if self.domain.encoded.step:
            line = self.domain.encoded.geometry_for_length((design.halo + 1) * self.grid.step)
            own = {field.name: getattr(self.domain, field.name) for field in fields(AxisDomain)}
            return _EvenDomain(**own, line=line)
        steps, period = self.grid.numbered(size, design.longest_gap)
        if max(np.nanmax(steps), period) > _STEPS_PER_SAMPLE * size:
            raise ValueError(
                f"the gaps to bridge along {dim!r} are over {_STEPS_PER_SAMPLE} times as long as "
                "the data; give a shorter max_gap"
            )
        domain = self.domain.with_options(bandwidth=design.halo + 1, period=period or False)
        return replace(domain, coordinate=xr.DataArray(steps, dims=[dim]))


#: Gives the taps, the share of the identity, and the shortest cutoff in steps (0 if there is none).
_Design = Callable[[_Axis], tuple[np.ndarray, float, float]]


def lanczos(obj: Data, name: str, periods: Mapping[str, Any], arguments: Mapping[str, Any]) -> Data:
    """The "lowpass", "highpass" or "bandpass" at some `periods`, shortest first, by keyword."""

    def design(axis: _Axis) -> tuple[np.ndarray, float, float]:
        steps = [axis.steps(period, key) for key, period in periods.items()]
        given = [f"{key}={period!r}" for key, period in periods.items()]
        if steps[-1] <= steps[0] and len(steps) > 1:
            raise ValueError(f"{given[0]} must be shorter than {given[1]}; they are periods")
        if steps[0] < 2 - _SLACK:
            raise ValueError(
                f"{given[0]} is {steps[0]:.3g} steps, but the shortest period that the data can "
                "hold is 2 steps; give a longer period, not a frequency"
            )
        half = _half_width(axis, arguments["window"]) or lanczos_reach(steps)
        axis.check_width(2 * half + 1, "give a shorter period or window")
        first, *rest = (lanczos_taps(period, half) for period in steps)
        taps = -first if name == "highpass" else first - sum(rest)
        return taps, float(name == "highpass"), steps[0]

    if name == "lowpass":
        return _filter(obj, name, design, arguments, "value", "{}")
    return _filter(obj, name, design, arguments, "difference", f"{name[:-4]}-pass filtered {{}}")


def _half_width(axis: _Axis, window: Any) -> int | None:
    if (window := plain_length(window)) is None:
        return None
    if isinstance(window, str) or as_duration(window) is not None:
        width = 2 * math.floor(axis.steps(window, "window") / 2 + _SLACK) + 1
    else:
        width = odd_number(window, "window", 1)
    if width < 5:  # The outer two taps are zero.
        raise ValueError(f"window={window!r} is under 5 steps, which filters nothing; widen it")
    return width // 2


def convolve(obj: Data, taps: Any, arguments: Mapping[str, Any]) -> Data:
    given = np.asarray(taps)
    if given.dtype.kind not in "biuf":
        raise TypeError(f"taps must be real numbers, not {given.dtype}")
    if given.ndim != 1 or not given.size % 2:
        raise ValueError(
            f"taps has shape {given.shape}; it must be one list of odd length, so that it has a "
            "centre. Add a zero at one end"
        )
    if not np.isfinite(given).all():
        raise ValueError("taps must be finite; give 0 to the samples that are not to count")
    given = given.astype(float)

    def design(axis: _Axis) -> tuple[np.ndarray, float, float]:
        axis.check_width(len(given), "give fewer taps")
        return given, 0.0, 0.0

    if math.isclose(given.sum(), 1, abs_tol=1e-6):
        return _filter(obj, "convolve", design, arguments, "value", "{}")
    return _filter(obj, "convolve", design, arguments, "difference", "filtered {}")


def _filter(
    obj: Data, name: str, design: _Design, arguments: Mapping[str, Any], kind: Kind, long_name: str
) -> Data:
    reflect = one_of(arguments["ends"], "ends", ("missing", "reflect")) == "reflect"
    options = parse_options(arguments, bandwidth=1, degree=0, kernel="uniform", max_gap=None)
    options = replace(options, bandwidth=None)  # It is set once the step is known.
    check_one_line(options, name)

    def estimate(problem: Problem) -> xr.Variable:
        if kind != "value":
            problem.refuse_angles(
                "suit only a filter that keeps the mean, unlike their sine and cosine"
            )
        axis = _Axis.of(problem, name)
        taps, identity, shortest = design(axis)
        axis.check_density(shortest)
        gap = _GAP_PER_PERIOD * shortest or _GAP_STEPS
        if arguments["max_gap"] is not None:
            gap = axis.steps(arguments["max_gap"], "max_gap")
        longest = int(np.clip(gap + _SLACK, 1, axis.grid.length))
        in_steps = Filter(taps, identity, longest, reflect, axis.year_to_remove(shortest))
        axis.check_gaps(in_steps)
        outputs = {"values": Output(result_dtype(problem.values.dtype))}
        estimator = Estimator(name, partial(_filter_block, in_steps), outputs, angles=("values",))
        found = Problem(problem.array, axis.counting_steps(in_steps)).run(estimator)
        return as_estimate(problem, found["values"], long_name=long_name, kind=kind)

    return map_estimates(obj, options, estimate)


def _filter_block(design: Filter, block: Block) -> dict[str, np.ndarray]:
    from .._stats.filtering import apply_filter  # Numba loads on first use.

    assert isinstance(block.geometry, SharedAxis)
    return {"values": apply_filter(block.values, block.geometry, design, block.fit, block.threads)}
