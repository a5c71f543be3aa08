"""The cell areas that a file gives."""

from collections.abc import Collection, Hashable

import numpy as np
import xarray as xr

from .._model.cell_areas import count_once
from .cf import Node, area_name, bare, degrees_per_unit, variables_of
from .metric import Metric


def measured_areas(
    node: Node, array: xr.DataArray, metric: Metric, dims: Collection[Hashable]
) -> xr.DataArray | None:
    """On the sphere, a variable's CF cell areas, if the node has them; lazy if any input is.

    A cell that the grid holds twice counts once.
    """
    if not metric.sphere or (name := area_name(array)) not in variables_of(node):
        return None
    areas, (longitude, latitude, *_) = node[name], metric.coordinates.values()
    east = bare(longitude) * degrees_per_unit(longitude)
    if longitude.name in longitude.dims and not (east.size and np.ptp(east.values) > 360 - 1e-9):
        return areas
    core = [dim for dim in dims if dim in {*longitude.dims, *latitude.dims}]
    arrays = [bare(areas), east, bare(latitude)]
    if areas.dtype.kind not in "iuf" or not all(one.size for one in arrays):
        return areas
    sizes = {**longitude.sizes, **latitude.sizes}
    shared = xr.apply_ufunc(
        count_once,
        *(one.set_dims({**one.sizes, **{dim: sizes[dim] for dim in core}}) for one in arrays),
        input_core_dims=[core] * 3,
        output_core_dims=[core],
        vectorize=True,
        dask="parallelized",
        output_dtypes=[float],
        dask_gufunc_kwargs={"allow_rechunk": True},
    )
    return xr.DataArray(shared.chunk(areas.chunksizes) if areas.chunks else shared, areas.coords)
