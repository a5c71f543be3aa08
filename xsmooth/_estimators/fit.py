"""A fit's band and diagnostics as a Dataset, and its equivalent kernels as a DataArray."""

from collections.abc import Hashable, Mapping
from functools import partial
from typing import Any

import dask
import numpy as np
import xarray as xr
from dask.utils import parse_bytes

from .._dask.along import is_lazy
from .._dask.rechunking import rechunk
from .._model.axis import AxisGeometry
from .._model.inference_options import LONGEST_SERIES, PER_SAMPLE, PER_TARGET, Band, record
from .._model.options import Fit
from .._xarray.cf import result_attrs, with_units
from .._xarray.notices import warn
from .._xarray.problem import Problem

#: Weights in the equivalent kernels of one series, or of all that are in memory: 2 GiB.
MOST_KERNEL_WEIGHTS = 1 << 28

_LONG_NAMES = {
    "stderr": "standard error",
    "lower": "lower edge of the band",
    "upper": "upper edge of the band",
    "pvalue": "two-sided p-value against zero",
    "bias": "estimated bias",
    "residual": "residual",
    "leverage": "weight of each sample in its own fit",
    "robustness_weight": "robustness weight",
    "sigma": "standard deviation of the noise",
    "phi": "correlation of the noise from one step to the next",
    "dof": "degrees of freedom of the fit",
    "at_limit": "whether phi is at its cap",
    "too_short": "whether the series is too short to judge its noise",
}


def judge(problem: Problem, band: Band) -> xr.Dataset:
    array, axis, request = problem.array, problem.axis, problem.axis.request
    place, samples = array.get_axis_num(axis.dim), array.sizes[axis.dim]
    targets = samples if request.at is None else len(request.at)
    if max(samples, targets) > LONGEST_SERIES:
        raise ValueError(
            f"fit takes up to {LONGEST_SERIES:,} samples or targets along {axis.dim!r}, not "
            f"{max(samples, targets):,}; coarsen the data, or fit it in pieces"
        )
    if request.at is not None and {axis.dim, axis.new_dim} & {
        *getattr(request.bandwidth, "dims", ())
    }:
        raise ValueError(
            "residuals need a bandwidth at the samples, but with at it is given at the targets; "
            "give one bandwidth per series"
        )
    if axis.new_dim in ("estimate", *_LONG_NAMES):
        raise ValueError(
            f"the result of fit has a {axis.new_dim!r} of its own; give at another key"
        )
    dtype = record(problem.fit, problem.values.dtype, targets, samples)
    with smaller_blocks(dtype.itemsize / max(samples * array.dtype.itemsize, 1)):
        records = problem.run(partial(_judge_block, band), name="fit", dtype=dtype, size=1)
    records = records[(slice(None),) * place + (0, ...)]
    found = {}
    for name in dtype.names or ():
        field = records[name]
        if name in PER_TARGET + PER_SAMPLE:
            field = np.moveaxis(field, -1, place)
            if is_lazy(problem.values) and field.shape == array.shape:
                field = rechunk(field, problem.values.chunks, locally=True)
        found[name] = field
    return label_fit(problem, found, band)


def smaller_blocks(growth: float) -> Any:
    """A context in which blocks are cut so that their results, not they, fit Dask's chunk size."""
    size = parse_bytes(dask.config.get("array.chunk-size"))
    return dask.config.set({"array.chunk-size": f"{int(size / max(growth, 1)) + 1}B"})


def _judge_block(
    band: Band,
    values: np.ndarray,
    weights: np.ndarray | None,
    layout: AxisGeometry,
    fit: Fit,
    threads: int,
) -> np.ndarray:
    from .._stats.diagnostics import judge

    records = judge(values, weights, layout, fit, band, threads)
    warn_of_flags(records["at_limit"], records["too_short"])
    return records


def warn_of_flags(at_limit: np.ndarray, too_short: np.ndarray) -> None:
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


def label_fit(problem: Problem, found: Mapping[str, Any], band: Band) -> xr.Dataset:
    """The Dataset of arrays that have the data's order of axes."""
    array, axis = problem.array, problem.axis
    estimate = problem.label(found["estimate"], squeeze=False)
    # With new targets under the old name, the samples need a dimension of their own.
    renamed = axis.request.at is not None and axis.new_dim == axis.dim
    sample_dim = f"{axis.dim}_sample" if renamed else axis.dim
    variables: dict[Hashable, xr.Variable] = {"estimate": estimate.variable}
    for name in [name for name in _LONG_NAMES if name in found]:
        dims: tuple[Hashable, ...] = estimate.dims
        if name not in PER_TARGET:
            along = [sample_dim] if name in PER_SAMPLE else []
            dims = tuple(new for dim in array.dims for new in (along if dim == axis.dim else [dim]))
        variables[name] = label_field(name, dims, found[name], array, problem.per)
    result = xr.Dataset(variables, estimate.coords, describe(band))
    if axis.request.at is not None:
        samples = array.coords.to_dataset().drop_vars(
            [axis.new_dim] * (not renamed), errors="ignore"
        )
        if renamed and axis.dim in samples.dims:
            samples = samples.rename({axis.dim: sample_dim})
        result = result.assign_coords(samples.coords)
    return result.isel({axis.new_dim: 0}) if axis.squeeze else result


def label_field(
    name: str,
    dims: tuple[Hashable, ...],
    data: Any,
    like: xr.DataArray,
    per: Mapping[str | None, int],
) -> xr.Variable:
    """A variable other than the estimate, with its name in words and its units."""
    attrs = {"long_name": _LONG_NAMES[name]}
    if name in ("lower", "upper", "stderr", "bias", "residual", "sigma"):
        per = per if name in PER_TARGET else {}
        attrs |= {"units": units} if (units := result_attrs(like, per).get("units")) else {}
        # As a derivative of order 0, a spread of temperatures takes the unit of a difference.
        data = with_units(data, like, per if per or name in ("lower", "upper") else {None: 0})
    return xr.Variable(dims, data, attrs)


def describe(band: Band) -> dict[str, Any]:
    return {
        "level": band.level,
        "interval": "simultaneous" if band.simultaneous else "pointwise",
        "noise": "ar1" if band.correlated else "white",
    }


def kernels(problem: Problem) -> xr.DataArray:
    array, axis = problem.array, problem.axis
    targets, samples = len(axis.request.at), array.sizes[axis.dim]
    check_kernel_size(targets, samples if is_lazy(problem.values) else array.size)
    with smaller_blocks(targets * 8 / array.dtype.itemsize):
        if is_lazy(problem.values) and _outgrows_a_chunk(problem.values):
            # The result has the data's chunks times the targets, which would fit no worker.
            pieces = {dim: -1 if dim == axis.dim else "auto" for dim in array.dims}
            problem = Problem(array.chunk(pieces), axis)
        rows = problem.run(
            _kernel_block, name="kernel", dtype=np.dtype(float), leading=(targets,), size=samples
        )
    result = label_kernels(rows, array, problem.per)
    return result.assign_coords(target=("target", axis.placing.labels))


def _outgrows_a_chunk(values: Any) -> bool:
    largest = np.prod(values.chunksize, dtype=float) * values.dtype.itemsize
    return bool(largest > parse_bytes(dask.config.get("array.chunk-size")))


def check_kernel_size(targets: int, samples: int) -> None:
    size = targets * samples
    if size > MOST_KERNEL_WEIGHTS:
        raise ValueError(
            f"the kernels at {targets:,} targets would hold {size:,} weights, more than "
            f"{MOST_KERNEL_WEIGHTS:,}; give at fewer targets, or select fewer series"
        )


def label_kernels(rows: Any, array: xr.DataArray, per: Mapping[str | None, int]) -> xr.DataArray:
    unit = xr.DataArray(1.0, attrs={"units": "1"})
    attrs = {"long_name": "weight"} | (result_attrs(unit, per) if per else {})
    return xr.DataArray(rows, array.coords, ("target", *array.dims), "equivalent_kernel", attrs)


def _kernel_block(
    values: np.ndarray, weights: np.ndarray | None, layout: AxisGeometry, fit: Fit, threads: int
) -> np.ndarray:
    from .._numba.axis.rows import dense_rows

    return dense_rows(values, weights, layout, fit, threads)
