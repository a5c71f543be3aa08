"""Arrays that go with the data: coordinates, weights and the like, checked against its labels."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import xarray as xr

from .._dask.rechunking import is_lazy
from .._model.options import check_weights
from .arguments import is_flag
from .cf import bare, variables_of
from .grid_mapping import described
from .scale import Scale
from .time import as_duration


def check_alignment(obj: xr.DataArray | xr.Dataset, other: xr.DataArray, name: str) -> None:
    """Refuse an array whose labels or lengths differ from the data's."""
    try:
        xr.align(obj, other, join="exact", copy=False)
    except ValueError as error:
        raise ValueError(
            f"{name} is not aligned with the data ({error}); give it the same coordinates, "
            "for example with .reindex_like(data)"
        ) from error


def check_dims(obj: xr.DataArray | xr.Dataset, dim: Any, has_positions: bool = True) -> None:
    """Refuse a `dim` that is not one or several of the data's dimensions.

    has_positions : whether the method takes `use_coordinate`.
    """
    is_list = isinstance(dim, list | tuple)
    names = list(dim) if is_list else [dim]
    if names and all(name in tuple(obj.dims) and names.count(name) == 1 for name in names):
        return
    wanted = "must name, once each, some of" if is_list else "is not among"
    message = f"dim={dim!r} {wanted} the data's dimensions {tuple(obj.dims)}"
    known = tuple(variables_of(obj))
    others = [name for name in names if name not in tuple(obj.dims)]
    if others and all(name in known and obj[name].ndim for name in others):
        along = list(dict.fromkeys(one for name in names for one in obj[name].dims))
        # One coordinate measures one dimension, at each place along its others.
        calls = [along] if is_list and len(along) > 1 else along
        choice = f", use_coordinate={others if others[1:] else others[0]!r}" * has_positions
        message += "; name what it lies along: give " + " or ".join(
            f"dim={one!r}{choice}" for one in calls
        )
    raise ValueError(message)


def find_coordinate(obj: xr.DataArray | xr.Dataset, dim: Hashable, choice: Any) -> xr.DataArray:
    if is_flag(choice):
        if choice and dim in obj.coords:
            return described(obj, obj[dim])
        return xr.DataArray(np.arange(obj.sizes[dim]), dims=[dim], name=dim, attrs={"units": "1"})
    known = variables_of(obj)
    if isinstance(choice, xr.DataArray):
        check_alignment(obj, choice, "use_coordinate")
        coordinate = choice
    elif isinstance(choice, Hashable) and choice in known:
        coordinate = obj[choice]
    else:
        error = ValueError if isinstance(choice, str) else TypeError
        raise error(
            f"use_coordinate={choice!r} must be True, False, a DataArray or one of {list(known)}"
        )
    if dim not in coordinate.dims:
        raise ValueError(
            f"use_coordinate has dimensions {coordinate.dims}, but must vary along {dim!r}"
        )
    return described(obj, coordinate)


def own_coordinate(obj: xr.DataArray | xr.Dataset, dim: Hashable, width: Any) -> xr.DataArray:
    """A dimension's coordinate. If it has none, a duration takes the only dates along it."""
    if dim not in obj.coords and as_duration(width) is not None:
        dates = [one for one in obj.coords.values() if one.dims == (dim,) and _holds_dates(one)]
        if len(dates) == 1:
            return dates[0]
    return find_coordinate(obj, dim, True)


def _holds_dates(array: xr.DataArray) -> bool:
    is_decoded = " since " in str(array.encoding.get("units"))
    return array.dtype.kind == "M" or is_decoded or Scale.of(array).counts_dates


def broadcastable(other: xr.DataArray, like: xr.DataArray, name: str) -> Any:
    """The data of `other` with the axes of `like`, in its order, of length 1 where absent."""
    if extra := [dim for dim in other.dims if dim not in like.dims]:
        raise ValueError(
            f"{name} has the dimensions {extra}, which {like.name or 'the data'} lacks; "
            "select along them, or broadcast the data against it first"
        )
    check_alignment(like, other, name)
    return bare(other).set_dims(like.dims).data


def prepare_weights(weights: xr.DataArray | None, like: xr.DataArray) -> Any:
    """`broadcastable` weights, checked now or, if they are lazy, as they are computed."""
    if weights is None:
        return None
    if weights.dtype.kind not in "biuf":
        raise TypeError(f"weights must be real numbers or booleans, not {weights.dtype}")
    data = broadcastable(weights, like, "weights")
    return data.map_blocks(check_weights, meta=data._meta) if is_lazy(data) else check_weights(data)


def prepare_mask(
    mask: xr.DataArray | None, like: xr.DataArray, positions: Iterable[Hashable]
) -> Any:
    """A `broadcastable` mask. A curvilinear grid has no index, so its `positions` are compared."""
    if mask is None:
        return None
    data = broadcastable(mask, like, "mask")
    for name in {*positions} & {*mask.coords} & {*like.coords} - {*like.indexes}:
        own, other = mask[name].variable, like[name].variable
        if own.dtype.kind == other.dtype.kind == "f" and not is_lazy(own.data, other.data):
            if (abs(own - other) > 1e-5 * abs(other).max()).any():
                raise ValueError(
                    f"mask is not aligned with the data: their {name!r} differ; give the mask of "
                    "the data's own grid, in the same order"
                )
    return data


def values_of(coordinate: xr.DataArray) -> Any:
    """A coordinate's values in memory; an index, if they have a type of pandas' own."""
    if isinstance(coordinate.dtype, np.dtype):
        return bare(coordinate).values
    return coordinate.variable.to_index()
