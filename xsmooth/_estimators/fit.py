"""A fit with its band and diagnostics."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from .._model.estimator import Block, Estimator, Output
from .._model.frames import North, vector_arguments
from .._model.inference_options import FLAGS, PER_SAMPLE, PER_SERIES, PER_TARGET, Band
from .._model.options import result_dtype
from .._xarray.apply import collect_datasets
from .._xarray.bounds import clip, find_bounds
from .._xarray.keywords import Options
from .._xarray.problem import Problem
from .._xarray.results import Kind, as_dataset, as_estimate
from .._xarray.units import Per
from .._xarray.vectors import Vector
from .bandwidth import settle_bandwidth
from .checks import (
    check_length,
    check_noise,
    check_one_line,
    check_real_array,
    refuse_taken_names,
    single_axis,
)
from .regressors import read_terms
from .uncertainty import FLAG_NAMES, for_axis, read_band, warn_of_flags

_CURVES = ("estimate", "lower", "upper")
_LONG_NAMES = {
    "stderr": "standard error of {}",
    "lower": "lower edge of the band of {}",
    "upper": "upper edge of the band of {}",
    "pvalue": "two-sided p-value against zero",
    "bias": "estimated bias of {}",
    "residual": "residual of {}",
    "leverage": "weight of each sample in its own fit",
    "robustness_weight": "robustness weight",
    "sigma": "standard deviation of the noise in {}",
    "phi": "correlation of the noise from one step to the next",
    "dof": "degrees of freedom of the fit",
    **FLAG_NAMES,
}


def fit_with_band(
    obj: Any, options: Options, level: Any, interval: Any, noise: Any, harmonics: Any, terms: Any
) -> Any:
    band = read_band(level, interval, noise, harmonics)
    if terms is not None:
        check_one_line(options, "fit with terms")
    attrs = {"level": band.level, "interval": interval, "noise": noise}
    return collect_datasets(
        obj,
        options,
        lambda problem: _fit(problem, band, terms).assign_attrs(attrs),
        lambda vector: [one.assign_attrs(attrs) for one in _fit_vector(vector, band, terms)],
    )


def _fit(problem: Problem, band: Band, terms: Any) -> xr.Dataset:
    problem, columns = _prepare(problem, band, terms)
    outputs = _outputs(problem, result_dtype(problem.values.dtype))
    function = partial(_fit_block, for_axis(band, problem))
    estimator = Estimator("fit", function, outputs, "series", angles=_CURVES)
    return _as_result(problem, problem.run(estimator, columns))


def _fit_vector(vector: Vector, band: Band, terms: Any) -> list[xr.Dataset]:
    """With "auto", the first component chooses the bandwidth for both."""
    u = _prepare(vector.u, band, terms)[0]
    vector = replace(vector, u=u, v=Problem(vector.v.array, u.domain))
    outputs = _outputs(u, vector.dtype)
    both = outputs | {f"v_{name}": one for name, one in outputs.items()}
    function = partial(_vector_block, for_axis(band, u), vector.north)
    found = vector.run(Estimator("fit", function, both, "series"))
    of_v = {
        name: vector.in_order_of_v(found[f"v_{name}"], one.per) for name, one in outputs.items()
    }
    return [_as_result(u, {name: found[name] for name in outputs}), _as_result(vector.v, of_v)]


def _prepare(problem: Problem, band: Band, terms: Any) -> tuple[Problem, list[Any]]:
    """The checked problem with its bandwidth, and the columns of its terms."""
    check_real_array(problem.array, "fit")
    if terms is not None:
        single_axis(problem, "fit with terms")
    check_noise(problem, band.correlated)
    problem = settle_bandwidth(problem, band.correlated)
    refuse_taken_names(problem, "fit", ("estimate", *_LONG_NAMES))
    check_length(problem, "fit")
    columns = [] if terms is None else read_terms(terms, problem, "cannot be a sum of terms")
    if problem.domain.has_bandwidth_per_target:
        raise ValueError(
            "residuals need a bandwidth at the samples, but with at it is given at the targets; "
            "give one bandwidth per series"
        )
    find_bounds(problem, problem.fit.deriv)  # Bad ones are refused before the work.
    return problem, columns


def _outputs(problem: Problem, real: np.dtype) -> dict[str, Output]:
    outputs = (
        dict.fromkeys(PER_TARGET, Output(real))
        | dict.fromkeys(PER_SAMPLE, Output(real, "sample"))
        | dict.fromkeys(PER_SERIES, Output(real, "series"))
        | dict.fromkeys(FLAGS, Output(np.dtype(bool), "series"))
    )
    if not problem.fit.iterations:
        del outputs["robustness_weight"]
    return outputs


def _as_result(problem: Problem, found: dict[str, xr.Variable]) -> xr.Dataset:
    bounds = find_bounds(problem, problem.fit.deriv)
    found |= {name: clip(found[name], bounds) for name in _CURVES}
    variables = {name: _label(problem, name, variable) for name, variable in found.items()}
    return as_dataset(problem, variables, at_samples=PER_SAMPLE)


def _vector_block(band: Band, north: North, block: Block) -> dict[str, np.ndarray]:
    from .._stats.vector_diagnostics import diagnose_vector

    u, v = diagnose_vector(band, *vector_arguments(north, block))
    warn_of_flags(u, has_window=True)
    return u | {f"v_{name}": one for name, one in v.items()}


def _fit_block(band: Band, block: Block) -> dict[str, np.ndarray]:
    from .._stats.diagnostics import diagnose  # Numba loads on first use.

    values, weights, geometry, fit, threads = block.arguments
    found = diagnose(values, weights, geometry, fit, band, threads, block.extras)
    warn_of_flags(found, has_window=True)
    return found


def _label(problem: Problem, name: str, found: xr.Variable) -> xr.Variable:
    """An output with its name in words and its units."""
    if name == "estimate":
        return as_estimate(problem, found)
    if "{}" not in (long_name := _LONG_NAMES[name]):
        return xr.Variable(found.dims, found.data, {"long_name": long_name})
    kind: Kind = "value" if name in ("lower", "upper") else "difference"
    per: Per | None = None if name in PER_TARGET else {}
    result = as_estimate(problem, found, per, long_name=long_name, kind=kind)
    result.attrs.pop("standard_name", None)  # Only the estimate is the data's quantity.
    return result
