"""Pint's quantities: as arguments, and as results."""

import re
from typing import Any

import numpy as np
import xarray as xr

from .cf import is_quantity, units_of
from .units import Per

# To pint, a decade is a factor of ten and a quarter is a mass.
_IN_PINT = {"decade": "decayear", "quarter": "3 month"}


def with_units(data: Any, like: xr.DataArray, per: Per) -> Any:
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


def pint_in_units(value: Any, coordinate: xr.DataArray, name: str) -> Any:
    """A pint quantity, or a DataArray of one, in the units of a numeric coordinate."""
    units = units_of(coordinate)
    labelled = isinstance(value, xr.DataArray)
    data = value.data if labelled else value
    if units is None or coordinate.dtype.kind not in "iuf":
        return value
    one = _one_of(type(data), units)
    if not data.is_compatible_with(one):
        raise ValueError(f"{name} is in {data.units}, but the coordinate is in {units}")
    data = data.m_as(one.units) / one.magnitude
    return xr.DataArray(data, value.coords, value.dims) if labelled else data


def in_units_of(array: xr.DataArray, value: Any, name: str) -> Any:
    """A pint quantity as plain numbers in the units of the data; all else as it is."""
    if isinstance(value, xr.DataArray) and is_quantity(value.data):
        return value.copy(data=in_units_of(array, value.data, name))
    if is_quantity(value):
        quantity, wanted = type(value), units_of(array) or ""
        try:
            zero = quantity(0.0, wanted)
            if name == "bandwidth":  # A width is a difference: one of 1 degC is 1 K, not 274 K.
                value, zero = value - quantity(0.0, value.units), zero - zero
            value = value.to(zero.units).magnitude
        except (TypeError, AttributeError) as error:
            raise ValueError(
                f"{name} is in {value.units}, which cannot be converted to the data's units "
                f"({wanted or 'none'}); give plain numbers"
            ) from error
    return value[()] if isinstance(value, np.ndarray) else value
