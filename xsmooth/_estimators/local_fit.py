"""The local polynomial estimate, and the presets whose windows are not a plain bandwidth."""

import numbers
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from .._model.estimator import Block, Estimator, Output
from .._model.kernels import BOX_WITH_HALVED_ENDS
from .._model.options import result_dtype
from .._xarray.apply import Data, map_estimates
from .._xarray.arguments import odd_number, one_of, plain_length, whole_number
from .._xarray.bounds import clip, find_bounds
from .._xarray.durations import as_duration
from .._xarray.keywords import HIGHEST_DEGREE, Options, parse_options
from .._xarray.problem import Problem
from .._xarray.results import as_estimate
from .._xarray.running_windows import counts_steps
from .bandwidth import settle_bandwidth
from .checks import check_one_line
from .vectors import estimate_vector

_ONE_BY_ONE = "call it once for each, or use local_poly"


def smooth(obj: Data, options: Options) -> Data:
    return map_estimates(obj, options, estimate, of_vector=estimate_vector)


def estimate(problem: Problem) -> xr.Variable:
    problem = settle_bandwidth(problem)
    outputs = {"estimate": Output(result_dtype(problem.values.dtype))}
    bounds = find_bounds(problem, problem.fit.deriv)
    found = problem.run(Estimator("smooth", _smooth_block, outputs, angles=("estimate",)))
    return as_estimate(problem, clip(found["estimate"], bounds))


def _smooth_block(block: Block) -> dict[str, np.ndarray]:
    from .._stats.smoothing import smooth  # Numba loads on first use, and never enters a graph.

    return {"estimate": smooth(*block.arguments)}


def lowess(obj: Data, frac: Any, arguments: Mapping[str, Any]) -> Data:
    if isinstance(frac, bool) or not isinstance(frac, numbers.Real) or not 0 < float(frac) <= 1:
        raise ValueError(
            f"frac={frac!r} must be above 0 and at most 1; for a number of samples use neighbors, "
            "and for a distance local_poly's bandwidth"
        )
    fraction = float(frac) if arguments["neighbors"] is None else 0.0
    return smooth(obj, parse_options(arguments, kernel="tricube", fraction=fraction))


def savgol(obj: Data, window_length: Any, polyorder: Any, arguments: Mapping[str, Any]) -> Data:
    is_centred = arguments["align"] != "trailing"
    span = (odd_number if is_centred else whole_number)(window_length, "window_length", 1)
    degree = whole_number(polyorder, "polyorder", 0, min(span - 1, HIGHEST_DEGREE))
    options = parse_options(arguments, degree=degree, kernel="uniform", span=span)
    check_one_line(options, "savgol", _ONE_BY_ONE)

    def estimate_if_long(problem: Problem) -> xr.Variable:
        if is_centred and span > (length := problem.array.sizes[options.dim]):
            raise ValueError(
                f"window_length={span} is longer than the {length} positions along "
                f"{options.dim!r}; shorten it"
            )
        return estimate(problem)

    return map_estimates(obj, options, estimate_if_long)


def running_mean(obj: Data, window: Any, arguments: Mapping[str, Any]) -> Data:
    is_centred = one_of(arguments["align"], "align", ("center", "trailing")) == "center"
    width, min_periods = plain_length(window), arguments["min_periods"]
    if isinstance(width, str) and not (as_duration(width) or re.match(r"[\d.]+\s*[^\d\s.]", width)):
        raise ValueError(f"window={width!r} must be a number of steps or a duration like '30D'")
    if counts_steps(width):
        width = whole_number(width, "window", 1)
    options = parse_options(
        arguments,
        bandwidth=width,
        degree=0,
        kernel=BOX_WITH_HALVED_ENDS if is_centred else "uniform",
        min_periods=1 if min_periods is None else min_periods,
    )
    check_one_line(options, "running_mean", _ONE_BY_ONE)
    needed = None if min_periods is None else options.min_periods
    return smooth(obj, replace(options, full_width=True, min_periods=needed))
