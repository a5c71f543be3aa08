"""What CF attributes, and the usual names, say of a variable."""

import math
import re
from collections.abc import Hashable
from typing import Any

import numpy as np
import xarray as xr

_PACKING = {"scale_factor", "add_offset", "_FillValue", "missing_value"}
#: Attributes, or encoding, that name other variables.
REFERENCES = ("coordinates", "grid_mapping", "cell_measures")
# Packing, codes and ranges. A fit can leave any range, and readers mask what lies outside one.
_OF_THE_STORED_VALUES = re.compile(
    r"scale_factor|add_offset|_unsigned|_?fill_?value|missing_value|_?no_?data(_?val(ue|s))?"
    r"|(unpacked_)?(valid|actual|data)_(range|min|max)|v(min|max)|statistics_\w+"
    r"|flag_(values|masks|meanings)|smoothing_bandwidth",
    re.IGNORECASE,
)
_OF_THE_QUANTITY = {"standard_name", "long_name", "units", "units_metadata", "positive"}
_OF_ANY_TARGETS = ("units", "long_name", "standard_name", "axis", "positive")
_NAME = r"(nav_?|geo|grid_|[xtuv]|g)?{}(_(?!bnds|bounds|b$|vert)\w+|[tuvhq]|2d|cell)?"
_SIGNS = {
    "longitude": (r"deg(rees?)?[_ ]?e(ast)?", _NAME.format("(lons?|long|lng|longitudes?)")),
    "latitude": (r"deg(rees?)?[_ ]?n(orth)?", _NAME.format("(lats?|latitudes?)")),
}


def is_quantity(data: Any) -> bool:
    return hasattr(data, "magnitude") and hasattr(data, "units")


def bare(array: xr.DataArray) -> xr.Variable:
    """The numbers of an array: without pint units, and unpacked if it was opened undecoded."""
    variable = array.variable
    if is_quantity(variable.data):
        variable = variable.copy(deep=False, data=variable.data.magnitude)
    if _PACKING.isdisjoint(variable.attrs) or variable.dtype.kind not in "iuf":
        return variable
    packed = xr.Dataset({"_": xr.Variable(variable.dims, variable.data, variable.attrs)})
    decoded = xr.decode_cf(packed, decode_times=False, decode_timedelta=False, decode_coords=False)
    return decoded.variables["_"]


def units_of(array: xr.DataArray) -> str | None:
    units = array.data.units if is_quantity(array.data) else array.attrs.get("units")
    return None if units is None else str(units)


def circular_period(array: xr.DataArray, circular: float | bool | None) -> float:
    """The period of a variable's angles, or 0 if it holds none."""
    if circular is None:
        name = str(array.attrs.get("standard_name", array.name))
        circular = name.endswith(("_from_direction", "_to_direction"))
    if isinstance(circular, bool | np.bool_) and circular:
        return 2 * math.pi if is_in_radians(array) else 360.0
    return float(circular)


def is_in_radians(array: xr.DataArray) -> bool:
    return (units_of(array) or "").lower().startswith("rad")


def is_degrees_east(array: xr.DataArray) -> bool:
    return bool(re.fullmatch(_SIGNS["longitude"][0], (units_of(array) or "").strip().lower()))


def holds_flags(variable: xr.DataArray | xr.Variable) -> bool:
    name = str(variable.attrs.get("standard_name"))
    has_codes = not {"flag_values", "flag_masks"}.isdisjoint(variable.attrs)
    return has_codes or name.endswith(("quality_flag", "status_flag"))


def bounds_names(obj: xr.DataArray | xr.Dataset) -> set[Hashable]:
    """The variables that others name as the bounds of their cells."""
    variables = (obj.coords if isinstance(obj, xr.DataArray) else obj).variables.values()
    keys = "bounds", "climatology"
    names = (one.attrs.get(key) or one.encoding.get(key) for one in variables for key in keys)
    return {str(name) for name in names if name}


def likeness(array: xr.DataArray, kind: str) -> int:
    """How surely an array holds "longitude" or "latitude": 0 for not at all."""
    units, standard = (units_of(array) or "").strip().lower(), array.attrs.get("standard_name")
    if array.dtype.kind not in "iuf":
        return 0
    if standard == f"grid_{kind}":  # On a rotated globe, distances are as true.
        return 1
    if standard == kind or re.fullmatch(_SIGNS[kind][0], units):
        return 3
    is_angle = units in ("", "1") or units.startswith(("deg", "rad", "°"))
    return 2 * bool(is_angle and re.fullmatch(_SIGNS[kind][1], str(array.name).lower()))


def grid_hint(obj: xr.DataArray | xr.Dataset) -> str:
    """The names in CF `coordinates`, which tell a staggered grid's pairs apart."""
    return str(obj.attrs.get("coordinates") or obj.encoding.get("coordinates") or "")


def grid_variables(ds: xr.Dataset) -> list[Hashable]:
    """The data variables that hold longitudes, latitudes or cells' areas."""
    areas = [area_name(array) for array in ds.data_vars.values()]
    return [
        name
        for name, array in ds.data_vars.items()
        if name in areas or any(likeness(array, kind) for kind in _SIGNS)
    ]


def area_name(array: xr.DataArray) -> str | None:
    """The variable that CF `cell_measures` names as the area."""
    measures = array.attrs.get("cell_measures") or array.encoding.get("cell_measures")
    match = re.search(r"\barea\s*:\s*(\S+)", str(measures))
    return match[1] if match else None


def description(array: xr.DataArray) -> str:
    """What a variable holds, in words."""
    standard = str(array.attrs.get("standard_name", "")).replace("_", " ")
    return str(array.attrs.get("long_name") or standard or array.name or "the data")


def surviving_attrs(array: xr.DataArray, same_quantity: bool) -> dict[Hashable, Any]:
    """The attributes that stay true of a smooth or, if not the `same_quantity`, of any result."""
    return {
        key: value
        for key, value in array.attrs.items()
        if not _OF_THE_STORED_VALUES.fullmatch(str(key))
        and (same_quantity or key not in _OF_THE_QUANTITY)
    }


def anomaly_attrs(array: xr.DataArray) -> dict[Hashable, Any]:
    """The attributes that stay true of a difference from normal."""
    units = {"units": array.attrs["units"]} if "units" in array.attrs else {}
    return surviving_attrs(array, same_quantity=False) | units


def target_attrs(coordinate: xr.DataArray) -> dict[Hashable, Any]:
    """The attributes of a coordinate that are true of other targets too."""
    return {key: value for key, value in coordinate.attrs.items() if key in _OF_ANY_TARGETS}
