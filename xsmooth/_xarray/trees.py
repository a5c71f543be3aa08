"""Results that are a Dataset for each variable, and so a tree for several."""

from collections.abc import Callable, Hashable
from pathlib import PurePosixPath
from typing import Any

import xarray as xr

from .apply import map_nodes, nodes_along, smoothable
from .globe import grid_variables
from .keywords import Options
from .metric import is_spatial, smoothed_dims


def variables_of(ds: xr.Dataset, request: Options) -> list[tuple[Hashable, xr.DataArray]]:
    """What `local_poly` would smooth, each with the variables that hold its positions."""
    dims, given = smoothed_dims(request), request.use_coordinate
    if not all(dim in tuple(ds.dims) for dim in dims):
        raise ValueError(f"dim={request.dim!r} is not among the data's dimensions {tuple(ds.dims)}")
    names = given if isinstance(given, list | tuple) else [getattr(given, "name", given)]
    ds = ds.set_coords([name for name in ds.data_vars if any(name == one for one in names)])
    if is_spatial(ds, request):
        ds = ds.set_coords(grid_variables(ds))
    return [(name, ds[name]) for name in smoothable(ds, dims)]


def by_variable(
    obj: Any, request: Options, function: Callable[[xr.DataArray], xr.Dataset]
) -> xr.Dataset | xr.DataTree:
    """The function's result for one array, or a tree that has a node for each variable."""
    dims = smoothed_dims(request)
    if isinstance(obj, xr.Dataset):
        nodes = {".": obj}
    elif isinstance(obj, xr.DataTree):
        nodes = nodes_along(obj, dims)
    else:
        return map_nodes(obj, dims, function)
    return xr.DataTree.from_dict(
        {
            str(PurePosixPath(path, str(name))): function(array)
            for path, node in nodes.items()
            for name, array in variables_of(node, request)
        }
    )
