"""A fit with its band and diagnostics."""

import numbers
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from .._model.estimator import Block, Estimator, Output
from .._model.inference_options import FLAGS, PER_SAMPLE, PER_SERIES, PER_TARGET, Band
from .._model.options import result_dtype
from .._xarray.apply import collect_datasets
from .._xarray.bounds import clip, find_bounds
from .._xarray.keywords import Options, one_of
from .._xarray.notices import warn
from .._xarray.problem import Problem
from .._xarray.results import Kind, as_dataset, as_estimate, refuse_taken_names
from .._xarray.units import Per
from .bandwidth import settle_bandwidth
from .checks import check_noise, check_real_array

#: The samples or targets of one series. Inference holds tens of arrays of that length at once.
LONGEST_SERIES = 25_000_000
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
    "at_limit": "whether phi is at its cap",
    "too_short": "whether the series is too short to judge its noise",
}


def fit_with_band(obj: Any, options: Options, level: Any, interval: Any, noise: Any) -> Any:
    if not isinstance(level, numbers.Real) or not 0 < float(level) < 1:
        error = ValueError if isinstance(level, numbers.Real) else TypeError
        raise error(f"level={level!r} must be a number between 0 and 1, such as 0.95")
    band = Band(
        float(level),
        one_of(interval, "interval", ("pointwise", "simultaneous")) == "simultaneous",
        one_of(noise, "noise", ("ar1", "white")),
    )
    attrs = {"level": band.level, "interval": interval, "noise": noise}
    return collect_datasets(obj, options, lambda one: _fit(one, band).assign_attrs(attrs))


def _fit(problem: Problem, band: Band) -> xr.Dataset:
    check_real_array(problem.array, "fit")
    check_noise(problem, band.correlated)
    problem = settle_bandwidth(problem, band.correlated)
    refuse_taken_names(problem, "fit", ("estimate", *_LONG_NAMES))
    if (size := max(problem.samples, problem.targets)) > LONGEST_SERIES:
        raise ValueError(
            f"fit takes up to {LONGEST_SERIES:,} samples or targets along "
            f"{problem.options.dim!r}, not {size:,}; coarsen the data, or fit it in pieces"
        )
    if problem.domain.has_bandwidth_per_target:
        raise ValueError(
            "residuals need a bandwidth at the samples, but with at it is given at the targets; "
            "give one bandwidth per series"
        )
    real = result_dtype(problem.values.dtype)
    outputs = (
        dict.fromkeys(PER_TARGET, Output(real))
        | dict.fromkeys(PER_SAMPLE, Output(real, "sample"))
        | dict.fromkeys(PER_SERIES, Output(real, "series"))
        | dict.fromkeys(FLAGS, Output(np.dtype(bool), "series"))
    )
    if not problem.fit.iterations:
        del outputs["robustness_weight"]
    bounds = find_bounds(problem, problem.fit.deriv)
    found = problem.run(Estimator("fit", partial(_fit_block, band), outputs, "series"))
    found |= {name: clip(found[name], bounds) for name in ("estimate", "lower", "upper")}
    variables = {name: _label(problem, name, variable) for name, variable in found.items()}
    return as_dataset(problem, variables, at_samples=PER_SAMPLE)


def _fit_block(band: Band, block: Block) -> dict[str, np.ndarray]:
    from .._stats.diagnostics import diagnose  # Numba loads on first use.

    values, weights, geometry, fit, threads = block.arguments
    found = diagnose(values, weights, geometry, fit, band, threads)
    _warn_of_flags(found["at_limit"], found["too_short"])
    return found


def _warn_of_flags(at_limit: np.ndarray, too_short: np.ndarray) -> None:
    if too_short.any():
        warn(
            "a series is too short for its window to judge the noise by, so its band is missing or "
            "unreliable; the result's too_short says which. Widen the window or lower the degree"
        )
    if (at_limit & ~too_short).any():
        warn(
            "phi is at its cap for a series, so its band is unreliable; the result's at_limit says "
            "which. Either the residuals hold signal, such as a seasonal cycle (remove it first), "
            "or the window is too short to show how far the noise is correlated (widen it)"
        )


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
