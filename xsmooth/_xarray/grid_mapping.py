"""What a grid's coordinate reference system says of its positions."""

import re
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from .._model.rotation import Pole
from .cf import Node, variables_of

_WKT = ("crs_wkt", "spatial_ref")


def _grid_mappings(obj: Node) -> list[Mapping[Hashable, Any]]:
    """The attributes of each CF grid mapping variable."""
    variables = variables_of(obj).values()
    return [one.attrs for one in variables if {"grid_mapping_name", *_WKT} & one.attrs.keys()]


def projected_units(obj: Node, is_x: bool) -> str | None:
    """The units of x or y, if the grid mappings state them and agree."""
    found = {_map_units(one, is_x) for one in _grid_mappings(obj)}
    return found.pop() if len(found) == 1 else None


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
