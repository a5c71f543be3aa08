"""Units: lengths in the ways that people spell them, conversions, and pint's quantities."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from .cf import bare, is_quantity, units_of

#: The units that a derivative is taken by, with their powers; None where they are unknown.
Per = Mapping[str | None, int]


_METRES = {
    1e-9: "nanometer nanometre",
    1e-6: "um µm μm micron micrometer micrometre",
    1e-3: "mm millimeter millimetre",
    1e-2: "cm centimeter centimetre",
    0.3048: "ft foot feet",
    1200 / 3937: "us_survey_foot us_survey_feet survey_foot",
    1.0: "m meter metre",
    1000.0: "km kilometer kilometre",
    1609.344: "mi mile",
    1852.0: "nmi nautical_mile",
}
_UNITS = {word: metres for metres, words in _METRES.items() for word in words.split()}
_LENGTH = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)?\s*([^\W\d][\w ]*?)\s*")


def as_metres(value: Any) -> float | None:
    """The length that a text such as "300 km", or a unit such as "km", stands for, if any."""
    match = _LENGTH.fullmatch(value) if isinstance(value, str) else None
    if match is None or match[2] == "M":  # That is a month.
        return None
    word = match[2].lower().replace(" ", "_")
    unit = _UNITS.get(word) or (_UNITS.get(word.removesuffix("s")) if word != "ms" else None)
    return unit and unit * float(match[1] or 1)


def in_units(value: Any, units: str | None) -> Any:
    """A length as a number in `units`, if both are lengths; anything else as it is."""
    length, unit = as_metres(value), as_metres(units)
    return value if length is None or not unit else length / unit


# To pint, a decade is a factor of ten and a quarter is a mass.
_IN_PINT = {"decade": "decayear", "quarter": "3 month"}


def derivative_units(units: str, per: Per) -> str:
    """The CF spelling of `units` divided by some others."""
    factors = [_factor(units, 1), *(_factor(str(one), -order) for one, order in per.items())]
    return " ".join(filter(None, factors)) or "1"


def _factor(units: str, power: int) -> str:
    if units in ("1", ""):
        return ""
    if power == 1:
        return f"({units})" if "/" in units else units
    return f"{units}{power}" if units.replace("_", "").isalpha() else f"({units}){power}"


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
