"""The units of a coordinate that states none, from its name, its grid mapping or its range."""

import numbers
import re

import numpy as np
import pandas as pd
import xarray as xr

from .cf import Node, bare, units_of
from .coordinate_values import CoordinateValues
from .grid_mapping import projected_units

#: What a coordinate with no units counts, by its name. Most come from `groupby("time.year")`.
_COUNTED = {
    "year": r"(\w+_)?(years?|yr)",
    "month": "months?",
    "week": "week(ofyear)?",
    "day": "day(ofyear|_of_year)?|doy",
    "hour": "hour",
    "minute": "minute",
}
_INFERRED = "inferred_units"


def _with_units(coordinate: xr.DataArray, units: str | None) -> xr.DataArray:
    """A coordinate with the units that it was found to have, unless it states its own."""
    if units is None or units_of(coordinate) or coordinate.dtype.kind not in "iuf":
        return coordinate
    marked = coordinate.assign_attrs(units=units)
    marked.encoding = coordinate.encoding | {_INFERRED: True}
    return marked


def stated_units(coordinate: xr.DataArray) -> str | None:
    return None if _INFERRED in coordinate.encoding else units_of(coordinate)


def _units_by_name(coordinate: xr.DataArray) -> str | None:
    name = str(coordinate.name).lower()
    return next((unit for unit, names in _COUNTED.items() if re.fullmatch(names, name)), None)


_MPAS = r"(lat|lon)(Cell|Edge|Vertex)"


def described(obj: Node, coordinate: xr.DataArray) -> xr.DataArray:
    """A coordinate of `obj`, with the units that its name or the grid mapping implies."""
    coordinate = _as_numbers(coordinate)
    if coordinate.dtype.kind not in "iuf" or units_of(coordinate):
        return coordinate
    if coordinate.name not in ("x", "y"):
        return _with_units(coordinate, _units_by_name(coordinate))
    return _with_units(coordinate, projected_units(obj, coordinate.name == "x"))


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
        return _with_units(longitude, "radians"), _with_units(latitude, "radians")
    is_round = np.allclose(lat, lat.round(3), 0, 1e-6) and np.allclose(lon, lon.round(3), 0, 1e-6)
    # Read as degrees, radians make a map that has the globe's shape, or that one window covers.
    if not is_round and ((np.ptp(lon) > 5.5 and np.ptp(lat) > 2) or 2 * arc > np.ptp(lat) > 0):
        raise ValueError(
            f"{longitude.name!r} and {latitude.name!r} have no units, and are small enough to be "
            "radians; set the units attribute of both to 'radians' or 'degrees'"
        )
    return longitude, latitude
