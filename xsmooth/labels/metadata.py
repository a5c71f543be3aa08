"""What a variable's attributes and units say, and what they should say of the result."""

import math
from collections.abc import Hashable, Mapping
from typing import Any

import xarray as xr

from .request import is_flag

_PACKING = {"scale_factor", "add_offset", "_FillValue", "missing_value"}
_RANGES = {"valid_range", "valid_min", "valid_max", "actual_range"}
_OF_THE_VALUE_ALONE = _RANGES | {
    "standard_name", "long_name", "units", "units_metadata", "unpacked_valid_range",
    "flag_values", "flag_masks", "flag_meanings", "positive",
}  # fmt: skip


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
    if is_flag(circular) and circular:
        return 2 * math.pi if (units_of(array) or "").lower().startswith("rad") else 360.0
    return float(circular)


def result_attrs(array: xr.DataArray, per: Mapping[str | None, int]) -> dict[Hashable, Any]:
    """The attributes that stay true of a smooth, or of a derivative `per` units to some powers."""
    dropped = set(_PACKING) | {"_Unsigned"}
    if {"scale_factor", "add_offset"} & {*array.attrs, *array.encoding}:
        dropped |= _RANGES - {"actual_range"}  # These are in packed units; readers mask by them.
    if per:
        dropped |= _OF_THE_VALUE_ALONE
    attrs = {key: value for key, value in array.attrs.items() if key not in dropped}
    if per and "units" in array.attrs and None not in per:
        factors = [_factor(str(array.attrs["units"]), 1)]
        factors += [_factor(str(units), -order) for units, order in per.items()]
        attrs["units"] = " ".join(filter(None, factors)) or "1"
    return attrs


def anomaly_attrs(array: xr.DataArray) -> dict[Hashable, Any]:
    """The attributes that stay true of a difference from normal."""
    untrue = _OF_THE_VALUE_ALONE - {"units", "positive"}
    return {key: value for key, value in result_attrs(array, {}).items() if key not in untrue}


def without_ranges(attrs: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
    """For angles, which come back from 0 up to their period whatever range they had."""
    return {key: value for key, value in attrs.items() if key not in _RANGES}


def _factor(units: str, power: int) -> str:
    if units in ("1", ""):
        return ""
    if power == 1:
        return f"({units})" if "/" in units else units
    return f"{units}{power}" if units.replace("_", "").isalpha() else f"({units}){power}"


def with_units(data: Any, like: xr.DataArray, per: Mapping[str | None, int]) -> Any:
    """`data` with the pint units of `like`, if it has any, or those of its derivative."""
    if not is_quantity(like.data):
        return data
    quantity = type(like.data)
    one = quantity(1.0, like.data.units)
    if per:
        one = one - one  # The difference of two temperatures has a unit of its own.
    for units, order in per.items():
        is_angle = units is not None and units.lower().startswith("degree")
        one = one / quantity(1.0, "degree" if is_angle else units or "") ** order
    return quantity(data, one.units)
