"""Lanczos filters and plain convolution: their taps, and their checks."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from .._model.axis import SharedAxis
from .._model.estimator import Block, Estimator, Output
from .._model.filters import Filter, lanczos_reach, lanczos_taps
from .._model.options import result_dtype
from .._xarray.apply import Data, map_estimates
from .._xarray.arguments import odd_number, one_of, plain_length
from .._xarray.durations import as_duration
from .._xarray.keywords import parse_options
from .._xarray.problem import Problem
from .._xarray.results import Kind, as_estimate
from .checks import check_one_line
from .even_axis import EvenAxis

# By default, gaps are bridged up to this share of the shortest period or, with no period, steps.
_GAP_PER_PERIOD, _GAP_STEPS = 0.25, 3
# A length that jitter or rounding leaves this many steps short of a limit still reaches it.
_SLACK = 0.02


#: Gives the taps, the share of the identity, and the shortest cutoff in steps (0 if there is none).
_Design = Callable[[EvenAxis], tuple[np.ndarray, float, float]]


def lanczos(obj: Data, name: str, periods: Mapping[str, Any], arguments: Mapping[str, Any]) -> Data:
    """The "lowpass", "highpass" or "bandpass" at some `periods`, shortest first, by keyword."""

    def design(axis: EvenAxis) -> tuple[np.ndarray, float, float]:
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


def _half_width(axis: EvenAxis, window: Any) -> int | None:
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

    def design(axis: EvenAxis) -> tuple[np.ndarray, float, float]:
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
        axis = EvenAxis.of(problem, name)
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
