"""What a variable's attributes and units say, and what they should say of the result."""

import math
import re
from collections.abc import Hashable, Mapping
from typing import Any

import xarray as xr

from .keywords import is_flag
from .units import as_metres

_PACKING = {"scale_factor", "add_offset", "_FillValue", "missing_value"}
_RANGES = {"valid_range", "valid_min", "valid_max", "actual_range"}
_OF_THE_VALUE_ALONE = _RANGES | {
    "standard_name", "long_name", "units", "units_metadata", "unpacked_valid_range",
    "flag_values", "flag_masks", "flag_meanings", "positive",
}  # fmt: skip
# To pint, a decade is a factor of ten and a quarter is a mass.
_IN_PINT = {"decade": "decayear", "quarter": "3 month"}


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
    if per:  # The difference of two temperatures has a unit of its own.
        one = one - quantity(0.0, one.units)
    for units, order in per.items():
        step = _one_of(quantity, units)
        one = one / (step - quantity(0, step.units)) ** order
    return quantity(data if one.magnitude == 1 else data * float(one.magnitude), one.units)


def _one_of(quantity: Any, units: str | None) -> Any:
    """One of a coordinate's `units`, which may be spelt as in CF, as a pint `quantity`."""
    text = re.sub(r"(?<=[A-Za-z])(-?\d)\b", r"**\1", _IN_PINT.get(units or "", units or "1"))
    if re.fullmatch(r"degrees?[_ ]?(n|north|e|east|t|true)", text, re.IGNORECASE):
        text = "degree"
    try:
        return quantity(text) if text[0].isdigit() else quantity(1.0, text)
    except (AttributeError, TypeError, ValueError) as error:
        raise ValueError(
            f"pint does not know the coordinate's units, {units!r}; respell its units attribute, "
            "or strip pint's units first with .pint.dequantify()"
        ) from error


def in_coordinate_units(value: Any, coordinate: xr.DataArray, name: str) -> Any:
    """An array that has units of its own, in those of a numeric coordinate; all else as it is."""
    units = units_of(coordinate)
    labelled = isinstance(value, xr.DataArray)
    data = value.data if labelled else value
    if units is None or coordinate.dtype.kind not in "iuf":
        return value
    if is_quantity(data):
        one = _one_of(type(data), units)
        if not data.is_compatible_with(one):
            raise ValueError(f"{name} is in {data.units}, but the coordinate is in {units}")
        data = data.m_as(one.units) / one.magnitude
    elif labelled and (given := as_metres(units_of(value))) and (own := as_metres(units)):
        data = bare(value).data * (given / own)
    else:
        return value
    return xr.DataArray(data, value.coords, value.dims) if labelled else data
