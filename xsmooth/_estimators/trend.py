"""One straight line for each series, with its significance."""

from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from .._model.axis import AxisGeometry
from .._model.estimator import Block, Estimator, Output
from .._model.inference_options import FLAGS, OF_TREND, Band
from .._model.options import result_dtype
from .._xarray.apply import collect_datasets
from .._xarray.keywords import Options
from .._xarray.problem import Problem
from .._xarray.results import Kind, as_estimate
from .._xarray.variables import without
from .checks import check_length, check_one_line, check_real_array, refuse_taken_names
from .regressors import read_terms
from .uncertainty import FLAG_NAMES, for_axis, read_band, warn_of_flags

#: Each output's name in words and its kind.
_LABELS: dict[str, tuple[str, Kind]] = {
    "slope": ("linear trend of {}", "difference"),
    "stderr": ("standard error of the trend of {}", "difference"),
    "lower": ("lower confidence limit of the trend of {}", "difference"),
    "upper": ("upper confidence limit of the trend of {}", "difference"),
    "pvalue": ("two-sided p-value against no trend", "number"),
    "mean": ("trend line of {} at the middle of the axis", "value"),
    **{name: (words, "number") for name, words in FLAG_NAMES.items()},
}


def fit_trend(
    obj: Any, options: Options, level: Any, noise: Any, harmonics: Any, terms: Any
) -> Any:
    check_one_line(options, "trend")
    band = read_band(level, "pointwise", noise, harmonics)
    attrs = {"level": band.level, "noise": noise}
    return collect_datasets(obj, options, lambda one: _trend(one, band, terms).assign_attrs(attrs))


def _trend(problem: Problem, band: Band, terms: Any) -> xr.Dataset:
    check_real_array(problem.array, "trend")
    refuse_taken_names(problem, "trend", _LABELS)
    check_length(problem, "trend")
    columns = read_terms(terms, problem, "have no straight line")
    outputs = dict.fromkeys(OF_TREND, Output(result_dtype(problem.values.dtype), "series"))
    outputs |= dict.fromkeys(FLAGS, Output(np.dtype(bool), "series"))
    estimator = Estimator(
        "trend", partial(_trend_block, for_axis(band, problem)), outputs, "series"
    )
    variables = {}
    for name, found in problem.run(estimator, columns).items():
        words, kind = _LABELS[name]
        per = problem.domain.per if kind == "difference" else {}
        variables[name] = as_estimate(problem, found, per, long_name=words, kind=kind)
    return xr.Dataset(variables, without(problem.array, problem.options.dims).coords)


def _trend_block(band: Band, block: Block) -> dict[str, np.ndarray]:
    from .._stats.trend import fit_lines  # Numba loads on first use.

    assert isinstance(block.geometry, AxisGeometry)
    found = fit_lines(
        block.values, block.weights, block.geometry, band, block.extras, block.threads
    )
    warn_of_flags(found, has_window=False)
    return found
