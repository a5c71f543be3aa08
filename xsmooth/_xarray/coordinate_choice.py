"""The dimensions that a call names, and the coordinate that gives their positions."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import xarray as xr

from .alignment import check_alignment
from .arguments import is_flag
from .cf import Node, bare, variables_of
from .durations import as_duration
from .inferred_units import described
from .scale import Scale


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


def find_coordinate(obj: Node, dim: Hashable, choice: Any, width: Any = None) -> xr.DataArray:
    """The positions that `use_coordinate` chooses along a dimension.

    If it has no coordinate of its own, a `width` that is a duration takes the only dates along it.
    """
    if is_flag(choice):
        if choice and dim in obj.coords:
            return described(obj, obj[dim])
        if choice and as_duration(width) is not None:
            along = (one for one in obj.coords.values() if one.dims == (dim,))
            if len(dates := list(filter(_holds_dates, along))) == 1:
                return dates[0]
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


def _holds_dates(array: xr.DataArray) -> bool:
    is_decoded = " since " in str(array.encoding.get("units"))
    return array.dtype.kind == "M" or is_decoded or Scale.of(array).counts_dates


def values_of(coordinate: xr.DataArray) -> Any:
    """A coordinate's values in memory; an index, if they have a type of pandas' own."""
    if isinstance(coordinate.dtype, np.dtype):
        return bare(coordinate).values
    return coordinate.variable.to_index()
