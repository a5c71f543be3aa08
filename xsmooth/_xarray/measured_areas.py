"""The cell areas that a file gives."""

from collections.abc import Collection, Hashable

import numpy as np
import xarray as xr

from .._model.cell_areas import count_once
from .cf import bare, degrees_per_unit


def without_repeats(
    areas: xr.DataArray, longitude: xr.DataArray, latitude: xr.DataArray, dims: Collection[Hashable]
) -> xr.DataArray:
    """Areas under which a cell that the grid holds twice counts once; lazy if any input is."""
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
