"""Which way the axes of a curvilinear grid point."""

import re
from collections.abc import Hashable

import numpy as np
import xarray as xr

from .._model.frames import Frame, dot
from .._model.space import unit_vectors
from .cf import Node, bare, degrees_per_unit

_X_NAMES = re.compile(r"n?[xi][cht]?|xgrid|n?lon|west_east|xi_\w+|x_\w+", re.IGNORECASE)


def find_x_dim(node: Node, dims: tuple[Hashable, ...]) -> Hashable | None:
    """The one of `dims` that is a grid's x, by its attributes or else by its name."""
    marked = [
        dim
        for dim in dims
        if node[dim].attrs.get("axis") == "X"
        or node[dim].attrs.get("standard_name") == "projection_x_coordinate"
    ]
    found = marked or [dim for dim in dims if _X_NAMES.fullmatch(str(dim))]
    return found[0] if len(found) == 1 and node.sizes[found[0]] > 1 else None


def bearing_of_y(longitude: xr.DataArray, latitude: xr.DataArray, x: xr.DataArray) -> xr.DataArray:
    """In radians, clockwise from north: a quarter turn to the left of where `x` increases."""
    degrees = [
        bare(one).astype(float) * degrees_per_unit(one) for one in xr.broadcast(longitude, latitude)
    ]
    around = [one.shift({x.name: step}) for step in (0, 1, -1, 2, -2) for one in degrees]
    bearing = xr.apply_ufunc(_bearing, *around, dask="parallelized", output_dtypes=[float])
    descends = x.dtype.kind in "iuf" and x.values[-1] < x.values[0]
    return xr.DataArray(bearing + np.pi * descends)


@np.errstate(invalid="ignore", divide="ignore")
def _bearing(*angles: np.ndarray) -> np.ndarray:
    """angles : longitudes and latitudes of the points, and of those 1 and 2 steps either way."""
    here, *others = (np.stack(unit_vectors(*angles[i : i + 2])) for i in range(0, 10, 2))
    # These weights give the tangent of a parabola, and all but ignore a misplaced neighbour.
    before, after, far_before, far_after = (
        (one - here) / ((one - here) ** 2).sum(axis=0) for one in others
    )
    ahead = np.where(np.isnan(after), far_before, after)
    behind = np.where(np.isnan(before), far_after, before)
    along = np.nan_to_num(ahead) - np.nan_to_num(behind)
    frame = Frame.at(angles[0], angles[1], None)
    return -np.arctan2(dot(along, frame.north), dot(along, frame.east))
