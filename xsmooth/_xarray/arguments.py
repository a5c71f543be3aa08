"""Checks of single arguments: whole numbers, flags, choices, lengths and lists."""

import math
import numbers
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from .durations import find_unit
from .scale import Scale
from .units import find_measure


def whole_number(value: Any, name: str, lowest: int, highest: float = math.inf) -> int:
    is_number = isinstance(value, (int, numbers.Real)) and not isinstance(
        value, (bool, np.timedelta64)
    )
    if is_number and lowest <= value <= min(highest, 1e300) and float(value).is_integer():
        return int(value)
    allowed = f"from {lowest} to {highest}" if highest < math.inf else f"of at least {lowest}"
    error = ValueError if is_number else TypeError
    raise error(f"{name}={value!r} must be a whole number {allowed}")


def is_flag(value: object) -> bool:
    return isinstance(value, (bool, np.bool_))


def flag(value: object, name: str) -> bool:
    if not is_flag(value):
        raise TypeError(f"{name}={value!r} must be True or False")
    return bool(value)


def plain_length(value: Any) -> Any:
    """A single length, out of a DataArray or pint quantity that holds it in memory."""
    if isinstance(value, xr.DataArray) and not value.ndim and value.chunks is None:
        units = value.attrs.get("units")
        if value.dtype.kind in "iuf" and _is_unit_of_length(units) and value.notnull():
            return f"{value.item()} {units}"
        return value if value.isnull() else plain_length(value.data)
    if hasattr(value, "magnitude") and not np.ndim(value):
        return f"{value.magnitude} {value.units:D}"
    return value[()] if isinstance(value, np.ndarray) and not value.ndim else value


def _is_unit_of_length(units: Any) -> bool:
    """Whether text in these units can give a length along some axis."""
    if not isinstance(units, str):
        return False
    is_time = Scale(units).seconds and find_unit(units)
    return bool(is_time) or find_measure(units).kind in ("length", "pressure", "angle")


def for_dim(value: Any, dim: Hashable, name: str) -> Any:
    """A keyword's value for the one smoothed dimension, which may be given as a dict."""
    if not isinstance(value, Mapping):
        return value
    if list(value) != [dim]:
        raise ValueError(f"{name} is given for {list(value)}, but the dimension is {dim!r}")
    return plain_length(value[dim])


def one_of(value: Any, name: str, choices: tuple[str, ...]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name}={value!r} is unknown; use one of {list(choices)}")
    return value


def odd_number(value: Any, name: str, lowest: int, highest: float = math.inf) -> int:
    """The length of a centred window."""
    number = whole_number(value, name, lowest, highest)
    if not number % 2:
        raise ValueError(f"{name}={number} must be odd, to centre it; use {number + 1}")
    return number


def as_list(value: Any) -> list[Any]:
    """The items of a keyword that takes one or several."""
    return list(value) if isinstance(value, (list, tuple)) else [value]
