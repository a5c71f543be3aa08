"""Running moments, and the outliers of Hampel's test."""

import math
import numbers
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from .._model.estimator import Block, Estimator, Output
from .._model.options import Moment, result_dtype
from .._xarray.alignment import broadcastable
from .._xarray.apply import Data, map_estimates
from .._xarray.arguments import is_flag, whole_number
from .._xarray.cf import description
from .._xarray.keywords import Options
from .._xarray.problem import Problem
from .._xarray.results import Kind, as_estimate
from .checks import check_one_line, check_real_array, single_axis

_DESCRIPTIONS: dict[str, tuple[str, Kind]] = {
    "std": ("running standard deviation of {}", "difference"),
    "var": ("running variance of {}", "product"),
    "cov": ("running covariance of {} and ", "product"),
    "corr": ("running correlation of {} and ", "number"),
}


def moments(obj: Data, options: Options, name: Any, ddof: Any = 0, other: Any = None) -> Data:
    moment = Moment(name, whole_number(ddof, "ddof", 0))
    if name in ("cov", "corr") and not isinstance(other, xr.DataArray | xr.Dataset):
        raise TypeError(
            f"other must be a DataArray, or a Dataset with the same variables, not "
            f"{type(other).__name__}; name its dimensions, as in xr.DataArray(index, dims='time')"
        )

    def estimate(problem: Problem) -> xr.Variable:
        _check_numbers(problem, name)
        long_name, kind = _DESCRIPTIONS[name]
        second, extras = None if other is None else _partner(problem, other), []
        if second is not None:
            _check_numbers(Problem(second, problem.domain), name)
            extras = [broadcastable(second, problem.array, "other")]
            long_name += description(second).replace("{}", "()")
        outputs = {name: Output(result_dtype(problem.values.dtype))}
        found = problem.run(Estimator(name, partial(_moment_block, moment), outputs), extras)
        return as_estimate(problem, found[name], long_name=long_name, kind=kind, times=second)

    return map_estimates(obj, options, estimate)


def _partner(problem: Problem, other: xr.DataArray | xr.Dataset) -> xr.DataArray:
    if isinstance(other, xr.DataArray):
        return other
    if problem.array.name not in other.data_vars:
        raise ValueError(
            f"other has no variable {problem.array.name!r}, only {list(other.data_vars)}; pick "
            "one of those, as in other=ds['nino34']"
        )
    return other[problem.array.name]


def _check_numbers(problem: Problem, method: str) -> None:
    check_real_array(problem.array, method)
    problem.refuse_angles("have no linear spread")


def _moment_block(moment: Moment, block: Block) -> dict[str, np.ndarray]:
    from .._stats.running_moments import running_moment  # Numba loads on first use.

    other = block.extras[0] if block.extras else None
    return {moment.name: running_moment(*block.arguments, other, moment)}


def hampel(obj: Data, options: Options, threshold: Any, remove: bool) -> Data:
    """The outliers or, to `remove` them, the data without them."""
    name = "despike" if remove else "outliers"
    check_one_line(options, name)
    is_number = isinstance(threshold, numbers.Real) and not is_flag(threshold)
    if not (is_number and 0 < threshold < math.inf):
        raise (ValueError if is_number else TypeError)(
            f"threshold={threshold!r} must be a positive number of standard deviations, such as 3.5"
        )

    def estimate(problem: Problem) -> xr.Variable:
        _check_numbers(problem, name)
        single_axis(problem, name)
        output = Output(result_dtype(problem.values.dtype) if remove else np.dtype(bool))
        function = partial(_hampel_block, float(threshold), remove)
        # The step of rounded readings and the range of rain show only in the series as a whole.
        found = problem.run(Estimator(name, function, {"found": output}, "series"))["found"]
        if remove:
            return as_estimate(problem, found)
        return as_estimate(problem, found, long_name="whether {} is an outlier", kind="number")

    return map_estimates(obj, options, estimate, keeps_skipped=remove)


def _hampel_block(threshold: float, remove: bool, block: Block) -> dict[str, np.ndarray]:
    from .._stats.hampel import find_outliers  # Numba loads on first use.

    values, _, geometry, fit, threads = block.arguments
    return {"found": find_outliers(values, geometry, fit, threads, threshold, remove)}
