"""`fit`, `select_bandwidth` and `equivalent_kernel` across several dimensions."""

import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from .._dask.along import is_lazy
from .._dask.rechunking import rechunk
from .._model.inference_options import LONGEST_SERIES, PER_SAMPLE, PER_TARGET, Band, record
from .._model.options import Fit
from .._model.space import SpatialGeometry
from .._xarray.apply import without
from .._xarray.cf import units_of
from .._xarray.field import Field, field_of
from .._xarray.keywords import Options, plain_length
from .._xarray.metric import is_time
from .._xarray.spatial_domain import SpatialDomain
from .._xarray.spatial_positions import METRES_PER_DEGREE
from .._xarray.units import as_metres
from . import bandwidth as choosing
from . import fit as judging

# Wider windows hold thousands of samples each, and seldom win.
_WIDEST_STEPS, _PER_OCTAVE = 32, 2


def _pose(array: xr.DataArray, request: Options) -> Field:
    return field_of(array, array, SpatialDomain.of(array, request))


def _demand_white_noise(correlated: bool) -> None:
    if correlated:
        raise ValueError(
            "noise='ar1' is correlation along one line, which has no meaning across several "
            "dimensions. Pass noise='white' if the errors of neighbouring cells are independent; "
            "if they are not, bands come out too narrow and chosen bandwidths too small"
        )


def judge(array: xr.DataArray, request: Options, band: Band) -> xr.Dataset:
    _demand_white_noise(band.correlated)
    if isinstance(request.bandwidth, str) and request.bandwidth == "auto":
        chosen = select(array, request, None, "gcv", False, False)["bandwidth"]
        request = replace(request, bandwidth=plain_length(chosen))
    field = _pose(array, request)
    region = field.axis
    if region.at and {*getattr(request.bandwidth, "dims", ())} - {*field.series}:
        raise ValueError(
            "residuals need a bandwidth at the samples, but with at it is given at the targets; "
            "give one bandwidth per series"
        )
    samples = {dim: array.sizes[dim] for dim in region.dims}
    counts = math.prod(field.targets.values()), math.prod(samples.values())
    if max(counts) > LONGEST_SERIES:
        raise ValueError(
            f"fit takes up to {LONGEST_SERIES:,} samples or targets across {list(region.dims)}, "
            f"not {max(counts):,}; coarsen the data, or fit it in pieces"
        )
    dtype, ones = (
        record(field.fit, field.values.dtype, *counts),
        (1,) * len(region.chart.outline.own),
    )
    with judging.smaller_blocks(dtype.itemsize / max(counts[1] * array.dtype.itemsize, 1)):
        records = field.run(partial(_judge_block, band), name="fit", dtype=dtype, shape=ones)
    records = records[(..., *[0] * len(ones))]

    def unpacked(name: str, sizes: Mapping[Hashable, int], dims: Any) -> Any:
        data = records[name].reshape((*records.shape, *sizes.values()))
        data = xr.Variable([*field.series, *sizes], data).transpose(*dims).data
        is_like = is_lazy(field.values) and data.shape == array.shape
        return rechunk(data, field.values.chunks, locally=True) if is_like else data

    dims = region.result_dims(array.dims)
    estimate = field.label(unpacked("estimate", field.targets, dims))
    # Where new targets have taken their names, the samples need names of their own.
    taken = {*region.at, *region.new_dims} & {*array.dims, *array.coords}
    renamed = array.rename({name: f"{name}_sample" for name in taken})
    variables = {"estimate": estimate.variable}
    for name in (dtype.names or ())[1:]:
        found = field.series, records[name]
        if name in PER_TARGET:
            found = dims, unpacked(name, field.targets, dims)
        elif name in PER_SAMPLE:
            found = list(renamed.dims), unpacked(name, samples, array.dims)
        variables[name] = judging.label_field(name, tuple(found[0]), found[1], array, field.per)
    result = xr.Dataset(variables, estimate.coords, judging.describe(band))
    return result.assign_coords(renamed.coords)


def _judge_block(
    band: Band,
    values: np.ndarray,
    weights: np.ndarray | None,
    space: SpatialGeometry,
    fit: Fit,
    threads: int,
) -> np.ndarray:
    from .._stats.diagnose import judge

    records = judge(values, weights, space, fit, band, threads)
    judging.warn_of_flags(records["at_limit"], records["too_short"])
    return records


def kernels(array: xr.DataArray, request: Options) -> xr.DataArray:
    field = _pose(array, request)
    region, count = field.axis, math.prod(field.targets.values())
    shape = (*(array.sizes[dim] for dim in region.dims), *[1] * len(region.new_dims))
    judging.check_kernel_size(count, math.prod(shape) if is_lazy(field.values) else array.size)
    with judging.smaller_blocks(count * 8 / array.dtype.itemsize):
        rows = field.run(
            _kernel_block, name="kernel", dtype=np.dtype(float), leading=(count,), shape=shape
        )
    rows = rows[(..., *[0] * len(region.new_dims))]
    rows = xr.Variable(["target", *field.series, *region.dims], rows).transpose(..., *array.dims)
    places = region.relabel(without(array, region.replaced, *region.at).coords.to_dataset())
    return judging.label_kernels(rows.data, array, field.per).assign_coords(
        {
            f"target_{name}": ("target", places[name].variable.set_dims(field.targets).data.ravel())
            for name in region.choice.coordinates
            if name in places.coords and {*places[name].dims} <= {*field.targets}
        }
    )


def _kernel_block(*arguments: Any) -> np.ndarray:
    from .._stats.diagnose import dense_rows

    return dense_rows(*arguments)


def select(
    array: xr.DataArray,
    request: Options,
    candidates: Any,
    criterion: str,
    correlated: bool,
    per_series: bool,
) -> xr.Dataset:
    _demand_white_noise(correlated)
    request = replace(request, fit=request.fit.at_samples(), at=None, orders=None)
    given = _default_candidates(array, request) if candidates is None else candidates
    bandwidths, labels, units = _read_candidates(given)
    by_dict = isinstance(bandwidths[0], Mapping)
    if by_dict and per_series:
        raise ValueError("per_series=True needs candidates that are single lengths, not dicts")
    fields = [_pose(array, replace(request, bandwidth=one)) for one in bandwidths]
    region = fields[0].axis
    shape = (*[1] * (len(region.dims) - 1), 2)

    def run(progress: Callable[[int], object]) -> Any:
        parts = []
        for field in fields:
            function = partial(_score_block, criterion)
            part = field.run(function, name="score", dtype=np.dtype(float), shape=shape)
            parts.append(part[(..., *[0] * (len(shape) - 1), slice(None))])
            progress(1)
        found: Any = np.stack([part[..., 0] for part in parts] + [parts[-1][..., 1]], axis=-1)
        return found.rechunk({-1: -1}) if is_lazy(found) else found

    found = choosing.with_progress(run, len(fields))
    result = choosing.label_choice(found, labels, criterion, fields[0].series, per_series)
    if by_dict:
        look_up = np.vectorize(dict(zip(labels, bandwidths, strict=True)).get, [object])
        result["bandwidth"] = xr.apply_ufunc(
            look_up, result["bandwidth"], dask="parallelized", output_dtypes=[object]
        )
    elif units is None and labels.dtype.kind == "f":
        own = units_of(next(iter(region.choice.coordinates.values())))
        units = own if as_metres(own) else None
    for name in ("bandwidth", "candidate"):
        result[name].attrs = {"long_name": "bandwidth"} | ({"units": units} if units else {})
    return result.assign_coords(without(array, region.dims).coords) if per_series else result


def _score_block(criterion: str, *arguments: Any) -> np.ndarray:
    from .._stats.diagnose import score

    return score(criterion, *arguments)


def _read_candidates(given: list[Any]) -> tuple[list[Any], np.ndarray, str | None]:
    """The bandwidths, ascending unless they are dicts; their labels; and the labels' units."""
    if all(isinstance(one, Mapping) for one in given):
        by_text = {str(dict(one)): one for one in given}
        return list(by_text.values()), np.array(list(by_text)), None
    if all(as_metres(one) for one in given):
        labels = np.unique([as_metres(one) for one in given]) / 1000
        return [f"{one} km" for one in labels], labels, "km"
    if all(np.asarray(one).dtype.kind in "iuf" for one in given):
        labels = np.unique(np.array(given, float))
        return labels.tolist(), labels, None
    raise TypeError(f"candidates={given!r} must be all numbers, all lengths or all dicts")


def _default_candidates(array: xr.DataArray, request: Options) -> list[Any]:
    """From a couple of the samples' typical spacings up."""
    from .._numba.spatial.neighbors import spacing

    names = request.use_coordinate if isinstance(request.use_coordinate, list | tuple) else []
    names = [*names, *(request.dim if isinstance(request.dim, list | tuple) else [])]
    if any(
        is_time(array[name]) for name in names if isinstance(name, str) and name in array.coords
    ):
        raise ValueError(
            "time and space share no scale, so there are no default candidates; list some, as in "
            "candidates=[{('lat', 'lon'): '100km', 'time': '3D'}, ...]"
        )
    probe = replace(
        request,
        bandwidth=None,
        fit=replace(request.fit, window=replace(request.fit.window, neighbors=9)),
        weights=None,
    )
    region = SpatialDomain.of(array, replace(probe, enclosing=False))
    coordinates = region.choice.coordinates.values()
    if any(one.chunks is not None for one in coordinates):
        raise ValueError(
            f"the coordinates {list(region.choice.coordinates)} are lazy, so their spacing is "
            "unknown; load them with .compute(), or give select_bandwidth some candidates"
        )
    first = array.isel({dim: 0 for dim in array.dims if dim not in region.dims})
    blank = _pose(first.copy(data=np.zeros(first.shape)), region.request)
    shape = (*[1] * (len(region.dims) - 1), 2)
    step, extent = blank.run(
        lambda _, __, space, *___: spacing(space), name="", dtype=np.dtype(float), shape=shape
    )
    fewest = request.fit.degree / 2 + 1.5
    most = np.clip(extent / step, 2 * fewest, _WIDEST_STEPS)
    reaches = np.geomspace(fewest, most, round(_PER_OCTAVE * np.log2(most / fewest)) + 1)
    # A Gaussian smooths about as much as a compact kernel that reaches two sigma.
    widths = reaches * step / math.sqrt(request.fit.window.kernel.support)
    metres = METRES_PER_DEGREE if region.choice.sphere else 1.0
    if region.choice.sphere or all(as_metres(units_of(one)) for one in coordinates):
        return [f"{width * metres:.3g} m" for width in widths]
    return [float(f"{width:.3g}") for width in widths]
