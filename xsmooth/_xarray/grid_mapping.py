"""What a grid's coordinate reference system, and the range of its numbers, say of its positions."""

import numbers
import re
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from .._model.rotation import Pole
from .cf import Node, bare, units_of, variables_of
from .coordinate_values import CoordinateValues
from .scale import units_by_name, with_inferred_units

_WKT = ("crs_wkt", "spatial_ref")
_MPAS = r"(lat|lon)(Cell|Edge|Vertex)"


def _grid_mappings(obj: Node) -> list[Mapping[Hashable, Any]]:
    """The attributes of each CF grid mapping variable."""
    variables = variables_of(obj).values()
    return [one.attrs for one in variables if {"grid_mapping_name", *_WKT} & one.attrs.keys()]


def described(obj: Node, coordinate: xr.DataArray) -> xr.DataArray:
    """A coordinate of `obj`, with the units that its name or the grid mapping implies."""
    coordinate = _as_numbers(coordinate)
    if coordinate.dtype.kind not in "iuf" or units_of(coordinate):
        return coordinate
    if coordinate.name not in ("x", "y"):
        return with_inferred_units(coordinate, units_by_name(coordinate))
    found = {_map_units(one, coordinate.name == "x") for one in _grid_mappings(obj)}
    return with_inferred_units(coordinate, found.pop() if len(found) == 1 else None)


def _as_numbers(coordinate: xr.DataArray) -> xr.DataArray:
    """Numbers that pandas holds as intervals, categories or objects, as plain ones."""
    if coordinate.dtype.kind != "O" or coordinate.ndim != 1 or coordinate.chunks is not None:
        return coordinate
    index = coordinate.variable.to_index()
    first = index[0] if len(index) else None
    first = first.left if isinstance(first, pd.Interval) else first
    if not isinstance(first, numbers.Real) or pd.isna(first):
        return coordinate
    values = CoordinateValues.of(index, f"the coordinate {coordinate.name!r}").values
    return xr.DataArray(values, dims=coordinate.dims, name=coordinate.name, attrs=coordinate.attrs)


def _map_units(mapping: Mapping[Hashable, Any], is_x: bool) -> str | None:
    wkt = next((str(mapping[key]) for key in _WKT if key in mapping), "")
    degrees = "degrees_east" if is_x else "degrees_north"
    if not wkt:
        return degrees if mapping["grid_mapping_name"] == "latitude_longitude" else None
    # A compound system ends with its heights, and a bound one with another system.
    wkt = re.split(r"\bVERT_?(?:CS|CRS)\[|\bTARGETCRS\[", wkt)[0]
    if re.search(r"\b(PROJCS|PROJCRS|PROJECTEDCRS|LOCAL_CS|ENGCRS)\[", wkt):
        units = re.findall(r'UNIT\["([^"]+)"', wkt)  # Those of the axes come last.
        return {"metre": "m", "meter": "m"}.get(units[-1].lower(), units[-1]) if units else None
    is_plain = re.search(r"\bGEOG(CS|CRS)\[", wkt) and not re.search("DERIVING|ob_tran", wkt)
    return degrees if is_plain and re.search(r'(?i)UNIT\["degree', wkt) else None


def with_angle_units(
    longitude: xr.DataArray, latitude: xr.DataArray, arc: float
) -> tuple[xr.DataArray, xr.DataArray]:
    """A pair with no units holds degrees, unless it is MPAS's; refuse one that may be radians.

    arc : the bandwidth, in degrees.
    """
    is_mpas = re.fullmatch(_MPAS, str(latitude.name))
    is_lazy = longitude.chunks is not None or latitude.chunks is not None
    if units_of(longitude) or units_of(latitude) or (is_lazy and not is_mpas):
        return longitude, latitude
    lon, lat = (one[np.isfinite(one)] for one in (bare(longitude).values, bare(latitude).values))
    if not (lon.size and lat.size) or np.abs(lat).max() > 1.571 or np.abs(lon).max() > 6.284:
        return longitude, latitude
    if is_mpas:
        return with_inferred_units(longitude, "radians"), with_inferred_units(latitude, "radians")
    is_round = np.allclose(lat, lat.round(3), 0, 1e-6) and np.allclose(lon, lon.round(3), 0, 1e-6)
    # Read as degrees, radians make a map that has the globe's shape, or that one window covers.
    if not is_round and ((np.ptp(lon) > 5.5 and np.ptp(lat) > 2) or 2 * arc > np.ptp(lat) > 0):
        raise ValueError(
            f"{longitude.name!r} and {latitude.name!r} have no units, and are small enough to be "
            "radians; set the units attribute of both to 'radians' or 'degrees'"
        )
    return longitude, latitude


def find_pole(obj: Node, latitude: xr.DataArray) -> Pole | None:
    """The pole of the grid, if `latitude` is a rotated one."""
    if latitude.attrs.get("standard_name") != "grid_latitude":
        return None
    poles = {
        Pole(
            float(np.squeeze(one["grid_north_pole_longitude"])),
            float(np.squeeze(one["grid_north_pole_latitude"])),
            float(np.squeeze(one.get("north_pole_grid_longitude", 0))),
        )
        for one in _grid_mappings(obj)
        if {"grid_north_pole_longitude", "grid_north_pole_latitude"} <= one.keys()
    }
    if len(poles) != 1:
        raise ValueError(
            f"{latitude.name!r} is a rotated latitude, and east and north are unknown without its "
            "pole; open the file with decode_coords='all', so that the one grid mapping stays "
            "with the data, or add the true longitudes and latitudes as coordinates"
        )
    return poles.pop()
